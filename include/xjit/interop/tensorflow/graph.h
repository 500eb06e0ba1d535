// A GraphDef as an xjit::Graph: an index that resolves its names to numbers, and borrows everything else.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/hash/hash.h>
#include <absl/status/statusor.h>
#include <absl/types/span.h>
#include <xjit/core/detail/text.h>
#include <xjit/graph/detail/id_table.h>
#include <xjit/graph/graph.h>
#include <xjit/interop/tensorflow/marks.h>
#include <xjit/interop/tensorflow/messages.h>
#include <xjit/interop/tensorflow/ops.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

namespace xjit::detail::tf {

/// Scope 0 is the graph itself, so node i is `graph.node(i)`. Scope f + 1 is library function f. No edge crosses
/// scopes.
template <GraphDefMessage GraphDef>
class IndexedGraph {
 public:
  using NodeDef = std::remove_cvref_t<decltype(std::declval<GraphDef>().node(0))>;
  using FunctionDef = std::remove_cvref_t<decltype(std::declval<GraphDef>().library().function(0))>;

  /// The body's nodes come first, then one node for each parameter, then one for each result.
  struct Scope {
    const FunctionDef* function;
    NodeId begin, parameters, results, end;
    IdTable names;  // Of nodes and parameters, which may share a name.
    absl::flat_hash_map<std::string_view, std::uint32_t> result_ports = {};
  };

  /// Errors: kDuplicateName, kDanglingInput, kMalformed. Cycles are for TopologicalOrder to find.
  static absl::StatusOr<IndexedGraph> Create(const GraphDef& graph) {
    IndexedGraph index;
    index.graph_ = &graph;
    index.ops_ = {{"parameter", OpKind::kParameter, kStateful | kNoStore},
                  {"result", OpKind::kResult, kStateful | kNoStore}};
    absl::Status status = index.LayOutScopes();
    for (std::uint32_t scope = 0; status.ok() && scope < index.scopes_.size(); ++scope) status = index.AddScope(scope);
    if (!status.ok()) return status;
    // Ends the last node's inputs.
    index.nodes_.emplace_back(nullptr, 0, 0, index.data_.size(), index.control_.size(), 0);
    return index;
  }

  const GraphDef& graph_def() const { return *graph_; }
  NodeId size() const { return scopes_.back().end; }
  const std::vector<Scope>& scopes() const { return scopes_; }
  const std::vector<Op>& ops() const { return ops_; }

  /// Null for a parameter or a result.
  const NodeDef* def(NodeId node) const { return nodes_[node].def; }
  std::uint32_t op_index(NodeId node) const { return nodes_[node].op; }
  const Op& op(NodeId node) const { return ops_[nodes_[node].op]; }
  std::uint32_t scope(NodeId node) const { return nodes_[node].scope; }
  bool Has(NodeId node, int marks) const { return (nodes_[node].marks & marks) != 0; }
  /// Whether its op or an attribute names a function.
  bool IsCaller(NodeId node) const { return Has(node, kNamesFunction) || op(node).function != 0; }
  absl::Span<const Value> inputs(NodeId node) const {
    return {data_.data() + nodes_[node].data, nodes_[node + 1].data - nodes_[node].data};
  }
  absl::Span<const NodeId> control_inputs(NodeId node) const {
    return {control_.data() + nodes_[node].control, nodes_[node + 1].control - nodes_[node].control};
  }

  std::string_view local_name(NodeId node) const {
    if (def(node) != nullptr) return def(node)->name();
    const Scope& in = scopes_[scope(node)];
    const auto& signature = in.function->signature();
    return node < in.results ? signature.input_arg(node - in.parameters).name()
                             : signature.output_arg(node - in.results).name();
  }

  /// "node", or "node@function".
  std::string name(NodeId node) const { return Qualified(local_name(node), scope(node)); }
  std::string Qualified(std::string_view local, std::uint32_t in) const {
    return in == 0 ? std::string(local) : detail::Cat(local, "@", function_name(in));
  }
  /// Empty for scope 0.
  std::string function_name(std::uint32_t in) const {
    return in == 0 ? "" : std::string(scopes_[in].function->signature().name());
  }

  /// The node, or else the parameter, of that name; or kNoNode.
  NodeId Find(std::uint32_t in, std::string_view wanted) const {
    const NodeId node = Find(in, wanted, /*parameter=*/false);
    return node != kNoNode || in == 0 ? node : Find(in, wanted, /*parameter=*/true);
  }

  /// The scope of a library function, or 0.
  std::uint32_t FindFunction(std::string_view wanted) const {
    const auto found = functions_.find(wanted);
    return found == functions_.end() ? 0 : found->second;
  }

 private:
  static constexpr std::uint32_t kParameterOp = 0, kResultOp = 1;
  static constexpr std::uint32_t kFirstNamedPort = 1U << 31;

  struct Node {
    Node(const NodeDef* d, std::uint32_t o, std::uint32_t s, std::size_t first_data, std::size_t first_control, int m)
        : def(d), op(o), scope(s), data(first_data), control(first_control), marks(m) {}
    const NodeDef* def;
    std::uint32_t op, scope, data, control;
    std::uint16_t marks;
  };

  /// An input that names a node further down the file.
  struct Pending {
    NodeId reader;
    std::string_view text;
    std::size_t slot;
  };

  static std::size_t HashName(std::string_view text) { return absl::Hash<std::string_view>{}(text); }

  NodeId Find(std::uint32_t in, std::string_view wanted, bool parameter) const {
    return scopes_[in].names.Find(HashName(wanted), [&](NodeId node) {
      return (def(node) == nullptr) == parameter && local_name(node) == wanted;
    });
  }

  absl::Status LayOutScopes() {
    std::size_t end = graph_->node_size();
    scopes_.push_back({nullptr, 0, NodeId(end), NodeId(end), NodeId(end), IdTable(end)});
    for (int f = 0; f < graph_->library().function_size(); ++f) {
      const FunctionDef& function = graph_->library().function(f);
      const auto& signature = function.signature();
      const std::size_t begin = end, parameters = begin + function.node_def_size();
      const std::size_t results = parameters + signature.input_arg_size();
      end = results + signature.output_arg_size();
      if (end > kMaxNodes) return detail::GraphFailure(GraphError::kTooLarge, "more than ", kMaxNodes, " nodes");
      if (!functions_.emplace(signature.name(), scopes_.size()).second) {
        return detail::GraphFailure(GraphError::kDuplicateName, "duplicate name: two functions are called '",
                                    signature.name(), "'");
      }
      scopes_.push_back(
          {&function, NodeId(begin), NodeId(parameters), NodeId(results), NodeId(end), IdTable(results - begin)});
      for (int port = 0; port < signature.output_arg_size(); ++port) {
        scopes_.back().result_ports.emplace(signature.output_arg(port).name(), port);
      }
    }
    nodes_.reserve(end + 1);
    data_.reserve(2 * end);
    return absl::OkStatus();
  }

  std::uint32_t InternOp(std::string_view text) {
    const auto next = static_cast<std::uint32_t>(ops_.size());
    const std::uint32_t found =
        op_names_.FindOrAdd(HashName(text), next, [&](NodeId i) { return ops_[i].name == text; });
    if (found != next) return found;
    const std::uint32_t function = FindFunction(text);
    ops_.push_back(function == 0 ? Op::Named(text)
                                 : Op{.name = text, .kind = OpKind::kCall, .flags = 0, .function = function});
    return next;
  }

  absl::Status AddName(NodeId node, std::size_t hash) {
    if (const std::string_view own = local_name(node); own.starts_with('^') || own.find(':') != own.npos) {
      return detail::GraphFailure(GraphError::kMalformed, "the name '", name(node),
                                  "' starts with '^' or holds ':', so no input could name it");
    }
    const NodeId holder = scopes_[scope(node)].names.FindOrAdd(hash, node, [&](NodeId other) {
      return (def(other) == nullptr) == (def(node) == nullptr) && local_name(other) == local_name(node);
    });
    if (holder == node) return absl::OkStatus();
    return detail::GraphFailure(GraphError::kDuplicateName, "duplicate name: two nodes are called '", name(node), "'");
  }

  /// Reads each node once, while it is in the cache; only inputs that point ahead are looked at again.
  absl::Status AddScope(std::uint32_t in) {
    const Scope& where = scopes_[in];
    const auto& body = in == 0 ? graph_->node() : where.function->node_def();
    std::vector<Pending> pending;
    const auto add_input = [&](NodeId reader, std::string_view text) {
      const bool control = text.starts_with('^');
      const Pending input{reader, text, control ? control_.size() : data_.size()};
      if (control) {
        control_.push_back(kNoNode);
      } else {
        data_.push_back({});
      }
      if (!Resolve(input)) pending.push_back(input);
    };

    constexpr int kAhead = 8;  // The name table's slot is fetched this many nodes before it is needed.
    std::array<std::size_t, kAhead> hashes = {};
    for (int i = -kAhead; i < body.size(); ++i) {
      std::size_t& slot = hashes[(i + kAhead) % kAhead];
      const std::size_t hash = slot;
      if (i + kAhead < body.size()) where.names.Prefetch(slot = HashName(body[i + kAhead].name()));
      if (i < 0) continue;
      const NodeDef& node = body[i];
      if (node.name().empty() || node.op().empty()) {
        return detail::GraphFailure(GraphError::kMalformed, "node number ", i, " ('", Qualified(node.name(), in),
                                    "') lacks a name or an op");
      }
      nodes_.emplace_back(&node, InternOp(node.op()), in, data_.size(), control_.size(), tf::MarksOf(node));
      if (absl::Status status = AddName(where.begin + i, hash); !status.ok()) return status;
      for (const std::string& input : node.input()) add_input(where.begin + i, input);
    }
    for (NodeId node = where.parameters; node < where.results; ++node) {
      nodes_.emplace_back(nullptr, kParameterOp, in, data_.size(), control_.size(), 0);
      if (absl::Status status = AddName(node, HashName(local_name(node))); !status.ok()) return status;
    }
    for (NodeId node = where.results; node < where.end; ++node) {
      nodes_.emplace_back(nullptr, kResultOp, in, data_.size(), control_.size(), 0);
      const auto returned = where.function->ret().find(std::string(local_name(node)));
      if (returned != where.function->ret().end()) add_input(node, returned->second);
    }
    for (const Pending& input : pending) {
      if (Resolve(input)) continue;
      return detail::GraphFailure(GraphError::kDanglingInput, "'", name(input.reader), "' has a dangling input: '",
                                  input.text, "' names no node or output");
    }
    return absl::OkStatus();
  }

  bool Resolve(const Pending& input) {
    const std::uint32_t in = scope(input.reader);
    if (input.text.starts_with('^')) {
      const bool complete = nodes_.size() == scopes_[in].end;  // Until then, a node may yet shadow a parameter.
      control_[input.slot] = complete ? Find(in, input.text.substr(1)) : Find(in, input.text.substr(1), false);
      return control_[input.slot] != kNoNode;
    }
    data_[input.slot] =
        in == 0 ? ResolveInGraph(input.reader, input.text) : ResolveInFunction(input.reader, input.text);
    return data_[input.slot].node != kNoNode;
  }

  /// "node" or "node:port".
  Value ResolveInGraph(NodeId reader, std::string_view text) const {
    // Graphs are written in the order they were built, so this is the usual case, and it needs no hash.
    if (reader > 0 && def(reader - 1)->name() == text) return {reader - 1, 0};
    const std::string_view node = NodePart(text);
    return {Find(0, node, false), node.size() < text.size() ? *ParsePort(text.substr(node.size() + 1)) : 0};
  }

  /// "parameter", "parameter:index", "node:output" or "node:output:index".
  Value ResolveInFunction(NodeId reader, std::string_view text) {
    const std::size_t colon = text.find(':');
    const std::string_view head = text.substr(0, colon),
                           tail = colon == std::string_view::npos ? "0" : text.substr(colon + 1);
    if (const auto index = ParsePort(tail)) {
      const NodeId parameter = Find(scope(reader), head, true);
      if (parameter == kNoNode) return {};
      const Scope& in = scopes_[scope(reader)];
      const auto& declared = in.function->signature().input_arg(parameter - in.parameters);
      if (!declared.number_attr().empty() || !declared.type_list_attr().empty()) nodes_[reader].marks |= kIrregular;
      return {parameter, *index};
    }
    const NodeId node = Find(scope(reader), head, false);
    if (node == kNoNode) return {};
    const std::string_view output = NodePart(tail);
    const auto index = output.size() < tail.size() ? ParsePort(tail.substr(output.size() + 1)) : std::nullopt;
    if (const auto port = PortOf(node, output, index)) return {node, *port};
    if (!index || !op(node).outputs.empty() || op(node).function != 0) nodes_[node].marks |= kIrregular;
    if (!index) nodes_[reader].marks |= kIrregular;
    return {node, named_ports_.emplace(tail, kFirstNamedPort + named_ports_.size()).first->second};
  }

  std::optional<std::uint32_t> PortOf(NodeId node, std::string_view output, std::optional<std::uint32_t> index) const {
    if (const std::uint32_t function = op(node).function) {
      const auto& ports = scopes_[function].result_ports;
      const auto found = ports.find(output);
      return found != ports.end() && index == 0U ? std::optional(found->second) : std::nullopt;
    }
    std::size_t port = 0;
    for (const Argument& argument : op(node).outputs) {
      const std::optional<std::size_t> length = argument.Length(*def(node));
      if (!length || (port + *length) >= kFirstNamedPort) return std::nullopt;
      if (argument.name == output) {
        const bool one_tensor = index ? *index < *length : argument.length_attr.empty();
        return one_tensor ? std::optional<std::uint32_t>(port + index.value_or(0)) : std::nullopt;
      }
      port += *length;
    }
    return std::nullopt;
  }

  const GraphDef* graph_ = nullptr;
  std::vector<Scope> scopes_;
  absl::flat_hash_map<std::string_view, std::uint32_t> functions_;
  std::vector<Op> ops_;
  IdTable op_names_{64};
  std::vector<Node> nodes_;
  std::vector<Value> data_;
  std::vector<NodeId> control_;
  absl::flat_hash_map<std::string_view, std::uint32_t> named_ports_;  // Stand-ins for ports whose number is unknown.
};

}  // namespace xjit::detail::tf

/// An adapter that converts to its index derives its own traits from these.
template <class GraphDef>
struct xjit::GraphTraits<xjit::detail::tf::IndexedGraph<GraphDef>> {
  using G = detail::tf::IndexedGraph<GraphDef>;
  static std::size_t NodeCount(const G& graph) { return graph.size(); }
  static absl::Span<const Value> Inputs(const G& graph, NodeId node) { return graph.inputs(node); }
  static absl::Span<const NodeId> ControlInputs(const G& graph, NodeId node) { return graph.control_inputs(node); }
  static std::string_view Op(const G& graph, NodeId node) { return graph.op(node).name; }
  static std::string Name(const G& graph, NodeId node) { return graph.name(node); }
  static bool IsBackEdge(const G& graph, NodeId from, NodeId to) {
    return graph.op(to).kind == detail::tf::OpKind::kMerge && graph.op(from).kind == detail::tf::OpKind::kNextIteration;
  }
};
