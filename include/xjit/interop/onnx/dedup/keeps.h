// The nodes of an ONNX model that must stay as they are, and why.
#pragma once

#include <absl/container/flat_hash_set.h>
#include <absl/status/status.h>
#include <xjit/core/status.h>
#include <xjit/interop/onnx/dedup/effects.h>
#include <xjit/interop/onnx/dedup/upstream.h>
#include <xjit/interop/onnx/graph.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace xjit::detail::onnx {

enum class KeepReason : std::uint8_t {
  kNone,
  kAsked,
  kInput,
  kNamed,
  kHoldsKept,
  kFirstHazard,  // From here on, the node stays for the runtime's sake.
  kShadowed = kFirstHazard,
  kDeclaredShape,
  kFalseTwins,
  kFeedsWriter,
  kQuantized,
  kReciprocal,
};

struct Keep {
  KeepReason reason = KeepReason::kNone;
  NodeId cause = kNoNode;  // The node for whose sake it is kept.
};

/// `DidYouMean`, for a name that no node or value has.
template <class Model>
std::string SuggestName(const IndexedModel<Model>& index, std::string_view name) {
  std::vector<std::string_view> names;
  for (NodeId node = 0; node < index.nodes().size(); ++node) {
    names.push_back(index.nodes()[node].name);
    index.ForEachOutput(node, [&](std::string_view output) { names.push_back(output); });
  }
  return xjit::DidYouMean(name, names);
}

/// Collects a `Keep` for each node. The first reason given for a node stands.
template <class Model>
class Keeper {
 public:
  Keeper(const IndexedModel<Model>& index, const NodeOps<Model>& ops, std::vector<Keep>& keeps)
      : index_(index), ops_(ops), keeps_(keeps), upstream_(index, ops) {}

  /// Also keeps the nodes that hold `node`, since it would go with them.
  void KeepNode(NodeId node, Keep keep) {
    for (; node != kNoNode && keeps_[node].reason == KeepReason::kNone; node = HolderOf(node)) {
      keeps_[node] = keep;
      if (keep.reason != KeepReason::kHoldsKept) keep = {KeepReason::kHoldsKept, node};
    }
  }

  /// Keeps `node` and all that it depends on.
  void KeepUpstream(NodeId node, Keep keep) {
    upstream_.From(node, [&](NodeId source) {
      if (source != IndexedModel<Model>::kAbsent && !IsParameter(source)) KeepNode(source, keep);
      return true;
    });
  }

  /// Errors: kUnknownName.
  absl::Status KeepAsked(const std::vector<std::string>& names) {
    const absl::flat_hash_set<std::string_view> wanted(names.begin(), names.end());
    absl::flat_hash_set<std::string_view> found;
    for (NodeId node = 0; !wanted.empty() && node < index_.nodes().size(); ++node) {
      const auto keep_if_wanted = [&](std::string_view name) {
        if (name.empty() || !wanted.contains(name)) return;
        KeepNode(node, {KeepReason::kAsked});
        found.insert(name);
      };
      keep_if_wanted(index_.nodes()[node].name);
      index_.ForEachOutput(node, keep_if_wanted);
    }
    for (const std::string& name : names) {
      if (found.contains(name)) continue;
      return detail::GraphFailure(GraphError::kUnknownName, "cannot keep '", name, "': no node or value has that name",
                                  onnx::SuggestName(index_, name));
    }
    return absl::OkStatus();
  }

  /// Keeps the values that the model refers to by name, other than as a node's input.
  void KeepNamed() {
    for (std::uint32_t s = 0; s < index_.scopes().size(); ++s) {
      const auto& scope = index_.scopes()[s];
      if (scope.function != nullptr) {
        onnx::ForEachGraphIn(scope.function->attribute_proto(), [&](const auto& graph) { KeepWhatIsRead(s, graph); });
        continue;
      }
      for (const auto& annotation : scope.graph->quantization_annotation()) {
        KeepValue(s, annotation.tensor_name());
        for (const auto& parameter : annotation.quant_parameter_tensor_names()) KeepValue(s, parameter.value());
      }
    }
    for (const auto& training : index_.model().training_info()) {
      KeepWhatIsRead(0, training.algorithm());
      for (const auto& binding : training.initialization_binding()) KeepValue(0, binding.key());
      for (const auto& binding : training.update_binding()) {
        KeepValue(0, binding.key());
        KeepValue(0, binding.value());
      }
    }
    for (NodeId id = 0; id < index_.nodes().size(); ++id) {
      const auto& node = index_.nodes()[id];
      if (node.initializer != nullptr && node.overridable) KeepNode(id, {KeepReason::kInput});
      if (node.proto == nullptr) continue;
      KeepIfSharded(id);
      if (!ops_[id].built_in && ops_[id].function == 0) KeepNamedByAttributes(*node.proto, node.scope);
    }
  }

  /// A name that a subgraph reuses cannot replace another inside it. ONNX Runtime also mixes up the two values once the
  /// subgraph's holder captures the outer one, which its own merges can bring about, so neither side may change.
  void KeepShadowed() {
    for (std::uint32_t s = 0; s < index_.scopes().size(); ++s) {
      if (index_.scopes()[s].holder == kNoNode) continue;
      for (NodeId id = index_.scopes()[s].begin; id < index_.scopes()[s].end; ++id) {
        index_.ForEachOutput(id, [&](std::string_view name) {
          if (const auto outer = index_.Lookup(index_.parent(s), name)) KeepShadowed(outer->node, id);
        });
      }
    }
  }

  /// Exporters often give an output the sizes of their sample input. A runtime believes them, so they must not reach
  /// the readers of that output's twins. Such a size is suspect on an axis that some input of the model leaves open.
  /// This comes last, because it leaves the output's holder free to merge.
  void KeepOutputsWithSuspectShapes() {
    std::vector<bool> open;
    for (const auto& input : index_.model().graph().input()) {
      const auto& dims = input.type().tensor_type().shape().dim();
      open.resize(std::max<std::size_t>(open.size(), dims.size()));
      for (int axis = 0; axis < dims.size(); ++axis) open[axis] = open[axis] || !dims[axis].has_dim_value();
    }
    for (const auto& scope : index_.scopes()) {
      for (std::size_t i = 0; scope.graph != nullptr && i < scope.outputs.size(); ++i) {
        const NodeId node = scope.outputs[i].node;
        if (index_.nodes()[node].proto == nullptr || ops_.IsConstant(node)) continue;
        const auto& dims = scope.graph->output(i).type().tensor_type().shape().dim();
        for (std::size_t axis = 0; axis < std::min<std::size_t>(open.size(), dims.size()); ++axis) {
          if (!open[axis] || !dims[axis].has_dim_value() || keeps_[node].reason != KeepReason::kNone) continue;
          keeps_[node] = {KeepReason::kDeclaredShape};
        }
      }
    }
  }

 private:
  NodeId HolderOf(NodeId node) const { return index_.scopes()[index_.nodes()[node].scope].holder; }

  /// An input of a graph or a function, which never merges anyway.
  bool IsParameter(NodeId node) const {
    return index_.nodes()[node].proto == nullptr && index_.nodes()[node].initializer == nullptr;
  }

  void KeepShadowed(NodeId outer, NodeId inner) {
    const Keep keep{KeepReason::kShadowed, outer};
    if (index_.nodes()[inner].initializer == nullptr) {  // The runtime merges neither parameters nor holders.
      if (IsParameter(outer)) return;
      if (index_.nodes()[outer].holds_graph()) return KeepNode(outer, keep);
    }
    KeepUpstream(outer, keep);
    NodeId node = inner;
    for (; index_.nodes()[node].scope != index_.nodes()[outer].scope; node = HolderOf(node)) KeepUpstream(node, keep);
    KeepUpstream(node, keep);
  }

  void KeepValue(std::uint32_t scope, std::string_view name) {
    if (const auto value = index_.Lookup(scope, name)) KeepNode(value->node, {KeepReason::kNamed});
  }

  /// For a graph that is not rewritten, yet can see the values of `scope`.
  void KeepWhatIsRead(std::uint32_t scope, const GraphOf<Model>& root) {
    onnx::ForEachGraphUnder(root, [&](const GraphOf<Model>& graph) {
      for (const auto& output : graph.output()) KeepValue(scope, output.name());
      for (const auto& node : graph.node()) {
        for (const std::string& input : node.input()) KeepValue(scope, input);
        if (!CanonicalDomain(node.domain()).empty()) KeepNamedByAttributes(node, scope);
      }
    });
  }

  /// Gradient's strings name the two ends of the computation that it differentiates, and any unknown op's may.
  template <class NodeProto>
  void KeepNamedByAttributes(const NodeProto& node, std::uint32_t scope) {
    const auto keep = [&](std::string_view name) {
      if (const auto value = index_.Lookup(scope, name)) KeepUpstream(value->node, {KeepReason::kNamed});
    };
    for (const auto& attribute : node.attribute()) {
      keep(attribute.s());
      for (const std::string& name : attribute.strings()) keep(name);
    }
  }

  /// A node's sharding specs name its inputs and outputs.
  void KeepIfSharded(NodeId node) {
    const auto* proto = index_.nodes()[node].proto;
    if constexpr (requires { proto->device_configurations(); }) {  // From ONNX 1.18.
      if (proto->device_configurations().empty()) return;
      KeepNode(node, {KeepReason::kNamed});
      for (const Value input : index_.inputs(node)) KeepNode(input.node, {KeepReason::kNamed});
    }
  }

  const IndexedModel<Model>& index_;
  const NodeOps<Model>& ops_;
  std::vector<Keep>& keeps_;
  UpstreamWalk<Model> upstream_;
};

}  // namespace xjit::detail::onnx
