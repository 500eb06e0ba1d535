#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <string>
#include <vector>

#include "commands/exit_status.h"

namespace xjit::tools {

struct DedupArguments {
  std::string input;
  std::optional<std::string> output;
  std::vector<std::string> keep;
  std::vector<std::string> ops;
  std::vector<std::string> explain;
  bool json = false;
};

absl::StatusOr<ExitStatus> RunDedup(const DedupArguments& arguments);

}  // namespace xjit::tools
