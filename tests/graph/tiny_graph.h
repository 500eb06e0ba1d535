// A small IR for the tests of the graph passes.
#pragma once

#include <xjit/graph/graph.h>

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

namespace xjit::testing {

struct TinyNode {
  std::string name;
  std::string op;
  std::vector<Value> inputs = {};
  std::vector<NodeId> after = {};
  int literal = 0;
};

struct TinyGraph {
  std::vector<TinyNode> nodes;

  Value Add(std::string name, std::string op, std::vector<Value> inputs = {}, std::vector<NodeId> after = {},
            int literal = 0) {
    nodes.push_back({std::move(name), std::move(op), std::move(inputs), std::move(after), literal});
    return {static_cast<NodeId>(nodes.size() - 1), 0};
  }
};

}  // namespace xjit::testing

template <>
struct xjit::GraphTraits<xjit::testing::TinyGraph> {
  using G = testing::TinyGraph;
  static std::size_t NodeCount(const G& graph) { return graph.nodes.size(); }
  static const std::vector<Value>& Inputs(const G& graph, NodeId node) { return graph.nodes[node].inputs; }
  static const std::vector<NodeId>& ControlInputs(const G& graph, NodeId node) { return graph.nodes[node].after; }
  static bool IsBackEdge(const G& graph, NodeId from, NodeId) { return graph.nodes[from].op == "Next"; }
  static const std::string& Op(const G& graph, NodeId node) { return graph.nodes[node].op; }
  static const std::string& Name(const G& graph, NodeId node) { return graph.nodes[node].name; }
  static int Attributes(const G& graph, NodeId node) { return graph.nodes[node].literal; }
};
