// Computes the elements of small integer tensors, for the ops that TensorFlow folds while it refines shapes.
#pragma once

#include <xjit/call_module/bytecode/attributes.h>
#include <xjit/call_module/shapes/op_view.h>
#include <xjit/call_module/shapes/size.h>
#include <xjit/call_module/shapes/values.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <limits>

namespace xjit::detail::shapes {

inline Size Compare(const OpView& op, std::int64_t a, std::int64_t b) {
  auto [kind, payload] = bytecode::OpenAttribute(op.store.tables(), op.Fields().Get("comparison_direction", 1));
  if (kind != bytecode::AttributeKind::kDirection) return {};
  const bool outcomes[] = {a == b, a != b, a >= b, a > b, a <= b, a < b};
  const std::uint64_t direction = payload.Varint();
  return direction < std::size(outcomes) ? Size(outcomes[direction]) : Size();
}

/// The exact result for known operands. It is unknown if 64 bits do not hold it.
inline Size FoldElement(const OpView& op, std::int64_t a, std::int64_t b, std::int64_t c) {
  switch (op.instruction.kind) {
    case OpKind::kAdd:
      return Size(a) + b;
    case OpKind::kSubtract:
      return Size(a) - b;
    case OpKind::kMultiply:
      return Size(a) * b;
    case OpKind::kDivide:
    case OpKind::kRemainder:
      if (b != 0) return op.instruction.kind == OpKind::kDivide ? a / b : a % b;
      op.faults.divides_by_zero |= op.Operand(0).from_size || op.Operand(1).from_size;
      return {};
    case OpKind::kMinimum:
      return std::min(a, b);
    case OpKind::kMaximum:
      return std::max(a, b);
    case OpKind::kAnd:
      return a & b;
    case OpKind::kOr:
      return a | b;
    case OpKind::kSign:
      return (a > 0) - (a < 0);
    case OpKind::kCompare:
      return Compare(op, a, b);
    case OpKind::kSelect:
      return a != 0 ? b : c;
    case OpKind::kClamp:
      return std::min(std::max(a, b), c);
    default:
      return a;
  }
}

/// Stores `exact` as the result's type holds it.
inline void SetElement(Value& result, std::size_t i, Size exact, const TensorType& type) {
  if (!exact.known() || i >= result.elements.size) return;
  const std::int64_t held = type.integer.width == 1 ? exact.value != 0 : Wrapped(exact.value, type.integer);
  const bool is_size_type = type.integer.width >= 32 && !type.integer.is_unsigned;  // The others wrap on purpose.
  if (held != exact.value && is_size_type && result.overflow == 0) result.overflow = exact.value;
  result.elements.data[i] = held;
}

inline void FoldElementwise(const OpView& op, const TensorType& type, Value& result) {
  const OpKind kind = op.instruction.kind;
  for (std::size_t i = 0; i < result.elements.size; ++i) {
    std::int64_t operands[3] = {};
    for (std::size_t k = 0; k < std::min<std::size_t>(op.instruction.operand_count, std::size(operands)); ++k) {
      const Numbers elements = op.Operand(k).elements;
      operands[k] = elements[elements.size == 1 ? 0 : i];
    }
    if (Numbers{operands, std::size(operands)}.Has(kUnknown)) continue;
    const Size exact = FoldElement(op, operands[0], operands[1], operands[2]);
    const bool can_overflow = kind == OpKind::kAdd || kind == OpKind::kSubtract || kind == OpKind::kMultiply;
    if (!exact.known() && can_overflow) result.overflow = std::numeric_limits<std::int64_t>::max();
    SetElement(result, i, exact, type);
  }
}

/// Gives `result` its elements, where the operands' are known. Requires: `type`, the result's, has an `element_count`.
[[gnu::always_inline]] inline void Fold(const OpView& op, const TensorType& type, Value& result) {
  const OpKind kind = op.instruction.kind;
  if (kind == OpKind::kConstant) {
    result.elements = op.List("value", 0);
    return;
  }
  if (kind == OpKind::kDimensionSize) {
    result.elements = op.store.New(1);
    result.from_size = true;
    return SetElement(result, 0, op.Operand(0).shape[op.Integer("dimension", 0)], type);
  }
  if (kind == OpKind::kElementwise || kind > OpKind::kSlice) return;
  for (std::size_t i = 0; i < op.instruction.operand_count; ++i) {
    const Value& operand = op.Operand(i);
    if (operand.elements.size == 0) return;
    result.from_size |= operand.from_size;
    if (result.overflow == 0) result.overflow = operand.overflow;
  }
  const Numbers source = op.Operand(0).elements;
  if (kind == OpKind::kReshape) {
    result.elements = source;
    return;
  }
  result.elements = op.store.New(type.element_count);
  if (IsElementwise(kind)) {
    FoldElementwise(op, type, result);
  } else if (kind == OpKind::kBroadcast && source.size == 1) {
    std::ranges::fill(result.elements, source[0]);
  } else if (kind == OpKind::kBroadcast && op.Operand(0).shape.size == 1 && source.size == result.elements.size) {
    std::ranges::copy(source, result.elements.data);
  } else if (kind == OpKind::kConcatenate && op.Integer("dimension", 0) == 0) {
    std::size_t next = 0;
    for (std::size_t i = 0; i < op.instruction.operand_count && next < result.elements.size; ++i) {
      for (const std::int64_t element : op.Operand(i).elements) {
        if (next < result.elements.size) result.elements.data[next++] = element;
      }
    }
  } else if (kind == OpKind::kSlice && result.shape.size == 1) {
    const Size stride = op.List("strides", 2)[0];
    Size position = op.List("start_indices", 1)[0];
    for (std::int64_t& element : result.elements) {
      element = source[position.value];
      position = position + stride;
    }
  }
}

}  // namespace xjit::detail::shapes
