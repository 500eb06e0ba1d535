#pragma once

#include <absl/status/statusor.h>

#include <string>

#include "commands/encapsulate/report.h"
#include "io/model_file.h"

namespace xjit::tools {

struct Encapsulated {
  LaunchReport report;
  std::string bytes;
  std::string drawing;
};

/// `file` is a GraphDef or a SavedModel.
absl::StatusOr<Encapsulated> EncapsulateTensorFlow(ModelFile& file, const TensorFlowEncapsulationOptions& options,
                                                   bool text_output, bool draw = false);

}  // namespace xjit::tools
