// Dedup for ONNX models. It takes ONNX's own generated ModelProto, or any class with the same fields.
// See docs/dedup_onnx.md.
//
//   auto plan = xjit::PlanOnnxDedup(model);
//   if (!plan.ok()) return plan.status();
//   return std::move(*plan).Apply(model);
#pragma once

#include <absl/status/statusor.h>
#include <xjit/interop/model_dedup.h>
#include <xjit/interop/onnx/dedup/adapter.h>

namespace xjit {

/// A `ModelDedup` of an ONNX model.
template <class Model>
using OnnxDedup = ModelDedup<detail::onnx::DedupAdapter<Model>>;

/// Plans the main graph, each subgraph and each function. Outputs are kept. External data is neither read nor moved.
/// The plan borrows `model`. Errors: a `GraphError` that names the node or value.
template <detail::onnx::ModelMessage Model>
absl::StatusOr<OnnxDedup<Model>> PlanOnnxDedup(const Model& model, const ModelDedupOptions& options = {}) {
  return detail::PlanModelDedup(detail::onnx::DedupAdapter<Model>::Create(model, options));
}

/// The plan would outlive a temporary model.
template <detail::onnx::ModelMessage Model>
void PlanOnnxDedup(const Model&& model, const ModelDedupOptions& options = {}) = delete;

}  // namespace xjit
