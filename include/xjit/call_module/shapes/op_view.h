// What a rule sees of one op, and where it notes what would go wrong.
#pragma once

#include <xjit/call_module/bytecode/attributes.h>
#include <xjit/call_module/bytecode/op_roles.h>
#include <xjit/call_module/shapes/program.h>
#include <xjit/call_module/shapes/values.h>
#include <xjit/core/detail/text.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace xjit::detail::shapes {

struct Faults {
  std::vector<std::string> failed_assertions;  ///< The first few messages, filled in.
  bool divides_by_zero = false;
  std::int64_t overflow = 0;      ///< The first number that wrapped around before it was used as a size, or 0.
  bool splits_a_tensor = false;   ///< Whether a shard_map has a shard that is smaller than the whole.
  bool resizes_elements = false;  ///< Whether a bitcast to another width has a size that its type leaves open.
  std::string broken_op;          ///< What is wrong with the first op whose sizes do not fit.
};

class OpView {
 public:
  OpView(const Instruction& of, const std::uint32_t* operands, const Value* frame, Store& in, Faults& to)
      : instruction(of), store(in), faults(to), operands_(operands), frame_(frame) {}

  const Instruction& instruction;
  Store& store;
  Faults& faults;

  /// An operand that the op lacks is unknown.
  const Value& Operand(std::size_t i) const {
    static constexpr Value kAbsentOperand;
    return i < instruction.operand_count ? frame_[operands_[i]] : kAbsentOperand;
  }

  /// The elements of an operand that is used as a size. If they have wrapped around, that is a fault.
  Numbers SizesIn(std::size_t operand) const {
    const Value& value = Operand(operand);
    if (faults.overflow == 0) faults.overflow = value.overflow;
    return value.elements;
  }

  /// If operand `sum` is operand `base` plus something, the elements of that something. Only the last few ops are
  /// searched.
  Numbers Addend(std::size_t sum, std::size_t base) const {
    constexpr int kReach = 64;
    if (std::max(sum, base) >= instruction.operand_count) return {};
    const Instruction* earlier = &instruction;
    for (int left = kReach; left > 0 && (--earlier)->kind != OpKind::kFunction; --left) {
      if (earlier->result_count != 1 || earlier->first_result != operands_[sum]) continue;
      const std::uint32_t* terms = operands_ - (instruction.first_operand - earlier->first_operand);
      const bool adds_to_base =
          earlier->kind == OpKind::kAdd && earlier->operand_count == 2 && terms[0] == operands_[base];
      return adds_to_base ? OpView(*earlier, terms, frame_, store, faults).SizesIn(1) : Numbers();
    }
    return {};
  }

  bytecode::OpFields Fields() const { return {store.tables(), instruction.dictionary, instruction.properties}; }

  /// `position` is that of `name` among the op's attributes, in alphabetical order.
  [[gnu::always_inline]] Numbers List(std::string_view name, std::size_t position) const {
    return store.Elements(store.Field(instruction, name, position));
  }
  std::int64_t Integer(std::string_view name, std::size_t position) const { return List(name, position)[0]; }

  /// Notes that the op breaks, unless its sizes were cut short by the allowance. `how` follows its name.
  [[gnu::cold]] void Break(const std::string& how) const {
    if (!faults.broken_op.empty() || !store.tables().state().ok()) return;
    faults.broken_op = Shown(bytecode::Unversioned(store.tables().ops()[instruction.name].name)) + " " + how;
  }

 private:
  const std::uint32_t* operands_;
  const Value* frame_;
};

}  // namespace xjit::detail::shapes
