// The nodes that must share a device, and the device that each such group asks for.
#pragma once

#include <xjit/graph/detail/disjoint_sets.h>
#include <xjit/graph/encapsulate/clusters.h>
#include <xjit/graph/encapsulate/placement.h>
#include <xjit/graph/graph.h>
#include <xjit/graph/placement_traits.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace xjit::detail {

/// Each group contains the one that Placer will form, whichever of its nodes end up in clusters. So if a group's
/// requests merge, Placer's do too.
template <class Device>
class DeviceGroups {
 public:
  /// Stands for a device. Equal devices mostly have equal numbers, which saves merging them.
  using Id = std::uint32_t;
  static constexpr Id kAnywhere = 0, kNowhere = 1;

  template <Graph G, class Rules>
  DeviceGroups(const G& graph, const Rules& rules, const Clusters& given)
      : groups_(GraphTraits<G>::NodeCount(graph)), ids_(GraphTraits<G>::NodeCount(graph)), strays_(ids_.size()) {
    for (NodeId node = 0; node < ids_.size(); ++node) ids_[node] = Intern(detail::RequestOf(rules, node));
    const std::vector<Id> own = ids_;
    for (NodeId node = 0; node < own.size(); ++node) {
      if (given.Has(node)) Join(node, given.Leader(node));
      for (const Value input : GraphTraits<G>::Inputs(graph, node)) {
        const NodeId variable = rules.variable(input);
        if (variable == kNoNode) continue;
        // Placer ignores a user outside the clusters that conflicts with the variable itself.
        if (!given.Has(node) && Merge(own[node], own[variable]) == kNowhere) {
          strays_[node] = true;
        } else {
          Join(node, variable);
        }
      }
    }
    for (const auto& [a, b] : rules.colocated) Join(a, b);
  }

  bool Placeable(NodeId node) { return !strays_[node] && Of(node) != kNowhere; }
  Id Of(NodeId node) { return ids_[groups_.Root(node)]; }
  /// Requires: it is not kNowhere.
  std::optional<Device> Get(Id id) const { return id == kAnywhere ? std::nullopt : std::optional(devices_[id - 2]); }

  Id Merge(Id a, Id b) {
    if (a == kNowhere || b == kNowhere) return kNowhere;
    if (a == b || a == kAnywhere || b == kAnywhere) return std::max(a, b);
    std::optional<Device> both = PlacementTraits<Device>::Merge(devices_[a - 2], devices_[b - 2]);
    if (!both) return kNowhere;
    return *both == devices_[a - 2] ? a : *both == devices_[b - 2] ? b : Intern(std::move(both));
  }

  void Join(NodeId a, NodeId b) {
    const Id both = Merge(Of(a), Of(b));
    groups_.Join(a, b);
    ids_[groups_.Root(a)] = both;
  }

 private:
  /// A device type need not have a hash, so only the latest few are searched.
  Id Intern(std::optional<Device> device) {
    constexpr std::size_t kSearched = 16;
    if (!device) return kAnywhere;
    for (std::size_t i = devices_.size() - std::min(devices_.size(), kSearched); i < devices_.size(); ++i) {
      if (devices_[i] == *device) return i + 2;
    }
    devices_.push_back(*std::move(device));
    return devices_.size() + 1;
  }

  DisjointSets groups_;
  std::vector<Id> ids_;  // By root.
  std::vector<bool> strays_;
  std::vector<Device> devices_;
};

}  // namespace xjit::detail
