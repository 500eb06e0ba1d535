// Finds the XlaCallModule nodes of a TensorFlow graph. It takes any message class generated from TensorFlow's GraphDef.
#pragma once

#include <absl/base/attributes.h>
#include <xjit/call_module/call.h>
#include <xjit/interop/tensorflow/calls/functions.h>
#include <xjit/interop/tensorflow/calls/node.h>
#include <xjit/interop/tensorflow/calls/shape_flow.h>
#include <xjit/interop/tensorflow/calls/signature.h>
#include <xjit/interop/tensorflow/messages.h>

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace xjit {

/// Borrows from the graph.
struct FoundModuleCall {
  std::optional<std::string_view> function;  ///< The library function that holds the node, if one does.
  std::string_view node;
  ModuleCall call;
  bool in_gradient = false;  ///< Whether only a custom gradient leads to it. `FindModuleCalls` sets this.
};

struct SignatureInput {
  std::string name;
  std::string tensor;  ///< The one that it feeds.
  CallInput type;
};

/// One way to call a SavedModel.
struct ServingSignature {
  std::string name;
  std::vector<SignatureInput> inputs;  ///< In the order of the saved function's arguments, or else by name.
};

/// The calls of the graph itself, then those of its library's functions, in file order. No module is copied.
/// An input has a shape if it comes straight from a placeholder that declares one.
template <detail::tf::GraphDefMessage GraphDef>
std::vector<FoundModuleCall> FindModuleCalls(const GraphDef& graph ABSL_ATTRIBUTE_LIFETIME_BOUND) {
  namespace adapt = detail::call_module;
  std::vector<FoundModuleCall> found;
  const auto shapes = adapt::DeclaredShapes(graph.node());
  for (const auto& node : graph.node()) {
    if (std::string_view(node.op()) != adapt::kCallModuleOp) continue;
    ModuleCall call = adapt::CallOf(node);
    for (int i = 0; i < node.input_size() && i < std::ssize(*call.inputs); ++i) {
      const auto shape = shapes.find(detail::tf::NodePart(node.input(i)));
      if (shape != shapes.end()) (*call.inputs)[i].shape = shape->second;
    }
    found.push_back({std::nullopt, node.name(), std::move(call)});
  }
  const auto gradients = adapt::GradientFunctions(graph);
  for (const auto& function : graph.library().function()) {
    for (const auto& node : function.node_def()) {
      if (std::string_view(node.op()) == adapt::kCallModuleOp) {
        found.push_back({function.signature().name(), node.name(), adapt::CallOf(node), gradients.contains(&function)});
      }
    }
  }
  return found;
}

template <detail::tf::GraphDefMessage GraphDef>
void FindModuleCalls(const GraphDef&&) = delete;  // The result would dangle.

/// The signatures of any class generated from TensorFlow's MetaGraphDef, sorted by name.
template <class MetaGraphDef>
std::vector<ServingSignature> FindSignatures(const MetaGraphDef& model) {
  namespace adapt = detail::call_module;
  const adapt::GraphIndex index(model.graph_def());
  std::vector<ServingSignature> signatures;
  for (const auto& entry : model.signature_def()) {
    if (std::string_view(entry.first).starts_with("__saved_model_")) continue;  // TensorFlow's own.
    ServingSignature& signature = signatures.emplace_back(ServingSignature{std::string(entry.first), {}});
    for (const auto& input : entry.second.inputs()) {
      const auto& info = input.second;
      const PartialShape shape = info.has_tensor_shape() ? adapt::BoundedShapeOf(info.tensor_shape()) : std::nullopt;
      signature.inputs.push_back(
          {std::string(input.first), std::string(info.name()), {detail::tf::DataTypeName(info.dtype()), shape}});
    }
    const auto positions = adapt::ArgumentPositions(index, adapt::OutputTensors(entry.second));
    std::ranges::sort(signature.inputs, {}, [&](const SignatureInput& input) {
      const auto found = positions.find(detail::tf::NodePart(input.tensor));
      return std::tuple(found == positions.end() ? std::numeric_limits<int>::max() : found->second,
                        std::string_view(input.name));
    });
  }
  std::ranges::sort(signatures, {}, &ServingSignature::name);
  return signatures;
}

/// The calls that loading `model` and running `signature` can reach, in file order. Their inputs have the shapes that
/// follow from the signature's and the variables', through calls, casts and element-wise ops. So give `signature` the
/// sizes that will be passed. A node that is reached with different shapes comes once for each.
template <class MetaGraphDef>
std::vector<FoundModuleCall> FollowSignature(const MetaGraphDef& model ABSL_ATTRIBUTE_LIFETIME_BOUND,
                                             const ServingSignature& signature) {
  namespace adapt = detail::call_module;
  const auto& graph = model.graph_def();
  using GraphFlow = adapt::ShapeFlow<std::remove_cvref_t<decltype(graph)>>;
  std::vector<std::string_view> outputs;
  for (const std::string& name : {signature.name, std::string(adapt::kInitSignature)}) {
    const auto found = model.signature_def().find(name);
    if (found != model.signature_def().end())
      std::ranges::copy(adapt::OutputTensors(found->second), std::back_inserter(outputs));
  }
  typename GraphFlow::Tensors fed;
  bool sizes_are_fixed = true;
  for (const SignatureInput& input : signature.inputs) {
    const std::string_view node = detail::tf::NodePart(input.tensor);
    if (node == input.tensor || input.tensor.ends_with(":0")) fed[node] = {input.type.shape};
    sizes_are_fixed &= adapt::IsKnown(input.type.shape);
  }
  const typename GraphFlow::Index index(graph);
  GraphFlow flow(index, index.Needed(std::move(outputs)), std::move(fed));

  std::vector<FoundModuleCall> found;
  const auto add = [&](const auto& nodes, std::optional<std::string_view> function) {
    for (const auto& node : nodes) {
      if (std::string_view(node.op()) != adapt::kCallModuleOp) continue;
      for (const adapt::Shapes& shapes : flow.InputsOf(node)) {
        ModuleCall call = adapt::CallOf(node);
        for (std::size_t i = 0; i < shapes.size(); ++i) (*call.inputs)[i].shape = shapes[i];
        call.sizes_are_fixed = sizes_are_fixed;
        found.push_back({function, node.name(), std::move(call)});
      }
    }
  };
  add(graph.node(), std::nullopt);
  for (const auto& function : graph.library().function()) add(function.node_def(), function.signature().name());
  return found;
}

template <class MetaGraphDef>
void FollowSignature(const MetaGraphDef&&, const ServingSignature&) = delete;  // The result would dangle.

}  // namespace xjit
