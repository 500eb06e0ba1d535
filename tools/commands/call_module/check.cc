#include "commands/call_module/check.h"

#include <xjit/call_module.h>

#include <algorithm>
#include <cstddef>
#include <iostream>
#include <string_view>
#include <utility>

#include "commands/call_module/call_file.h"
#include "io/json.h"

namespace xjit::tools {
namespace {

struct TargetResult {
  CallValidator validator;
  CallVerdict verdict = CallVerdict::kAccepted;  // That of the worst call.
  std::vector<CallReport> reports = {};          // One for each call.

  const std::string& name() const { return validator.target().name; }
};

absl::StatusOr<std::vector<TargetResult>> ChosenTargets(const CheckArguments& arguments) {
  std::vector<TargetResult> results;
  for (const std::string& name : arguments.target ? std::vector{*arguments.target} : TensorFlowReleases()) {
    absl::StatusOr<ModuleTarget> target = TensorFlowTarget(name, arguments.platform);
    if (!target.ok()) return target.status();
    target->disabled_checks = arguments.disabled_checks;
    absl::StatusOr<CallValidator> validator = CallValidator::Create(*std::move(target));
    if (!validator.ok()) return validator.status();
    results.push_back({*std::move(validator)});
  }
  return results;
}

/// 2 if `call` declares these dtypes, 1 if only as many, else 0.
int Likeness(const ModuleCall& call, const std::vector<CallInput>& inputs) {
  if (!call.inputs || call.inputs->size() != inputs.size()) return 0;
  return std::ranges::equal(*call.inputs, inputs, {}, &CallInput::dtype, &CallInput::dtype) ? 2 : 1;
}

/// A model's calls take different inputs, a gradient's for one, so the user's go to the calls that are most like them.
void ApplyInputs(std::vector<CallInput> inputs, CallFile& file) {
  if (file.jax_export && inputs.size() == file.jax_export->in_avals.size()) {
    std::vector<CallInput> kept;
    for (const std::size_t index : file.jax_export->module_kept_var_idx) {
      if (index < inputs.size()) kept.push_back(inputs[index]);
    }
    inputs = std::move(kept);
  }
  int best = 0;
  for (const FoundModuleCall& found : file.calls) best = std::max(best, Likeness(found.call, inputs));
  for (FoundModuleCall& found : file.calls) {
    if (Likeness(found.call, inputs) == best) found.call.inputs = inputs;
  }
}

Json ResultJson(const std::string& target, const FoundModuleCall& found, const CallReport& report) {
  Json findings = Json::array();
  for (const CallFinding& finding : report.findings) {
    findings.push_back({{"cause", NameOf(finding.cause)},
                        {"severity", NameOf(finding.severity)},
                        {"message", finding.message},
                        {"remedy", finding.remedy}});
  }
  Json not_checked = Json::array();
  for (const NotChecked& gap : report.not_checked) {
    not_checked.push_back({{"cause", NameOf(gap.cause)}, {"message", gap.message}});
  }
  return {{"target", target},
          {"node", found.node},
          {"function", found.function ? Json(*found.function) : Json()},
          {"verdict", NameOf(report.verdict)},
          {"findings", std::move(findings)},
          {"not_checked", std::move(not_checked)}};
}

void PrintAsJson(const CallFile& file, const std::vector<TargetResult>& targets, const TargetResult& best) {
  Json verdicts = Json::object();
  Json results = Json::array();
  for (const TargetResult& target : targets) {
    verdicts[target.name()] = NameOf(target.verdict);
    for (std::size_t i = 0; i < file.calls.size(); ++i) {
      results.push_back(ResultJson(target.name(), file.calls[i], target.reports[i]));
    }
  }
  PrintJson({{"verdict", NameOf(best.verdict)},
             {"platform", best.validator.target().platform},
             {"targets", std::move(verdicts)},
             {"results", std::move(results)}});
}

void PrintDetails(const CallFile& file, const TargetResult& target) {
  std::cout << target.name() << " on " << target.validator.target().platform << ": " << NameOf(target.verdict) << '\n';
  for (std::size_t i = 0; i < file.calls.size(); ++i) {
    const CallReport& report = target.reports[i];
    std::cout << '\n' << CallTitle(file.calls[i]) << ": " << NameOf(report.verdict) << '\n';
    for (const CallFinding& finding : report.findings) {
      std::cout << "  " << NameOf(finding.severity) << ' ' << NameOf(finding.cause) << ": " << finding.message
                << "\n    remedy: " << finding.remedy << '\n';
    }
    if (!report.not_checked.empty()) std::cout << "  not checked:\n";
    for (const NotChecked& gap : report.not_checked) {
      std::cout << "    " << NameOf(gap.cause) << ": " << gap.message << '\n';
    }
  }
}

/// The distinct causes of a target's errors, in order.
std::string ErrorCauses(const TargetResult& target) {
  std::vector<CallCause> causes;
  std::string text;
  for (const CallReport& report : target.reports) {
    for (const CallFinding& finding : report.findings) {
      if (finding.severity != CallFinding::Severity::kError || std::ranges::count(causes, finding.cause) > 0) continue;
      text.append(causes.empty() ? "  " : ", ").append(NameOf(finding.cause));
      causes.push_back(finding.cause);
    }
  }
  return text;
}

void PrintTable(const CallFile& file, const std::vector<TargetResult>& targets, const TargetResult& best) {
  std::cout << "release  verdict   errors\n";
  for (const TargetResult& target : targets) {
    std::cout << target.name() << "  " << NameOf(target.verdict) << ErrorCauses(target) << '\n';
  }
  const bool accepted = best.verdict == CallVerdict::kAccepted;
  std::cout << (accepted ? "\nThe oldest release that accepts it is " + best.name()
                         : "\nNo release is known to accept it")
            << ". For another release's findings and remedies, add --target.\n\n";
  PrintDetails(file, best.verdict == CallVerdict::kRejected ? targets.back() : best);
}

}  // namespace

absl::StatusOr<ExitStatus> RunCheck(const CheckArguments& arguments) {
  absl::StatusOr<std::vector<TargetResult>> targets = ChosenTargets(arguments);
  if (!targets.ok()) return targets.status();
  std::vector<CallInput> inputs;
  for (const std::string& text : arguments.inputs) {
    absl::StatusOr<CallInput> input = CallInput::Parse(text);
    if (!input.ok()) return input.status();
    inputs.push_back(*std::move(input));
  }
  absl::StatusOr<CallFile> file = ReadCallFile(arguments.file);
  if (!file.ok()) return file.status();
  if (!inputs.empty()) ApplyInputs(std::move(inputs), *file);

  for (const FoundModuleCall& found : file->calls) {
    const absl::StatusOr<ModuleSummary> module = ReadModule(found.call.module);
    for (TargetResult& target : *targets) {
      target.reports.push_back(target.validator.Check(found.call, module));
      target.verdict = std::max(target.verdict, target.reports.back().verdict);
    }
  }

  const TargetResult& best = *std::ranges::min_element(*targets, {}, &TargetResult::verdict);
  if (arguments.json) {
    PrintAsJson(*file, *targets, best);
  } else if (arguments.target) {
    PrintDetails(*file, best);
  } else {
    PrintTable(*file, *targets, best);
  }
  if (best.verdict == CallVerdict::kAccepted) return ExitStatus::kDone;
  return best.verdict == CallVerdict::kRejected ? ExitStatus::kRejected : ExitStatus::kUnknown;
}

}  // namespace xjit::tools
