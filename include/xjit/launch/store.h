// Where a compile cache keeps executables for other processes, and for later ones.
#pragma once

#include <absl/status/statusor.h>

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace xjit {

/// A held lock. Derive from it, and unlock in the destructor.
class StoreLock {
 public:
  virtual ~StoreLock() = default;
};

/// Byte strings by name. A name is 16 lowercase hexadecimal digits. Threads call every method at the same time.
///
/// The cache checks all that it reads, so a store may lose, cut or mix up entries, and any method may fail or throw:
/// that costs a compile and never a launch. A store must bound its own waits, and keep out writers who are not trusted
/// to run code in its readers.
class ExecutableStore {
 public:
  virtual ~ExecutableStore() = default;

  /// Errors: NotFound if there is no such entry; any other is a fault.
  virtual absl::StatusOr<std::string> Read(const std::string& name) = 0;

  /// Adds or replaces an entry.
  virtual absl::Status Write(const std::string& name, std::string_view entry) = 0;

  /// The names of all entries.
  virtual absl::StatusOr<std::vector<std::string>> List() = 0;

  /// Claims the compile of an entry, or gives null at once if another has. A lock must come free if its process dies.
  /// The default excludes nobody, so processes that miss together all compile.
  virtual absl::StatusOr<std::unique_ptr<StoreLock>> TryLock(const std::string& /*name*/) {
    return std::make_unique<StoreLock>();
  }

  /// Like `Read`, but it may stop after `size` bytes, and does not count as a use. Listing needs only an entry's start.
  virtual absl::StatusOr<std::string> Peek(const std::string& name, std::size_t /*size*/) { return Read(name); }
};

}  // namespace xjit
