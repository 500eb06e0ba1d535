// Reading files, and asking about paths. Every error names the path.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <absl/types/span.h>

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <system_error>

namespace xjit::tools {

struct FileCloser {
  void operator()(std::FILE* file) const { std::fclose(file); }
};
using File = std::unique_ptr<std::FILE, FileCloser>;

/// Reads a file or a pipe of less than 2 GiB, which is protobuf's limit and FlatBuffers'.
absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path);

/// Fills `out` with the bytes of `path` from `offset` on.
absl::Status ReadFileAt(const std::filesystem::path& path, std::uint64_t offset, absl::Span<char> out);

/// Whether the name is taken, be it by a link that leads nowhere.
bool Exists(const std::filesystem::path& path);

/// Whether both lead to one file or folder.
bool SameFile(const std::filesystem::path& a, const std::filesystem::path& b);

std::filesystem::path FolderOf(const std::filesystem::path& file);

/// The absolute path without links, as far as it exists.
std::filesystem::path Resolved(const std::filesystem::path& path);

/// "cannot `verb` `path`: reason". Without a `reason`, `errno` gives it.
absl::Status FileError(std::string_view verb, const std::filesystem::path& path, std::error_code reason);
absl::Status FileError(std::string_view verb, const std::filesystem::path& path);

}  // namespace xjit::tools
