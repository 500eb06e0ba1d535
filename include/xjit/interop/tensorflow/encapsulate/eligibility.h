// Which nodes are put in clusters without a mark that names one, and what each is worth.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <xjit/core/detail/algorithm.h>
#include <xjit/graph/effect.h>
#include <xjit/interop/tensorflow/encapsulate/compilability.h>
#include <xjit/interop/tensorflow/encapsulate/origins.h>
#include <xjit/interop/tensorflow/tensors.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <string_view>

namespace xjit::detail::tf {

/// A cluster with fewer ops that compute saves less than its launch costs. TensorFlow draws the same line.
inline constexpr double kLeastWorth = 4;

inline bool Computes(const Op& op) {
  constexpr auto kOnlyMove =
      std::to_array<std::string_view>({"AssignVariableOp", "Const", "DisableCopyOnRead", "Identity", "IdentityN",
                                       "NoOp", "ReadVariableOp", "Snapshot", "StopGradient"});
  return !detail::Contains(kOnlyMove, op.name);
}

/// Of an op that XLA compiles. That of others does not matter, as only edges order the nodes of a TensorFlow graph.
inline Effect EffectOf(const Op& op) {
  if (op.name == "ReadVariableOp" || op.name == "ResourceGather" || op.name == "VariableShape") return Effect::kRead;
  if (op.name == "AssignVariableOp") return Effect::kWrite;
  const bool stateful_call = RunsCallees(op) && (op.function != 0 || (op.flags & kStateful) != 0);
  return stateful_call || std::ranges::any_of(op.inputs, &Argument::handle) ? Effect::kUpdate : Effect::kNone;
}

/// The functions that a SavedModel has for its checkpoints only copy variables.
inline bool SavesOrRestores(std::string_view function) {
  return function.starts_with("__inference__traced_save_") || function.starts_with("__inference__traced_restore_");
}

/// Whether a jit scope asks for the node to be compiled, or for it not to be.
template <class GraphDef>
std::optional<bool> JitRequest(const IndexedGraph<GraphDef>& graph, NodeId node) {
  return graph.Has(node, kInJitScope) ? std::optional(tf::AttrOrEmpty(*graph.def(node), kJitAttr).b()) : std::nullopt;
}

/// Why one of the node's tensors could not be at the edge of a launch, or nothing.
template <class GraphDef>
std::string_view ObstacleInTensors(const IndexedGraph<GraphDef>& graph, const Compilability<GraphDef>& xla,
                                   const Origins<GraphDef>& origins, NodeId node) {
  constexpr std::string_view kBadType = "a launch cannot take or give one of its tensors";
  constexpr std::size_t kMaxOutputs = 1 << 12;
  const std::optional<std::size_t> outputs = tf::OutputCount(graph, node);
  if (!outputs || *outputs > kMaxOutputs || graph.Has(node, kIrregular)) return kBadType;
  for (Value output = {node, 0}; output.port < *outputs; ++output.port) {
    const int type = tf::OutputType(graph, output);
    if (type == kResource || !xla.CrossesBoundary(type)) return kBadType;
  }
  for (std::size_t i = 0; i < graph.inputs(node).size(); ++i) {
    const Value input = graph.inputs(node)[i];
    if (!xla.CrossesBoundary(tf::InputType(graph, node, i))) return kBadType;
    if (std::ranges::any_of(graph.op(input.node).outputs, &Argument::reference)) return "it reads a reference variable";
    const NodeId variable = origins.VariableOf(input);
    if (variable != kNoNode && IsArrayOrStack(graph.op(variable))) return kBadType;
    if (origins.IsAmbiguous(graph, input)) return "its variable has the shared_name of one on another device";
  }
  return {};
}

/// XLA cannot give a variable another shape. TensorFlow validates an assignment if the variable's shape is fixed.
template <class GraphDef>
bool MayResizeVariable(const IndexedGraph<GraphDef>& graph, const Origins<GraphDef>& origins, NodeId node) {
  if (graph.op(node).name != "AssignVariableOp" || tf::AttrOrEmpty(*graph.def(node), "validate_shape").b())
    return false;
  const NodeId variable = graph.inputs(node).empty() ? kNoNode : origins.VariableOf(graph.inputs(node)[0]);
  if (variable == kNoNode || graph.op(variable).name != "VarHandleOp") return true;
  const auto& shape = tf::AttrOrEmpty(*graph.def(variable), "shape").shape();
  return shape.unknown_rank() || std::ranges::any_of(shape.dim(), [](const auto& dim) { return dim.size() < 0; });
}

/// Why the node stays outside, or nothing.
template <class GraphDef>
std::string_view ObstacleTo(const IndexedGraph<GraphDef>& graph, Compilability<GraphDef>& xla,
                            const Origins<GraphDef>& origins, NodeId node, const std::optional<DeviceName>& device) {
  const std::optional<bool> request = tf::JitRequest(graph, node);
  if (request == false) return "its jit scope turns compiling off";
  if (RunsCallees(graph.op(node)) && !request) return "a call, whose functions are clustered instead";
  if (!MayBe(device, kCpu) && !MayBe(device, kGpu)) return "its device is neither a CPU nor a GPU";
  if (xla.Uncompilable(graph, node, device) != kNoNode) return "XLA has no kernel for it";
  if (xla.ChangesMeaning(graph, node)) return "XLA would change its meaning";
  if (tf::MayResizeVariable(graph, origins, node)) return "it may change the shape of its variable";
  switch (xla.caveat(graph, node)) {
    case kSizeFromData:
      return "the size of its result depends on the data";
    case kWeakKernel:
      return "XLA's kernel is slow, inexact or incomplete";
    case kNotArithmetic:
      return "it belongs to the runtime";
    default:
      return tf::ObstacleInTensors(graph, xla, origins, node);
  }
}

}  // namespace xjit::detail::tf
