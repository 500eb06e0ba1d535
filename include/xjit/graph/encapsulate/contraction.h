// Ordering a graph in which each cluster is one node.
#pragma once

#include <absl/status/statusor.h>
#include <absl/types/span.h>
#include <xjit/core/detail/text.h>
#include <xjit/graph/detail/deadness.h>
#include <xjit/graph/detail/order.h>
#include <xjit/graph/encapsulate/clusters.h>

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace xjit::detail {

/// What each node waits for. A cluster is its leader. After the graph's nodes comes one for each loop, which waits for
/// its Enters and which its Exits wait for: a value can get from one to the other over back edges alone.
struct Contraction {
  NodeLists waits_for;
};

}  // namespace xjit::detail

template <>
struct xjit::GraphTraits<xjit::detail::Contraction> {
  using G = detail::Contraction;
  static std::size_t NodeCount(const G& graph) { return graph.waits_for.size(); }
  static absl::Span<const Value> Inputs(const G&, NodeId) { return {}; }
  static absl::Span<const NodeId> ControlInputs(const G& graph, NodeId node) { return graph.waits_for[node]; }
  static std::string_view Op(const G&, NodeId) { return {}; }
  static std::string_view Name(const G&, NodeId) { return {}; }
};

namespace xjit::detail {

/// Shows a cycle of the contraction as the nodes by which it leaves and enters each cluster.
template <Graph G>
absl::Status RefuseCycle(const G& graph, const Clusters& clusters, std::vector<NodeId> cycle) {
  const std::size_t count = GraphTraits<G>::NodeCount(graph);
  cycle.pop_back();
  std::erase_if(cycle, [&](NodeId node) { return node >= count; });
  const auto start = std::ranges::find_if(cycle, [&](NodeId node) { return clusters.Has(node); });
  if (start == cycle.end()) {
    return detail::GraphFailure(GraphError::kCycle, "the graph has a cycle: ", detail::NodeName(graph, cycle[0]),
                                " lies on a path from a loop's Exit to an Enter of the same loop");
  }
  std::rotate(cycle.begin(), start, cycle.end());

  std::vector<NodeId> path;
  for (std::size_t i = 0; i < cycle.size(); ++i) {
    const NodeId from = cycle[i], to = cycle[(i + 1) % cycle.size()];
    std::pair<NodeId, NodeId> edge = {from, to};
    for (const NodeId reader : clusters.Has(to) ? clusters.members(clusters.Of(to)) : absl::MakeConstSpan(&to, 1)) {
      detail::ForEachPredecessor(graph, reader, [&](NodeId input) {
        if (clusters.Leader(input) == from) edge = {input, reader};
      });
    }
    if (path.empty() || path.back() != edge.first) path.push_back(edge.first);
    path.push_back(edge.second);
  }
  const auto describe = [&](std::size_t i) { return clusters.Describe(graph, path[i]); };
  return detail::ClusterFailure(ClusterError::kReentered, clusters.name(clusters.Of(cycle[0])),
                                "would wait for itself: ", detail::Abridged(path.size(), " -> ", describe));
}

/// Every node after its inputs, back edges aside, with each cluster's members side by side. Errors: kReentered.
template <Graph G>
absl::StatusOr<std::vector<NodeId>> OrderByCluster(const G& graph, const Clusters& clusters, const Deadness& deadness) {
  const std::size_t count = GraphTraits<G>::NodeCount(graph);
  const Contraction contraction{NodeLists(count + deadness.loop_count(), [&](auto add) {
    for (NodeId node = 0; node < count; ++node) {
      const NodeId leader = clusters.Leader(node);
      detail::ForEachPredecessor(graph, node, [&](NodeId input) {
        const NodeId from = clusters.Leader(input);
        if (from != leader && !detail::IsBackEdge(graph, input, node)) add(leader, from);
      });
      if (deadness.kind(node) == ControlFlow::kEnter) add(count + deadness.loop(node), node);
      if (deadness.kind(node) == ControlFlow::kExit) add(node, count + deadness.loop(node));
    }
  })};
  const absl::StatusOr<std::vector<NodeId>> leaders = detail::TopologicalOrder(
      contraction, {}, [&](const std::vector<NodeId>& cycle) { return detail::RefuseCycle(graph, clusters, cycle); });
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
