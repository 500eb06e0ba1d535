// Visiting the graphs and tensors that are nested in an ONNX model.
#pragma once

#include <xjit/interop/onnx/tensors.h>

#include <type_traits>
#include <utility>
#include <vector>

namespace xjit::detail::onnx {

template <class T>
concept ModelMessage = requires(const T& model) {
  model.graph().node(0).op_type();
  model.functions(0).node(0);
};

template <class Model>
using GraphOf = std::remove_cvref_t<decltype(std::declval<Model>().graph())>;
template <class Model>
using TensorOf = std::remove_cvref_t<decltype(std::declval<Model>().graph().initializer(0))>;

template <class Attributes, class Visit>
void ForEachGraphIn(const Attributes& attributes, Visit visit) {
  for (const auto& attribute : attributes) {
    if (attribute.has_g()) visit(attribute.g());
    for (const auto& graph : attribute.graphs()) visit(graph);
  }
}

/// Visits `root` and every graph nested in it.
template <class Graph, class Visit>
void ForEachGraphUnder(const Graph& root, Visit visit) {
  std::vector<const Graph*> waiting = {&root};
  while (!waiting.empty()) {
    const Graph& graph = *waiting.back();
    waiting.pop_back();
    visit(graph);
    for (const auto& node : graph.node()) {
      onnx::ForEachGraphIn(node.attribute(), [&](const Graph& inner) { waiting.push_back(&inner); });
    }
  }
}

/// Every tensor of `model` whose data is in another file.
template <ModelMessage Model>
std::vector<TensorOf<Model>*> ExternalTensors(Model& model) {
  std::vector<TensorOf<Model>*> found;
  const auto tensor = [&](const TensorOf<Model>& t) {
    if (onnx::IsExternal(t)) found.push_back(const_cast<TensorOf<Model>*>(&t));  // A part of the mutable `model`.
  };
  const auto sparse = [&](const auto& t) {
    tensor(t.values());
    tensor(t.indices());
  };
  const auto attributes = [&](const auto& list) {
    for (const auto& attribute : list) {
      tensor(attribute.t());
      sparse(attribute.sparse_tensor());
      for (const auto& t : attribute.tensors()) tensor(t);
      for (const auto& t : attribute.sparse_tensors()) sparse(t);
    }
  };
  const auto graphs = [&](const GraphOf<Model>& root) {
    onnx::ForEachGraphUnder(root, [&](const GraphOf<Model>& graph) {
      for (const auto& t : graph.initializer()) tensor(t);
      for (const auto& t : graph.sparse_initializer()) sparse(t);
      for (const auto& node : graph.node()) attributes(node.attribute());
    });
  };
  graphs(model.graph());
  for (const auto& training : model.training_info()) {
    graphs(training.initialization());
    graphs(training.algorithm());
  }
  for (const auto& function : model.functions()) {
    attributes(function.attribute_proto());
    onnx::ForEachGraphIn(function.attribute_proto(), graphs);
    for (const auto& node : function.node()) {
      attributes(node.attribute());
      onnx::ForEachGraphIn(node.attribute(), graphs);
    }
  }
  return found;
}

}  // namespace xjit::detail::onnx
