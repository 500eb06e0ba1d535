// Remembers the shapes of earlier results. A model repeats its layers, so most ops need no rule.
#pragma once

#include <xjit/call_module/bytecode/ir_walk.h>
#include <xjit/call_module/shapes/op_kinds.h>
#include <xjit/call_module/shapes/op_view.h>
#include <xjit/call_module/shapes/values.h>

#include <array>
#include <cstddef>
#include <cstdint>

namespace xjit::detail::shapes {

/// Equal shapes of one type share their storage, so that an address can stand for a shape.
class ShapeCache {
 public:
  /// The shape of the op's result, whose type has this index, if it repeats an earlier one. Otherwise it is empty.
  [[gnu::always_inline]] Numbers Find(const OpView& op, std::uint32_t type_index, const TensorType& type) const {
    const OpKind kind = op.instruction.kind;
    if (IsElementwise(kind)) {
      bool same = op.instruction.operand_count > 0;
      for (std::size_t i = 0; i < op.instruction.operand_count; ++i) same &= op.Operand(i).shape.data == type.last.data;
      return same ? type.last : Numbers();
    }
    if (kind == OpKind::kDynamicBroadcast) return op.SizesIn(1) == type.last ? type.last : Numbers();
    if (!HasKey(op)) return {};
    const Entry& entry = entries_[PlaceOf(op, type_index)];
    return entry.key == KeyOf(op, type_index) ? entry.shape : Numbers();
  }

  /// Notes the shape that the op's rule gave, and returns it or an equal one. Requires: all its sizes are known.
  Numbers Add(const OpView& op, std::uint32_t type_index, const TensorType& type, Numbers shape) {
    if (shape != type.last) type.last = shape;
    if (HasKey(op)) entries_[PlaceOf(op, type_index)] = {KeyOf(op, type_index), type.last};
    return type.last;
  }

 private:
  static constexpr std::size_t kEntries = 31;

  struct Key {
    std::size_t properties = bytecode::kAbsent;
    std::uint32_t name = 0;
    std::uint32_t type_index = 0;
    const std::int64_t* first = nullptr;
    const std::int64_t* second = nullptr;

    friend bool operator==(const Key&, const Key&) = default;
  };
  struct Entry {
    Key key;
    Numbers shape;
  };

  /// Whether the op's rule reads only its properties and the shapes of its first two operands.
  static bool HasKey(const OpView& op) {
    return op.instruction.kind >= OpKind::kTranspose && op.instruction.kind <= OpKind::kGatherV2 &&
           op.instruction.properties != bytecode::kAbsent && op.Operand(0).ranked;
  }
  static Key KeyOf(const OpView& op, std::uint32_t type_index) {
    return {op.instruction.properties, op.instruction.name, type_index, op.Operand(0).shape.data,
            op.Operand(1).shape.data};
  }
  static std::size_t PlaceOf(const OpView& op, std::uint32_t type_index) {
    return (7 * op.instruction.properties + type_index) % kEntries;
  }

  std::array<Entry, kEntries> entries_;
};

}  // namespace xjit::detail::shapes
