// An ONNX model, with everything that PlanDedup asks about it.
#pragma once

#include <absl/container/flat_hash_set.h>
#include <absl/status/statusor.h>
#include <xjit/interop/model_dedup.h>
#include <xjit/interop/onnx/attributes.h>
#include <xjit/interop/onnx/effects.h>
#include <xjit/interop/onnx/graph.h>
#include <xjit/interop/onnx/rewrite.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace xjit::detail::onnx {

template <class ModelProto>
class DedupAdapter {
 public:
  using Model = ModelProto;

  static absl::StatusOr<DedupAdapter> Create(const Model& model, const ModelDedupOptions& options) {
    auto index = IndexedModel<Model>::Create(model);
    if (!index.ok()) return index.status();
    auto ops = NodeOps<Model>::Create(*index, options.ops);
    if (!ops.ok()) return ops.status();
    DedupAdapter adapter(*std::move(index), *std::move(ops));
    adapter.KeepWhatTheModelNames();
    if (absl::Status status = adapter.KeepNamed(options.keep); !status.ok()) return status;
    return adapter;
  }

  const Model& model() const { return index_.model(); }
  const IndexedModel<Model>& index() const { return index_; }
  const Op& op(NodeId node) const { return ops_[node]; }

  /// ONNX values are immutable, so only ops that are declared or named as in-place write. What enters or leaves a
  /// subgraph or a function counts as stored.
  auto Rules() const {
    const auto opaque = [this](NodeId node, auto...) {
      return !op(node).fresh &&
             (index_.nodes()[node].holds_graph || op(node).function != 0 || !op(node).deterministic());
    };
    return DedupRules{
        .pure = [this](NodeId node) { return op(node).deterministic() && !index_.nodes()[node].holds_graph; },
        .commutative =
            [this](NodeId node) { return (op(node).flags & kCommutative) && index_.inputs(node).size() == 2; },
        .writes = [this](NodeId node,
                         std::size_t i) { return op(node).writes_all || std::ranges::count(op(node).writes, i) > 0; },
        .aliases = [this](NodeId node, std::size_t) { return !op(node).fresh; },
        .stores = [this, opaque](NodeId node, std::size_t) { return opaque(node) && op(node).writes.empty(); },
        .loads = opaque,
        .keep = [this](NodeId node) { return kept_[node] || index_.nodes()[node].overridable; },
    };
  }

  AttributeKey AttributesOf(NodeId id) const {
    const auto& node = index_.nodes()[id];
    AttributeKey key;
    key.Number('S', node.scope);
    if (node.initializer != nullptr) {
      onnx::AppendTensor(key, *node.initializer);
    } else if (node.proto == nullptr) {
      key.Number('P', id);
    } else {
      const bool constant =
          op(id).name == "Constant" && node.proto->output_size() == 1 && !node.proto->output(0).empty();
      if (!constant || !onnx::AppendConstant(key, *node.proto)) {
        onnx::AppendAttributes(key, *node.proto, op(id).defaults);
      }
      if (op(id).flags & kOutputsMatter) {
        for (const std::string& output : node.proto->output()) key.Number('o', output.empty());
      }
      detail::AppendUnknownFields(key, *node.proto);
    }
    return key;
  }

  /// The first node with that name, or with an output of that name.
  NodeId Find(std::string_view wanted) const {
    for (NodeId node = 0; node < index_.nodes().size(); ++node) {
      bool found = false;
      ForEachName(node, [&](std::string_view name) { found |= name == wanted; });
      if (found) return node;
    }
    return kNoNode;
  }

  DedupSummary::Count* CountFor(NodeId id, DedupSummary& summary) const {
    const auto& node = index_.nodes()[id];
    if (node.proto == nullptr) return node.initializer != nullptr ? &summary.initializers : nullptr;
    return index_.scopes()[node.scope].root == 0 ? &summary.nodes : &summary.function_nodes;
  }

  void Apply(const DedupPlan& plan, Model&) const { onnx::Rewrite(index_, plan); }

 private:
  DedupAdapter(IndexedModel<Model> index, NodeOps<Model> ops)
      : index_(std::move(index)), ops_(std::move(ops)), kept_(index_.nodes().size()) {}

  template <class Visit>
  void ForEachName(NodeId id, Visit visit) const {
    const auto& node = index_.nodes()[id];
    visit(node.name);
    if (node.proto == nullptr) return;
    for (const std::string& output : node.proto->output()) {
      if (!output.empty()) visit(output);
    }
  }

  absl::Status KeepNamed(const std::vector<std::string>& names) {
    const absl::flat_hash_set<std::string_view> wanted(names.begin(), names.end());
    absl::flat_hash_set<std::string_view> found;
    for (NodeId node = 0; !wanted.empty() && node < index_.nodes().size(); ++node) {
      ForEachName(node, [&](std::string_view name) {
        if (wanted.contains(name)) kept_[node] = true, found.insert(name);
      });
    }
    for (const std::string& name : names) {
      if (found.contains(name)) continue;
      return detail::GraphFailure(GraphError::kUnknownName, "cannot keep '", name, "': no node or value has that name");
    }
    return absl::OkStatus();
  }

  void Keep(std::uint32_t scope, std::string_view name) {
    if (const auto value = index_.Lookup(scope, name)) kept_[value->node] = true;
  }

  /// For a graph that is not rewritten, yet can see the values of `scope`.
  void KeepWhatIsRead(std::uint32_t scope, const GraphOf<Model>& root) {
    onnx::ForEachGraphUnder(root, [&](const GraphOf<Model>& graph) {
      for (const auto& output : graph.output()) Keep(scope, output.name());
      for (const auto& node : graph.node()) {
        for (const std::string& input : node.input()) Keep(scope, input);
      }
    });
  }

  void KeepWhatTheModelNames() {
    for (std::uint32_t s = 0; s < index_.scopes().size(); ++s) {
      const auto& scope = index_.scopes()[s];
      for (const Value output : scope.outputs) kept_[output.node] = true;
      if (scope.holder != kNoNode) {  // A name that a subgraph reuses cannot replace another inside it.
        for (const auto& entry : scope.values) Keep(index_.nodes()[scope.holder].scope, entry.first);
      }
      if (scope.function != nullptr) {
        onnx::ForEachGraphIn(scope.function->attribute_proto(), [&](const auto& graph) { KeepWhatIsRead(s, graph); });
        continue;
      }
      for (const auto& annotation : scope.graph->quantization_annotation()) {
        Keep(s, annotation.tensor_name());
        for (const auto& parameter : annotation.quant_parameter_tensor_names()) Keep(s, parameter.value());
      }
    }
    for (const auto& training : model().training_info()) {
      KeepWhatIsRead(0, training.algorithm());
      for (const auto& binding : training.initialization_binding()) Keep(0, binding.key());
      for (const auto& binding : training.update_binding()) Keep(0, binding.key()), Keep(0, binding.value());
    }
    for (NodeId node = 0; node < index_.nodes().size(); ++node) KeepIfSharded(node);
  }

  /// A node's sharding specs name its inputs and outputs.
  void KeepIfSharded(NodeId node) {
    const auto* proto = index_.nodes()[node].proto;
    if constexpr (requires { proto->device_configurations(); }) {  // From ONNX 1.18.
      if (proto == nullptr || proto->device_configurations().empty()) return;
      kept_[node] = true;
      for (const Value input : index_.inputs(node)) kept_[input.node] = true;
    }
  }

  IndexedModel<Model> index_;
  NodeOps<Model> ops_;
  std::vector<bool> kept_;
};

}  // namespace xjit::detail::onnx

template <class Model>
struct xjit::GraphTraits<xjit::detail::onnx::DedupAdapter<Model>> {
  using G = detail::onnx::DedupAdapter<Model>;
  static std::size_t NodeCount(const G& g) { return g.index().nodes().size(); }
  static auto Inputs(const G& g, NodeId node) { return g.index().inputs(node); }
  static auto ControlInputs(const G& g, NodeId node) {
    return std::views::iota(g.index().nodes()[node].inner_begin, g.index().nodes()[node].inner_end);
  }
  static std::string_view Name(const G& g, NodeId node) { return g.index().nodes()[node].name; }
  static std::string_view Op(const G& g, NodeId node) { return g.op(node).name; }
  static detail::AttributeKey Attributes(const G& g, NodeId node) { return g.AttributesOf(node); }
  static std::string DescribeDifference(const G& g, NodeId a, NodeId b) {
    if (g.index().nodes()[a].scope != g.index().nodes()[b].scope) return "they are not in the same graph";
    if (g.op(a).name == "Constant") return "their values differ, or are in different places outside the model";
    return g.op(a).flags & detail::onnx::kOutputsMatter ? "their attributes or their outputs differ"
                                                        : "their attributes differ";
  }
};
