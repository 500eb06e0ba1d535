// xjit's CUDA gather and gradient, for compare_cuda.py to call on PyTorch's tensors and stream.
#include <cuda_fp16.h>
#include <xjit/gather.cuh>

#include "call.h"

extern "C" std::size_t error_slot_bytes() { return sizeof(xjit::GatherErrorSlot); }

extern "C" int gather(const Call* call, cudaStream_t stream, xjit::GatherErrorSlot* slot) {
  return call->GatherOn(xjit::Cuda{stream, slot});
}

extern "C" std::size_t gradient_scratch_bytes(const Call* call) {
  const auto plan = call->Plan();
  return plan.ok() ? xjit::GatherGradientScratchBytes<float>(*plan).value_or(0) : 0;
}

/// For float16 and float32.
extern "C" int gradient(const Call* call, cudaStream_t stream, xjit::GatherErrorSlot* slot, std::byte* scratch,
                        std::size_t scratch_bytes) {
  const xjit::Cuda device{stream, slot, absl::MakeSpan(scratch, scratch_bytes)};
  return call->Do([&](const xjit::GatherPlan& plan, auto indices, std::size_t params_size) {
    const auto run_as = [&](auto* result) {
      return plan.RunGradient(device, absl::MakeSpan(static_cast<decltype(result)>(call->out), plan.output_size()),
                              indices, absl::MakeSpan(result, params_size));
    };
    return call->element_bytes == 2 ? run_as(static_cast<__half*>(call->params))
                                    : run_as(static_cast<float*>(call->params));
  });
}
