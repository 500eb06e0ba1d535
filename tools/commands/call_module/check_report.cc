#include "commands/call_module/check_report.h"

#include <absl/strings/str_join.h>

#include <algorithm>
#include <cstddef>
#include <iostream>
#include <utility>

#include "io/json.h"
#include "io/text.h"

namespace xjit::tools {
namespace {

std::vector<std::string> OutputTexts(const CallReport& report) {
  std::vector<std::string> texts(report.outputs.size());
  std::ranges::transform(report.outputs, texts.begin(), &CallInput::ToString);
  return texts;
}

Json ResultJson(const std::string& target, const SelectedCall& call, const CallReport& report) {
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
  Json result = {{"target", target},
                 {"node", call.node},
                 {"function", call.function ? Json(*call.function) : Json()},
                 {"signature", call.signature ? Json(*call.signature) : Json()},
                 {"verdict", NameOf(report.verdict)}};
  if (report.verdict == CallVerdict::kAccepted) result["outputs"] = OutputTexts(report);
  result["requirements"] = report.requirements;
  result["findings"] = std::move(findings);
  result["not_checked"] = std::move(not_checked);
  return result;
}

std::string CallTitle(const SelectedCall& call) {
  return Printable(call.node) + (call.function ? " in function " + Printable(*call.function) : "") +
         (call.signature ? ", from the signature " + Printable(*call.signature) : "");
}

void PrintFindings(const CallReport& report) {
  for (const CallFinding& finding : report.findings) {
    std::cout << "  " << NameOf(finding.severity) << ' ' << NameOf(finding.cause) << ": " << finding.message
              << "\n    remedy: " << finding.remedy << '\n';
  }
}

void PrintCall(const CallReport& report) {
  if (report.verdict == CallVerdict::kAccepted) {
    std::cout << "  outputs: " << (report.outputs.empty() ? "none" : absl::StrJoin(OutputTexts(report), ", ")) << '\n';
  }
  PrintFindings(report);
  if (report.verdict == CallVerdict::kRejected) return;
  if (!report.requirements.empty()) std::cout << "  requires: " << absl::StrJoin(report.requirements, "; ") << '\n';
  for (const NotChecked& gap : report.not_checked) {
    if (!gap.general) std::cout << "  not checked: " << gap.message << '\n';
  }
}

/// The distinct causes of a target's errors, in order.
std::string ErrorCauses(const Selection& selection, const TargetResult& target) {
  std::vector<CallCause> causes;
  std::string text;
  for (std::size_t i = 0; i < selection.calls.size(); ++i) {
    if (!selection.calls[i].decides) continue;
    for (const CallFinding& finding : target.reports[i].findings) {
      if (finding.severity != CallFinding::Severity::kError || std::ranges::count(causes, finding.cause) > 0) continue;
      text.append(causes.empty() ? "  " : ", ").append(NameOf(finding.cause));
      causes.push_back(finding.cause);
    }
  }
  return text;
}

void PrintVerdict(const Selection& selection, const TargetResult& target) {
  std::cout << target.name() << " on " << target.validator.target().platform << ": " << NameOf(target.verdict) << '\n';
  if (selection.bypasses_signature) {
    std::cout << "  The inputs were taken as those of a call inside the model, not of a signature.\n";
  }
  const bool has_several = std::ranges::count_if(selection.calls, &SelectedCall::decides) > 1;
  for (std::size_t i = 0; i < selection.calls.size(); ++i) {
    if (!selection.calls[i].decides) continue;
    if (has_several)
      std::cout << '\n' << CallTitle(selection.calls[i]) << ": " << NameOf(target.reports[i].verdict) << '\n';
    PrintCall(target.reports[i]);
  }
  for (std::size_t i = 0; i < selection.calls.size(); ++i) {
    const CallReport& report = target.reports[i];
    if (selection.calls[i].decides || report.verdict == CallVerdict::kAccepted) continue;
    std::cout << "\nNot run when serving, so it counts only with --all-calls:\n"
              << CallTitle(selection.calls[i]) << ": " << NameOf(report.verdict) << '\n';
    PrintCall(report);
  }
}

}  // namespace

void PrintCheckAsJson(const Selection& selection, const std::vector<TargetResult>& targets, CallVerdict verdict) {
  Json verdicts = Json::object();
  Json results = Json::array();
  Json not_served = Json::array();
  for (const TargetResult& target : targets) {
    verdicts[target.name()] = NameOf(target.verdict);
    for (std::size_t i = 0; i < selection.calls.size(); ++i) {
      const SelectedCall& call = selection.calls[i];
      (call.decides ? results : not_served).push_back(ResultJson(target.name(), call, target.reports[i]));
    }
  }
  PrintJson({{"verdict", NameOf(verdict)},
             {"platform", targets[0].validator.target().platform},
             {"targets", std::move(verdicts)},
             {"bypasses_signature", selection.bypasses_signature},
             {"results", std::move(results)},
             {"not_served", std::move(not_served)}});
}

void PrintVerdicts(const Selection& selection, const std::vector<TargetResult>& targets, CallVerdict verdict) {
  if (targets.size() == 1) return PrintVerdict(selection, targets[0]);
  std::vector<std::string> deciding;
  for (const TargetResult& target : targets) {
    if (target.verdict == verdict) deciding.push_back(target.name());
  }
  std::cout << NameOf(verdict) << " on " << absl::StrJoin(deciding, ", ") << '\n';
  for (const TargetResult& target : targets) {
    std::cout << '\n';
    PrintVerdict(selection, target);
  }
}

void PrintReleases(const Selection& selection, const std::vector<TargetResult>& targets, const TargetResult& best) {
  std::cout << (best.verdict == CallVerdict::kAccepted ? "The oldest release that accepts it is " + best.name()
                                                       : "No release is known to accept it")
            << ".\n\nrelease  verdict   errors\n";
  for (const TargetResult& target : targets) {
    std::cout << target.name() << "  " << NameOf(target.verdict) << ErrorCauses(selection, target) << '\n';
  }
  std::cout << '\n';
  PrintVerdict(selection, best.verdict == CallVerdict::kRejected ? targets.back() : best);
  std::cout << "\nFor another release's findings and remedies, add --target.\n";
}

}  // namespace xjit::tools
