// Lookups on xjit::Cpu. Workers only say that they met a bad index. Looking for it again, in order, names the same one
// on every run.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <xjit/gather/cpu.h>
#include <xjit/lookup/cpu/gradient.h>
#include <xjit/lookup/cpu/pool.h>
#include <xjit/lookup/cpu/workers.h>
#include <xjit/lookup/detail/task.h>

#include <cstddef>

namespace xjit::detail::lookup {

/// Tests run it with each instruction set.
template <>
struct Kernels<Processor> {
  template <Formats kFormats>
  static absl::Status Pool(const Processor& processor, const Batch& batch) {
    return BatchPooler(batch, FoldKernelFor<kFormats>, processor).Run() ? absl::OkStatus() : lookup::FirstFault(batch);
  }

  static absl::StatusOr<std::size_t> GradientScratchBytes(const Processor&, const Task& task) {
    return CpuScratch(task, nullptr).bytes;
  }

  static absl::Status SparseGradient(const Processor& processor, const Backward& backward,
                                     const SparseOutput& gradient) {
    return lookup::SumSparseGradient(backward, gradient, processor) ? absl::OkStatus()
                                                                    : lookup::FirstFault(backward.lookup);
  }

  template <Format kFormat>
  static absl::Status WeightsGradient(const Processor& processor, const Backward& backward, float* gradient) {
    return lookup::SumWeightsGradient<kFormat>(backward, gradient, processor) ? absl::OkStatus()
                                                                              : lookup::FirstFault(backward.lookup);
  }
};

template <>
struct Kernels<Cpu> : Kernels<Processor> {};

}  // namespace xjit::detail::lookup
