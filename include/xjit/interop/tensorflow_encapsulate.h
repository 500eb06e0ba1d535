// Replaces the XLA clusters of a TensorFlow graph by XlaLaunch nodes. It takes TensorFlow's own generated classes, or
// any with the same fields.
//
//   auto plan = xjit::PlanTensorFlowEncapsulation(graph_def, {.keep = {"logits"}});
//   if (!plan.ok()) return plan.status();
//   return std::move(*plan).Apply(graph_def);
#pragma once

#include <absl/status/statusor.h>
#include <xjit/interop/model_encapsulation.h>
#include <xjit/interop/tensorflow/encapsulate/adapter.h>
#include <xjit/interop/tensorflow/encapsulate/launch_specs.h>
#include <xjit/interop/tensorflow/encapsulate/launch_writer.h>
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
                          std::vector<detail::tf::LaunchSpec> specs)
      : graph_(std::move(graph)), plan_(std::move(plan)), specs_(std::move(specs)) {}

  EncapsulationSummary Summarize() const {
    const auto& index = graph_.index();
    const auto tensor = [&](Value value) { return detail::tf::NameInGraph(index.local_name(value.node), value.port); };
    EncapsulationSummary summary;
    for (const LaunchNode<DeviceName>& launch : plan_.launches()) {
      const detail::tf::LaunchSpec& spec = specs_[summary.launches.size()];
      summary.launches.push_back(
          {launch.name, spec.function, spec.device, xjit::ExplainDevice(graph_, launch), launch.body.size()});
      EncapsulationSummary::Launch& entry = summary.launches.back();
      for (std::size_t i = 0; i < launch.inputs.size(); ++i) {
        const InputKind kind = launch.input_kinds[i];
        auto& group = kind == InputKind::kConstant   ? entry.constants
                      : kind == InputKind::kArgument ? entry.arguments
                                                     : entry.resources;
        group.push_back(tensor(launch.inputs[i]));
      }
      for (const Value result : launch.results) entry.results.push_back(tensor(result));
      for (const auto& request : launch.overridden) {
        entry.overridden.push_back({index.name(request.node), std::string(index.def(request.node)->device())});
      }
    }
    for (NodeId node = 0; node < index.size(); ++node) {
      if (!index.Has(node, detail::tf::kClustered)) continue;
      if (node >= graph_.size()) {
        ++summary.clustered_in_functions;
      } else if (plan_.LaunchOf(node) == nullptr && index.op(node).name != detail::tf::kMarkerOp) {
        summary.left_outside.push_back(index.name(node));
      }
    }
    return summary;
  }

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
};

namespace detail::tf {

template <class GraphDef>
absl::StatusOr<TensorFlowEncapsulation<GraphDef>> PlanLaunches(const GraphDef& graph_def,
                                                               const TensorFlowEncapsulationOptions& options,
                                                               const std::vector<Reference>& references) {
  auto graph = ClusteredGraph<GraphDef>::Create(graph_def, options.keep, references);
  if (!graph.ok()) return graph.status();
  absl::StatusOr<EncapsulationPlan<>> plan = graph->Plan(options.soft_placement);
  if (!plan.ok()) return plan.status();
  auto specs = LaunchSpecs<GraphDef>::Of(*graph, *plan);
  if (!specs.ok()) return specs.status();
  return TensorFlowEncapsulation<GraphDef>(*std::move(graph), *std::move(plan), *std::move(specs));
}

}  // namespace detail::tf

/// Plans a launch for each cluster that the attribute `_xla_compile_id` or `_XlaCluster` names outside functions.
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
