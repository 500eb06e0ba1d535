// What dedup decided, and why.
#pragma once

#include <absl/strings/str_cat.h>
#include <xjit/graph/dedup_rules.h>
#include <xjit/graph/twins.h>
#include <xjit/graph/writes.h>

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

/// To apply a plan, replace each input's node by its survivor, keeping the port, and delete the removed nodes.
/// Every `node` must be one of the graph's, and every `graph` the one that was planned, still unchanged.
class DedupPlan {
 public:
  DedupPlan(detail::PlanKey, std::vector<NodeId> survivors, std::vector<detail::NodeFacts> facts,
            detail::WrittenValues written)
      : survivors_(std::move(survivors)), facts_(std::move(facts)), written_(std::move(written)) {
    for (NodeId node = 0; node < survivors_.size(); ++node) removed_count_ += removed(node);
  }

  /// The node that replaces `node`, or `node` itself. A survivor is never removed.
  NodeId survivor(NodeId node) const { return survivors_[node]; }
  bool removed(NodeId node) const { return survivors_[node] != node; }
  std::size_t removed_count() const { return removed_count_; }
  Hold hold(NodeId node) const { return facts_[node].hold; }

  /// "zeros1 and zeros2 stay apart: zeros2 reaches InplaceAdd acc2 through Reshape r". Where the two differ only in
  /// what they read, it follows their inputs to the first cause. The wording may change between releases.
  template <DedupGraph G>
  std::string Explain(const G& graph, NodeId a, NodeId b) const {
    const auto both = [&] { return absl::StrCat(detail::NodeName(graph, a), " and ", detail::NodeName(graph, b)); };
    if (a == b) return both() + " are the same node";
    if (survivor(a) == survivor(b)) return absl::StrCat(both(), " merge into ", detail::NodeName(graph, survivor(a)));
    const std::string verdict = both() + " stay apart: ";
    // Each step goes to earlier nodes, because a node with a back edge is held and so ends the walk.
    for (bool upstream = false;; upstream = true) {
      const Difference difference = Compare(graph, a, b);
      if (difference.text.empty()) {
        std::tie(a, b) = difference.producers;
      } else {
        return verdict + (upstream ? "they depend on " + both() + ", which stay apart: " : "") + difference.text;
      }
    }
  }

  /// Every merge that a rule prevented, by node number. Merges further down that these would have allowed are not
  /// listed. Costs about as much as planning.
  template <DedupGraph G>
  std::vector<HeldPair> HeldBack(const G& graph) const {
    std::vector<HeldPair> held;
    detail::TwinFinder<G> twins(graph, survivors_, facts_);
    for (NodeId node = 0; node < survivors_.size(); ++node) {
      const NodeId twin = removed(node) ? node : twins.FirstEqualTo(node);
      if (twin == node) continue;
      const Hold reason = hold(node) != Hold::kNone ? hold(node) : hold(twin);
      held.push_back({twin, node, reason != Hold::kNone ? reason : Hold::kVetoed});
    }
    return held;
  }

 private:
  /// A reason, or else two producers whose staying apart is the reason.
  struct Difference {
    std::string text;
    std::pair<NodeId, NodeId> producers = {};
  };

  template <DedupGraph G>
  std::string DescribeHold(const G& graph, NodeId node) const {
    const std::string name = detail::NodeName(graph, node);
    if (hold(node) == Hold::kImpure) return detail::OpAndName(graph, node) + " is not known to be pure";
    if (hold(node) == Hold::kKept) return name + " is kept";
    if (hold(node) == Hold::kWritten) return name + " " + written_.Describe(graph, node);
    return name + " takes a value from a loop's previous iteration";
  }

  template <DedupGraph G>
  Difference Compare(const G& graph, NodeId a, NodeId b) const {
    using Traits = GraphTraits<G>;
    if (!detail::SameOp(graph, a, b)) {
      return {absl::StrCat(detail::OpAndName(graph, a), " and ", detail::OpAndName(graph, b), " are different ops")};
    }
    for (const NodeId node : {b, a}) {
      if (hold(node) != Hold::kNone) return {DescribeHold(graph, node)};
    }
    if (!(Traits::Attributes(graph, a) == Traits::Attributes(graph, b)) ||
        facts_[a].commutative != facts_[b].commutative) {
      if constexpr (requires { Traits::DescribeDifference(graph, a, b); }) {
        return {Traits::DescribeDifference(graph, a, b)};
      } else {
        return {"their attributes differ"};
      }
    }
    const detail::Operands left(graph, a, survivors_, facts_[a].commutative);
    const detail::Operands right(graph, b, survivors_, facts_[b].commutative);
    if (left.data.size() != right.data.size()) return {"they have different numbers of inputs"};
    if (left.control != right.control) return {"their control inputs differ"};
    if (left.data == right.data) return {"a veto parts them, or nodes that they merged with"};

    const auto only_in = [&](NodeId node, NodeId other) {
      const detail::Operands own(graph, node, survivors_, true), others(graph, other, survivors_, true);
      std::vector<Value> values;
      std::ranges::set_difference(own.data, others.data, std::back_inserter(values));
      return values;
    };
    const std::vector<Value> only_a = only_in(a, b), only_b = only_in(b, a);
    if (only_a.empty()) return {"they read the same inputs in a different order, and the order may matter"};
    const auto [x, y] = facts_[a].commutative ? std::pair(only_a[0], only_b[0]) : [&] {
      const auto at = std::ranges::mismatch(left.data, right.data);
      return std::pair(*at.in1, *at.in2);
    }();
    if (x.node == y.node) return {"they read different outputs of " + detail::NodeName(graph, x.node)};
    return {"", {x.node, y.node}};
  }

  std::vector<NodeId> survivors_;
  std::vector<detail::NodeFacts> facts_;
  detail::WrittenValues written_;
  std::size_t removed_count_ = 0;
};

}  // namespace xjit
