// Common-subexpression elimination that is safe around side effects, on any graph. See docs/dedup.md.
#pragma once

#include <absl/status/statusor.h>
#include <xjit/graph/dedup/holds.h>
#include <xjit/graph/dedup/survivors.h>
#include <xjit/graph/dedup_plan.h>
#include <xjit/graph/dedup_rules.h>
#include <xjit/graph/detail/order.h>
#include <xjit/graph/detail/regions.h>
#include <xjit/graph/graph.h>

#include <utility>
#include <vector>

namespace xjit {

/// Finds the nodes that an equal node can replace. Of equal nodes the first in a topological order survives, which in
/// a graph that is already sorted is the lowest-numbered; only in a dataflow graph can a later one that is fetched take
/// its place. Never modifies or keeps `graph`.
/// Errors: a `GraphError` naming the nodes, for a cycle, a dangling input or rules that were made for another graph.
/// Cost: linear in nodes, edges and attributes, apart from sorting each node's unordered inputs, the veto, and a step
/// for each region around a node that has a twin.
template <DedupGraph G, class... Predicates>
absl::StatusOr<DedupPlan> PlanDedup(const G& graph, const DedupRules<Predicates...>& rules) {
  if (absl::Status status = detail::CheckDedupRules(graph, rules); !status.ok()) return status;
  absl::StatusOr<detail::Regions> regions = detail::Regions::Find(graph);
  if (!regions.ok()) return regions.status();
  const absl::StatusOr<std::vector<NodeId>> order = detail::TopologicalOrder(graph, regions->program_order());
  if (!order.ok()) return order.status();

  detail::Holds holds(graph, rules, *regions);
  std::vector<NodeId> survivors = detail::ChooseSurvivors(graph, rules, *regions, *order, holds.facts());
  return DedupPlan(detail::PlanKey{}, detail::GraphStamp(graph), *std::move(regions), std::move(holds),
                   std::move(survivors));
}

}  // namespace xjit
