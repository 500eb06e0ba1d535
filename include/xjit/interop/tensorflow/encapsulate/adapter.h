// A TensorFlow graph, with everything that clustering and encapsulation ask about it.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/node_hash_set.h>
#include <absl/status/statusor.h>
#include <xjit/encapsulate.h>
#include <xjit/interop/tensorflow/colocation.h>
#include <xjit/interop/tensorflow/encapsulate/compilability.h>
#include <xjit/interop/tensorflow/encapsulate/constants.h>
#include <xjit/interop/tensorflow/encapsulate/eligibility.h>
#include <xjit/interop/tensorflow/encapsulate/origins.h>
#include <xjit/interop/tensorflow/encapsulate/sealed_functions.h>
#include <xjit/interop/tensorflow/keeps.h>
#include <xjit/interop/tensorflow/saved_model.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace xjit::detail::tf {

inline constexpr std::string_view kMarkerOp = "XlaClusterOutput";

/// Whether nodes of this op stay outside whatever cluster they name: they are fed, or make a handle that must outlive
/// the launch, or only mark something for the executor. XLA keeps tensor arrays and stacks for itself.
inline bool StaysOutside(const Op& op) {
  const bool makes_handle = std::ranges::any_of(op.outputs, &Argument::handle) &&
                            std::ranges::none_of(op.inputs, &Argument::handle) && !IsArrayOrStack(op);
  return makes_handle || op.name.starts_with("Placeholder") || op.name == kMarkerOp || op.name == "_Arg" ||
         op.name == "_Retval" || op.kind == OpKind::kParameter || op.kind == OpKind::kResult;
}

/// The graph and its function bodies are one graph, as no edge joins them. In a function, a cluster's name is
/// "name@function".
template <class GraphDef>
class ClusteredGraph {
 public:
  static absl::StatusOr<ClusteredGraph> Create(const GraphDef& graph_def, const std::vector<std::string>& keep,
                                               const std::vector<Reference>& references) {
    auto index = IndexedGraph<GraphDef>::Create(graph_def);
    if (!index.ok()) return index.status();
    ClusteredGraph graph(*std::move(index));
    if (absl::Status status = graph.ReadDevices(); !status.ok()) return status;
    graph.Seal();
    const absl::Status status =
        detail::FirstError({graph.ReadMarks(), graph.ReadColocation(), graph.Keep(keep, references)});
    if (!status.ok()) return status;
    return graph;
  }

  const IndexedGraph<GraphDef>& index() const { return index_; }
  operator const IndexedGraph<GraphDef>&() const { return index_; }  // For the traits that it inherits.
  NodeId size() const { return index_.size(); }
  Compilability<GraphDef>& xla() { return xla_; }
  const SealedFunctions& sealed() const { return sealed_; }
  bool IsSealed(NodeId node) const { return sealed_.Contains(index_.scope(node)); }
  /// Whether its name must go on naming its outputs. Never in a function.
  bool kept(NodeId node) const { return kept_[node]; }
  NodeId VariableOf(Value value) const { return origins_.VariableOf(value); }
  /// Each node with a node that its `_class` names, by the former.
  const std::vector<std::pair<NodeId, NodeId>>& colocated() const { return colocated_; }

  std::optional<DeviceName> DeviceOf(NodeId node) const {
    if (!index_.Has(node, kPlaced)) return std::nullopt;
    const DeviceName& device = devices_.find(index_.def(node)->device())->second;
    return device == DeviceName{} ? std::nullopt : std::optional(device);
  }

  /// Why only a mark can put it in a cluster, or nothing.
  std::string_view ObstacleTo(NodeId node) {
    if (named_[node]) return "the model feeds it or refers to it by name";
    return tf::ObstacleTo(index_, xla_, origins_, node, DeviceOf(node));
  }

  /// Makes a cluster of nodes that are in none. Its name is "cluster_N", for the lowest free N from `number` on.
  void AddCluster(absl::Span<const NodeId> members, std::size_t& number) {
    const std::uint32_t scope = index_.scope(members.front());
    std::string name;
    do name = absl::StrCat("cluster_", number++);
    while (index_.Find(scope, name) != kNoNode || names_.contains(index_.Qualified(name, scope)));
    const std::string_view own = *names_.insert(index_.Qualified(name, scope)).first;
    for (const NodeId member : members) clusters_[member] = own;
  }

  /// The name of the launch node, without that of its function.
  std::string_view LocalName(const LaunchNode<DeviceName>& launch) const {
    const auto* function = index_.scopes()[index_.scope(launch.body.front())].function;
    const std::size_t suffix = function == nullptr ? 0 : function->signature().name().size() + 1;
    return std::string_view(launch.name).substr(0, launch.name.size() - suffix);
  }

  /// Borrows this graph.
  auto Rules() const {
    return EncapsulationRules{
        .cluster = [this](NodeId node) { return clusters_[node]; },
        .device = [this](NodeId node) { return DeviceOf(node); },
        .variable = [this](Value value) { return VariableOf(value); },
        .needs_constant = [this](NodeId node, std::size_t input) { return constants_.Needed(index_, node, input); },
        .reads_only_shape = [this](NodeId node,
                                   std::size_t input) { return constants_.ReadsOnlyShape(index_, node, input); },
        .control_flow = [this](NodeId node) { return origins_.ControlFlowOf(index_, node); },
        .effect = [this](NodeId node) { return effects_[index_.op_index(node)]; },
        .colocated = colocated_,
        .order = ExecutionOrder::kDataflow,
        .whole_control_flow = true,
    };
  }

  /// XlaLaunch cannot make a constant of a variable. So a read whose value XLA needs moves out of its cluster, which
  /// then takes that value as a constant. A read that follows another member stays, as it would wait for the launch.
  absl::StatusOr<EncapsulationPlan<>> Plan(bool soft_placement) {
    absl::StatusOr<EncapsulationPlan<>> plan = PlanAsItIs(soft_placement);
    if (!plan.ok()) return plan;
    bool moved = false;
    for (const LaunchNode<DeviceName>& launch : plan->launches()) {
      if (std::ranges::count(launch.input_kinds, InputKind::kConstantResource) == 0) continue;
      for (const NodeId member : launch.body) {
        const auto inputs = index_.inputs(member);
        bool leaves = plan->IsConstant(member) && !inputs.empty() && VariableOf(inputs[0]) != kNoNode &&
                      !constants_.ReadsOnlyShape(index_, member, 0);
        detail::ForEachPredecessor(index_, member, [&](NodeId input) { leaves &= clusters_[input] != launch.name; });
        if (leaves) clusters_[member] = {};
        moved |= leaves;
      }
    }
    if (!moved) return plan;
    return PlanAsItIs(soft_placement);
  }

 private:
  explicit ClusteredGraph(IndexedGraph<GraphDef> index)
      : index_(std::move(index)),
        origins_(index_),
        constants_(index_),
        xla_(index_),
        clusters_(size()),
        kept_(size()),
        named_(size()) {
    for (const Op& op : index_.ops()) effects_.push_back(tf::EffectOf(op));
  }

  absl::Status ReadDevices() {
    for (NodeId node = 0; node < size(); ++node) {
      if (!index_.Has(node, kPlaced) || devices_.contains(index_.def(node)->device())) continue;
      absl::StatusOr<DeviceName> device = DeviceName::Parse(index_.def(node)->device());
      if (!device.ok()) return xjit::WithContext(device.status(), "the device of '" + index_.name(node) + "'");
      devices_.emplace(index_.def(node)->device(), *std::move(device));
    }
    return absl::OkStatus();
  }

  void Seal() {
    sealed_ =
        SealedFunctions(index_, [&](NodeId call) { return index_.Has(call, kClustered) || ObstacleTo(call).empty(); });
  }

  absl::Status ReadMarks() {
    std::vector<bool> stays_outside;  // By op.
    for (const Op& op : index_.ops()) stays_outside.push_back(StaysOutside(op));
    std::vector<NodeId> switches;
    for (NodeId node = 0; node < size(); ++node) {
      if (!index_.Has(node, kClustered) || stays_outside[index_.op_index(node)] || IsSealed(node)) continue;
      if (index_.op(node).kind == OpKind::kSwitch && index_.inputs(node).size() >= 2) switches.push_back(node);
      for (const std::string_view key : kClusterAttrs) {
        const auto* attr = clusters_[node].empty() ? tf::FindAttr(*index_.def(node), key) : nullptr;
        if (attr == nullptr) continue;
        if (attr->value_case() != attr->kS) {
          return detail::GraphFailure(GraphError::kMalformed, "the attribute ", key, " of '", index_.name(node),
                                      "' is not a string");
        }
        const std::string_view name = clusters_[node] = attr->s();
        if (name.starts_with("cluster_") || (index_.scope(node) != 0 && !name.empty())) {
          clusters_[node] = *names_.insert(index_.Qualified(name, index_.scope(node))).first;
        }
      }
    }
    LeaveOutLoopConditions(switches);
    return absl::OkStatus();
  }

  /// A LoopCond stays with its loop's Switches.
  void LeaveOutLoopConditions(const std::vector<NodeId>& switches) {
    std::vector<bool> with_switch(size());
    for (const NodeId node : switches) {
      const NodeId predicate = index_.inputs(node)[1].node;
      if (clusters_[predicate] == clusters_[node]) with_switch[predicate] = true;
    }
    for (NodeId node = 0; node < size(); ++node) {
      if (!with_switch[node] && index_.op(node).name == "LoopCond") clusters_[node] = {};
    }
  }

  absl::Status ReadColocation() {
    for (const Colocation::Entry& entry : Colocation::EntriesOf(index_)) {
      if (!entry.text.starts_with(kColocationPrefix) || IsSealed(entry.node)) continue;
      if (entry.target != kNoNode) {
        colocated_.emplace_back(entry.node, entry.target);
      } else if (index_.scope(entry.node) ==
                 0) {  // A function's nodes often name those of the graph that it came from.
        return detail::GraphFailure(GraphError::kDanglingInput, "'", index_.name(entry.node), "' is colocated with '",
                                    entry.text.substr(kColocationPrefix.size()), "', but no node has that name");
      }
    }
    return absl::OkStatus();
  }

  absl::Status Keep(const std::vector<std::string>& names, const std::vector<Reference>& references) {
    const absl::StatusOr<std::vector<NodeId>> kept = tf::NodesToKeep(index_, names);
    if (!kept.ok()) return kept.status();
    const auto keep = [&](NodeId node, bool outside) {
      kept_[node] = index_.scope(node) == 0;
      if (!outside && kept_[node]) return;
      named_[node] = true;
      clusters_[node] = {};
    };
    for (const NodeId node : *kept) {
      if (!names.empty() || !IsPivotInCluster(node)) keep(node, /*outside=*/false);
    }
    for (const Reference& reference : references) {
      const std::uint32_t scope = index_.FindFunction(reference.function);
      const NodeId node =
          scope != 0 || reference.function.empty() ? index_.Find(scope, NodePart(reference.name)) : kNoNode;
      if (node == kNoNode) continue;
      keep(node, /*outside=*/reference.fed);  // Nothing inside a launch can be fed.
      if (!reference.fetched) named_[node] = true;
    }
    return absl::OkStatus();
  }

  /// `tf.cond` leaves an unread Identity on each side of a Switch, which a launch could not give.
  bool IsPivotInCluster(NodeId node) const {
    if (clusters_[node].empty() || index_.op(node).name != "Identity" || index_.inputs(node).empty()) return false;
    const NodeId from = index_.inputs(node)[0].node;
    return index_.op(from).kind == OpKind::kSwitch && clusters_[from] == clusters_[node];
  }

  absl::StatusOr<std::vector<Value>> OutputsOfKeptMembers() const {
    // A count is a few bytes of the file, and each output costs memory.
    const std::size_t limit = std::size_t{size()} + (1 << 18);
    std::vector<Value> outputs;
    for (NodeId node = 0; node < size(); ++node) {
      if (!kept_[node] || clusters_[node].empty()) continue;
      const std::optional<std::size_t> count = tf::OutputCount(index_, node);
      if (!count) {
        return detail::GraphFailure(GraphError::kMalformed, detail::OpAndName(index_, node),
                                    " lacks the attribute that counts its outputs");
      }
      if (*count > limit - outputs.size()) {
        return detail::GraphFailure(GraphError::kTooLarge, "with ", detail::OpAndName(index_, node),
                                    ", the kept members have more than ", limit, " outputs");
      }
      for (std::uint32_t port = 0; port < *count; ++port) outputs.push_back({node, port});
    }
    return outputs;
  }

  absl::StatusOr<EncapsulationPlan<>> PlanAsItIs(bool soft_placement) const {
    absl::StatusOr<std::vector<Value>> fetched = OutputsOfKeptMembers();
    if (!fetched.ok()) return fetched.status();
    auto rules = Rules();
    rules.fetched = *std::move(fetched);
    rules.soft_placement = soft_placement;
    return xjit::PlanEncapsulation(*this, rules);
  }

  IndexedGraph<GraphDef> index_;
  Origins<GraphDef> origins_;
  ConstantInputs<GraphDef> constants_;
  Compilability<GraphDef> xla_;
  SealedFunctions sealed_;
  std::vector<Effect> effects_;             // By op.
  std::vector<std::string_view> clusters_;  // By node.
  absl::node_hash_set<std::string> names_;  // Of the clusters in functions, and of those that AddCluster must avoid.
  std::vector<bool> kept_, named_;
  std::vector<std::pair<NodeId, NodeId>> colocated_;
  absl::flat_hash_map<std::string_view, DeviceName> devices_;  // By spelling.
};

}  // namespace xjit::detail::tf

template <class GraphDef>
struct xjit::GraphTraits<xjit::detail::tf::ClusteredGraph<GraphDef>> : GraphTraits<detail::tf::IndexedGraph<GraphDef>> {
  using G = detail::tf::ClusteredGraph<GraphDef>;
  static std::string_view Name(const G& g, NodeId node) { return g.index().local_name(node); }
};
