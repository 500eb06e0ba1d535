// Reads the inputs and outputs of a SavedModel's signature.
#pragma once

#include <xjit/interop/tensorflow/calls/functions.h>
#include <xjit/interop/tensorflow/messages.h>

#include <string_view>
#include <unordered_map>
#include <vector>

namespace xjit::detail::call_module {

/// The signature that holds a model's initializer, which runs when it is loaded.
inline constexpr std::string_view kInitSignature = "__saved_model_init_op";

/// Appends the names of the tensors that make up an input or output. Protobuf's parser bounds the recursion.
template <class TensorInfo>
void AppendTensors(const TensorInfo& info, std::vector<std::string_view>& tensors) {
  const auto& sparse = info.coo_sparse();
  tensors.insert(tensors.end(), {info.name(), sparse.values_tensor_name(), sparse.indices_tensor_name(),
                                 sparse.dense_shape_tensor_name()});
  for (const TensorInfo& component : info.composite_tensor().components()) AppendTensors(component, tensors);
}

template <class SignatureDef>
std::vector<std::string_view> OutputTensors(const SignatureDef& signature) {
  std::vector<std::string_view> tensors;
  for (const auto& output : signature.outputs()) AppendTensors(output.second, tensors);
  return tensors;
}

/// The position of each placeholder among the arguments of the user's function. A signature keeps no order, but
/// TensorFlow wraps that function in one that passes it the inputs in their original order.
template <class GraphDef>
std::unordered_map<std::string_view, int> ArgumentPositions(const GraphIndex<GraphDef>& index,
                                                            const std::vector<std::string_view>& outputs) {
  std::unordered_map<std::string_view, int> positions;
  for (const auto* call : index.Needed(outputs)) {
    const auto* wrapper = index.Callee(*call);
    if (wrapper == nullptr) continue;
    std::unordered_map<std::string_view, std::string_view> placeholders;  // By the wrapper's argument.
    for (int i = 0; i < call->input_size() && i < wrapper->signature().input_arg_size(); ++i) {
      placeholders[wrapper->signature().input_arg(i).name()] = tf::NodePart(call->input(i));
    }
    for (const auto& node : wrapper->node_def()) {
      for (int i = 0; i < node.input_size() && index.Callee(node) != nullptr; ++i) {
        if (const auto found = placeholders.find(node.input(i)); found != placeholders.end())
          positions.emplace(found->second, i);
      }
    }
    break;
  }
  return positions;
}

}  // namespace xjit::detail::call_module
