#include "io/side_file.h"

#include <absl/types/span.h>

#include <algorithm>
#include <string>
#include <system_error>

#include "io/files.h"
#include "io/progress.h"

namespace xjit::tools {

namespace fs = std::filesystem;

absl::Status ForEachBlock(const SideFile& file, absl::FunctionRef<absl::Status(std::string_view)> take) {
  constexpr std::uint64_t kBlockSize = 1 << 20;
  std::string block;
  std::uint64_t position = 0;
  for (const SideFile::Piece& piece : file.pieces) {
    while (position < piece.to + piece.length) {
      const bool gap = position < piece.to;
      block.assign(std::min(kBlockSize, piece.to + (gap ? 0 : piece.length) - position), '\0');
      absl::Status status;
      if (!gap) status = ReadFileAt(file.source, piece.from + (position - piece.to), absl::MakeSpan(block));
      if (status.ok()) status = take(block);
      if (!status.ok()) return status;
      position += block.size();
    }
  }
  return absl::OkStatus();
}

bool Matches(const fs::path& path, const SideFile& file) {
  std::error_code error;
  const fs::file_status status = fs::symlink_status(path, error);
  if (file.type == SideFile::Type::kFolder) return fs::is_directory(status);
  if (file.type == SideFile::Type::kLink) return SameFile(path, file.source);
  if (!fs::is_regular_file(status) || fs::file_size(path, error) != file.size()) return false;
  if (SameFile(path, file.source)) return true;

  Progress progress("Comparing with the earlier output", file.size());
  std::string found;
  std::uint64_t position = 0;
  const auto compare = [&](std::string_view wanted) {
    found.resize(wanted.size());
    const bool same = ReadFileAt(path, position, absl::MakeSpan(found)).ok() && found == wanted;
    position += wanted.size();
    progress.Advance(wanted.size());
    return same ? absl::OkStatus() : absl::CancelledError();
  };
  return ForEachBlock(file, compare).ok();
}

ModelFolders::ModelFolders(const fs::path& graph_file)
    : given(Resolved(FolderOf(graph_file))), resolved(FolderOf(Resolved(graph_file))) {}

bool ModelFolders::Hold(const fs::path& file) const {
  const auto holds = [&](const fs::path& folder) {
    return std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first == folder.end();
  };
  return holds(given) || holds(resolved);
}

}  // namespace xjit::tools
