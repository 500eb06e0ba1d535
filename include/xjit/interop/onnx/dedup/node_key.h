// Spelling all that decides what an ONNX node computes, apart from its op and the values that it takes from outside.
#pragma once

#include <xjit/interop/onnx/dedup/attributes.h>
#include <xjit/interop/onnx/dedup/effects.h>
#include <xjit/interop/onnx/graph.h>

#include <cstdint>
#include <string>

namespace xjit::detail::onnx {

/// Names are left out. The recursion is as deep as the subgraphs, which the index bounds.
template <class Model>
class NodeKeyWriter {
 public:
  NodeKeyWriter(const IndexedModel<Model>& index, const NodeOps<Model>& ops, AttributeKey& key)
      : index_(index), ops_(ops), key_(key) {}

  void AppendNode(NodeId id) {
    const auto& node = index_.nodes()[id];
    if (node.initializer != nullptr) return onnx::AppendTensor(key_, *node.initializer);
    if (node.proto == nullptr) return key_.Number('P', id - index_.scopes()[node.scope].begin);
    const auto& proto = *node.proto;
    detail::AppendUnknownFields(key_, proto);
    const bool has_one_output = proto.output_size() == 1 && !proto.output(0).empty();
    if (has_one_output && ops_.IsConstant(id) && onnx::AppendConstant(key_, proto)) return;
    if (!(ops_[id].built_in && ops_[id].name == "Einsum" && onnx::AppendEinsum(key_, proto))) {
      onnx::AppendAttributes(key_, proto, ops_[id].defaults);
    }
    // Asking for another output can select another kernel, or change the sizes of the others.
    for (const std::string& output : proto.output()) key_.Tag(output.empty() ? '_' : 'o');
    if (!node.holds_graph()) return;
    key_.Number('I', node.input_count);
    for (const std::uint32_t scope : index_.InnerScopes(id)) AppendScope(scope);
  }

 private:
  void AppendScope(std::uint32_t s) {
    const auto& scope = index_.scopes()[s];
    key_.Tag('{');
    for (const auto& input : scope.graph->input()) onnx::AppendType(key_, input.type());
    for (const auto& tensor : scope.graph->sparse_initializer()) key_.OwnedBytes(tensor.SerializeAsString());
    for (NodeId id = scope.begin; id < scope.end; ++id) {
      key_.Tag('(');
      key_.Bytes(ops_[id].name);
      AppendNode(id);
      for (const Value operand : index_.operands(id)) AppendOperand(s, operand);
    }
    key_.Tag('>');
    for (const Value output : scope.outputs) AppendOperand(s, output);
    for (const auto& output : scope.graph->output()) onnx::AppendType(key_, output.type());
    key_.Tag('}');
  }

  /// A captured value is only marked, because it is among the holder's operands.
  void AppendOperand(std::uint32_t scope, Value value) {
    if (value.node == IndexedModel<Model>::kAbsent) return key_.Tag('-');
    if (index_.IsCaptured(scope, value)) return key_.Tag('c');
    key_.Number('v', value.node - index_.scopes()[scope].begin);
    key_.Number('p', value.port);
  }

  const IndexedModel<Model>& index_;
  const NodeOps<Model>& ops_;
  AttributeKey& key_;
};

}  // namespace xjit::detail::onnx
