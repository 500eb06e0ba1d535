// What each node of an ONNX model does: its op, as the opset, the model's functions and the user define it.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/status/statusor.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <xjit/interop/model_dedup.h>
#include <xjit/interop/onnx/graph.h>
#include <xjit/interop/onnx/ops.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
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
  bool writes_all = false;
  bool fresh = false;
  std::vector<std::size_t> writes = {};

  bool deterministic() const { return (flags & (kRandom | kUnknown)) == 0; }
};

template <class Model>
class NodeOps {
 public:
  /// Errors: kDuplicateName, for two functions.
  static absl::StatusOr<NodeOps> Create(const IndexedModel<Model>& index,
                                        const std::vector<OpDeclaration>& declarations) {
    using Name = std::tuple<std::string_view, std::string_view, std::string_view>;
    absl::flat_hash_map<Name, std::uint32_t> functions;
    for (const auto& function : index.model().functions()) {
      const Name name(CanonicalDomain(function.domain()), function.name(), function.overload());
      if (functions.emplace(name, functions.size() + 1).second) continue;
      return detail::GraphFailure(GraphError::kDuplicateName, "duplicate name: two functions are called '",
                                  function.name(), "'");
    }
    const Opsets opsets = OpsetsOf(index);

    NodeOps ops;
    ops.ops_ = {{"input"}, {"Constant", 0}};
    absl::flat_hash_map<std::pair<std::uint32_t, Name>, std::uint32_t> known;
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
      const auto function = functions.find(name);
      auto opset = opsets.find({root, domain});
      if (opset == opsets.end()) opset = opsets.find({0, domain});
      ops.ops_.push_back(Describe(*node.proto, function == functions.end() ? 0 : function->second,
                                  opset == opsets.end() ? 0 : opset->second, declarations));
    }
    ops.FindPureFunctions(index);
    return ops;
  }

  const Op& operator[](NodeId node) const { return ops_[of_node_[node]]; }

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
    if (const auto own = std::ranges::find(declarations, op.name, &OpDeclaration::name); own != declarations.end()) {
      op.flags = kOutputsMatter | (own->pure ? 0 : kUnknown) | (own->commutative ? kCommutative : 0);
      op.fresh = own->fresh;
      op.writes = own->writes;
    } else if (function != 0) {
      op.flags = kOutputsMatter;
      op.function = function;
    } else if (const OpRow* row = FindOpRow(domain, node.op_type(), opset); row != nullptr && !node.op_type().empty()) {
      op.flags = row->flags;
      op.defaults = DefaultsOf(*row, opset);
    } else {
      op.writes_all = absl::StrContains(absl::AsciiStrToLower(node.op_type()), "inplace");
    }
    return op;
  }

  /// Works up from the functions that call none, so one that is recursive, or calls such a one, is never reached.
  void FindPureFunctions(const IndexedModel<Model>& index) {
    const std::size_t roots = index.model().functions_size() + 1;
    std::vector<std::size_t> doubts(roots);
    std::vector<std::vector<std::uint32_t>> callers(roots);
    for (NodeId node = 0; node < index.nodes().size(); ++node) {
      if (index.nodes()[node].proto == nullptr) continue;
      const Op& op = (*this)[node];
      const std::uint32_t root = index.scopes()[index.nodes()[node].scope].root;
      doubts[root] +=
          !op.deterministic() || !op.writes.empty() || op.function != 0 || index.nodes()[node].is_given_graph;
      if (op.function != 0) callers[op.function].push_back(root);
    }
    std::vector<std::uint32_t> pure;
    for (std::uint32_t f = 1; f < roots; ++f) {
      if (doubts[f] == 0) pure.push_back(f);
    }
    for (std::size_t i = 0; i < pure.size(); ++i) {
      for (const std::uint32_t caller : callers[pure[i]]) {
        if (--doubts[caller] == 0) pure.push_back(caller);
      }
    }
    for (Op& op : ops_) {
      if (op.function != 0 && doubts[op.function] != 0) op.flags |= kRandom;
    }
  }

  std::vector<Op> ops_;
  std::vector<std::uint32_t> of_node_;
};

}  // namespace xjit::detail::onnx
