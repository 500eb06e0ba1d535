// Groups the nodes that a compiler supports into few, large clusters, on any graph. See docs/cluster.md.
#pragma once

#include <absl/status/statusor.h>
#include <xjit/encapsulate.h>
#include <xjit/graph/cluster/clusterer.h>
#include <xjit/graph/cluster_plan.h>
#include <xjit/graph/cluster_rules.h>
#include <xjit/graph/detail/dependences.h>
#include <xjit/graph/graph.h>

#include <cmath>
#include <string_view>
#include <utility>
#include <vector>

namespace xjit {

/// Forms clusters that `PlanEncapsulation` accepts under the same rules. Given distinct names, they do not depend on
/// how the nodes are numbered, except where that is the program order of reads and writes. Never modifies or keeps
/// `graph`.
/// Errors: a `GraphError` for a malformed graph or rule; `ClusterError::kReentered` for a cluster that the rules give.
/// Cost: linear in nodes and edges, apart from sorting each node's inputs and the nodes that nothing reads.
template <Graph G, class... Parts>
absl::StatusOr<ClusterPlan> PlanClusters(const G& graph, const ClusterRules<Parts...>& rules) {
  if (rules.max_size == 0) return detail::GraphFailure(GraphError::kMalformed, "max_size: got 0, want at least 1");
  if (std::isnan(rules.min_worth)) return detail::GraphFailure(GraphError::kMalformed, "min_worth: got NaN");
  if (absl::Status status = detail::CheckPredicates(graph, rules.supported); !status.ok()) return status;
  absl::StatusOr<detail::Dependences> dependences = detail::Dependences::Find(graph, rules, {});
  if (!dependences.ok()) return dependences.status();
  absl::StatusOr<detail::Clustering> clustering = detail::Clusterer(graph, rules, *std::move(dependences)).Run();
  if (!clustering.ok()) return clustering.status();
  return ClusterPlan(*std::move(clustering));
}

namespace detail {

struct ClusterInPlan {
  const ClusterPlan* plan;

  std::string_view operator()(NodeId node) const { return plan->cluster(node); }
  template <Graph G>
  absl::Status CheckMadeFor(const G& graph) const {
    return plan->CheckMadeFor(graph);
  }
};

}  // namespace detail

/// Plans a launch for each of `clusters`, under the `rules` that made them. `fetched` is as in `EncapsulationRules`.
template <Graph G, class... Parts>
auto PlanEncapsulation(const G& graph, const ClusterRules<Parts...>& rules, const ClusterPlan& clusters,
                       const std::vector<Value>& fetched = {}) {
  const EncapsulationRules shared{
      .cluster = detail::ClusterInPlan{&clusters},
      .device = rules.device,
      .assigned_device = rules.assigned_device,
      .variable = rules.variable,
      .needs_constant = rules.needs_constant,
      .reads_only_shape = rules.reads_only_shape,
      .control_flow = rules.control_flow,
      .effect = rules.effect,
      .colocated = rules.colocated,
      .fetched = fetched,
      .order = rules.order,
  };
  return xjit::PlanEncapsulation(graph, shared);
}

}  // namespace xjit
