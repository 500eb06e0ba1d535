// What a framework's extension does with the CUDA headers. It is compiled with the oldest nvcc, and never run.
#include <xjit/interop/dlpack.h>
#include <xjit/gather.cuh>
#include <xjit/lookup.cuh>

#include <cstdint>

absl::Status Forward(const xjit::GatherPlan& plan, const xjit::Cuda& cuda, const DLTensor& params,
                     const DLTensor& indices, const DLTensor& out) {
  return plan.Run(cuda, params, indices, out);
}

absl::Status Backward(const xjit::GatherPlan& plan, const xjit::Cuda& cuda, const DLTensor& upstream,
                      const DLTensor& indices, const DLTensor& gradient) {
  return plan.RunGradient(cuda, upstream, indices, gradient);
}

absl::Status Pool(const xjit::LookupPlan& plan, const xjit::Cuda& cuda, absl::Span<const xjit::Float16> table,
                  absl::Span<const std::int64_t> indices, absl::Span<float> out) {
  return plan.Run(cuda, table, xjit::Bags{indices, xjit::FixedLength{4}}, out);
}

absl::Status OnHost(const xjit::GatherPlan& gather, const xjit::LookupPlan& lookup, absl::Span<const float> table,
                    absl::Span<const int> indices, absl::Span<float> out) {
  const absl::Status status = gather.Run(xjit::Cpu{}, xjit::Strided{table, 8}, indices, out);
  if (!status.ok()) return gather.Run(xjit::Cpu{}, table, indices, out);
  return lookup.Run(xjit::Cpu{}, table, xjit::Bags{indices, xjit::FixedLength{4}}, out);
}
