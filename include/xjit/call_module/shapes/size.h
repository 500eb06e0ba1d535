// Arithmetic on sizes that may be unknown.
#pragma once

#include <cstdint>
#include <limits>

namespace xjit::detail::shapes {

inline constexpr std::int64_t kUnknown = std::numeric_limits<std::int64_t>::min();

/// A result is unknown if an operand is, or if it overflows or divides by zero.
struct Size {
  constexpr Size(std::int64_t number = kUnknown) : value(number) {}

  constexpr bool known() const { return value != kUnknown; }

  friend Size operator+(Size a, Size b) {
    Size sum;
    return a.known() && b.known() && !__builtin_add_overflow(a.value, b.value, &sum.value) ? sum : Size();
  }
  friend Size operator*(Size a, Size b) {
    Size product;
    return a.known() && b.known() && !__builtin_mul_overflow(a.value, b.value, &product.value) ? product : Size();
  }
  friend Size operator-(Size a, Size b) { return a + b * -1; }

  std::int64_t value;
};

/// Rounds down, as Python's `//` does.
inline Size FloorDivide(Size a, Size b) {
  if (!a.known() || !b.known() || b.value == 0) return {};
  const bool rounded_up = a.value % b.value != 0 && (a.value < 0) != (b.value < 0);
  return a.value / b.value - (rounded_up ? 1 : 0);
}

/// Whether both are known, and differ.
constexpr bool Conflict(Size a, Size b) { return a.known() && b.known() && a.value != b.value; }

}  // namespace xjit::detail::shapes
