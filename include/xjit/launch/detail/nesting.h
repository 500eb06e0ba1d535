// Keeps calls from inside `Run` or `Compile` from deadlocking. A thread can wait for a variable or for a compile, so a
// cycle of waits is of one of three kinds:
//
// - Variables alone. They are locked oldest first, and a thread that holds some may only add newer ones.
// - Compiles alone. Each records the compile that it needs, and a need that would close a cycle is refused.
// - Both. Then some thread holds variables while it waits for a compile that waits for a variable. That thread
//   gives up.
#pragma once

#include <absl/status/status.h>
#include <xjit/launch/error.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

namespace xjit::detail {

/// A variable's place in the order of locking. Never 0.
inline std::uint64_t NextLockRank() {
  static constinit std::atomic<std::uint64_t> last = 0;
  return last.fetch_add(1, std::memory_order_relaxed) + 1;
}

/// What one compile is waiting for.
struct CompileWaits {
  static inline constinit std::mutex mutex;  // Guards every `needs`, because a chain may cross caches.

  std::shared_ptr<CompileWaits> needs;
  std::atomic<bool> for_variable = false;
};

/// What this thread is in the middle of.
struct Nesting {
  std::uint64_t newest_held = 0;    // The highest rank among the variables that it has locked.
  bool read_donated = false;        // The innermost `Run` called `Read` on a value that is being overwritten.
  CompileWaits* compile = nullptr;  // The innermost compile that it runs.

  bool MayLock(std::uint64_t rank) const { return rank > newest_held; }
};
inline constinit thread_local Nesting this_thread_nesting;

template <class... Pieces>
absl::Status DeadlockError(const Pieces&... pieces) {
  return detail::LaunchFailure(absl::StatusCode::kFailedPrecondition, LaunchError::kDeadlock, pieces...);
}

[[gnu::cold]] inline absl::Status LockOrderError(const char* action) {
  return detail::DeadlockError("a nested ", action,
                               " could deadlock: it comes from inside Run, and the outer launch has locked this "
                               "variable or one that was created after it");
}

/// Lives while this thread may be blocked on a variable's lock.
class WaitingForVariable {
 public:
  WaitingForVariable() : compile_(this_thread_nesting.compile) {
    if (compile_) compile_->for_variable = true;
  }
  WaitingForVariable(const WaitingForVariable&) = delete;
  ~WaitingForVariable() {
    if (compile_) compile_->for_variable = false;
  }

 private:
  CompileWaits* compile_;
};

/// Lives while this thread runs a compile, or waits for one.
class CompileDependency {
 public:
  explicit CompileDependency(std::shared_ptr<CompileWaits> needed)
      : outer_(this_thread_nesting.compile), needed_(std::move(needed)) {
    if (!outer_) return;
    const std::lock_guard lock(CompileWaits::mutex);
    circular_ = AnyInChain([&](const CompileWaits& compile) { return &compile == outer_; });
    if (!circular_) outer_->needs = needed_;
  }
  CompileDependency(const CompileDependency&) = delete;
  ~CompileDependency() {
    this_thread_nesting.compile = outer_;
    if (!outer_) return;
    const std::lock_guard lock(CompileWaits::mutex);
    outer_->needs = nullptr;
  }

  void RunOnThisThread() { this_thread_nesting.compile = needed_.get(); }

  /// Whether the compile cannot end before one that this thread is running.
  bool circular() const { return circular_; }

  /// Whether the compile, or one that it needs, is waiting for a variable at this moment.
  bool WaitsForVariable() const {
    const std::lock_guard lock(CompileWaits::mutex);
    return AnyInChain([](const CompileWaits& compile) { return compile.for_variable.load(); });
  }

 private:
  template <class Predicate>
  bool AnyInChain(Predicate predicate) const {
    for (const CompileWaits* compile = needed_.get(); compile; compile = compile->needs.get()) {
      if (predicate(*compile)) return true;
    }
    return false;
  }

  CompileWaits* outer_;
  std::shared_ptr<CompileWaits> needed_;
  bool circular_ = false;
};

}  // namespace xjit::detail
