// What each node of a TensorFlow graph does to buffers, through function calls too.
#pragma once

#include <xjit/graph/dedup_rules.h>
#include <xjit/interop/model_dedup.h>
#include <xjit/interop/tensorflow/calls.h>
#include <xjit/interop/tensorflow/graph.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace xjit::detail::tf {

/// Every `graph` must be the one given to the constructor.
template <class GraphDef>
class Effects {
 public:
  using Indexed = IndexedGraph<GraphDef>;

  Effects(const Indexed& graph, const std::vector<OpDeclaration>& declarations)
      : flags_(graph.size()),
        writes_(graph.ops().size()),
        declared_(graph.ops().size()),
        escapes_(graph.scopes().size()) {
    const std::vector<int> op_flags = Declare(graph, declarations);
    std::vector<std::vector<NodeId>> callers(graph.scopes().size());
    for (NodeId node = 0; node < graph.size(); ++node) {
      flags_[node] = graph.Has(node, kInPlace | kIrregular) ? kOpaque : op_flags[graph.op_index(node)];
      if (!graph.Has(node, kNamesFunction) && graph.op(node).function == 0) continue;
      const Callees callees = tf::CalleesOf(graph, node);
      for (const std::uint32_t callee : callees) callers[callee].push_back(node);
      AddCall(graph, node, callees);
    }
    FindPureFunctions(graph, callers);
  }

  bool Pure(NodeId node) const { return !Is(node, kStateful | kOpaque); }

  bool Commutative(const Indexed& graph, NodeId node) const {
    return Is(node, kCommutative) &&
           (declared_[graph.op_index(node)] ||
            CommutesExactly(graph.op(node).name, tf::TypeAttr(*graph.def(node), "T"), graph.inputs(node).size()));
  }

  bool Writes(const Indexed& graph, NodeId node, std::size_t input) const {
    if (!Is(node, kOpaque | kWritesFirst)) return false;
    const std::vector<std::size_t>& written = writes_[graph.op_index(node)];
    return Is(node, kOpaque) || (written.empty() ? input == 0 : std::ranges::count(written, input) > 0);
  }

  Alias Aliases(const Indexed& graph, NodeId node, std::size_t input) const {
    if (Is(node, kOpaque)) return true;
    const OpKind kind = graph.op(node).kind;
    if (kind == OpKind::kIdentityN || (kind == OpKind::kWhile && Is(node, kFollowed))) return Alias::Output(input);
    return !Is(node, kFresh | kFollowed) && PassesOn(graph, node, input);
  }

  bool Stores(const Indexed& graph, NodeId node, std::size_t input) const {
    if (graph.op(node).kind == OpKind::kResult) return escapes_[graph.scope(node)];
    return TouchesStore(node) && PassesOn(graph, node, input);
  }

  /// A resource handle counts as a load, since an op that is free to write it can write what it holds.
  bool Loads(const Indexed& graph, NodeId node) const {
    if (graph.op(node).kind == OpKind::kParameter) {
      const auto& scope = graph.scopes()[graph.scope(node)];
      return escapes_[graph.scope(node)] ||
             static_cast<int>(scope.function->signature().input_arg(node - scope.parameters).type()) == kResource;
    }
    if (graph.op(node).name.starts_with("Placeholder")) return tf::TypeAttr(*graph.def(node), "dtype") == kResource;
    return TouchesStore(node) && !Is(node, kFresh);
  }

  const std::vector<Flow>& flows() const { return flows_; }

  /// The scopes of the pure functions that something calls, each after those that it calls.
  const std::vector<std::uint32_t>& pure_functions() const { return pure_functions_; }

 private:
  // Beside OpFlags.
  static constexpr int kFollowed = 64;  // A call whose arguments and results are in `flows_`.
  static constexpr int kEscapes = 128;  // It hands tensors to a function in some other way.

  bool Is(NodeId node, int flags) const { return (flags_[node] & flags) != 0; }

  bool TouchesStore(NodeId node) const {
    return Is(node, kOpaque | kEscapes) || (Is(node, kStateful) && !Is(node, kNoStore | kFollowed));
  }

  bool PassesOn(const Indexed& graph, NodeId node, std::size_t input) const {
    if (graph.def(node) == nullptr || Is(node, kEscapes) || declared_[graph.op_index(node)]) return true;
    const Argument* argument = tf::ArgumentAt(graph.op(node).inputs, *graph.def(node), input);
    return argument == nullptr || argument->passed_on;
  }

  /// The flags of each op.
  std::vector<int> Declare(const Indexed& graph, const std::vector<OpDeclaration>& declarations) {
    std::vector<int> flags;
    for (const Op& op : graph.ops()) {
      const std::size_t index = flags.size();
      flags.push_back(op.flags);
      const auto own = std::ranges::find(declarations, op.name, &OpDeclaration::name);
      if (own == declarations.end() || op.kind == OpKind::kParameter || op.kind == OpKind::kResult) continue;
      declared_[index] = true;
      writes_[index] = own->writes;
      flags[index] = (own->pure && own->writes.empty() ? 0 : kStateful) | (own->pure ? kNoStore : 0) |
                     (own->commutative ? kCommutative : 0) | (own->fresh ? kFresh : 0) |
                     (own->writes.empty() ? 0 : kWritesFirst);
    }
    return flags;
  }

  static bool TakesExactly(const typename Indexed::Scope& callee, std::size_t count) {
    const auto is_list = [](const auto& arg) { return !arg.number_attr().empty() || !arg.type_list_attr().empty(); };
    const auto& signature = callee.function->signature();
    return callee.results - callee.parameters == count &&
           std::none_of(signature.input_arg().begin(), signature.input_arg().end(), is_list) &&
           std::none_of(signature.output_arg().begin(), signature.output_arg().end(), is_list);
  }

  void AddCall(const Indexed& graph, NodeId call, const Callees& callees) {
    if (callees.empty()) return;
    const OpKind kind = graph.op(call).kind;
    const auto arguments = graph.inputs(call).subspan(kind == OpKind::kBranch && !graph.inputs(call).empty() ? 1 : 0);
    if (callees[0] == 0) flags_[call] = kOpaque;
    const bool follows =
        kind == OpKind::kBranch || kind == OpKind::kWhile || (kind == OpKind::kCall && callees.size() == 1);
    if (!follows || Is(call, kOpaque) || !std::ranges::all_of(callees, [&](std::uint32_t callee) {
          return TakesExactly(graph.scopes()[callee], arguments.size());
        })) {
      flags_[call] |= kEscapes;
      for (const std::uint32_t callee : callees) escapes_[callee] = true;
      return;
    }
    flags_[call] |= kFollowed;
    const auto* body = kind == OpKind::kWhile ? tf::FindAttr(*graph.def(call), "body") : nullptr;
    for (const std::uint32_t callee : callees) {
      const auto& scope = graph.scopes()[callee];
      for (std::uint32_t i = 0; i < arguments.size(); ++i) {
        // A loop's output i stands for the loop variable: its first value, and each that the body returns.
        flows_.push_back({kind == OpKind::kWhile ? Value{call, i} : arguments[i], {scope.parameters + i, 0}});
      }
      if (body != nullptr && graph.FindFunction(body->func().name()) != callee) continue;
      for (std::uint32_t i = 0; i < scope.end - scope.results; ++i) {
        flows_.push_back({{scope.results + i, 0}, {call, i}});
      }
    }
  }

  /// Works up from the functions that call none, so one that is recursive, or calls such a one, is never reached.
  void FindPureFunctions(const Indexed& graph, const std::vector<std::vector<NodeId>>& callers) {
    const auto& scopes = graph.scopes();
    std::vector<std::size_t> doubts(scopes.size());
    for (std::uint32_t f = 1; f < scopes.size(); ++f) {
      doubts[f] += scopes[f].function->signature().is_stateful();
      for (NodeId node = scopes[f].begin; node < scopes[f].parameters; ++node) {
        doubts[f] += !Pure(node) || graph.op(node).kind == OpKind::kNextIteration;
      }
      for (const NodeId caller : callers[f]) ++doubts[graph.scope(caller)];
    }
    for (std::uint32_t f = 1; f < scopes.size(); ++f) {
      if (doubts[f] == 0 && !callers[f].empty()) pure_functions_.push_back(f);
    }
    for (std::size_t i = 0; i < pure_functions_.size(); ++i) {
      for (const NodeId caller : callers[pure_functions_[i]]) {
        const std::uint32_t f = graph.scope(caller);
        if (f != 0 && --doubts[f] == 0 && !callers[f].empty()) pure_functions_.push_back(f);
      }
    }
    for (std::uint32_t f = 1; f < scopes.size(); ++f) {
      if (doubts[f] == 0) continue;
      for (const NodeId caller : callers[f]) flags_[caller] |= kStateful;
    }
  }

  std::vector<std::uint8_t> flags_;               // By node.
  std::vector<std::vector<std::size_t>> writes_;  // By op, as the user declared.
  std::vector<bool> declared_;                    // By op.
  std::vector<bool> escapes_;                     // By scope: its arguments and results pass through the store.
  std::vector<Flow> flows_;
  std::vector<std::uint32_t> pure_functions_;
};

}  // namespace xjit::detail::tf
