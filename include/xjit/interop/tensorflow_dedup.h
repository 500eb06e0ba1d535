// Dedup for TensorFlow graphs. It takes TensorFlow's own generated classes, or any with the same fields.
//
//   auto plan = xjit::PlanTensorFlowDedup(graph_def, {.keep = {"logits"}});
//   if (!plan.ok()) return plan.status();
//   return std::move(*plan).Apply(graph_def);
#pragma once

#include <absl/status/statusor.h>
#include <xjit/interop/model_dedup.h>
#include <xjit/interop/tensorflow/dedup/adapter.h>

namespace xjit {

/// A `ModelDedup` of a TensorFlow graph.
template <class GraphDef>
using TensorFlowDedup = ModelDedup<detail::tf::DedupAdapter<GraphDef>>;

/// Plans a GraphDef and its function bodies. If `options.keep` is empty, the nodes that nothing reads are kept, and a
/// node that absorbs a twin is renamed, so that feeding either fails instead of changing both.
/// The plan borrows `graph`. Errors: a `GraphError` that names the node.
template <detail::tf::GraphDefMessage GraphDef>
absl::StatusOr<TensorFlowDedup<GraphDef>> PlanTensorFlowDedup(const GraphDef& graph,
                                                              const ModelDedupOptions& options = {}) {
  return detail::PlanModelDedup(detail::tf::DedupAdapter<GraphDef>::Create(graph, options, {}));
}

/// Plans one of a SavedModel's `meta_graphs`, and also keeps every node that its signatures, saver, assets, collections
/// or objects name. Nothing is renamed if it has a signature. Apply the plan to `*meta_graph.mutable_graph_def()`.
template <detail::tf::MetaGraphMessage MetaGraph>
absl::StatusOr<TensorFlowDedup<detail::tf::GraphOf<MetaGraph>>> PlanTensorFlowDedup(
    const MetaGraph& meta_graph, const ModelDedupOptions& options = {}) {
  using Adapter = detail::tf::DedupAdapter<detail::tf::GraphOf<MetaGraph>>;
  return detail::PlanModelDedup(Adapter::Create(meta_graph.graph_def(), options, detail::tf::ReferencesOf(meta_graph)));
}

/// The plan would outlive a temporary graph.
template <class Message>
void PlanTensorFlowDedup(const Message&& graph, const ModelDedupOptions& options = {}) = delete;

}  // namespace xjit
