// A TensorFlow graph, with everything that PlanEncapsulation asks about it.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/status/statusor.h>
#include <xjit/encapsulate.h>
#include <xjit/interop/tensorflow/colocation.h>
#include <xjit/interop/tensorflow/encapsulate/constants.h>
#include <xjit/interop/tensorflow/encapsulate/origins.h>
#include <xjit/interop/tensorflow/keeps.h>
#include <xjit/interop/tensorflow/saved_model.h>

#include <algorithm>
#include <cstddef>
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
                            std::ranges::none_of(op.inputs, &Argument::handle) && !op.name.starts_with("TensorArray") &&
                            !op.name.starts_with("Stack");
  return makes_handle || op.name.starts_with("Placeholder") || op.name == kMarkerOp || op.name == "LoopCond" ||
         op.name == "_Arg" || op.name == "_Retval";
}

/// As a graph, it has only the nodes outside functions.
template <class GraphDef>
class ClusteredGraph {
 public:
  static absl::StatusOr<ClusteredGraph> Create(const GraphDef& graph_def, const std::vector<std::string>& keep,
                                               const std::vector<Reference>& references) {
    auto index = IndexedGraph<GraphDef>::Create(graph_def);
    if (!index.ok()) return index.status();
    ClusteredGraph graph(*std::move(index));
    const absl::Status status =
        detail::FirstError({graph.ReadNodes(), graph.ReadColocation(), graph.Keep(keep, references)});
    if (!status.ok()) return status;
    return graph;
  }

  const IndexedGraph<GraphDef>& index() const { return index_; }
  operator const IndexedGraph<GraphDef>&() const { return index_; }  // For the traits that it inherits.
  NodeId size() const { return index_.scopes()[0].end; }
  bool kept(NodeId node) const { return kept_[node]; }
  NodeId VariableOf(Value value) const { return origins_.VariableOf(value); }
  /// Each node with a node that its `_class` names, by the former.
  const std::vector<std::pair<NodeId, NodeId>>& colocated() const { return colocated_; }

  std::optional<DeviceName> DeviceOf(NodeId node) const {
    if (!index_.Has(node, kPlaced)) return std::nullopt;
    const DeviceName& device = devices_.find(index_.def(node)->device())->second;
    return device == DeviceName{} ? std::nullopt : std::optional(device);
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
      : index_(std::move(index)), origins_(index_), constants_(index_), clusters_(size()), kept_(size()) {}

  absl::Status ReadNodes() {
    std::vector<bool> stays_outside;  // By op.
    for (const Op& op : index_.ops()) stays_outside.push_back(StaysOutside(op));
    for (NodeId node = 0; node < size(); ++node) {
      const auto& def = *index_.def(node);
      if (index_.Has(node, kPlaced) && !devices_.contains(def.device())) {
        absl::StatusOr<DeviceName> device = DeviceName::Parse(def.device());
        if (!device.ok()) return xjit::WithContext(device.status(), "the device of '" + index_.name(node) + "'");
        devices_.emplace(def.device(), *std::move(device));
      }
      if (!index_.Has(node, kClustered) || stays_outside[index_.op_index(node)]) continue;
      for (const std::string_view key : kClusterAttrs) {
        const auto* attr = clusters_[node].empty() ? tf::FindAttr(def, key) : nullptr;
        if (attr == nullptr) continue;
        if (attr->value_case() != attr->kS) {
          return detail::GraphFailure(GraphError::kMalformed, "the attribute ", key, " of '", def.name(),
                                      "' is not a string");
        }
        clusters_[node] = attr->s();
      }
    }
    return absl::OkStatus();
  }

  absl::Status ReadColocation() {
    for (const Colocation::Entry& entry : Colocation::EntriesOf(index_)) {
      if (entry.node >= size() || !entry.text.starts_with(kColocationPrefix)) continue;
      if (entry.target == kNoNode) {
        return detail::GraphFailure(GraphError::kDanglingInput, "'", index_.name(entry.node), "' is colocated with '",
                                    entry.text.substr(kColocationPrefix.size()), "', but no node has that name");
      }
      colocated_.emplace_back(entry.node, entry.target);
    }
    return absl::OkStatus();
  }

  absl::Status Keep(const std::vector<std::string>& names, const std::vector<Reference>& references) {
    const absl::StatusOr<std::vector<NodeId>> kept = tf::NodesToKeep(index_, names);
    if (!kept.ok()) return kept.status();
    for (const NodeId node : *kept) {
      if (node < size()) kept_[node] = true;  // Function bodies do not change.
    }
    for (const Reference& reference : references) {
      const NodeId node = reference.function.empty() ? index_.Find(0, NodePart(reference.name)) : kNoNode;
      if (node == kNoNode) continue;
      kept_[node] = true;
      if (reference.fed) clusters_[node] = {};  // Nothing inside a launch can be fed.
    }
    return absl::OkStatus();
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
    const EncapsulationRules rules{
        .cluster = [this](NodeId node) { return clusters_[node]; },
        .device = [this](NodeId node) { return DeviceOf(node); },
        .variable = [this](Value value) { return VariableOf(value); },
        .needs_constant = [this](NodeId node, std::size_t input) { return constants_.Needed(index_, node, input); },
        .reads_only_shape = [this](NodeId node,
                                   std::size_t input) { return constants_.ReadsOnlyShape(index_, node, input); },
        .control_flow = [this](NodeId node) { return origins_.ControlFlowOf(index_, node); },
        .colocated = colocated_,
        .fetched = *std::move(fetched),
        .soft_placement = soft_placement,
        .order = ExecutionOrder::kDataflow,
    };
    return xjit::PlanEncapsulation(*this, rules);
  }

  IndexedGraph<GraphDef> index_;
  Origins<GraphDef> origins_;
  ConstantInputs<GraphDef> constants_;
  std::vector<std::string_view> clusters_;  // By node.
  std::vector<bool> kept_;
  std::vector<std::pair<NodeId, NodeId>> colocated_;
  absl::flat_hash_map<std::string_view, DeviceName> devices_;  // By spelling.
};

}  // namespace xjit::detail::tf

template <class GraphDef>
struct xjit::GraphTraits<xjit::detail::tf::ClusteredGraph<GraphDef>> : GraphTraits<detail::tf::IndexedGraph<GraphDef>> {
  using G = detail::tf::ClusteredGraph<GraphDef>;
  static std::size_t NodeCount(const G& g) { return g.size(); }
  static std::string_view Name(const G& g, NodeId node) { return g.index().local_name(node); }
};
