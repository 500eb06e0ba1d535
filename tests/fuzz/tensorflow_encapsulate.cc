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
void Fuzz(schema::tf::GraphDef& graph, bool soft) {
  EnsureClusters(graph);
  auto plan = PlanTensorFlowEncapsulation(graph, {.soft_placement = soft});
  if (!plan.ok()) return Require(CauseOf<GraphError>(plan.status()) || CauseOf<ClusterError>(plan.status()));
  const int functions = graph.library().function_size() + plan->Summarize().launches.size();
  Require(std::move(*plan).Apply(graph).ok() && graph.library().function_size() == functions);

  const auto next = PlanTensorFlowEncapsulation(graph);
  Require(next.ok() && next->Summarize().launches.empty());
}

}  // namespace
}  // namespace xjit::testing

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  xjit::schema::tf::GraphDef graph;
  if (xjit::testing::ParseFuzzed(data, size, graph)) xjit::testing::Fuzz(graph, /*soft=*/size % 2 == 1);
  return 0;
}
