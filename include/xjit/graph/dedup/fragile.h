// Protecting nodes from a later pass that would merge them wrongly.
//
// That pass folds constants and removes identities before it compares nodes, so it is not enough that their direct
// inputs differ. If nothing upstream of them is removed, it sees what it would have seen without dedup.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/types/span.h>
#include <xjit/graph/dedup/value_numbering.h>
#include <xjit/graph/dedup_rules.h>
#include <xjit/graph/detail/node_lists.h>
#include <xjit/graph/detail/regions.h>

#include <concepts>
#include <string>
#include <vector>

namespace xjit::detail {

/// For each node, a fragile node that it is or that depends on it, or kNoNode. Empty if no op has two fragile nodes.
template <Graph G, class Rules>
std::vector<NodeId> FindFragileDependents(const G& graph, const Rules& rules, const Regions& regions,
                                          absl::Span<const NodeFacts> facts) {
  if constexpr (std::same_as<decltype(rules.fragile), Never>) return {};
  std::vector<NodeId> dependents, pending;
  const auto reach = [&](NodeId node, NodeId fragile) {
    if (dependents.empty()) dependents.assign(facts.size(), kNoNode);
    if (dependents[node] != kNoNode) return;
    dependents[node] = fragile;
    pending.push_back(node);
  };

  absl::flat_hash_map<std::string, NodeId> first_of_op;
  for (NodeId node = 0; node < facts.size(); ++node) {
    if (!rules.fragile(node, facts[node].hold)) continue;
    const auto [first, added] = first_of_op.try_emplace(std::string(GraphTraits<G>::Op(graph, node)), node);
    if (added) continue;
    reach(first->second, first->second);
    reach(node, node);
  }
  if (pending.empty()) return {};

  const NodeLists flows_into(facts.size(), [&](auto add) {
    for (const Flow& flow : rules.flows) add(flow.to.node, flow.from.node);
  });
  RegionBorders borders(regions);
  while (!pending.empty()) {
    const NodeId node = pending.back();
    pending.pop_back();
    const auto visit = [&](NodeId source) { reach(source, dependents[node]); };
    detail::ForEachPredecessor(graph, node, visit);
    for (const NodeId source : flows_into[node]) visit(source);
    borders.ForEachSource(graph, rules, node, [&](Value source) { visit(source.node); });
  }
  return dependents;
}

}  // namespace xjit::detail
