// The CUDA kernels, their choice and their geometry, run on the host.
#include <xjit/gather/cuda/strided.h>

#include <cstddef>
#include <vector>

#include "gather/runners/host_queue.h"
#include "gather/suite/host_runner.h"

namespace {

namespace cuda = xjit::detail::cuda;

struct CudaOnHost {
  cuda::Limits limits;
  xjit::testing::Order order;
};

}  // namespace

template <>
struct xjit::GatherDevice<CudaOnHost> {
  template <class T, class Index>
  static absl::Status Run(const CudaOnHost& device, const GatherTask<T, Index>& task) {
    testing::HostQueue queue(device.limits, device.order);
    GatherErrorSlot slot;
    const absl::Status status = cuda::EnqueueGather(queue, task, &slot);
    return status.ok() ? cuda::TakeStatus(queue, task.plan, &slot) : status;
  }

  template <class T, class Index>
  static absl::Status RunStrided(const CudaOnHost& device, const StridedGatherTask<T, Index>& task) {
    testing::HostQueue queue(device.limits, device.order);
    GatherErrorSlot slot;
    const absl::Status status = cuda::EnqueueStridedGather(queue, task, &slot);
    return status.ok() ? cuda::TakeStatus(queue, task.plan, &slot) : status;
  }

  template <class T, class Index>
  static absl::Status RunGradient(const CudaOnHost& device, const GatherGradientTask<T, Index>& task) {
    testing::HostQueue queue(device.limits, device.order);
    GatherErrorSlot slot;
    std::vector scratch(cuda::GradientScratchBytes<T>(queue, task.sizes), std::byte{0xCD});
    const absl::Status status = cuda::EnqueueGradient(queue, task, &slot, absl::MakeSpan(scratch));
    return status.ok() ? cuda::TakeStatus(queue, task.plan, &slot) : status;
  }
};

const std::vector<xjit::testing::Runner>& xjit::testing::Runners() {
  static const std::vector<Runner> runners = [] {
    cuda::Limits wide = kToyDevice;
    wide.max_narrow_count = 0;
    return std::vector{HostRunner("an H100's kernels", CudaOnHost{kH100, Order::kBackwards}),
                       HostRunner("a toy device's kernels", CudaOnHost{kToyDevice, Order::kShuffled}),
                       HostRunner("a toy device's kernels, with 64-bit offsets", CudaOnHost{wide, Order::kForwards})};
  }();
  return runners;
}
