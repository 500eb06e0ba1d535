// Applying a dedup plan to an ONNX model.
#pragma once

#include <xjit/interop/model_dedup.h>
#include <xjit/interop/onnx/graph.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace xjit::detail::onnx {

/// The index holds const pointers, but Rewrite's caller has shown that it may change the model that they point into.
template <class Message>
Message& Editable(const Message* message) {
  return const_cast<Message&>(*message);
}

template <class Model>
std::string_view NameOfValue(const IndexedModel<Model>& index, NodeId producer, std::uint32_t port) {
  const auto& node = index.nodes()[producer];
  return node.proto != nullptr ? std::string_view(node.proto->output(port)) : node.name;
}

/// A survivor takes over, with their names, the optional outputs that only the nodes it absorbs asked for.
template <class Model>
void AdoptOutputs(const IndexedModel<Model>& index, const DedupPlan& plan) {
  for (NodeId node = 0; node < index.nodes().size(); ++node) {
    const auto* removed = index.nodes()[node].proto;
    const auto* survivor = index.nodes()[plan.survivor(node)].proto;
    if (!plan.removed(node) || survivor == nullptr) continue;
    for (int port = 0; port < removed->output_size(); ++port) {
      if (removed->output(port).empty()) continue;
      while (survivor->output_size() <= port) onnx::Editable(survivor).add_output();
      if (survivor->output(port).empty()) onnx::Editable(survivor).set_output(port, removed->output(port));
    }
  }
}

/// `index` is of no use afterwards.
template <class Model>
void Rewrite(const IndexedModel<Model>& index, const DedupPlan& plan) {
  const auto new_name = [&](Value value) { return onnx::NameOfValue(index, plan.survivor(value.node), value.port); };
  onnx::AdoptOutputs(index, plan);
  for (NodeId node = 0; node < index.results(); ++node) {
    const auto inputs = index.inputs(node);
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (plan.removed(inputs[i].node)) {
        *onnx::Editable(index.nodes()[node].proto).mutable_input(i) = new_name(inputs[i]);
      }
    }
  }
  for (std::uint32_t s = 0; s < index.scopes().size(); ++s) {
    const auto& scope = index.scopes()[s];
    auto& infos = onnx::Editable(scope.graph != nullptr ? &scope.graph->value_info() : &scope.function->value_info());
    detail::EraseElements(infos, [&](int i) {
      const std::optional<Value> value = index.Lookup(s, infos[i].name());
      return value && plan.removed(value->node) && new_name(*value) != infos[i].name();
    });
  }
  for (const auto& scope : index.scopes()) {
    detail::EraseElements(onnx::Editable(&scope.body()), [&](int i) { return plan.removed(scope.first_op + i); });
    if (scope.graph == nullptr) continue;
    detail::EraseElements(onnx::Editable(&scope.graph->initializer()),
                          [&](int i) { return plan.removed(scope.begin + i); });
  }
}

}  // namespace xjit::detail::onnx
