// The nesting of a graph's regions, read once from its optional traits.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/status/statusor.h>
#include <absl/types/span.h>
#include <xjit/graph/detail/node_lists.h>
#include <xjit/graph/graph.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <utility>
#include <vector>

namespace xjit::detail {

/// Regions are renumbered from 0. A graph without the traits is one region, and costs no memory here.
class Regions {
 public:
  static constexpr std::uint32_t kMaxDepth = 1000;

  /// Errors: kDanglingInput for an owner that is no node, kCycle for a region inside itself, kTooLarge.
  template <Graph G>
  static absl::StatusOr<Regions> Find(const G& graph) {
    using Traits = GraphTraits<G>;
    constexpr bool kHasRegion = requires { &Traits::Region; } || requires { Traits::Region(graph, NodeId{}); };
    constexpr bool kHasOwner = requires { &Traits::Owner; } || requires { Traits::Owner(graph, RegionId{}); };
    static_assert(kHasRegion == kHasOwner, "GraphTraits must have both Region and Owner, or neither");
    Regions regions;
    if constexpr (kHasRegion) {
      if (absl::Status status = regions.Read(graph); !status.ok()) return status;
    }
    return regions;
  }

  bool flat() const { return of_.empty(); }
  std::size_t size() const { return regions_.size(); }
  RegionId Of(NodeId node) const { return flat() ? 0 : of_[node]; }
  /// The node that holds the region that `node` is in, or kNoNode.
  NodeId OwnerOf(NodeId node) const { return flat() ? kNoNode : regions_[of_[node]].owner; }
  /// The nodes of all regions that `owner` holds.
  absl::Span<const NodeId> HeldBy(NodeId owner) const { return flat() ? absl::Span<const NodeId>() : held_[owner]; }
  /// Every node, each region's in the order of their numbers, and an owner right after what it holds. Empty if flat.
  const std::vector<NodeId>& program_order() const { return program_order_; }

  /// Calls `find(region, before)` for the regions whose values `node` can use, from its own outward, and returns the
  /// first result that is a node. In each, only nodes numbered below `before` have run.
  template <class FindIn>
  NodeId SearchOutward(NodeId node, FindIn find) const {
    for (NodeId before = kNoNode;; node = before = OwnerOf(node)) {
      const NodeId found = find(Of(node), before);
      if (found != kNoNode || OwnerOf(node) == kNoNode || regions_[Of(node)].isolated) return found;
    }
  }

  /// Whether `node` can be replaced by `other`, as far as regions go.
  bool Sees(NodeId node, NodeId other) const {
    const auto find = [&](RegionId region, NodeId before) {
      return region == Of(other) && other < before ? other : kNoNode;
    };
    return SearchOutward(node, find) == other;
  }

 private:
  struct Region {
    NodeId owner;
    bool isolated;
  };

  template <Graph G>
  absl::Status Read(const G& graph) {
    using Traits = GraphTraits<G>;
    const std::size_t count = Traits::NodeCount(graph);
    absl::flat_hash_map<RegionId, RegionId> renumbered;
    for (NodeId node = 0; node < count; ++node) {
      const RegionId given = Traits::Region(graph, node);
      const auto [entry, added] = renumbered.try_emplace(given, regions_.size());
      of_.push_back(entry->second);
      if (!added) continue;
      Region& region = regions_.emplace_back(Region{static_cast<NodeId>(Traits::Owner(graph, given)), false});
      if constexpr (requires { &Traits::IsIsolated; } || requires { Traits::IsIsolated(graph, given); }) {
        region.isolated = Traits::IsIsolated(graph, given);
      }
      if (region.owner != kNoNode && region.owner >= count) {
        return detail::GraphFailure(GraphError::kDanglingInput, "the owner of region ", given, " is node ",
                                    region.owner, ", but the graph has ", count, " nodes");
      }
    }
    held_ = NodeLists(count + 1, [&](auto add) {  // The last list is the outermost nodes.
      for (NodeId node = 0; node < count; ++node) add(std::min<std::size_t>(OwnerOf(node), count), node);
    });
    return Order(graph);
  }

  template <Graph G>
  absl::Status Order(const G& graph) {
    std::vector<bool> ordered(of_.size());
    std::vector<absl::Span<const NodeId>> unfinished = {held_[of_.size()]};  // The rest of each open list.
    while (unfinished.size() > 1 || !unfinished.back().empty()) {
      if (unfinished.back().empty()) {
        unfinished.pop_back();
        program_order_.push_back(unfinished.back().front());
        ordered[program_order_.back()] = true;
        unfinished.back().remove_prefix(1);
      } else if (unfinished.size() <= kMaxDepth + 1) {
        unfinished.push_back(held_[unfinished.back().front()]);
      } else {
        return detail::GraphFailure(GraphError::kTooLarge, detail::NodeName(graph, unfinished.back().front()),
                                    " is nested in more than ", kMaxDepth, " regions");
      }
    }
    const auto unreached = std::find(ordered.begin(), ordered.end(), false);
    if (unreached == ordered.end()) return absl::OkStatus();
    return detail::GraphFailure(GraphError::kCycle, "the regions around ",
                                detail::NodeName(graph, unreached - ordered.begin()),
                                " hold each other; the Owner of an outermost region is kNoNode");
  }

  std::vector<RegionId> of_;
  std::vector<Region> regions_;
  NodeLists held_;
  std::vector<NodeId> program_order_;
};

/// Buffers cross a region's border without an edge: into its arguments, which are its impure nodes without inputs, and
/// out to its owner's results, or around to its arguments in a loop. Which goes where is unknown, so any may.
class RegionBorders {
 public:
  explicit RegionBorders(const Regions& regions) : regions_(regions) {}

  template <Graph G, class Rules>
  static bool IsArgument(const G& graph, const Rules& rules, const Regions& regions, NodeId node) {
    if (regions.OwnerOf(node) == kNoNode || rules.pure(node)) return false;
    auto&& inputs = GraphTraits<G>::Inputs(graph, node);
    return std::ranges::begin(inputs) == std::ranges::end(inputs);
  }

  /// Visits the values that an output of `node` may be, leaving out those that an earlier call has visited.
  template <Graph G, class Rules, class Visit>
  void ForEachSource(const G& graph, const Rules& rules, NodeId node, Visit visit) {
    const auto visit_inputs = [&](NodeId reader) {
      for (const Value input : GraphTraits<G>::Inputs(graph, reader)) visit(input);
    };
    const auto cross = [&](NodeId owner) {
      if (regions_.HeldBy(owner).empty() || !crossed_.insert(owner).second) return;
      visit_inputs(owner);
      for (const NodeId held : regions_.HeldBy(owner)) {
        visit(Value{held});
        visit_inputs(held);
      }
    };
    cross(node);
    if (IsArgument(graph, rules, regions_, node)) cross(regions_.OwnerOf(node));
  }

 private:
  const Regions& regions_;
  absl::flat_hash_set<NodeId> crossed_;
};

}  // namespace xjit::detail
