#include <xjit/interop/tensorflow_dedup.h>

#include <utility>

#include "commands/dedup/formats.h"
#include "io/tensorflow_file.h"

namespace xjit::tools {

absl::StatusOr<Rewritten> DedupTensorFlow(ModelFile& file, const Job& job) {
  Report report;
  absl::StatusOr<std::string> bytes = RewriteTensorFlow(file, job.text_output, [&](const auto& source, auto& graph) {
    return RunDedupPass([&] { return PlanTensorFlowDedup(source, job.options); }, graph, job, report);
  });
  if (!bytes.ok()) return bytes.status();
  return Rewritten{std::move(report), *std::move(bytes)};
}

}  // namespace xjit::tools
