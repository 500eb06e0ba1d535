// From the graph as it was written to one config for each cluster. Each pass prints what it decided.
#pragma once

#include <xjit/cluster.h>
#include <xjit/dedup.h>
#include <xjit/launch.h>

#include <iostream>
#include <vector>

#include "backend.h"
#include "ir.h"
#include "support/check.h"

namespace example {

inline Graph Dedup(const Graph& graph) {
  const auto updates = xjit::AllOf(xjit::OpIs(graph, {"InplaceAdd", "AssignAdd"}), xjit::InputIs(0));
  const xjit::DedupRules rules{
      .pure = xjit::OpIs(graph, {"Zeros", "Embed", "MatMul", "Tanh", "SubtractMedian", "RowCount"}),
      .writes = updates,
      .aliases = updates,
      .stores = xjit::Never{},
      .keep = [&](xjit::NodeId node) { return graph[node].fetched; },
  };
  const xjit::DedupPlan plan = Check(xjit::PlanDedup(graph, rules));
  std::cout << "Dedup: " << graph.size() << " nodes become " << graph.size() - plan.removed_count() << ".\n";

  Graph smaller;
  std::vector<xjit::NodeId> renumbered(graph.size());
  for (xjit::NodeId node = 0; node < graph.size(); ++node) {
    if (plan.removed(node)) {
      std::cout << "  " << plan.Explain(graph, plan.survivor(node), node) << '\n';
      continue;
    }
    renumbered[node] = smaller.size();
    for (xjit::Value& input : smaller.emplace_back(graph[node]).inputs) {
      input.node = renumbered[plan.survivor(input.node)];
    }
  }
  for (const xjit::HeldPair& held : plan.HeldBack(graph)) {
    if (held.hold != xjit::Hold::kImpure) std::cout << "  " << plan.Explain(graph, held.twin, held.node) << '\n';
  }
  return smaller;
}

inline xjit::Effect EffectOf(Op op) {
  if (op == Op::kAssignAdd) return xjit::Effect::kUpdate;
  return op == Op::kEmbed || op == Op::kMatMul ? xjit::Effect::kRead : xjit::Effect::kNone;
}

/// Clusters what the compiler supports, and plans a launch for each cluster.
inline xjit::EncapsulationPlan<> Encapsulate(const Graph& graph) {
  const xjit::ClusterRules rules{
      .supported = [&](xjit::NodeId node) { return Backend::Supports(graph[node].op); },
      .device = [&](xjit::NodeId node) { return graph[node].device; },
      .variable = [&](xjit::Value value) { return graph[value.node].op == Op::kVariable ? value.node : xjit::kNoNode; },
      .effect = [&](xjit::NodeId node) { return EffectOf(graph[node].op); },
  };
  const xjit::ClusterPlan clusters = Check(xjit::PlanClusters(graph, rules));
  std::cout << "Clustering: " << clusters.cluster_count() << " clusters.\n";
  std::vector<xjit::Value> fetched;
  for (xjit::NodeId node = 0; node < graph.size(); ++node) {
    if (graph[node].fetched) fetched.push_back({node});
    if (clusters.cluster(node).empty() && !graph[node].inputs.empty()) {
      std::cout << "  " << clusters.Explain(graph, node) << '\n';
    }
  }
  for (std::size_t i = 1; i < clusters.cluster_count(); ++i) {
    std::cout << "  " << clusters.Explain(graph, clusters.members(i - 1).back(), clusters.members(i).back()) << '\n';
  }

  xjit::EncapsulationPlan<> plan = Check(xjit::PlanEncapsulation(graph, rules, clusters, fetched));
  std::cout << "Encapsulation: " << plan.launches().size() << " launches.\n";
  for (const Cluster& cluster : plan.launches()) {
    std::cout << "  " << cluster.name << ", of " << cluster.body.size() << " nodes, runs on "
              << cluster.device.value_or(xjit::DeviceName{}).ToString() << ": " << ExplainDevice(graph, cluster)
              << '\n';
  }
  return plan;
}

/// The device that a request comes to: the first CPU, unless it says otherwise.
inline xjit::DeviceDescription Place(const std::optional<xjit::DeviceName>& request) {
  const xjit::DeviceName name = request.value_or(xjit::DeviceName{});
  const std::string type = name.type.value_or("CPU");
  const int ordinal = name.number.value_or(0);
  return {.type = type, .ordinal = ordinal, .name = xjit::DeviceName{.type = type, .number = ordinal}.ToString()};
}

inline xjit::LaunchConfig Configure(const Graph& graph, const Cluster& cluster) {
  xjit::FunctionLayout layout = xjit::FunctionLayout::FromKinds(cluster.name, cluster.input_kinds);
  layout.read_only = layout.resources;  // Threads share a variable that is only read, and take turns at any other.
  for (const xjit::NodeId node : cluster.body) {
    if (graph[node].op == Op::kAssignAdd) std::erase(layout.read_only, InputIndex(cluster, graph[node].inputs[0]));
  }
  return Check(xjit::LaunchConfig::Create(Place(cluster.device), std::move(layout)));
}

}  // namespace example
