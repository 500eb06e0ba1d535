// Runs a TinyGraph in the order of its nodes, or in every legal order. A buffer holds one number.
//
//   Const          a new buffer holding `literal`       View a        a's own buffer
//   Add, Sub a b   a new buffer                         Pair a b      two outputs: a's buffer and b's
//   Bump a b       adds b to a in place; a's buffer     Store a       puts a's buffer in slot `literal`; a new buffer
//   Load           the buffer in slot `literal`         Out a         records a's number as result `literal`
#pragma once

#include <algorithm>
#include <array>
#include <compare>
#include <cstddef>
#include <map>
#include <set>
#include <vector>

#include "graph/tiny_graph.h"

namespace xjit::testing {

using Results = std::map<int, long>;

/// Buffer n is the one that node n allocates; the slots start with a buffer each after those.
struct Machine {
  static constexpr std::size_t kNotRun = -1;

  std::vector<std::array<std::size_t, 2>> outputs;
  std::vector<long> buffers;
  std::array<std::size_t, 2> slots;
  Results results;

  explicit Machine(std::size_t nodes)
      : outputs(nodes, {kNotRun, kNotRun}), buffers(nodes + 2), slots{nodes, nodes + 1} {}
  friend auto operator<=>(const Machine&, const Machine&) = default;

  bool HasRun(NodeId node) const { return outputs[node][0] != kNotRun; }

  bool CanRun(const TinyGraph& graph, NodeId id) const {
    bool ready = !HasRun(id);
    detail::ForEachPredecessor(graph, id, [&](NodeId input) { ready &= HasRun(input); });
    return ready;
  }

  void Run(const TinyGraph& graph, NodeId id) {
    const TinyNode& node = graph.nodes[id];
    const auto in = [&](int i) { return outputs[node.inputs[i].node][node.inputs[i].port]; };
    outputs[id] = {id, id};
    if (node.op == "Const") buffers[id] = node.literal;
    if (node.op == "Add") buffers[id] = buffers[in(0)] + buffers[in(1)];
    if (node.op == "Sub") buffers[id] = buffers[in(0)] - buffers[in(1)];
    if (node.op == "View" || node.op == "Bump") outputs[id][0] = in(0);
    if (node.op == "Pair") outputs[id] = {in(0), in(1)};
    if (node.op == "Bump") buffers[in(0)] += buffers[in(1)];
    if (node.op == "Store") slots.at(node.literal) = in(0);
    if (node.op == "Load") outputs[id][0] = slots.at(node.literal);
    if (node.op == "Out") results[node.literal] = buffers[in(0)];
  }
};

inline Results RunInOrder(const TinyGraph& graph) {
  Machine machine(graph.nodes.size());
  for (NodeId node = 0; node < graph.nodes.size(); ++node) machine.Run(graph, node);
  return machine.results;
}

inline std::set<Results> PossibleResults(const TinyGraph& graph) {
  std::set<Machine> states = {Machine(graph.nodes.size())};
  for (std::size_t step = 0; step < graph.nodes.size(); ++step) {
    std::set<Machine> next;
    for (const Machine& state : states) {
      for (NodeId node = 0; node < graph.nodes.size(); ++node) {
        if (!state.CanRun(graph, node)) continue;
        Machine after = state;
        after.Run(graph, node);
        next.insert(std::move(after));
      }
    }
    states = std::move(next);
  }
  std::set<Results> results;
  for (const Machine& state : states) results.insert(state.results);
  return results;
}

}  // namespace xjit::testing
