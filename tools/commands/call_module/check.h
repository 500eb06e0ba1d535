#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <string>
#include <vector>

#include "commands/exit_status.h"

namespace xjit::tools {

struct CheckArguments {
  std::string file;
  std::vector<std::string> targets;
  std::optional<std::string> signature;
  std::string platform = "CPU";
  std::vector<std::string> inputs;
  std::vector<std::string> disabled_checks;
  bool all_calls = false;
  bool json = false;
};

absl::StatusOr<ExitStatus> RunCheck(const CheckArguments& arguments);

}  // namespace xjit::tools
