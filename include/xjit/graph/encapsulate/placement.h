// Choosing the device of each launch node.
#pragma once

#include <absl/status/status.h>
#include <xjit/graph/detail/disjoint_sets.h>
#include <xjit/graph/encapsulate/clusters.h>
#include <xjit/graph/encapsulation_plan.h>
#include <xjit/graph/encapsulation_rules.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace xjit::detail {

template <class Rules>
std::optional<typename Rules::Device> RequestOf(const Rules& rules, NodeId node) {
  if constexpr (!std::same_as<decltype(rules.assigned_device), Never>) {
    if (std::optional<typename Rules::Device> assigned = rules.assigned_device(node)) return assigned;
  }
  return rules.device(node);
}

/// "variable v is on /device:CPU:1".
template <Graph G, class Device>
std::string DescribeRequest(const G& graph, const DeviceRequest<Device>& request) {
  const std::string name = detail::NodeName(graph, request.node);
  const std::string device = PlacementTraits<Device>::ToString(request.device);
  switch (request.tie) {
    case Tie::kMember:
      return absl::StrCat("member ", name, " asks for ", device);
    case Tie::kColocated:
      return absl::StrCat("colocated node ", name, " asks for ", device);
    case Tie::kVariable:
      return absl::StrCat("variable ", name, " is on ", device);
    case Tie::kVariableUser:
      break;
  }
  return absl::StrCat(name, ", which shares a variable, asks for ", device);
}

/// Members, colocation and variables tie nodes into groups that share one device, so clusters are placed by group.
/// Soft placement relaxes all requests of a group alike, one degree at a time, until they merge. Unlike a fold of
/// pairwise compromises, that does not depend on their order. A variable's request is never relaxed.
template <Graph G, class Rules>
class Placer {
 public:
  using Device = typename Rules::Device;

  Placer(const G& graph, const Rules& rules, const Clusters& clusters)
      : graph_(graph),
        rules_(rules),
        clusters_(clusters),
        count_(GraphTraits<G>::NodeCount(graph)),
        variable_(count_) {}

  /// Sets `device`, `reasons` and `overridden`. Errors: kDeviceConflict.
  absl::Status Place(std::vector<LaunchNode<Device>>& launches) {
    DisjointSets groups = FindGroups();
    std::vector<ClusterId> first_in_group(count_, kNoCluster);  // By root.
    for (ClusterId cluster = clusters_.size(); cluster-- > 0;) {
      first_in_group[groups.Root(clusters_.members(cluster).front())] = cluster;
    }
    const auto group_of = [&](NodeId node) { return first_in_group[groups.Root(node)]; };
    const NodeLists tied(clusters_.size(), [&](auto add) {
      for (NodeId node = 0; node < count_; ++node) {
        if (group_of(node) != kNoCluster) add(group_of(node), node);
      }
    });
    const NodeLists users(clusters_.size(), [&](auto add) {
      ForEachHandle(/*of_members=*/false, [&](NodeId user, NodeId variable) {
        if (group_of(variable) != kNoCluster && group_of(variable) != group_of(user)) add(group_of(variable), user);
      });
    });

    for (ClusterId cluster = 0; cluster < clusters_.size(); ++cluster) {
      const ClusterId first = group_of(clusters_.members(cluster).front());
      if (first != cluster) {
        launches[cluster].device = launches[first].device;
        launches[cluster].reasons = launches[first].reasons;
        continue;
      }
      CollectRequests(tied[cluster], users[cluster]);
      if (absl::Status status = Settle(cluster, launches); !status.ok()) return status;
    }
    return absl::OkStatus();
  }

 private:
  using Traits = PlacementTraits<Device>;
  using Request = DeviceRequest<Device>;

  static constexpr bool kRelaxesByDegrees = requires { Traits::kRelaxations; };

  template <class Visit>
  void ForEachHandle(bool of_members, Visit visit) const {
    for (NodeId node = 0; node < count_; ++node) {
      if (clusters_.Has(node) != of_members) continue;
      for (const Value input : GraphTraits<G>::Inputs(graph_, node)) {
        if (const NodeId variable = rules_.variable(input); variable != kNoNode) visit(node, variable);
      }
    }
  }

  DisjointSets FindGroups() {
    DisjointSets groups(count_);
    for (NodeId node = 0; node < count_; ++node) groups.Join(node, clusters_.Leader(node));
    for (const auto& [a, b] : rules_.colocated) groups.Join(a, b);
    ForEachHandle(/*of_members=*/true, [&](NodeId member, NodeId variable) {
      groups.Join(member, variable);
      variable_[variable] = true;
    });
    return groups;
  }

  /// Fills `requests_`, the variables' first. A variable's users outside the cluster count too, since they may be what
  /// decides where it lives. One that conflicts with the variable's own device is ignored, as the placer ignores it.
  void CollectRequests(absl::Span<const NodeId> tied, absl::Span<const NodeId> users) {
    requests_.clear();
    const auto add = [&](NodeId node, Tie tie) {
      std::optional<Device> device = detail::RequestOf(rules_, node);
      if (!device) return false;
      requests_.push_back({node, tie, *std::move(device)});
      return true;
    };
    for (const NodeId node : tied) {
      if (variable_[node]) add(node, Tie::kVariable);
    }
    const std::optional<Device> home = MergeAll(0).device;
    for (const NodeId node : tied) {
      if (!variable_[node]) add(node, clusters_.Has(node) ? Tie::kMember : Tie::kColocated);
    }
    NodeId previous = kNoNode;
    for (const NodeId node : users) {
      if (std::exchange(previous, node) == node || !add(node, Tie::kVariableUser)) continue;
      if (home && !Traits::Merge(*home, requests_.back().device)) requests_.pop_back();
    }
  }

  std::optional<Device> Relaxed(const Request& request, int degree) const {
    if (degree == 0 || request.tie == Tie::kVariable) return request.device;
    if constexpr (kRelaxesByDegrees) return Traits::Relax(request.device, degree);
    return std::nullopt;
  }

  struct Merged {
    std::optional<Device> device;
    std::vector<Request> reasons;
    const Request* misfit = nullptr;  // The first request that does not merge with those before it.
  };

  Merged MergeAll(int degree) const {
    Merged merged;
    for (const Request& request : requests_) {
      std::optional<Device> next = Relaxed(request, degree);
      if (!next || next == merged.device) continue;
      if (merged.device) next = Traits::Merge(*merged.device, *next);
      if (!next) {
        merged.misfit = &request;
        break;
      }
      if (next != merged.device) merged.reasons.push_back(request);
      merged.device = std::move(next);
    }
    return merged;
  }

  absl::Status Settle(ClusterId first, std::vector<LaunchNode<Device>>& launches) const {
    int last_degree = rules_.soft_placement ? 1 : 0, degree = 0;
    if constexpr (kRelaxesByDegrees) last_degree *= Traits::kRelaxations;
    Merged merged = MergeAll(degree);
    while (merged.misfit != nullptr && degree < last_degree) merged = MergeAll(++degree);
    if (merged.misfit != nullptr) return Refuse(first, merged, degree);

    if (degree > 0) {
      for (const Request& request : requests_) {
        if (merged.device && Traits::Merge(*merged.device, request.device) == merged.device) continue;
        launches[clusters_.Has(request.node) ? clusters_.Of(request.node) : first].overridden.push_back(request);
      }
    }
    launches[first].device = std::move(merged.device);
    launches[first].reasons = std::move(merged.reasons);
    return absl::OkStatus();
  }

  absl::Status Refuse(ClusterId cluster, const Merged& merged, int degree) const {
    const Request& misfit = *merged.misfit;
    const auto rival = std::ranges::find_if(merged.reasons, [&](const Request& request) {
      return !Traits::Merge(*Relaxed(request, degree), *Relaxed(misfit, degree));
    });
    if (clusters_.Has(misfit.node)) cluster = clusters_.Of(misfit.node);
    std::string others;
    if (rival == merged.reasons.end()) {  // Devices such as sets can agree in pairs and yet not all together.
      others = "the others need " + std::string(Traits::ToString(*merged.device));
    } else if (clusters_.Has(rival->node) && clusters_.Of(rival->node) != cluster) {
      others =
          absl::StrCat("it shares a variable or a colocation group with ", clusters_.name(clusters_.Of(rival->node)),
                       ", whose ", detail::DescribeRequest(graph_, *rival));
    } else {
      others = detail::DescribeRequest(graph_, *rival);
    }
    return detail::ClusterFailure(ClusterError::kDeviceConflict, clusters_.name(cluster), "cannot be placed: ", others,
                                  ", but ", detail::DescribeRequest(graph_, misfit));
  }

  const G& graph_;
  const Rules& rules_;
  const Clusters& clusters_;
  std::size_t count_;
  std::vector<bool> variable_;  // By node: a member uses the variable that it makes.
  std::vector<Request> requests_;
};

}  // namespace xjit::detail
