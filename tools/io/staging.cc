#include "io/staging.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <system_error>
#include <tuple>

#include "io/files.h"

namespace xjit::tools {
namespace {

namespace fs = std::filesystem;

constexpr int kEndingSignals[] = {SIGHUP, SIGINT, SIGPIPE, SIGTERM};

}  // namespace

Staging::Staging(fs::path model_file) : model_file_(std::move(model_file)), base_(Resolved(FolderOf(model_file_))) {
  for (; !Exists(base_) && base_.has_relative_path(); base_ = base_.parent_path()) {
    missing_ = base_.filename() / missing_;
  }
  sigemptyset(&delayed_);
  for (const int signal : kEndingSignals) {
    struct sigaction action = {};
    if (sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_DFL) sigaddset(&delayed_, signal);
  }
  sigprocmask(SIG_BLOCK, &delayed_, &old_mask_);
}

Staging::~Staging() {
  std::error_code ignored;
  for (; !renamed_.empty(); renamed_.pop_back()) fs::rename(renamed_.back().second, renamed_.back().first, ignored);
  if (!root_.empty()) fs::remove_all(root_, ignored);
  sigprocmask(SIG_SETMASK, &old_mask_, nullptr);
}

bool Staging::Interrupted() const {
  sigset_t pending;
  sigpending(&pending);
  return std::ranges::any_of(
      kEndingSignals, [&](int signal) { return sigismember(&delayed_, signal) && sigismember(&pending, signal); });
}

/// The file gets the permissions of `like`, if that is a file. If it replaces that file, it gets its owner too.
absl::Status Staging::Write(const fs::path& name, const fs::path& like, absl::FunctionRef<absl::Status(Sink)> content) {
  const fs::path shown = model_file_.parent_path() / name;
  const File file(std::fopen(Staged(name).c_str(), "wbx"));
  if (!file) return FileError("write", shown);
  const int descriptor = fileno(file.get());
  if (struct stat old = {}; lstat(like.c_str(), &old) == 0 && S_ISREG(old.st_mode)) {
    // Not every user and not every file system can set these.
    if (like == model_file_) std::ignore = fchown(descriptor, old.st_uid, old.st_gid);
    std::ignore = fchmod(descriptor, old.st_mode & 0777);
  }
  const absl::Status written = content([&](std::string_view block) {
    if (Interrupted()) return absl::CancelledError("interrupted");
    const bool whole = std::fwrite(block.data(), 1, block.size(), file.get()) == block.size();
    return whole ? absl::OkStatus() : FileError("write", shown);
  });
  if (!written.ok()) return written;
  return std::fflush(file.get()) == 0 && fsync(descriptor) == 0 ? absl::OkStatus() : FileError("write", shown);
}

absl::Status Staging::AddModel(std::string_view bytes) {
  std::string root = (base_ / kPrefix).string() + "XXXXXX";
  if (mkdtemp(root.data()) == nullptr) return FileError("write", model_file_);
  root_ = root;
  std::error_code error;
  fs::create_directories(root_ / "new" / missing_, error);
  if (error) return FileError("write", model_file_, error);
  return Write(model_file_.filename(), model_file_, [&](Sink sink) { return sink(bytes); });
}

absl::Status Staging::Add(const SideFile& file, Progress& progress) {
  added_.push_back(file.name);
  std::error_code error;
  fs::create_directories(Staged(file.name).parent_path(), error);
  if (file.type == SideFile::Type::kFile) {
    return Write(file.name, file.source, [&](Sink sink) {
      return ForEachBlock(file, [&](std::string_view block) {
        progress.Advance(block.size());
        return sink(block);
      });
    });
  }
  if (file.type == SideFile::Type::kLink) {
    fs::create_symlink(file.source, Staged(file.name), error);
  } else {
    const auto mode = static_cast<mode_t>(fs::status(file.source, error).permissions() | fs::perms::owner_all);
    if (!error && mkdir(Staged(file.name).c_str(), mode) != 0) error.assign(errno, std::generic_category());
  }
  return error ? FileError("write", model_file_.parent_path() / file.name, error) : absl::OkStatus();
}

absl::Status Staging::Rename(const fs::path& from, const fs::path& to, const fs::path& name) {
  if (std::rename(from.c_str(), to.c_str()) != 0) return FileError("write", model_file_.parent_path() / name);
  renamed_.emplace_back(from, to);
  return absl::OkStatus();
}

/// Renames the outermost folder on the way to `name` that is not there yet, or else the file.
absl::Status Staging::Publish(const fs::path& name) {
  if (!Exists(Staged(name))) return absl::OkStatus();  // It went with its folder.
  fs::path outermost;
  for (const fs::path& part : missing_ / name) {
    outermost /= part;
    if (!Exists(base_ / outermost)) return Rename(root_ / "new" / outermost, base_ / outermost, name);
  }
  if (name == model_file_.filename()) return Rename(Staged(name), base_ / outermost, name);
  return FileError("write", model_file_.parent_path() / name, std::make_error_code(std::errc::file_exists));
}

absl::Status Staging::Commit() {
  absl::Status status = Interrupted() ? absl::CancelledError("interrupted") : absl::OkStatus();
  for (const fs::path& name : removed_) {
    if (status.ok()) status = Rename(base_ / missing_ / name, root_ / name, name);
  }
  added_.push_back(model_file_.filename());
  for (const fs::path& name : added_) {
    if (status.ok()) status = Publish(name);
  }
  if (status.ok()) renamed_.clear();
  return status;
}

}  // namespace xjit::tools
