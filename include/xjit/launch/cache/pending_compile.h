// Compiles that are queued or running, and how callers wait for them. The cache's mutex guards all of it.
#pragma once

#include <absl/status/status.h>
#include <xjit/launch/cache/contents.h>
#include <xjit/launch/cache/saved_error.h>
#include <xjit/launch/cache_options.h>
#include <xjit/launch/detail/nesting.h>
#include <xjit/launch/signature.h>
#include <xjit/launch/store/client.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#if __has_include(<unistd.h>)
#include <unistd.h>
#endif

namespace xjit::detail {

using CacheLock = std::unique_lock<std::mutex>;

inline std::int64_t ProcessId() {
#if __has_include(<unistd.h>)
  return getpid();
#else
  return 0;
#endif
}

/// One compile, from the miss that asked for it until its result. Whoever finds it queued may run it. A look in the
/// store is shared among callers in the same way, but it never compiles and may end without a result.
struct PendingCompile {
  enum class Kind { kLoad, kCompile, kBackgroundCompile };
  enum class State { kQueued, kRunning, kDone };

  PendingCompile(Signature wanted, PerConfigState& config_state, Kind work)
      : signature(std::move(wanted)), owner(&config_state), kind(work) {}

  KeyView key() const { return SignatureAccess::Key(signature); }
  bool background() const { return kind == Kind::kBackgroundCompile; }
  bool load_only() const { return kind == Kind::kLoad; }
  bool done() const { return state == State::kDone; }

  const Signature signature;
  PerConfigState* owner;  // Null once it is done or dropped.
  const Kind kind;
  State state = State::kQueued;
  const std::int64_t process = detail::ProcessId();
  const std::shared_ptr<CompileWaits> waits = std::make_shared<CompileWaits>();
  std::condition_variable finished;
  std::optional<SavedError> error;
  bool counted = false;                 // Towards the recompile limit.
  std::atomic<bool> cancelled = false;  // Read without the mutex, while waiting for another process.
  StoreLookup lookup;                   // While it runs, only the running thread may touch this.
  // The waiters own the result, so that a task left in the scheduler's queue keeps no executable alive.
  std::weak_ptr<AnyExecutable> result;
};

/// A caller that wants a compile's result. It can be an executable's last owner, so declare it before any lock.
struct Waiter {
  Waiter() = default;
  explicit Waiter(std::shared_ptr<PendingCompile> wanted) : compile(std::move(wanted)), result(compile->result.lock()) {
    if (!result) compile->result = result = std::make_shared<AnyExecutable>();
  }

  std::shared_ptr<PendingCompile> compile;
  std::shared_ptr<AnyExecutable> result;
};

/// All of one cache's pending compiles. Each is `Add`ed, then `Finish`ed, then `Release`d.
class PendingCompiles {
 public:
  explicit PendingCompiles(CacheContents& contents) : contents_(contents) {}

  std::size_t compiling() const { return count_ - loading_; }
  std::size_t in_background() const { return in_background_; }
  std::size_t waiting() const { return waiting_; }

  static std::shared_ptr<PendingCompile> Find(const PerConfigState& owner, const KeyView& key, bool load_only = false) {
    for (const std::shared_ptr<PendingCompile>& compile : owner.pending) {
      if (compile->load_only() == load_only && compile->key() == key) return compile;
    }
    return nullptr;
  }

  std::shared_ptr<PendingCompile> Add(PerConfigState& owner, const KeyView& key, PendingCompile::Kind kind) {
    auto compile = std::make_shared<PendingCompile>(SignatureAccess::FromKey(key), owner, kind);
    owner.pending.push_back(compile);
    process_ = compile->process;
    ++count_;
    if (compile->background()) ++in_background_;
    if (compile->load_only()) {
      ++loading_;
    } else {
      owner.ever_compiled = true;
    }
    return compile;
  }

  /// Wakes its waiters, whatever the result is.
  void Finish(PendingCompile& compile) {
    compile.state = PendingCompile::State::kDone;
    if (compile.process != process_) return;
    compile.finished.notify_all();
    if (compile.background()) --in_background_;
    if (PerConfigState* owner = std::exchange(compile.owner, nullptr)) {
      std::erase_if(owner->pending, [&](const auto& other) { return other.get() == &compile; });
      contents_.TrimHistory(*owner);
    }
  }

  /// Call it once the compile has let go of every executable, because the back end may then be destroyed.
  void Release(const PendingCompile& compile) {
    if (compile.process != process_) return;
    if (compile.load_only()) --loading_;
    if (--count_ == 0) idle_.notify_all();
  }

  /// Cancels the config's background compiles that have not begun, or that wait for another process. The rest go on,
  /// but their results are not cached.
  void Detach(PerConfigState& owner) {
    for (const std::shared_ptr<PendingCompile>& compile : std::exchange(owner.pending, {})) {
      compile->owner = nullptr;
      compile->cancelled = compile->background();
      if (compile->background() && compile->state == PendingCompile::State::kQueued) {
        Finish(*compile);
        Release(*compile);
      }
    }
  }

  /// Until the compile is done or the deadline passes. Errors: kDeadlock.
  absl::Status Wait(CacheLock& lock, PendingCompile& compile, Deadline deadline) {
    if (compile.done()) return absl::OkStatus();
    ++waiting_;
    absl::Status status = WaitUnlessDeadlocked(lock, compile, deadline);
    --waiting_;
    return status;
  }

  void WaitForAll(CacheLock& lock) {
    idle_.wait(lock, [&] { return count_ == 0; });
  }

  /// The child of a `fork` has none of the threads that were compiling, so it must not wait for them.
  void ForgetIfForked() {
    if (count_ == 0 || process_ == detail::ProcessId()) return;
    process_ = detail::ProcessId();
    count_ = loading_ = waiting_ = in_background_ = 0;
    for (PerConfigState* owner : contents_.AllStates()) {
      for (const std::shared_ptr<PendingCompile>& compile : std::exchange(owner->pending, {})) compile->owner = nullptr;
      contents_.EraseIfEmpty(*owner);
    }
  }

 private:
  static absl::Status WaitUnlessDeadlocked(CacheLock& lock, PendingCompile& compile, Deadline deadline) {
    const auto done = [&] { return compile.done(); };
    const CompileDependency dependency(compile.waits);
    if (dependency.circular()) {
      return detail::DeadlockError("a nested call would deadlock: ", compile.signature.ToString(),
                                   " is needed by its own compile");
    }
    // Nothing signals when a compile blocks on a variable, so a waiter that holds variables polls for that.
    constexpr std::chrono::milliseconds kPollInterval(10);
    while (this_thread_nesting.newest_held != 0 && std::chrono::steady_clock::now() + kPollInterval < deadline) {
      if (compile.finished.wait_for(lock, kPollInterval, done)) break;
      if (dependency.WaitsForVariable()) {
        return detail::DeadlockError(
            "a nested launch could deadlock: it comes from inside Run, which holds variables, and the compile of ",
            compile.signature.ToString(), " is waiting for a variable");
      }
    }
    if (deadline == kNoDeadline) {
      compile.finished.wait(lock, done);
    } else {
      compile.finished.wait_until(lock, deadline, done);
    }
    return absl::OkStatus();
  }

  CacheContents& contents_;
  std::condition_variable idle_;
  std::size_t count_ = 0;
  std::size_t loading_ = 0;
  std::size_t in_background_ = 0;
  std::size_t waiting_ = 0;
  std::int64_t process_ = 0;  // The one whose compiles are counted.
};

}  // namespace xjit::detail
