// What a plan of launches reports.
#pragma once

#include <xjit/interop/model_encapsulation.h>
#include <xjit/interop/tensorflow/encapsulate/adapter.h>
#include <xjit/interop/tensorflow/encapsulate/launch_specs.h>

#include <cstddef>
#include <string>
#include <vector>

namespace xjit::detail::tf {

template <class GraphDef>
EncapsulationSummary::Launch Summarize(const ClusteredGraph<GraphDef>& graph, const LaunchNode<DeviceName>& launch,
                                       const LaunchSpec& spec) {
  const auto& index = graph.index();
  const auto tensor = [&](Value value) { return tf::NameInGraph(index.local_name(value.node), value.port); };
  EncapsulationSummary::Launch entry{std::string(graph.LocalName(launch)), spec.function, spec.device,
                                     xjit::ExplainDevice(graph, launch), launch.body.size()};
  entry.in_function = index.function_name(index.scope(launch.body.front()));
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
  return entry;
}

/// All but `left_out`.
template <class GraphDef>
EncapsulationSummary Summarize(const ClusteredGraph<GraphDef>& graph, const EncapsulationPlan<>& plan,
                               const std::vector<LaunchSpec>& specs) {
  const auto& index = graph.index();
  EncapsulationSummary summary;
  for (const LaunchNode<DeviceName>& launch : plan.launches()) {
    summary.launches.push_back(tf::Summarize(graph, launch, specs[summary.launches.size()]));
  }
  summary.jit_compiled = graph.sealed().jit_compiled();
  for (NodeId node = 0; node < index.size(); ++node) {
    if (index.op(node).name == "XlaLaunch") ++summary.launches_before;
    if (!index.Has(node, kClustered)) continue;
    if (graph.IsSealed(node)) {
      ++summary.clustered_in_functions;
    } else if (plan.LaunchOf(node) == nullptr && index.op(node).name != kMarkerOp) {
      summary.left_outside.push_back(index.name(node));
    }
  }
  return summary;
}

}  // namespace xjit::detail::tf
