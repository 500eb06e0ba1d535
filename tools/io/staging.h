#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>
#include <signal.h>

#include <filesystem>
#include <string_view>
#include <utility>
#include <vector>

#include "io/progress.h"
#include "io/side_file.h"

namespace xjit::tools {

/// Builds an output in a hidden folder, and then renames it into place. Until Commit nothing else changes, and the
/// hidden folder goes with this object. A signal that would end the process, such as Ctrl-C, waits for that.
class Staging {
 public:
  /// How the name of a hidden folder starts. One is left only by a kill or a crash.
  static constexpr std::string_view kPrefix = ".xjit-";

  explicit Staging(std::filesystem::path model_file);
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging();

  /// Comes first. A model that replaces a file takes over its owner and permissions; a link is itself replaced.
  absl::Status AddModel(std::string_view bytes);

  /// Requires: its name is free, or is given to Remove. A folder comes before what it holds.
  absl::Status Add(const SideFile& file, Progress& progress);

  /// A file in the model's folder that does not fit the new model.
  void Remove(const std::filesystem::path& name) { removed_.push_back(name); }

  /// The model comes last, so that it never names a file that is not there. After an error, all is as it was.
  absl::Status Commit();

 private:
  using Sink = absl::FunctionRef<absl::Status(std::string_view)>;

  std::filesystem::path Staged(const std::filesystem::path& name) const { return root_ / "new" / missing_ / name; }
  absl::Status Write(const std::filesystem::path& name, const std::filesystem::path& like,
                     absl::FunctionRef<absl::Status(Sink)> content);
  absl::Status Publish(const std::filesystem::path& name);
  absl::Status Rename(const std::filesystem::path& from, const std::filesystem::path& to,
                      const std::filesystem::path& name);
  bool Interrupted() const;

  std::filesystem::path model_file_;
  std::filesystem::path base_;     // The model's folder, or the nearest one above it that exists.
  std::filesystem::path missing_;  // From there to the model's folder.
  std::filesystem::path root_;     // The hidden folder, in `base_`.
  std::vector<std::filesystem::path> added_, removed_;
  std::vector<std::pair<std::filesystem::path, std::filesystem::path>> renamed_;
  sigset_t delayed_, old_mask_;
};

}  // namespace xjit::tools
