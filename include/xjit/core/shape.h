// Tensor shapes.
#pragma once

#include <absl/container/inlined_vector.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/types/span.h>

#include <cstdint>
#include <optional>
#include <string>

namespace xjit {

/// Dimensions, outermost first. Holds 15 without allocating, the most that a gather of two rank-8 tensors has.
using Shape = absl::InlinedVector<std::int64_t, 15>;

namespace detail {

/// The product of `dims`, which are not negative, or nothing if it overflows. A zero wins over an overflow.
inline std::optional<std::int64_t> ElementCount(absl::Span<const std::int64_t> dims) {
  std::int64_t count = 1;
  bool overflowed = false;
  for (const std::int64_t dim : dims) {
    if (dim == 0) return 0;
    overflowed |= __builtin_mul_overflow(count, dim, &count);
  }
  return overflowed ? std::nullopt : std::optional(count);
}

/// "[2,3]", or "[]" for a scalar.
inline std::string ShapeText(absl::Span<const std::int64_t> dims) {
  return absl::StrCat("[", absl::StrJoin(dims, ","), "]");
}

}  // namespace detail
}  // namespace xjit
