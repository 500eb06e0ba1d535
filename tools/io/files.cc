#include "io/files.h"

#include <absl/strings/str_cat.h>

#include <array>
#include <cerrno>
#include <limits>

namespace xjit::tools {
namespace {

namespace fs = std::filesystem;

constexpr std::uintmax_t kMaxFileSize = std::numeric_limits<std::int32_t>::max();

absl::Status TooLarge(const fs::path& path) {
  return absl::InvalidArgumentError(absl::StrCat(path.string(), ": the file has 2 GiB or more, which is the limit"));
}

}  // namespace

absl::StatusOr<std::string> ReadFile(const fs::path& path) {
  const File file(std::fopen(path.c_str(), "rb"));
  if (!file) return FileError("read", path);
  std::string bytes;
  std::error_code no_size;
  if (const std::uintmax_t size = fs::file_size(path, no_size); !no_size) {
    if (size > kMaxFileSize) return TooLarge(path);
    bytes.reserve(size);
  }
  std::array<char, 1 << 16> block;
  while (const std::size_t count = std::fread(block.data(), 1, block.size(), file.get())) {
    if (bytes.size() + count > kMaxFileSize) return TooLarge(path);
    bytes.append(block.data(), count);
  }
  if (std::ferror(file.get()) != 0) return FileError("read", path);
  return bytes;
}

absl::Status ReadFileAt(const fs::path& path, std::uint64_t offset, absl::Span<char> out) {
  const File file(std::fopen(path.c_str(), "rb"));
  if (!file || fseeko(file.get(), static_cast<off_t>(offset), SEEK_SET) != 0) return FileError("read", path);
  if (std::fread(out.data(), 1, out.size(), file.get()) == out.size()) return absl::OkStatus();
  if (std::ferror(file.get()) != 0) return FileError("read", path);
  return absl::InvalidArgumentError(absl::StrCat(path.string(), ": the file became shorter while it was read"));
}

bool Exists(const fs::path& path) {
  std::error_code missing;
  return fs::exists(fs::symlink_status(path, missing));
}

bool SameFile(const fs::path& a, const fs::path& b) {
  std::error_code missing;
  return fs::equivalent(a, b, missing);
}

fs::path FolderOf(const fs::path& file) { return file.has_parent_path() ? file.parent_path() : "."; }

fs::path Resolved(const fs::path& path) {
  std::error_code error;
  const fs::path absolute = fs::absolute(path, error), resolved = fs::weakly_canonical(absolute, error);
  return error ? absolute : resolved;
}

absl::Status FileError(std::string_view verb, const fs::path& path, std::error_code reason) {
  return absl::InvalidArgumentError(
      absl::StrCat("cannot ", std::string(verb), " ", path.string(), ": ", reason.message()));
}

absl::Status FileError(std::string_view verb, const fs::path& path) {
  return FileError(verb, path, {errno, std::generic_category()});
}

}  // namespace xjit::tools
