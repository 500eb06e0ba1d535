// Prints what `xjit check` has found.
#pragma once

#include <xjit/call_module.h>

#include <string>
#include <vector>

#include "commands/call_module/selection.h"

namespace xjit::tools {

struct TargetResult {
  CallValidator validator;
  CallVerdict verdict = CallVerdict::kAccepted;  // That of the worst call that decides.
  std::vector<CallReport> reports = {};          // One for each selected call.

  const std::string& name() const { return validator.target().name; }
};

void PrintCheckAsJson(const Selection& selection, const std::vector<TargetResult>& targets, CallVerdict verdict);

/// The verdict of each named target, with its outputs or its findings. Of several, `verdict` comes first.
void PrintVerdicts(const Selection& selection, const std::vector<TargetResult>& targets, CallVerdict verdict);

/// Which release is the oldest to accept the file, a line for each release, and then the verdict of one.
void PrintReleases(const Selection& selection, const std::vector<TargetResult>& targets, const TargetResult& best);

}  // namespace xjit::tools
