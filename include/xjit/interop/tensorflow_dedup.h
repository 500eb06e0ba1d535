// Dedup for TensorFlow graphs. It takes TensorFlow's own generated classes, or any with the same fields.
//
//   auto plan = xjit::PlanTensorFlowDedup(graph_def, {.keep = {"logits"}});
//   if (!plan.ok()) return plan.status();
//   return std::move(*plan).Apply(graph_def);
#pragma once

#include <xjit/interop/model_dedup.h>
#include <xjit/interop/tensorflow/dedup/adapter.h>

#include <type_traits>

namespace xjit {

/// Plans a GraphDef and its function bodies. If `options.keep` is empty, the nodes that nothing reads are kept, and a
/// node that absorbs a twin is renamed, so that feeding either fails instead of changing both.
/// Returns: a StatusOr of a `ModelDedup` that borrows `graph`. Errors: a `GraphError` that names the node.
template <detail::tf::GraphDefMessage GraphDef>
auto PlanTensorFlowDedup(const GraphDef& graph, const ModelDedupOptions& options = {}) {
  return detail::PlanModelDedup(detail::tf::DedupAdapter<GraphDef>::Create(graph, options, {}));
}

/// Plans one of a SavedModel's `meta_graphs`, and also keeps every node that its signatures, saver, assets, collections
/// or objects name. Nothing is renamed if it has a signature. Apply the plan to `*meta_graph.mutable_graph_def()`.
template <detail::tf::MetaGraphMessage MetaGraph>
auto PlanTensorFlowDedup(const MetaGraph& meta_graph, const ModelDedupOptions& options = {}) {
  using Adapter = detail::tf::DedupAdapter<std::remove_cvref_t<decltype(meta_graph.graph_def())>>;
  return detail::PlanModelDedup(Adapter::Create(meta_graph.graph_def(), options, detail::tf::ReferencesOf(meta_graph)));
}

}  // namespace xjit
