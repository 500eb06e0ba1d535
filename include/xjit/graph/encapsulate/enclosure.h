// Finding the clusters that hold whole loops and branches.
#pragma once

#include <absl/types/span.h>
#include <xjit/graph/detail/deadness.h>
#include <xjit/graph/encapsulate/clusters.h>
#include <xjit/graph/graph.h>

#include <algorithm>
#include <optional>
#include <vector>

namespace xjit::detail {

/// From outside, such a cluster is like any other: the members that wait for no other member all run at one time,
/// everything that enters is there by then, and everything that leaves is there just as often.
/// Tells `deadness` of the members of each.
template <Graph G, class ControlFlowOf>
void FindEnclosures(const G& graph, const Clusters& clusters, const ControlFlowOf& flow_of,
                    absl::Span<const Value> fetched, Deadness& deadness) {
  std::vector<std::optional<Deadness::When>> starts(clusters.size());  // Nothing for a cluster that is no enclosure.
  bool any = false;
  for (ClusterId cluster = 0; cluster < clusters.size(); ++cluster) {
    const auto members = clusters.members(cluster);
    if (std::ranges::none_of(members, [&](NodeId member) { return deadness.steers(member); })) continue;
    starts[cluster] = deadness.Before(members.front());
    any = true;
  }
  if (!any) return;
  const auto require = [&](NodeId member, auto holds) {
    if (!clusters.Has(member)) return;
    std::optional<Deadness::When>& start = starts[clusters.Of(member)];
    if (start && !holds(*start)) start.reset();
  };

  const std::size_t count = GraphTraits<G>::NodeCount(graph);
  for (NodeId node = 0; node < count; ++node) {
    const ControlFlow::Kind kind = deadness.kind(node);
    bool follows_member = false;
    const auto check_edge = [&](NodeId from, Deadness::When when) {
      if (detail::IsBackEdge(graph, from, node)) {
        const auto inside = [&](auto start) {
          return clusters.Of(from) == clusters.Of(node) && start.loop != when.loop;
        };
        require(from, inside);
        require(node, inside);
      } else if (clusters.Of(from) == clusters.Of(node)) {
        follows_member = true;
      } else {
        require(from, [&](auto start) { return when == start; });
        require(node, [&](auto start) { return kind != ControlFlow::kMerge && deadness.Implies(start, when); });
      }
    };
    for (const Value input : GraphTraits<G>::Inputs(graph, node)) check_edge(input.node, deadness.Of(input, flow_of));
    detail::ForEachControlInput(graph, node, [&](NodeId from) { check_edge(from, deadness.After(from)); });
    if (!follows_member) require(node, [&](auto start) { return deadness.Before(node) == start; });
    if (kind == ControlFlow::kExit) require(node, [&](auto start) { return deadness.loop(node) != start.loop; });
  }
  for (const Value value : fetched)
    require(value.node, [&](auto start) { return deadness.Of(value, flow_of) == start; });

  for (ClusterId cluster = 0; cluster < clusters.size(); ++cluster) {
    if (!starts[cluster]) continue;
    for (const NodeId member : clusters.members(cluster)) deadness.Enclose(member);
  }
}

}  // namespace xjit::detail
