// What is known of each of TensorFlow's ops.
#pragma once

#include <xjit/interop/detail/attribute_key.h>
#include <xjit/interop/tensorflow/messages.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace xjit::detail::tf {

enum OpFlags : std::uint8_t {
  kStateful = 1,     // Has an effect, or is otherwise not to be merged.
  kCommutative = 2,  // For some element types.
  kFresh = 4,        // No output shares a buffer with anything else, even once TensorFlow has simplified the graph.
  kWritesFirst = 8,
  kNoStore = 16,     // Although stateful, it neither stores its inputs nor returns stored buffers.
  kOpaque = 32,      // May do anything.
  kSeemsPure = 64,   // Although it is not pure, TensorFlow merges two that are equal.
  kAllocates = 128,  // Fresh, and Grappler knows that.
};

/// Arguments are spelled `name:T`, `name*N:T` (as many tensors as the attribute N says) or `name#T` (one for each type
/// in the attribute T). The T after a colon is an attribute, or the number of a DataType. Marks come first, in this
/// order: `-` its buffer is not passed on, `!` XLA needs its value, `?` XLA reads only its shape, `@` a reference, `&`
/// a resource. Defaults are spelled as in AppendAttrValue.
struct OpRow {
  const char* name;
  int flags;
  const char* inputs;
  const char* outputs;
  const char* defaults;
};

/// Sorted by name.
inline constexpr OpRow kOpTable[] = {
#include <xjit/interop/tensorflow/op_table.inc>
};

inline const OpRow* FindOpRow(std::string_view name) {
  const OpRow* row =
      std::ranges::lower_bound(kOpTable, name, {}, [](const OpRow& r) { return std::string_view(r.name); });
  return row != std::end(kOpTable) && row->name == name ? row : nullptr;
}

/// One declared input or output, which may stand for a list of tensors.
struct Argument {
  std::string_view name;
  std::string_view length_attr;  // Empty for a single tensor.
  std::string_view type;         // Empty if `length_attr` lists the types.
  bool passed_on = true;
  bool constant = false;
  bool only_shape = false;
  bool reference = false;
  bool handle = false;  // A reference or a resource.

  /// How many tensors it stands for in `node`, if the node says.
  template <class NodeDef>
  std::optional<std::size_t> Length(const NodeDef& node) const {
    if (length_attr.empty()) return 1;
    const auto* attr = tf::FindAttr(node, length_attr);
    if (attr != nullptr && attr->has_list()) return attr->list().type_size();
    if (attr != nullptr && attr->value_case() == attr->kI && attr->i() >= 0) return attr->i();
    return std::nullopt;
  }
};

inline std::vector<Argument> ParseArguments(std::string_view cell) {
  std::vector<Argument> arguments;
  detail::ForEachWord(cell, [&](std::string_view word) {
    Argument& argument = arguments.emplace_back();
    const auto take = [&](char mark) {
      const bool marked = word.starts_with(mark);
      word.remove_prefix(marked ? 1 : 0);
      return marked;
    };
    argument.passed_on = !take('-');
    argument.constant = take('!');
    argument.only_shape = take('?');
    argument.reference = take('@');
    argument.handle = argument.reference || take('&');
    if (const std::size_t colon = word.find(':'); colon != std::string_view::npos) {
      argument.type = word.substr(colon + 1);
      word = word.substr(0, colon);
    }
    const std::size_t split = word.find_first_of("*#");
    argument.name = word.substr(0, split);
    if (split != std::string_view::npos) argument.length_attr = word.substr(split + 1);
  });
  return arguments;
}

/// The argument that tensor number `index` of `node` belongs to, and its place there. Null if that cannot be told.
template <class NodeDef>
std::pair<const Argument*, std::size_t> Locate(const std::vector<Argument>& arguments, const NodeDef& node,
                                               std::size_t index) {
  for (const Argument& argument : arguments) {
    const std::optional<std::size_t> length = argument.Length(node);
    if (!length) break;
    if (index < *length) return {&argument, index};
    index -= *length;
  }
  return {nullptr, 0};
}

template <class NodeDef>
const Argument* ArgumentAt(const std::vector<Argument>& arguments, const NodeDef& node, std::size_t index) {
  return tf::Locate(arguments, node, index).first;
}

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

/// Whether reordering the `count` inputs of a kCommutative op changes no bit of its result, but for a NaN's.
inline bool CommutesExactly(std::string_view op, int type, std::size_t count) {
  const bool integer = type == kInt8 || type == kInt16 || type == kInt32 || type == kInt64 || type == kUint8 ||
                       type == kUint16 || type == kUint32 || type == kUint64;
  const bool real = type == kFloat || type == kDouble || type == kHalf || type == kBfloat16;
  if (op == "Maximum" || op == "Minimum") return integer;  // With 0.0 and -0.0, the first one wins.
  if (op == "AddN") return integer || (real && count == 2);
  if (op == "ApproximateEqual") return real;
  if (op == "Add" || op == "AddV2") return integer || real || type == kComplex64 || type == kComplex128;
  return integer || real || op == "Equal" || op == "NotEqual" || op == "LogicalAnd" || op == "LogicalOr";
}

}  // namespace xjit::detail::tf
