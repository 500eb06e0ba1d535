// The files that hold an ONNX model's external data: finding them beside the input, and naming them beside the output.
#pragma once

#include <absl/status/statusor.h>
#include <xjit/interop/onnx_external_data.h>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "io/side_file.h"

namespace xjit::tools {

/// A model's files by location, resolved. Each is there once.
using ExternalFiles = std::map<std::string, std::filesystem::path>;

/// Also gives all references to one file the same spelling.
/// Errors: a file is missing, is outside the folders of `model_file`, or is `output`.
absl::StatusOr<ExternalFiles> FindExternalFiles(const std::vector<ExternalReference>& references,
                                                const std::filesystem::path& model_file,
                                                const std::filesystem::path& output);

/// Names each of `packed` in the folder of `output`, and points `references` there. No name is taken from other
/// content, since another model may use it. Returns: the files that are not there yet.
std::vector<SideFile> PlaceExternalFiles(const std::vector<PackedFile>& packed, const ExternalFiles& sources,
                                         const std::vector<ExternalReference>& references,
                                         const std::filesystem::path& output);

}  // namespace xjit::tools
