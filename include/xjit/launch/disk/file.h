// An open POSIX file, whose failures are statuses.
#pragma once

#include <absl/status/statusor.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xjit/core/detail/text.h>

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#if __has_include(<absl/strings/resize_and_overwrite.h>)
#include <absl/strings/resize_and_overwrite.h>
#endif

namespace xjit::detail {

/// `fill` writes at most `size` bytes, and returns how many. Only a recent Abseil can skip clearing them first.
template <class Fill>
std::string FilledString(std::size_t size, Fill fill) {
  std::string bytes;
#if __has_include(<absl/strings/resize_and_overwrite.h>)
  absl::StringResizeAndOverwrite(bytes, size, [&](char* out, std::size_t) { return fill(out); });
#else
  bytes.resize(size);
  bytes.resize(fill(bytes.data()));
#endif
  return bytes;
}

/// Never NotFound, which to a store means a plain miss.
inline absl::Status FileError(const char* action, std::string_view name, int error = errno) {
  const absl::StatusCode code =
      error == ENOSPC || error == EDQUOT || error == EFBIG  ? absl::StatusCode::kResourceExhausted
      : error == EACCES || error == EPERM || error == EROFS ? absl::StatusCode::kPermissionDenied
                                                            : absl::StatusCode::kUnavailable;
  return {code,
          detail::Cat("cannot ", action, " ", detail::Quoted(name), ": ", std::generic_category().message(error))};
}

using FileFacts = struct stat;

/// In nanoseconds.
inline std::uint64_t ModificationTime(const FileFacts& facts) {
#ifdef __APPLE__
  const timespec time = facts.st_mtimespec;
#else
  const timespec time = facts.st_mtim;
#endif
  return static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
}

class File {
 public:
  /// Opens `name` in the folder `parent`. It follows no link, and does not block on a pipe. On failure `is_open()` is
  /// false, and `errno` says why.
  File(int parent, std::string name, int flags, mode_t mode = 0)
      : name_(std::move(name)),
        descriptor_(::openat(parent, name_.c_str(), flags | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, mode)) {}
  File(File&& other) noexcept
      : name_(std::move(other.name_)),
        descriptor_(std::exchange(other.descriptor_, -1)),
        locked_by_(other.locked_by_) {}
  ~File() { Close().IgnoreError(); }

  bool is_open() const { return descriptor_ >= 0; }
  int descriptor() const { return descriptor_; }
  const std::string& name() const { return name_; }

  /// A network file system may report a failed write only here.
  absl::Status Close() {
    if (!is_open()) return absl::OkStatus();
    if (locked_by_ == ::getpid()) SetLock(F_UNLCK, 0, 0);  // Closing would not do if a forked child has it open too.
    return ::close(std::exchange(descriptor_, -1)) == 0 ? absl::OkStatus() : detail::FileError("close", name_);
  }

  absl::StatusOr<FileFacts> Facts() const {
    FileFacts facts{};
    if (::fstat(descriptor_, &facts) != 0) return detail::FileError("examine", name_);
    return facts;
  }

  /// Fewer bytes if the file ends first.
  absl::StatusOr<std::string> ReadAt(std::uint64_t offset, std::size_t size) const {
    absl::Status status;
    std::string bytes = detail::FilledString(size, [&](char* out) {
      std::size_t done = 0;
      while (done < size && status.ok()) {
        const ssize_t count = ::pread(descriptor_, out + done, std::min(size - done, kLargestTransfer),
                                      static_cast<off_t>(offset + done));
        if (count == 0) break;
        if (count < 0 && errno != EINTR) status = detail::FileError("read", name_);
        if (count > 0) done += count;
      }
      return done;
    });
    if (!status.ok()) return status;
    return bytes;
  }

  absl::Status WriteAt(std::uint64_t offset, std::string_view bytes) const {
    // Writing past this limit would kill the process, with SIGXFSZ.
    if (rlimit limit{}; ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && offset + bytes.size() > limit.rlim_cur) {
      return detail::FileError("write", name_, EFBIG);
    }
    for (std::size_t done = 0; done < bytes.size();) {
      const ssize_t count = ::pwrite(descriptor_, bytes.data() + done, std::min(bytes.size() - done, kLargestTransfer),
                                     static_cast<off_t>(offset + done));
      if (count < 0 && errno != EINTR) return detail::FileError("write", name_);
      if (count > 0) done += count;
    }
    return absl::OkStatus();
  }

  absl::Status Truncate(std::uint64_t size) const {
    return ::ftruncate(descriptor_, static_cast<off_t>(size)) == 0 ? absl::OkStatus() : detail::FileError("cut", name_);
  }

  /// Sets the modification time to now, if that is allowed. Only the owner may give the time, which is finer than the
  /// file system's own clock.
  void Touch() const {
    timespec times[2] = {{0, UTIME_OMIT}, {}};
    ::clock_gettime(CLOCK_REALTIME, &times[1]);
    if (::futimens(descriptor_, times) != 0) ::futimens(descriptor_, nullptr);
  }

  /// Locks one byte until the file is closed or the process dies. False if it is locked through any other `File`, in
  /// this process too. The byte need not exist.
  absl::StatusOr<bool> TryLockByte(std::uint64_t offset) {
    if (SetLock(F_WRLCK, static_cast<off_t>(offset), 1)) {
      locked_by_ = ::getpid();
      return true;
    }
    if (errno == EAGAIN || errno == EACCES || errno == EINTR) return false;
    return detail::FileError("lock", name_);
  }

 private:
  static constexpr std::size_t kLargestTransfer = 1 << 30;  // macOS refuses 2 GiB in one call.

  /// An open file description lock. The older kind belongs to the process, which loses it by closing any copy.
#if defined(__APPLE__) && !defined(F_OFD_SETLK)
  static constexpr int kSetLock = 90;  // Older SDKs do not name it.
#else
  static constexpr int kSetLock = F_OFD_SETLK;
#endif

  bool SetLock(short type, off_t offset, off_t size) const {
    struct flock range{};
    range.l_type = type;
    range.l_whence = SEEK_SET;
    range.l_start = offset;
    range.l_len = size;
    return ::fcntl(descriptor_, kSetLock, &range) == 0;
  }

  std::string name_;
  int descriptor_;
  pid_t locked_by_ = 0;
};

}  // namespace xjit::detail
