// Checks a tensor that knows its own shape and strides, so that it is never misread as the one that was planned.
#pragma once

#include <absl/status/status.h>
#include <absl/types/span.h>
#include <xjit/core/shape.h>
#include <xjit/gather/errors.h>

#include <cstddef>
#include <cstdint>

namespace xjit::detail {

/// Whether `dims` is `planned` with some neighbouring dimensions merged, as [6,4] is of [2,3,4]. Ones do not count.
/// Requires: both have the same number of elements, and that is not zero.
inline bool MergesDimsOf(absl::Span<const std::int64_t> dims, absl::Span<const std::int64_t> planned) {
  std::size_t next = 0;
  for (const std::int64_t dim : dims) {
    std::int64_t merged = 1;
    while (merged < dim) merged *= planned[next++];
    if (merged != dim) return false;
  }
  return true;
}

/// `strides` are in elements, or empty if the tensor is known to be dense and row-major.
inline bool IsDenseRowMajor(absl::Span<const std::int64_t> dims, absl::Span<const std::int64_t> strides) {
  std::int64_t dense_stride = 1;
  for (std::size_t k = ElementCount(dims) == 0 ? 0 : strides.size(); k-- > 0; dense_stride *= dims[k]) {
    if (dims[k] != 1 && strides[k] != dense_stride) return false;
  }
  return true;
}

inline absl::Status CheckDenseRowMajor(const char* name, absl::Span<const std::int64_t> dims,
                                       absl::Span<const std::int64_t> strides, const Shape& planned) {
  bool negative = false;
  for (const std::int64_t dim : dims) negative |= dim < 0;
  const auto size = ElementCount(planned);
  if (negative || ElementCount(dims) != size || (size != 0 && !MergesDimsOf(dims, planned))) {
    return Refuse(GatherError::kBufferSize, {name, " has shape ", ShapeText(dims), ", want ", ShapeText(planned)});
  }
  if (IsDenseRowMajor(dims, strides)) return absl::OkStatus();
  return Refuse(GatherError::kBufferLayout, {name, " has shape ", ShapeText(dims), " and strides ", ShapeText(strides),
                                             ", want it dense and row-major"});
}

}  // namespace xjit::detail
