// A disk store's folder: who may write to it, and which of its files are the store's.
#pragma once

#include <absl/status/statusor.h>
#include <absl/strings/str_cat.h>
#include <dirent.h>
#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xjit/core/detail/text.h>
#include <xjit/launch/disk/file.h>
#include <xjit/launch/store/entry.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace xjit::detail {

inline constexpr char kEntrySuffix[] = ".xjit";
inline constexpr char kTemporarySuffix[] = ".xjit-tmp";
inline constexpr char kIndexFile[] = "xjit.index";

inline std::string EntryFile(std::uint64_t id) { return detail::EntryName(id) + kEntrySuffix; }

/// Random, because process ids repeat across hosts and containers.
inline std::string NewTemporaryFile() {
  std::uint64_t id = 0;
  if (::getentropy(&id, sizeof id) != 0) id = ::getpid();
  return detail::EntryName(id) + kTemporarySuffix;
}

/// The number in `name`, if that is exactly an `EntryName` and then `suffix`.
inline std::optional<std::uint64_t> EntryId(std::string_view name, const char* suffix = "") {
  std::uint64_t id = 0;
  std::from_chars(name.data(), name.data() + name.size(), id, 16);
  return name == detail::EntryName(id) + suffix ? std::optional(id) : std::nullopt;
}

struct EntryOnDisk {
  std::uint64_t id;
  std::uint64_t last_used;
  std::uint64_t size;
};

struct FolderContents {
  std::vector<EntryOnDisk> entries;  // Most recently used first.
  std::vector<std::string> temporary_files;
};

/// Opened and checked anew for each operation, which then reaches files only through it. So the folder may be removed
/// or replaced at any time, and what is used is always what was checked.
class Folder {
 public:
  static absl::StatusOr<Folder> Open(const std::filesystem::path& path, bool shared) {
    File file(AT_FDCWD, path.string(), O_RDONLY | O_DIRECTORY);
    if (!file.is_open()) {
      const int error = errno;
      if (FileFacts facts{}; ::lstat(path.c_str(), &facts) != 0 || !S_ISLNK(facts.st_mode)) {
        return detail::FileError("open the folder", file.name(), error);
      }
      return absl::PermissionDeniedError(detail::Quoted(file.name()) + " is a symbolic link; give the folder itself");
    }
    const absl::StatusOr<FileFacts> facts = file.Facts();
    if (!facts.ok()) return facts.status();
    if (absl::Status status = CheckWriters(file.name(), *facts, shared); !status.ok()) return status;
    return Folder(std::move(file), shared, shared ? (facts->st_mode & 0666) : 0600);
  }

  /// Makes it first, with its parents, if it is missing.
  static absl::StatusOr<Folder> OpenOrCreate(const std::filesystem::path& path, bool shared) {
    if (FileFacts facts{}; ::lstat(path.c_str(), &facts) != 0) {
      std::filesystem::path parent;
      for (const std::filesystem::path& part : path.parent_path()) ::mkdir((parent /= part).c_str(), 0755);
      if (::mkdir(path.c_str(), 0700) == 0) {
        if (shared) ::fchmod(File(AT_FDCWD, path.string(), O_RDONLY | O_DIRECTORY).descriptor(), S_ISGID | 0770);
      } else if (errno != EEXIST) {
        return detail::FileError("create the folder", path.native());
      }
    }
    return Open(path, shared);
  }

  /// At most `size` bytes of an entry's file, which must be no larger than `limit`. Errors: NotFound, among others.
  absl::StatusOr<std::string> Read(const std::string& name, std::uint64_t size, std::uint64_t limit, bool touch) const {
    const File file(descriptor(), name, O_RDONLY);
    if (!file.is_open())
      return errno == ENOENT ? absl::NotFoundError("no such entry") : detail::FileError("open", name);
    const absl::StatusOr<FileFacts> facts = FactsOfOwnFile(file);
    if (!facts.ok()) return facts.status();
    if (std::cmp_greater(facts->st_size, limit)) {
      return absl::ResourceExhaustedError(detail::Quoted(name) + " is larger than the store's budget");
    }
    if (touch) file.Touch();
    return file.ReadAt(0, std::min<std::uint64_t>(size, facts->st_size));
  }

  /// Writes a temporary file, and renames it, so that nobody sees a part of `name`.
  absl::Status Write(const std::string& name, std::string_view bytes) const {
    const std::string temporary = detail::NewTemporaryFile();
    File file = Create(temporary);
    if (!file.is_open()) return detail::FileError("create", temporary);
    absl::Status status = file.WriteAt(0, bytes);
    file.Touch();
    status.Update(file.Close());
    if (status.ok() && ::renameat(descriptor(), temporary.c_str(), descriptor(), name.c_str()) != 0) {
      status = detail::FileError("rename a file to", name);
      // A network file system may lose the file or repeat the request. That is no fault if the entry is there.
      if (Examine(name)) status = absl::OkStatus();
      Remove(temporary);
    }
    if (!status.ok()) Remove(temporary);
    return status;
  }

  /// For reading and writing. It is the only file that is changed in place, so a link in its place is replaced.
  absl::StatusOr<File> OpenIndex() const {
    constexpr int kAttempts = 3;  // Another process may be creating it too.
    absl::Status status;
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      File existing(descriptor(), kIndexFile, O_RDWR);
      const int error = existing.is_open() ? 0 : errno;
      if (error == 0) {
        const absl::StatusOr<FileFacts> facts = FactsOfOwnFile(existing);
        if (facts.ok() && facts->st_nlink == 1) return existing;
      } else if (error != ENOENT && error != ELOOP) {
        return detail::FileError("open", kIndexFile, error);
      }
      if (error != ENOENT) Remove(kIndexFile);
      File created = Create(kIndexFile);
      if (created.is_open()) return created;
      status = detail::FileError("create", kIndexFile);
    }
    return status;
  }

  /// Nothing unless it is a regular file.
  std::optional<FileFacts> Examine(const std::string& name) const {
    FileFacts facts{};
    const bool regular =
        ::fstatat(descriptor(), name.c_str(), &facts, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(facts.st_mode);
    return regular ? std::optional(facts) : std::nullopt;
  }

  bool Remove(const std::string& name) const { return ::unlinkat(descriptor(), name.c_str(), 0) == 0; }

  /// When a file was last added, removed or renamed. 0 if that is unknown.
  std::uint64_t LastChange() const { return detail::ModificationTime(file_.Facts().value_or(FileFacts{})); }

  /// The store's own files. It skips whatever it cannot examine.
  absl::StatusOr<FolderContents> Scan() const {
    const int own = ::openat(descriptor(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const std::unique_ptr<DIR, void (*)(DIR*)> stream(::fdopendir(own), [](DIR* old) { ::closedir(old); });
    if (!stream) {
      const absl::Status status = detail::FileError("list", file_.name());
      if (own >= 0) ::close(own);
      return status;
    }
    FolderContents contents;
    while (const dirent* item = ::readdir(stream.get())) {
      const std::string name = item->d_name;
      if (const std::optional<std::uint64_t> id = detail::EntryId(name, kEntrySuffix)) {
        const std::optional<FileFacts> facts = Examine(name);
        if (facts) {
          contents.entries.push_back(
              {*id, detail::ModificationTime(*facts), static_cast<std::uint64_t>(facts->st_size)});
        }
      } else if (detail::EntryId(name, kTemporarySuffix) && Examine(name)) {
        contents.temporary_files.push_back(name);
      }
    }
    std::ranges::sort(contents.entries, std::greater(), &EntryOnDisk::last_used);
    return contents;
  }

 private:
  Folder(File file, bool shared, mode_t file_mode) : file_(std::move(file)), shared_(shared), file_mode_(file_mode) {}

  int descriptor() const { return file_.descriptor(); }

  /// Root may own it, as in a container's image, since root could change any file anyway.
  static absl::Status CheckWriters(const std::string& name, const FileFacts& facts, bool shared) {
    const bool foreign = facts.st_uid != ::geteuid() && facts.st_uid != 0;
    if (shared || (!foreign && (facts.st_mode & (S_IWGRP | S_IWOTH)) == 0)) return absl::OkStatus();
    return absl::PermissionDeniedError(absl::StrCat(
        detail::Quoted(name), foreign ? " belongs to another user" : " can be written by other users",
        ", who could then run code in this process; make it private, or set DiskStoreOptions::shared to trust them"));
  }

  absl::StatusOr<FileFacts> FactsOfOwnFile(const File& file) const {
    absl::StatusOr<FileFacts> facts = file.Facts();
    if (!facts.ok()) return facts;
    if (!S_ISREG(facts->st_mode)) return absl::DataLossError(detail::Quoted(file.name()) + " is not a regular file");
    if (absl::Status status = CheckWriters(file.name(), *facts, shared_); !status.ok()) return status;
    return facts;
  }

  File Create(const std::string& name) const {
    File file(descriptor(), name, O_RDWR | O_CREAT | O_EXCL, file_mode_);
    if (file.is_open() && shared_) ::fchmod(file.descriptor(), file_mode_);  // Whatever the umask.
    return file;
  }

  File file_;
  bool shared_;
  mode_t file_mode_;
};

}  // namespace xjit::detail
