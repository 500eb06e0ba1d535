// A libFuzzer target for encapsulation of a GraphDef, binary or text.
#include <xjit/interop/tensorflow_encapsulate.h>

#include "fuzz/model_checks.h"
#include "tensorflow_graph.pb.h"

namespace xjit::testing {
namespace {

/// So that recorded graphs can start a run, a graph without clusters gets some, by the last byte of each name.
void EnsureClusters(schema::tf::GraphDef& graph) {
  if (std::ranges::any_of(graph.node(), [](const auto& node) { return node.attr().contains("_XlaCluster"); })) return;
  for (auto& node : *graph.mutable_node()) {
    const int choice = node.name().empty() ? 0 : node.name().back() & 3;
    if (choice != 0) (*node.mutable_attr())["_XlaCluster"].set_s(absl::StrCat("cluster", choice));
  }
}

/// A graph is refused with a cause, or rewritten into a well-formed one in which no cluster is left.
/// Clusters that it forms by itself are never refused.
void Fuzz(schema::tf::GraphDef& graph, bool soft, bool auto_cluster) {
  if (!auto_cluster) EnsureClusters(graph);
  const bool sound_without = auto_cluster && PlanTensorFlowEncapsulation(graph, {.soft_placement = soft}).ok();
  auto plan = PlanTensorFlowEncapsulation(graph, {.soft_placement = soft, .auto_cluster = auto_cluster});
  if (!plan.ok()) {
    return Require(CauseOf<GraphError>(plan.status()) || (!sound_without && CauseOf<ClusterError>(plan.status())));
  }
  const EncapsulationSummary summary = plan->Summarize();
  const std::size_t launches = summary.launches.size();
  Require(plan->Outline().size() >= launches);
  const int functions = graph.library().function_size() + launches;
  Require(std::move(*plan).Apply(graph).ok() && graph.library().function_size() == functions);

  if (summary.clustered_in_functions > 0) return;  // A second run may reach those marks, and refuse them.
  const auto next = PlanTensorFlowEncapsulation(graph);
  Require(next.ok() && next->Summarize().left_outside.empty());
}

}  // namespace
}  // namespace xjit::testing

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  xjit::schema::tf::GraphDef graph;
  if (xjit::testing::ParseFuzzed(data, size, graph))
    xjit::testing::Fuzz(graph, /*soft=*/size % 2 == 1, /*auto_cluster=*/size % 4 >= 2);
  return 0;
}
