// A TensorFlow graph, with everything that PlanDedup asks about it.
#pragma once

#include <absl/status/statusor.h>
#include <xjit/interop/model_dedup.h>
#include <xjit/interop/tensorflow/effects.h>
#include <xjit/interop/tensorflow/graph.h>
#include <xjit/interop/tensorflow/identity.h>
#include <xjit/interop/tensorflow/rewrite.h>
#include <xjit/interop/tensorflow/saved_model.h>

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
    if (!status.ok()) return status;
    return adapter;
  }

  const GraphDef& model() const { return graph_.graph_def(); }
  const IndexedGraph<GraphDef>& graph() const { return graph_; }
  const Identities<GraphDef>& identities() const { return identities_; }

  auto Rules() const {
    return DedupRules{
        .pure = [this](NodeId node) { return effects_.Pure(node); },
        .commutative = [this](NodeId node) { return effects_.Commutative(graph_, node); },
        .writes = [this](NodeId node, std::size_t input) { return effects_.Writes(graph_, node, input); },
        .aliases = [this](NodeId node, std::size_t input) { return effects_.Aliases(graph_, node, input); },
        .stores = [this](NodeId node, std::size_t input) { return effects_.Stores(graph_, node, input); },
        .loads = [this](NodeId node) { return effects_.Loads(graph_, node); },
        .keep = [this](NodeId node) { return kept_[node] || graph_.Has(node, kPinned); },
        .flows = effects_.flows(),
        .order = ExecutionOrder::kDataflow,
    };
  }

  /// Takes "node", "node:0", "^node" and "node@function".
  NodeId Find(std::string_view name) const {
    const NodeId node = graph_.Find(0, NodePart(name));
    const std::size_t at = name.find('@');
    if (node != kNoNode || at == std::string_view::npos) return node;
    const std::uint32_t function = graph_.FindFunction(name.substr(at + 1));
    return function == 0 ? kNoNode : graph_.Find(function, NodePart(name.substr(0, at)));
  }

  DedupSummary::Count* CountFor(NodeId node, DedupSummary& summary) const {
    if (graph_.def(node) == nullptr) return nullptr;
    return graph_.scope(node) == 0 ? &summary.nodes : &summary.function_nodes;
  }

  void Apply(const DedupPlan& plan, GraphDef& graph_def) const {
    tf::Rewrite(graph_, identities_.colocation(), plan, graph_def);
  }

 private:
  DedupAdapter(IndexedGraph<GraphDef> graph, const ModelDedupOptions& options)
      : graph_(std::move(graph)), effects_(graph_, options.ops), identities_(graph_), kept_(graph_.size()) {}

  absl::Status Keep(const std::vector<std::string>& names, const std::vector<Reference>& references) {
    if (names.empty()) tf::MarkUnread(graph_, kept_);
    for (const std::string& name : names) {
      const NodeId node = Find(name);
      if (node == kNoNode) {
        return detail::GraphFailure(GraphError::kUnknownName, "cannot keep '", name, "': no node has that name");
      }
      kept_[node] = true;
    }
    for (const Reference& reference : references) {
      const NodeId node = graph_.Find(graph_.FindFunction(reference.function), NodePart(reference.name));
      if (node != kNoNode) kept_[node] = true;
    }
    for (std::uint32_t f = 1; f < graph_.scopes().size(); ++f) {
      const auto& scope = graph_.scopes()[f];
      for (NodeId result = scope.results; result < scope.end; ++result) {
        detail::ForEachPredecessor(graph_, result, [&](NodeId node) { kept_[node] = true; });
      }
      for (const auto& entry : scope.function->control_ret()) {
        const NodeId node = graph_.Find(f, entry.second);
        if (node == kNoNode) {
          return detail::GraphFailure(GraphError::kDanglingInput, "function '", scope.function->signature().name(),
                                      "' has a dangling control output: '", entry.second, "' names no node");
        }
        kept_[node] = true;
      }
    }
    return absl::OkStatus();
  }

  IndexedGraph<GraphDef> graph_;
  Effects<GraphDef> effects_;
  Identities<GraphDef> identities_;
  std::vector<bool> kept_;
};

}  // namespace xjit::detail::tf

template <class GraphDef>
struct xjit::GraphTraits<xjit::detail::tf::DedupAdapter<GraphDef>> {
  using G = detail::tf::DedupAdapter<GraphDef>;
  using Base = GraphTraits<detail::tf::IndexedGraph<GraphDef>>;
  static std::size_t NodeCount(const G& g) { return g.graph().size(); }
  static auto Inputs(const G& g, NodeId node) { return g.graph().inputs(node); }
  static auto ControlInputs(const G& g, NodeId node) { return g.graph().control_inputs(node); }
  static bool IsBackEdge(const G& g, NodeId from, NodeId to) { return Base::IsBackEdge(g.graph(), from, to); }
  static std::string Name(const G& g, NodeId node) { return g.graph().name(node); }
  static std::string_view Op(const G& g, NodeId node) { return g.identities().OpOf(g.graph(), node); }
  static std::pair<std::uint32_t, detail::AttributeKey> Attributes(const G& g, NodeId node) {
    return {g.graph().scope(node), g.identities().AttributesOf(g.graph(), node)};
  }
  static std::string DescribeDifference(const G& g, NodeId a, NodeId b) {
    if (g.graph().scope(a) != g.graph().scope(b)) return "they are not in the same function";
    return g.identities().DescribeDifference(g.graph(), a, b);
  }
};
