// Which inputs XLA needs at compile time, those of calls included.
#pragma once

#include <absl/container/flat_hash_set.h>
#include <xjit/interop/tensorflow/calls.h>
#include <xjit/interop/tensorflow/graph.h>

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

namespace xjit::detail::tf {

/// Every `graph` must be the one given to the constructor.
template <class GraphDef>
class ConstantInputs {
 public:
  using Indexed = IndexedGraph<GraphDef>;

  /// One search runs backward through all function bodies, and from each parameter that it reaches to the callers.
  explicit ConstantInputs(const Indexed& graph) {
    if (graph.scopes().size() == 1) return;
    std::vector<std::vector<NodeId>> callers(graph.scopes().size());
    std::vector<bool> reached(graph.size());
    std::vector<NodeId> waiting;
    const auto need = [&](NodeId reader, std::size_t input) {
      const NodeId from = graph.inputs(reader)[input].node;
      if (graph.scope(reader) == 0 || reached[from]) return;
      reached[from] = true;
      waiting.push_back(from);
    };
    for (NodeId node = 0; node < graph.size(); ++node) {
      const OpKind kind = graph.op(node).kind;
      if (kind == OpKind::kCall || kind == OpKind::kBranch || kind == OpKind::kWhile) {
        for (const std::uint32_t callee : tf::CalleesOf(graph, node)) callers[callee].push_back(node);
      }
      for (std::size_t i = 0; graph.scope(node) != 0 && i < graph.inputs(node).size(); ++i) {
        if (Marked(graph, node, i, &Argument::constant)) need(node, i);
      }
    }
    while (!waiting.empty()) {
      const NodeId node = waiting.back();
      waiting.pop_back();
      for (std::size_t i = 0; i < graph.inputs(node).size(); ++i) {
        if (!ReadsOnlyShape(graph, node, i)) need(node, i);
      }
      if (graph.op(node).kind != OpKind::kParameter) continue;
      for (const NodeId call : callers[graph.scope(node)]) {
        const std::size_t input =
            node - graph.scopes()[graph.scope(node)].parameters + (graph.op(call).kind == OpKind::kBranch ? 1 : 0);
        if (input >= graph.inputs(call).size()) continue;
        of_calls_.emplace(call, input);
        need(call, input);
      }
    }
  }

  bool Needed(const Indexed& graph, NodeId node, std::size_t input) const {
    return Marked(graph, node, input, &Argument::constant) || (!of_calls_.empty() && of_calls_.contains({node, input}));
  }

  static bool ReadsOnlyShape(const Indexed& graph, NodeId node, std::size_t input) {
    return Marked(graph, node, input, &Argument::only_shape);
  }

 private:
  static bool Marked(const Indexed& graph, NodeId node, std::size_t input, bool Argument::* mark) {
    const std::vector<Argument>& arguments = graph.op(node).inputs;
    if (std::ranges::none_of(arguments, mark)) return false;
    const Argument* argument = tf::ArgumentAt(arguments, *graph.def(node), input);
    return argument != nullptr && argument->*mark;
  }

  absl::flat_hash_set<std::pair<NodeId, std::size_t>> of_calls_;
};

}  // namespace xjit::detail::tf
