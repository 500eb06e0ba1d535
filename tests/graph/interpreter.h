// Runs a TinyGraph in the order of its nodes, or in every legal order. A buffer holds one number.
//
//   Const          a new buffer holding `literal`       View a        a's own buffer
//   Add, Sub a b   a new buffer                         Pair a b      two outputs: a's buffer and b's
//   Bump a b       adds b to a in place; a's buffer     Store a       puts a's buffer in slot `literal`; a new buffer
//   Load           the buffer in slot `literal`         Out a         records a's number as result `literal`
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <map>
#include <set>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "graph/tiny_graph.h"

namespace xjit::testing {

using Results = std::array<std::int32_t, 3>;

inline constexpr std::uint8_t kMaxInstructions = 24;

/// A node, decoded once.
struct Instruction {
  enum Op { kConst, kAdd, kSub, kView, kPair, kBump, kStore, kLoad, kOut };

  Op op;
  int literal;
  Value inputs[2] = {};
  std::uint32_t waits_for = 0;  // A bit for each node.
};

inline std::vector<Instruction> Decode(const TinyGraph& graph) {
  using enum Instruction::Op;
  static const std::map<std::string, Instruction::Op> ops = {{"Const", kConst}, {"Add", kAdd},   {"Sub", kSub},
                                                             {"View", kView},   {"Pair", kPair}, {"Bump", kBump},
                                                             {"Store", kStore}, {"Load", kLoad}, {"Out", kOut}};
  if (graph.nodes.size() > kMaxInstructions) throw std::length_error("the graph is too large for the interpreter");
  std::vector<Instruction> program;
  for (const TinyNode& node : graph.nodes) {
    Instruction instruction{ops.at(node.op), node.literal};
    for (std::size_t i = 0; i < node.inputs.size(); ++i) instruction.inputs[i] = node.inputs[i];
    detail::ForEachPredecessor(graph, program.size(), [&](NodeId input) { instruction.waits_for |= 1U << input; });
    program.push_back(instruction);
  }
  return program;
}

/// Buffer n is the one that node n allocates; the slots start with a buffer each after those. It is plain bytes,
/// because a graph has thousands of states to copy and compare.
struct Machine {
  std::uint32_t has_run = 0;
  std::int32_t buffers[kMaxInstructions + 2] = {};
  Results results = {};
  std::uint8_t outputs[kMaxInstructions][2] = {};
  std::uint16_t slots[2] = {kMaxInstructions, kMaxInstructions + 1};

  friend bool operator<(const Machine& a, const Machine& b) { return std::memcmp(&a, &b, sizeof(Machine)) < 0; }

  void Run(const Instruction& node, NodeId id) {
    using enum Instruction::Op;
    const auto in = [&](int i) { return outputs[node.inputs[i].node][node.inputs[i].port]; };
    has_run |= 1U << id;
    outputs[id][0] = outputs[id][1] = id;
    if (node.op == kConst) buffers[id] = node.literal;
    if (node.op == kAdd) buffers[id] = buffers[in(0)] + buffers[in(1)];
    if (node.op == kSub) buffers[id] = buffers[in(0)] - buffers[in(1)];
    if (node.op == kView || node.op == kBump || node.op == kPair) outputs[id][0] = in(0);
    if (node.op == kPair) outputs[id][1] = in(1);
    if (node.op == kBump) buffers[in(0)] += buffers[in(1)];
    if (node.op == kStore) slots[node.literal] = in(0);
    if (node.op == kLoad) outputs[id][0] = slots[node.literal];
    if (node.op == kOut) results.at(node.literal) = buffers[in(0)];
  }
};
static_assert(std::has_unique_object_representations_v<Machine>);

inline Results RunInOrder(const TinyGraph& graph) {
  Machine machine;
  NodeId id = 0;
  for (const Instruction& node : Decode(graph)) machine.Run(node, id++);
  return machine.results;
}

inline std::set<Results> PossibleResults(const TinyGraph& graph) {
  const std::vector<Instruction> program = Decode(graph);
  std::set<Machine> states = {Machine()};
  for (std::size_t step = 0; step < program.size(); ++step) {
    std::set<Machine> next;
    for (const Machine& state : states) {
      for (NodeId id = 0; id < program.size(); ++id) {
        if ((state.has_run >> id & 1) != 0 || (program[id].waits_for & ~state.has_run) != 0) continue;
        Machine after = state;
        after.Run(program[id], id);
        next.insert(after);
      }
    }
    states = std::move(next);
  }
  std::set<Results> results;
  for (const Machine& state : states) results.insert(state.results);
  return results;
}

}  // namespace xjit::testing
