// Where the slices of a buffer lie that is not dense.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <absl/types/span.h>
#include <xjit/core/strided.h>
#include <xjit/gather/device.h>
#include <xjit/gather/errors.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

namespace xjit::detail {

/// Params or the output of a gather, as [planes, slices, width].
struct SliceGrid {
  std::int64_t planes;
  std::int64_t slices;
  std::int64_t width;

  static SliceGrid OfParams(const GatherSizes& sizes) { return {sizes.planes(), sizes.rows, sizes.slice}; }
  static SliceGrid OfOutput(const GatherSizes& sizes) { return {sizes.planes(), sizes.picks, sizes.slice}; }
  GatherStrides dense() const { return {slices * width, width}; }

  /// The elements from the first slice's start to the last one's end. Nothing, if slices would overlap or be out of
  /// order, or if that overflows.
  std::optional<std::int64_t> Reach(GatherStrides strides) const {
    if (planes == 0 || slices == 0) return 0;
    std::int64_t reach = width;
    for (const auto& [count, stride] : {std::pair(slices, strides.slice), std::pair(planes, strides.plane)}) {
      std::int64_t last = 0;
      if (stride < reach || __builtin_mul_overflow(count - 1, stride, &last)) return std::nullopt;
      if (__builtin_add_overflow(last, reach, &reach)) return std::nullopt;
    }
    return reach;
  }
};

/// A task for dense buffers, as one for any.
template <class T, class Index>
StridedGatherTask<T, Index> WithDenseStrides(const GatherTask<T, Index>& task) {
  return {task, SliceGrid::OfParams(task.sizes).dense(), SliceGrid::OfOutput(task.sizes).dense()};
}

/// A span that holds just what its strides reach.
template <class T>
struct FittedSpan {
  absl::Span<T> range;
  GatherStrides strides;
};

/// `type` is the range within a buffer that has strides, and any other buffer itself.
template <class Buffer>
struct Unstrided : std::type_identity<Buffer> {};
template <class Range>
struct Unstrided<Strided<Range>> : std::remove_reference<Range> {};
template <class Range>
struct Unstrided<const Strided<Range>> : std::remove_reference<const Range> {};

template <class Buffer>
using UnstridedRange = typename Unstrided<std::remove_reference_t<Buffer>>::type;

template <class Buffer>
concept HasRowStride = !std::is_same_v<UnstridedRange<Buffer>, std::remove_reference_t<Buffer>>;

/// Checks the rows of a Strided buffer, which are its planes if `rows_are_planes` and otherwise its slices.
template <class T>
absl::StatusOr<FittedSpan<T>> FitRows(const char* name, absl::Span<T> span, std::int64_t stride, SliceGrid grid,
                                      bool rows_are_planes) {
  const std::int64_t rows = rows_are_planes ? grid.planes : grid.planes * grid.slices;
  const std::int64_t width = rows_are_planes ? grid.slices : grid.width;
  if (stride < width) {
    return detail::Refuse(GatherError::kBufferLayout,
                          {name, " has a row stride of ", stride, ", want ", width, " or more"});
  }
  if (rows <= 1 || width == 0) stride = width;
  const auto size = static_cast<std::int64_t>(span.size());
  const std::optional<std::int64_t> reach = SliceGrid{1, rows, width}.Reach({INT64_MAX, stride});
  if (!reach || *reach > size) {
    return detail::Refuse(GatherError::kBufferSize, {name, " has ", size, " elements, too few for ", rows, " rows of ",
                                                     width, " with a stride of ", stride});
  }
  GatherStrides strides{stride, 1};  // A conditional expression here crashes nvcc 12.4.
  if (!rows_are_planes) strides = {grid.slices * stride, stride};
  return FittedSpan<T>{span.first(*reach), strides};
}

/// The strides of a tensor that has as many elements as `grid`, if each slice is contiguous and they are evenly spaced.
/// A dimension may span parts of the grid. Requires: the tensor is not empty.
inline std::optional<GatherStrides> StridesOfTensor(absl::Span<const std::int64_t> dims,
                                                    absl::Span<const std::int64_t> strides, SliceGrid grid) {
  // In a dense tensor, each part of the grid would be stepped through by offsets from one of these up to the next.
  const std::int64_t bounds[] = {1, grid.width, grid.slices * grid.width, grid.planes * grid.slices * grid.width};
  std::int64_t steps[3] = {1, 0, 0};
  std::int64_t dense = 1;
  for (std::size_t k = dims.size(); k-- > 0; dense *= dims[k]) {
    for (int part = 0; part < 3; ++part) {
      const std::int64_t from = std::max(dense, bounds[part]);
      if (from >= std::min(dense * dims[k], bounds[part + 1])) continue;
      std::int64_t actual = 0;
      if (__builtin_mul_overflow(strides[k], from / dense, &actual)) return std::nullopt;
      const std::int64_t multiple = from / bounds[part];
      if (part != 0 && multiple == 1) steps[part] = actual;
      if (actual % multiple != 0 || actual / multiple != steps[part]) return std::nullopt;
    }
  }
  GatherStrides result{steps[2], grid.slices == 1 ? grid.width : steps[1]};
  if (grid.planes == 1)
    result.plane = SliceGrid{1, grid.slices, grid.width}.Reach({INT64_MAX, result.slice}).value_or(0);
  return result;
}

}  // namespace xjit::detail
