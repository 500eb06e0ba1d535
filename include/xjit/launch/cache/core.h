// The compile cache without its types: takes each miss through the store, the policy and one shared compile.
//
// One mutex guards everything here, in `CacheContents` and in `PendingCompiles`; a hit does not take it. It is never
// held while the user's code runs: the back end, the store, a hook, the scheduler, or an executable's destructor.
#pragma once

#include <absl/status/statusor.h>
#include <absl/types/span.h>
#include <xjit/launch/cache/backend_call.h>
#include <xjit/launch/cache/contents.h>
#include <xjit/launch/cache/miss_explanation.h>
#include <xjit/launch/cache/miss_policy.h>
#include <xjit/launch/cache/pending_compile.h>
#include <xjit/launch/cache_options.h>
#include <xjit/launch/detail/nesting.h>
#include <xjit/launch/error.h>
#include <xjit/launch/signature.h>
#include <xjit/launch/store/client.h>

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace xjit::detail {

/// Exactly one is set.
struct Fetched {
  AnyExecutable executable = nullptr;
  std::optional<Decline> declined = {};
};

class CacheCore : public std::enable_shared_from_this<CacheCore> {
 public:
  using Compiler = std::function<absl::StatusOr<SizedExecutable>(const Signature&)>;
  using Scheduler = std::function<void(std::function<void()>)>;

  CacheCore(CacheOptions options, Compiler compile, Serializer serializer, Scheduler schedule)
      : contents_(options.budget_bytes, options.stripes),
        options_(std::move(options)),
        compile_(std::move(compile)),
        schedule_(std::move(schedule)),
        store_(options_, std::move(serializer)) {}

  AnyExecutable Find(const KeyView& key) { return contents_.table().Find(key); }

  bool LimitsRecompiles(CompileMode mode) const { return detail::RecompileLimit(options_, mode).has_value(); }

  /// For a key that `Find` did not have. Requires: `CheckKey` accepts it.
  absl::StatusOr<Fetched> Fetch(const KeyView& key, CompileMode mode, Deadline deadline) {
    const bool must_compile = key.config->function().must_compile;
    if (must_compile) mode = CompileMode::kStrict;
    if (mode == CompileMode::kBackground && !schedule_) {
      return detail::LaunchFailure(absl::StatusCode::kFailedPrecondition, LaunchError::kNoScheduler,
                                   "background mode needs a cache that was given a scheduler");
    }
    absl::StatusOr<Fetched> fetched = HandleMiss(key, mode, deadline);
    // It joined another caller's compile, which was cancelled or given up. This caller can compile for itself.
    while (mode != CompileMode::kBackground && fetched.ok() &&
           (fetched->declined == Decline::kDropped || fetched->declined == Decline::kCompiling)) {
      fetched = HandleMiss(key, mode, deadline);
    }
    if (!fetched.ok() || !fetched->declined) return fetched;
    const std::lock_guard lock(mutex_);
    ++stats_.declines;
    if (must_compile) return detail::DeclinedError(key, *fetched->declined);
    return fetched;
  }

  absl::Status WarmUp(const Signature& signature) {
    const KeyView key = SignatureAccess::Key(signature);
    Waiter loader, waiter;
    StoreLookup lookup;
    absl::StatusOr<Fetched> fetched;
    CacheLock lock(mutex_);
    if (contents_.table().Contains(key)) return absl::OkStatus();
    pending_.ForgetIfForked();
    fetched = Load(lock, key, kNoDeadline, loader, lookup);
    while (fetched.ok() && !fetched->executable && fetched->declined != Decline::kDropped &&
           !contents_.table().Contains(key)) {
      if (frozen_) return detail::DeclinedError(key, Decline::kFrozen);
      PerConfigState& owner = contents_.StateOf(signature.config());
      std::shared_ptr<PendingCompile> compile = PendingCompiles::Find(owner, key);
      if (!compile) {
        compile = pending_.Add(owner, key, Kind::kCompile);
        compile->lookup = lookup;
      }
      waiter = Waiter(compile);
      RunIfQueued(lock, *compile, kNoDeadline);
      fetched = Await(lock, waiter, kNoDeadline);
    }
    if (!fetched.ok() || contents_.table().Contains(key)) return fetched.status();
    return NotKept(signature, "");
  }

  absl::Status WarmUpAndFreeze(absl::Span<const Signature> signatures) {
    for (const Signature& signature : signatures) {
      if (absl::Status status = WarmUp(signature); !status.ok()) return status;
      const std::lock_guard lock(mutex_);
      contents_.MarkUsed(SignatureAccess::Key(signature));
    }
    const std::lock_guard lock(mutex_);
    for (const Signature& signature : signatures) {
      if (!contents_.table().Contains(SignatureAccess::Key(signature))) return NotKept(signature, " beside the others");
    }
    frozen_ = true;
    return absl::OkStatus();
  }

  void SetFrozen(bool frozen) {
    const std::lock_guard lock(mutex_);
    frozen_ = frozen;
  }

  /// Forgets one version of a function, or all, and returns how many executables that was.
  std::size_t Drop(std::string_view name, std::optional<std::string_view> fingerprint) {
    return DropStates([&] { return contents_.StatesOf(name, fingerprint); });
  }
  void DropAll() {
    DropStates([&] { return contents_.AllStates(); });
  }

  absl::StatusOr<std::vector<Signature>> ListStored() { return store_.List(); }

  void WaitForCompiles() {
    CacheLock lock(mutex_);
    pending_.ForgetIfForked();
    pending_.WaitForAll(lock);
  }

  CacheStats stats() {
    const std::lock_guard lock(mutex_);
    pending_.ForgetIfForked();
    CacheStats stats = stats_;
    stats.hits = contents_.table().hits();
    stats.evictions = contents_.evictions();
    stats.entries = contents_.entry_count();
    stats.bytes = contents_.bytes();
    stats.compiling = pending_.compiling();
    stats.waiting = pending_.waiting();
    store_.FillIn(stats);
    return stats;
  }

 private:
  using Kind = PendingCompile::Kind;

  /// A null executable means that the store had none, or that the wait for another process was given up.
  struct Produced {
    absl::StatusOr<SizedExecutable> made;
    std::optional<std::chrono::nanoseconds> compile_time = {};  // Set if the back end compiled.
  };

  /// Runs a queued compile. If a hook throws or the scheduler discards the task, it is destroyed with the compile still
  /// queued, and fails the compile so that its waiters wake. It may outlive the cache.
  class CompileTask {
   public:
    CompileTask(std::shared_ptr<CacheCore> core, std::shared_ptr<PendingCompile> compile)
        : core_(std::move(core)), compile_(std::move(compile)) {}
    CompileTask(const CompileTask&) = delete;

    ~CompileTask() {
      const std::lock_guard lock(core_->mutex_);
      if (compile_->state != PendingCompile::State::kQueued) return;
      core_->Fail(*compile_, absl::AbortedError("the compile was discarded before it ran"));
      core_->pending_.Finish(*compile_);
      core_->pending_.Release(*compile_);
    }

    void Run() {
      CacheLock lock(core_->mutex_);
      core_->RunIfQueued(lock, *compile_, kNoDeadline);
    }

   private:
    std::shared_ptr<CacheCore> core_;
    std::shared_ptr<PendingCompile> compile_;
  };

  absl::Status NotKept(const Signature& signature, const char* how) const {
    return detail::LaunchFailure(absl::StatusCode::kResourceExhausted, LaunchError::kNotKept, signature.ToString(),
                                 " was compiled, but it was dropped or did not fit the budget of ",
                                 options_.budget_bytes, " bytes", how);
  }

  std::size_t DropStates(const std::function<std::vector<PerConfigState*>()>& select) {
    CacheEntries removed;
    const std::lock_guard lock(mutex_);
    pending_.ForgetIfForked();
    for (PerConfigState* owner : select()) {
      pending_.Detach(*owner);
      contents_.Drop(*owner, removed);
    }
    return removed.size();
  }

  absl::StatusOr<Fetched> HandleMiss(const KeyView& key, CompileMode mode, Deadline deadline) {
    const bool background = mode == CompileMode::kBackground;
    Waiter loader, waiter;
    StoreLookup lookup;
    std::shared_ptr<CompileTask> task;
    CacheLock lock(mutex_);
    if (AnyExecutable hit = Find(key)) return Fetched{std::move(hit)};
    ++stats_.misses;
    pending_.ForgetIfForked();
    MissExplanation why = options_.on_miss ? Explain(key) : MissExplanation{};
    const auto unlock_and_report = [&](std::optional<Decline> refusal, bool loaded) {
      lock.unlock();
      if (!options_.on_miss) return;
      detail::ExplainStore(store_, *key.config, lookup, why);
      options_.on_miss({SignatureAccess::FromKey(key), why.reason, std::move(why.text), refusal, loaded});
    };

    if (store_.enabled()) {
      absl::StatusOr<Fetched> fetched = Load(lock, key, deadline, loader, lookup);
      const bool loaded = fetched.ok() && fetched->executable;
      if (fetched.ok() && !loaded && !fetched->declined) fetched->executable = Find(key);  // The lock was released.
      if (!fetched.ok() || fetched->executable || fetched->declined) {
        unlock_and_report(std::nullopt, loaded);
        return fetched;
      }
    }

    PerConfigState& owner = contents_.StateOf(*key.config);
    std::shared_ptr<PendingCompile> compile = PendingCompiles::Find(owner, key);
    MissDecision decision;
    if (!compile) {
      decision = frozen_ ? MissDecision{.refusal = Decline::kFrozen}
                         : detail::DecideMiss(contents_, owner, key, options_, mode, pending_.in_background());
      if (decision.error.ok() && !decision.refusal) {
        compile = pending_.Add(owner, key, background ? Kind::kBackgroundCompile : Kind::kCompile);
        compile->counted = decision.counted;
        compile->lookup = lookup;
        task = std::make_shared<CompileTask>(shared_from_this(), compile);
      }
    }
    if (compile) waiter = Waiter(compile);
    contents_.TrimHistory(owner);
    unlock_and_report(decision.refusal, /*loaded=*/false);

    if (!decision.error.ok()) return decision.error;
    if (decision.refusal) return Fetched{.declined = decision.refusal};
    if (background && task) schedule_([scheduled = std::move(task)] { scheduled->Run(); });

    lock.lock();
    // A caller without a deadline takes over a queued compile, since it may be on the very pool that has it queued.
    if (!background && (task || deadline == kNoDeadline)) RunIfQueued(lock, *compile, deadline);
    if (background && deadline == kNoDeadline && !compile->done()) return Fetched{.declined = Decline::kCompiling};
    return Await(lock, waiter, deadline);
  }

  MissExplanation Explain(const KeyView& key) {
    const PerConfigState& owner = contents_.StateOf(*key.config);
    MissExplanation why = detail::ExplainMiss(contents_, owner, key, PendingCompiles::Find(owner, key) != nullptr);
    contents_.EraseIfEmpty(owner);
    return why;
  }

  /// Looks in the store, or shares another thread's look, unless a compile is pending. May release `lock` meanwhile.
  /// Neither part of the result is set if nothing was loaded.
  absl::StatusOr<Fetched> Load(CacheLock& lock, const KeyView& key, Deadline deadline, Waiter& waiter,
                               StoreLookup& lookup) {
    if (!store_.Stores(*key.config)) return Fetched{};
    PerConfigState& owner = contents_.StateOf(*key.config);
    if (PendingCompiles::Find(owner, key)) return Fetched{};
    std::shared_ptr<PendingCompile> load = PendingCompiles::Find(owner, key, /*load_only=*/true);
    if (!load) load = pending_.Add(owner, key, Kind::kLoad);
    waiter = Waiter(load);
    RunIfQueued(lock, *load, deadline);
    if (absl::Status status = pending_.Wait(lock, *load, deadline); !status.ok()) return status;
    if (!load->done()) return Fetched{.declined = Decline::kDeadline};
    lookup = load->lookup;
    return Fetched{*waiter.result};
  }

  absl::StatusOr<Fetched> Await(CacheLock& lock, const Waiter& waiter, Deadline deadline) {
    PendingCompile& compile = *waiter.compile;
    if (absl::Status status = pending_.Wait(lock, compile, deadline); !status.ok()) return status;
    if (!compile.done()) return Fetched{.declined = Decline::kDeadline};
    if (compile.error) return compile.error->ToStatus();
    if (*waiter.result) return Fetched{*waiter.result};
    if (compile.cancelled) return Fetched{.declined = Decline::kDropped};
    return Fetched{.declined = std::chrono::steady_clock::now() >= deadline ? Decline::kDeadline : Decline::kCompiling};
  }

  /// Releases `lock` while it runs. Requires: the caller shares ownership of `compile`.
  void RunIfQueued(CacheLock& lock, PendingCompile& compile, Deadline deadline) {
    if (compile.state != PendingCompile::State::kQueued) return;
    compile.state = PendingCompile::State::kRunning;
    lock.unlock();
    {
      const auto [made, compile_time] = Produce(compile, deadline);
      CacheEntries removed;
      std::shared_ptr<AnyExecutable> result;

      const std::lock_guard relock(mutex_);
      if (compile_time) {
        ++stats_.compiles;
        stats_.compile_time += *compile_time;
      } else if (compile.counted && compile.owner) {
        --compile.owner->compiles;
      }
      if (!made.ok()) {
        ++stats_.failures;
        Fail(compile, made.status());
      } else if (made->executable) {
        Keep(compile, *made, removed);
        result = compile.result.lock();
        if (result) *result = made->executable;
      }
      pending_.Finish(compile);
    }
    lock.lock();
    pending_.Release(compile);
  }

  /// Loads or compiles on this thread, without the mutex.
  Produced Produce(PendingCompile& compile, Deadline deadline) {
    // Cycles of waits cannot be seen through a store, so a nested call compiles rather than wait for another process.
    const bool may_wait = !this_thread_nesting.compile && this_thread_nesting.newest_held == 0;
    CompileDependency dependency(compile.waits);
    dependency.RunOnThisThread();
    const Signature& signature = compile.signature;
    if (compile.load_only()) return {store_.Load(signature, compile.lookup)};

    const bool stored = store_.Stores(signature.config());
    const CompileTurn turn = stored ? store_.AwaitTurn(signature, compile.lookup, may_wait, deadline, compile.cancelled)
                                    : CompileTurn{.compile = true};
    if (!turn.compile) return {turn.loaded};
    const auto start = std::chrono::steady_clock::now();
    absl::StatusOr<SizedExecutable> made = detail::CatchAsStatus("the back end", [&] { return compile_(signature); });
    const auto compile_time = std::chrono::steady_clock::now() - start;
    if (stored && made.ok()) store_.Save(signature, made->executable);
    return {std::move(made), compile_time};
  }

  void Keep(const PendingCompile& compile, const SizedExecutable& made, CacheEntries& removed) {
    // A load and a compile of one key can overlap.
    if (!compile.owner || contents_.table().Contains(compile.key())) return;
    contents_.DropUnreachableDuplicates(*compile.owner, removed);
    if (contents_.Insert(*compile.owner, compile.key(), made.executable, made.bytes, !frozen_, removed)) return;
    ++stats_.not_kept;
    MissHistory& history = contents_.TouchHistory(*compile.owner, compile.key().hash);
    history.outcome = MissHistory::Outcome::kTooLarge;
    contents_.SetFailure(history, nullptr);
  }

  void Fail(PendingCompile& compile, const absl::Status& status) {
    compile.error.emplace(detail::WithCause(WithContext(status, "compiling " + compile.signature.ToString()),
                                            LaunchError::kCompileFailed));
    if (!compile.owner) return;
    detail::RecordFailure(contents_, *compile.owner, compile.key(), *compile.error, options_, compile.background());
  }

  CacheContents contents_;
  const CacheOptions options_;
  const Compiler compile_;
  const Scheduler schedule_;
  StoreClient store_;

  std::mutex mutex_;
  PendingCompiles pending_{contents_};
  CacheStats stats_;
  bool frozen_ = false;
};

}  // namespace xjit::detail
