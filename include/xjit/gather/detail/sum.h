// The type in which a gradient is summed, and its addition.
#pragma once

#include <cmath>
#include <concepts>
#include <type_traits>

namespace xjit::detail {

/// half, bfloat16 and the like, from whichever library. Summed in their own type they stall: in half, 2048 + 1 is 2048.
template <class T>
concept NarrowFloat =
    sizeof(T) < sizeof(float) && !std::is_integral_v<T> && !std::is_enum_v<T> && requires(T narrow, float wide) {
      static_cast<float>(narrow);
      static_cast<T>(wide);  // From g++ 13 on, only a cast makes a _Float16 from a float.
    };

template <class T>
struct SumTraits {
  using Type = T;
};
template <NarrowFloat T>
struct SumTraits<T> {
  using Type = float;
};
template <std::signed_integral T>
struct SumTraits<T> {
  using Type = std::make_unsigned_t<T>;  // Wraps around, where signed overflow is undefined.
};

template <class T>
using Sum = typename SumTraits<T>::Type;

/// A narrow type that does not convert to float is refused, because it may be a half whose sums would stall.
template <class T>
concept Summable = !std::same_as<T, bool> && (std::integral<T> || sizeof(Sum<T>) >= sizeof(float)) &&
                   std::is_default_constructible_v<Sum<T>> && requires(Sum<T> sum) { sum += sum; };

template <class T>
concept HardwareFloat = std::same_as<T, float> || std::same_as<T, double>;

template <class T>
concept ComplexFloat = HardwareFloat<typename T::value_type> && requires(T z) {
  z.real(z.real());
  z.imag(z.imag());
};

// AddTo is `sum += term` on the host, with the same bits wherever it is inlined. The sum of two NaNs is whichever is
// the instruction's first operand, and a compiler may order the operands differently in a vector loop and in its tail.

/// A type that we cannot see into gets one copy of its addition.
template <class T>
[[gnu::noinline]] void AddTo(T& sum, const T& term) {
  sum += term;
}

template <std::integral T>
void AddTo(T& sum, const T& term) {
  sum += term;
}

/// The first NaN stays.
template <HardwareFloat T>
void AddTo(T& sum, const T& term) {
  const T addend = term;  // Loaded whatever the sum is, so that the choice below vectorizes as a mask.
  sum += std::isnan(sum) ? T{0} : addend;
}

template <ComplexFloat T>
void AddTo(T& sum, const T& term) {
  auto real = sum.real(), imag = sum.imag();
  detail::AddTo(real, term.real());
  detail::AddTo(imag, term.imag());
  sum.real(real);
  sum.imag(imag);
}

}  // namespace xjit::detail
