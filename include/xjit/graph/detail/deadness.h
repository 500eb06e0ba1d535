// Deadness analysis: in which loop each node runs, and under which conditions. A node is dead in a run where a Switch
// upstream of it took another side.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/status/statusor.h>
#include <absl/strings/str_join.h>
#include <absl/types/span.h>
#include <xjit/graph/detail/conditions.h>
#include <xjit/graph/encapsulate/clusters.h>
#include <xjit/graph/encapsulation_rules.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace xjit::detail {

class Deadness {
 public:
  /// Loop 0 is the graph outside all loops.
  using LoopId = std::uint32_t;

  /// How often something happens: in each iteration of `loop` in which `condition` holds.
  struct When {
    LoopId loop = 0;
    Conditions::Id condition = Conditions::kAlways;
    friend bool operator==(When, When) = default;
  };

  /// `order` is topological. Errors: kMalformed for control flow that contradicts the edges, kTooLarge.
  template <Graph G, class ControlFlowOf>
  static absl::StatusOr<Deadness> Find(const G& graph, absl::Span<const NodeId> order, const ControlFlowOf& flow_of) {
    Deadness deadness(order.size());
    for (const NodeId node : order) {
      if (absl::Status status = deadness.Add(graph, node, flow_of); !status.ok()) return status;
    }
    if (!deadness.conditions_.exhausted()) return deadness;
    return detail::GraphFailure(GraphError::kTooLarge, "the graph's Switch conditions take more than ", kStepsPerNode,
                                " steps a node to work out");
  }

  std::size_t loop_count() const { return loops_.size(); }
  ControlFlow::Kind kind(NodeId node) const { return nodes_[node].kind; }
  /// For an Enter or an Exit, the loop that it enters or leaves.
  LoopId loop(NodeId node) const { return nodes_[node].loop; }
  /// Whether it is control flow, or an end of a back edge.
  bool steers(NodeId node) const { return nodes_[node].steers; }

  /// When the node starts, when it ends, and when one of its outputs is there.
  When Before(NodeId node) const { return {LoopAround(node, ControlFlow::kEnter), nodes_[node].condition}; }
  When After(NodeId node) const { return {LoopAround(node, ControlFlow::kExit), nodes_[node].condition}; }
  template <class ControlFlowOf>
  When Of(Value value, const ControlFlowOf& flow_of) {
    return {After(value.node).loop, ConditionOf(value, flow_of)};
  }
  bool Implies(When a, When b) { return a.loop == b.loop && conditions_.Both(a.condition, b.condition) == a.condition; }

  /// Notes that the node's cluster holds the whole of each loop and branch that it has a part of.
  void Enclose(NodeId member) { nodes_[member].enclosed = !conditions_.exhausted(); }
  bool enclosed(NodeId node) const { return nodes_[node].enclosed; }

  /// A launch node runs once for all its members, so unless they are enclosed they must all run equally often.
  /// Errors: kAcrossLoops, else kAcrossConditions, else kUnsupported.
  template <Graph G>
  absl::Status Check(const G& graph, const Clusters& clusters) {
    const auto first_member_where = [&](auto wrong) {
      for (NodeId node = 0; node < nodes_.size(); ++node) {
        if (clusters.Has(node) && !enclosed(node) && wrong(nodes_[node], nodes_[clusters.Leader(node)])) return node;
      }
      return kNoNode;
    };
    const auto refuse = [&](ClusterError cause, NodeId node, const char* what, auto describe) {
      const NodeId first = clusters.Leader(node);
      return detail::ClusterFailure(cause, clusters.name(clusters.Of(node)), what, detail::NodeName(graph, first),
                                    describe(first), ", but ", detail::NodeName(graph, node), describe(node));
    };
    NodeId node = first_member_where([](const Node& a, const Node& b) { return a.loop != b.loop; });
    if (node != kNoNode) {
      return refuse(ClusterError::kAcrossLoops, node, "spans loop frames: ", [&](NodeId member) {
        return loop(member) == 0 ? " is in no loop" : " is in the loop " + loops_[loop(member)].name;
      });
    }
    node = first_member_where([](const Node& a, const Node& b) { return a.condition != b.condition; });
    if (node != kNoNode) {
      const auto fact = conditions_.Difference(nodes_[node].condition, nodes_[clusters.Leader(node)].condition);
      return refuse(ClusterError::kAcrossConditions, node,
                    "spans conditions: ", [&](NodeId member) { return DescribeDependence(graph, member, fact); });
    }
    node = first_member_where([](const Node& member, const Node&) { return member.steers; });
    if (node == kNoNode) return absl::OkStatus();
    return detail::ClusterFailure(ClusterError::kUnsupported, clusters.name(clusters.Of(node)), "holds ",
                                  detail::OpAndName(graph, node), ", but control flow must stay outside");
  }

 private:
  // Well-nested branches take a step or two a node, at any depth.
  static constexpr std::size_t kStepsPerNode = 16, kSpareSteps = 1 << 20;

  struct Node {
    LoopId loop = 0;
    Conditions::Id condition = Conditions::kAlways;
    ControlFlow::Kind kind = ControlFlow::kNone;
    bool steers = false, enclosed = false;
  };
  struct Loop {
    LoopId outer;
    std::string name;
  };

  explicit Deadness(std::size_t count) : nodes_(count), conditions_(kStepsPerNode * count + kSpareSteps) {}

  LoopId LoopAround(NodeId node, ControlFlow::Kind crossing) const {
    return kind(node) == crossing ? loops_[loop(node)].outer : loop(node);
  }

  template <class ControlFlowOf>
  Conditions::Id ConditionOf(Value value, const ControlFlowOf& flow_of) {
    const Node& from = nodes_[value.node];
    if (from.kind != ControlFlow::kSwitch) return from.condition;
    const ControlFlow flow = flow_of(value.node);
    const Value predicate = flow.predicate.node == kNoNode ? Value{kNoNode, value.node} : flow.predicate;
    return conditions_.Both(from.condition, conditions_.Takes(value.node, predicate, flow.sides, value.port));
  }

  template <Graph G, class ControlFlowOf>
  absl::Status Add(const G& graph, NodeId id, const ControlFlowOf& flow_of) {
    const ControlFlow flow = flow_of(id);
    Node& node = nodes_[id];
    node.kind = flow.kind;
    node.steers |= flow.kind != ControlFlow::kNone;
    bool carried = false;
    detail::ForEachPredecessor(graph, id, [&](NodeId from) {
      if (detail::IsBackEdge(graph, from, id)) {
        carried = node.steers = nodes_[from].steers = true;
      } else {
        node.loop = std::max(node.loop, After(from).loop);
      }
    });
    if (carried && node.loop == 0) {
      return detail::GraphFailure(GraphError::kMalformed, detail::OpAndName(graph, id),
                                  " takes a value from a previous iteration, but no Enter puts it in a loop");
    }
    if (flow.kind == ControlFlow::kEnter) {
      if (flow.loop.empty()) {
        return detail::GraphFailure(GraphError::kMalformed, detail::OpAndName(graph, id),
                                    " enters a loop with no name");
      }
      const std::string name{std::string_view(flow.loop)};
      const auto [known, added] = loop_ids_.try_emplace(std::pair(node.loop, name), loops_.size());
      if (added) loops_.push_back({node.loop, name});
      node.loop = known->second;
    }

    std::vector<Conditions::Id> cases;
    const auto require = [&](Conditions::Id more) { node.condition = conditions_.Both(node.condition, more); };
    for (const Value input : GraphTraits<G>::Inputs(graph, id)) {
      if (carried && detail::IsBackEdge(graph, input.node, id)) continue;
      if (kind(input.node) == ControlFlow::kSwitch && input.port >= flow_of(input.node).sides) {
        return detail::GraphFailure(GraphError::kMalformed, detail::NodeName(graph, id), " reads output ", input.port,
                                    " of ", detail::OpAndName(graph, input.node), ", which has ",
                                    flow_of(input.node).sides, " sides");
      }
      if (flow.kind == ControlFlow::kMerge) {
        cases.push_back(ConditionOf(input, flow_of));
      } else {
        // A loop ends sooner or later, so it does not matter which side of its Switch an Exit is on.
        require(flow.kind == ControlFlow::kExit ? nodes_[input.node].condition : ConditionOf(input, flow_of));
      }
    }
    if (flow.kind == ControlFlow::kMerge) {
      node.condition = conditions_.Any(id, std::move(cases));
    } else {
      detail::ForEachControlInput(graph, id, [&](NodeId from) {
        if (!carried || !detail::IsBackEdge(graph, from, id)) require(nodes_[from].condition);
      });
    }
    return absl::OkStatus();
  }

  template <Graph G>
  std::string DescribeDependence(const G& graph, NodeId node, Conditions::Fact fact) const {
    const std::vector<std::uint32_t> sides = conditions_.SidesOf(nodes_[node].condition, fact.first);
    const std::string decider = detail::OpAndName(graph, conditions_.choice(fact).node);
    if (sides.empty()) return " does not depend on " + decider;
    if (conditions_.choice(fact).sides == 0) return " runs only if " + decider + " does";
    return absl::StrCat(" runs only on side ", absl::StrJoin(sides, " and "), " of ", decider);
  }

  std::vector<Node> nodes_;
  std::vector<Loop> loops_ = {Loop{}};
  absl::flat_hash_map<std::pair<LoopId, std::string>, LoopId> loop_ids_;
  Conditions conditions_;
};

}  // namespace xjit::detail
