#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <string>
#include <vector>

#include "commands/exit_status.h"

namespace xjit::tools {

struct EncapsulateArguments {
  std::string input;
  std::optional<std::string> output;
  std::vector<std::string> keep;
  bool soft_placement = false;
  bool json = false;
};

absl::StatusOr<ExitStatus> RunEncapsulate(const EncapsulateArguments& arguments);

}  // namespace xjit::tools
