// The functions in which no launch may be written.
#pragma once

#include <xjit/interop/tensorflow/calls.h>
#include <xjit/interop/tensorflow/encapsulate/compilability.h>
#include <xjit/interop/tensorflow/graph.h>

#include <cstdint>
#include <string>
#include <vector>

namespace xjit::detail::tf {

/// XLA cannot compile a launch, so these are all that XLA may compile, and all that an op such as a dataset runs in a
/// way of its own.
class SealedFunctions {
 public:
  SealedFunctions() = default;

  /// `launched(call)` says whether that node may end up in a launch.
  template <class GraphDef, class Launched>
  SealedFunctions(const IndexedGraph<GraphDef>& graph, Launched launched) : sealed_(graph.scopes().size()) {
    constexpr char kMustCompile[] = "_XlaMustCompile";
    std::vector<bool> must_compile(sealed_.size());
    std::vector<std::vector<std::uint32_t>> callees(sealed_.size());
    std::vector<std::uint32_t> waiting;
    for (NodeId node = 0; node < graph.size(); ++node) {
      if (!graph.IsCaller(node)) continue;
      const bool compiled = tf::AttrOrEmpty(*graph.def(node), kMustCompile).b();
      const bool seals = !RunsCallees(graph.op(node)) || launched(node);
      for (const std::uint32_t callee : tf::CalleesOf(graph, node)) {
        if (compiled) must_compile[callee] = true;
        (seals ? waiting : callees[graph.scope(node)]).push_back(callee);
      }
    }
    for (std::uint32_t scope = 1; scope < sealed_.size(); ++scope) {
      const auto& function = *graph.scopes()[scope].function;
      // Its nodes may refer to its attributes, as in `$T`, and a launch's function would lack them.
      if (!function.signature().attr().empty()) waiting.push_back(scope);
      if (!must_compile[scope] && !tf::AttrOrEmpty(function, kMustCompile).b()) continue;
      jit_compiled_.emplace_back(function.signature().name());
      waiting.push_back(scope);
    }
    while (!waiting.empty()) {
      const std::uint32_t scope = waiting.back();
      waiting.pop_back();
      if (scope == 0 || sealed_[scope]) continue;
      sealed_[scope] = true;
      waiting.insert(waiting.end(), callees[scope].begin(), callees[scope].end());
    }
  }

  bool Contains(std::uint32_t scope) const { return sealed_[scope]; }
  /// Those that are `jit_compile=True`.
  const std::vector<std::string>& jit_compiled() const { return jit_compiled_; }

 private:
  std::vector<bool> sealed_;  // By scope.
  std::vector<std::string> jit_compiled_;
};

}  // namespace xjit::detail::tf
