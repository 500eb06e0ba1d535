// The shapes that a TensorFlow op gives its outputs, for the ops that stand between a signature and a module.
#pragma once

#include <xjit/call_module/reader.h>
#include <xjit/call_module/rules/judgement.h>
#include <xjit/call_module/rules/shapes.h>
#include <xjit/call_module/rules/signature.h>
#include <xjit/core/detail/algorithm.h>
#include <xjit/interop/tensorflow/calls/node.h>
#include <xjit/interop/tensorflow/messages.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace xjit::detail::call_module {

using Shapes = std::vector<PartialShape>;

// clang-format off
/// Their output has the shape of their first input. A variable's handle stands for the shape of its value.
inline constexpr std::string_view kShapePreservingOps[] = {
    "Abs", "Acos", "Acosh", "Angle", "Asin", "Asinh", "Atan", "Atanh", "BiasAdd", "Cast", "Ceil", "CheckNumerics",
    "CheckNumericsV2", "ClipByValue", "ComplexAbs", "Conj", "Cos", "Cosh", "Digamma", "Elu", "EnsureShape", "Erf",
    "Erfc", "Erfinv", "Exp", "Expm1", "Floor", "Identity", "Imag", "Inv", "Invert", "IsFinite", "IsInf", "IsNan",
    "LeakyRelu", "Lgamma", "Log", "Log1p", "LogSoftmax", "LogicalNot", "Neg", "OnesLike", "PlaceholderWithDefault",
    "PreventGradient", "ReadVariableOp", "Real", "Reciprocal", "Relu", "Relu6", "Rint", "Round", "Rsqrt", "Selu",
    "Sigmoid", "Sign", "Sin", "Sinh", "Snapshot", "Softmax", "Softplus", "Softsign", "Sqrt", "Square", "StopGradient",
    "StringToHashBucketFast", "StringToNumber", "Tan", "Tanh", "XlaSharding", "ZerosLike"};

inline constexpr std::string_view kBroadcastingOps[] = {
    "Add", "AddN", "AddV2", "Atan2", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "Complex", "Div", "DivNoNan", "Equal",
    "FloorDiv", "FloorMod", "Greater", "GreaterEqual", "LeftShift", "Less", "LessEqual", "LogicalAnd", "LogicalOr",
    "Maximum", "Minimum", "Mod", "Mul", "MulNoNan", "NotEqual", "Pow", "RealDiv", "RightShift", "SelectV2",
    "SquaredDifference", "Sub", "TruncateDiv", "TruncateMod", "Xdivy", "Xlog1py", "Xlogy"};
// clang-format on

/// By NumPy's rule. It is unknown where the two do not fit.
inline PartialShape Broadcast(PartialShape a, PartialShape b) {
  if (!a || !b) return std::nullopt;
  if (a->size() < b->size()) std::swap(a, b);
  for (std::size_t axis = 0; axis < b->size(); ++axis) {
    std::int64_t& size = (*a)[a->size() - b->size() + axis];
    const std::int64_t other = (*b)[axis];
    if (size > 1 && other > 1 && size != other) return std::nullopt;
    if (other != 1 && (size == 1 || other >= 0)) size = other;
  }
  return a;
}

/// What an op gives that is no call. The list may be shorter than its outputs.
template <class Node>
Shapes OutputShapes(const Node& node, const Shapes& inputs) {
  const std::string_view op = node.op();
  if (op == "Const") return {BoundedShapeOf(tf::AttrOrEmpty(node, "value").tensor().tensor_shape())};
  if (op == "Placeholder" || op == "VarHandleOp" || op == "VariableV2") {
    const auto& declared = tf::AttrOrEmpty(node, "shape");
    return {declared.has_shape() ? BoundedShapeOf(declared.shape()) : std::nullopt};
  }
  if (inputs.empty() || op == "IdentityN") return inputs;
  if (Contains(kShapePreservingOps, op)) return {inputs[0]};
  if (!Contains(kBroadcastingOps, op)) return {};
  PartialShape shape = inputs[0];
  for (const PartialShape& input : inputs) shape = Broadcast(std::move(shape), input);
  return {shape};
}

/// The shapes of a call's results, whichever runtime makes it.
inline Shapes ResultShapes(const ModuleCall& call) {
  const ModuleTarget target;
  const absl::StatusOr<ModuleSummary> module = ReadModule(call.module);
  Judgement j(target, call, module, call.version.value_or(kNewestOpVersion));
  if (j.main == nullptr) return {};
  if (j.Refines()) CheckShapes(j);
  CheckResults(j);
  Shapes shapes;
  for (CallInput& output : j.outputs) {
    shapes.push_back(output.shape && output.shape->size() <= kMaxRank ? std::move(output.shape) : std::nullopt);
  }
  return shapes;
}

}  // namespace xjit::detail::call_module
