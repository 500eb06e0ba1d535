// Reads an XlaCallModule node, and the shapes that other nodes declare.
#pragma once

#include <xjit/call_module/call.h>
#include <xjit/call_module/summary.h>
#include <xjit/interop/tensorflow/messages.h>

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace xjit::detail::call_module {

template <class ShapeProto>
PartialShape PartialShapeOf(const ShapeProto& shape) {
  if (shape.unknown_rank()) return std::nullopt;
  std::vector<std::int64_t> sizes;
  for (const auto& dim : shape.dim()) sizes.push_back(std::max<std::int64_t>(dim.size(), kDynamicSize));
  return sizes;
}

inline constexpr std::string_view kCallModuleOp = "XlaCallModule";
inline constexpr int kMaxRank = 254;  ///< TensorFlow's.

/// For a shape that is copied to each of its uses.
template <class ShapeProto>
PartialShape BoundedShapeOf(const ShapeProto& shape) {
  return shape.dim_size() <= kMaxRank ? PartialShapeOf(shape) : std::nullopt;
}

/// A saved graph leaves out attributes that have their default values, which are all empty or false.
template <class Node>
ModuleCall CallOf(const Node& node) {
  const auto list = [&](const char* name) -> const auto& { return tf::AttrOrEmpty(node, name).list(); };
  ModuleCall call{.module = tf::AttrOrEmpty(node, "module").s(),
                  .version = tf::AttrOrEmpty(node, "version").i(),
                  .has_token_input_output = tf::AttrOrEmpty(node, "has_token_input_output").b(),
                  .use_shardy_partitioner = tf::AttrOrEmpty(node, "use_shardy_partitioner").b(),
                  .inputs = std::vector<CallInput>(),
                  .outputs = CallOutputs()};
  for (const auto& name : list("platforms").s()) call.platforms.emplace_back(name);
  for (const auto& check : list("disabled_checks").s()) call.disabled_checks.emplace_back(check);
  for (const auto& entry : list("dim_args_spec").s()) call.dim_args_spec.emplace_back(entry);
  for (const auto& function : list("function_list").func()) call.function_list.emplace_back(function.name());
  for (const int dtype : list("Tin").type()) call.inputs->push_back({tf::DataTypeName(dtype)});
  for (const int dtype : list("Tout").type()) call.outputs->dtypes.push_back(tf::DataTypeName(dtype));
  for (const auto& shape : list("Sout").shape()) call.outputs->shapes.push_back(PartialShapeOf(shape));
  return call;
}

/// The shapes that placeholders declare, by node name.
template <class Nodes>
std::unordered_map<std::string_view, PartialShape> DeclaredShapes(const Nodes& nodes) {
  std::unordered_map<std::string_view, PartialShape> shapes;
  for (const auto& node : nodes) {
    if (node.op() != "Placeholder") continue;
    const auto& declared = tf::AttrOrEmpty(node, "shape");
    if (declared.has_shape()) shapes[node.name()] = BoundedShapeOf(declared.shape());
  }
  return shapes;
}

}  // namespace xjit::detail::call_module
