// Finds the XlaCallModule nodes of a TensorFlow graph. It takes any message class generated from TensorFlow's GraphDef.
#pragma once

#include <absl/base/attributes.h>
#include <xjit/call_module/call.h>
#include <xjit/interop/tensorflow/calls/node.h>
#include <xjit/interop/tensorflow/messages.h>

#include <iterator>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace xjit {

/// Borrows from the graph.
struct FoundModuleCall {
  std::optional<std::string_view> function;  ///< The library function that holds the node, if one does.
  std::string_view node;
  ModuleCall call;
};

/// The calls of the graph itself, then those of its library's functions, in file order. No module is copied.
/// An input has a shape if it comes straight from a placeholder that declares one.
template <detail::tf::GraphDefMessage GraphDef>
std::vector<FoundModuleCall> FindModuleCalls(const GraphDef& graph ABSL_ATTRIBUTE_LIFETIME_BOUND) {
  namespace adapt = detail::call_module;
  constexpr std::string_view kOp = "XlaCallModule";
  std::vector<FoundModuleCall> found;
  const auto shapes = adapt::DeclaredShapes(graph.node());
  for (const auto& node : graph.node()) {
    if (std::string_view(node.op()) != kOp) continue;
    ModuleCall call = adapt::CallOf(node);
    for (int i = 0; i < node.input_size() && i < std::ssize(*call.inputs); ++i) {
      const auto shape = shapes.find(detail::tf::NodePart(node.input(i)));
      if (shape != shapes.end()) (*call.inputs)[i].shape = shape->second;
    }
    found.push_back({std::nullopt, node.name(), std::move(call)});
  }
  for (const auto& function : graph.library().function()) {
    for (const auto& node : function.node_def()) {
      if (std::string_view(node.op()) == kOp) {
        found.push_back({function.signature().name(), node.name(), adapt::CallOf(node)});
      }
    }
  }
  return found;
}

template <detail::tf::GraphDefMessage GraphDef>
void FindModuleCalls(const GraphDef&&) = delete;  // The result would dangle.

}  // namespace xjit
