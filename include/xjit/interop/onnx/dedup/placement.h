// Where the nodes of an ONNX model are once a dedup plan is applied.
#pragma once

#include <xjit/graph/dedup_plan.h>
#include <xjit/interop/onnx/graph.h>

#include <cstdint>
#include <limits>
#include <utility>
#include <vector>

namespace xjit::detail::onnx {

inline constexpr std::uint32_t kGone = std::numeric_limits<std::uint32_t>::max();

/// Requires: both have the same root.
template <class Model>
std::uint32_t NearestCommonScope(const IndexedModel<Model>& index, std::uint32_t a, std::uint32_t b) {
  while (a != b) {
    if (index.scopes()[a].depth < index.scopes()[b].depth) std::swap(a, b);
    a = index.parent(a);
  }
  return a;
}

/// For each node its scope, or kGone if it, or a node that holds it, is removed. A survivor is in the nearest scope
/// around all the twins that it replaces, which moves only constants.
template <class Model>
std::vector<std::uint32_t> PlaceNodes(const IndexedModel<Model>& index, const DedupPlan& plan) {
  std::vector<std::uint32_t> places(index.nodes().size(), kGone);
  std::vector<bool> gone(index.scopes().size());
  for (std::uint32_t s = 0; s < index.scopes().size(); ++s) {
    const auto& scope = index.scopes()[s];
    gone[s] = scope.holder != kNoNode && (plan.removed(scope.holder) || gone[index.parent(s)]);
    for (NodeId node = scope.begin; !gone[s] && node < scope.end; ++node) {
      std::uint32_t& place = places[plan.survivor(node)];
      place = place == kGone ? s : onnx::NearestCommonScope(index, place, s);
    }
  }
  return places;
}

}  // namespace xjit::detail::onnx
