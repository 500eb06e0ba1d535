// What clustering decided, and why.
#pragma once

#include <absl/status/status.h>
#include <absl/types/span.h>
#include <xjit/core/detail/text.h>
#include <xjit/graph/cluster/clustering.h>
#include <xjit/graph/cluster/separation.h>
#include <xjit/graph/cluster_reasons.h>
#include <xjit/graph/graph.h>

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

namespace xjit {

/// The plan owns its data. A node that the planned graph lacked is unsupported. The wording of explanations may change
/// between releases.
class ClusterPlan {
 public:
  explicit ClusterPlan(detail::Clustering parts) : parts_(std::move(parts)) {}

  /// Fails with kOtherGraph if `graph` differs from the planned one in its size or in a sample of its nodes.
  template <Graph G>
  absl::Status CheckMadeFor(const G& graph) const {
    return parts_.stamp.Check(graph);
  }

  /// The name of its cluster, which no node has, or an empty one: what `EncapsulationRules::cluster` takes.
  std::string_view cluster(NodeId node) const {
    return IsMember(node) ? std::string_view(parts_.clusters.name(parts_.clusters.Of(node))) : std::string_view();
  }
  std::size_t cluster_count() const { return parts_.clusters.size(); }
  /// Each after those that it waits for. Requires: index < cluster_count().
  absl::Span<const NodeId> members(std::size_t index) const { return parts_.clusters.members(index); }

  Exclusion exclusion(NodeId node) const { return Has(node) ? parts_.exclusions[node] : Exclusion::kUnsupported; }
  /// Cost: a search of the graph.
  Separation separation(NodeId a, NodeId b) const { return detail::Separate(parts_, a, b); }

  /// "Sort s is left out: not supported", or "Tanh t is in cluster_0".
  template <Graph G>
  std::string Explain(const G& graph, NodeId node) const {
    if (absl::Status status = Check(graph, node); !status.ok()) return std::string(status.message());
    const std::string who = detail::OpAndName(graph, node);
    return IsMember(node) ? detail::Cat(who, " is in ", cluster(node))
                          : detail::Cat(who, " is left out: ", NameOf(exclusion(node)));
  }

  /// "a (in cluster_0) and b (in cluster_1) are apart: a path leads through something else: a -> s -> b".
  template <Graph G>
  std::string Explain(const G& graph, NodeId a, NodeId b) const {
    if (absl::Status status = Check(graph, std::max(a, b)); !status.ok()) return std::string(status.message());
    const Separation why = separation(a, b);
    if (why.cause == Separation::kLeftOut) return Explain(graph, why.path[0]);
    const auto step = [&](std::size_t i) { return detail::NodeName(graph, why.path[i]); };
    return detail::Cat(parts_.clusters.Describe(graph, a), " and ", parts_.clusters.Describe(graph, b),
                       why.cause == Separation::kNone ? " are together" : " are apart: ", Describe(why.cause, a, b),
                       why.path.empty() ? "" : ": ", detail::Abridged(why.path.size(), " -> ", step));
  }

 private:
  bool Has(NodeId node) const { return node < parts_.exclusions.size(); }
  bool IsMember(NodeId node) const { return Has(node) && parts_.clusters.Has(node); }

  template <Graph G>
  absl::Status Check(const G& graph, NodeId node) const {
    return Has(node) ? CheckMadeFor(graph) : parts_.stamp.Mismatch();
  }

  std::string Describe(Separation::Cause cause, NodeId a, NodeId b) const {
    const detail::ClusterId of_a = parts_.clusters.Of(a), of_b = parts_.clusters.Of(b);
    switch (cause) {
      case Separation::kNone:
      case Separation::kLeftOut:
        break;
      case Separation::kGiven:
        return "the rules give the cluster of one";
      case Separation::kLoops:
        return "they are not in the same loop";
      case Separation::kConditions:
        return "one can run when the other does not";
      case Separation::kScopes:
        return detail::Cat("their clusters have the scopes ", parts_.facts[of_a].scope, " and ",
                           parts_.facts[of_b].scope);
      case Separation::kDevices: {
        const auto [first, second] = *parts_.conflicting_devices(of_a, of_b);
        return detail::Cat("their clusters are on ", first, " and ", second);
      }
      case Separation::kCycle:
        return "a path between their clusters leads through something else";
      case Separation::kWriteThenRead:
        return "a read of state follows a write";
      case Separation::kSize:
        return detail::Cat("together their clusters have more than ", parts_.max_size, " nodes");
      case Separation::kUnconnected:
        return "neither of their clusters waits for the other";
      case Separation::kMissed:
        return "no rule forbids joining them, but the search missed it";
    }
    return "";
  }

  detail::Clustering parts_;
};

}  // namespace xjit
