// Where the handles and predicates of a TensorFlow graph come from.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <xjit/graph/encapsulation_rules.h>
#include <xjit/interop/tensorflow/tensors.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace xjit::detail::tf {

inline ControlFlow::Kind ControlFlowKind(const Op& op) {
  const std::string_view name = op.name.starts_with("Ref") ? op.name.substr(3) : op.name;
  if (name == "Switch" || name == "_SwitchN") return ControlFlow::kSwitch;
  if (op.kind == OpKind::kMerge || name == "ControlTrigger") return ControlFlow::kMerge;
  return name == "Enter" ? ControlFlow::kEnter : name == "Exit" ? ControlFlow::kExit : ControlFlow::kNone;
}

inline bool IsArrayOrStack(const Op& op) { return op.name.starts_with("TensorArray") || op.name.starts_with("Stack"); }

/// The container and the name under which a device holds a variable.
using SharedName = std::pair<std::string_view, std::string_view>;

/// Nothing if `node` is no VarHandleOp, or makes a variable of its own.
template <class GraphDef>
std::optional<SharedName> SharedNameOf(const IndexedGraph<GraphDef>& graph, NodeId node) {
  constexpr std::string_view kAnonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";
  if (graph.op(node).name != "VarHandleOp") return std::nullopt;
  const std::string_view name = tf::StringAttr(*graph.def(node), "shared_name");
  if (name == kAnonymous) return std::nullopt;  // An empty name is shared like any other.
  const std::string_view container = tf::StringAttr(*graph.def(node), "container");
  return SharedName(container.empty() ? "localhost" : container, name);
}

/// Every `graph` must be the one given to the constructor.
template <class GraphDef>
class Origins {
 public:
  using Indexed = IndexedGraph<GraphDef>;

  explicit Origins(const Indexed& graph) {
    std::vector<bool> may_give_handle;  // By op, whatever the node's attributes.
    for (const Op& op : graph.ops()) {
      kinds_.push_back(ControlFlowKind(op));
      may_give_handle.push_back(!op.known() || op.function != 0 || op.kind == OpKind::kParameter ||
                                std::ranges::any_of(op.outputs, &Argument::handle));
    }
    Sources handles;
    for (NodeId node = 0; node < graph.size(); ++node) {
      const auto inputs = graph.inputs(node);
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        const NodeId from = inputs[i].node;
        if (!may_give_handle[graph.op_index(from)] && !graph.Has(from, kResourceTyped)) continue;
        if (variables_.contains(inputs[i]) || tf::InputType(graph, node, i) != kResource) continue;
        const Value source = Trace(inputs[i], handles, [&](Value at) { return HandleBefore(graph, at); });
        variables_[inputs[i]] = FirstWithSameName(graph, source.node);
      }
      if (kinds_[graph.op_index(node)] != ControlFlow::kSwitch || inputs.size() < 2) continue;
      Trace(inputs[1], predicates_,
            [&](Value at) { return graph.op(at.node).name == "Identity" ? InputOf(graph, at.node, 0) : std::nullopt; });
    }
  }

  /// The node that makes the resource to which `value` is a handle, or kNoNode. Requires: a node reads `value`.
  NodeId VariableOf(Value value) const {
    const auto found = variables_.empty() ? variables_.end() : variables_.find(value);
    return found == variables_.end() ? kNoNode : found->second;
  }

  /// Whether `value` is the handle of a variable whose SharedName another has too, with another device.
  bool IsAmbiguous(const Indexed& graph, Value value) const {
    const NodeId variable = VariableOf(value);
    const std::optional<SharedName> name = variable == kNoNode ? std::nullopt : tf::SharedNameOf(graph, variable);
    return name && devices_of_name_.find(*name)->second > 1;
  }

  ControlFlow ControlFlowOf(const Indexed& graph, NodeId node) const {
    ControlFlow flow{kinds_[graph.op_index(node)]};
    if (flow.kind == ControlFlow::kEnter) {
      const std::string_view frame = tf::StringAttr(*graph.def(node), "frame_name");
      if (!frame.empty()) flow.loop = graph.Qualified(frame, graph.scope(node));
    }
    if (flow.kind == ControlFlow::kSwitch && graph.inputs(node).size() >= 2) {
      flow.predicate = predicates_.find(graph.inputs(node)[1])->second;
      flow.sides = tf::OutputCount(graph, node).value_or(0);
    }
    return flow;
  }

 private:
  using Sources = absl::flat_hash_map<Value, Value>;

  /// Follows `before` for as long as it answers. Each value is visited once over all calls, also in a cycle.
  template <class Before>
  static Value Trace(Value value, Sources& sources, Before before) {
    std::vector<Value> path;
    while (sources.try_emplace(value, value).second) {
      path.push_back(value);
      value = before(value).value_or(value);
    }
    const Value source = sources[value];
    for (const Value passed : path) sources[passed] = source;
    return source;
  }

  static std::optional<Value> InputOf(const Indexed& graph, NodeId node, std::size_t index) {
    return index < graph.inputs(node).size() ? std::optional(graph.inputs(node)[index]) : std::nullopt;
  }

  /// The input that a node passes on as `handle`. As XLA does, this takes a loop to keep its handles unchanged.
  std::optional<Value> HandleBefore(const Indexed& graph, Value handle) const {
    const Op& op = graph.op(handle.node);
    if (op.kind == OpKind::kIdentityN || op.kind == OpKind::kWhile) return InputOf(graph, handle.node, handle.port);
    if (op.kind == OpKind::kMerge) {
      const auto inputs = graph.inputs(handle.node);
      const auto forward = [&](Value input) { return !detail::IsBackEdge(graph, input.node, handle.node); };
      if (std::ranges::count_if(inputs, forward) != 1) return std::nullopt;
      return *std::ranges::find_if(inputs, forward);
    }
    const bool passes = kinds_[graph.op_index(handle.node)] != ControlFlow::kNone || op.name == "Identity" ||
                        op.name == "StopGradient" || op.name == "XlaClusterOutput";
    return passes ? InputOf(graph, handle.node, 0) : std::nullopt;
  }

  /// VarHandleOps with one device and one SharedName are one variable.
  NodeId FirstWithSameName(const Indexed& graph, NodeId node) {
    const std::optional<SharedName> name = tf::SharedNameOf(graph, node);
    if (!name) return node;
    const auto [first, added] =
        shared_.try_emplace({ParseDeviceName(graph.def(node)->device()).value_or(DeviceName{}), *name}, node);
    if (added) ++devices_of_name_[*name];
    return first->second;
  }

  std::vector<ControlFlow::Kind> kinds_;  // By op.
  absl::flat_hash_map<Value, NodeId> variables_;
  absl::flat_hash_map<std::pair<DeviceName, SharedName>, NodeId> shared_;
  absl::flat_hash_map<SharedName, int> devices_of_name_;
  Sources predicates_;
};

}  // namespace xjit::detail::tf
