// Growing clusters in linear time, without ever searching for a cycle.
//
// A sweep takes the parts of a graph in topological order and gives each the lowest level that it can have. Parts that
// may be clustered have odd levels, and the others even ones. A part joins all the parts of its level that it waits
// for or, if it cannot, goes up a level. So every edge into or out of a cluster climbs, and there is no cycle.
//
// That leaves constants and reads at the bottom, away from their users. The next sweep therefore runs backward over
// what the last one joined, and so on until one joins nothing.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/inlined_vector.h>
#include <absl/types/span.h>
#include <xjit/graph/cluster/device_groups.h>
#include <xjit/graph/detail/disjoint_sets.h>
#include <xjit/graph/detail/node_lists.h>
#include <xjit/graph/graph.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

namespace xjit::detail {

/// Some nodes that will share a cluster, or one node that stays outside.
struct Part {
  NodeId member = kNoNode;    ///< Any one, or kNoNode if it stays outside.
  std::uint32_t context = 0;  ///< Equal for equal loop, condition and region.
  std::uint32_t scope = 0;    ///< 0 for none.
  std::uint32_t size = 1;
  bool reads = false, writes = false;

  bool outside() const { return member == kNoNode; }
};

template <class Device>
class Sweeper {
 public:
  /// `parts` are in topological order, and `waits_for` numbers them by it.
  Sweeper(std::vector<Part> parts, NodeLists waits_for, DeviceGroups<Device>& devices, std::size_t max_size)
      : parts_(std::move(parts)),
        before_(std::move(waits_for)),
        devices_(devices),
        max_size_(max_size),
        final_part_(parts_.size()) {
    std::iota(final_part_.begin(), final_part_.end(), NodeId{0});
  }

  struct Result {
    std::vector<Part> parts;      ///< In topological order.
    std::vector<NodeId> part_of;  ///< For each part that was given.
  };

  Result Run(bool join_unconnected) && {
    Sweep(false);
    for (int sweeps = 1; Sweep(false) && sweeps < kMaxSweeps;) ++sweeps;
    if (join_unconnected) Sweep(true);
    if (backward_) {
      std::ranges::reverse(parts_);
      for (NodeId& part : final_part_) part = parts_.size() - 1 - part;
    }
    return {std::move(parts_), std::move(final_part_)};
  }

 private:
  static constexpr int kMaxSweeps = 8;
  static constexpr std::size_t kMaxOpenClusters = 8;  // That an unconnected part tries, for its level and context.

  /// Returns whether it joined anything.
  bool Sweep(bool join_unconnected) {
    const std::size_t count = parts_.size();
    DisjointSets sets(count);
    std::vector<std::uint32_t> level(count);
    // A cluster reads first and writes last, so within it no read may follow a write. Backward, the two trade places.
    std::vector<bool> follows_write(count);
    std::vector<NodeId> seen_by(count, kNoNode), roots;
    for (NodeId id = 0; id < count; ++id) {
      const Part part = parts_[id];
      std::uint32_t highest = 0;
      for (const NodeId earlier : before_[id]) highest = std::max(highest, level[earlier]);
      level[id] = part.outside() ? highest + highest % 2 : highest | 1;
      if (part.outside()) continue;

      roots.assign(1, id);
      bool written = false;
      for (const NodeId earlier : before_[id]) {
        if (level[earlier] != level[id]) continue;
        written |= follows_write[earlier];
        if (const NodeId root = sets.Root(earlier); std::exchange(seen_by[root], id) != id) roots.push_back(root);
      }
      const bool joins = !(written && (backward_ ? part.writes : part.reads)) && TryJoin(roots, sets);
      if (!joins) level[id] += 2;
      follows_write[id] = (joins && written) || (backward_ ? part.reads : part.writes);
    }
    if (join_unconnected) JoinWithinLevels(level, sets);
    ContractAndReverse(level, sets);
    return parts_.size() < count;
  }

  /// Makes one part of `roots`, if every rule allows it.
  bool TryJoin(absl::Span<const NodeId> roots, DisjointSets& sets) {
    Part all = parts_[roots[0]];
    auto device = devices_.Of(all.member);
    for (const NodeId root : roots.subspan(1)) {
      const Part& part = parts_[root];
      if (part.context != all.context || (part.scope != all.scope && part.scope != 0 && all.scope != 0)) return false;
      all.scope = std::max(all.scope, part.scope);
      all.size += part.size;
      all.reads |= part.reads;
      all.writes |= part.writes;
      device = devices_.Merge(device, devices_.Of(part.member));
    }
    if (all.size > max_size_ || device == DeviceGroups<Device>::kNowhere) return false;
    for (const NodeId root : roots.subspan(1)) {
      devices_.Join(all.member, parts_[root].member);
      sets.Join(roots[0], root);
    }
    parts_[sets.Root(roots[0])] = all;
    return true;
  }

  /// No path joins two clusters of one level.
  void JoinWithinLevels(const std::vector<std::uint32_t>& level, DisjointSets& sets) {
    absl::flat_hash_map<std::pair<std::uint32_t, std::uint32_t>, absl::InlinedVector<NodeId, kMaxOpenClusters>> open;
    for (NodeId id = 0; id < parts_.size(); ++id) {
      if (parts_[id].outside() || sets.Root(id) != id) continue;
      auto& others = open[{level[id], parts_[id].context}];
      if (std::ranges::any_of(others, [&](NodeId other) { return TryJoin({other, id}, sets); })) continue;
      if (others.size() == kMaxOpenClusters) others.erase(others.begin());
      others.push_back(id);
    }
  }

  void ContractAndReverse(const std::vector<std::uint32_t>& level, DisjointSets& sets) {
    const std::size_t count = parts_.size();
    const NodeLists by_level(count == 0 ? 0 : std::ranges::max(level) + 1, [&](auto add) {
      for (NodeId id = count; id-- > 0;) {
        if (sets.Root(id) == id) add(level[id], id);
      }
    });
    std::vector<Part> parts;
    std::vector<NodeId> renumbered(count);
    for (std::size_t at = by_level.size(); at-- > 0;) {
      for (const NodeId root : by_level[at]) {
        renumbered[root] = parts.size();
        parts.push_back(parts_[root]);
      }
    }
    for (NodeId id = 0; id < count; ++id) renumbered[id] = renumbered[sets.Root(id)];
    before_ = NodeLists(parts.size(), [&](auto add) {
      for (NodeId id = 0; id < count; ++id) {
        for (const NodeId earlier : before_[id]) {
          if (renumbered[earlier] != renumbered[id]) add(renumbered[earlier], renumbered[id]);
        }
      }
    });
    for (NodeId& part : final_part_) part = renumbered[part];
    parts_ = std::move(parts);
    backward_ = !backward_;
  }

  std::vector<Part> parts_;
  NodeLists before_;  // By part: those that the sweep must take first.
  bool backward_ = false;
  DeviceGroups<Device>& devices_;
  std::size_t max_size_;
  std::vector<NodeId> final_part_;
};

}  // namespace xjit::detail
