// The files that belong to a model beside its graph: external data, variables and assets.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>

#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

namespace xjit::tools {

/// A part of an output, and where it comes from.
struct SideFile {
  enum class Type { kFile, kFolder, kLink };
  struct Piece {
    std::uint64_t from, to, length;
  };

  std::filesystem::path name;    // Relative to the output's folder.
  std::filesystem::path source;  // Resolved. For a link, where it leads.
  Type type = Type::kFile;
  std::vector<Piece> pieces = {};  // A file is these pieces of `source`, in order, with zeros between them.

  std::uint64_t size() const { return pieces.empty() ? 0 : pieces.back().to + pieces.back().length; }
};

/// Hands the content of `file` to `take` a block at a time, until that returns an error.
absl::Status ForEachBlock(const SideFile& file, absl::FunctionRef<absl::Status(std::string_view)> take);

/// Whether `path` already is what `file` describes.
bool Matches(const std::filesystem::path& path, const SideFile& file);

/// Where a model's side files may lie: in the folder of its graph's file, as given or with links resolved. In a Hugging
/// Face cache, the graph and its data are links from the first into the second.
struct ModelFolders {
  explicit ModelFolders(const std::filesystem::path& graph_file);

  /// Requires: `file` is resolved.
  bool Hold(const std::filesystem::path& file) const;

  std::filesystem::path given, resolved;
};

}  // namespace xjit::tools
