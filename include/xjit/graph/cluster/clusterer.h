// From a graph and its rules to the parts that the sweeps join, and from those to named clusters.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/status/statusor.h>
#include <xjit/graph/cluster/clustering.h>
#include <xjit/graph/cluster/device_groups.h>
#include <xjit/graph/cluster/exclusion.h>
#include <xjit/graph/cluster/sweep.h>
#include <xjit/graph/detail/dependences.h>
#include <xjit/graph/encapsulate/contraction.h>
#include <xjit/graph/encapsulate/enclosure.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

namespace xjit::detail {

/// FNV-1a. Unlike Abseil's hash, it is the same in every process.
constexpr std::uint64_t StableHash(std::string_view text) {
  std::uint64_t hash = 0xCBF29CE484222325;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001B3;
  return hash;
}

template <Graph G, class Rules>
class Clusterer {
 public:
  using Device = typename Rules::Device;

  Clusterer(const G& graph, const Rules& rules, Dependences dependences)
      : graph_(graph),
        rules_(rules),
        dependences_(std::move(dependences)),
        count_(dependences_.order.size()),
        given_(dependences_.order, rules.cluster),
        devices_(graph, rules, given_),
        exclusions_(detail::FindExclusions(graph, rules, dependences_, given_, devices_)) {}

  /// Errors: kCycle, or kReentered for a given cluster.
  absl::StatusOr<Clustering> Run() && {
    detail::FindEnclosures(graph_, given_, rules_.control_flow, {}, dependences_.deadness);
    WaitGraph waits = dependences_.Contract(graph_, [&](NodeId node) { return given_.Leader(node); });
    const absl::StatusOr<std::vector<NodeId>> order = OrderByName(waits);
    if (!order.ok()) return order.status();

    std::vector<NodeId> place(order->size());
    for (NodeId at = 0; at < place.size(); ++at) place[(*order)[at]] = at;
    NodeLists waits_by_place(place.size(), [&](auto add) {
      for (NodeId at = 0; at < place.size(); ++at) {
        for (const NodeId awaited : waits.waits_for[(*order)[at]]) add(at, place[awaited]);
      }
    });
    const auto [parts, part_of] =
        Sweeper(PartsOf(*order), std::move(waits_by_place), devices_, rules_.max_size).Run(rules_.join_unconnected);

    std::vector<double> worth(parts.size());
    for (NodeId at = 0; at < place.size(); ++at) {
      if (IsCandidate((*order)[at])) worth[part_of[at]] += rules_.cost((*order)[at]);
    }
    const std::vector<std::string> names = Name(parts, worth);
    for (NodeId node = 0; node < count_; ++node) {
      if (IsCandidate(node) && names[part_of[place[node]]].empty()) exclusions_[node] = Exclusion::kNotWorthIt;
    }
    Clusters clusters(dependences_.order, [&](NodeId node) -> const std::string& {
      return given_.Has(node) ? given_.name(given_.Of(node)) : names[part_of[place[node]]];
    });
    return Finish(std::move(clusters), std::move(waits),
                  [&](NodeId member) { return scopes_[parts[part_of[place[member]]].scope]; });
  }

 private:
  static constexpr std::string_view kStem = "cluster_";

  bool IsCandidate(NodeId node) const {
    return node < count_ && exclusions_[node] == Exclusion::kNone && !given_.Has(node);
  }

  /// A topological order that depends on the nodes' names and not on their numbers: depth first from the nodes that
  /// nothing waits for, with every choice made by a hash of the name. Also notes the names that a cluster must avoid.
  absl::StatusOr<std::vector<NodeId>> OrderByName(WaitGraph& waits) {
    std::vector<std::uint64_t> hashes(waits.waits_for.size());
    const auto note = [&](NodeId node, std::string_view name) {
      hashes[node] = StableHash(name);
      if (name.starts_with(kStem)) taken_.emplace(name);
    };
    for (NodeId node = 0; node < count_; ++node) note(node, GraphTraits<G>::Name(graph_, node));
    for (ClusterId cluster = 0; cluster < given_.size(); ++cluster) {
      note(given_.members(cluster).front(), given_.name(cluster));
    }
    for (NodeId loop = count_; loop < hashes.size(); ++loop) {
      for (const NodeId enter : waits.waits_for[loop]) hashes[loop] -= hashes[enter];
    }
    const auto key = [&](NodeId node) { return std::pair(hashes[node], node); };
    waits.waits_for.SortEach(key);

    std::vector<bool> awaited(hashes.size());
    for (NodeId node = 0; node < hashes.size(); ++node) {
      for (const NodeId earlier : waits.waits_for[node]) awaited[earlier] = true;
    }
    std::vector<NodeId> preferred(hashes.size());
    std::iota(preferred.begin(), preferred.end(), NodeId{0});
    const auto rest = std::partition(preferred.begin(), preferred.end(), [&](NodeId node) { return !awaited[node]; });
    std::ranges::sort(preferred.begin(), rest, {}, key);
    return detail::TopologicalOrder(waits, preferred, [&](const std::vector<NodeId>& cycle) {
      return detail::RefuseCycle(graph_, given_, dependences_, cycle);
    });
  }

  std::vector<Part> PartsOf(const std::vector<NodeId>& order) {
    absl::flat_hash_map<std::tuple<Deadness::LoopId, Conditions::Id, RegionId>, std::uint32_t> contexts;
    absl::flat_hash_map<std::string, std::uint32_t> scope_ids = {{"", 0}};
    std::vector<Part> parts(order.size());
    std::uint32_t scope = 0;
    for (std::size_t at = 0; at < order.size(); ++at) {
      const NodeId node = order[at];
      if (!IsCandidate(node)) continue;
      const auto& given_scope = rules_.scope(node);
      if (const std::string_view name = given_scope; name != scopes_[scope]) {
        scope = scope_ids.try_emplace(detail::AbslView(name), scopes_.size()).first->second;
        if (scope == scopes_.size()) scopes_.emplace_back(name);
      }
      const Deadness::When when = dependences_.deadness.Before(node);
      const std::tuple context(when.loop, when.condition, dependences_.regions.Of(node));
      parts[at] = {.member = node,
                   .context = contexts.try_emplace(context, contexts.size()).first->second,
                   .scope = scope,
                   .reads = ReadsState(dependences_.effects[node]),
                   .writes = WritesState(dependences_.effects[node])};
    }
    return parts;
  }

  /// By part; empty for one that is no cluster.
  std::vector<std::string> Name(const std::vector<Part>& parts, const std::vector<double>& worth) const {
    std::vector<std::string> names(parts.size());
    std::size_t number = 0;
    for (std::size_t part = 0; part < parts.size(); ++part) {
      if (parts[part].outside() || worth[part] < rules_.min_worth) continue;
      do names[part] = detail::Cat(kStem, number++);
      while (taken_.contains(names[part]));
    }
    return names;
  }

  template <class ScopeOf>
  Clustering Finish(Clusters clusters, WaitGraph waits, ScopeOf scope_of) {
    std::vector<ClusterFacts> facts(clusters.size(), ClusterFacts{.given = true});
    std::vector<std::optional<Device>> devices(clusters.size());
    for (ClusterId cluster = 0; cluster < clusters.size(); ++cluster) {
      const NodeId member = clusters.members(cluster).front();
      if (given_.Has(member)) continue;
      facts[cluster] = {false, dependences_.deadness.Before(member), dependences_.regions.Of(member), scope_of(member)};
      devices[cluster] = devices_.Get(devices_.Of(member));
    }
    auto conflict = [devices = std::move(devices)](ClusterId a, ClusterId b) {
      using Traits = PlacementTraits<Device>;
      std::optional<std::pair<std::string, std::string>> names;
      if (devices[a] && devices[b] && !Traits::Merge(*devices[a], *devices[b])) {
        names.emplace(Traits::ToString(*devices[a]), Traits::ToString(*devices[b]));
      }
      return names;
    };
    return {GraphStamp(graph_),
            std::move(clusters),
            std::move(facts),
            std::move(exclusions_),
            std::move(dependences_.effects),
            std::move(waits.waits_for),
            rules_.max_size,
            std::move(conflict)};
  }

  const G& graph_;
  const Rules& rules_;
  Dependences dependences_;
  std::size_t count_;
  Clusters given_;
  DeviceGroups<Device> devices_;
  std::vector<Exclusion> exclusions_;
  std::vector<std::string> scopes_ = {""};
  absl::flat_hash_set<std::string> taken_;
};

}  // namespace xjit::detail
