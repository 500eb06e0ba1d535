// A file through which a disk store takes locks, and which no forked child keeps open.
#pragma once

#include <pthread.h>
#include <xjit/launch/disk/file.h>
#include <xjit/launch/store.h>

#include <mutex>
#include <set>
#include <utility>

namespace xjit::detail {

/// A forked child shares its parent's locks, and would keep them if the parent died. So the child closes its copy of
/// every such file at once.
class LockFile final : public StoreLock {
 public:
  explicit LockFile(File file) : file_(std::move(file)) {
    const std::lock_guard lock(All().mutex);
    All().files.insert(&file_);
  }
  ~LockFile() override {
    const std::lock_guard lock(All().mutex);
    All().files.erase(&file_);
  }

  File& file() { return file_; }

 private:
  struct Registry {
    std::mutex mutex;
    std::set<File*> files;
  };

  /// Never destroyed, because a compile may outlast `main`.
  static Registry& All() {
    static Registry* const registry = [] {
      ::pthread_atfork([] { All().mutex.lock(); }, [] { All().mutex.unlock(); }, CloseInChild);
      return new Registry;
    }();
    return *registry;
  }

  static void CloseInChild() {
    for (File* file : All().files) file->Close().IgnoreError();
    All().mutex.unlock();
  }

  File file_;
};

}  // namespace xjit::detail
