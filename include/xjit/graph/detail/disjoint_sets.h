#pragma once

#include <xjit/graph/graph.h>

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <vector>

namespace xjit::detail {

/// Union-find over nodes. A set's root is its lowest node.
class DisjointSets {
 public:
  explicit DisjointSets(std::size_t count) : parent_(count) { std::iota(parent_.begin(), parent_.end(), NodeId{0}); }

  NodeId Root(NodeId node) {
    while (parent_[node] != node) node = parent_[node] = parent_[parent_[node]];
    return node;
  }

  void Join(NodeId a, NodeId b) {
    a = Root(a), b = Root(b);
    parent_[std::max(a, b)] = std::min(a, b);
  }

 private:
  std::vector<NodeId> parent_;
};

}  // namespace xjit::detail
