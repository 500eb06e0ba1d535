// A libFuzzer target for finding the calls of a binary GraphDef or SavedModel, and judging whatever attributes they
// have.
#include <xjit/interop/tensorflow_calls.h>

#include <cstddef>
#include <cstdint>

#include "fuzz/module_checks.h"
#include "tensorflow_saved_model.pb.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const auto judge = [&](const xjit::schema::tf::GraphDef& graph) {
    for (const xjit::FoundModuleCall& found : xjit::FindModuleCalls(graph)) {
      xjit::testing::RequireSoundReport(found.call, size);
    }
  };
  if (xjit::schema::tf::GraphDef graph; graph.ParseFromArray(data, static_cast<int>(size))) judge(graph);
  if (xjit::schema::tf::SavedModel model; model.ParseFromArray(data, static_cast<int>(size))) {
    for (const auto& meta_graph : model.meta_graphs()) {
      judge(meta_graph.graph_def());
      for (const xjit::ServingSignature& signature : xjit::FindSignatures(meta_graph)) {
        for (const xjit::FoundModuleCall& found : xjit::FollowSignature(meta_graph, signature))
          xjit::testing::RequireSoundReport(found.call, size);
      }
    }
  }
  return 0;
}
