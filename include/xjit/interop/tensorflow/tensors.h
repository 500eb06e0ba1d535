// The type of each tensor of a TensorFlow graph, and its name in a function body.
#pragma once

#include <absl/strings/str_cat.h>
#include <xjit/core/detail/text.h>
#include <xjit/interop/tensorflow/graph.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace xjit::detail::tf {

/// The DataType of tensor number `index` among `arguments` of `node`, or 0 if that cannot be told.
template <class NodeDef>
int TypeAt(const Op& op, const std::vector<Argument>& arguments, const NodeDef& node, std::size_t index) {
  const auto [argument, place] = tf::Locate(arguments, node, index);
  if (argument == nullptr) return 0;
  if (argument->type.empty()) {
    const auto& types = tf::FindAttr(node, argument->length_attr)->list().type();
    return place < static_cast<std::size_t>(types.size()) ? types[place] : 0;
  }
  if (const auto fixed = ParsePort(argument->type)) return *fixed;
  if (const int given = tf::TypeAttr(node, argument->type)) return given;
  const std::string_view fallback = op.defaults.Of(argument->type);
  return fallback.starts_with('t') ? ParsePort(fallback.substr(1)).value_or(0) : 0;
}

/// Likewise for the arguments of a library function.
template <class Arguments, class NodeDef>
int DeclaredTypeAt(const Arguments& arguments, const NodeDef& call, std::size_t index) {
  if (index >= static_cast<std::size_t>(arguments.size())) return 0;
  const auto& argument = arguments[index];
  if (!argument.number_attr().empty()) return 0;
  return argument.type_attr().empty() ? static_cast<int>(argument.type()) : tf::TypeAttr(call, argument.type_attr());
}

template <class GraphDef>
int OutputType(const IndexedGraph<GraphDef>& graph, Value value) {
  const Op& op = graph.op(value.node);
  if (op.kind == OpKind::kParameter) {
    const auto& scope = graph.scopes()[graph.scope(value.node)];
    const auto& declared = scope.function->signature().input_arg(value.node - scope.parameters);
    return declared.number_attr().empty() ? static_cast<int>(declared.type()) : 0;
  }
  if (op.function == 0) return tf::TypeAt(op, op.outputs, *graph.def(value.node), value.port);
  return tf::DeclaredTypeAt(graph.scopes()[op.function].function->signature().output_arg(), *graph.def(value.node),
                            value.port);
}

/// What the producer says it gives or, if its op is unknown, what the reader says it takes.
template <class GraphDef>
int InputType(const IndexedGraph<GraphDef>& graph, NodeId reader, std::size_t index) {
  const Value value = graph.inputs(reader)[index];
  const Op& op = graph.op(reader);
  if (graph.op(value.node).known()) return tf::OutputType(graph, value);
  if (op.kind == OpKind::kResult) return 0;
  if (op.function == 0) return tf::TypeAt(op, op.inputs, *graph.def(reader), index);
  return tf::DeclaredTypeAt(graph.scopes()[op.function].function->signature().input_arg(), *graph.def(reader), index);
}

/// Nothing if the node lacks an attribute that tells.
template <class GraphDef>
std::optional<std::size_t> OutputCount(const IndexedGraph<GraphDef>& graph, NodeId node) {
  const Op& op = graph.op(node);
  if (op.function != 0) return graph.scopes()[op.function].function->signature().output_arg_size();
  std::size_t count = 0;
  for (const Argument& argument : op.outputs) {
    const std::optional<std::size_t> length = argument.Length(*graph.def(node));
    if (!length) return std::nullopt;
    count += *length;
  }
  return count;
}

/// "node" or "node:port".
inline std::string NameInGraph(std::string_view node, std::size_t port) {
  return port == 0 ? std::string(node) : detail::Cat(node, ":", port);
}

/// "node:output:index". Requires: its OutputType is known.
template <class GraphDef>
std::string NameInFunction(const IndexedGraph<GraphDef>& graph, Value value) {
  const Op& op = graph.op(value.node);
  const auto& node = *graph.def(value.node);
  if (op.function != 0) {
    return absl::StrCat(node.name(), ":",
                        graph.scopes()[op.function].function->signature().output_arg(value.port).name(), ":0");
  }
  const auto [argument, place] = tf::Locate(op.outputs, node, value.port);
  return detail::Cat(node.name(), ":", argument->name, ":", place);
}

}  // namespace xjit::detail::tf
