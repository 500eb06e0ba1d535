// One device type for all that runs on the host, so that the calls in front of the kernels are compiled once.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <xjit/lookup.h>
#include <xjit/lookup/cuda/gradient.h>
#include <xjit/lookup/cuda/pool.h>

#include <cstddef>
#include <variant>
#include <vector>

#include "gather/runners/host_queue.h"

namespace xjit::testing {

/// The CUDA kernels, their choice and their geometry, run on the host.
struct LookupOnHostQueue {
  detail::cuda::Limits limits = kH100;
  Order order = Order::kBackwards;
  bool has_scratch = false;
  int* launches = nullptr;
};

using HostDevice = std::variant<Reference, detail::lookup::Processor, LookupOnHostQueue>;

}  // namespace xjit::testing

namespace xjit::detail::lookup {

template <>
struct Kernels<testing::LookupOnHostQueue> {
  using Device = testing::LookupOnHostQueue;

  static absl::Status Await(const Device& device, const auto& enqueue) {
    testing::HostQueue queue(device.limits, device.order);
    GatherErrorSlot slot;
    const absl::Status status = enqueue(queue, &slot);
    if (device.launches != nullptr) *device.launches += queue.launches();
    return status.ok() ? slot.ToStatus() : status;
  }

  template <Formats kFormats>
  static absl::Status Pool(const Device& device, const Batch& batch) {
    std::size_t bytes = 0;
    for (std::int64_t k = 0; device.has_scratch && k < batch.count; ++k) bytes += PoolScratchBytes(batch.task(k));
    std::vector scratch(bytes, std::byte{0xCD});
    return Await(device, [&](auto& queue, auto* slot) {
      return EnqueuePool<kFormats>(queue, batch, slot, absl::MakeSpan(scratch));
    });
  }

  static absl::StatusOr<std::size_t> GradientScratchBytes(const Device& device, const Task& task) {
    testing::HostQueue queue(device.limits);
    return CudaScratchBytes(queue, task);
  }

  static absl::Status SparseGradient(const Device& device, const Backward& backward, const SparseOutput& gradient) {
    return Await(device,
                 [&](auto& queue, auto* slot) { return EnqueueSparseGradient(queue, backward, gradient, slot); });
  }

  template <Format kFormat>
  static absl::Status WeightsGradient(const Device& device, const Backward& backward, float* gradient) {
    return Await(device, [&](auto& queue, auto* slot) {
      return EnqueueWeightsGradient<kFormat>(queue, backward, gradient, slot);
    });
  }
};

template <>
struct Kernels<testing::HostDevice> {
  using Device = testing::HostDevice;

  template <Formats>
  static absl::Status Pool(const Device& device, const Batch& batch) {
    return std::visit([&]<class D>(const D& d) { return Kernels<D>::template Pool<kAllFormats>(d, batch); }, device);
  }

  static absl::StatusOr<std::size_t> GradientScratchBytes(const Device& device, const Task& task) {
    return std::visit([&]<class D>(const D& d) { return Kernels<D>::GradientScratchBytes(d, task); }, device);
  }

  static absl::Status SparseGradient(const Device& device, const Backward& backward, const SparseOutput& gradient) {
    return std::visit([&]<class D>(const D& d) { return Kernels<D>::SparseGradient(d, backward, gradient); }, device);
  }

  template <Format kFormat>
  static absl::Status WeightsGradient(const Device& device, const Backward& backward, float* gradient) {
    return std::visit(
        [&]<class D>(const D& d) { return Kernels<D>::template WeightsGradient<kFormat>(d, backward, gradient); },
        device);
  }
};

}  // namespace xjit::detail::lookup
