#include "commands/call_module/check.h"

#include <xjit/call_module.h>

#include <algorithm>
#include <utility>

#include "commands/call_module/call_file.h"
#include "commands/call_module/check_report.h"
#include "commands/call_module/selection.h"

namespace xjit::tools {
namespace {

absl::StatusOr<std::vector<TargetResult>> ChosenTargets(const CheckArguments& arguments) {
  std::vector<TargetResult> results;
  for (const std::string& name : arguments.targets.empty() ? TensorFlowReleases() : arguments.targets) {
    absl::StatusOr<ModuleTarget> target = TensorFlowTarget(name, arguments.platform);
    if (!target.ok()) return target.status();
    if (std::ranges::count(results, target->name, &TargetResult::name) > 0) continue;
    target->disabled_checks = arguments.disabled_checks;
    absl::StatusOr<CallValidator> validator = CallValidator::Create(*std::move(target));
    if (!validator.ok()) return validator.status();
    results.push_back({*std::move(validator)});
  }
  return results;
}

void Judge(const SelectedCall& selected, std::vector<TargetResult>& targets) {
  const absl::StatusOr<ModuleSummary> module = ReadModule(selected.call.module);
  for (TargetResult& target : targets) {
    CallReport& report = target.reports.emplace_back(target.validator.Check(selected.call, module));
    if (!selected.signature_errors.empty()) {
      report.verdict = CallVerdict::kRejected;
      report.findings.insert(report.findings.begin(), selected.signature_errors.begin(),
                             selected.signature_errors.end());
    }
    if (selected.decides) target.verdict = std::max(target.verdict, report.verdict);
  }
}

}  // namespace

absl::StatusOr<ExitStatus> RunCheck(const CheckArguments& arguments) {
  absl::StatusOr<std::vector<TargetResult>> targets = ChosenTargets(arguments);
  if (!targets.ok()) return targets.status();
  const absl::StatusOr<CallFile> file = ReadCallFile(arguments.file);
  if (!file.ok()) return file.status();
  const absl::StatusOr<Selection> selection = SelectCalls(*file, arguments);
  if (!selection.ok()) return selection.status();
  for (const SelectedCall& selected : selection->calls) Judge(selected, *targets);

  // Every target that is named has to accept the file. With none named, the question is whether any release does.
  const auto [best, worst] = std::ranges::minmax_element(*targets, {}, &TargetResult::verdict);
  const CallVerdict verdict = arguments.targets.empty() ? best->verdict : worst->verdict;
  if (arguments.json) {
    PrintCheckAsJson(*selection, *targets, verdict);
  } else if (arguments.targets.empty()) {
    PrintReleases(*selection, *targets, *best);
  } else {
    PrintVerdicts(*selection, *targets, verdict);
  }
  if (verdict == CallVerdict::kAccepted) return ExitStatus::kDone;
  return verdict == CallVerdict::kRejected ? ExitStatus::kRejected : ExitStatus::kUnknown;
}

}  // namespace xjit::tools
