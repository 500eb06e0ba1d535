// An ONNX model, with everything that PlanDedup asks about it.
#pragma once

#include <absl/container/flat_hash_set.h>
#include <absl/status/statusor.h>
#include <absl/strings/str_cat.h>
#include <xjit/interop/model_dedup.h>
#include <xjit/interop/onnx/dedup/effects.h>
#include <xjit/interop/onnx/dedup/keeps.h>
#include <xjit/interop/onnx/dedup/node_key.h>
#include <xjit/interop/onnx/dedup/optimizer_hazards.h>
#include <xjit/interop/onnx/dedup/placement.h>
#include <xjit/interop/onnx/dedup/quantization.h>
#include <xjit/interop/onnx/dedup/rewrite.h>
#include <xjit/interop/onnx/graph.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace xjit::detail::onnx {

template <class ModelProto>
class DedupAdapter {
 public:
  using Model = ModelProto;

  static absl::StatusOr<DedupAdapter> Create(const Model& model, const ModelDedupOptions& options) {
    auto index = IndexedModel<Model>::Create(model);
    if (!index.ok()) return index.status();
    auto ops = NodeOps<Model>::Create(*index, options.ops);
    if (!ops.ok()) return ops.status();
    DedupAdapter adapter(*std::move(index), *std::move(ops));
    if (absl::Status status = adapter.FindKeeps(options.keep); !status.ok()) return status;
    return adapter;
  }

  const Model& model() const { return index_.model(); }
  const IndexedModel<Model>& index() const { return index_; }
  const Op& op(NodeId node) const { return ops_[node]; }

  auto Rules() const {
    // If just one node writes, nothing writes its outputs afterwards, so it does not matter what they share.
    const auto may_share = [this](NodeId node, auto...) { return !op(node).fresh && node != ops_.only_writer(); };
    const auto touches_store = [this](NodeId node, auto...) {
      return node != ops_.only_writer() && (op(node).unknown() || (op(node).declared && (op(node).flags & kStateful)));
    };
    return DedupRules{
        .pure = [this](NodeId node) { return ops_.pure(node); },
        .commutative =
            [this](NodeId node) { return (op(node).flags & kCommutative) && index_.operands(node).size() == 2; },
        .writes = [this](NodeId node, std::size_t input) { return op(node).may_write(input); },
        .aliases = may_share,
        .stores = touches_store,
        .loads = [this, touches_store](NodeId node) { return touches_store(node) && !op(node).fresh; },
        .keep = [this](NodeId node) { return keeps_[node].reason != KeepReason::kNone && !IsHazard(node); },
        .fetched = [this](NodeId node) { return returned_[node]; },
        .regions_in_attributes = Always{},
        .runtime_hazard = [this](NodeId node) { return IsHazard(node); },
        .flows = CallFlows(),
        .order = ops_.may_write() ? ExecutionOrder::kProgram : ExecutionOrder::kDataflow,
    };
  }

  /// A constant counts as part of the outermost graph that it may move to, so that it meets its twins in other
  /// subgraphs. PlaceNodes then moves the survivor no further than it must.
  RegionId RegionOf(NodeId id) const {
    std::uint32_t scope = index_.nodes()[id].scope;
    if (index_.scopes()[scope].holder == kNoNode || !CanMove(id)) return scope;
    while (index_.scopes()[scope].holder != kNoNode && !IsIsolated(scope)) scope = index_.parent(scope);
    return scope;
  }

  /// Only an op from the table is known to let its subgraphs capture values. Quantized groups are found within a graph.
  bool IsIsolated(std::uint32_t scope) const {
    const NodeId holder = index_.scopes()[scope].holder;
    return holder != kNoNode && (!op(holder).built_in || (!quantized_.empty() && quantized_[scope]));
  }

  AttributeKey AttributesOf(NodeId node) const {
    AttributeKey key;
    if (confusable_.contains(node)) key.Number('S', index_.nodes()[node].scope);
    NodeKeyWriter<Model>(index_, ops_, key).AppendNode(node);
    return key;
  }

  std::string DescribeDifference(NodeId a, NodeId b) const {
    if (op(a).name == "Constant") return "their values differ, or are in different places outside the model";
    if (index_.nodes()[a].holds_graph()) return "their subgraphs or their attributes differ";
    if (confusable_.contains(a) && index_.nodes()[a].scope != index_.nodes()[b].scope) {
      return absl::StrCat("in one graph, ONNX Runtime could confuse them with another ", op(a).name);
    }
    return onnx::HaveSameOutputs(*index_.nodes()[a].proto, *index_.nodes()[b].proto) ? "their attributes differ"
                                                                                     : "they ask for different outputs";
  }

  std::string DescribeKeep(NodeId node) const {
    const std::string name(index_.nodes()[node].name);
    const auto cause = [&] { return detail::OpAndName(*this, keeps_[node].cause); };
    switch (keeps_[node].reason) {
      case KeepReason::kNone:
      case KeepReason::kAsked:
        break;
      case KeepReason::kInput:
        return name + " is an input too, so the caller may override it";
      case KeepReason::kNamed:
        return name + " is, or leads to, a value that an attribute or an annotation names";
      case KeepReason::kShadowed:
        return absl::StrCat(name, " is kept because a subgraph reuses a name of ", cause());
      case KeepReason::kDeclaredShape:
        return name + " is an output with a fixed size on an axis that an input leaves open";
      case KeepReason::kHoldsKept:
        return absl::StrCat(name, " holds ", cause(),
                            IsHazard(node) ? ", which is a runtime hazard" : ", which is kept");
      case KeepReason::kFalseTwins:
        return absl::StrCat("without ", name, ", ONNX Runtime could wrongly merge ", cause(), " with another node");
      case KeepReason::kFeedsWriter:
        return absl::StrCat("without ", name, ", ONNX Runtime could share a buffer that ", cause(), " may write");
      case KeepReason::kQuantized:
        return absl::StrCat("without ", name, ", ONNX Runtime could quantize differently at ", cause());
      case KeepReason::kReciprocal:
        return absl::StrCat("without ", name, ", ONNX Runtime could reorder the integer division before ", cause());
    }
    return {};
  }

  /// The first node with that name, or with an output of that name.
  NodeId Find(std::string_view wanted) const {
    for (NodeId node = 0; node < index_.nodes().size(); ++node) {
      bool found = index_.nodes()[node].name == wanted;
      index_.ForEachOutput(node, [&](std::string_view name) { found |= name == wanted; });
      if (found) return node;
    }
    return kNoNode;
  }

  std::string Suggest(std::string_view name) const { return onnx::SuggestName(index_, name); }

  Counter CounterOf(NodeId id) const { return CounterIn(index_.nodes()[id].scope, id); }

  std::vector<Counter> CountersAfter(const DedupPlan& plan) const {
    const std::vector<std::uint32_t> places = onnx::PlaceNodes(index_, plan);
    std::vector<Counter> counters(places.size());
    for (NodeId id = 0; id < places.size(); ++id)
      counters[id] = places[id] == kGone ? nullptr : CounterIn(places[id], id);
    return counters;
  }

  void Apply(const DedupPlan& plan, Model&) const { Rewriter<Model>(index_, ops_, plan).Run(); }

 private:
  DedupAdapter(IndexedModel<Model> index, NodeOps<Model> ops)
      : index_(std::move(index)),
        ops_(std::move(ops)),
        keeps_(index_.nodes().size()),
        returned_(index_.nodes().size()) {
    for (const auto& scope : index_.scopes()) {
      for (const Value output : scope.outputs) returned_[output.node] = true;
    }
  }

  /// Errors: kUnknownName, kCycle.
  absl::Status FindKeeps(const std::vector<std::string>& asked) {
    Keeper<Model> keeper(index_, ops_, keeps_);
    if (absl::Status status = keeper.KeepAsked(asked); !status.ok()) return status;
    keeper.KeepNamed();
    keeper.KeepShadowed();
    OptimizerHazards<Model> hazards(index_, ops_, keeper);
    confusable_ = hazards.KeepFalseTwinsApart();
    hazards.KeepWrittenBuffersApart();
    hazards.KeepReciprocals();
    if (ops_.AnyOp(Quantizes) || ops_.AnyOp(Dequantizes)) {
      const absl::StatusOr<std::vector<NodeId>> order = detail::TopologicalOrder(*this);
      if (!order.ok()) return order.status();
      quantized_ = QuantizedGroups<Model>(index_, ops_, keeper).KeepAll(*order);
    }
    keeper.KeepOutputsWithSuspectShapes();
    return absl::OkStatus();
  }

  /// An initializer that moves to a function's body becomes a Constant node.
  Counter CounterIn(std::uint32_t scope, NodeId id) const {
    const auto& node = index_.nodes()[id];
    if (node.proto == nullptr && node.initializer == nullptr) return nullptr;
    if (node.initializer != nullptr && index_.scopes()[scope].graph != nullptr) return &DedupSummary::initializers;
    return index_.scopes()[scope].root == 0 ? &DedupSummary::nodes : &DedupSummary::function_nodes;
  }

  bool IsHazard(NodeId node) const {
    const Keep& keep = keeps_[node];
    return (keep.reason == KeepReason::kHoldsKept ? keeps_[keep.cause] : keep).reason >= KeepReason::kFirstHazard;
  }

  /// Before IR version 4 an initializer had to be an input too. A training graph shares the main graph's names.
  bool CanMove(NodeId id) const {
    const auto& node = index_.nodes()[id];
    if (!ops_.IsConstant(id) || returned_[id] || keeps_[id].reason != KeepReason::kNone) return false;
    if (!model().training_info().empty()) return false;
    if (node.proto == nullptr) return model().ir_version() >= 4;
    return node.input_count == 0 && !node.holds_graph() && node.proto->output_size() == 1 &&
           !node.proto->output(0).empty();
  }

  /// A call's arguments are the function's parameters, and the function's results are the call's outputs.
  std::vector<Flow> CallFlows() const {
    std::vector<Flow> flows;
    for (int f = 1; ops_.may_write() && f <= model().functions_size(); ++f) {
      const auto& function = index_.scopes()[f];
      for (const NodeId call : ops_.runners(f)) {
        const auto arguments = index_.inputs(call);
        for (NodeId i = 0; i < arguments.size() && function.begin + i < function.first_op; ++i) {
          flows.push_back({arguments[i], {function.begin + i}});
        }
        const std::size_t outputs = index_.nodes()[call].proto->output_size();
        for (std::uint32_t port = 0; port < std::min(outputs, function.outputs.size()); ++port) {
          flows.push_back({function.outputs[port], {call, port}});
        }
      }
    }
    return flows;
  }

  IndexedModel<Model> index_;
  NodeOps<Model> ops_;
  std::vector<Keep> keeps_;
  std::vector<bool> returned_;              // By its graph or its function.
  std::vector<bool> quantized_;             // By scope, or empty.
  absl::flat_hash_set<NodeId> confusable_;  // They merge only within their own graph.
};

}  // namespace xjit::detail::onnx

template <class Model>
struct xjit::GraphTraits<xjit::detail::onnx::DedupAdapter<Model>> {
  using G = detail::onnx::DedupAdapter<Model>;
  static std::size_t NodeCount(const G& g) { return g.index().nodes().size(); }
  static auto Inputs(const G& g, NodeId node) { return g.index().operands(node); }
  static std::string_view Name(const G& g, NodeId node) { return g.index().nodes()[node].name; }
  static std::string_view Op(const G& g, NodeId node) { return g.op(node).name; }
  static detail::AttributeKey Attributes(const G& g, NodeId node) { return g.AttributesOf(node); }
  static RegionId Region(const G& g, NodeId node) { return g.RegionOf(node); }
  static NodeId Owner(const G& g, RegionId region) { return g.index().scopes()[region].holder; }
  static bool IsIsolated(const G& g, RegionId region) { return g.IsIsolated(region); }
  static std::string DescribeDifference(const G& g, NodeId a, NodeId b) { return g.DescribeDifference(a, b); }
  static std::string DescribeKeep(const G& g, NodeId node) { return g.DescribeKeep(node); }
};
