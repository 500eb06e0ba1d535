// Batch-dims gather and its gradient, on a CUDA device.
//
//   absl::Status status = plan->Run(xjit::Cuda{stream, error_slot}, params, indices, out);  // Only enqueues.
//   ...
//   if (status.ok()) status = xjit::AwaitGatherStatus(*plan, error_slot, stream);
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <absl/strings/str_cat.h>
#include <absl/types/span.h>
#include <cuda_runtime.h>
#include <xjit/gather.h>  // IWYU pragma: export
#include <xjit/gather/cuda/dispatch.h>
#include <xjit/gather/cuda/error_reporting.h>
#include <xjit/gather/cuda/gradient.h>
#include <xjit/gather/cuda/strided.h>
#include <xjit/gather/error_slot.h>  // IWYU pragma: export
#include <xjit/gather/cuda/halves.cuh>
#include <xjit/gather/cuda/stream.cuh>

#include <cstddef>
#include <type_traits>

#if __CUDACC_VER_MAJOR__ == 12 && __CUDACC_VER_MINOR__ == 0
#pragma message("nvcc 12.0 drops the designated initializers after a skipped member: in xjit's options, skip none")
#endif

namespace xjit {

/// The current CUDA device. A call only enqueues on `stream`: it neither allocates nor waits, so it may be captured in
/// a graph. Buffers, the slot and scratch are device memory, and must live until the stream has passed the work. Calls
/// that may run at the same time need scratch each.
struct Cuda {
  cudaStream_t stream;
  /// Where a bad index is reported. The error policy requires one, and the others leave it alone.
  GatherErrorSlot* error_slot = nullptr;
  /// For the gradient: at least GatherGradientScratchBytes, at any alignment.
  absl::Span<std::byte> scratch = {};
};

/// The scratch that `plan.RunGradient` needs on the current device for elements of type T, whatever the index type.
template <class T>
  requires detail::Summable<detail::cuda::DeviceType<T>>
absl::StatusOr<std::size_t> GatherGradientScratchBytes(const GatherPlan& plan) {
  detail::cuda::Stream queue(nullptr);
  const std::size_t bytes = detail::cuda::GradientScratchBytes<detail::cuda::DeviceType<T>>(queue, plan.sizes());
  if (absl::Status status = queue.status(); !status.ok()) return status;
  return bytes;
}

/// The same for a tensor that carries its type, such as DLTensor. Only the type of `upstream` is read.
template <detail::DynamicTensor Tensor>
absl::StatusOr<std::size_t> GatherGradientScratchBytes(const GatherPlan& plan, const Tensor& upstream) {
  return detail::DynamicTensorTraits<Tensor>::WithGradientType(
      upstream, [&]<class T>(T) { return xjit::GatherGradientScratchBytes<T>(plan); });
}

/// Enqueues the zeroing of `error_slot`: before the first use of raw memory, and after you have read an error yourself.
inline absl::Status ResetGatherErrorSlot(GatherErrorSlot* error_slot, cudaStream_t stream) {
  detail::cuda::Stream queue(stream);
  return detail::cuda::ResetSlot(queue, error_slot);
}

/// Waits for `stream`, returns the error of the first call that failed since `error_slot` was last reset, and resets
/// it. `plan` is that of any of those calls: see GatherErrorSlot::ToStatus.
inline absl::Status AwaitGatherStatus(const GatherPlan& plan, GatherErrorSlot* error_slot, cudaStream_t stream) {
  detail::cuda::Stream queue(stream);
  return detail::cuda::TakeStatus(queue, plan, error_slot);
}

/// For a custom op, whose host lends a stream and memory: calls `enqueue` with a device that has `scratch_bytes` of
/// scratch and, if the plan needs one, a zeroed error slot. Only the error policy then waits, to return a bad index.
/// `allocate(bytes)` is called at most once, for device memory aligned to 16 bytes; null means there is none.
inline absl::Status WithGatherWorkspace(const GatherPlan& plan, cudaStream_t stream, std::size_t scratch_bytes,
                                        absl::FunctionRef<void*(std::size_t)> allocate,
                                        absl::FunctionRef<absl::Status(const Cuda&)> enqueue) {
  const bool reports = plan.out_of_range() == OutOfRange::kError;
  if (!reports && scratch_bytes == 0) return enqueue(Cuda{stream});
  const std::size_t bytes = sizeof(GatherErrorSlot) + scratch_bytes;
  auto* slot = static_cast<GatherErrorSlot*>(allocate(bytes));
  if (!slot) return absl::ResourceExhaustedError(absl::StrCat("gather: cannot allocate ", bytes, " bytes of scratch"));
  const Cuda device{stream, reports ? slot : nullptr, {reinterpret_cast<std::byte*>(slot + 1), scratch_bytes}};
  const absl::Status zeroed = reports ? xjit::ResetGatherErrorSlot(slot, stream) : absl::OkStatus();
  const absl::Status status = zeroed.ok() ? enqueue(device) : zeroed;
  return status.ok() && reports ? xjit::AwaitGatherStatus(plan, slot, stream) : status;
}

template <>
struct GatherDevice<Cuda> {
  static constexpr bool kUsesCudaMemory = true;

  static absl::StatusOr<int> CudaOrdinal(const Cuda& /*device*/) {
    int ordinal = 0;
    const cudaError_t error = cudaGetDevice(&ordinal);
    if (error != cudaSuccess) return detail::cuda::ToStatus(error, "finding the device");
    return ordinal;
  }

  template <class T, class Index>
    requires std::is_trivially_copyable_v<T>
  static absl::Status Run(const Cuda& device, const GatherTask<T, Index>& task) {
    detail::cuda::Stream queue(device.stream);
    return detail::cuda::EnqueueGather(queue, task, device.error_slot);
  }

  template <class T, class Index>
    requires std::is_trivially_copyable_v<T>
  static absl::Status RunStrided(const Cuda& device, const StridedGatherTask<T, Index>& task) {
    detail::cuda::Stream queue(device.stream);
    return detail::cuda::EnqueueStridedGather(queue, task, device.error_slot);
  }

  template <class T, class Index>
    requires detail::Summable<detail::cuda::DeviceType<T>>
  static absl::Status RunGradient(const Cuda& device, const GatherGradientTask<T, Index>& task) {
    detail::cuda::Stream queue(device.stream);
    return detail::cuda::EnqueueGradient(queue, task, device.error_slot, device.scratch);
  }
};

namespace detail {

/// thrust::device_vector, recognized by its wrapped pointer, so that only those who use Thrust include it.
template <class Buffer>
concept ThrustVector = std::is_pointer_v<decltype(std::declval<Buffer&>().data().get())> && !ContiguousRange<Buffer>;

template <ThrustVector Buffer>
struct BufferTraits<Cuda, Buffer> {
  static auto View(auto& vector) { return absl::MakeSpan(vector.data().get(), vector.size()); }
};

}  // namespace detail
}  // namespace xjit
