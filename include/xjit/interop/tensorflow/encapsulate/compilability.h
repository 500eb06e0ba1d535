// Whether XLA can compile a node, and all that it calls.
#pragma once

#include <xjit/core/detail/text.h>
#include <xjit/interop/tensorflow/calls.h>
#include <xjit/interop/tensorflow/encapsulate/origins.h>
#include <xjit/interop/tensorflow/graph.h>
#include <xjit/interop/tensorflow/xla_kernels.h>

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace xjit::detail::tf {

/// Whether running it runs the functions that it names, there and then.
inline bool RunsCallees(const Op& op) {
  return op.kind == OpKind::kCall || op.kind == OpKind::kBranch || op.kind == OpKind::kWhile;
}

/// Every `graph` must be the one given to the constructor.
template <class GraphDef>
class Compilability {
 public:
  using Indexed = IndexedGraph<GraphDef>;

  explicit Compilability(const Indexed& graph) : boundary_(XlaOp::Named("_Arg").kernels[kCpu]->front()) {
    for (const Op& op : graph.ops()) {
      // XLA turns whole loops and branches into While and If before it looks for kernels. A part of one has none.
      const bool steers =
          ControlFlowKind(op) != ControlFlow::kNone || op.kind == OpKind::kNextIteration || op.name == "LoopCond";
      const bool needs_none = steers || op.function != 0 || op.kind == OpKind::kParameter || op.kind == OpKind::kResult;
      const std::vector<TypeConstraint> any_type;
      ops_.push_back(needs_none ? XlaOp{steers ? kNotArithmetic : kNoCaveat, {any_type, any_type}}
                                : XlaOp::Named(op.name));
    }
  }

  Caveat caveat(const Indexed& graph, NodeId node) const { return ops_[graph.op_index(node)].caveat; }

  /// Whether a launch can take or give a tensor of this type. A list of tensors can only be inside one.
  bool CrossesBoundary(int type) const { return type != kVariant && boundary_.Allows(type); }

  /// The node that lacks a kernel on `device`: `node`, one in a function that it calls, or kNoNode.
  NodeId Uncompilable(const Indexed& graph, NodeId node, const std::optional<DeviceName>& device) {
    for (const Backend backend : kBackends) {
      if (!MayBe(device, backend)) continue;
      const NodeId found =
          Search(graph, node, lacking_[backend], [&](NodeId at) { return Lack(graph, at, backend).has_value(); });
      if (found != kNoNode) return found;
    }
    return kNoNode;
  }

  /// "XLA has no kernel for it with T=string". Requires: `Uncompilable` gave `node`.
  std::string DescribeLack(const Indexed& graph, NodeId node) const {
    const std::optional<std::string> cpu = Lack(graph, node, kCpu), gpu = Lack(graph, node, kGpu);
    return detail::Cat("XLA has no kernel for it", cpu ? *cpu : *gpu,
                       cpu && gpu ? ""
                       : cpu      ? " on a CPU"
                                  : " on a GPU");
  }

  /// Whether it, or a function that it calls, would compute something else in XLA.
  bool ChangesMeaning(const Indexed& graph, NodeId node) {
    return Search(graph, node, changing_, [&](NodeId at) { return caveat(graph, at) == kChangesMeaning; }) != kNoNode;
  }

 private:
  /// Nothing if there is a kernel. Otherwise, the words for what rules it out, if it is more than the op.
  std::optional<std::string> Lack(const Indexed& graph, NodeId node, Backend backend) const {
    const auto& kernel = ops_[graph.op_index(node)].kernels[backend];
    if (!kernel) return "";
    for (const TypeConstraint& constraint : *kernel) {
      const auto* attr = tf::FindAttr(*graph.def(node), constraint.attribute);
      if (attr == nullptr) continue;
      int refused = attr->type() != 0 && !constraint.Allows(attr->type()) ? attr->type() : 0;
      for (const int type : attr->list().type()) refused = constraint.Allows(type) ? refused : type;
      if (refused != 0) return detail::Cat(" with ", constraint.attribute, "=", DataTypeName(refused));
    }
    const Op& op = graph.op(node);
    if (op.name.find("Pool") != std::string_view::npos && tf::StringAttr(*graph.def(node), "padding") == "EXPLICIT") {
      return " with explicit padding";
    }
    if (RunsCallees(op) && detail::Contains(tf::CalleesOf(graph, node), 0U)) return " with a function that is missing";
    return std::nullopt;
  }

  /// A node for which `wrong` holds, among `node` and all that it calls. `by_scope` keeps the answers for functions.
  template <class Wrong>
  static NodeId Search(const Indexed& graph, NodeId node, std::vector<NodeId>& by_scope, Wrong wrong) {
    if (wrong(node)) return node;
    if (!RunsCallees(graph.op(node))) return kNoNode;
    if (by_scope.empty()) by_scope = SearchFunctions(graph, wrong);
    for (const std::uint32_t callee : tf::CalleesOf(graph, node)) {
      if (by_scope[callee] != kNoNode) return by_scope[callee];
    }
    return kNoNode;
  }

  template <class Wrong>
  static std::vector<NodeId> SearchFunctions(const Indexed& graph, Wrong wrong) {
    std::vector<NodeId> found(graph.scopes().size(), kNoNode);
    std::vector<std::vector<std::uint32_t>> callers(found.size());
    std::vector<std::uint32_t> waiting;
    const auto reach = [&](std::uint32_t scope, NodeId culprit) {
      if (found[scope] != kNoNode) return;
      found[scope] = culprit;
      waiting.push_back(scope);
    };
    for (NodeId node = graph.scopes()[0].end; node < graph.size(); ++node) {
      if (wrong(node)) reach(graph.scope(node), node);
      if (!RunsCallees(graph.op(node))) continue;
      for (const std::uint32_t callee : tf::CalleesOf(graph, node)) callers[callee].push_back(graph.scope(node));
    }
    while (!waiting.empty()) {
      const std::uint32_t callee = waiting.back();
      waiting.pop_back();
      for (const std::uint32_t caller : callers[callee]) reach(caller, found[callee]);
    }
    return found;
  }

  TypeConstraint boundary_;
  std::vector<XlaOp> ops_;
  std::array<std::vector<NodeId>, 2> lacking_;  // By Backend.
  std::vector<NodeId> changing_;
};

}  // namespace xjit::detail::tf
