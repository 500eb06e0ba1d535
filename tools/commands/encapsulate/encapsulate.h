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
  std::optional<std::string> dot;
  std::vector<std::string> keep;
  bool auto_cluster = false;
  bool soft_placement = false;
  bool json = false;
};

absl::StatusOr<ExitStatus> RunEncapsulate(const EncapsulateArguments& arguments);

}  // namespace xjit::tools
