// Bringing an ONNX model's declared types in line with a dedup plan.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <xjit/graph/dedup_plan.h>
#include <xjit/interop/detail/protobuf.h>
#include <xjit/interop/onnx/dedup/effects.h>
#include <xjit/interop/onnx/graph.h>

#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

namespace xjit::detail::onnx {

/// Leaves in the shape of `type` only what `other` says too. `other` is null for a value without a declared type.
template <class Type>
void WidenShape(Type& type, const Type* other) {
  if (!type.tensor_type().has_shape()) return;
  auto& shape = *type.mutable_tensor_type()->mutable_shape();
  if (other == nullptr || !other->tensor_type().has_shape() ||
      other->tensor_type().shape().dim_size() != shape.dim_size()) {
    return type.mutable_tensor_type()->clear_shape();
  }
  for (int axis = 0; axis < shape.dim_size(); ++axis) {
    const auto &ours = shape.dim(axis), &theirs = other->tensor_type().shape().dim(axis);
    if (ours.dim_value() != theirs.dim_value() || ours.dim_param() != theirs.dim_param()) {
      shape.mutable_dim(axis)->Clear();
    }
  }
}

/// Deletes the declarations of values that leave their graph. A runtime folds declared sizes into constants, so a
/// survivor's declaration keeps only the sizes that held for its twins as well. `places` is from PlaceNodes.
template <class Model>
void UpdateValueInfos(const IndexedModel<Model>& index, const NodeOps<Model>& ops, const DedupPlan& plan,
                      const std::vector<std::uint32_t>& places) {
  const auto infos_of = [&](std::uint32_t s) -> auto& {
    const auto& scope = index.scopes()[s];
    return onnx::Editable(scope.graph != nullptr ? &scope.graph->value_info() : &scope.function->value_info());
  };
  using Type = std::remove_cvref_t<decltype(index.model().graph().value_info(0).type())>;
  absl::flat_hash_map<Value, const Type*> declared;
  for (std::uint32_t s = 0; s < index.scopes().size(); ++s) {
    for (const auto& info : infos_of(s)) {
      if (const std::optional<Value> value = index.Lookup(s, info.name())) declared.emplace(*value, &info.type());
    }
  }
  if (declared.empty()) return;
  for (NodeId node = 0; node < index.results(); ++node) {
    if (!plan.removed(node) || ops.IsConstant(node)) continue;
    for (std::uint32_t port = 0; std::cmp_less(port, index.nodes()[node].proto->output_size()); ++port) {
      const auto ours = declared.find(Value{plan.survivor(node), port}), theirs = declared.find(Value{node, port});
      if (ours == declared.end() || !ours->second->has_tensor_type()) continue;
      onnx::WidenShape(onnx::Editable(ours->second), theirs != declared.end() ? theirs->second : nullptr);
    }
  }
  for (std::uint32_t s = 0; s < index.scopes().size(); ++s) {
    auto& infos = infos_of(s);
    detail::EraseElements(infos, [&](int i) {
      const std::optional<Value> value = index.Lookup(s, infos[i].name());
      return value && places[value->node] != index.nodes()[value->node].scope;
    });
  }
}

}  // namespace xjit::detail::onnx
