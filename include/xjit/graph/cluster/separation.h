// Working out, when asked, why two nodes are in different clusters.
#pragma once

#include <xjit/graph/cluster/clustering.h>
#include <xjit/graph/cluster_reasons.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

namespace xjit::detail {

/// A shortest path from the cluster `from` to the cluster `to` through anything else, or an empty one. It may enter a
/// third cluster at one member and leave it at another.
inline std::vector<NodeId> DetourBetween(const Clustering& plan, ClusterId from, ClusterId to) {
  const std::size_t count = plan.exclusions.size();
  const auto cluster_of = [&](NodeId node) { return node < count ? plan.clusters.Of(node) : kNoCluster; };
  std::vector<NodeId> next(plan.waits_for.size(), kNoNode);
  std::vector<NodeId> reached(plan.clusters.members(to).begin(), plan.clusters.members(to).end());
  for (const NodeId member : reached) next[member] = member;
  for (std::size_t at = 0; at < reached.size(); ++at) {
    const NodeId node = reached[at];
    for (const NodeId awaited : plan.waits_for[node]) {
      const ClusterId cluster = cluster_of(awaited);
      if (cluster == from && cluster_of(node) != to) {
        std::vector<NodeId> path = {awaited, node};
        while (next[path.back()] != path.back()) path.push_back(next[path.back()]);
        std::erase_if(path, [&](NodeId step) { return step >= count; });
        return path;
      }
      if (cluster == from || next[awaited] != kNoNode) continue;
      for (const NodeId other :
           cluster == kNoCluster ? absl::MakeConstSpan(&awaited, 1) : plan.clusters.members(cluster)) {
        next[other] = other == awaited ? node : awaited;
        reached.push_back(other);
      }
    }
  }
  return {};
}

/// An edge from the cluster `from` to the cluster `to`, or an empty path.
inline std::vector<NodeId> EdgeBetween(const Clustering& plan, ClusterId from, ClusterId to) {
  for (const NodeId member : plan.clusters.members(to)) {
    for (const NodeId awaited : plan.waits_for[member]) {
      if (awaited < plan.exclusions.size() && plan.clusters.Of(awaited) == from) return {awaited, member};
    }
  }
  return {};
}

/// `end` if its effect is as wanted, or else any such member of its cluster, or kNoNode.
inline NodeId AccessNear(const Clustering& plan, NodeId end, bool (*wanted)(Effect)) {
  if (wanted(plan.effects[end])) return end;
  const auto members = plan.clusters.members(plan.clusters.Of(end));
  const auto found = std::ranges::find_if(members, [&](NodeId member) { return wanted(plan.effects[member]); });
  return found == members.end() ? kNoNode : *found;
}

inline Separation Separate(const Clustering& plan, NodeId a, NodeId b) {
  for (const NodeId node : {a, b}) {
    if (node >= plan.exclusions.size() || !plan.clusters.Has(node)) return {Separation::kLeftOut, {node}};
  }
  const ClusterId of_a = plan.clusters.Of(a), of_b = plan.clusters.Of(b);
  if (of_a == of_b) return {};
  const ClusterFacts &x = plan.facts[of_a], &y = plan.facts[of_b];
  if (x.given || y.given) return {Separation::kGiven, {x.given ? a : b}};
  if (x.when.loop != y.when.loop) return {Separation::kLoops};
  if (x.when != y.when || x.region != y.region) return {Separation::kConditions};
  if (!x.scope.empty() && !y.scope.empty() && x.scope != y.scope) return {Separation::kScopes};
  if (plan.conflicting_devices(of_a, of_b)) return {Separation::kDevices};

  std::vector<NodeId> edge;
  for (const auto& [from, to] : {std::pair(of_a, of_b), std::pair(of_b, of_a)}) {
    if (std::vector<NodeId> path = DetourBetween(plan, from, to); !path.empty()) return {Separation::kCycle, path};
    if (edge.empty()) edge = EdgeBetween(plan, from, to);
  }
  if (!edge.empty()) {
    std::vector<NodeId> path = {AccessNear(plan, edge[0], WritesState), edge[0], edge[1],
                                AccessNear(plan, edge[1], ReadsState)};
    path.erase(std::unique(path.begin(), path.end()), path.end());
    if (path.front() != kNoNode && path.back() != kNoNode) return {Separation::kWriteThenRead, path};
  }
  if (plan.clusters.members(of_a).size() + plan.clusters.members(of_b).size() > plan.max_size) {
    return {Separation::kSize};
  }
  return {edge.empty() ? Separation::kUnconnected : Separation::kMissed, edge};
}

}  // namespace xjit::detail
