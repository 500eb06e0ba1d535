// A TinyGraph with clusters and devices, and the rules for its ops.
#pragma once

#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <xjit/encapsulate.h>

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "graph/tiny_graph.h"

namespace xjit::testing {

struct ClusteredGraph {
  struct Tags {
    std::string cluster, device, assigned;
  };

  TinyGraph graph;
  std::vector<Tags> tags;
  std::vector<std::pair<NodeId, NodeId>> colocated;
  std::vector<Value> fetched;

  ClusteredGraph() = default;

  /// Each line is a name, an op and then any of: `input`, `input:1`, `^control`, `[cluster`, `/device`,
  /// `=/assigned-device` and `@colocated`.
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

  absl::StatusOr<EncapsulationPlan<>> Plan(bool soft = false) const {
    const auto parse = [](const std::string& text) {
      return text.empty() ? std::nullopt : std::optional(DeviceName::Parse(text).value());
    };
    const EncapsulationRules rules{
        .cluster = [&](NodeId node) { return tags[node].cluster; },
        .device = [&](NodeId node) { return parse(tags[node].device); },
        .assigned_device = [&](NodeId node) { return parse(tags[node].assigned); },
        .variable =
            [&](Value value) {
              NodeId at = value.node;
              while (graph.nodes[at].op == "View" || graph.nodes[at].op == "Switch") {
                at = graph.nodes[at].inputs[0].node;
              }
              return graph.nodes[at].op == "Var" ? at : kNoNode;
            },
        .needs_constant = AllOf(OpIs(graph, {"Reshape"}), InputIs(1)),
        .reads_only_shape = OpIs(graph, {"Shape"}),
        .control_flow = [&](NodeId id) -> ControlFlow {
          const TinyNode& node = graph.nodes[id];
          if (node.op == "Switch") return {.kind = ControlFlow::kSwitch, .predicate = node.inputs[1]};
          if (node.op == "Switch3") return {.kind = ControlFlow::kSwitch, .predicate = node.inputs[1], .sides = 3};
          if (node.op.starts_with("Enter")) return {.kind = ControlFlow::kEnter, .loop = node.op};
          return {node.op == "Merge"  ? ControlFlow::kMerge
                  : node.op == "Exit" ? ControlFlow::kExit
                                      : ControlFlow::kNone};
        },
        .colocated = colocated,
        .fetched = fetched,
        .soft_placement = soft,
    };
    return PlanEncapsulation(graph, rules);
  }
};

}  // namespace xjit::testing
