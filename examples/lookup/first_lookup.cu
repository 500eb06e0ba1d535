// A lookup on the GPU, whose bad offset comes back as the status that the CPU would give.
#include <thrust/device_vector.h>
#include <xjit/lookup.cuh>

#include <iostream>
#include <vector>

absl::Status Pool(cudaStream_t stream) {
  const thrust::device_vector<float> table = std::vector<float>{1, 5, 9};
  const thrust::device_vector<int> indices = std::vector<int>{0, 1, 2, 0, 1};
  const thrust::device_vector<int> offsets = std::vector<int>{0, 3, 2, 5};
  thrust::device_vector<float> out(3);
  thrust::device_vector<xjit::GatherErrorSlot> slot(1);

  const absl::StatusOr<xjit::LookupPlan> plan = xjit::Lookup().Plan({.rows = 3, .width = 1, .bags = 3, .indices = 5});
  if (!plan.ok()) return plan.status();
  const xjit::Cuda device{stream, slot.data().get()};
  const absl::Status enqueued = plan->Run(device, table, xjit::Bags{indices, offsets}, out);
  if (!enqueued.ok()) return enqueued;
  // lookup: offsets[2] = 2 is less than the offset before it, 3
  return xjit::AwaitLookupStatus(device.error_slot, stream);
}

int main() {
  const absl::Status status = Pool(cudaStreamLegacy);
  std::cout << status.message() << '\n';
  return xjit::BadIndexPosition(status) == 2 ? 0 : 1;
}
