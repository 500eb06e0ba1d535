// Adjacency lists in compressed form.
#pragma once

#include <absl/types/span.h>
#include <xjit/graph/graph.h>

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <vector>

namespace xjit::detail {

/// Many lists of nodes, in two allocations.
class NodeLists {
 public:
  NodeLists() = default;

  /// Calls `fill(add)` twice; `add(list, node)` appends to one of `count` lists.
  template <class Fill>
  NodeLists(std::size_t count, Fill fill) : starts_(count + 2) {
    fill([&](std::size_t list, NodeId) { ++starts_[list + 2]; });
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    nodes_.resize(starts_.back());
    fill([&](std::size_t list, NodeId node) { nodes_[starts_[list + 1]++] = node; });
  }

  std::size_t size() const { return starts_.size() - 2; }
  absl::Span<const NodeId> operator[](std::size_t list) const {
    return {nodes_.data() + starts_[list], starts_[list + 1] - starts_[list]};
  }

  template <class Key>
  void SortEach(Key key) {
    for (std::size_t list = 0; list < size(); ++list) {
      if (starts_[list + 1] - starts_[list] < 2) continue;
      std::ranges::sort(nodes_.begin() + starts_[list], nodes_.begin() + starts_[list + 1], {}, key);
    }
  }

 private:
  std::vector<std::size_t> starts_;
  std::vector<NodeId> nodes_;
};

}  // namespace xjit::detail
