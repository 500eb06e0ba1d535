// Which fetches need each node. A session runs only what its fetches need, and a launch runs all of its members. So a
// launch that held both the loss and the update would train whenever the loss is fetched.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/types/span.h>
#include <xjit/graph/graph.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <numeric>
#include <utility>
#include <vector>

namespace xjit::detail::tf {

/// Sets of fetches. Those with one number are equal. Large ones may be equal with two, which only parts clusters.
class FetchSets {
 public:
  using Id = std::uint32_t;
  static constexpr Id kEmpty = 0;

  /// The set of one new fetch.
  Id Add() {
    sets_.push_back({static_cast<Id>(sets_.size())});
    return sets_.size() - 1;
  }

  Id Union(Id a, Id b) {
    if (a == b || a == kEmpty || b == kEmpty) return std::max(a, b);
    const auto [known, added] = unions_.try_emplace(std::pair(std::min(a, b), std::max(a, b)));
    if (!added) return known->second;
    std::vector<Id> both;
    std::ranges::set_union(sets_[a], sets_[b], std::back_inserter(both));
    if (both.size() > kMaxSize) return known->second = Add();
    const auto [entry, is_new] = ids_.try_emplace(both, sets_.size());
    if (is_new) sets_.push_back(std::move(both));
    return known->second = entry->second;
  }

 private:
  static constexpr std::size_t kMaxSize = 64;

  std::vector<std::vector<Id>> sets_ = {{}};
  absl::flat_hash_map<std::vector<Id>, Id> ids_;
  absl::flat_hash_map<std::pair<Id, Id>, Id> unions_;
};

/// Adds to each node's set those of the nodes that need it. `order` is topological, back edges aside.
template <Graph G>
void SpreadDemand(const G& graph, absl::Span<const NodeId> order, FetchSets& sets, std::vector<FetchSets::Id>& demand) {
  constexpr int kMaxPasses = 32;  // Each crosses one more back edge.
  for (int pass = 0; pass < kMaxPasses; ++pass) {
    bool again = false;
    for (auto node = order.rbegin(); node != order.rend(); ++node) {
      detail::ForEachPredecessor(graph, *node, [&](NodeId input) {
        const FetchSets::Id more = sets.Union(demand[input], demand[*node]);
        if (std::exchange(demand[input], more) != more) again |= detail::IsBackEdge(graph, input, *node);
      });
    }
    if (!again) return;
  }
  for (FetchSets::Id& own : demand) own = sets.Add();
}

}  // namespace xjit::detail::tf
