// What the property tests of clustering and encapsulation share: renumbering a graph, and running it.
#pragma once

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <optional>
#include <random>
#include <set>
#include <vector>

#include "graph/clustered_graph.h"
#include "support/catch.h"

namespace xjit::testing {

inline ClusteredGraph Shuffled(const ClusteredGraph& given, std::mt19937& random) {
  std::vector<NodeId> places(given.tags.size());
  std::iota(places.begin(), places.end(), 0);
  for (std::size_t i = 1; i < places.size(); ++i) std::swap(places[i], places[random() % (i + 1)]);
  ClusteredGraph result = given;
  for (NodeId node = 0; node < places.size(); ++node) {
    result.tags[places[node]] = given.tags[node];
    TinyNode& moved = result.graph.nodes[places[node]] = given.graph.nodes[node];
    for (Value& input : moved.inputs) input.node = places[input.node];
    for (NodeId& input : moved.after) input = places[input];
  }
  for (auto& [a, b] : result.colocated) a = places[a], b = places[b];
  for (Value& value : result.fetched) value.node = places[value.node];
  return result;
}

/// Runs nodes on demand. A value on the side that a Switch did not take is dead, and so is whatever needs it.
/// With a plan, a member runs only within its launch, which sees nothing but what the plan gives it.
class LaunchInterpreter {
 public:
  using Number = std::optional<long>;

  LaunchInterpreter(const ClusteredGraph& given, const EncapsulationPlan<>* plan) : given_(given), plan_(plan) {}

  /// The fetched values, and then the variables.
  std::vector<Number> Results() {
    for (NodeId node = 0; node < given_.tags.size(); ++node) Run(plan_ ? plan_->order()[node] : node);
    std::vector<Number> results;
    for (const Value value : given_.fetched) results.push_back(Get(value));
    results.insert(results.end(), variables_.begin(), variables_.end());
    return results;
  }

 private:
  struct Outputs {
    bool ran = false;
    std::vector<Number> values = {{}, {}};
  };

  const LaunchNode<DeviceName>* LaunchOf(NodeId node) const { return plan_ ? plan_->LaunchOf(node) : nullptr; }

  Number Get(Value value) {
    return Run(value.node).values.at(LaunchOf(value.node) ? plan_->ResultIndex(value).value() : value.port);
  }

  Outputs Compute(const TinyNode& node, const std::vector<Number>& in) {
    if (node.op == "Merge") return {in[0] || in[1], {in[0] ? in[0] : in[1]}};
    if (std::ranges::count(in, Number()) > 0) return {};
    if (node.op == "Var") return {true, {node.name == "w"}};
    if (node.op == "Const") return {true, {node.literal}};
    if (node.op == "Sub") return {true, {*in[0] - *in[1]}};
    if (node.op == "Read") return {true, {variables_.at(*in[0])}};
    if (node.op.ends_with("Bump")) return {true, {variables_.at(*in[0]) = 3 * variables_.at(*in[0]) + *in[1]}};
    if (node.op == "Switch") return {true, {*in[1] % 2 == 0 ? in[0] : Number(), *in[1] % 2 != 0 ? in[0] : Number()}};
    return {true, in};
  }

  Outputs RunLaunch(const LaunchNode<DeviceName>& launch, const std::vector<Number>& arguments) {
    std::map<NodeId, Outputs> inside;
    for (const NodeId member : launch.body) {
      const TinyNode& node = given_.graph.nodes[member];
      std::vector<Number> in;
      for (const Value input : node.inputs) {
        const auto index = plan_->InputIndex(member, in.size());
        in.push_back(index ? arguments.at(*index) : inside.at(input.node).values.at(input.port));
      }
      inside[member] = Compute(node, in);
    }
    Outputs outputs{true, {}};
    for (const Value result : launch.results) outputs.values.push_back(inside.at(result.node).values.at(result.port));
    return outputs;
  }

  Outputs Run(NodeId id) {
    const auto* launch = LaunchOf(id);
    if (launch != nullptr) id = launch->body[0];
    if (done_.contains(id)) return done_[id];
    REQUIRE(started_.insert(id).second);  // Or else it waits for itself.
    const TinyNode& node = given_.graph.nodes[id];
    bool live = true;
    for (const NodeId input : launch ? launch->control_inputs : node.after) live &= Run(input).ran;
    std::vector<Number> in;
    for (const Value input : launch ? launch->inputs : node.inputs) in.push_back(Get(input));
    if (launch == nullptr) return done_[id] = live ? Compute(node, in) : Outputs{};
    live &= std::ranges::count(in, Number()) == 0;
    return done_[id] = live ? RunLaunch(*launch, in) : Outputs{false, std::vector<Number>(launch->results.size())};
  }

  const ClusteredGraph& given_;
  const EncapsulationPlan<>* plan_;
  std::map<NodeId, Outputs> done_;
  std::set<NodeId> started_;
  std::array<long, 2> variables_ = {1, 2};
};

}  // namespace xjit::testing
