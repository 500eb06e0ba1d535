// What each node of an ONNX model does: its op, as the opset, the model's functions and the user define it.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/status/statusor.h>
#include <absl/strings/str_cat.h>
#include <xjit/core/detail/algorithm.h>
#include <xjit/interop/detail/declarations.h>
#include <xjit/interop/detail/purity.h>
#include <xjit/interop/model_dedup.h>
#include <xjit/interop/onnx/graph.h>
#include <xjit/interop/onnx/ops.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

namespace xjit::detail::onnx {

struct Op {
  std::string name;
  int flags = kUnknown;
  Defaults defaults = {};
  std::uint32_t function = 0;  // Its scope, if the model defines it.
  bool standard = false;       // Of ONNX's default domain.
  bool built_in = false;       // The table describes it.
  bool declared = false;       // The user does.
  bool constant = false;       // It is ONNX's Constant, or stands for an initializer.
  bool fresh = false;
  std::vector<std::size_t> writes = {};

  bool unknown() const { return (flags & kUnknown) != 0; }
  bool may_write() const { return unknown() || !writes.empty(); }
  bool may_write(std::size_t input) const { return unknown() || detail::Contains(writes, input); }
};

template <class Model>
class NodeOps {
 public:
  /// Errors: kDuplicateName, for two functions.
  static absl::StatusOr<NodeOps> Create(const IndexedModel<Model>& index,
                                        const std::vector<OpDeclaration>& declarations) {
    using Name = std::tuple<std::string_view, std::string_view, std::string_view>;
    using ByRootAndName = absl::flat_hash_map<std::pair<std::uint32_t, Name>, std::uint32_t>;
    constexpr std::uint32_t kMain = 0;  // All functions are defined beside the main graph.
    ByRootAndName functions;
    for (const auto& function : index.model().functions()) {
      const Name name(CanonicalDomain(function.domain()), function.name(), function.overload());
      if (functions.emplace(std::pair(kMain, name), functions.size() + 1).second) continue;
      return detail::GraphFailure(GraphError::kDuplicateName, "duplicate name: two functions are called '",
                                  function.name(), "'");
    }
    const Opsets opsets = OpsetsOf(index);

    NodeOps ops;
    ops.ops_ = {{.name = "input", .flags = kStateful},
                {.name = "Constant", .flags = 0, .built_in = true, .constant = true}};
    ByRootAndName known;
    for (const auto& node : index.nodes()) {
      if (node.proto == nullptr) {
        ops.of_node_.push_back(node.initializer != nullptr ? 1 : 0);
        continue;
      }
      const std::uint32_t root = index.scopes()[node.scope].root;
      const std::string_view domain = CanonicalDomain(node.proto->domain());
      const Name name(domain, node.proto->op_type(), node.proto->overload());
      const auto [entry, added] = known.emplace(std::pair(root, name), ops.ops_.size());
      ops.of_node_.push_back(entry->second);
      if (!added) continue;
      const auto function = functions.find(std::pair(kMain, name));
      auto opset = opsets.find({root, domain});
      if (opset == opsets.end()) opset = opsets.find({0, domain});
      ops.ops_.push_back(Describe(*node.proto, function == functions.end() ? 0 : function->second,
                                  opset == opsets.end() ? 0 : opset->second, declarations));
    }
    ops.FindPureNodes(index);
    return ops;
  }

  const Op& operator[](NodeId node) const { return ops_[of_node_[node]]; }

  /// Whether the node, with all that its subgraphs and its function run, has no effect and draws no random number.
  bool pure(NodeId node) const { return pure_[node]; }
  bool may_write() const { return may_write_; }

  /// The node that may write, if there is just one and it runs once. Otherwise kNoNode.
  NodeId only_writer() const { return only_writer_; }

  /// The node that holds a subgraph, or the nodes that call a function.
  const std::vector<NodeId>& runners(std::uint32_t scope) const { return runners_[scope]; }

  /// An initializer or a Constant node.
  bool IsConstant(NodeId node) const { return (*this)[node].constant; }

  /// Whether `holds` for any op of the model.
  template <class Predicate>
  bool AnyOp(Predicate holds) const {
    return std::ranges::any_of(ops_, holds);
  }

 private:
  using Opsets = absl::flat_hash_map<std::pair<std::uint32_t, std::string_view>, std::int64_t>;  // By root and domain.

  static Opsets OpsetsOf(const IndexedModel<Model>& index) {
    Opsets opsets;
    for (int root = 0; root <= index.model().functions_size(); ++root) {
      for (const auto& opset :
           root == 0 ? index.model().opset_import() : index.model().functions(root - 1).opset_import()) {
        opsets[{root, CanonicalDomain(opset.domain())}] = opset.version();
      }
    }
    return opsets;
  }

  template <class NodeProto>
  static Op Describe(const NodeProto& node, std::uint32_t function, std::int64_t opset,
                     const std::vector<OpDeclaration>& declarations) {
    const std::string domain(CanonicalDomain(node.domain()));
    Op op{absl::StrCat(domain, domain.empty() ? "" : ".", node.op_type(), node.overload().empty() ? "" : ":",
                       node.overload())};
    const auto row_at = [&](std::int64_t version) {
      return node.op_type().empty() ? nullptr : FindOpRow(domain, node.op_type(), version);
    };
    op.function = function;
    op.standard = domain.empty();
    if (const std::optional<DeclaredEffects> own = detail::FindDeclared(declarations, op.name)) {
      op.flags = (own->touches_store ? kStateful : 0) | (own->commutative ? kCommutative : 0);
      op.declared = true;
      op.fresh = own->fresh;
      op.writes = own->writes;
    } else if (function != 0) {  // A runtime that has an op of this name may run that instead of the function.
      const OpRow* row = row_at(std::numeric_limits<std::int64_t>::max());
      op.flags = row != nullptr ? row->flags & ~kCommutative : 0;
      op.writes = WrittenInputs(row);
    } else if (const OpRow* row = row_at(opset)) {
      op.flags = row->flags;
      op.defaults = DefaultsOf(*row, opset);
      op.writes = WrittenInputs(row);
      op.fresh = (row->flags & kFresh) != 0;
      op.built_in = true;
      op.constant = op.name == "Constant";
    }
    return op;
  }

  static std::vector<std::size_t> WrittenInputs(const OpRow* row) {
    std::vector<std::size_t> inputs;
    for (std::uint32_t bits = row != nullptr ? row->writes : 0; bits != 0; bits &= bits - 1) {
      inputs.push_back(std::countr_zero(bits));
    }
    return inputs;
  }

  void FindPureNodes(const IndexedModel<Model>& index) {
    std::vector<bool> has_effect(index.scopes().size());
    std::vector<BodyNesting> nestings;
    std::vector<NodeId> nesting_nodes;  // One for each of `nestings`.
    runners_.resize(index.scopes().size());
    pure_.resize(index.nodes().size());
    for (NodeId id = 0; id < index.nodes().size(); ++id) {
      const auto& node = index.nodes()[id];
      if (node.initializer != nullptr) pure_[id] = true;
      if (node.proto == nullptr) continue;
      const Op& op = (*this)[id];
      if (op.may_write()) only_writer_ = !std::exchange(may_write_, true) && node.scope == 0 ? id : kNoNode;
      pure_[id] = (op.flags & (kRandom | kStateful)) == 0 && !op.may_write() && !node.is_given_graph;
      if (!pure_[id]) has_effect[node.scope] = true;
      const auto add = [&](std::uint32_t inner, bool decides_purity) {
        runners_[inner].push_back(id);
        if (!decides_purity) return;
        nestings.push_back({node.scope, inner});
        nesting_nodes.push_back(id);
      };
      if (op.function != 0) add(op.function, /*decides_purity=*/!op.declared);
      for (std::uint32_t s = node.inner_begin; s < node.inner_end; ++s) add(s, /*decides_purity=*/true);
    }
    const PureBodies pure = detail::FindPureBodies(has_effect, nestings);
    for (std::size_t i = 0; i < nestings.size(); ++i) {
      if (!pure.contains[nestings[i].inner]) pure_[nesting_nodes[i]] = false;
    }
  }

  std::vector<Op> ops_;
  std::vector<std::uint32_t> of_node_;
  std::vector<std::vector<NodeId>> runners_;
  std::vector<bool> pure_;
  bool may_write_ = false;
  NodeId only_writer_ = kNoNode;
};

}  // namespace xjit::detail::onnx
