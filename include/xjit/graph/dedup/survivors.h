// Choosing, among nodes that compute the same thing, the one that replaces each.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>
#include <absl/types/span.h>
#include <xjit/graph/dedup/value_numbering.h>
#include <xjit/graph/dedup_rules.h>
#include <xjit/graph/detail/regions.h>

#include <algorithm>
#include <concepts>
#include <numeric>
#include <utility>
#include <vector>

namespace xjit::detail {

/// Regions and vetoes split equal nodes into groups. A group's leader is its first node.
template <class Rules>
class TwinGroups {
 public:
  TwinGroups(const Rules& rules, const Regions& regions) : rules_(rules), regions_(regions) {}

  /// The leader of a group that `node` can join. `first` is the first node that equals it. Where there is none, `node`
  /// starts a group and leads it.
  NodeId LeaderFor(NodeId node, NodeId first) {
    if (!kHasVeto && regions_.flat()) return first;
    leaders_.try_emplace(std::pair(first, regions_.Of(first)), Leaders{first});
    const NodeId found = regions_.SearchOutward(node, [&](RegionId region, NodeId before) {
      const auto leaders = leaders_.find(std::pair(first, region));
      if (leaders == leaders_.end()) return kNoNode;
      for (const NodeId leader : leaders->second) {
        if (leader < before && !Vetoes(leader, node)) return leader;
      }
      return kNoNode;
    });
    if (found != kNoNode) return found;
    leaders_[std::pair(first, regions_.Of(node))].push_back(node);
    return node;
  }

  void Join(NodeId leader, NodeId node) {
    if constexpr (kHasVeto) followers_[leader].push_back(node);
  }

 private:
  static constexpr bool kHasVeto = !std::same_as<decltype(Rules::veto), Never>;
  using Leaders = absl::InlinedVector<NodeId, 2>;

  bool Vetoes(NodeId leader, NodeId node) {
    if constexpr (kHasVeto) {
      const auto vetoes = [&](NodeId member) -> bool { return rules_.veto(member, node); };
      return vetoes(leader) || std::ranges::any_of(followers_[leader], vetoes);
    } else {
      return false;
    }
  }

  const Rules& rules_;
  const Regions& regions_;
  absl::flat_hash_map<std::pair<NodeId, RegionId>, Leaders> leaders_;  // By first node and region.
  absl::flat_hash_map<NodeId, std::vector<NodeId>> followers_;
};

/// The node that replaces each node. `order` is topological.
template <DedupGraph G, class Rules>
std::vector<NodeId> ChooseSurvivors(const G& graph, const Rules& rules, const Regions& regions,
                                    absl::Span<const NodeId> order, absl::Span<const NodeFacts> facts) {
  std::vector<NodeId> survivors(order.size());
  std::iota(survivors.begin(), survivors.end(), NodeId{0});
  ValueNumbering<G> numbering(graph, survivors, facts);
  TwinGroups<Rules> groups(rules, regions);
  absl::flat_hash_map<NodeId, NodeId> successors;  // By leader: a fetched member, which survives instead.

  for (const NodeId node : order) {
    if (facts[node].hold != Hold::kNone) continue;
    const NodeId first = numbering.FirstEqualTo(node);
    const NodeId leader = first == node ? node : groups.LeaderFor(node, first);
    if (leader == node) continue;
    if (facts[node].fetched) {
      // In a program order the leader's readers may come before `node`.
      const bool can_succeed =
          rules.order == ExecutionOrder::kDataflow && !facts[leader].fetched && regions.Of(leader) == regions.Of(node);
      if (!can_succeed || !successors.try_emplace(leader, node).second) continue;
    }
    groups.Join(leader, node);
    survivors[node] = leader;
  }
  if (successors.empty()) return survivors;
  for (NodeId& survivor : survivors) {
    if (const auto successor = successors.find(survivor); successor != successors.end()) survivor = successor->second;
  }
  return survivors;
}

}  // namespace xjit::detail
