// What clustering must be told about a graph and its compiler.
#pragma once

#include <xjit/graph/effect.h>
#include <xjit/graph/encapsulation_rules.h>
#include <xjit/graph/graph.h>
#include <xjit/graph/predicates.h>

#include <concepts>
#include <cstddef>
#include <limits>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace xjit {
namespace detail {

struct UnitCost {
  constexpr double operator()(NodeId) const { return 1; }
};

}  // namespace detail

/// `ClusterRules{.supported = ..., .device = ...}`. Only `supported` is required. The rules without a comment are those
/// of `EncapsulationRules`, and must give the same answers there.
template <std::predicate<NodeId> Supported,
          detail::RuleGiving<std::string_view, NodeId> Cluster = detail::Nothing<std::string_view>,
          detail::DeviceRule Requested = detail::Nothing<std::optional<DeviceName>>,
          std::invocable<NodeId> Assigned = Never, detail::VariableRule Variable = detail::NoVariables,
          std::predicate<NodeId, std::size_t> NeedsConstant = Never,
          std::predicate<NodeId, std::size_t> ReadsOnlyShape = Never,
          detail::ControlFlowRule ControlFlowOf = detail::Nothing<ControlFlow>,
          detail::EffectRule EffectOf = detail::UpdatesItsHandles,
          detail::RuleGiving<std::string_view, NodeId> Scope = detail::Nothing<std::string_view>,
          detail::RuleGiving<double, NodeId> Cost = detail::UnitCost>
struct ClusterRules {
  using Device = detail::DeviceGivenBy<Requested>;

  /// (node): the compiler can take it.
  Supported supported;
  /// (node): the name of a cluster that it is in already, or an empty one. Such a cluster stays as it is.
  Cluster cluster = {};
  Requested device = {};
  Assigned assigned_device = {};
  Variable variable = {};
  NeedsConstant needs_constant = {};
  ReadsOnlyShape reads_only_shape = {};
  ControlFlowOf control_flow = {};
  EffectOf effect = {};
  /// (node): the name of its scope. Two scopes never share a cluster; a node with an empty name may join either.
  Scope scope = {};
  /// (node): what compiling it is worth, in any unit.
  Cost cost = {};
  std::vector<std::pair<NodeId, NodeId>> colocated = {};
  ExecutionOrder order = ExecutionOrder::kProgram;
  /// A cluster whose members' costs add up to less is given up.
  double min_worth = 0;
  /// The most nodes in a cluster; at least 1.
  std::size_t max_size = std::numeric_limits<std::size_t>::max();
  /// Whether parts that do not wait for each other may share a cluster. Each then waits for the other's inputs.
  bool join_unconnected = false;
};

}  // namespace xjit
