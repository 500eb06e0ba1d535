// Value numbering: finding the nodes that compute the same thing.
#pragma once

#include <absl/container/inlined_vector.h>
#include <absl/hash/hash.h>
#include <absl/types/span.h>
#include <xjit/core/detail/algorithm.h>
#include <xjit/graph/dedup/signed_zeros.h>
#include <xjit/graph/dedup_rules.h>
#include <xjit/graph/detail/id_table.h>

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace xjit::detail {

struct NodeFacts {
  Hold hold = Hold::kNone;  ///< Why it merges with nothing.
  bool fetched = false;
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
    detail::SortDistinct(control);
  }

  friend bool operator==(const Operands&, const Operands&) = default;
};

template <Graph G>
bool SameOp(const G& graph, NodeId a, NodeId b) {
  return std::string_view(GraphTraits<G>::Op(graph, a)) == std::string_view(GraphTraits<G>::Op(graph, b));
}

/// A base of attributes that can be costly to hash, such as a model's weights. Their `Sketch()` is nothing if they are
/// small, and otherwise a hash of a few of their bytes.
struct Sketched {};

/// Most nodes have no twin, and the costly steps are random access to a large table and reading attributes. So a node
/// is looked up in three steps, each only if the one before found a node like it: by its highest-numbered input, by its
/// outline, which is a hash of its op and inputs, and by its whole content.
template <DedupGraph G>
class ValueNumbering {
 public:
  /// Borrows all three. The entries for a node and its inputs must be final before it is looked up.
  ValueNumbering(const G& graph, absl::Span<const NodeId> survivors, absl::Span<const NodeFacts> facts)
      : graph_(graph),
        survivors_(survivors),
        facts_(facts),
        first_reader_(facts.size(), kNoNode),
        progress_(facts.size()),
        outlines_(facts.size() / 4) {}

  /// The first node given to this function that equals `node`, which may be `node` itself.
  NodeId FirstEqualTo(NodeId node) {
    NodeId latest_input = kNoNode;
    detail::ForEachPredecessor(graph_, node, [&](NodeId input) {
      latest_input = latest_input == kNoNode ? survivors_[input] : std::max(latest_input, survivors_[input]);
    });
    if (latest_input == kNoNode) return LookUpByOutline(node);
    const NodeId first = first_reader_[latest_input];
    if (first == kNoNode) return first_reader_[latest_input] = node;
    // Compare with the first reader only once, or one with large attributes would be read again for every other reader.
    if (Advance(first, Progress::kCompared) && Equal(first, node)) return first;
    if (progress_[first] < Progress::kInOutlineTable) LookUpByOutline(first);
    return LookUpByOutline(node);
  }

 private:
  enum class Progress : std::uint8_t { kSeen, kCompared, kInOutlineTable, kInContentTable };

  using Traits = GraphTraits<G>;
  using Attributes = std::remove_cvref_t<decltype(Traits::Attributes(std::declval<const G&>(), NodeId{}))>;

  struct Entry {
    NodeId node;
    Operands operands;
    Attributes attributes;
  };

  Operands OperandsOf(NodeId node) const { return {graph_, node, survivors_, facts_[node].commutative}; }

  std::size_t Outline(NodeId node, const Operands& operands) const {
    return absl::HashOf(std::string_view(Traits::Op(graph_, node)), operands.data, operands.control);
  }

  /// Records that `node` has reached step `to`. Returns false if it already had.
  bool Advance(NodeId node, Progress to) { return std::exchange(progress_[node], std::max(progress_[node], to)) < to; }

  bool Equal(NodeId a, NodeId b) const {
    return detail::SameOp(graph_, a, b) && facts_[a].commutative == facts_[b].commutative &&
           OperandsOf(a) == OperandsOf(b) &&
           detail::SameAttributes(Traits::Attributes(graph_, a), Traits::Attributes(graph_, b));
  }

  NodeId LookUpByOutline(NodeId node) {
    Advance(node, Progress::kInOutlineTable);
    Operands operands = OperandsOf(node);
    const std::size_t outline = Outline(node, operands);
    const NodeId similar = outlines_.FindOrAdd(outline, node, Always{});
    if (similar == node) return node;
    if (Advance(similar, Progress::kInContentTable)) {
      Operands its_operands = OperandsOf(similar);
      const std::size_t its_outline = Outline(similar, its_operands);
      LookUpByContent(similar, its_outline, std::move(its_operands));
    }
    return LookUpByContent(node, outline, std::move(operands));
  }

  /// The first entry with that outline and sketch, which may be the `next` one, or kNoNode if there is no sketch. That
  /// entry is never hashed whole: each later one is compared with it instead.
  NodeId FirstWithSketch([[maybe_unused]] std::size_t outline, const Attributes& attributes,
                         [[maybe_unused]] NodeId next) {
    if constexpr (std::derived_from<Attributes, Sketched>) {
      if (const auto sketch = attributes.Sketch())
        return by_sketch_.FindOrAdd(absl::HashOf(outline, *sketch), next, Always{});
    }
    return kNoNode;
  }

  NodeId LookUpByContent(NodeId node, std::size_t outline, Operands operands) {
    Entry entry{node, std::move(operands), Traits::Attributes(graph_, node)};
    const auto next = static_cast<NodeId>(entries_.size());
    const auto equal = [&](NodeId index) {
      const Entry& other = entries_[index];
      return other.operands == entry.operands && facts_[other.node].commutative == facts_[node].commutative &&
             detail::SameOp(graph_, other.node, node) && detail::SameAttributes(other.attributes, entry.attributes);
    };
    NodeId found = FirstWithSketch(outline, entry.attributes, next);
    if (found == kNoNode || (found != next && !equal(found))) {
      found = by_content_.FindOrAdd(absl::HashOf(outline, entry.attributes), next, equal);
    }
    if (found == next) entries_.push_back(std::move(entry));
    return entries_[found].node;
  }

  const G& graph_;
  absl::Span<const NodeId> survivors_;
  absl::Span<const NodeFacts> facts_;
  std::vector<NodeId> first_reader_;  // For each node, the first reader whose highest-numbered input it is.
  std::vector<Progress> progress_;
  IdTable outlines_;    // The first node with each hash of op and inputs.
  IdTable by_sketch_;   // Indexes `entries_`.
  IdTable by_content_;  // Likewise.
  std::deque<Entry> entries_;
};

}  // namespace xjit::detail
