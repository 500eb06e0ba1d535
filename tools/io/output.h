// Writing a model together with the files that belong to it.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>
#include <absl/status/statusor.h>

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/model_file.h"
#include "io/side_file.h"

namespace xjit::tools {

struct Destination {
  std::filesystem::path file;  // Empty for a dry run.
  bool text = false;
  /// If `file` is the graph of a SavedModel folder: the input's graph, whose folder travels with it.
  std::filesystem::path saved_model = {};
};

/// What `-o output` means for `input`. Errors: the name means another format, or what is there may not be replaced.
absl::StatusOr<Destination> ChooseDestination(const ModelFile& input, const std::optional<std::string>& output);

/// Writes everything or, on an error, nothing. No file is replaced but the model itself, and none is removed but its
/// fingerprint. `print_report` runs before the files take their names, as a report that is lost is an error too.
absl::Status WriteModel(const Destination& destination, std::string_view bytes, std::vector<SideFile> side_files,
                        absl::FunctionRef<void()> print_report);

}  // namespace xjit::tools
