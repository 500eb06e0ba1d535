// Replaces each cluster of nodes by one launch node on the right device, on any graph. See docs/encapsulate.md.
#pragma once

#include <absl/status/statusor.h>
#include <xjit/core/detail/text.h>
#include <xjit/graph/detail/dependences.h>
#include <xjit/graph/device_name.h>
#include <xjit/graph/encapsulate/boundary.h>
#include <xjit/graph/encapsulate/clusters.h>
#include <xjit/graph/encapsulate/contraction.h>
#include <xjit/graph/encapsulate/enclosure.h>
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

/// Plans one launch node for each cluster. Neither its device nor the cause of a refusal depends on how the nodes are
/// numbered, except where that is the program order of reads and writes. Never modifies or keeps `graph`.
/// Returns: a StatusOr of an `EncapsulationPlan` for the type of device that `rules.device` gives.
/// Errors: a `GraphError` for a malformed graph, or a `ClusterError`; both name the nodes.
/// Cost: linear in nodes and edges, apart from sorting the edges of each launch.
template <Graph G, class... Parts>
auto PlanEncapsulation(const G& graph, const EncapsulationRules<Parts...>& rules)
    -> absl::StatusOr<EncapsulationPlan<typename EncapsulationRules<Parts...>::Device>> {
  using Device = typename EncapsulationRules<Parts...>::Device;
  absl::StatusOr<detail::Dependences> dependences = detail::Dependences::Find(graph, rules, rules.fetched);
  if (!dependences.ok()) return dependences.status();
  detail::Clusters clusters(dependences->order, rules.cluster);

  detail::Deadness& deadness = dependences->deadness;
  if (rules.whole_control_flow) detail::FindEnclosures(graph, clusters, rules.control_flow, rules.fetched, deadness);
  if (absl::Status status = deadness.Check(graph, clusters); !status.ok()) return status;
  absl::StatusOr<std::vector<NodeId>> order = detail::OrderByCluster(graph, clusters, *dependences);
  if (!order.ok()) return order.status();

  std::vector<LaunchNode<Device>> launches(clusters.size());
  if (absl::Status status = detail::Placer(graph, rules, clusters).Place(launches); !status.ok()) return status;
  detail::Wiring wiring = detail::BoundaryFinder(graph, rules, clusters, deadness).Find(launches);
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
