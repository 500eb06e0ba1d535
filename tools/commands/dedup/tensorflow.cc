#include <utility>

#include "commands/dedup/formats.h"
#include "commands/dedup/tensorflow_pass.h"
#include "commands/names.h"
#include "io/tensorflow_file.h"

namespace xjit {

template absl::StatusOr<TensorFlowDedup<schema::tf::GraphDef>> PlanTensorFlowDedup(const schema::tf::GraphDef&,
                                                                                   const ModelDedupOptions&);
template absl::StatusOr<TensorFlowDedup<schema::tf::GraphDef>> PlanTensorFlowDedup(const schema::tf::MetaGraphDef&,
                                                                                   const ModelDedupOptions&);
template absl::StatusOr<std::string> TensorFlowDedup<schema::tf::GraphDef>::Explain(std::string_view,
                                                                                    std::string_view) const;
template DedupSummary TensorFlowDedup<schema::tf::GraphDef>::Summarize() const;
template absl::Status TensorFlowDedup<schema::tf::GraphDef>::Apply(schema::tf::GraphDef&) &&;

}  // namespace xjit

namespace xjit::tools {

absl::StatusOr<Rewritten> DedupTensorFlow(ModelFile& file, const Job& job) {
  ModelDedupOptions options = job.options;
  options.keep = SplitNames(options.keep);
  Report report;
  absl::StatusOr<std::string> bytes = RewriteTensorFlow(file, job.text_output, [&](const auto& source, auto& graph) {
    return RunDedupPass([&] { return PlanTensorFlowDedup(source, options); }, graph, job, report);
  });
  if (!bytes.ok()) return bytes.status();
  return Rewritten{std::move(report), *std::move(bytes)};
}

}  // namespace xjit::tools
