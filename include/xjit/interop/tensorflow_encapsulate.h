// Replaces the XLA clusters of a TensorFlow graph by XlaLaunch nodes. It takes TensorFlow's own generated classes, or
// any with the same fields.
//
//   auto plan = xjit::PlanTensorFlowEncapsulation(graph_def, {.keep = {"logits"}, .auto_cluster = true});
//   if (!plan.ok()) return plan.status();
//   return std::move(*plan).Apply(graph_def);
#pragma once

#include <absl/status/statusor.h>
#include <xjit/interop/model_encapsulation.h>
#include <xjit/interop/tensorflow/encapsulate/adapter.h>
#include <xjit/interop/tensorflow/encapsulate/auto_clusters.h>
#include <xjit/interop/tensorflow/encapsulate/launch_specs.h>
#include <xjit/interop/tensorflow/encapsulate/launch_writer.h>
#include <xjit/interop/tensorflow/encapsulate/outline.h>
#include <xjit/interop/tensorflow/encapsulate/summary.h>
#include <xjit/interop/tensorflow/saved_model.h>

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

namespace xjit {

/// A plan together with its graph, which it borrows and which must not change until the plan is applied.
template <class GraphDef>
class TensorFlowEncapsulation {
 public:
  TensorFlowEncapsulation(detail::tf::ClusteredGraph<GraphDef> graph, EncapsulationPlan<> plan,
                          std::vector<detail::tf::LaunchSpec> specs,
                          std::vector<EncapsulationSummary::LeftOut> left_out)
      : graph_(std::move(graph)), plan_(std::move(plan)), specs_(std::move(specs)), left_out_(std::move(left_out)) {}

  EncapsulationSummary Summarize() const {
    EncapsulationSummary summary = detail::tf::Summarize(graph_, plan_, specs_);
    summary.left_out = left_out_;
    return summary;
  }

  /// The launches, and then the other nodes of the graph and of each function that has one, less those that a function
  /// does not need. With no launch at all, the nodes outside functions.
  std::vector<OutlineNode> Outline() const { return detail::tf::OutlineOf(graph_, plan_, specs_); }

  /// Rewrites `graph`, and uses the plan up. Errors: `graph` is not the object that was planned; nothing changes.
  absl::Status Apply(GraphDef& graph) && {
    if (&graph != &graph_.index().graph_def()) {
      return absl::FailedPreconditionError("the plan was made for another graph");
    }
    const TensorFlowEncapsulation spent = std::move(*this);
    detail::tf::LaunchWriter<GraphDef>(spent.graph_, spent.plan_, spent.specs_, graph).Write();
    return absl::OkStatus();
  }

 private:
  detail::tf::ClusteredGraph<GraphDef> graph_;
  EncapsulationPlan<> plan_;
  std::vector<detail::tf::LaunchSpec> specs_;
  std::vector<EncapsulationSummary::LeftOut> left_out_;
};

namespace detail::tf {

template <class GraphDef>
absl::StatusOr<TensorFlowEncapsulation<GraphDef>> PlanLaunches(const GraphDef& graph_def,
                                                               const TensorFlowEncapsulationOptions& options,
                                                               const std::vector<Reference>& references) {
  auto graph = ClusteredGraph<GraphDef>::Create(graph_def, options.keep, references);
  if (!graph.ok()) return graph.status();
  auto left_out = AutoClusterer<GraphDef>(*graph, options.auto_cluster).Run();
  if (!left_out.ok()) return left_out.status();
  absl::StatusOr<EncapsulationPlan<>> plan = graph->Plan(options.soft_placement);
  if (!plan.ok()) return plan.status();
  auto specs = LaunchSpecs<GraphDef>::Of(*graph, *plan);
  if (!specs.ok()) return specs.status();
  return TensorFlowEncapsulation<GraphDef>(*std::move(graph), *std::move(plan), *std::move(specs),
                                           *std::move(left_out));
}

}  // namespace detail::tf

/// Plans a launch for each cluster that the attribute `_xla_compile_id` or `_XlaCluster` names, and for those of
/// jit scopes, in function bodies too.
/// Errors: a `GraphError` for a malformed graph, or a `ClusterError`; both name the nodes.
template <detail::tf::GraphDefMessage GraphDef>
absl::StatusOr<TensorFlowEncapsulation<GraphDef>> PlanTensorFlowEncapsulation(
    const GraphDef& graph, const TensorFlowEncapsulationOptions& options = {}) {
  return detail::tf::PlanLaunches(graph, options, {});
}

/// Plans one of a SavedModel's `meta_graphs`, and also keeps every node that its signatures, saver, assets, collections
/// or objects name. Apply the plan to `*meta_graph.mutable_graph_def()`.
template <detail::tf::MetaGraphMessage MetaGraph>
auto PlanTensorFlowEncapsulation(const MetaGraph& meta_graph, const TensorFlowEncapsulationOptions& options = {}) {
  return detail::tf::PlanLaunches(meta_graph.graph_def(), options, detail::tf::ReferencesOf(meta_graph));
}

/// The plan would outlive a temporary graph.
template <class Message>
void PlanTensorFlowEncapsulation(const Message&& graph, const TensorFlowEncapsulationOptions& options = {}) = delete;

}  // namespace xjit
