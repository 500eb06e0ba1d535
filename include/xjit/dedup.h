// Common-subexpression elimination that is safe around side effects, on any graph. See docs/dedup.md.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/status/statusor.h>
#include <xjit/graph/dedup_plan.h>
#include <xjit/graph/dedup_rules.h>
#include <xjit/graph/graph.h>
#include <xjit/graph/order.h>
#include <xjit/graph/twins.h>
#include <xjit/graph/writes.h>

#include <algorithm>
#include <concepts>
#include <numeric>
#include <utility>
#include <vector>

namespace xjit {
namespace detail {

/// The survivors among nodes that are equal but for a veto, each with the nodes that it has absorbed.
class VetoedGroups {
 public:
  /// Puts `node` in the first group, of those equal to `first`, in which no member vetoes it. Returns its survivor.
  template <class Veto>
  NodeId Join(NodeId first, NodeId node, const Veto& veto) {
    std::vector<std::vector<NodeId>>& groups = groups_[first];
    if (groups.empty()) groups.push_back({first});
    for (std::vector<NodeId>& group : groups) {
      if (std::ranges::any_of(group, [&](NodeId member) { return veto(member, node); })) continue;
      group.push_back(node);
      return group.front();
    }
    groups.push_back({node});
    return node;
  }

 private:
  absl::flat_hash_map<NodeId, std::vector<std::vector<NodeId>>> groups_;
};

}  // namespace detail

/// Finds the nodes that an equal node can replace. Of equal nodes the first in a topological order survives, which in
/// a graph that is already sorted is the lowest-numbered. Never modifies or keeps `graph`.
/// Errors: a `GraphError` naming the nodes, for a cycle or a dangling input.
/// Cost: linear in nodes, edges and attributes, apart from sorting each node's unordered inputs, and the veto.
template <DedupGraph G, class... Predicates>
absl::StatusOr<DedupPlan> PlanDedup(const G& graph, const DedupRules<Predicates...>& rules) {
  absl::StatusOr<std::vector<NodeId>> order = detail::TopologicalOrder(graph);
  if (!order.ok()) return order.status();
  absl::StatusOr<detail::WrittenValues> written = detail::WrittenValues::Find(graph, rules);
  if (!written.ok()) return written.status();

  const auto hold_on = [&](NodeId node) {
    if (!rules.pure(node)) return Hold::kImpure;
    if (rules.keep(node)) return Hold::kKept;
    if (written->Contains(node)) return Hold::kWritten;
    if (written->IsWriter(node)) return Hold::kImpure;
    bool carried = false;
    detail::ForEachPredecessor(graph, node, [&](NodeId from) { carried |= detail::IsBackEdge(graph, from, node); });
    return carried ? Hold::kLoopCarried : Hold::kNone;
  };

  std::vector<NodeId> survivors(order->size());
  std::iota(survivors.begin(), survivors.end(), NodeId{0});
  std::vector<detail::NodeFacts> facts(order->size());
  detail::TwinFinder<G> twins(graph, survivors, facts);
  detail::VetoedGroups vetoed;
  for (const NodeId node : *order) {
    facts[node] = {.hold = hold_on(node), .commutative = static_cast<bool>(rules.commutative(node))};
    if (facts[node].hold != Hold::kNone) continue;
    const NodeId first = twins.FirstEqualTo(node);
    if (first == node) continue;
    survivors[node] = std::same_as<decltype(rules.veto), Never> ? first : vetoed.Join(first, node, rules.veto);
  }
  return DedupPlan(detail::PlanKey{}, std::move(survivors), std::move(facts), *std::move(written));
}

}  // namespace xjit
