// Which cluster each node is in.
#pragma once

#include <absl/hash/hash.h>
#include <absl/types/span.h>
#include <xjit/graph/detail/id_table.h>
#include <xjit/graph/detail/node_lists.h>
#include <xjit/graph/graph.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace xjit::detail {

using ClusterId = std::uint32_t;
inline constexpr ClusterId kNoCluster = kNoNode;

class Clusters {
 public:
  /// `order` holds every node, and is the order of each cluster's members.
  template <class NameOfCluster>
  Clusters(absl::Span<const NodeId> order, const NameOfCluster& name_of) : of_(order.size(), kNoCluster) {
    IdTable ids;
    for (const NodeId node : order) {
      const auto& given = name_of(node);
      const std::string_view name = given;
      if (name.empty()) continue;
      of_[node] = ids.FindOrAdd(absl::HashOf(name), size(), [&](ClusterId id) { return names_[id] == name; });
      if (of_[node] == size()) names_.emplace_back(name);
    }
    if (names_.empty()) return;
    members_ = NodeLists(size(), [&](auto add) {
      for (const NodeId node : order) {
        if (Has(node)) add(of_[node], node);
      }
    });
  }

  ClusterId size() const { return static_cast<ClusterId>(names_.size()); }
  bool Has(NodeId node) const { return of_[node] != kNoCluster; }
  ClusterId Of(NodeId node) const { return of_[node]; }
  const std::string& name(ClusterId cluster) const { return names_[cluster]; }
  absl::Span<const NodeId> members(ClusterId cluster) const { return members_[cluster]; }

  /// One node for all that become the same: the first member of its cluster, or itself.
  NodeId Leader(NodeId node) const { return Has(node) ? members(of_[node]).front() : node; }

  /// "a (in c)", or only the name of a node outside.
  template <Graph G>
  std::string Describe(const G& graph, NodeId node) const {
    const std::string own = detail::NodeName(graph, node);
    return Has(node) ? absl::StrCat(own, " (in ", name(of_[node]), ")") : own;
  }

 private:
  std::vector<ClusterId> of_;
  std::vector<std::string> names_;
  NodeLists members_;
};

}  // namespace xjit::detail
