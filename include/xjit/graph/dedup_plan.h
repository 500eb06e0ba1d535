// What dedup decided, and why.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/status/status.h>
#include <absl/strings/str_cat.h>
#include <xjit/graph/dedup/holds.h>
#include <xjit/graph/dedup/value_numbering.h>
#include <xjit/graph/dedup_rules.h>
#include <xjit/graph/detail/graph_stamp.h>
#include <xjit/graph/detail/regions.h>

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace xjit {
namespace detail {
struct PlanKey {};
}  // namespace detail

/// A node that stays although `twin` has the same op, attributes and inputs. `hold` applies to one of the two.
struct HeldPair {
  NodeId twin;
  NodeId node;
  Hold hold;
};

/// A list of `HeldPair`s. It is empty if `status` is not OK.
struct HeldPairs : std::vector<HeldPair> {
  absl::Status status;
};

/// To apply a plan, replace each input's node by its survivor, keeping the port, and delete the removed nodes.
/// A node that the planned graph lacked is its own survivor.
class DedupPlan {
 public:
  DedupPlan(detail::PlanKey, detail::GraphStamp stamp, detail::Regions regions, detail::Holds holds,
            std::vector<NodeId> survivors)
      : stamp_(stamp), regions_(std::move(regions)), holds_(std::move(holds)), survivors_(std::move(survivors)) {
    for (NodeId node = 0; node < survivors_.size(); ++node) removed_count_ += removed(node);
  }

  /// The node that replaces `node`, or `node` itself. A survivor is never removed.
  NodeId survivor(NodeId node) const { return node < survivors_.size() ? survivors_[node] : node; }
  bool removed(NodeId node) const { return survivor(node) != node; }
  std::size_t removed_count() const { return removed_count_; }
  Hold hold(NodeId node) const { return node < survivors_.size() ? facts(node).hold : Hold::kNone; }

  /// Fails with kOtherGraph if `graph` differs from the planned one in its size or in a sample of its nodes.
  template <Graph G>
  absl::Status CheckMadeFor(const G& graph) const {
    return stamp_.Check(graph);
  }

  /// "zeros1 and zeros2 stay apart: zeros2 reaches InplaceAdd acc2 through Reshape r". Where the two differ only in
  /// what they read, it follows their inputs to the first cause. For another graph, or a node that is none of this
  /// one's, it says that instead. The wording may change between releases.
  template <DedupGraph G>
  std::string Explain(const G& graph, NodeId a, NodeId b) const {
    if (const absl::Status status = CheckMadeFor(graph); !status.ok()) return std::string(status.message());
    if (std::max(a, b) >= survivors_.size()) {
      return absl::StrCat("there is no node ", std::max(a, b), ": the graph has ", survivors_.size(), " nodes");
    }
    const auto both = [&] { return absl::StrCat(detail::NodeName(graph, a), " and ", detail::NodeName(graph, b)); };
    if (a == b) return both() + " are the same node";
    if (survivor(a) == survivor(b)) return absl::StrCat(both(), " merge into ", detail::NodeName(graph, survivor(a)));
    const std::string verdict = both() + " stay apart: ";
    // In the planned graph each step goes to earlier nodes, because a node with a back edge is held and ends the walk.
    for (std::size_t step = 0; step < survivors_.size() && HasKnownInputs(graph, a) && HasKnownInputs(graph, b);
         ++step) {
      const Difference difference = Compare(graph, a, b);
      if (!difference.text.empty()) {
        return verdict + (step > 0 ? "they depend on " + both() + ", which stay apart: " : "") + difference.text;
      }
      std::tie(a, b) = difference.producers;
    }
    return std::string(stamp_.Mismatch().message());
  }

  /// Every merge that a rule prevented, by node number. Merges further down that these would have allowed are not
  /// listed, nor twins in regions that cannot see each other. Costs about as much as planning.
  template <DedupGraph G>
  HeldPairs HeldBack(const G& graph) const {
    HeldPairs held;
    held.status = CheckMadeFor(graph);
    for (NodeId node = 0; held.status.ok() && node < survivors_.size(); ++node) {
      if (!HasKnownInputs(graph, node)) held.status = stamp_.Mismatch();
    }
    if (!held.status.ok()) return held;

    detail::ValueNumbering<G> numbering(graph, survivors_, holds_.facts());
    absl::flat_hash_map<std::pair<NodeId, RegionId>, NodeId> first_in_region;
    for (NodeId node = 0; node < survivors_.size(); ++node) {
      NodeId twin = removed(node) ? node : numbering.FirstEqualTo(node);
      if (twin != node && !regions_.Sees(node, twin)) {
        twin = first_in_region.try_emplace(std::pair(twin, regions_.Of(node)), node).first->second;
      }
      if (twin != node) held.push_back({twin, node, Obstacle(twin, node).second});
    }
    return held;
  }

 private:
  /// A reason, or else two producers whose staying apart is the reason.
  struct Difference {
    std::string text;
    std::pair<NodeId, NodeId> producers = {};
  };

  const detail::NodeFacts& facts(NodeId node) const { return holds_.facts()[node]; }

  template <Graph G>
  bool HasKnownInputs(const G& graph, NodeId node) const {
    bool known = true;
    detail::ForEachPredecessor(graph, node, [&](NodeId input) { known &= input < survivors_.size(); });
    return known;
  }

  /// What keeps two equal nodes apart, and to which node it applies.
  std::pair<NodeId, Hold> Obstacle(NodeId a, NodeId b) const {
    for (const NodeId node : {b, a}) {
      if (hold(node) != Hold::kNone) return {node, hold(node)};
    }
    for (const NodeId node : {survivor(b), survivor(a)}) {
      if (facts(node).fetched) return {node, Hold::kFetched};
    }
    return {b, Hold::kVetoed};
  }

  template <DedupGraph G>
  Difference Compare(const G& graph, NodeId a, NodeId b) const {
    using Traits = GraphTraits<G>;
    if (!detail::SameOp(graph, a, b)) {
      return {absl::StrCat(detail::OpAndName(graph, a), " and ", detail::OpAndName(graph, b), " are different ops")};
    }
    const auto [obstructed, obstacle] = Obstacle(a, b);
    if (hold(obstructed) != Hold::kNone) return {holds_.Describe(graph, obstructed, obstacle)};
    if (!regions_.Sees(a, survivor(b)) && !regions_.Sees(b, survivor(a))) {
      return {"they are in different regions, and neither can use the other's value"};
    }
    if (!detail::SameAttributes(Traits::Attributes(graph, a), Traits::Attributes(graph, b)) ||
        facts(a).commutative != facts(b).commutative) {
      if constexpr (requires { Traits::DescribeDifference(graph, a, b); }) {
        return {Traits::DescribeDifference(graph, a, b)};
      } else {
        return {"their attributes differ"};
      }
    }
    const detail::Operands left(graph, a, survivors_, facts(a).commutative);
    const detail::Operands right(graph, b, survivors_, facts(b).commutative);
    if (left.data.size() != right.data.size()) return {"they have different numbers of inputs"};
    if (left.control != right.control) return {"their control inputs differ"};
    if (left.data == right.data) return {holds_.Describe(graph, obstructed, obstacle)};

    const auto only_in = [&](NodeId node, NodeId other) {
      const detail::Operands own(graph, node, survivors_, true), others(graph, other, survivors_, true);
      std::vector<Value> values;
      std::ranges::set_difference(own.data, others.data, std::back_inserter(values));
      return values;
    };
    const std::vector<Value> only_a = only_in(a, b), only_b = only_in(b, a);
    if (only_a.empty()) return {"they read the same inputs in a different order, and the order may matter"};
    const auto [x, y] = facts(a).commutative ? std::pair(only_a[0], only_b[0]) : [&] {
      const auto at = std::ranges::mismatch(left.data, right.data);
      return std::pair(*at.in1, *at.in2);
    }();
    if (x.node == y.node) return {"they read different outputs of " + detail::NodeName(graph, x.node)};
    return {"", {x.node, y.node}};
  }

  detail::GraphStamp stamp_;
  detail::Regions regions_;
  detail::Holds holds_;
  std::vector<NodeId> survivors_;
  std::size_t removed_count_ = 0;
};

}  // namespace xjit
