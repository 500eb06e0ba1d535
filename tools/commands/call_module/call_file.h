// The calls in a file of any kind that can hold one.
#pragma once

#include <absl/status/statusor.h>
#include <xjit/interop/jax_export.h>
#include <xjit/interop/tensorflow_calls.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace xjit::tools {

struct CallFile {
  enum class Kind { kSavedModel, kGraphDef, kJaxExport, kBareModule };
  Kind kind = Kind::kBareModule;
  std::vector<FoundModuleCall> calls;  // Never empty.
  std::optional<JaxExport> jax_export;
  std::shared_ptr<const void> storage;  // What the two above borrow from.
};

/// Errors: the file is unreadable or malformed, or holds no call module.
absl::StatusOr<CallFile> ReadCallFile(const std::filesystem::path& path);

/// "node in function f", safe for a terminal.
std::string CallTitle(const FoundModuleCall& found);

}  // namespace xjit::tools
