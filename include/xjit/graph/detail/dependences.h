// When each node runs and what it waits for. Clustering and encapsulation both start from this.
#pragma once

#include <absl/status/statusor.h>
#include <absl/types/span.h>
#include <xjit/graph/detail/deadness.h>
#include <xjit/graph/detail/node_lists.h>
#include <xjit/graph/detail/order.h>
#include <xjit/graph/detail/regions.h>
#include <xjit/graph/detail/state_order.h>
#include <xjit/graph/graph.h>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

namespace xjit::detail {

/// What each node waits for. After the graph's nodes comes one for each loop, which waits for its Enters and which its
/// Exits wait for: a value can get from one to the other over back edges alone.
struct WaitGraph {
  NodeLists waits_for;
};

}  // namespace xjit::detail

template <>
struct xjit::GraphTraits<xjit::detail::WaitGraph> {
  using G = detail::WaitGraph;
  static std::size_t NodeCount(const G& graph) { return graph.waits_for.size(); }
  static absl::Span<const Value> Inputs(const G&, NodeId) { return {}; }
  static absl::Span<const NodeId> ControlInputs(const G& graph, NodeId node) { return graph.waits_for[node]; }
  static std::string_view Op(const G&, NodeId) { return {}; }
  static std::string_view Name(const G&, NodeId) { return {}; }
};

namespace xjit::detail {

/// Fails if a rule that both passes have was made for another graph, or if one of `fetched` is not in this one.
template <Graph G, class Rules>
absl::Status CheckNodesOfRules(const G& graph, const Rules& rules, absl::Span<const Value> fetched) {
  const std::size_t count = GraphTraits<G>::NodeCount(graph);
  absl::Status status = detail::CheckPredicates(graph, rules.cluster, rules.needs_constant, rules.reads_only_shape);
  const auto check = [&](const char* rule, NodeId node) {
    if (node < count || !status.ok()) return;
    status = detail::GraphFailure(GraphError::kDanglingInput, "the rule `", rule, "` names node ", node,
                                  ", but the graph has ", count, " nodes");
  };
  for (const auto& [a, b] : rules.colocated) check("colocated", std::max(a, b));
  for (const Value value : fetched) check("fetched", value.node);
  for (NodeId node = 0; status.ok() && node < count; ++node) {
    for (const Value input : GraphTraits<G>::Inputs(graph, node)) {
      if (const NodeId variable = rules.variable(input); variable != kNoNode) check("variable", variable);
    }
  }
  return status;
}

/// For a cycle of a WaitGraph that the graph's own edges do not have.
template <Graph G>
absl::Status RefuseHiddenCycle(const G& graph, const std::vector<NodeId>& cycle) {
  const bool of_loop = std::ranges::max(cycle) >= static_cast<std::size_t>(GraphTraits<G>::NodeCount(graph));
  return detail::GraphFailure(
      GraphError::kCycle, "the graph has a cycle: ", detail::NodeName(graph, std::ranges::min(cycle)),
      " lies on a path from ", of_loop ? "a loop's Exit to an Enter of the same loop" : "a node into its own region");
}

struct Dependences {
  Regions regions;
  std::vector<NodeId> order;  ///< Every node, after those that it waits for.
  Deadness deadness;
  std::vector<Effect> effects = {};    ///< By node.
  std::vector<Wait> state_order = {};  ///< Empty in a dataflow graph.

  /// Errors: a `GraphError`.
  template <Graph G, class Rules>
  static absl::StatusOr<Dependences> Find(const G& graph, const Rules& rules, absl::Span<const Value> fetched) {
    absl::StatusOr<Regions> regions = Regions::Find(graph);
    if (!regions.ok()) return regions.status();
    absl::StatusOr<std::vector<NodeId>> order = detail::TopologicalOrder(graph, regions->program_order());
    if (!order.ok()) return order.status();
    if (absl::Status status = detail::CheckNodesOfRules(graph, rules, fetched); !status.ok()) return status;
    absl::StatusOr<Deadness> deadness = Deadness::Find(graph, *order, rules.control_flow);
    if (!deadness.ok()) return deadness.status();

    Dependences found{*std::move(regions), *std::move(order), *std::move(deadness)};
    found.effects = detail::FindEffects(graph, rules, found.regions);
    if (rules.order == ExecutionOrder::kDataflow) return found;
    if (absl::Status status = found.OrderLoopsAndRegions(graph); !status.ok()) return status;
    found.state_order = detail::FindStateOrder(graph, found.order, found.effects, found.regions, rules.variable);
    return found;
  }

  /// Each node's waits go to `leader(node)`, which stands for all the nodes that run as one.
  template <Graph G, class Leader>
  WaitGraph Contract(const G& graph, Leader leader) const {
    const std::size_t count = order.size();
    return {NodeLists(count + deadness.loop_count(), [&](auto add) {
      const auto wait = [&](NodeId node, NodeId awaited) {
        if (leader(node) != leader(awaited)) add(leader(node), leader(awaited));
      };
      for (NodeId node = 0; node < count; ++node) {
        detail::ForEachPredecessor(graph, node, [&](NodeId input) {
          if (!detail::IsBackEdge(graph, input, node)) wait(node, input);
        });
        for (const NodeId held : regions.HeldBy(node)) wait(node, held);
        const ControlFlow::Kind kind = deadness.kind(node);
        if ((kind != ControlFlow::kEnter && kind != ControlFlow::kExit) || deadness.enclosed(node)) continue;
        if (kind == ControlFlow::kEnter) add(count + deadness.loop(node), leader(node));
        if (kind == ControlFlow::kExit) add(leader(node), count + deadness.loop(node));
      }
      for (const auto [node, awaited] : state_order) wait(node, awaited);
    })};
  }

 private:
  /// Makes `order` agree with the waits of Exits and owners, so that those for state cannot form a cycle with them.
  template <Graph G>
  absl::Status OrderLoopsAndRegions(const G& graph) {
    if (regions.flat() && deadness.loop_count() == 1) return absl::OkStatus();
    const std::size_t count = order.size();
    const WaitGraph waits = Contract(graph, std::identity{});
    while (order.size() < waits.waits_for.size()) order.push_back(order.size());
    absl::StatusOr<std::vector<NodeId>> sorted = detail::TopologicalOrder(
        waits, order, [&](const std::vector<NodeId>& cycle) { return detail::RefuseHiddenCycle(graph, cycle); });
    if (!sorted.ok()) return sorted.status();
    order = *std::move(sorted);
    std::erase_if(order, [&](NodeId node) { return node >= count; });
    return absl::OkStatus();
  }
};

}  // namespace xjit::detail
