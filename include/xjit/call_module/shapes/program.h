// A module's ops as a flat list, in which a function can be run more than once and in any order.
#pragma once

#include <xjit/call_module/bytecode/attributes.h>
#include <xjit/call_module/bytecode/ir_walk.h>
#include <xjit/call_module/bytecode/op_roles.h>
#include <xjit/call_module/bytecode/tables.h>
#include <xjit/call_module/shapes/op_kinds.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

namespace xjit::detail::shapes {

/// One op. The contents of its regions follow it in the list.
struct Instruction {
  OpKind kind;
  bool holds_call;              ///< Whether there is a call or a custom call in its regions.
  std::uint32_t name;           ///< An index into `Tables::ops()`.
  std::uint32_t end;            ///< The position after it and its regions.
  std::uint32_t first_operand;  ///< In `Program::operands`.
  std::uint32_t operand_count;
  std::uint32_t first_result;  ///< A slot.
  std::uint32_t result_count;
  std::uint32_t first_type;  ///< In `Program::operands` too, where the results' types follow the operands.
  std::size_t dictionary;
  std::size_t properties;
};

struct Function {
  std::size_t position = 0;
  std::size_t slot_count = 0;
};

struct Program {
  std::vector<Instruction> instructions;
  std::vector<std::uint32_t> operands;  ///< Slots.
  std::vector<Function> functions;
  std::map<std::string_view, std::size_t> function_named;
};

/// An `IrVisitor` that makes a `Program`.
class ProgramBuilder {
 public:
  /// Whether 32 bits are enough for the module's positions and slots, each of which takes a byte of its IR.
  static bool CanHold(const bytecode::Tables& tables) {
    return tables.ir().size() <= std::numeric_limits<std::int32_t>::max();
  }

  explicit ProgramBuilder(const bytecode::Tables& tables) : tables_(tables) {
    kinds_.reserve(tables.ops().size());
    for (const ModuleOp& op : tables.ops()) kinds_.push_back(KindOf(op));
    constexpr std::size_t kUsualBytesInOp = 8;
    program_.instructions.reserve(tables.ir().size() / kUsualBytesInOp);
    program_.operands.reserve(3 * program_.instructions.capacity());
  }

  void OnArguments(bytecode::Slots slots, int depth) { Append(OpKind::kBlockArguments, slots, depth); }

  [[gnu::always_inline]] void OnOperand(std::size_t slot) {
    program_.operands.push_back(static_cast<std::uint32_t>(slot));
    slot_count_ = std::max(slot_count_, slot + 1);
  }

  [[gnu::always_inline]] void OnOp(const bytecode::Op& op) {
    const OpKind kind = kinds_[op.name];
    Instruction& added = Append(kind, op.results, op.depth);
    added.name = static_cast<std::uint32_t>(op.name);
    added.dictionary = op.dictionary;
    added.properties = op.properties;
    if (op.results.count > 1) AppendEarlierTypes(op.result_types, op.results.count);
    if (op.results.count > 0) program_.operands.push_back(static_cast<std::uint32_t>(op.result_type));
    next_operand_ = program_.operands.size();
    if (kind == OpKind::kCall || kind == OpKind::kComposite || kind == OpKind::kCustomCall) last_call_ = count_ - 1;
  }

  Program Finish() && {
    MoveTo(0);
    return std::move(program_);
  }

 private:
  [[gnu::always_inline]] Instruction& Append(OpKind kind, bytecode::Slots results, int depth) {
    if (depth != depth_) MoveTo(depth);
    slot_count_ = std::max(slot_count_, results.first + results.count);
    Instruction& added = program_.instructions.emplace_back();
    added.kind = kind;
    added.end = ++count_;
    added.first_operand = static_cast<std::uint32_t>(next_operand_);
    added.first_type = static_cast<std::uint32_t>(program_.operands.size());
    added.operand_count = added.first_type - added.first_operand;
    added.first_result = static_cast<std::uint32_t>(results.first);
    added.result_count = static_cast<std::uint32_t>(results.count);
    return added;
  }

  [[gnu::noinline]] void AppendEarlierTypes(std::string_view types, std::size_t count) {
    bytecode::Cursor cursor = tables_.Open(types);
    for (; count > 1; --count) program_.operands.push_back(static_cast<std::uint32_t>(cursor.Varint()));
  }

  /// Enters the regions of the last op, or leaves those of the ops that end here.
  [[gnu::noinline]] void MoveTo(int depth) {
    for (; depth_ < depth && count_ > 0; ++depth_) open_.push_back(count_ - 1);
    for (; depth_ > depth; --depth_) {
      const std::size_t position = open_.back();
      open_.pop_back();
      Instruction& closed = program_.instructions[position];
      closed.end = count_;
      closed.holds_call = last_call_ > position;
      if (closed.kind != OpKind::kFunction || open_.size() > 1) continue;
      const bytecode::OpFields fields(tables_, closed.dictionary, closed.properties);
      program_.function_named.emplace(bytecode::FunctionName(tables_, fields), program_.functions.size());
      program_.functions.push_back({position, slot_count_});
      if (open_.empty() || program_.instructions[open_[0]].kind != OpKind::kFunction) slot_count_ = 0;
    }
  }

  const bytecode::Tables& tables_;
  Program program_;
  std::vector<OpKind> kinds_;      // By the op's name.
  std::vector<std::size_t> open_;  // The ops whose regions the walk is in.
  int depth_ = 0;                  // Their number.
  std::uint32_t count_ = 0;        // Of instructions.
  std::size_t next_operand_ = 0;
  std::size_t last_call_ = 0;
  std::size_t slot_count_ = 0;  // Of the function that is open.
};

}  // namespace xjit::detail::shapes
