// What encapsulation needs from a type of device.
#pragma once

#include <concepts>
#include <optional>
#include <string>

namespace xjit {

/// Specialize this to place clusters on your own type of device, with these static members:
///
///   Merge(a, b)          an optional device that satisfies both; associative and commutative
///   ToString(device)     for messages
///
/// and, if soft placement should give way by degrees instead of dropping every request at once:
///
///   kRelaxations         how many degrees there are
///   Relax(device, n)     what is left of a request at degree n, from 1 to kRelaxations
template <class D>
struct PlacementTraits;

template <class D>
concept PlacementDevice = std::copyable<D> && std::equality_comparable<D> && requires(const D& device) {
  { PlacementTraits<D>::Merge(device, device) } -> std::same_as<std::optional<D>>;
  { PlacementTraits<D>::ToString(device) } -> std::convertible_to<std::string>;
};

}  // namespace xjit
