#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <string>
#include <vector>

#include "commands/exit_status.h"

namespace xjit::tools {

struct CheckArguments {
  std::string file;
  std::optional<std::string> target;
  std::string platform = "CPU";
  std::vector<std::string> inputs;
  std::vector<std::string> disabled_checks;
  bool json = false;
};

absl::StatusOr<ExitStatus> RunCheck(const CheckArguments& arguments);

}  // namespace xjit::tools
