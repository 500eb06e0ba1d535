// Ordering a graph in which each cluster is one node.
#pragma once

#include <absl/status/statusor.h>
#include <absl/types/span.h>
#include <xjit/core/detail/text.h>
#include <xjit/graph/detail/dependences.h>
#include <xjit/graph/detail/order.h>
#include <xjit/graph/encapsulate/clusters.h>

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

namespace xjit::detail {

/// Shows a cycle of the contraction as the nodes by which it leaves and enters each cluster.
template <Graph G>
absl::Status RefuseCycle(const G& graph, const Clusters& clusters, const Dependences& dependences,
                         std::vector<NodeId> cycle) {
  const std::size_t count = GraphTraits<G>::NodeCount(graph);
  const auto is_member = [&](NodeId node) { return node < count && clusters.Has(node); };
  if (std::ranges::none_of(cycle, is_member)) return detail::RefuseHiddenCycle(graph, cycle);
  cycle.pop_back();
  std::erase_if(cycle, [&](NodeId node) { return node >= count; });
  std::ranges::rotate(cycle, std::ranges::find_if(cycle, is_member));

  const NodeLists awaited_for_state(count, [&](auto add) {
    for (const auto [node, awaited] : dependences.state_order) add(node, awaited);
  });
  std::vector<NodeId> path;
  bool for_state = false;
  for (std::size_t i = 0; i < cycle.size(); ++i) {
    const NodeId from = cycle[i], to = cycle[(i + 1) % cycle.size()];
    Wait edge = {kNoNode, kNoNode}, implied = edge;
    for (const NodeId reader : clusters.Has(to) ? clusters.members(clusters.Of(to)) : absl::MakeConstSpan(&to, 1)) {
      detail::ForEachPredecessor(graph, reader, [&](NodeId input) {
        if (clusters.Leader(input) == from) edge = {reader, input};
      });
      for (const NodeId awaited : awaited_for_state[reader]) {
        if (clusters.Leader(awaited) == from) implied = {reader, awaited};
      }
    }
    if (edge.node == kNoNode) {
      for_state |= implied.node != kNoNode;
      edge = implied.node != kNoNode ? implied : Wait{to, from};
    }
    if (path.empty() || path.back() != edge.awaited) path.push_back(edge.awaited);
    path.push_back(edge.node);
  }
  const auto describe = [&](std::size_t i) { return clusters.Describe(graph, path[i]); };
  return detail::ClusterFailure(ClusterError::kReentered, clusters.name(clusters.Of(cycle[0])),
                                "would wait for itself: ", detail::Abridged(path.size(), " -> ", describe),
                                for_state ? ", given the rules `effect` and `order`" : "");
}

/// Every node after those that it waits for, with each cluster's members side by side. Errors: kReentered.
template <Graph G>
absl::StatusOr<std::vector<NodeId>> OrderByCluster(const G& graph, const Clusters& clusters,
                                                   const Dependences& dependences) {
  const std::size_t count = GraphTraits<G>::NodeCount(graph);
  const WaitGraph contraction = dependences.Contract(graph, [&](NodeId node) { return clusters.Leader(node); });
  const absl::StatusOr<std::vector<NodeId>> leaders = detail::TopologicalOrder(
      contraction, {},
      [&](const std::vector<NodeId>& cycle) { return detail::RefuseCycle(graph, clusters, dependences, cycle); });
  if (!leaders.ok()) return leaders.status();

  std::vector<NodeId> order;
  order.reserve(count);
  for (const NodeId node : *leaders) {
    if (node >= count || clusters.Leader(node) != node) continue;
    const auto nodes = clusters.Has(node) ? clusters.members(clusters.Of(node)) : absl::MakeConstSpan(&node, 1);
    order.insert(order.end(), nodes.begin(), nodes.end());
  }
  return order;
}

}  // namespace xjit::detail
