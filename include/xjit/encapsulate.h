// Replaces each cluster of nodes by one launch node on the right device, on any graph. See docs/encapsulate.md.
#pragma once

#include <absl/status/statusor.h>
#include <xjit/core/detail/text.h>
#include <xjit/graph/detail/deadness.h>
#include <xjit/graph/detail/order.h>
#include <xjit/graph/device_name.h>
#include <xjit/graph/encapsulate/boundary.h>
#include <xjit/graph/encapsulate/clusters.h>
#include <xjit/graph/encapsulate/contraction.h>
#include <xjit/graph/encapsulate/placement.h>
#include <xjit/graph/encapsulation_plan.h>
#include <xjit/graph/encapsulation_rules.h>
#include <xjit/graph/graph.h>

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

namespace xjit {
namespace detail {

template <Graph G, class Rules>
absl::Status CheckNodesOfRules(const G& graph, const Rules& rules) {
  const std::size_t count = GraphTraits<G>::NodeCount(graph);
  absl::Status status = detail::CheckPredicates(graph, rules.needs_constant, rules.reads_only_shape);
  const auto check = [&](const char* rule, NodeId node) {
    if (node < count || !status.ok()) return;
    status = detail::GraphFailure(GraphError::kDanglingInput, "the rule `", rule, "` names node ", node,
                                  ", but the graph has ", count, " nodes");
  };
  for (const auto& [a, b] : rules.colocated) check("colocated", std::max(a, b));
  for (const Value value : rules.fetched) check("fetched", value.node);
  for (NodeId node = 0; status.ok() && node < count; ++node) {
    for (const Value input : GraphTraits<G>::Inputs(graph, node)) {
      if (const NodeId variable = rules.variable(input); variable != kNoNode) check("variable", variable);
    }
  }
  return status;
}

}  // namespace detail

/// Plans one launch node for each cluster. Neither its device nor the cause of a refusal depends on how the nodes are
/// numbered. Never modifies or keeps `graph`.
/// Returns: a StatusOr of an `EncapsulationPlan` for the type of device that `rules.device` gives.
/// Errors: a `GraphError` for a malformed graph, or a `ClusterError`; both name the nodes.
/// Cost: linear in nodes and edges, apart from sorting the edges of each launch.
template <Graph G, class... Parts>
auto PlanEncapsulation(const G& graph, const EncapsulationRules<Parts...>& rules)
    -> absl::StatusOr<EncapsulationPlan<typename EncapsulationRules<Parts...>::Device>> {
  using Device = typename EncapsulationRules<Parts...>::Device;
  absl::StatusOr<std::vector<NodeId>> order = detail::TopologicalOrder(graph);
  if (!order.ok()) return order.status();
  if (absl::Status status = detail::CheckNodesOfRules(graph, rules); !status.ok()) return status;
  detail::Clusters clusters(*order, rules.cluster);

  absl::StatusOr<detail::Deadness> deadness = detail::Deadness::Find(graph, *order, rules.control_flow);
  if (!deadness.ok()) return deadness.status();
  if (absl::Status status = deadness->Check(graph, clusters); !status.ok()) return status;
  order = detail::OrderByCluster(graph, clusters, *deadness);
  if (!order.ok()) return order.status();

  std::vector<LaunchNode<Device>> launches(clusters.size());
  if (absl::Status status = detail::Placer(graph, rules, clusters).Place(launches); !status.ok()) return status;
  detail::Wiring wiring = detail::BoundaryFinder(graph, rules, clusters, *deadness).Find(launches);
  return EncapsulationPlan<Device>(
      {detail::GraphStamp(graph), std::move(clusters), *std::move(order), std::move(launches), std::move(wiring)});
}

/// Why `launch` has its device: "variable v is on /device:CPU:1; member a asks for /job:worker". `graph` is the one
/// that was planned. The wording may change between releases.
template <Graph G, class Device>
std::string ExplainDevice(const G& graph, const LaunchNode<Device>& launch) {
  if (launch.reasons.empty()) return launch.overridden.empty() ? "nothing requires a device" : "the requests conflict";
  const auto is_foreign = [&](const auto& request) {
    return request.node >= static_cast<std::size_t>(GraphTraits<G>::NodeCount(graph));
  };
  if (std::ranges::any_of(launch.reasons, is_foreign)) return "the launch was planned for another graph";
  return detail::Abridged(launch.reasons.size(), "; ",
                          [&](std::size_t i) { return detail::DescribeRequest(graph, launch.reasons[i]); });
}

}  // namespace xjit
