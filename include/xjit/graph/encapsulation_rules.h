// What encapsulation must be told about a graph, and why it may refuse a cluster.
#pragma once

#include <absl/status/status.h>
#include <xjit/graph/control_flow.h>
#include <xjit/graph/device_name.h>
#include <xjit/graph/effect.h>
#include <xjit/graph/graph.h>
#include <xjit/graph/predicates.h>

#include <concepts>
#include <cstddef>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace xjit {

/// Why a cluster of a well-formed graph was refused: `CauseOf<ClusterError>(status)`.
enum class ClusterError {
  kAcrossLoops,       ///< Its members are not all in the same loop.
  kAcrossConditions,  ///< One member can run when another does not.
  kUnsupported,       ///< A launch node cannot hold one of its members, or take its name.
  kReentered,         ///< A path leaves it and returns.
  kDeviceConflict,
};

/// "across_loops".
constexpr std::string_view NameOf(ClusterError cause) {
  switch (cause) {
    case ClusterError::kAcrossLoops:
      return "across_loops";
    case ClusterError::kAcrossConditions:
      return "across_conditions";
    case ClusterError::kUnsupported:
      return "unsupported";
    case ClusterError::kReentered:
      return "reentered";
    case ClusterError::kDeviceConflict:
      return "device_conflict";
  }
  return "refused";
}

namespace detail {

template <>
struct CauseTraits<ClusterError> {
  static constexpr char kPayloadKey[] = "xjit/ClusterError";
};

template <class... Pieces>
absl::Status ClusterFailure(ClusterError cause, std::string_view cluster, const Pieces&... pieces) {
  return detail::WithCause(absl::FailedPreconditionError(detail::Cat("cluster ", cluster, " ", pieces...)), cause);
}

/// The default of a rule that answers with a `T{}`.
template <class T>
struct Nothing {
  constexpr T operator()(auto...) const { return {}; }
};

struct NoVariables {
  constexpr NodeId operator()(Value) const { return kNoNode; }
};

template <class F, class Result, class... Arguments>
concept RuleGiving = std::convertible_to<std::invoke_result_t<const F&, Arguments...>, Result>;

template <class F>
using DeviceGivenBy = typename std::remove_cvref_t<std::invoke_result_t<const F&, NodeId>>::value_type;

template <class F>
concept DeviceRule = PlacementDevice<DeviceGivenBy<F>>;

template <class F>
concept ControlFlowRule = RuleGiving<F, ControlFlow, NodeId>;

/// The default of `effect`: a node updates the variables whose handles it takes, unless it passes a handle on.
struct UpdatesItsHandles {};

template <class F>
concept EffectRule = std::same_as<F, UpdatesItsHandles> || RuleGiving<F, Effect, NodeId>;

/// Not any number: a predicate's `true` would name node 1.
template <class F>
concept VariableRule = std::same_as<std::remove_cvref_t<std::invoke_result_t<const F&, Value>>, NodeId>;

}  // namespace detail

/// `EncapsulationRules{.cluster = ..., .device = ...}`. Only `cluster` is required.
template <detail::RuleGiving<std::string_view, NodeId> Cluster,
          detail::DeviceRule Requested = detail::Nothing<std::optional<DeviceName>>,
          std::invocable<NodeId> Assigned = Never, detail::VariableRule Variable = detail::NoVariables,
          std::predicate<NodeId, std::size_t> NeedsConstant = Never,
          std::predicate<NodeId, std::size_t> ReadsOnlyShape = Never,
          detail::ControlFlowRule ControlFlowOf = detail::Nothing<ControlFlow>,
          detail::EffectRule EffectOf = detail::UpdatesItsHandles>
struct EncapsulationRules {
  using Device = detail::DeviceGivenBy<Requested>;

  /// (node): the name of its cluster, as a string or a view of one. Empty for a node that stays outside.
  Cluster cluster;
  /// (node): a `std::optional` of the device that it asks for: a `DeviceName`, or any type with `PlacementTraits`.
  Requested device = {};
  /// (node): likewise, the device that a placer has given it, which then counts instead.
  Assigned assigned_device = {};
  /// (value): the node that makes the variable, or other resource, to which it is a handle; kNoNode if it is no handle.
  Variable variable = {};
  /// (node, input): the compiler needs that input's value, as it does a Reshape's shape.
  NeedsConstant needs_constant = {};
  /// (node, input): its outputs depend only on that input's shape, so they can be constant though the input is not.
  ReadsOnlyShape reads_only_shape = {};
  /// (node): its `ControlFlow`, which is `{}` for an ordinary node. Required if the graph has back edges.
  ControlFlowOf control_flow = {};
  /// (node): its `Effect` on state. By default it updates each variable whose handle it takes and does not pass on.
  EffectOf effect = {};
  /// Pairs of nodes that must share a device.
  std::vector<std::pair<NodeId, NodeId>> colocated = {};
  /// Values that the caller fetches. A member's becomes a result even if no node reads it.
  std::vector<Value> fetched = {};
  /// Settles conflicting requests instead of refusing them.
  bool soft_placement = false;
  /// In a program order, reads and writes of one variable keep the order of their nodes' numbers without an edge.
  ExecutionOrder order = ExecutionOrder::kProgram;
  /// The compiler takes dataflow control flow, so a cluster may hold the whole of a loop or of a branch.
  bool whole_control_flow = false;
};

}  // namespace xjit
