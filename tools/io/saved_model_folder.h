// What travels with a SavedModel's graph.
#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <string_view>
#include <vector>

#include "io/side_file.h"

namespace xjit::tools {

/// The folder of the SavedModel whose graph is in `graph_file`, or an empty path for a file that stands alone.
std::filesystem::path SavedModelFolder(const std::filesystem::path& graph_file);

struct FolderChanges {
  std::vector<SideFile> added;
  std::vector<std::filesystem::path> removed;
};

/// What the folder of `output` needs in order to be the SavedModel of `input` with the graph `bytes`.
/// Errors: a file of the input cannot be read; the folder holds something that the output would not.
absl::StatusOr<FolderChanges> PlanSavedModelFolder(const std::filesystem::path& input,
                                                   const std::filesystem::path& output, std::string_view bytes);

}  // namespace xjit::tools
