// A TensorFlow graph, with everything that PlanDedup asks about it.
#pragma once

#include <absl/status/statusor.h>
#include <xjit/interop/model_dedup.h>
#include <xjit/interop/tensorflow/dedup/effects.h>
#include <xjit/interop/tensorflow/dedup/fragility.h>
#include <xjit/interop/tensorflow/dedup/identity.h>
#include <xjit/interop/tensorflow/dedup/rewrite.h>
#include <xjit/interop/tensorflow/graph.h>
#include <xjit/interop/tensorflow/keeps.h>
#include <xjit/interop/tensorflow/saved_model.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace xjit::detail::tf {

template <class GraphDef>
class DedupAdapter {
 public:
  using Model = GraphDef;

  static absl::StatusOr<DedupAdapter> Create(const GraphDef& graph_def, const ModelDedupOptions& options,
                                             const std::vector<Reference>& references) {
    auto graph = IndexedGraph<GraphDef>::Create(graph_def);
    if (!graph.ok()) return graph.status();
    DedupAdapter adapter(*std::move(graph), options);
    absl::Status status = adapter.Keep(options.keep, references);
    if (status.ok()) status = adapter.identities_.ClassifyFunctions(adapter.graph_, adapter.effects_.pure_functions());
    if (status.ok()) status = adapter.HoldForFragileNodes();
    if (!status.ok()) return status;
    adapter.HoldControlFlow();
    return adapter;
  }

  const GraphDef& model() const { return graph_.graph_def(); }
  operator const IndexedGraph<GraphDef>&() const { return graph_; }  // For the traits that it inherits.

  std::string_view OpOf(NodeId node) const { return identities_.OpOf(graph_, node); }

  /// They include the scope, so nodes of different functions never merge.
  AttributeKey AttributesOf(NodeId node) const {
    AttributeKey key = identities_.AttributesOf(graph_, node, fragility_.Exact(node));
    key.Number('S', graph_.scope(node));
    return key;
  }

  std::string DescribeDifference(NodeId a, NodeId b) const {
    if (graph_.scope(a) != graph_.scope(b)) return "they are not in the same function";
    if (identities_.AttributesOf(graph_, a) != identities_.AttributesOf(graph_, b)) {
      return identities_.DescribeDifference(graph_, a, b);
    }
    return "TensorFlow does not take them for equal, and " + DescribeFragility();
  }

  /// Empty if the caller or the model asked for it.
  std::string DescribeKeep(NodeId node) const {
    if (graph_.Has(node, kPinned)) return {};
    switch (roles_[node]) {
      case Role::kFeedsFragile:
        return graph_.name(node) + " is a node that TensorFlow may not merge, and " + DescribeFragility();
      case Role::kFeedsSwitch:
        return graph_.name(node) + " feeds a Switch, and converters tell conditionals apart by their operands";
      case Role::kNextIteration:
        return graph_.name(node) + " is a NextIteration, and each loop variable needs its own";
      default:
        return {};
    }
  }

  auto Rules() const {
    return DedupRules{
        .pure = [this](NodeId node) { return effects_.Pure(node); },
        .commutative = [this](NodeId node) { return effects_.Commutative(graph_, node, fragility_.Exact(node)); },
        .writes = [this](NodeId node, std::size_t input) { return effects_.Writes(graph_, node, input); },
        .aliases = [this](NodeId node, std::size_t input) { return effects_.Aliases(graph_, node, input); },
        .stores = [this](NodeId node, std::size_t input) { return effects_.Stores(graph_, node, input); },
        .loads = [this](NodeId node) { return effects_.Loads(graph_, node); },
        .keep = [this](NodeId node) { return roles_[node] == Role::kKept || graph_.Has(node, kPinned); },
        .fetched = [this](NodeId node) { return roles_[node] == Role::kFetched; },
        .runtime_hazard = [this](NodeId node) { return roles_[node] > Role::kFetched && roles_[node] < Role::kKept; },
        .flows = effects_.Flows(graph_),
        .order = ExecutionOrder::kDataflow,
    };
  }

  NodeId Find(std::string_view name) const { return tf::FindNamed(graph_, name); }
  std::string Suggest(std::string_view name) const { return tf::SuggestNode(graph_, name); }

  Counter CounterOf(NodeId node) const {
    if (graph_.def(node) == nullptr) return nullptr;
    return graph_.scope(node) == 0 ? &DedupSummary::nodes : &DedupSummary::function_nodes;
  }

  std::vector<Counter> CountersAfter(const DedupPlan& plan) const {
    std::vector<Counter> counters(graph_.size());
    for (NodeId node = 0; node < graph_.size(); ++node) counters[node] = plan.removed(node) ? nullptr : CounterOf(node);
    return counters;
  }

  void Apply(const DedupPlan& plan, GraphDef& graph_def) const {
    NewNames<GraphDef> names(graph_, plan);
    for (NodeId node = 0; !feeds_known_ && node < graph_.scopes()[0].end; ++node) {
      if (plan.removed(node) && graph_.op(node).name != "NoOp") names.Rename(plan.survivor(node));
    }
    tf::Rewrite(graph_, identities_.colocation(), plan, names, graph_def);
  }

 private:
  /// Why a node stays; a later role overrides an earlier one. Those between kFetched and kKept are runtime hazards.
  enum class Role : std::uint8_t { kNone, kFetched, kFeedsFragile, kFeedsSwitch, kNextIteration, kKept };

  DedupAdapter(IndexedGraph<GraphDef> graph, const ModelDedupOptions& options)
      : graph_(std::move(graph)), effects_(graph_, options.ops), identities_(graph_), roles_(graph_.size()) {}

  void Assign(NodeId node, Role role) { roles_[node] = std::max(roles_[node], role); }

  absl::Status HoldForFragileNodes() {
    absl::StatusOr<Fragility> fragility = Fragility::Find(graph_, effects_, identities_.colocation());
    if (!fragility.ok() || fragility->example() == kNoNode) return fragility.status();
    fragility_ = *std::move(fragility);
    for (NodeId node = 0; node < graph_.size(); ++node) {
      // Grappler leaves a fetched node out of its merges.
      const bool held = roles_[node] == Role::kFetched ? fragility_.Exact(node) : fragility_.Held(node);
      if (held) Assign(node, Role::kFeedsFragile);
    }
    return absl::OkStatus();
  }

  std::string DescribeFragility() const {
    return "merging them could lead its optimizer to change what " + detail::OpAndName(graph_, fragility_.example()) +
           " does";
  }

  absl::Status Keep(const std::vector<std::string>& names, const std::vector<Reference>& references) {
    feeds_known_ = !names.empty() || std::ranges::any_of(references, &Reference::fetched);
    for (const Reference& reference : references) {
      const NodeId node = graph_.Find(graph_.FindFunction(reference.function), NodePart(reference.name));
      if (node != kNoNode) Assign(node, reference.fetched ? Role::kFetched : Role::kKept);
    }
    const absl::StatusOr<std::vector<NodeId>> kept = tf::NodesToKeep(graph_, names);
    if (!kept.ok()) return kept.status();
    for (const NodeId node : *kept) {
      // A signature's output is unread too, but is known not to be fed.
      if (!names.empty() || roles_[node] == Role::kNone) Assign(node, Role::kKept);
    }
    for (std::uint32_t f = 1; f < graph_.scopes().size(); ++f) {
      const auto& scope = graph_.scopes()[f];
      for (NodeId result = scope.results; result < scope.end; ++result) {
        detail::ForEachPredecessor(graph_, result, [&](NodeId node) { Assign(node, Role::kFetched); });
      }
      for (const auto& entry : scope.function->control_ret()) {
        const NodeId node = graph_.Find(f, entry.second);
        if (node == kNoNode) {
          return detail::GraphFailure(GraphError::kDanglingInput, "function '", scope.function->signature().name(),
                                      "' has a dangling control output: '", entry.second, "' names no node");
        }
        Assign(node, Role::kKept);
      }
    }
    return absl::OkStatus();
  }

  /// TFLite and XLA rebuild If and While from TensorFlow 1's dataflow primitives. They join the conditionals that have
  /// one predicate, which they look for behind any Identity, and TFLite then miscomputes results that have become
  /// equal. So no Switch may gain another's predicate or data, and no loop variable another's NextIteration.
  void HoldControlFlow() {
    std::vector<bool> passed;  // The Identity nodes behind which the predicate has been found.
    for (NodeId node = 0; node < graph_.size(); ++node) {
      const OpKind kind = graph_.op(node).kind;
      if (kind == OpKind::kNextIteration) Assign(node, Role::kNextIteration);
      if (kind != OpKind::kSwitch || graph_.inputs(node).size() != 2) continue;
      Assign(graph_.inputs(node)[0].node, Role::kFeedsSwitch);
      passed.resize(graph_.size());
      NodeId predicate = graph_.inputs(node)[1].node;
      while (!passed[predicate] && graph_.op(predicate).name == "Identity" && !graph_.inputs(predicate).empty()) {
        passed[predicate] = true;
        predicate = graph_.inputs(predicate)[0].node;
      }
      if (!passed[predicate]) Assign(predicate, Role::kFeedsSwitch);
    }
  }

  IndexedGraph<GraphDef> graph_;
  Effects<GraphDef> effects_;
  Identities<GraphDef> identities_;
  Fragility fragility_;
  std::vector<Role> roles_;
  bool feeds_known_ = false;  // Otherwise the caller may feed any node outside functions.
};

}  // namespace xjit::detail::tf

template <class GraphDef>
struct xjit::GraphTraits<xjit::detail::tf::DedupAdapter<GraphDef>> : GraphTraits<detail::tf::IndexedGraph<GraphDef>> {
  using G = detail::tf::DedupAdapter<GraphDef>;
  static std::string_view Op(const G& g, NodeId node) { return g.OpOf(node); }
  static detail::AttributeKey Attributes(const G& g, NodeId node) { return g.AttributesOf(node); }
  static std::string DescribeDifference(const G& g, NodeId a, NodeId b) { return g.DescribeDifference(a, b); }
  static std::string DescribeKeep(const G& g, NodeId node) { return g.DescribeKeep(node); }
};
