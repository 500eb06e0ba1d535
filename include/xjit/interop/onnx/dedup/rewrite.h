// Applying a dedup plan to an ONNX model.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>
#include <xjit/graph/dedup_plan.h>
#include <xjit/graph/detail/order.h>
#include <xjit/interop/detail/protobuf.h>
#include <xjit/interop/onnx/dedup/effects.h>
#include <xjit/interop/onnx/dedup/placement.h>
#include <xjit/interop/onnx/dedup/value_infos.h>
#include <xjit/interop/onnx/graph.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace xjit::detail::onnx {

/// The model as it will be, for putting its nodes in order. A holder waits for all of its subgraphs.
template <class Model>
struct MergedModel {
  const IndexedModel<Model>& index;
  const DedupPlan& plan;
};

}  // namespace xjit::detail::onnx

template <class Model>
struct xjit::GraphTraits<xjit::detail::onnx::MergedModel<Model>> {
  using G = detail::onnx::MergedModel<Model>;
  static std::size_t NodeCount(const G& g) { return g.index.nodes().size(); }
  static std::vector<Value> Inputs(const G& g, NodeId node) {
    if (g.plan.removed(node)) return {{g.plan.survivor(node)}};  // This puts a survivor where its first twin was.
    return {g.index.inputs(node).begin(), g.index.inputs(node).end()};
  }
  static auto ControlInputs(const G& g, NodeId id) {
    const auto& node = g.index.nodes()[id];
    if (g.plan.removed(id) || node.inner_begin == node.inner_end) return std::views::iota(id, id);
    return std::views::iota(g.index.scopes()[node.inner_begin].begin, g.index.scopes()[node.inner_end - 1].end);
  }
  static std::string_view Name(const G& g, NodeId node) { return g.index.nodes()[node].name; }
  static std::string_view Op(const G&, NodeId) { return {}; }
};

namespace xjit::detail::onnx {

template <class Model>
class Rewriter {
 public:
  Rewriter(const IndexedModel<Model>& index, const NodeOps<Model>& ops, const DedupPlan& plan)
      : index_(index), ops_(ops), plan_(plan), places_(onnx::PlaceNodes(index, plan)) {}

  /// The index is of no use afterwards.
  void Run() && {
    RankNodes();
    NameMovedConstants();
    onnx::UpdateValueInfos(index_, ops_, plan_, places_);
    RedirectInputs();
    MoveConstants();
    // Inner scopes come first, because deleting a holder deletes its subgraphs.
    for (std::uint32_t scope = index_.scopes().size(); scope-- > 0;) Tidy(scope);
  }

 private:
  using NodeProto = typename IndexedModel<Model>::NodeProto;

  bool Moves(NodeId node) const { return places_[node] != kGone && places_[node] != index_.nodes()[node].scope; }

  /// Needed only if some survivor may stand after a reader of its twin.
  void RankNodes() {
    bool needed = false;
    for (NodeId node = 0; node < index_.results(); ++node) {
      const NodeId survivor = plan_.survivor(node);
      needed |= survivor > node || index_.nodes()[survivor].scope != index_.nodes()[node].scope;
    }
    if (!needed) return;
    const auto order = detail::TopologicalOrder(MergedModel<Model>{index_, plan_});
    for (std::size_t rank = 0; order.ok() && rank < order->size(); ++rank) {  // Merging makes no cycle.
      const NodeId node = (*order)[rank];
      if (index_.nodes()[node].proto != nullptr) ranks_[index_.nodes()[node].proto] = rank + 1;
    }
  }

  /// A constant that moves keeps its name, unless another value that remains has it too.
  void NameMovedConstants() {
    for (NodeId node = 0; node < index_.results(); ++node) {
      if (Moves(node)) moved_.push_back(node);
    }
    if (moved_.empty()) return;
    absl::flat_hash_map<std::string, std::size_t> uses;
    for (NodeId node = 0; node < index_.results(); ++node) {
      index_.ForEachOutput(node, [&](std::string_view name) { uses[std::string(name)] += places_[node] != kGone; });
    }
    absl::flat_hash_map<std::string, std::size_t> suffixes;
    for (const NodeId node : moved_) {
      const std::string old_name(index_.NameOf({node}));
      std::string name = old_name;
      if (uses[old_name] > 1) {
        while (!uses.emplace(name, 1).second) name = absl::StrCat(old_name, "_", ++suffixes[old_name]);
      }
      new_names_[node] = std::move(name);
    }
  }

  void RedirectInputs() {
    for (NodeId node = 0; node < index_.results(); ++node) {
      const auto inputs = index_.inputs(node);
      for (std::size_t i = 0; places_[node] != kGone && i < inputs.size(); ++i) {
        const NodeId survivor = plan_.survivor(inputs[i].node);
        if (survivor == inputs[i].node && !Moves(survivor)) continue;
        *onnx::Editable(index_.nodes()[node].proto).mutable_input(i) =
            Moves(survivor) ? std::string_view(new_names_[survivor]) : index_.NameOf({survivor, inputs[i].port});
      }
    }
  }

  /// Appends each to its new scope, and leaves an empty message behind.
  void MoveConstants() {
    for (const NodeId id : moved_) {
      const auto& node = index_.nodes()[id];
      const auto& target = index_.scopes()[places_[id]];
      if (node.initializer != nullptr && target.graph != nullptr) {
        auto& tensor = *onnx::Editable(target.graph).add_initializer();
        tensor.Swap(&onnx::Editable(node.initializer));
        tensor.set_name(new_names_[id]);
        continue;
      }
      NodeProto& constant = *onnx::Editable(&target.body()).Add();
      if (node.proto != nullptr) {
        constant.Swap(&onnx::Editable(node.proto));
        constant.clear_name();  // Another node there may have it.
        constant.clear_output();
      } else {  // A function has no initializers.
        constexpr int kTensor = 4;
        auto& value = *constant.add_attribute();
        constant.set_op_type("Constant");
        value.set_name("value");
        value.set_type(static_cast<decltype(value.type())>(kTensor));
        value.mutable_t()->Swap(&onnx::Editable(node.initializer));
      }
      constant.add_output(new_names_[id]);
    }
  }

  /// Deletes what has left the scope, and puts the rest in order, with the Constant nodes that have arrived first.
  void Tidy(std::uint32_t s) {
    const auto& scope = index_.scopes()[s];
    const auto has_left = [&](NodeId node, NodeId end) { return node < end && places_[node] != s; };
    auto& body = onnx::Editable(&scope.body());
    detail::EraseElements(body, [&](int i) { return has_left(scope.first_op + i, scope.end); });
    if (!ranks_.empty()) {
      const auto rank = [&](const NodeProto* node) { return ranks_.contains(node) ? ranks_.at(node) : 0; };
      std::stable_sort(body.pointer_begin(), body.pointer_end(),
                       [&](const NodeProto* a, const NodeProto* b) { return rank(a) < rank(b); });
    }
    if (scope.graph == nullptr) return;
    detail::EraseElements(onnx::Editable(&scope.graph->initializer()),
                          [&](int i) { return has_left(scope.begin + i, scope.initializers_end); });
  }

  const IndexedModel<Model>& index_;
  const NodeOps<Model>& ops_;
  const DedupPlan& plan_;
  std::vector<std::uint32_t> places_;
  std::vector<NodeId> moved_;
  absl::flat_hash_map<NodeId, std::string> new_names_;
  absl::flat_hash_map<const NodeProto*, std::size_t> ranks_;  // From 1. Empty if the order is right as it is.
};

}  // namespace xjit::detail::onnx
