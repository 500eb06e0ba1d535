// Which library functions a node calls.
#pragma once

#include <absl/container/inlined_vector.h>
#include <xjit/core/detail/algorithm.h>
#include <xjit/interop/tensorflow/graph.h>

#include <cstdint>

namespace xjit::detail::tf {

using Callees = absl::InlinedVector<std::uint32_t, 2>;

/// Scope 0 stands for a function that the library lacks.
template <class GraphDef>
Callees CalleesOf(const IndexedGraph<GraphDef>& graph, NodeId node) {
  Callees callees;
  if (graph.op(node).function != 0) callees.push_back(graph.op(node).function);
  absl::InlinedVector<decltype(&graph.def(node)->attr()), 2> waiting = {&graph.def(node)->attr()};
  const auto add = [&](const auto& function) {
    callees.push_back(graph.FindFunction(function.name()));
    waiting.push_back(&function.attr());
  };
  while (!waiting.empty()) {
    const auto& attributes = *waiting.back();
    waiting.pop_back();
    for (const auto& entry : attributes) {
      if (entry.second.has_func() && !entry.second.func().name().empty()) add(entry.second.func());
      for (const auto& function : entry.second.list().func()) add(function);
    }
  }
  detail::SortDistinct(callees);  // A map's order varies from run to run.
  return callees;
}

}  // namespace xjit::detail::tf
