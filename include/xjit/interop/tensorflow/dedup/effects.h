// What each node of a TensorFlow graph does to buffers, through function calls too.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/types/span.h>
#include <xjit/core/detail/algorithm.h>
#include <xjit/graph/dedup_rules.h>
#include <xjit/interop/detail/declarations.h>
#include <xjit/interop/detail/purity.h>
#include <xjit/interop/model_dedup.h>
#include <xjit/interop/tensorflow/calls.h>
#include <xjit/interop/tensorflow/dedup/commutativity.h>
#include <xjit/interop/tensorflow/graph.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace xjit::detail::tf {

/// Every `graph` must be the one given to the constructor.
template <class GraphDef>
class Effects {
 public:
  using Indexed = IndexedGraph<GraphDef>;

  Effects(const Indexed& graph, const std::vector<OpDeclaration>& declarations)
      : flags_(graph.size()),
        calls_(graph.size()),
        writes_(graph.ops().size()),
        declared_(graph.ops().size()),
        escapes_(graph.scopes().size()),
        callers_(graph.scopes().size()) {
    const std::vector<int> op_flags = Declare(graph, declarations);
    std::vector<std::size_t> arities;
    for (const auto& scope : graph.scopes()) arities.push_back(ArityOf(scope));
    for (NodeId node = 0; node < graph.size(); ++node) {
      flags_[node] = graph.Has(node, kInPlace | kIrregular) ? kOpaque : op_flags[graph.op_index(node)];
      if (graph.IsCaller(node)) AddCall(graph, node, arities);
      any_writer_ = any_writer_ || IsWriter(graph, node);
    }
    FindUnflaggedCalls(graph);
    FindPureFunctions(graph);
  }

  bool Pure(NodeId node) const { return !Is(node, kStateful | kOpaque); }

  /// It is not pure, yet TensorFlow may merge it with an equal node.
  bool SeemsPure(NodeId node) const { return Is(node, kSeemsPure); }

  /// With `exact`, only if TensorFlow's registry says so too.
  bool Commutative(const Indexed& graph, NodeId node, bool exact) const {
    if (!Is(node, kCommutative)) return false;
    if (declared_[graph.op_index(node)]) return !exact;
    const std::string_view op = graph.op(node).name;
    if (exact && (op == "Add" || op == "Maximum" || op == "Minimum")) return false;
    return CommutesExactly(op, tf::TypeAttr(*graph.def(node), "T"), graph.inputs(node).size());
  }

  bool IsWriter(const Indexed& graph, NodeId node) const {
    return Is(node, kOpaque | kWritesFirst) && !graph.inputs(node).empty();
  }
  bool any_writer() const { return any_writer_; }

  bool Writes(const Indexed& graph, NodeId node, std::size_t input) const {
    if (!Is(node, kOpaque | kWritesFirst)) return false;
    const std::vector<std::size_t>& written = writes_[graph.op_index(node)];
    return Is(node, kOpaque) || (written.empty() ? input == 0 : detail::Contains(written, input));
  }

  Alias Aliases(const Indexed& graph, NodeId node, std::size_t input) const {
    if (Is(node, kOpaque)) return true;
    const OpKind kind = graph.op(node).kind;
    if (kind == OpKind::kIdentityN || (kind == OpKind::kWhile && Is(node, Call::kFollowed)))
      return Alias::Output(input);
    return !Is(node, kFresh) && !Is(node, Call::kFollowed) && PassesOn(graph, node, input);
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

  /// Whether it may store its inputs, or return stored buffers.
  bool TouchesStore(NodeId node) const {
    return Is(node, kOpaque) || Is(node, Call::kEscapes) ||
           (Is(node, kStateful) && !Is(node, kNoStore) && !Is(node, Call::kFollowed));
  }

  /// How buffers pass into and out of functions, if anything is written. A call does not list its outputs, so only
  /// those that are read get a flow; otherwise a small file could ask for its calls times its results.
  std::vector<Flow> Flows(const Indexed& graph) const {
    std::vector<Flow> flows;
    if (!any_writer_) return flows;
    absl::flat_hash_map<NodeId, Callees> returning;  // By call: the functions whose results are its outputs.
    for (NodeId call = 0; call < graph.size(); ++call) {
      if (!Is(call, Call::kFollowed)) continue;
      const bool loop = graph.op(call).kind == OpKind::kWhile;
      const auto* body = loop ? tf::FindAttr(*graph.def(call), "body") : nullptr;
      const auto arguments = ArgumentsOf(graph, call);
      for (const std::uint32_t callee : tf::CalleesOf(graph, call)) {
        const auto& scope = graph.scopes()[callee];
        const bool returns = body == nullptr || graph.FindFunction(body->func().name()) == callee;
        if (!loop) returning[call].push_back(callee);
        for (std::uint32_t i = 0; i < arguments.size(); ++i) {
          // A loop's output i stands for the loop variable: its first value, and each that the body returns.
          flows.push_back({loop ? Value{call, i} : arguments[i], {scope.parameters + i, 0}});
          if (loop && returns && i < scope.end - scope.results) flows.push_back({{scope.results + i, 0}, {call, i}});
        }
      }
    }
    for (NodeId reader = 0; reader < graph.size(); ++reader) {
      for (const Value output : graph.inputs(reader)) {
        const auto callees = Is(output.node, Call::kFollowed) ? returning.find(output.node) : returning.end();
        if (callees == returning.end()) continue;
        for (const std::uint32_t callee : callees->second) {
          const auto& scope = graph.scopes()[callee];
          if (output.port < scope.end - scope.results) flows.push_back({{scope.results + output.port, 0}, output});
        }
      }
    }
    return flows;
  }

  const std::vector<NodeId>& callers(std::uint32_t scope) const { return callers_[scope]; }

  /// The scopes of the functions that a pure node calls, each after those that it calls.
  const std::vector<std::uint32_t>& pure_functions() const { return pure_functions_; }

 private:
  /// How a node hands tensors to a function.
  enum class Call : std::uint8_t {
    kNone,
    kFollowed,  // Its arguments and results are in `Flows`.
    kEscapes,   // They are taken to pass through the store.
  };

  /// A Case with more branches is not followed, since flows cost its branches times its arguments.
  static constexpr std::size_t kMostBranchesFollowed = 8;
  static constexpr std::size_t kVariadic = -1;

  bool Is(NodeId node, int flags) const { return (flags_[node] & flags) != 0; }
  bool Is(NodeId node, Call call) const { return calls_[node] == call; }

  bool PassesOn(const Indexed& graph, NodeId node, std::size_t input) const {
    if (graph.def(node) == nullptr || Is(node, Call::kEscapes) || declared_[graph.op_index(node)]) return true;
    const Argument* argument = tf::ArgumentAt(graph.op(node).inputs, *graph.def(node), input);
    return argument == nullptr || argument->passed_on;
  }

  /// The flags of each op.
  std::vector<int> Declare(const Indexed& graph, const std::vector<OpDeclaration>& declarations) {
    std::vector<int> flags;
    for (const Op& op : graph.ops()) {
      const std::size_t index = flags.size();
      flags.push_back(op.known() ? op.flags : kOpaque | kSeemsPure);
      const std::optional<DeclaredEffects> own = detail::FindDeclared(declarations, op.name);
      if (!own || op.kind == OpKind::kParameter || op.kind == OpKind::kResult) continue;
      declared_[index] = true;
      writes_[index] = own->writes;
      flags[index] = (own->mergeable ? 0 : kStateful | kSeemsPure) | (own->touches_store ? 0 : kNoStore) |
                     (own->commutative ? kCommutative : 0) | (own->fresh ? kFresh : 0) |
                     (own->writes.empty() ? 0 : kWritesFirst);
    }
    return flags;
  }

  /// How many tensors a function takes, or kVariadic if an argument or a result is a list.
  static std::size_t ArityOf(const typename Indexed::Scope& scope) {
    if (scope.function == nullptr) return kVariadic;
    const auto is_list = [](const auto& arg) { return !arg.number_attr().empty() || !arg.type_list_attr().empty(); };
    const auto& signature = scope.function->signature();
    const bool lists = std::any_of(signature.input_arg().begin(), signature.input_arg().end(), is_list) ||
                       std::any_of(signature.output_arg().begin(), signature.output_arg().end(), is_list);
    return lists ? kVariadic : scope.results - scope.parameters;
  }

  static absl::Span<const Value> ArgumentsOf(const Indexed& graph, NodeId call) {
    return graph.inputs(call).subspan(graph.op(call).kind == OpKind::kBranch && !graph.inputs(call).empty() ? 1 : 0);
  }

  void AddCall(const Indexed& graph, NodeId call, const std::vector<std::size_t>& arities) {
    const Callees callees = tf::CalleesOf(graph, call);
    if (callees.empty()) return;
    for (const std::uint32_t callee : callees) callers_[callee].push_back(call);
    if (callees[0] == 0) flags_[call] = kOpaque;
    const OpKind kind = graph.op(call).kind;
    const bool follows = kind == OpKind::kCall ? callees.size() == 1
                                               : (kind == OpKind::kBranch || kind == OpKind::kWhile) &&
                                                     callees.size() <= kMostBranchesFollowed;
    const auto fits = [&](std::uint32_t callee) { return arities[callee] == ArgumentsOf(graph, call).size(); };
    if (follows && !Is(call, kOpaque) && std::ranges::all_of(callees, fits)) {
      calls_[call] = Call::kFollowed;
      return;
    }
    calls_[call] = Call::kEscapes;
    for (const std::uint32_t callee : callees) escapes_[callee] = true;
  }

  /// TensorFlow takes a call's purity from its op or the function's signature, and does not look at the body.
  void FindUnflaggedCalls(const Indexed& graph) {
    std::vector<bool> has_effect(graph.scopes().size());
    std::vector<std::uint32_t> waiting;
    const auto add = [&](std::uint32_t f) {
      if (f != 0 && !has_effect[f]) waiting.push_back(f);
      has_effect[f] = true;
    };
    for (NodeId node = graph.scopes()[0].end; node < graph.size(); ++node) {
      if (graph.def(node) != nullptr && !Pure(node)) add(graph.scope(node));
    }
    while (!waiting.empty()) {
      const std::uint32_t f = waiting.back();
      waiting.pop_back();
      const bool flagged = graph.scopes()[f].function->signature().is_stateful();
      for (const NodeId caller : callers_[f]) {
        if (Pure(caller) && !(flagged && graph.op(caller).function == f)) flags_[caller] |= kSeemsPure;
        add(graph.scope(caller));
      }
    }
  }

  /// Also marks the calls of all other functions as stateful.
  void FindPureFunctions(const Indexed& graph) {
    const auto& scopes = graph.scopes();
    std::vector<bool> has_effect(scopes.size(), true);
    std::vector<BodyNesting> calls;
    for (std::uint32_t f = 1; f < scopes.size(); ++f) {
      bool effect = scopes[f].function->signature().is_stateful();
      for (NodeId node = scopes[f].begin; !effect && node < scopes[f].parameters; ++node) {
        effect = !Pure(node) || graph.op(node).kind == OpKind::kNextIteration;
      }
      has_effect[f] = effect;
      for (const NodeId caller : callers_[f]) calls.push_back({graph.scope(caller), f});
    }
    PureBodies pure = detail::FindPureBodies(has_effect, calls);
    for (std::uint32_t f = 1; f < scopes.size(); ++f) {
      if (pure.contains[f]) continue;
      for (const NodeId caller : callers_[f]) flags_[caller] |= kStateful;
    }
    pure_functions_ = std::move(pure.order);
    std::erase_if(pure_functions_, [&](std::uint32_t f) {
      return std::ranges::none_of(callers_[f], [&](NodeId caller) { return Pure(caller); });
    });
  }

  std::vector<std::uint8_t> flags_;               // By node: its OpFlags.
  std::vector<Call> calls_;                       // By node.
  std::vector<std::vector<std::size_t>> writes_;  // By op, as the user declared.
  std::vector<bool> declared_;                    // By op.
  std::vector<bool> escapes_;                     // By scope: its arguments and results pass through the store.
  std::vector<std::vector<NodeId>> callers_;      // By scope.
  bool any_writer_ = false;
  std::vector<std::uint32_t> pure_functions_;
};

}  // namespace xjit::detail::tf
