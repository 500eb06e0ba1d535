// Merges that are right by ONNX's rules, but after which ONNX Runtime's optimizer would give another result.
//
// The optimizer folds constants, drops identities and inlines functions and branches before it compares nodes, so
// comparing direct inputs would prove nothing. Where it could go wrong, all that the nodes at risk depend on is kept.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <xjit/graph/detail/node_lists.h>
#include <xjit/interop/onnx/dedup/attributes.h>
#include <xjit/interop/onnx/dedup/keeps.h>
#include <xjit/interop/onnx/dedup/upstream.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace xjit::detail::onnx {

template <class Attribute>
bool HasNegativeZero(const Attribute& attribute) {
  const auto negative_zero = [](double value) { return value == 0 && std::signbit(value); };
  if (negative_zero(attribute.f()) || std::ranges::any_of(attribute.floats(), negative_zero)) return true;
  const auto& tensor = attribute.t();  // Of tensors, the optimizer compares only single elements.
  const std::string_view raw = tensor.raw_data();
  if (tensor.data_type() == kFloat16) return raw == std::string_view("\0\x80", 2);
  return tensor.data_type() == kFloat && raw == std::string_view("\0\0\0\x80", 4);
}

/// Whether both ask for the same ones of their op's outputs.
template <class Node>
bool HaveSameOutputs(const Node& a, const Node& b) {
  const auto skipped = [](const std::string& output) { return output.empty(); };
  return std::ranges::equal(a.output(), b.output(), {}, skipped, skipped);
}

template <class Model>
class OptimizerHazards {
 public:
  OptimizerHazards(const IndexedModel<Model>& index, const NodeOps<Model>& ops, Keeper<Model>& keeper)
      : index_(index), ops_(ops), keeper_(keeper) {}

  /// The optimizer takes Bernoulli for pure and -0.0 for 0.0, and ignores which outputs a node asks for. Returns the
  /// nodes that it could confuse, which must not leave their graphs either.
  absl::flat_hash_set<NodeId> KeepFalseTwinsApart() {
    absl::flat_hash_map<std::string_view, OpUse> uses;
    const bool zero_is_passed = IsNegativeZeroPassedToAFunction();
    for (NodeId id = 0; id < index_.nodes().size(); ++id) {
      if (IsComparedByOptimizer(id)) Note(id, zero_is_passed, uses[ops_[id].name]);
    }
    absl::flat_hash_set<NodeId> confusable;
    if (std::ranges::none_of(uses, [](const auto& entry) { return entry.second.confusable(); })) return confusable;
    std::vector<NodeId> order_dependent;
    for (NodeId id = 0; id < index_.nodes().size(); ++id) {
      if (!IsComparedByOptimizer(id)) continue;
      const OpUse& use = uses[ops_[id].name];
      if (!use.confusable() || (!use.attributes_mislead && StatesItsParts(id))) continue;
      confusable.insert(id);
      for (const Value input : index_.inputs(id)) keeper_.KeepUpstream(input.node, {KeepReason::kFalseTwins, id});
      if (use.outputs_differ && use.skips_an_output) order_dependent.push_back(id);
    }
    if (!order_dependent.empty()) KeepDownstream(order_dependent);
    return confusable;
  }

  /// The generic pass holds the buffers that are written. The optimizer does not know of writes, so it would merge two
  /// of them if the nodes that allocate them got the same inputs.
  void KeepWrittenBuffersApart() {
    UpstreamWalk<Model> written(index_, ops_);
    for (NodeId writer = 0; ops_.may_write() && writer < index_.nodes().size(); ++writer) {
      const auto inputs = index_.operands(writer);
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        if (!ops_[writer].may_write(i)) continue;
        written.From(inputs[i].node, [&](NodeId node) {
          if (!ops_[node].fresh) return true;
          if (!IsComparedByOptimizer(node)) return false;
          for (const Value input : index_.inputs(node)) {
            keeper_.KeepUpstream(input.node, {KeepReason::kFeedsWriter, writer});
          }
          return false;
        });
      }
    }
  }

  /// The optimizer turns (1 / x) * y into y / x if the quotient has one reader, also for integers.
  void KeepReciprocals() {
    if (!ops_.AnyOp([](const Op& op) { return op.name == "Div"; })) return;
    for (NodeId id = 0; id < index_.nodes().size(); ++id) {
      if (ops_[id].name != "Mul") continue;
      for (const Value input : index_.inputs(id)) {
        const auto operands = index_.inputs(input.node);
        if (ops_[input.node].name != "Div" || operands.empty() || !MayBeIntegerConstant(operands[0].node)) continue;
        keeper_.KeepUpstream(id, {KeepReason::kReciprocal, id});
      }
    }
  }

 private:
  /// How a model uses one op.
  struct OpUse {
    std::size_t count = 0;  // A node in a function counts twice, because it is copied for each call.
    NodeId first = kNoNode;
    bool attributes_mislead = false;  // Equal ones, as the optimizer sees them, do not mean equal results.
    bool outputs_differ = false;
    bool skips_an_output = false;

    bool confusable() const { return count > 1 && (attributes_mislead || outputs_differ); }
  };

  bool IsComparedByOptimizer(NodeId id) const {
    const Op& op = ops_[id];
    if (!op.standard || ops_.IsConstant(id) || index_.nodes()[id].holds_graph()) return false;
    return (op.flags & kRandom) == 0 || op.name == "Bernoulli";
  }

  /// A Split whose inputs or attributes decide how many outputs it has.
  bool StatesItsParts(NodeId id) const {
    const auto states = [](const auto& attribute) {
      return attribute.name() == "split" || attribute.name() == "num_outputs";
    };
    return ops_[id].name == "Split" &&
           (index_.inputs(id).size() > 1 || std::ranges::any_of(index_.nodes()[id].proto->attribute(), states));
  }

  void Note(NodeId id, bool zero_is_passed, OpUse& use) const {
    const auto& node = *index_.nodes()[id].proto;
    use.count += index_.scopes()[index_.nodes()[id].scope].root == 0 ? 1 : 2;
    use.attributes_mislead |= (ops_[id].flags & (kRandom | kStateful)) != 0;
    for (const auto& attribute : node.attribute()) {
      use.attributes_mislead |=
          onnx::HasNegativeZero(attribute) || (zero_is_passed && !attribute.ref_attr_name().empty());
    }
    if (StatesItsParts(id)) return;
    if (use.first == kNoNode) use.first = id;
    use.outputs_differ |= !onnx::HaveSameOutputs(*index_.nodes()[use.first].proto, node);
    use.skips_an_output |= std::ranges::count(node.output(), "") > 0;
  }

  bool IsNegativeZeroPassedToAFunction() const {
    const auto any = [](const auto& attributes) {
      return std::ranges::any_of(attributes, [](const auto& attribute) { return onnx::HasNegativeZero(attribute); });
    };
    for (int f = 0; f < index_.model().functions_size(); ++f) {
      if (any(index_.model().functions(f).attribute_proto())) return true;
      for (const NodeId call : ops_.runners(f + 1)) {
        if (any(index_.nodes()[call].proto->attribute())) return true;
      }
    }
    return false;
  }

  /// Of such twins the optimizer keeps the first that it meets on its way back from the outputs, and fails to load the
  /// model if that one skips an output which another has. So that way must not change.
  void KeepDownstream(std::vector<NodeId> pending) {
    const std::size_t count = index_.nodes().size();
    const NodeLists next(count + index_.scopes().size(), [&](auto add) {  // A scope stands for all its nodes.
      for (NodeId id = 0; id < index_.results(); ++id) {
        for (const Value input : index_.operands(id)) add(input.node, id);
        add(id, count + index_.nodes()[id].scope);
      }
      for (std::uint32_t scope = 0; scope < index_.scopes().size(); ++scope) {
        for (const NodeId runner : ops_.runners(scope)) add(count + scope, runner);
      }
    });
    const NodeId cause = pending.front();
    std::vector<bool> seen(next.size());
    while (!pending.empty()) {
      const NodeId id = pending.back();
      pending.pop_back();
      if (seen[id]) continue;
      seen[id] = true;
      if (id < count) keeper_.KeepNode(id, {KeepReason::kFalseTwins, cause});
      pending.insert(pending.end(), next[id].begin(), next[id].end());
    }
  }

  bool MayBeIntegerConstant(NodeId id) const {
    const auto& node = index_.nodes()[id];
    const auto is_integer = [](const auto& tensor) {
      return tensor.data_type() == kInt32 || tensor.data_type() == kInt64;
    };
    if (node.initializer != nullptr) return is_integer(*node.initializer);
    return ops_.IsConstant(id) && std::ranges::any_of(node.proto->attribute(), [&](const auto& attribute) {
             return is_integer(attribute.t()) || attribute.name().starts_with("value_int");
           });
  }

  const IndexedModel<Model>& index_;
  const NodeOps<Model>& ops_;
  Keeper<Model>& keeper_;
};

}  // namespace xjit::detail::onnx
