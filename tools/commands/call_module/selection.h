// Which calls of a file `xjit check` judges, and with what inputs.
#pragma once

#include <absl/status/statusor.h>
#include <xjit/call_module.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "commands/call_module/call_file.h"
#include "commands/call_module/check.h"

namespace xjit::tools {

struct SelectedCall {
  std::string node;
  std::optional<std::string_view> function;
  ModuleCall call;
  bool decides = true;  // False for one that serving never runs, which is reported apart.
  std::optional<std::string> signature = {};
  std::vector<CallFinding> signature_errors = {};  // Where the user's inputs do not fit that signature.
};

struct Selection {
  std::vector<SelectedCall> calls;  // They borrow from the file. At least one decides.
  bool bypasses_signature = false;  // The user's inputs fit only a call inside the model, and were given to that.
};

/// Errors: an input is malformed, or a name is not one of the model's.
absl::StatusOr<Selection> SelectCalls(const CallFile& file, const CheckArguments& arguments);

}  // namespace xjit::tools
