// Running the pass on each kind of file.
#pragma once

#include <absl/status/statusor.h>
#include <xjit/interop/tensorflow_dedup.h>

#include <filesystem>
#include <string>
#include <vector>

#include "commands/dedup/report.h"
#include "commands/pass.h"
#include "io/model_file.h"
#include "io/output.h"

namespace xjit::tools {

struct Job {
  ModelDedupOptions options;
  std::vector<std::string> explain;  // Two names, or none.
  std::filesystem::path output;      // Empty for a dry run.
  bool text_output = false;
};

struct Rewritten {
  Report report;
  std::string bytes;
  std::vector<SideFile> side_files = {};  // Those still to be written.
};

absl::StatusOr<Rewritten> DedupTensorFlow(ModelFile& file, const Job& job);
absl::StatusOr<Rewritten> DedupOnnx(ModelFile& file, const Job& job);

/// Plans, adds to `report` and applies.
template <class MakePlan, class Model>
absl::Status RunDedupPass(MakePlan make_plan, Model& model, const Job& job, Report& report) {
  const auto summarize = [&](const auto& plan) {
    report.Add(plan.Summarize());
    if (job.explain.empty() || !report.explanation.empty()) return absl::OkStatus();
    const absl::StatusOr<std::string> explanation = plan.Explain(job.explain[0], job.explain[1]);
    report.explanation = explanation.value_or("");
    return explanation.status();
  };
  return RunPass(make_plan, summarize, model, report.pass_ms);
}

}  // namespace xjit::tools
