// The calls in a file of any kind that can hold one.
#pragma once

#include <absl/status/statusor.h>
#include <xjit/interop/jax_export.h>
#include <xjit/interop/tensorflow_calls.h>

#include <cstddef>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tensorflow_saved_model.pb.h"

namespace xjit::tools {

/// A report has a part for each call on each target.
inline constexpr std::size_t kMaxCalls = 10'000;

struct ModelSignature {
  const schema::tf::MetaGraphDef* meta_graph;
  ServingSignature signature;
};

struct CallFile {
  enum class Kind { kSavedModel, kGraphDef, kJaxExport, kBareModule };
  Kind kind = Kind::kBareModule;
  std::vector<FoundModuleCall> calls;  // Never empty.
  std::optional<JaxExport> jax_export;
  std::shared_ptr<const void> storage;  // What the other members borrow from.
  std::vector<ModelSignature> signatures = {};
};

/// Errors: the file is unreadable or malformed, or holds no call module.
absl::StatusOr<CallFile> ReadCallFile(const std::filesystem::path& path);

/// "x=float32[?,8]" for each input, which is how `--input` takes it.
std::vector<std::string> InputTexts(const ServingSignature& signature);

}  // namespace xjit::tools
