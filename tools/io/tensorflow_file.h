#pragma once

#include <absl/status/statusor.h>
#include <xjit/dedup.h>

#include <string>
#include <utility>

#include "io/model_file.h"
#include "tensorflow_saved_model.pb.h"

namespace xjit::tools {

/// Calls `pass(source, graph)` on each graph of a GraphDef or SavedModel file, and gives the bytes of the result.
/// `source` is the meta graph that holds `graph`, or `graph` itself.
template <class Pass>
absl::StatusOr<std::string> RewriteTensorFlow(ModelFile& file, bool text_output, Pass pass) {
  if (file.kind == FileKind::kGraphDef) {
    const auto graph = TakeModel<schema::tf::GraphDef>(file);
    if (!graph.ok()) return graph.status();
    const absl::Status status = pass(std::as_const(**graph), **graph);
    if (!status.ok()) return WithContext(status, file.path.string());
    return SerializeModel(**graph, text_output);
  }
  const auto parsed = TakeModel<schema::tf::SavedModel>(file);
  if (!parsed.ok()) return parsed.status();
  schema::tf::SavedModel& model = **parsed;
  if (model.meta_graphs().empty()) {
    return absl::InvalidArgumentError(file.path.string() + ": the SavedModel holds no graph; is it truncated?");
  }
  for (auto& meta_graph : *model.mutable_meta_graphs()) {
    const absl::Status status = pass(std::as_const(meta_graph), *meta_graph.mutable_graph_def());
    if (!status.ok()) return WithContext(status, file.path.string());
  }
  return SerializeModel(model, text_output);
}

}  // namespace xjit::tools
