// A TinyGraph with clusters and devices, and the rules for its ops.
#pragma once

#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <xjit/cluster.h>

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "graph/tiny_graph.h"

namespace xjit::testing {

struct ClusteredGraph {
  struct Tags {
    std::string cluster, device, assigned, scope = {};
  };

  TinyGraph graph;
  std::vector<Tags> tags;
  std::vector<std::pair<NodeId, NodeId>> colocated;
  std::vector<Value> fetched;
  ExecutionOrder order = ExecutionOrder::kDataflow;
  bool whole_control_flow = false;

  ClusteredGraph() = default;

  /// Each line is a name, an op and then any of: `input`, `input:1`, `^control`, `[cluster`, `/device`,
  /// `=/assigned-device`, `%scope` and `@colocated`.
  ClusteredGraph(std::initializer_list<std::string> lines) {
    for (const std::string& line : lines) graph.Add(line.substr(0, line.find(' ')), "");
    for (const std::string& line : lines) {
      const NodeId id = tags.size();
      const std::vector<std::string> words = absl::StrSplit(line, ' ');
      TinyNode& node = graph.nodes[id];
      Tags& own = tags.emplace_back();
      node.op = words[1];
      for (auto word = words.begin() + 2; word != words.end(); ++word) {
        const char mark = word->front();
        const std::string rest = word->substr(1);
        if (mark == '[') own.cluster = rest;
        if (mark == '/') own.device = *word;
        if (mark == '=') own.assigned = rest;
        if (mark == '%') own.scope = rest;
        if (mark == '^') node.after.push_back(Find(rest));
        if (mark == '@') colocated.emplace_back(id, Find(rest));
        if (absl::ascii_isalpha(mark)) {
          node.inputs.push_back({Find(word->substr(0, word->find(':'))), absl::EndsWith(*word, ":1")});
        }
      }
    }
  }

  NodeId Find(const std::string& name) const {
    return std::ranges::find(graph.nodes, name, &TinyNode::name) - graph.nodes.begin();
  }

  /// The compiler lacks the ops In, Var and Host, and a Const is worth nothing.
  auto Rules() const {
    const auto parse = [](const std::string& text) {
      return text.empty() ? std::nullopt : std::optional(DeviceName::Parse(text).value());
    };
    return ClusterRules{
        .supported = Not(OpIs(graph, {"In", "Var", "Host", "HostBump"})),
        .cluster = [this](NodeId node) { return tags[node].cluster; },
        .device = [this, parse](NodeId node) { return parse(tags[node].device); },
        .assigned_device = [this, parse](NodeId node) { return parse(tags[node].assigned); },
        .variable =
            [this](Value value) {
              NodeId at = value.node;
              while (graph.nodes[at].op == "View" || graph.nodes[at].op == "Switch") {
                at = graph.nodes[at].inputs[0].node;
              }
              return graph.nodes[at].op == "Var" ? at : kNoNode;
            },
        .needs_constant = AllOf(OpIs(graph, {"Reshape"}), InputIs(1)),
        .reads_only_shape = OpIs(graph, {"Shape"}),
        .control_flow = [this](NodeId id) -> ControlFlow {
          const TinyNode& node = graph.nodes[id];
          if (node.op == "Switch") return {.kind = ControlFlow::kSwitch, .predicate = node.inputs[1]};
          if (node.op == "Switch3") return {.kind = ControlFlow::kSwitch, .predicate = node.inputs[1], .sides = 3};
          if (node.op.starts_with("Enter")) return {.kind = ControlFlow::kEnter, .loop = node.op};
          return {node.op == "Merge"  ? ControlFlow::kMerge
                  : node.op == "Exit" ? ControlFlow::kExit
                                      : ControlFlow::kNone};
        },
        .effect =
            [this](NodeId node) {
              const std::string& op = graph.nodes[node].op;
              if (op.ends_with("Bump")) return Effect::kUpdate;
              if (op == "Inplace") return Effect::kInPlace;
              return op == "Read" ? Effect::kRead : op == "Write" ? Effect::kWrite : Effect::kNone;
            },
        .scope = [this](NodeId node) { return tags[node].scope; },
        .cost = [this](NodeId node) { return graph.nodes[node].op == "Const" ? 0 : 1; },
        .colocated = colocated,
        .order = order,
    };
  }

  absl::StatusOr<EncapsulationPlan<>> Plan(bool soft = false) const {
    const auto shared = Rules();
    const EncapsulationRules rules{
        .cluster = shared.cluster,
        .device = shared.device,
        .assigned_device = shared.assigned_device,
        .variable = shared.variable,
        .needs_constant = shared.needs_constant,
        .reads_only_shape = shared.reads_only_shape,
        .control_flow = shared.control_flow,
        .effect = shared.effect,
        .colocated = colocated,
        .fetched = fetched,
        .soft_placement = soft,
        .order = order,
        .whole_control_flow = whole_control_flow,
    };
    return PlanEncapsulation(graph, rules);
  }
};

}  // namespace xjit::testing
