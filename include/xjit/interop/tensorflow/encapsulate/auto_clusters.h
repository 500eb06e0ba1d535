// Forming the clusters that no mark names: those of jit scopes or, if asked, of the whole model.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/status/statusor.h>
#include <xjit/cluster.h>
#include <xjit/interop/model_encapsulation.h>
#include <xjit/interop/tensorflow/encapsulate/adapter.h>
#include <xjit/interop/tensorflow/encapsulate/demand.h>
#include <xjit/interop/tensorflow/encapsulate/eligibility.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace xjit::detail::tf {

template <class GraphDef>
class AutoClusterer {
 public:
  using LeftOut = std::vector<EncapsulationSummary::LeftOut>;

  AutoClusterer(ClusteredGraph<GraphDef>& graph, bool everywhere)
      : graph_(graph), index_(graph.index()), everywhere_(everywhere) {}

  /// Adds the clusters to the graph, and tells what work, or what part of a jit scope, is in none.
  absl::StatusOr<LeftOut> Run() && {
    const auto shared = graph_.Rules();
    std::vector<bool> stays_outside, computes;  // By op.
    for (const Op& op : index_.ops()) {
      stays_outside.push_back(StaysOutside(op));
      computes.push_back(Computes(op));
    }
    std::vector<NodeId> considered;
    for (std::uint32_t scope = 0; scope < index_.scopes().size(); ++scope) {
      if (graph_.sealed().Contains(scope) || SavesOrRestores(index_.function_name(scope))) continue;
      for (NodeId node = index_.scopes()[scope].begin; node < index_.scopes()[scope].parameters; ++node) {
        if (!everywhere_ && !IsRequested(node)) continue;
        if (!stays_outside[index_.op_index(node)] && shared.cluster(node).empty()) considered.push_back(node);
      }
    }
    if (considered.empty()) return LeftOut{};
    const absl::StatusOr<std::vector<NodeId>> order = detail::TopologicalOrder(index_);
    if (!order.ok()) return order.status();
    FindDemand(*order);
    FindMovingSlices(*order, shared);

    std::vector<bool> supported(index_.size());
    for (const NodeId node : considered) supported[node] = ObstacleTo(node).empty();
    const ClusterRules rules{
        .supported = [&](NodeId node) -> bool { return supported[node]; },
        .cluster = shared.cluster,
        .device = shared.device,
        .variable = shared.variable,
        .needs_constant = shared.needs_constant,
        .reads_only_shape = shared.reads_only_shape,
        .control_flow = shared.control_flow,
        .effect = shared.effect,
        .scope = [&](NodeId node) { return absl::StrCat(demand_[node], detail::AbslView(JitScopeOf(node))); },
        .cost = [&](NodeId node) { return !computes[index_.op_index(node)] ? 0
                                          : IsRequested(node)              ? kLeastWorth
                                                                           : 1; },
        .colocated = shared.colocated,
        .order = shared.order,
        .min_worth = kLeastWorth,
    };
    const absl::StatusOr<ClusterPlan> plan = xjit::PlanClusters(graph_, rules);
    if (!plan.ok()) return plan.status();

    AddClusters(*plan, shared.cluster);
    std::erase_if(considered, [&](NodeId node) {
      const bool is_work =
          computes[index_.op_index(node)] && !RunsCallees(index_.op(node)) && demand_[node] != FetchSets::kEmpty;
      return !is_work && !IsRequested(node);
    });
    return Tally(considered, *plan);
  }

 private:
  /// Each function numbers its own, in the order of the plan's names, which is one in which they can run.
  template <class GivenCluster>
  void AddClusters(const ClusterPlan& plan, const GivenCluster& given) {
    std::vector<absl::Span<const NodeId>> clusters;
    for (std::size_t i = 0; i < plan.cluster_count(); ++i) {
      if (given(plan.members(i).front()).empty()) clusters.push_back(plan.members(i));
    }
    std::ranges::sort(clusters, {}, [&](absl::Span<const NodeId> members) {
      const std::string_view name = plan.cluster(members.front());
      return std::pair(name.size(), name);
    });
    std::vector<std::size_t> numbers(index_.scopes().size());
    for (const auto members : clusters) graph_.AddCluster(members, numbers[index_.scope(members.front())]);
  }

  bool IsRequested(NodeId node) const { return tf::JitRequest(index_, node).value_or(false); }

  /// Asking to compile a few ops does not drag in their neighbours.
  std::string JitScopeOf(NodeId node) const {
    return IsRequested(node) ? detail::Cat(":", tf::StringAttr(*index_.def(node), "_XlaScope")) : "";
  }

  std::string_view ObstacleTo(NodeId node) {
    if (demand_[node] == FetchSets::kEmpty) return "no result needs it";
    if (moving_[node] && !IsRequested(node)) return "its bounds depend on the data, and XLA would compile it for each";
    return graph_.ObstacleTo(node);
  }

  /// Each kept node can be fetched alone. A function's results come all together, and so do a graph's `_Retval`s.
  void FindDemand(absl::Span<const NodeId> order) {
    FetchSets sets;
    const FetchSets::Id returned = sets.Add();
    demand_.resize(index_.size());
    for (NodeId node = 0; node < index_.size(); ++node) {
      if (graph_.kept(node)) demand_[node] = sets.Add();
      if (index_.op(node).kind == OpKind::kResult || index_.op(node).name == "_Retval") demand_[node] = returned;
    }
    for (std::uint32_t scope = 1; scope < index_.scopes().size(); ++scope) {
      for (const auto& entry : index_.scopes()[scope].function->control_ret()) {
        if (const NodeId node = index_.Find(scope, entry.second); node != kNoNode) demand_[node] = returned;
      }
    }
    tf::SpreadDemand(index_, order, sets, demand_);
  }

  /// XLA needs the bounds of a slice as constants, so `x[i]` in a loop would be compiled anew for each `i`.
  template <class Rules>
  void FindMovingSlices(absl::Span<const NodeId> order, const Rules& rules) {
    std::vector<bool> slices;  // By op.
    for (const Op& op : index_.ops()) slices.push_back(op.name.find("Slice") != std::string_view::npos);
    std::vector<bool> depends_on_data(index_.size());
    moving_.resize(index_.size());
    for (const NodeId node : order) {
      const Op& op = index_.op(node);
      bool depends = (op.flags & kOpaque) != 0 || op.kind == OpKind::kMerge ||
                     ((op.flags & kStateful) != 0 && ControlFlowKind(op) == ControlFlow::kNone);
      for (std::size_t i = 0; i < index_.inputs(node).size(); ++i) {
        if (!depends_on_data[index_.inputs(node)[i].node]) continue;
        depends = depends || !rules.reads_only_shape(node, i);
        if (slices[index_.op_index(node)] && rules.needs_constant(node, i)) moving_[node] = true;
      }
      depends_on_data[node] = depends;
    }
  }

  /// By op and reason, the commonest first.
  LeftOut Tally(const std::vector<NodeId>& considered, const ClusterPlan& plan) {
    LeftOut tally;
    absl::flat_hash_map<std::pair<std::uint32_t, std::string_view>, std::size_t> places;
    for (const NodeId node : considered) {
      const Exclusion exclusion = plan.exclusion(node);
      if (exclusion == Exclusion::kNone) continue;
      const std::string_view why = exclusion == Exclusion::kUnsupported ? ObstacleTo(node) : NameOf(exclusion);
      const auto [place, added] = places.try_emplace({index_.op_index(node), why}, tally.size());
      if (added) tally.push_back({std::string(index_.op(node).name), std::string(why), index_.name(node)});
      ++tally[place->second].count;
    }
    std::ranges::stable_sort(tally, std::greater{}, &EncapsulationSummary::LeftOut::count);
    return tally;
  }

  ClusteredGraph<GraphDef>& graph_;
  const IndexedGraph<GraphDef>& index_;
  bool everywhere_;
  std::vector<FetchSets::Id> demand_;  // By node.
  std::vector<bool> moving_;           // By node.
};

}  // namespace xjit::detail::tf
