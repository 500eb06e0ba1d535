// Keeping the groups that ONNX Runtime fuses into integer kernels.
//
// Such a kernel rounds to quantization steps, where the separate nodes would round to floats. Whether a group is fused
// depends on how many readers its values have, and that is what a merge changes.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <xjit/interop/onnx/dedup/keeps.h>
#include <xjit/interop/onnx/dedup/upstream.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace xjit::detail::onnx {

inline bool Quantizes(const Op& op) { return op.name == "QuantizeLinear" || op.name == "com.microsoft.QuantizeLinear"; }
inline bool Dequantizes(const Op& op) {
  return op.name == "DequantizeLinear" || op.name == "com.microsoft.DequantizeLinear";
}

template <class Model>
class QuantizedGroups {
 public:
  QuantizedGroups(const IndexedModel<Model>& index, const NodeOps<Model>& ops, Keeper<Model>& keeper)
      : index_(index),
        ops_(ops),
        keeper_(keeper),
        facts_(index.nodes().size()),
        quantized_(index.scopes().size()),
        weights_(index, ops) {}

  /// `order` is topological. Returns, for each scope, whether it or something that it runs quantizes or dequantizes.
  std::vector<bool> KeepAll(const std::vector<NodeId>& order) && {
    FindQuantizedScopes();
    for (const NodeId node : order) Classify(node);
    for (NodeId node = 0; node < facts_.size(); ++node) KeepGroupAt(node);
    KeepLoneReaders();
    return std::move(quantized_);
  }

 private:
  struct Facts {
    NodeId constant = kNoNode;  // If it is computed from constants alone: the one that it is a form of.
    bool dequantized = false;   // Such a constant, after a DequantizeLinear.
    bool activation = false;    // Any other value that a DequantizeLinear gives.
  };

  static bool IsProduct(const Op& op) {
    return op.name == "MatMul" || op.name == "Gemm" || op.name.starts_with("com.microsoft.Fused");
  }

  void FindQuantizedScopes() {
    std::vector<NodeId> pending;
    for (NodeId node = 0; node < facts_.size(); ++node) {
      if (Quantizes(ops_[node]) || Dequantizes(ops_[node])) pending.push_back(node);
    }
    while (!pending.empty()) {
      const std::uint32_t scope = index_.nodes()[pending.back()].scope;
      pending.pop_back();
      if (quantized_[scope]) continue;
      quantized_[scope] = true;
      pending.insert(pending.end(), ops_.runners(scope).begin(), ops_.runners(scope).end());
    }
  }

  void Classify(NodeId node) {
    const auto inputs = index_.inputs(node);
    const auto is_constant = [&](Value input) { return facts_[input.node].constant != kNoNode; };
    Facts& facts = facts_[node];
    if (node == IndexedModel<Model>::kAbsent || ops_.IsConstant(node)) {
      facts.constant = node;
    } else if (ops_[node].function != 0 && quantized_[ops_[node].function]) {
      facts.activation = true;
    } else if (!inputs.empty() && Dequantizes(ops_[node])) {
      facts = {facts_[inputs[0].node].constant, is_constant(inputs[0]), !is_constant(inputs[0])};
    } else if (!inputs.empty() && ops_.pure(node) && std::ranges::all_of(index_.operands(node), is_constant)) {
      const auto weight = std::ranges::find_if(inputs, [&](Value input) { return facts_[input.node].dequantized; });
      facts = facts_[(weight != inputs.end() ? *weight : inputs[0]).node];
    }
  }

  void KeepGroupAt(NodeId node) {
    const Keep keep{KeepReason::kQuantized, node};
    const auto inputs = index_.inputs(node);
    if (node == index_.results()) {  // What reads a subgraph's or a function's result is not known here.
      for (const Value result : inputs) {
        const Facts& facts = facts_[result.node];
        if (facts.dequantized || facts.activation) keeper_.KeepUpstream(result.node, {keep.reason, result.node});
      }
      return;
    }
    const auto reads = [&](bool Facts::* kind) {
      return std::ranges::any_of(inputs, [&](Value input) { return facts_[input.node].*kind; });
    };
    if (facts_[node].activation || reads(&Facts::activation) ||
        (Quantizes(ops_[node]) && facts_[node].constant == kNoNode) ||
        (ops_[node].function != 0 && reads(&Facts::dequantized))) {
      keeper_.KeepUpstream(node, keep);
    } else if (IsProduct(ops_[node]) && inputs.size() > 1 && facts_[inputs[1].node].dequantized) {
      KeepWeightOf(node);
    }
  }

  /// A product is fused only if no other node reads its weight or its scale. Zero points may be shared.
  void KeepWeightOf(NodeId product) {
    const Keep keep{KeepReason::kQuantized, product};
    const auto inputs = index_.inputs(product);
    weights_.From(inputs[1].node, [&](NodeId node) {
      keeper_.KeepNode(node, keep);
      if (!Dequantizes(ops_[node])) return true;
      for (const Value input : index_.inputs(node).subspan(0, 2)) keeper_.KeepUpstream(input.node, keep);
      return false;
    });
    if (ops_[inputs[0].node].name == "Transpose") keeper_.KeepNode(inputs[0].node, keep);  // It may join the product.
    const auto [first, added] = product_of_weight_.try_emplace(facts_[inputs[1].node].constant, product);
    if (!added) {
      keeper_.KeepUpstream(product, keep);
      keeper_.KeepUpstream(first->second, keep);
    }
    readers_.try_emplace(product);
  }

  /// A product that is left with one reader may first be fused with that, and then no longer with its weight.
  void KeepLoneReaders() {
    for (NodeId node = 0; node < index_.results(); ++node) {
      for (const Value input : index_.inputs(node)) {
        if (const auto found = readers_.find(input.node); found != readers_.end()) found->second.push_back(node);
      }
    }
    for (NodeId product = 0; product < index_.results(); ++product) {
      const auto found = readers_.find(product);
      if (found == readers_.end()) continue;
      const std::vector<NodeId>& readers = found->second;
      const auto like_first = [&](NodeId reader) { return ops_[reader].name == ops_[readers[0]].name; };
      if (readers.empty() || readers.front() == readers.back() || !std::ranges::all_of(readers, like_first)) continue;
      for (const NodeId reader : readers) keeper_.KeepUpstream(reader, {KeepReason::kQuantized, product});
    }
  }

  const IndexedModel<Model>& index_;
  const NodeOps<Model>& ops_;
  Keeper<Model>& keeper_;
  std::vector<Facts> facts_;
  std::vector<bool> quantized_;
  UpstreamWalk<Model> weights_;
  absl::flat_hash_map<NodeId, NodeId> product_of_weight_;
  absl::flat_hash_map<NodeId, std::vector<NodeId>> readers_;  // Of each product with a quantized weight.
};

}  // namespace xjit::detail::onnx
