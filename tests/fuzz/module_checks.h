// What the fuzz targets require of every report.
#pragma once

#include <absl/strings/ascii.h>
#include <xjit/call_module.h>

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <string>
#include <vector>

namespace xjit::testing {

inline void Require(bool condition) {
  if (!condition) std::abort();
}

/// Judges `call` on the release that `choice` picks. The report must give its reasons, in text that a terminal can
/// show.
inline void RequireSoundReport(const ModuleCall& call, std::size_t choice) {
  static const std::vector<CallValidator> validators = [] {
    std::vector<CallValidator> all;
    for (const std::string& release : TensorFlowReleases()) {
      all.push_back(*CallValidator::Create(*TensorFlowTarget(release)));
    }
    return all;
  }();
  const absl::StatusOr<ModuleSummary> module = ReadModule(call.module);
  Require(module.ok() || CauseOf<ModuleError>(module.status()).has_value());

  const CallReport report = validators[choice % validators.size()].Check(call, module);
  Require(module.ok() || report.verdict != CallVerdict::kAccepted);
  Require(report.verdict == CallVerdict::kRejected ? !report.findings.empty() : !report.not_checked.empty());
  const auto printable = [](const std::string& text) { return std::ranges::all_of(text, absl::ascii_isprint); };
  for (const CallFinding& finding : report.findings) Require(printable(finding.message) && printable(finding.remedy));
  for (const NotChecked& gap : report.not_checked) Require(printable(gap.message));
  for (const CallInput& output : report.outputs) Require(printable(output.dtype));
  Require(std::ranges::all_of(report.requirements, printable));
}

}  // namespace xjit::testing
