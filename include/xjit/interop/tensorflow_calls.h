// Finds the XlaCallModule nodes of a TensorFlow graph. It takes any message class generated from TensorFlow's GraphDef.
#pragma once

#include <absl/base/attributes.h>
#include <absl/strings/str_cat.h>
#include <xjit/call_module/call.h>

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <unordered_map>
#include <utility>
#include <vector>

namespace xjit {

/// Borrows from the graph.
struct FoundModuleCall {
  std::optional<std::string_view> function;  ///< The library function that holds the node, if one does.
  std::string_view node;
  ModuleCall call;
};

namespace detail::call_module {

template <class G>
concept GraphDefMessage = requires(const G& graph) {
  { graph.node(0).op() } -> std::convertible_to<std::string_view>;
  graph.node(0).attr().begin()->second.list().shape(0).unknown_rank();
  graph.library().function(0).node_def(0);
};

inline std::string TensorFlowDtypeName(int number) {
  constexpr std::string_view kNames[] = {"invalid",
                                         "float32",
                                         "float64",
                                         "int32",
                                         "uint8",
                                         "int16",
                                         "int8",
                                         "string",
                                         "complex64",
                                         "int64",
                                         "bool",
                                         "qint8",
                                         "quint8",
                                         "qint32",
                                         "bfloat16",
                                         "qint16",
                                         "quint16",
                                         "uint16",
                                         "complex128",
                                         "float16",
                                         "resource",
                                         "variant",
                                         "uint32",
                                         "uint64",
                                         "float8_e5m2",
                                         "float8_e4m3fn",
                                         "float8_e4m3fnuz",
                                         "float8_e4m3b11fnuz",
                                         "float8_e5m2fnuz",
                                         "int4",
                                         "uint4",
                                         "int2",
                                         "uint2",
                                         "float4_e2m1fn"};
  return number >= 0 && number < std::ssize(kNames) ? std::string(kNames[number]) : absl::StrCat("dtype(", number, ")");
}

template <class ShapeProto>
PartialShape PartialShapeOf(const ShapeProto& shape) {
  if (shape.unknown_rank()) return std::nullopt;
  std::vector<std::int64_t> sizes;
  for (const auto& dim : shape.dim()) sizes.push_back(std::max<std::int64_t>(dim.size(), kDynamicSize));
  return sizes;
}

/// A saved graph leaves out attributes that have their default values, which are all empty or false.
template <class Node>
const auto& AttributeOf(const Node& node, const char* name) {
  const auto found = node.attr().find(name);
  return found != node.attr().end() ? found->second : std::remove_cvref_t<decltype(found->second)>::default_instance();
}

template <class Node>
ModuleCall CallOf(const Node& node) {
  const auto list = [&](const char* name) -> const auto& { return AttributeOf(node, name).list(); };
  ModuleCall call{.module = AttributeOf(node, "module").s(),
                  .version = AttributeOf(node, "version").i(),
                  .has_token_input_output = AttributeOf(node, "has_token_input_output").b(),
                  .use_shardy_partitioner = AttributeOf(node, "use_shardy_partitioner").b(),
                  .inputs = std::vector<CallInput>(),
                  .outputs = CallOutputs()};
  for (const auto& name : list("platforms").s()) call.platforms.emplace_back(name);
  for (const auto& check : list("disabled_checks").s()) call.disabled_checks.emplace_back(check);
  for (const auto& entry : list("dim_args_spec").s()) call.dim_args_spec.emplace_back(entry);
  for (const auto& function : list("function_list").func()) call.function_list.emplace_back(function.name());
  for (const int dtype : list("Tin").type()) call.inputs->push_back({TensorFlowDtypeName(dtype)});
  for (const int dtype : list("Tout").type()) call.outputs->dtypes.push_back(TensorFlowDtypeName(dtype));
  for (const auto& shape : list("Sout").shape()) call.outputs->shapes.push_back(PartialShapeOf(shape));
  return call;
}

/// The shapes that placeholders declare, by node name.
template <class Nodes>
std::unordered_map<std::string_view, PartialShape> DeclaredShapes(const Nodes& nodes) {
  constexpr int kMaxRank = 254;  // TensorFlow's. It also bounds what each use of a placeholder copies.
  std::unordered_map<std::string_view, PartialShape> shapes;
  for (const auto& node : nodes) {
    if (node.op() != "Placeholder") continue;
    const auto& declared = AttributeOf(node, "shape");
    if (declared.has_shape() && declared.shape().dim_size() <= kMaxRank) {
      shapes[node.name()] = PartialShapeOf(declared.shape());
    }
  }
  return shapes;
}

}  // namespace detail::call_module

/// The calls of the graph itself, then those of its library's functions, in file order. No module is copied.
/// An input has a shape if it comes straight from a placeholder that declares one.
template <detail::call_module::GraphDefMessage GraphDef>
std::vector<FoundModuleCall> FindModuleCalls(const GraphDef& graph ABSL_ATTRIBUTE_LIFETIME_BOUND) {
  namespace adapt = detail::call_module;
  constexpr std::string_view kOp = "XlaCallModule";
  std::vector<FoundModuleCall> found;
  const auto shapes = adapt::DeclaredShapes(graph.node());
  for (const auto& node : graph.node()) {
    if (std::string_view(node.op()) != kOp) continue;
    ModuleCall call = adapt::CallOf(node);
    for (int i = 0; i < node.input_size() && i < std::ssize(*call.inputs); ++i) {
      const std::string_view input = node.input(i);
      const auto shape = shapes.find(input.ends_with(":0") ? input.substr(0, input.size() - 2) : input);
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

template <detail::call_module::GraphDefMessage GraphDef>
void FindModuleCalls(const GraphDef&&) = delete;  // The result would dangle.

}  // namespace xjit
