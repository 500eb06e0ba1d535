// The graph as it will be once its clusters are launches.
#pragma once

#include <xjit/core/detail/algorithm.h>
#include <xjit/interop/model_encapsulation.h>
#include <xjit/interop/tensorflow/encapsulate/adapter.h>
#include <xjit/interop/tensorflow/encapsulate/launch_specs.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace xjit::detail::tf {

/// By node. Traced functions are full of nodes that no result, effect or launch needs, and that never run.
template <class GraphDef>
std::vector<bool> NodesToOutline(const IndexedGraph<GraphDef>& index, const EncapsulationPlan<>& plan) {
  std::vector<bool> has_launch(index.scopes().size()), shown(index.size());
  std::vector<NodeId> waiting;
  const auto show = [&](NodeId node) {
    if (node == kNoNode || shown[node]) return;
    shown[node] = true;
    waiting.push_back(node);
  };
  has_launch[0] = plan.launches().empty();
  for (const LaunchNode<DeviceName>& launch : plan.launches()) {
    has_launch[index.scope(launch.body.front())] = true;
    for (const NodeId member : launch.body) show(member);
  }
  for (std::uint32_t scope = 0; scope < has_launch.size(); ++scope) {
    if (!has_launch[scope]) continue;
    const auto& where = index.scopes()[scope];
    for (NodeId node = scope == 0 ? 0 : where.results; node < where.end; ++node) show(node);
    if (scope == 0) continue;
    for (const auto& entry : where.function->control_ret()) show(index.Find(scope, entry.second));
  }
  while (!waiting.empty()) {
    const NodeId node = waiting.back();
    waiting.pop_back();
    detail::ForEachPredecessor(index, node, show);
  }
  return shown;
}

template <class GraphDef>
std::vector<OutlineNode> OutlineOf(const ClusteredGraph<GraphDef>& graph, const EncapsulationPlan<>& plan,
                                   const std::vector<LaunchSpec>& specs) {
  const auto& index = graph.index();
  const std::vector<bool> shown = tf::NodesToOutline(index, plan);
  std::vector<OutlineNode> outline;
  for (const LaunchNode<DeviceName>& launch : plan.launches()) {
    const std::uint32_t scope = index.scope(launch.body.front());
    outline.push_back({std::string(graph.LocalName(launch)), "XlaLaunch", index.function_name(scope),
                       specs[outline.size()].device, launch.body.size()});
  }
  std::vector<std::size_t> places(index.size());
  for (NodeId node = 0; node < index.size(); ++node) {
    const LaunchNode<DeviceName>* launch = plan.LaunchOf(node);
    places[node] = launch != nullptr ? launch - plan.launches().data() : outline.size();
    if (launch != nullptr || !shown[node]) continue;
    outline.push_back({std::string(index.local_name(node)), std::string(index.op(node).name),
                       index.function_name(index.scope(node)),
                       index.Has(node, kPlaced) ? std::string(index.def(node)->device()) : ""});
  }
  for (NodeId node = 0; node < index.size(); ++node) {
    if (!shown[node]) continue;
    OutlineNode& reader = outline[places[node]];
    for (const Value input : index.inputs(node)) {
      if (places[input.node] == places[node]) continue;
      reader.inputs.push_back(places[input.node]);
      if (graph.VariableOf(input) == input.node) outline[places[input.node]].resource = true;
    }
    for (const NodeId input : index.control_inputs(node)) {
      if (places[input] != places[node]) reader.control_inputs.push_back(places[input]);
    }
  }
  for (OutlineNode& node : outline) {
    detail::SortDistinct(node.inputs);
    detail::SortDistinct(node.control_inputs);
  }
  return outline;
}

}  // namespace xjit::detail::tf
