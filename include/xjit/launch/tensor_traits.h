// How the launcher reads the user's tensors.
#pragma once

#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>
#include <xjit/core/dtype.h>

#include <concepts>
#include <cstdint>
#include <ranges>
#include <type_traits>

namespace xjit {

/// Specialize for your tensor type, which need only be movable:
///
///     static DType Type(const T&);
///     static auto Dims(const T&);       // A sized range of integers.
///     static auto HostValue(const T&);  // A contiguous range of its bytes or elements, or a StatusOr of one.
///
/// `HostValue` is called only for constants, once for each lookup, and may copy from a device. Leave it out if you have
/// none. Its elements cannot be pointers or views. A hit allocates only if these do.
template <class T>
struct TensorTraits;

template <class T>
concept LaunchTensor = std::move_constructible<T> && requires(const T& tensor) {
  { TensorTraits<T>::Type(tensor) } -> std::same_as<DType>;
  { TensorTraits<T>::Dims(tensor) } -> std::ranges::sized_range;
};

namespace detail {

/// Its bytes are its value. Those of a pointer or a view stay the same when what it refers to changes.
template <class Element>
concept PlainValue = std::is_trivially_copyable_v<Element> && !std::is_pointer_v<Element> &&
                     !std::ranges::view<Element> && !std::same_as<Element, absl::string_view>;

template <class Range>
concept PlainRange = std::ranges::contiguous_range<Range> && std::ranges::sized_range<Range> &&
                     PlainValue<std::ranges::range_value_t<Range>>;

template <class T>
concept HasHostValue = requires(const T& tensor) { TensorTraits<T>::HostValue(tensor); };

}  // namespace detail
}  // namespace xjit
