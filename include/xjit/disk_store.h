// Keeps a compile cache's executables in a folder, so that a restart, or another process, compiles nothing.
//
//     absl::StatusOr<xjit::DiskStore> store = xjit::DiskStore::Open(folder, {.budget_bytes = 1 << 30});
//     xjit::CompileCache cache(backend, {.store = &*store});
//
// See docs/disk_store.md.
#pragma once

#include <absl/status/statusor.h>
#include <absl/strings/str_cat.h>
#include <xjit/core/detail/text.h>
#include <xjit/launch.h>
#include <xjit/launch/disk/file.h>
#include <xjit/launch/disk/folder.h>
#include <xjit/launch/disk/index.h>
#include <xjit/launch/disk/lock_file.h>
#include <xjit/launch/store.h>

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

namespace xjit {

struct DiskStoreOptions {
  /// The most that the store's files hold together. A write first evicts the least recently used entries.
  std::uint64_t budget_bytes = std::uint64_t{4} << 30;
  /// Accepts a folder that other users own or can write to. Each of them can then run code in this process.
  bool shared = false;
};

/// One file for each entry. Any number of threads and processes may use one folder. The object holds only its path.
class DiskStore final : public ExecutableStore {
 public:
  /// Creates the folder if it is missing: private to this user, or to its group if it is `shared`.
  /// Errors: kBadFolder if it cannot be created or opened, is a symbolic link, or is open to other users.
  static absl::StatusOr<DiskStore> Open(const std::filesystem::path& folder, const DiskStoreOptions& options = {}) {
    if (folder.empty()) return detail::InvalidLaunch(LaunchError::kBadFolder, "the store's folder is an empty path");
    std::error_code error;
    std::filesystem::path path = std::filesystem::absolute(folder, error);
    // Opening "link/" or "link/." would follow the link.
    while (path.has_relative_path() && (!path.has_filename() || path.filename() == ".")) path = path.parent_path();
    const absl::Status status = error ? detail::FileError("find", folder.native(), error.value())
                                      : detail::Folder::OpenOrCreate(path, options.shared).status();
    if (!status.ok()) return detail::WithCause(status, LaunchError::kBadFolder);
    return DiskStore(std::move(path), options);
  }

  const std::filesystem::path& folder() const { return path_; }

  absl::StatusOr<std::string> Read(const std::string& name) override {
    return ReadFile(name, UINT64_MAX, /*touch=*/true);
  }
  absl::StatusOr<std::string> Peek(const std::string& name, std::size_t size) override {
    return ReadFile(name, size, /*touch=*/false);
  }

  absl::Status Write(const std::string& name, std::string_view entry) override {
    using detail::IndexUpdate;
    const std::optional<std::uint64_t> id = detail::EntryId(name);
    if (!id) return BadName(name);
    if (IndexUpdate::kHeaderSize + IndexUpdate::Charge(entry.size()) > options_.budget_bytes) {
      return absl::ResourceExhaustedError(
          absl::StrCat("its ", entry.size(), " bytes do not fit the store's budget of ", options_.budget_bytes));
    }
    const absl::StatusOr<detail::Folder> folder = detail::Folder::OpenOrCreate(path_, options_.shared);
    if (!folder.ok()) return folder.status();
    absl::StatusOr<detail::File> index = folder->OpenIndex();
    if (!index.ok()) return index.status();

    detail::LockFile lock(*std::move(index));
    IndexUpdate update(*folder, lock.file());
    if (absl::Status status = update.Begin(); !status.ok()) return status;
    update.Remove(*id);
    if (absl::Status status = update.MakeRoom(entry.size(), options_.budget_bytes); !status.ok()) return status;
    absl::Status status = folder->Write(detail::EntryFile(*id), entry);
    if (status.ok()) update.Add(entry.size());
    update.Commit();
    return status;
  }

  /// The most recently used comes first.
  absl::StatusOr<std::vector<std::string>> List() override {
    const absl::StatusOr<detail::Folder> folder = detail::Folder::Open(path_, options_.shared);
    if (!folder.ok()) return folder.status();
    const absl::StatusOr<detail::FolderContents> contents = folder->Scan();
    if (!contents.ok()) return contents.status();
    std::vector<std::string> names;
    for (const detail::EntryOnDisk& entry : contents->entries) names.push_back(detail::EntryName(entry.id));
    return names;
  }

  absl::StatusOr<std::unique_ptr<StoreLock>> TryLock(const std::string& name) override {
    const std::optional<std::uint64_t> id = detail::EntryId(name);
    if (!id) return BadName(name);
    const absl::StatusOr<detail::Folder> folder = detail::Folder::OpenOrCreate(path_, options_.shared);
    if (!folder.ok()) return folder.status();
    absl::StatusOr<detail::File> index = folder->OpenIndex();
    if (!index.ok()) return index.status();
    auto lock = std::make_unique<detail::LockFile>(*std::move(index));
    const absl::StatusOr<bool> locked = lock->file().TryLockByte(detail::CompileLockByte(*id));
    if (!locked.ok()) return locked.status();
    return std::unique_ptr<StoreLock>(*locked ? std::move(lock) : nullptr);
  }

 private:
  DiskStore(std::filesystem::path path, const DiskStoreOptions& options) : path_(std::move(path)), options_(options) {}

  static absl::Status BadName(const std::string& name) {
    return absl::InvalidArgumentError("got the name " + detail::Quoted(name) +
                                      ", want 16 lowercase hexadecimal digits");
  }

  absl::StatusOr<std::string> ReadFile(const std::string& name, std::uint64_t size, bool touch) const {
    const std::optional<std::uint64_t> id = detail::EntryId(name);
    if (!id) return BadName(name);
    const absl::StatusOr<detail::Folder> folder = detail::Folder::Open(path_, options_.shared);
    if (!folder.ok()) return folder.status();
    return folder->Read(detail::EntryFile(*id), size, options_.budget_bytes, touch);
  }

  std::filesystem::path path_;
  DiskStoreOptions options_;
};

}  // namespace xjit
