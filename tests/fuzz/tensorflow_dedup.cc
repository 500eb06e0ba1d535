// A libFuzzer target for dedup of a GraphDef or a SavedModel, binary or text.
#include <xjit/interop/tensorflow_dedup.h>

#include "fuzz/model_checks.h"
#include "tensorflow_saved_model.pb.h"

namespace xjit::testing {
namespace {

template <class Source>
void Fuzz(const Source& source, schema::tf::GraphDef& graph) {
  const int count = graph.node_size();
  const std::string a(count > 1 ? graph.node(count / 2).name() : ""),
      b(count > 1 ? graph.node(count / 2 - 1).name() : "");
  const ModelDedupOptions options{.ops = {{.name = "Pure", .pure = true}, {.name = "Writer", .writes = {1}}}};
  FuzzDedup([&] { return PlanTensorFlowDedup(source, options); }, graph, a, b);
}

}  // namespace
}  // namespace xjit::testing

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using xjit::testing::Fuzz, xjit::testing::ParseFuzzed;
  if (xjit::schema::tf::GraphDef graph; ParseFuzzed(data, size, graph)) Fuzz(graph, graph);
  if (xjit::schema::tf::SavedModel model; ParseFuzzed(data, size, model)) {
    for (auto& meta_graph : *model.mutable_meta_graphs()) Fuzz(meta_graph, *meta_graph.mutable_graph_def());
  }
  return 0;
}
