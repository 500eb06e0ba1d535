#include "commands/encapsulate/tensorflow.h"

#include <xjit/interop/tensorflow_encapsulate.h>

#include <utility>
#include <vector>

#include "commands/encapsulate/drawing.h"
#include "commands/pass.h"
#include "io/tensorflow_file.h"

namespace xjit::tools {

absl::StatusOr<Encapsulated> EncapsulateTensorFlow(ModelFile& file, const TensorFlowEncapsulationOptions& options,
                                                   bool text_output, bool draw) {
  LaunchReport report;
  report.auto_cluster = options.auto_cluster;
  std::vector<std::vector<OutlineNode>> outlines;
  const auto summarize = [&](const auto& plan) {
    report.Add(plan.Summarize());
    if (draw) outlines.push_back(plan.Outline());
    return absl::OkStatus();
  };
  absl::StatusOr<std::string> bytes = RewriteTensorFlow(file, text_output, [&](const auto& source, auto& graph) {
    report.nodes_before += graph.node_size();
    const auto plan = [&] { return PlanTensorFlowEncapsulation(source, options); };
    absl::Status status = RunPass(plan, summarize, graph, report.pass_ms);
    report.nodes_after += graph.node_size();
    return status;
  });
  if (!bytes.ok()) return bytes.status();
  return Encapsulated{std::move(report), *std::move(bytes), draw ? Draw(outlines) : ""};
}

}  // namespace xjit::tools
