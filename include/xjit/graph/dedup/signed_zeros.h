// Comparing a user's attributes. `==` takes 0.0 for -0.0, though 1 / x and copysign tell them apart.
#pragma once

#include <absl/container/inlined_vector.h>

#include <cmath>
#include <concepts>
#include <cstddef>
#include <ranges>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>

namespace xjit::detail {

/// The signs of the floating-point zeros in a value. It looks inside ranges, tuples, optionals and variants, and finds
/// a struct's members by posing as a hash state to its `AbslHashValue`.
class SignedZeros {
 public:
  template <class... Values>
  static SignedZeros combine(SignedZeros state, const Values&... values) {
    (state.Add(values), ...);
    return state;
  }
  template <class T>
  static SignedZeros combine_contiguous(SignedZeros state, const T* values, std::size_t size) {
    return combine_unordered(std::move(state), values, values + size);
  }
  template <class Iterator>
  static SignedZeros combine_unordered(SignedZeros state, Iterator begin, Iterator end) {
    for (; begin != end; ++begin) state.Add(*begin);
    return state;
  }

  friend bool operator==(const SignedZeros&, const SignedZeros&) = default;

 private:
  template <class... Alternatives>
  void Add(const std::variant<Alternatives...>& value) {
    std::visit([this](const auto& held) { this->Add(held); }, value);
  }

  template <class T>
  void Add(const T& value) {
    if constexpr (std::floating_point<T>) {
      if (value == 0) negative_.push_back(std::signbit(value));
    } else if constexpr (std::ranges::input_range<const T>) {
      using Element = std::ranges::range_value_t<const T>;
      if constexpr (!std::integral<Element> && !std::same_as<Element, T>) {
        for (const auto& element : value) Add(element);
      }
    } else if constexpr (requires { std::tuple_size<T>::value, std::get<0>(value); }) {
      std::apply([this](const auto&... parts) { (this->Add(parts), ...); }, value);
    } else if constexpr (requires { value.has_value(), *value; }) {
      if (value.has_value()) Add(*value);
    } else if constexpr (std::is_aggregate_v<T> || std::is_trivially_copyable_v<T>) {
      // Other classes, such as absl::Cord, may ask more of a hash state than the documented three functions.
      if constexpr (requires { AbslHashValue(std::move(*this), value); }) {
        *this = AbslHashValue(std::move(*this), value);
      }
    }
  }

  absl::InlinedVector<bool, 16> negative_;
};

template <class T>
bool SameAttributes(const T& a, const T& b) {
  return a == b && SignedZeros::combine({}, a) == SignedZeros::combine({}, b);
}

}  // namespace xjit::detail
