// A real GPU: each tensor is copied there, at the same misalignment, and the result is copied back.
#include <xjit/interop/dlpack.h>
#include <xjit/gather.cuh>

#include "gather/device_memory.cuh"
#include "gather/runners/host_queue.h"
#include "gather/suite/runner.h"

namespace {

namespace kernels = xjit::detail::cuda;
using xjit::testing::DeviceBytes;
using xjit::testing::Must;

/// Cuda, choosing kernels as if the device were tiny.
struct ToyCuda {
  xjit::Cuda cuda;
  std::int64_t max_narrow_count;
};

/// The elements from a tensor's first to its last.
std::int64_t Reach(const DLTensor& tensor) {
  const std::int64_t size = *xjit::detail::ElementCount(xjit::ShapeOf(tensor));
  if (size == 0 || tensor.strides == nullptr) return size;
  std::int64_t last = 0;
  for (int k = 0; k < tensor.ndim; ++k) last += (tensor.shape[k] - 1) * tensor.strides[k];
  return last + 1;
}

class OnDevice {
 public:
  explicit OnDevice(const DLTensor& host)
      : host_(host),
        bytes_(Reach(host) * xjit::detail::dlpack::ElementBytes(host)),
        skew_(reinterpret_cast<std::uintptr_t>(host.data) % 64),
        memory_(skew_ + bytes_) {
    Must(cudaMemcpy(memory_.data() + skew_, host.data, bytes_, cudaMemcpyHostToDevice));
    Must(cudaDeviceSynchronize());
  }

  DLTensor tensor() const {
    return {memory_.data(), {kDLCUDA, 0}, host_.ndim, host_.dtype, host_.shape, host_.strides, skew_};
  }
  void CopyBack() const { Must(cudaMemcpy(host_.data, memory_.data() + skew_, bytes_, cudaMemcpyDeviceToHost)); }

 private:
  DLTensor host_;
  std::size_t bytes_;
  std::size_t skew_;
  DeviceBytes memory_;
};

/// Calls `enqueue(cuda, source, indices, target)` on device copies, with a slot in raw memory.
absl::Status RunOnDevice(const xjit::GatherPlan& plan, const DLTensor& source, const DLTensor& indices,
                         const DLTensor& target, std::size_t scratch_bytes, auto enqueue) {
  const DeviceBytes slot_memory(sizeof(xjit::GatherErrorSlot));
  const DeviceBytes scratch(scratch_bytes);
  const OnDevice on_device[] = {OnDevice(source), OnDevice(indices), OnDevice(target)};
  const xjit::testing::OwnedStream stream;
  const xjit::Cuda device{
      stream.get(), reinterpret_cast<xjit::GatherErrorSlot*>(slot_memory.data()), {scratch.data(), scratch_bytes}};
  if (absl::Status reset = xjit::ResetGatherErrorSlot(device.error_slot, stream.get()); !reset.ok()) return reset;
  const absl::Status enqueued = enqueue(device, on_device[0].tensor(), on_device[1].tensor(), on_device[2].tensor());
  if (!enqueued.ok()) return enqueued;
  const absl::Status status = xjit::AwaitGatherStatus(plan, device.error_slot, stream.get());
  on_device[2].CopyBack();
  return status;
}

}  // namespace

template <>
struct xjit::GatherDevice<ToyCuda> {
  static constexpr bool kUsesCudaMemory = true;
  static absl::StatusOr<int> CudaOrdinal(const ToyCuda& device) { return GatherDevice<Cuda>::CudaOrdinal(device.cuda); }

  static kernels::Stream QueueFor(const ToyCuda& device) {
    kernels::Stream queue(device.cuda.stream);
    queue.limits().multiprocessors = testing::kToyDevice.multiprocessors;
    queue.limits().cache_bytes = testing::kToyDevice.cache_bytes;
    queue.limits().max_narrow_count = device.max_narrow_count;
    return queue;
  }

  template <class T, class Index>
  static absl::Status Run(const ToyCuda& device, const GatherTask<T, Index>& task) {
    kernels::Stream queue = QueueFor(device);
    return kernels::EnqueueGather(queue, task, device.cuda.error_slot);
  }

  template <class T, class Index>
  static absl::Status RunStrided(const ToyCuda& device, const StridedGatherTask<T, Index>& task) {
    return GatherDevice<Cuda>::RunStrided(device.cuda, task);
  }

  template <class T, class Index>
  static absl::Status RunGradient(const ToyCuda& device, const GatherGradientTask<T, Index>& task) {
    kernels::Stream queue = QueueFor(device);
    const DeviceBytes scratch(kernels::GradientScratchBytes<T>(queue, task.sizes));
    const absl::Status status =
        kernels::EnqueueGradient(queue, task, device.cuda.error_slot, {scratch.data(), scratch.size()});
    Must(cudaStreamSynchronize(device.cuda.stream));
    return status;
  }
};

namespace {

xjit::testing::Runner DeviceRunner(std::string name, auto adapt) {
  const auto gather = [=](const xjit::GatherPlan& plan, const DLTensor& params, const DLTensor& indices,
                          const DLTensor& out, const DLTensor* fill) {
    return RunOnDevice(plan, params, indices, out, 0, [&](const xjit::Cuda& device, const auto&... tensors) {
      return plan.Run(adapt(device), tensors..., fill);
    });
  };
  const auto gradient = [=](const xjit::GatherPlan& plan, const DLTensor& upstream, const DLTensor& indices,
                            const DLTensor& result) {
    const auto scratch = xjit::GatherGradientScratchBytes(plan, upstream);
    return RunOnDevice(
        plan, upstream, indices, result, scratch.value_or(0),
        [&](const xjit::Cuda& device, const auto&... tensors) { return plan.RunGradient(adapt(device), tensors...); });
  };
  return {std::move(name), gather, gradient};
}

auto AsToy(std::int64_t max_narrow_count) {
  return [=](const xjit::Cuda& device) { return ToyCuda{device, max_narrow_count}; };
}

}  // namespace

const std::vector<xjit::testing::Runner>& xjit::testing::Runners() {
  static const std::vector<Runner> runners = {
      DeviceRunner("Cuda", [](const Cuda& device) { return device; }),
      DeviceRunner("Cuda as a toy device", AsToy(kToyDevice.max_narrow_count)),
      DeviceRunner("Cuda as a toy device, with 64-bit offsets", AsToy(0)),
  };
  return runners;
}
