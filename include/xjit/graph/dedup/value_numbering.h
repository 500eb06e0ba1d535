// Finding nodes that compute the same thing.
#pragma once

#include <absl/container/inlined_vector.h>
#include <absl/hash/hash.h>
#include <absl/types/span.h>
#include <xjit/graph/dedup/signed_zeros.h>
#include <xjit/graph/dedup_rules.h>
#include <xjit/graph/detail/id_table.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace xjit::detail {

struct NodeFacts {
  Hold hold = Hold::kNone;   ///< Why it merges with nothing.
  Hold stays = Hold::kNone;  ///< Why it is never removed, though it may absorb others.
  bool commutative = false;
};

/// A node's inputs in the form that is compared: survivors only, sorted where order is irrelevant.
struct Operands {
  absl::InlinedVector<Value, 4> data;
  absl::InlinedVector<NodeId, 4> control;

  template <Graph G>
  Operands(const G& graph, NodeId node, absl::Span<const NodeId> survivors, bool commutative) {
    for (const Value input : GraphTraits<G>::Inputs(graph, node)) data.push_back({survivors[input.node], input.port});
    if (commutative) std::sort(data.begin(), data.end());
    detail::ForEachControlInput(graph, node, [&](NodeId input) { control.push_back(survivors[input]); });
    if (control.size() < 2) return;
    std::sort(control.begin(), control.end());
    control.erase(std::unique(control.begin(), control.end()), control.end());
  }

  friend bool operator==(const Operands&, const Operands&) = default;
};

template <Graph G>
bool SameOp(const G& graph, NodeId a, NodeId b) {
  return std::string_view(GraphTraits<G>::Op(graph, a)) == std::string_view(GraphTraits<G>::Op(graph, b));
}

/// Most nodes have no twin, and the costly steps are random access to a large table and reading attributes. So a node
/// goes through three sieves, each only if the one before has seen a node like it: its highest-numbered input, a hash
/// of its op and inputs, and its whole content.
template <DedupGraph G>
class TwinFinder {
 public:
  /// Borrows all three. The entries for a node and its inputs must be final before it is looked up.
  TwinFinder(const G& graph, absl::Span<const NodeId> survivors, absl::Span<const NodeFacts> facts)
      : graph_(graph),
        survivors_(survivors),
        facts_(facts),
        first_reader_(facts.size(), kNoNode),
        progress_(facts.size()),
        outlines_(facts.size() / 4) {}

  /// The first node given to this function that equals `node`, which may be `node` itself.
  NodeId FirstEqualTo(NodeId node) {
    NodeId anchor = kNoNode;
    detail::ForEachPredecessor(graph_, node, [&](NodeId input) {
      anchor = anchor == kNoNode ? survivors_[input] : std::max(anchor, survivors_[input]);
    });
    if (anchor == kNoNode) return File(node);
    const NodeId first = first_reader_[anchor];
    if (first == kNoNode) return first_reader_[anchor] = node;
    // Only once, or a large first reader would be read again for every other.
    if (Advance(first, Progress::kCompared) && Equal(first, node)) return first;
    if (progress_[first] < Progress::kFiled) File(first);
    return File(node);
  }

 private:
  enum class Progress : std::uint8_t { kSeen, kCompared, kFiled, kExamined };

  using Traits = GraphTraits<G>;

  struct Entry {
    NodeId node;
    Operands operands;
    std::remove_cvref_t<decltype(Traits::Attributes(std::declval<const G&>(), NodeId{}))> attributes;
  };

  Operands OperandsOf(NodeId node) const { return {graph_, node, survivors_, facts_[node].commutative}; }

  std::size_t Outline(NodeId node, const Operands& operands) const {
    return absl::HashOf(std::string_view(Traits::Op(graph_, node)), operands.data, operands.control);
  }

  /// Whether the node had not come that far yet.
  bool Advance(NodeId node, Progress to) { return std::exchange(progress_[node], std::max(progress_[node], to)) < to; }

  bool Equal(NodeId a, NodeId b) const {
    return detail::SameOp(graph_, a, b) && facts_[a].commutative == facts_[b].commutative &&
           OperandsOf(a) == OperandsOf(b) &&
           detail::SameAttributes(Traits::Attributes(graph_, a), Traits::Attributes(graph_, b));
  }

  NodeId File(NodeId node) {
    Advance(node, Progress::kFiled);
    Operands operands = OperandsOf(node);
    const std::size_t outline = Outline(node, operands);
    const NodeId similar = outlines_.FindOrAdd(outline, node, Always{});
    if (similar == node) return node;
    if (Advance(similar, Progress::kExamined)) {
      Operands its_operands = OperandsOf(similar);
      const std::size_t its_outline = Outline(similar, its_operands);
      Examine(similar, its_outline, std::move(its_operands));
    }
    return Examine(node, outline, std::move(operands));
  }

  NodeId Examine(NodeId node, std::size_t outline, Operands operands) {
    Entry entry{node, std::move(operands), Traits::Attributes(graph_, node)};
    const auto next = static_cast<NodeId>(entries_.size());
    const NodeId found = by_content_.FindOrAdd(absl::HashOf(outline, entry.attributes), next, [&](NodeId index) {
      const Entry& other = entries_[index];
      return other.operands == entry.operands && facts_[other.node].commutative == facts_[node].commutative &&
             detail::SameOp(graph_, other.node, node) && detail::SameAttributes(other.attributes, entry.attributes);
    });
    if (found == next) entries_.push_back(std::move(entry));
    return entries_[found].node;
  }

  const G& graph_;
  absl::Span<const NodeId> survivors_;
  absl::Span<const NodeFacts> facts_;
  std::vector<NodeId> first_reader_;  // By anchor.
  std::vector<Progress> progress_;
  IdTable outlines_;    // The first node with each hash of op and inputs.
  IdTable by_content_;  // Indexes `entries_`.
  std::deque<Entry> entries_;
};

}  // namespace xjit::detail
