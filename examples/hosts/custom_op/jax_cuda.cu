// Runs the handlers on XLA's CUDA stream, with scratch from its allocator.
#include <xjit/gather.cuh>

#include "jax_op.h"

namespace jax_op {
namespace {

template <bool kGradient>
ffi::Error Run(cudaStream_t stream, ffi::ScratchAllocator allocator, ffi::AnyBuffer source, ffi::AnyBuffer picks,
               ffi::Result<ffi::AnyBuffer> result, std::int64_t axis, std::int64_t batch_dims,
               std::string_view out_of_range) {
  DLDevice gpu{kDLCUDA, 0};  // XLA has made the buffers' GPU the current one.
  if (const cudaError_t error = cudaGetDevice(&gpu.device_id); error != cudaSuccess) {
    return ffi::Error(ffi::ErrorCode::kInternal, cudaGetErrorString(error));
  }
  const DLTensor from = View(source, gpu), indices = View(picks, gpu), to = View(*result, gpu);
  return WithPlan(kGradient ? to : from, indices, axis, batch_dims, out_of_range, [&](const xjit::GatherPlan& plan) {
    using Bytes = absl::StatusOr<std::size_t>;
    const Bytes scratch_bytes = kGradient ? xjit::GatherGradientScratchBytes(plan, from) : Bytes(std::size_t{0});
    if (!scratch_bytes.ok()) return scratch_bytes.status();

    const auto allocate = [&](std::size_t bytes) { return allocator.Allocate(bytes, 16).value_or(nullptr); };
    return xjit::WithGatherWorkspace(plan, stream, *scratch_bytes, allocate, [&](const xjit::Cuda& cuda) {
      return kGradient ? plan.RunGradient(cuda, from, indices, to) : plan.Run(cuda, from, indices, to);
    });
  });
}

auto Bind() {
  return BindOperands(ffi::Ffi::Bind().Ctx<ffi::PlatformStream<cudaStream_t>>().Ctx<ffi::ScratchAllocator>());
}

}  // namespace

XLA_FFI_DEFINE_HANDLER_SYMBOL(xjit_gather, Run<false>, Bind());
XLA_FFI_DEFINE_HANDLER_SYMBOL(xjit_gather_gradient, Run<true>, Bind());

}  // namespace jax_op
