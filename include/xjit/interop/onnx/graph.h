// An index of an ONNX model that resolves its names to numbers, across subgraphs, and borrows everything else.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/status/statusor.h>
#include <absl/types/span.h>
#include <xjit/graph/graph.h>
#include <xjit/interop/onnx/walk.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace xjit::detail::onnx {

/// The index holds const pointers, but whoever applies a plan has shown that it may change the model that they are in.
template <class Message>
Message& Editable(const Message* message) {
  return const_cast<Message&>(*message);
}

/// Inputs and initializers are nodes too. A node in a subgraph reads captured values straight from their producers, and
/// so does the node that holds the subgraph.
template <ModelMessage Model>
class IndexedModel {
 public:
  using GraphProto = GraphOf<Model>;
  using NodeProto = std::remove_cvref_t<decltype(std::declval<GraphProto>().node(0))>;
  using FunctionProto = std::remove_cvref_t<decltype(std::declval<Model>().functions(0))>;

  static constexpr NodeId kAbsent = 0;  // Stands for an optional input that is left out.
  static constexpr int kMaxDepth = 64;

  struct Node {
    std::string_view name;
    std::uint32_t scope = 0;
    const NodeProto* proto = nullptr;
    const TensorOf<Model>* initializer = nullptr;
    bool overridable = false;
    std::size_t first_input = 0, input_count = 0;
    std::size_t capture_count = 0;
    std::uint32_t inner_begin = 0, inner_end = 0;  // The scopes of its subgraphs.
    bool is_given_graph = false;                   // By the caller of its function, so that what it runs is unknown.

    bool holds_graph() const { return inner_begin != inner_end || is_given_graph; }
  };

  /// Scope 0 is the main graph and scope f + 1 is function f; subgraphs follow. Initializers come first in a scope.
  struct Scope {
    const GraphProto* graph = nullptr;
    const FunctionProto* function = nullptr;
    std::uint32_t root = 0;
    NodeId holder = kNoNode;
    int depth = 0;
    std::string_view attribute = {};  // The holder's, in which it is.
    NodeId begin = 0, initializers_end = 0, first_op = 0, end = 0;
    absl::flat_hash_map<std::string_view, Value> values = {};
    std::vector<Value> outputs = {};

    const auto& body() const { return graph != nullptr ? graph->node() : function->node(); }
  };

  /// Errors: kDuplicateName, kDanglingInput, kMalformed, kTooLarge. Cycles are for TopologicalOrder to find.
  static absl::StatusOr<IndexedModel> Create(const Model& model) {
    if (!model.has_graph() || (model.opset_import().empty() && model.ir_version() >= 3)) {
      return detail::GraphFailure(GraphError::kMalformed, "the model lacks its ",
                                  model.has_graph() ? "opset_import" : "graph", "; is it truncated?");
    }
    IndexedModel index;
    index.model_ = &model;
    index.nodes_.push_back({.name = "(absent)"});
    index.scopes_.push_back({.graph = &model.graph()});
    for (const FunctionProto& function : model.functions()) {
      index.scopes_.push_back({.function = &function, .root = static_cast<std::uint32_t>(index.scopes_.size())});
    }
    absl::Status status;
    for (std::uint32_t s = 0; status.ok() && s < index.scopes_.size(); ++s) status = index.DefineValues(s);
    for (std::uint32_t s = 0; status.ok() && s < index.scopes_.size(); ++s) status = index.ResolveNames(s);
    if (!status.ok()) return status;
    index.AddCaptures();
    index.AddResults();
    return index;
  }

  const Model& model() const { return *model_; }
  const std::vector<Node>& nodes() const { return nodes_; }
  const std::vector<Scope>& scopes() const { return scopes_; }

  /// The last node, which reads what every subgraph and function returns.
  NodeId results() const { return nodes_.size() - 1; }

  /// Without trailing absent inputs.
  absl::Span<const Value> inputs(NodeId node) const {
    return {inputs_.data() + nodes_[node].first_input, nodes_[node].input_count};
  }

  /// Its inputs, then a value for each time that its subgraphs read or return one from outside, in a fixed order.
  absl::Span<const Value> operands(NodeId node) const {
    return {inputs_.data() + nodes_[node].first_input, nodes_[node].input_count + nodes_[node].capture_count};
  }

  /// Requires: `scope` is a subgraph.
  std::uint32_t parent(std::uint32_t scope) const { return nodes_[scopes_[scope].holder].scope; }

  /// Whether a node of `scope` that reads `value` takes it from a graph around it.
  bool IsCaptured(std::uint32_t scope, Value value) const {
    return value.node != kAbsent && nodes_[value.node].scope != scope;
  }

  /// The scopes of the subgraphs of `node`, in the order of their attributes' names.
  std::vector<std::uint32_t> InnerScopes(NodeId node) const {
    std::vector<std::uint32_t> inner(nodes_[node].inner_end - nodes_[node].inner_begin);
    std::iota(inner.begin(), inner.end(), nodes_[node].inner_begin);
    std::ranges::stable_sort(inner, {}, [&](std::uint32_t scope) { return scopes_[scope].attribute; });
    return inner;
  }

  /// Calls `visit` with the name of each value that the node defines.
  template <class Visit>
  void ForEachOutput(NodeId node, Visit visit) const {
    if (nodes_[node].proto == nullptr) return visit(nodes_[node].name);
    for (const std::string& output : nodes_[node].proto->output()) {
      if (!output.empty()) visit(output);
    }
  }

  std::string_view NameOf(Value value) const {
    const Node& node = nodes_[value.node];
    return node.proto != nullptr ? std::string_view(node.proto->output(value.port)) : node.name;
  }

  /// Looks in `scope` and then in the scopes around it.
  std::optional<Value> Lookup(std::uint32_t scope, std::string_view name) const {
    for (;; scope = parent(scope)) {
      const auto found = scopes_[scope].values.find(name);
      if (found != scopes_[scope].values.end()) return found->second;
      if (scopes_[scope].holder == kNoNode) return std::nullopt;
    }
  }

 private:
  absl::Status Define(std::uint32_t scope, std::string_view name, Value value) {
    if (name.empty() || scopes_[scope].values.emplace(name, value).second) return absl::OkStatus();
    return detail::GraphFailure(GraphError::kDuplicateName, "duplicate name: two values are called '", name, "'");
  }

  absl::Status AddSource(const Node& node) {
    nodes_.push_back(node);
    return Define(node.scope, node.name, {static_cast<NodeId>(nodes_.size() - 1), 0});
  }

  absl::Status DefineSources(std::uint32_t scope) {
    absl::Status status;
    if (const FunctionProto* function = scopes_[scope].function) {
      for (const std::string& name : function->input()) status.Update(AddSource({name, scope}));
      return status;
    }
    const GraphProto& graph = *scopes_[scope].graph;
    for (const auto& tensor : graph.initializer()) {
      status.Update(AddSource({tensor.name(), scope, nullptr, &tensor, tensor.name().empty()}));
    }
    scopes_[scope].initializers_end = nodes_.size();
    for (const auto& tensor : graph.sparse_initializer()) status.Update(AddSource({tensor.values().name(), scope}));
    for (const auto& input : graph.input()) {
      const auto found = scopes_[scope].values.find(input.name());
      if (found == scopes_[scope].values.end() || std::exchange(nodes_[found->second.node].overridable, true)) {
        status.Update(AddSource({input.name(), scope, nullptr, nullptr, /*overridable=*/true}));
      }
    }
    return status;
  }

  absl::Status DefineValues(std::uint32_t scope) {
    if (scopes_[scope].depth > kMaxDepth) {
      return detail::GraphFailure(GraphError::kTooLarge, "subgraphs nest more than ", kMaxDepth, " deep");
    }
    const auto& body = scopes_[scope].body();
    scopes_[scope].begin = nodes_.size();
    scopes_[scope].values.reserve(body.size());
    absl::Status status = DefineSources(scope);
    scopes_[scope].first_op = nodes_.size();
    for (const NodeProto& proto : body) {
      const auto node = static_cast<NodeId>(nodes_.size());
      nodes_.push_back({proto.name(), scope, &proto});
      for (int port = 0; port < proto.output_size(); ++port) {
        if (nodes_[node].name.empty()) nodes_[node].name = proto.output(port);
        status.Update(Define(scope, proto.output(port), {node, static_cast<std::uint32_t>(port)}));
      }
      AddInnerScopes(node);
    }
    scopes_[scope].end = nodes_.size();
    return status;
  }

  void AddInnerScopes(NodeId id) {
    Node& node = nodes_[id];
    node.inner_begin = scopes_.size();
    for (const auto& attribute : node.proto->attribute()) {
      constexpr int kGraph = 5, kGraphs = 10;
      const int type = attribute.type();
      node.is_given_graph |= !attribute.ref_attr_name().empty() && (type == kGraph || type == kGraphs);
      const auto add = [&](const GraphProto& graph) {
        scopes_.push_back(
            {&graph, nullptr, scopes_[node.scope].root, id, scopes_[node.scope].depth + 1, attribute.name()});
      };
      if (attribute.has_g()) add(attribute.g());
      for (const GraphProto& graph : attribute.graphs()) add(graph);
    }
    node.inner_end = scopes_.size();
  }

  absl::Status ResolveNames(std::uint32_t scope) {
    absl::Status status;
    const auto resolve = [&](std::string_view reader, std::string_view name) {
      const std::optional<Value> value = name.empty() ? Value{kAbsent, 0} : Lookup(scope, name);
      if (!value && status.ok()) {
        status = detail::GraphFailure(GraphError::kDanglingInput, "'", reader, "' has a dangling input: '", name,
                                      "' names no value");
      }
      return value.value_or(Value{});
    };
    Scope& in = scopes_[scope];
    for (int i = 0; i < in.body().size(); ++i) {
      Node& node = nodes_[in.first_op + i];
      node.first_input = inputs_.size();
      for (const std::string& name : node.proto->input()) {
        inputs_.push_back(resolve(node.name, name));
        if (!name.empty()) node.input_count = inputs_.size() - node.first_input;
      }
    }
    if (in.graph != nullptr) {
      for (const auto& output : in.graph->output()) in.outputs.push_back(resolve(in.graph->name(), output.name()));
    } else {
      for (const std::string& name : in.function->output()) in.outputs.push_back(resolve(in.function->name(), name));
    }
    return status;
  }

  /// Goes from the last node to the first, so that an inner holder is done before the one around it.
  void AddCaptures() {
    std::vector<Value> all;
    for (NodeId id = nodes_.size(); id-- > 0;) {
      Node& holder = nodes_[id];
      if (holder.inner_begin == holder.inner_end) continue;
      all.assign(inputs(id).begin(), inputs(id).end());
      for (const std::uint32_t scope : InnerScopes(id)) {
        const auto captured = [&](Value value) { return IsCaptured(scope, value); };
        for (NodeId node = scopes_[scope].first_op; node < scopes_[scope].end; ++node) {
          std::ranges::copy_if(operands(node), std::back_inserter(all), captured);
        }
        std::ranges::copy_if(scopes_[scope].outputs, std::back_inserter(all), captured);
      }
      holder.first_input = inputs_.size();
      holder.capture_count = all.size() - holder.input_count;
      inputs_.insert(inputs_.end(), all.begin(), all.end());
    }
  }

  void AddResults() {
    const std::size_t first = inputs_.size();
    for (std::size_t s = 1; s < scopes_.size(); ++s) {
      inputs_.insert(inputs_.end(), scopes_[s].outputs.begin(), scopes_[s].outputs.end());
    }
    nodes_.push_back({.name = "(results)", .first_input = first, .input_count = inputs_.size() - first});
  }

  const Model* model_ = nullptr;
  std::vector<Node> nodes_;
  std::vector<Scope> scopes_;
  std::vector<Value> inputs_;
};

}  // namespace xjit::detail::onnx
