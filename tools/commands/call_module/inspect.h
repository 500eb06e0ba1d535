#pragma once

#include <absl/status/statusor.h>

#include <string>

#include "commands/exit_status.h"

namespace xjit::tools {

struct InspectArguments {
  std::string file;
  bool json = false;
};

absl::StatusOr<ExitStatus> RunInspect(const InspectArguments& arguments);

}  // namespace xjit::tools
