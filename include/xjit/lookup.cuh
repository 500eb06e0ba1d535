// Pooled embedding lookups and their gradients, on a CUDA device.
//
//   absl::Status status = plan->Run(xjit::Cuda{stream, error_slot}, table, xjit::Bags{indices, offsets}, out);
//   ...
//   if (status.ok()) status = xjit::AwaitLookupStatus(error_slot, stream);
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <xjit/lookup.h>  // IWYU pragma: export
#include <xjit/lookup/cuda/gradient.h>
#include <xjit/lookup/cuda/pool.h>
#include <xjit/gather.cuh>  // IWYU pragma: export

#include <cstddef>

namespace xjit {

/// Waits for `stream`, returns the error of the first call that failed since `error_slot` was last reset, and resets
/// it.
inline absl::Status AwaitLookupStatus(GatherErrorSlot* error_slot, cudaStream_t stream) {
  detail::cuda::Stream queue(stream);
  const absl::StatusOr<GatherErrorSlot> report = detail::cuda::TakeReport(queue, error_slot);
  return report.ok() ? report->ToStatus() : detail::OfLookup(report.status());
}

/// Pooling needs no scratch, and gives a very long bag to as many as 16 blocks. If Cuda has this much, or for
/// RunLookups the sum over its plans, a second launch lets the whole device share such a bag.
inline std::size_t LongBagScratchBytes(const LookupPlan& plan) {
  const LookupSizes sizes = plan.sizes();
  detail::lookup::Task one_long_bag;
  one_long_bag.index_count = one_long_bag.length = sizes.indices;
  one_long_bag.width = static_cast<std::int32_t>(sizes.width);
  return detail::lookup::PoolScratchBytes(one_long_bag);
}

namespace detail::lookup {

template <>
struct ElementFormat<__half> : ElementFormat<Float16> {};
template <>
struct ElementFormat<__nv_bfloat16> : ElementFormat<BFloat16> {};

template <>
struct Kernels<Cuda> {
  template <Formats kFormats>
  static absl::Status Pool(const Cuda& device, const Batch& batch) {
    cuda::Stream queue(device.stream);
    return lookup::EnqueuePool<kFormats>(queue, batch, device.error_slot, device.scratch);
  }

  // These two are templates so that their kernels are compiled only where they are called.

  template <class Queue = cuda::Stream>
  static absl::StatusOr<std::size_t> GradientScratchBytes(const Cuda& device, const Task& task) {
    Queue queue(device.stream);
    return lookup::CudaScratchBytes(queue, task);
  }

  template <class Queue = cuda::Stream>
  static absl::Status SparseGradient(const Cuda& device, const Backward& backward, const SparseOutput& gradient) {
    Queue queue(device.stream);
    return lookup::EnqueueSparseGradient(queue, backward, gradient, device.error_slot);
  }

  template <Format kFormat>
  static absl::Status WeightsGradient(const Cuda& device, const Backward& backward, float* gradient) {
    cuda::Stream queue(device.stream);
    return lookup::EnqueueWeightsGradient<kFormat>(queue, backward, gradient, device.error_slot);
  }
};

}  // namespace detail::lookup
}  // namespace xjit
