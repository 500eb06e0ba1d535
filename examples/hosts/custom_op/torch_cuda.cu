// Runs the operators on PyTorch's current CUDA stream, with scratch from its caching allocator.
#define USE_CUDA  // Has PyTorch's headers declare the CUDA part of the stable ABI.

#include <xjit/gather.cuh>
#include <xjit/lookup.cuh>

#include <optional>

#include "torch_bag_op.h"
#include "torch_op.h"

namespace torch_op {
namespace {

cudaStream_t CurrentStream(const Tensor& tensor) {
  void* stream = nullptr;
  TORCH_ERROR_CODE_CHECK(aoti_torch_get_current_cuda_stream(tensor.get_device_index(), &stream));
  return static_cast<cudaStream_t>(stream);
}

/// Calls `enqueue` with the device that `out` is on.
absl::Status OnDevice(const xjit::GatherPlan& plan, const Tensor& out, std::size_t scratch_bytes,
                      absl::FunctionRef<absl::Status(const xjit::Cuda&)> enqueue) {
  // The allocator reuses this memory only behind what is on the stream, so it may be freed before the work is done.
  std::optional<Tensor> memory;
  const auto allocate = [&](std::size_t bytes) {
    memory = torch::stable::new_empty(out, {static_cast<std::int64_t>(bytes)}, torch::headeronly::ScalarType::Byte);
    return memory->mutable_data_ptr();
  };
  return xjit::WithGatherWorkspace(plan, CurrentStream(out), scratch_bytes, allocate, enqueue);
}

absl::Status Forward(const xjit::GatherPlan& plan, const Tensor& params, const Tensor& indices, const Tensor& out) {
  const torch::stable::accelerator::DeviceGuard guard(out.get_device_index());
  return OnDevice(plan, out, 0,
                  [&](const xjit::Cuda& cuda) { return plan.Run(cuda, View(params), View(indices), View(out)); });
}

absl::Status Backward(const xjit::GatherPlan& plan, const Tensor& upstream, const Tensor& indices, const Tensor& out) {
  const torch::stable::accelerator::DeviceGuard guard(out.get_device_index());
  const absl::StatusOr<std::size_t> scratch_bytes = xjit::GatherGradientScratchBytes(plan, View(upstream));
  if (!scratch_bytes.ok()) return scratch_bytes.status();
  return OnDevice(plan, out, *scratch_bytes, [&](const xjit::Cuda& cuda) {
    return plan.RunGradient(cuda, View(upstream), View(indices), View(out));
  });
}

/// A lookup waits for the stream, to learn of a bad index or offset.
struct OnCuda {
  template <class Work>
  static absl::Status Run(const Tensor& table, const Work& work) {
    const torch::stable::accelerator::DeviceGuard guard(table.get_device_index());
    const Tensor slot = torch::stable::new_empty(table, {sizeof(xjit::GatherErrorSlot)}, ScalarType::Byte);
    const xjit::Cuda device{CurrentStream(table), static_cast<xjit::GatherErrorSlot*>(slot.mutable_data_ptr())};
    const absl::Status zeroed = xjit::ResetGatherErrorSlot(device.error_slot, device.stream);
    const absl::Status status = zeroed.ok() ? work(device) : zeroed;
    return status.ok() ? xjit::AwaitLookupStatus(device.error_slot, device.stream) : status;
  }
};

}  // namespace

STABLE_TORCH_LIBRARY_IMPL(xjit, CUDA, library) {
  library.impl("gather", TORCH_BOX(&Gather<Forward>));
  library.impl("gather_gradient", TORCH_BOX(&Gradient<Backward>));
  library.impl("embedding_bag", TORCH_BOX(&EmbeddingBag<OnCuda>));
  library.impl("embedding_bag_table_gradient", TORCH_BOX(&TableGradient<OnCuda>));
  library.impl("embedding_bag_weights_gradient", TORCH_BOX(&WeightsGradient<OnCuda>));
}

}  // namespace torch_op
