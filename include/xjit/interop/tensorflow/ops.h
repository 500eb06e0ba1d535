// What is known of each of TensorFlow's ops.
#pragma once

#include <xjit/interop/detail/table_cells.h>
#include <xjit/interop/tensorflow/arguments.h>
#include <xjit/interop/tensorflow/op_table.h>

#include <cstdint>
#include <string_view>
#include <vector>

namespace xjit::detail::tf {

/// How an op moves tensors, where that is more particular than its flags.
enum class OpKind : std::uint8_t {
  kPlain,
  kSwitch,
  kMerge,
  kNextIteration,
  kIdentityN,
  kCall,    // Its inputs are the function's arguments, and its outputs the results.
  kBranch,  // Likewise for each of its functions, after a first input that picks one.
  kWhile,
  kParameter,  // Not an op: stands for a function's argument.
  kResult,     // Not an op: reads what a function returns.
};

inline OpKind KindOfOp(std::string_view name) {
  if (name == "Switch" || name == "RefSwitch" || name == "_SwitchN") return OpKind::kSwitch;
  if (name == "Merge" || name == "RefMerge" || name == "_XlaMerge") return OpKind::kMerge;
  if (name == "NextIteration" || name == "RefNextIteration") return OpKind::kNextIteration;
  if (name == "IdentityN") return OpKind::kIdentityN;
  if (name == "PartitionedCall" || name == "StatefulPartitionedCall") return OpKind::kCall;
  if (name == "If" || name == "StatelessIf" || name == "Case" || name == "StatelessCase") return OpKind::kBranch;
  return name == "While" || name == "StatelessWhile" ? OpKind::kWhile : OpKind::kPlain;
}

/// A row of the table, parsed. An op that is not in the table is opaque.
struct Op {
  std::string_view name;
  OpKind kind = OpKind::kPlain;
  int flags = kOpaque;
  std::vector<Argument> inputs = {};
  std::vector<Argument> outputs = {};
  Defaults defaults = {};
  std::uint32_t function = 0;  // If the op's name is that of a library function, its scope.

  /// Whether the table or the library gives its arguments.
  bool known() const { return flags != kOpaque || !inputs.empty() || !outputs.empty(); }

  /// Borrows `name`.
  static Op Named(std::string_view name) {
    const OpRow* row = FindOpRow(name);
    if (row == nullptr) return {.name = name};
    return {name,
            KindOfOp(name),
            row->flags,
            ParseArguments(row->inputs),
            ParseArguments(row->outputs),
            Defaults(row->defaults)};
  }
};

}  // namespace xjit::detail::tf
