// A gather on the GPU, whose bad index comes back as the status that the CPU would give.
#include <thrust/device_vector.h>
#include <xjit/gather.cuh>

#include <iostream>
#include <vector>

absl::Status Lookup(cudaStream_t stream) {
  const thrust::device_vector<float> table = std::vector<float>{1, 2, 3};
  const thrust::device_vector<int> ids = std::vector<int>{2, 7};
  thrust::device_vector<float> out(2);
  thrust::device_vector<xjit::GatherErrorSlot> slot(1);

  const absl::StatusOr<xjit::GatherPlan> plan = xjit::Gather().Plan({3}, {2});
  if (!plan.ok()) return plan.status();
  const absl::Status enqueued = plan->Run(xjit::Cuda{stream, slot.data().get()}, table, ids, out);
  if (!enqueued.ok()) return enqueued;
  // gather: indices[1] = 7 (position 1) is not in [0, 3)
  return xjit::AwaitGatherStatus(*plan, slot.data().get(), stream);
}

int main() {
  const absl::Status status = Lookup(cudaStreamLegacy);
  std::cout << status.message() << '\n';
  return xjit::BadIndexPosition(status) == 1 ? 0 : 1;
}
