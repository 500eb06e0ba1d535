// The trait through which a plan reaches a device.
#pragma once

#include <absl/status/status.h>
#include <absl/types/span.h>
#include <xjit/gather/index_rule.h>

#include <concepts>
#include <cstdint>

namespace xjit {

class GatherPlan;

/// Any gather, reduced to five sizes. With params viewed as [batches, outer, rows, slice] and indices as
/// [batches, picks]:
///
///   out[b, o, p, s] = params[b, o, indices[b, p], s]
///
/// One [rows, slice] matrix of params is a plane. If the output is empty, all but `rows` are zero.
struct GatherSizes {
  std::int64_t batches = 0;
  std::int64_t outer = 0;
  std::int64_t rows = 0;
  std::int64_t picks = 0;
  std::int64_t slice = 0;

  constexpr std::int64_t planes() const { return batches * outer; }
  constexpr std::int64_t output_slices() const { return planes() * picks; }
};

/// A gather that has passed every check but that of the indices' values. `out` overlaps nothing.
template <class T, GatherIndex Index>
struct GatherTask {
  const GatherPlan& plan;
  GatherSizes sizes;  ///< In units of T, which is std::byte for RunBytes.
  IndexRule rule;
  absl::Span<const T> params;
  absl::Span<const Index> indices;
  absl::Span<T> out;
  absl::Span<const T> fill;  ///< Under the fill policy, a pattern in host memory that repeats along a slice.
};

/// How many elements apart the planes of a buffer start, and the slices of a plane.
struct GatherStrides {
  std::int64_t plane = 0;
  std::int64_t slice = 0;

  constexpr std::int64_t Offset(std::int64_t plane_number, std::int64_t slice_number) const {
    return plane_number * plane + slice_number * slice;
  }
};

/// A gather whose params or output has gaps between its slices. The spans end where their last slices do.
template <class T, GatherIndex Index>
struct StridedGatherTask : GatherTask<T, Index> {
  GatherStrides params_strides;
  GatherStrides out_strides;
};

/// Likewise for the gradient. `upstream` has the output's shape, and `gradient` that of params.
template <class T, GatherIndex Index>
struct GatherGradientTask {
  const GatherPlan& plan;
  GatherSizes sizes;
  IndexRule rule;
  absl::Span<const T> upstream;
  absl::Span<const Index> indices;
  absl::Span<T> gradient;
};

/// Specialize this to run gathers on a device of your own, with any of
///
///   static absl::Status Run(const Device&, const GatherTask<T, Index>&);
///   static absl::Status RunStrided(const Device&, const StridedGatherTask<T, Index>&);
///   static absl::Status RunGradient(const Device&, const GatherGradientTask<T, Index>&);
///
/// for the types that it supports. Report a bad index with `task.plan.IndexError(position, value)`. The task, its plan
/// and its fill value live only until the call returns, so a device that enqueues work copies what it needs of them.
///
/// A device whose buffers are CUDA memory adds these two, so that arguments in any other memory are refused:
///
///   static constexpr bool kUsesCudaMemory = true;
///   static absl::StatusOr<int> CudaOrdinal(const Device&);  // The GPU that a call would run on.
template <class Device>
struct GatherDevice;

template <class Device, class T, class Index>
concept RunsGather = requires(const Device& device, const GatherTask<T, Index>& task) {
  { GatherDevice<Device>::Run(device, task) } -> std::same_as<absl::Status>;
};

template <class Device, class T, class Index>
concept RunsStridedGather = requires(const Device& device, const StridedGatherTask<T, Index>& task) {
  { GatherDevice<Device>::RunStrided(device, task) } -> std::same_as<absl::Status>;
};

template <class Device, class T, class Index>
concept RunsGatherGradient = requires(const Device& device, const GatherGradientTask<T, Index>& task) {
  { GatherDevice<Device>::RunGradient(device, task) } -> std::same_as<absl::Status>;
};

}  // namespace xjit
