// Finding what an ONNX value depends on, across subgraphs and functions.
#pragma once

#include <absl/types/span.h>
#include <xjit/interop/onnx/dedup/effects.h>
#include <xjit/interop/onnx/graph.h>

#include <cstdint>
#include <vector>

namespace xjit::detail::onnx {

/// Visits each node once, over all calls of `From`.
template <class Model>
class UpstreamWalk {
 public:
  UpstreamWalk(const IndexedModel<Model>& index, const NodeOps<Model>& ops) : index_(index), ops_(ops) {}

  /// Calls `visit` on `start` and what it depends on, but does not go past a node for which it returns false.
  template <class Visit>
  void From(NodeId start, Visit visit) {
    if (seen_.empty()) {
      seen_.resize(index_.nodes().size());
      entered_ = left_ = std::vector<bool>(index_.scopes().size());
    }
    for (pending_ = {start}; !pending_.empty();) {
      const NodeId node = pending_.back();
      pending_.pop_back();
      if (seen_[node]) continue;
      seen_[node] = true;
      if (visit(node)) AddSourcesOf(node);
    }
  }

 private:
  void AddSourcesOf(NodeId id) {
    const auto& node = index_.nodes()[id];
    Add(index_.operands(id));
    for (std::uint32_t scope = node.inner_begin; scope < node.inner_end; ++scope) Enter(scope);
    if (ops_[id].function != 0) Enter(ops_[id].function);
    if (node.proto != nullptr || node.initializer != nullptr || left_[node.scope]) return;
    left_[node.scope] = true;
    for (const NodeId runner : ops_.runners(node.scope)) Add(index_.inputs(runner));
    if (index_.scopes()[node.scope].holder != kNoNode) Enter(node.scope);  // A loop feeds its results back.
  }

  void Enter(std::uint32_t scope) {
    if (!entered_[scope]) Add(index_.scopes()[scope].outputs);
    entered_[scope] = true;
  }

  void Add(absl::Span<const Value> values) {
    for (const Value value : values) pending_.push_back(value.node);
  }

  const IndexedModel<Model>& index_;
  const NodeOps<Model>& ops_;
  std::vector<NodeId> pending_;
  std::vector<bool> seen_;
  std::vector<bool> entered_, left_;  // By scope: whether its results, and its arguments, have been followed.
};

}  // namespace xjit::detail::onnx
