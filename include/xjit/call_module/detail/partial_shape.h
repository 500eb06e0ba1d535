// Shapes of which the rank or some sizes may be unknown.
#pragma once

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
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

}  // namespace xjit::detail::call_module
