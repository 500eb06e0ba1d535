// From the graph as it was written to one config for each cluster. Each pass prints what it decided.
#pragma once

#include <xjit/dedup.h>
#include <xjit/encapsulate.h>
#include <xjit/launch.h>

#include <iostream>
#include <vector>

#include "ir.h"
#include "support/check.h"

namespace example {

inline Graph Dedup(const Graph& graph) {
  const auto updates = xjit::AllOf(xjit::OpIs(graph, {"InplaceAdd", "AssignAdd"}), xjit::InputIs(0));
  const xjit::DedupRules rules{
      .pure = xjit::OpIs(graph, {"Zeros", "Gather", "MatMul", "Tanh", "MeanOfRows", "RowCount"}),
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

/// The clusters, in an order in which they can run.
inline std::vector<Cluster> Encapsulate(const Graph& graph) {
  std::vector<xjit::Value> fetched;
  for (xjit::NodeId node = 0; node < graph.size(); ++node) {
    if (graph[node].fetched) fetched.push_back({node});
  }
  const xjit::EncapsulationRules rules{
      .cluster = [&](xjit::NodeId node) { return graph[node].cluster; },
      .device = [&](xjit::NodeId node) { return graph[node].device; },
      .variable = [&](xjit::Value value) { return graph[value.node].op == Op::kVariable ? value.node : xjit::kNoNode; },
      .fetched = fetched,
  };
  const auto plan = Check(xjit::PlanEncapsulation(graph, rules));
  std::cout << "Encapsulation: " << plan.launches().size() << " launches.\n";
  std::vector<Cluster> clusters;
  for (const xjit::NodeId node : plan.order()) {
    const Cluster* cluster = plan.LaunchOf(node);
    if (cluster == nullptr || cluster->body.front() != node) continue;
    clusters.push_back(*cluster);
    std::cout << "  " << cluster->name << ", of " << cluster->body.size() << " nodes, runs on "
              << cluster->device.value_or(xjit::DeviceName{}).ToString() << ": " << ExplainDevice(graph, *cluster)
              << '\n';
  }
  return clusters;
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
