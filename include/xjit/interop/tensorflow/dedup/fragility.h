// The merges that could lead TensorFlow's own optimizer into a wrong one.
#pragma once

#include <absl/status/statusor.h>
#include <absl/strings/ascii.h>
#include <xjit/graph/detail/order.h>
#include <xjit/interop/tensorflow/calls.h>
#include <xjit/interop/tensorflow/colocation.h>
#include <xjit/interop/tensorflow/dedup/effects.h>
#include <xjit/interop/tensorflow/graph.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

namespace xjit::detail::tf {

/// TensorFlow merges any equal nodes that its registry does not call stateful, even if one is written in place or draws
/// random numbers. Writers and such unflagged ops are *fragile*: merging what they depend on could make twins that
/// TensorFlow then merges.
///
/// It folds, inlines and simplifies before it compares, so neither the op nor the place of a node tells what it may
/// come to equal. A graph with a fragile node therefore gets only the merges that TensorFlow makes by itself. The
/// exception is a node that depends on a placeholder or a stateful op on which no fragile node does.
class Fragility {
 public:
  /// Errors: kCycle.
  template <class GraphDef>
  static absl::StatusOr<Fragility> Find(const IndexedGraph<GraphDef>& graph, const Effects<GraphDef>& effects,
                                        const Colocation& colocation) {
    Fragility found;
    const std::vector<NodeId> fragile = FragileNodes(graph, effects);
    if (fragile.empty()) return found;
    const absl::StatusOr<std::vector<NodeId>> order = detail::TopologicalOrder(graph);
    if (!order.ok()) return order.status();

    found.example_ = fragile.front();
    found.limits_.resize(graph.size(), Limit::kNone);
    const std::vector<bool> upstream = Upstream(graph, effects, fragile);
    const std::vector<bool> skipped = SkippedByGrappler(graph, effects);
    for (const NodeId node : *order) {
      if (graph.scope(node) == 0 && !upstream[node] && found.Unrelated(graph, effects, node)) continue;
      // TensorFlow expands each call and loop by itself, and may fuse a skipped node but not its twin.
      const bool held = graph.IsCaller(node) || (skipped[node] && !graph.inputs(node).empty());
      found.limits_[node] = held ? Limit::kHeld : Limit::kExact;
    }
    // Merging the targets of two `_class` attributes would make those equal.
    for (const Colocation::Entry& entry : colocation.entries()) {
      if (entry.target != kNoNode && found.Exact(entry.node)) found.limits_[entry.target] = Limit::kHeld;
    }
    return found;
  }

  /// The node may merge only with one that TensorFlow also takes for equal.
  bool Exact(NodeId node) const { return !limits_.empty() && limits_[node] != Limit::kNone; }
  /// TensorFlow might not merge it even then.
  bool Held(NodeId node) const { return !limits_.empty() && limits_[node] == Limit::kHeld; }
  /// A fragile node, or kNoNode.
  NodeId example() const { return example_; }

 private:
  enum class Limit : std::uint8_t { kNone, kExact, kHeld };

  template <class GraphDef>
  static std::vector<NodeId> FragileNodes(const IndexedGraph<GraphDef>& graph, const Effects<GraphDef>& effects) {
    std::vector<NodeId> fragile;
    std::vector<std::size_t> count(graph.ops().size());
    for (NodeId node = 0; node < graph.size(); ++node) {
      if (!effects.IsWriter(graph, node) && !effects.SeemsPure(node)) continue;
      fragile.push_back(node);
      ++count[graph.op_index(node)];
    }
    // The only node of its op has no twin to be confused with, unless its function is inlined twice.
    std::erase_if(fragile, [&](NodeId node) {
      return !effects.IsWriter(graph, node) && count[graph.op_index(node)] == 1 && graph.scope(node) == 0;
    });
    return fragile;
  }

  /// `waiting`, and all that `expand(node, visit)` leads to from there.
  template <class Expand>
  static std::vector<bool> Closure(std::size_t size, std::vector<NodeId> waiting, Expand expand) {
    std::vector<bool> reached(size);
    while (!waiting.empty()) {
      const NodeId node = waiting.back();
      waiting.pop_back();
      if (reached[node]) continue;
      reached[node] = true;
      expand(node, [&](NodeId next) { waiting.push_back(next); });
    }
    return reached;
  }

  /// Includes every node outside functions on which a fragile node, or a buffer that it writes, may depend.
  template <class GraphDef>
  static std::vector<bool> Upstream(const IndexedGraph<GraphDef>& graph, const Effects<GraphDef>& effects,
                                    std::vector<NodeId> roots) {
    const bool in_function = graph.scope(roots.back()) != 0;
    for (NodeId node = 0; node < graph.scopes()[0].end; ++node) {
      const bool stores = effects.any_writer() && effects.TouchesStore(node) && !graph.inputs(node).empty();
      if (stores || (in_function && graph.IsCaller(node))) roots.push_back(node);
    }
    return Closure(graph.size(), std::move(roots),
                   [&](NodeId node, auto visit) { detail::ForEachPredecessor(graph, node, visit); });
  }

  /// Grappler's first round of merges leaves out what feeds an in-place op, back to an op that always allocates.
  template <class GraphDef>
  static std::vector<bool> SkippedByGrappler(const IndexedGraph<GraphDef>& graph, const Effects<GraphDef>& effects) {
    std::vector<bool> named_in_place;
    for (const Op& op : graph.ops()) {
      const bool named = absl::AsciiStrToLower(detail::AbslView(op.name)).find("inplace") != std::string::npos;
      named_in_place.push_back(named && op.function == 0);
    }
    std::vector<NodeId> writers;
    for (NodeId node = 0; node < graph.size(); ++node) {
      if (named_in_place[graph.op_index(node)] || graph.Has(node, kInPlace)) writers.push_back(node);
    }
    // It runs after inlining, so the search enters and leaves each function, once.
    std::vector<bool> entered(graph.scopes().size()), left(graph.scopes().size());
    return Closure(graph.size(), std::move(writers), [&](NodeId node, auto visit) {
      if ((graph.op(node).flags & kAllocates) != 0) return;
      detail::ForEachPredecessor(graph, node, visit);
      if (const std::uint32_t f = graph.scope(node); graph.op(node).kind == OpKind::kParameter && !left[f]) {
        left[f] = true;
        std::ranges::for_each(effects.callers(f), visit);
      }
      if (!graph.IsCaller(node)) return;
      for (const std::uint32_t f : tf::CalleesOf(graph, node)) {
        if (entered[f]) continue;
        entered[f] = true;
        for (NodeId result = graph.scopes()[f].results; result < graph.scopes()[f].end; ++result) visit(result);
      }
    });
  }

  /// Whether the node depends on a placeholder or a stateful op that no fragile node depends on. No optimization can
  /// then make it equal to a node upstream of one. Requires: it is not upstream itself, and its inputs have their
  /// limits.
  template <class GraphDef>
  bool Unrelated(const IndexedGraph<GraphDef>& graph, const Effects<GraphDef>& effects, NodeId node) const {
    const Op& op = graph.op(node);
    if (op.kind != OpKind::kPlain || graph.IsCaller(node)) return false;  // An output may not depend on every input.
    if (graph.inputs(node).empty()) return !effects.Pure(node) && !effects.SeemsPure(node);
    return std::ranges::any_of(graph.inputs(node), [&](Value input) { return !Exact(input.node); });
  }

  std::vector<Limit> limits_;  // By node; empty if none is fragile.
  NodeId example_ = kNoNode;
};

}  // namespace xjit::detail::tf
