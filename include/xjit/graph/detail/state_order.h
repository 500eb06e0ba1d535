// The order of reads and writes that a program gives without an edge.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/types/span.h>
#include <xjit/core/detail/algorithm.h>
#include <xjit/graph/detail/regions.h>
#include <xjit/graph/effect.h>
#include <xjit/graph/encapsulation_rules.h>
#include <xjit/graph/graph.h>

#include <concepts>
#include <cstddef>
#include <utility>
#include <vector>

namespace xjit::detail {

/// `node` runs after `awaited`.
struct Wait {
  NodeId node, awaited;
};

/// By node. The owner of a region may do whatever the nodes in it do.
template <Graph G, class Rules>
std::vector<Effect> FindEffects(const G& graph, const Rules& rules, const Regions& regions) {
  std::vector<Effect> effects(GraphTraits<G>::NodeCount(graph));
  if constexpr (std::same_as<decltype(rules.effect), UpdatesItsHandles>) {
    std::vector<NodeId> give_handles;
    for (NodeId node = 0; node < effects.size(); ++node) {
      for (const Value input : GraphTraits<G>::Inputs(graph, node)) {
        if (rules.variable(input) == kNoNode) continue;
        effects[node] = Effect::kUpdate;
        give_handles.push_back(input.node);
      }
    }
    for (const NodeId node : give_handles) effects[node] = Effect::kNone;
  } else {
    for (NodeId node = 0; node < effects.size(); ++node) effects[node] = rules.effect(node);
  }
  for (const NodeId node : regions.program_order()) {
    const NodeId owner = regions.OwnerOf(node);
    if (owner == kNoNode || effects[node] == Effect::kNone || effects[owner] == Effect::kInPlace) continue;
    effects[owner] = effects[node] == Effect::kInPlace ? Effect::kInPlace : Effect::kUpdate;
  }
  return effects;
}

/// Keeps the accesses to one thing in order. Those that share it may pass each other, and nothing passes one that has
/// it alone. Each access adds two waits on average, so no pairs are listed.
class AccessChain {
 public:
  void Add(NodeId node, bool alone, std::vector<Wait>& waits) {
    if (last_alone_ == node) return;
    if (last_alone_ != kNoNode) waits.push_back({node, last_alone_});
    if (!alone) return sharing_.push_back(node);
    for (const NodeId earlier : std::exchange(sharing_, {})) waits.push_back({node, earlier});
    last_alone_ = node;
  }

 private:
  NodeId last_alone_ = kNoNode;
  std::vector<NodeId> sharing_;
};

/// The waits that keep each pair of conflicting accesses as they are in `order`.
template <Graph G, class VariableOf>
std::vector<Wait> FindStateOrder(const G& graph, absl::Span<const NodeId> order, const std::vector<Effect>& effects,
                                 const Regions& regions, const VariableOf& variable_of) {
  const bool any_in_place = detail::Contains(effects, Effect::kInPlace);
  std::vector<Wait> waits;
  AccessChain buffers, all_state;
  absl::flat_hash_map<NodeId, AccessChain> variables;
  for (const NodeId node : order) {
    const Effect effect = effects[node];
    if (effect == Effect::kNone && !any_in_place) continue;
    const bool owner = !regions.HeldBy(node).empty(), touches = ReadsState(effect) || WritesState(effect);
    bool has_input = false, has_handle = false;
    for (const Value input : GraphTraits<G>::Inputs(graph, node)) {
      has_input = true;
      const NodeId variable = touches ? variable_of(input) : kNoNode;
      if (variable == kNoNode) continue;
      has_handle = true;
      variables[variable].Add(node, WritesState(effect), waits);
    }
    if (touches) all_state.Add(node, owner || !has_handle, waits);
    if (any_in_place && (has_input || owner || effect != Effect::kNone)) {
      buffers.Add(node, effect == Effect::kInPlace, waits);
    }
  }
  return waits;
}

}  // namespace xjit::detail
