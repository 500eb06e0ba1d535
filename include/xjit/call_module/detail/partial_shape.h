// Shapes of which the rank or some sizes may be unknown.
#pragma once

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace xjit::detail::call_module {

/// "[?,3]", or "" for an unknown rank.
inline std::string PartialShapeText(const std::optional<std::vector<std::int64_t>>& shape) {
  const auto append = [](std::string* text, std::int64_t size) { *text += size < 0 ? "?" : absl::StrCat(size); };
  return shape ? absl::StrCat("[", absl::StrJoin(*shape, ",", append), "]") : "";
}

/// Whether some shape fits both.
inline bool Compatible(const std::optional<std::vector<std::int64_t>>& a,
                       const std::optional<std::vector<std::int64_t>>& b) {
  return !a || !b ||
         std::ranges::equal(*a, *b, [](std::int64_t x, std::int64_t y) { return x == y || x < 0 || y < 0; });
}

inline bool IsKnown(const std::optional<std::vector<std::int64_t>>& shape) {
  return shape && std::ranges::all_of(*shape, [](std::int64_t size) { return size >= 0; });
}

/// Takes from `other` what `shape` leaves unknown, unless their ranks differ.
inline void FillUnknownSizes(std::optional<std::vector<std::int64_t>>& shape,
                             const std::optional<std::vector<std::int64_t>>& other) {
  if (!shape) shape = other;
  if (!shape || !other || shape->size() != other->size()) return;
  for (std::size_t axis = 0; axis < shape->size(); ++axis) {
    if ((*shape)[axis] < 0) (*shape)[axis] = (*other)[axis];
  }
}

}  // namespace xjit::detail::call_module
