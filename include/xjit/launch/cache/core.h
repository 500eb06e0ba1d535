// The compile cache without its types: one compile for each key, and who waits for it.
//
// One mutex guards everything here and in `CacheContents`; a hit does not take it. It is never held while the user's
// code runs: the compiler, the hook, the scheduler, or an executable's destructor.
#pragma once

#include <absl/status/statusor.h>
#include <absl/types/span.h>
#include <xjit/launch/cache/contents.h>
#include <xjit/launch/cache/miss_policy.h>
#include <xjit/launch/cache/saved_error.h>
#include <xjit/launch/cache_options.h>
#include <xjit/launch/detail/nesting.h>
#include <xjit/launch/error.h>
#include <xjit/launch/signature.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#if __has_include(<unistd.h>)
#include <unistd.h>
#endif

namespace xjit::detail {

inline std::int64_t ProcessId() {
#if __has_include(<unistd.h>)
  return getpid();
#else
  return 0;
#endif
}

struct Compiled {
  Pin executable;
  std::size_t bytes;
};

/// Exactly one is set.
struct Fetched {
  Pin executable = nullptr;
  std::optional<Decline> declined = {};
};

/// One compile, from the miss that asked for it until its result. Whoever finds it queued may run it.
struct Flight {
  enum class State { kQueued, kRunning, kDone };

  Flight(Signature wanted, CacheFamily& home, bool in_background)
      : signature(std::move(wanted)), family(&home), background(in_background) {}

  const Signature signature;
  CacheFamily* family;  // Null once it is done or dropped.
  const bool background;
  State state = State::kQueued;
  const std::int64_t process = detail::ProcessId();
  const std::shared_ptr<CompileWaits> waits = std::make_shared<CompileWaits>();
  std::condition_variable done;
  std::optional<SavedError> error;
  // Where the result goes. The callers own it, so that a task left in the scheduler's queue keeps no executable alive.
  std::weak_ptr<Pin> mailbox;
};

inline absl::Status DeclinedError(const Signature& signature, Decline decline) {
  const absl::StatusCode code = decline == Decline::kDeadline         ? absl::StatusCode::kDeadlineExceeded
                                : decline == Decline::kFrozen         ? absl::StatusCode::kFailedPrecondition
                                : decline == Decline::kRecompileLimit ? absl::StatusCode::kResourceExhausted
                                                                      : absl::StatusCode::kAborted;
  return detail::LaunchFailure(code, LaunchError::kDeclined, signature.ToString(),
                               " is not compiled: ", detail::AbslView(NameOf(decline)));
}

class CacheCore : public std::enable_shared_from_this<CacheCore> {
 public:
  using Compiler = std::function<absl::StatusOr<Compiled>(const Signature&)>;
  using Scheduler = std::function<void(std::function<void()>)>;

  CacheCore(CacheOptions options, Compiler compile, Scheduler schedule)
      : contents_(options.budget_bytes, options.stripes),
        options_(std::move(options)),
        compile_(std::move(compile)),
        schedule_(std::move(schedule)) {}

  Pin Find(const KeyView& key) { return contents_.table().Find(key); }

  bool LimitsRecompiles(CompileMode mode) const { return detail::RecompileLimit(options_, mode).has_value(); }

  absl::StatusOr<Fetched> Fetch(const Signature& signature, CompileMode mode, Deadline deadline) {
    if (Pin hit = Find(SignatureAccess::Key(signature))) return Fetched{std::move(hit)};
    const bool must_compile = signature.config().function().must_compile;
    if (must_compile) mode = CompileMode::kStrict;
    if (mode == CompileMode::kBackground && !schedule_) {
      return detail::LaunchFailure(absl::StatusCode::kFailedPrecondition, LaunchError::kNoScheduler,
                                   "background mode needs a cache that was given a scheduler");
    }
    absl::StatusOr<Fetched> fetched = FetchMissing(signature, mode, deadline);
    // It joined another caller's background compile, which was then cancelled. This caller can compile for itself.
    while (mode != CompileMode::kBackground && fetched.ok() && fetched->declined == Decline::kDropped) {
      fetched = FetchMissing(signature, mode, deadline);
    }
    if (!fetched.ok() || !fetched->declined) return fetched;
    const std::lock_guard lock(mutex_);
    ++stats_.declines;
    if (must_compile) return detail::DeclinedError(signature, *fetched->declined);
    return fetched;
  }

  absl::Status WarmUp(const Signature& signature) {
    const KeyView key = SignatureAccess::Key(signature);
    Seat seat;
    Lock lock(mutex_);
    if (contents_.table().Contains(key)) return absl::OkStatus();
    if (frozen_) return detail::DeclinedError(signature, Decline::kFrozen);
    ForgetParentsCompiles();
    CacheFamily& family = contents_.FamilyOf(signature.config());
    const std::shared_ptr<Flight> flight = FindFlight(family, key);
    seat = Join(flight ? flight : AddFlight(family, signature, /*background=*/false));
    RunIfQueued(lock, *seat.flight);
    const absl::StatusOr<Fetched> fetched = Await(lock, seat, kNoDeadline);
    if (!fetched.ok() || contents_.table().Contains(key)) return fetched.status();
    return NotKept(signature, "");
  }

  absl::Status WarmUpAndFreeze(absl::Span<const Signature> signatures) {
    for (const Signature& signature : signatures) {
      if (absl::Status status = WarmUp(signature); !status.ok()) return status;
      const std::lock_guard lock(mutex_);
      contents_.Renew(SignatureAccess::Key(signature));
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

  /// Forgets every config whose text starts with `prefix`, and returns how many executables that was.
  std::size_t Drop(std::string_view prefix) {
    CacheEntries removed;
    const std::lock_guard lock(mutex_);
    ForgetParentsCompiles();
    for (CacheFamily* family : contents_.FamiliesOf(prefix)) {
      for (const std::shared_ptr<Flight>& flight : std::exchange(family->flights, {})) {
        flight->family = nullptr;
        if (flight->background && flight->state == Flight::State::kQueued) {
          Land(*flight);
          Retire(*flight);
        }
      }
      contents_.Drop(*family, removed);
    }
    return removed.size();
  }

  void WaitForCompiles() {
    Lock lock(mutex_);
    ForgetParentsCompiles();
    idle_.wait(lock, [&] { return stats_.compiling == 0; });
  }

  CacheStats stats() {
    const std::lock_guard lock(mutex_);
    ForgetParentsCompiles();
    CacheStats stats = stats_;
    stats.hits = contents_.table().hits();
    stats.evictions = contents_.evictions();
    stats.entries = contents_.entry_count();
    stats.bytes = contents_.bytes();
    return stats;
  }

 private:
  using Lock = std::unique_lock<std::mutex>;

  /// A caller's interest in a flight. It can be an executable's last owner, so it is declared before any lock.
  struct Seat {
    std::shared_ptr<Flight> flight;
    std::shared_ptr<Pin> mailbox;
  };

  /// The duty to run a flight. If the hook throws or the scheduler discards the task, it is destroyed with the flight
  /// still queued, and fails it so that its waiters wake. It may outlive the cache.
  class Ticket {
   public:
    Ticket(std::shared_ptr<CacheCore> core, std::shared_ptr<Flight> flight)
        : core_(std::move(core)), flight_(std::move(flight)) {}
    Ticket(const Ticket&) = delete;

    ~Ticket() {
      const std::lock_guard lock(core_->mutex_);
      if (flight_->state != Flight::State::kQueued) return;
      core_->Fail(*flight_, absl::AbortedError("the compile was discarded before it ran"));
      core_->Land(*flight_);
      core_->Retire(*flight_);
    }

    void Run() {
      Lock lock(core_->mutex_);
      core_->RunIfQueued(lock, *flight_);
    }

   private:
    std::shared_ptr<CacheCore> core_;
    std::shared_ptr<Flight> flight_;
  };

  /// What to do about a miss that has no flight. Neither set means compile.
  struct Verdict {
    absl::Status error = {};
    std::optional<Decline> refusal = {};
  };

  absl::Status NotKept(const Signature& signature, const char* how) const {
    return detail::LaunchFailure(absl::StatusCode::kResourceExhausted, LaunchError::kNotKept, signature.ToString(),
                                 " was compiled, but it was dropped or did not fit the budget of ",
                                 options_.budget_bytes, " bytes", how);
  }

  absl::StatusOr<Fetched> FetchMissing(const Signature& signature, CompileMode mode, Deadline deadline) {
    const KeyView key = SignatureAccess::Key(signature);
    const bool background = mode == CompileMode::kBackground;
    Seat seat;
    std::shared_ptr<Ticket> ticket;
    Lock lock(mutex_);
    if (Pin hit = Find(key)) return Fetched{std::move(hit)};
    ++stats_.misses;
    ForgetParentsCompiles();

    CacheFamily& family = contents_.FamilyOf(signature.config());
    std::shared_ptr<Flight> flight = FindFlight(family, key);
    std::pair<MissReason, std::string> why;
    if (options_.on_miss) why = detail::ExplainMiss(contents_, family, key, flight != nullptr);
    const Verdict verdict = flight ? Verdict{} : Judge(family, key, mode);
    if (!flight && verdict.error.ok() && !verdict.refusal) {
      flight = AddFlight(family, signature, background);
      ticket = std::make_shared<Ticket>(shared_from_this(), flight);
    }
    if (flight) seat = Join(flight);
    contents_.Settle(family);
    lock.unlock();

    if (options_.on_miss) options_.on_miss({signature, why.first, std::move(why.second), verdict.refusal});
    if (!verdict.error.ok()) return verdict.error;
    if (verdict.refusal) return Fetched{.declined = verdict.refusal};
    if (background && ticket) schedule_([task = std::move(ticket)] { task->Run(); });

    lock.lock();
    // A caller who would wait without end takes over a queued compile: it may be on the very pool that has it queued.
    if (!background && (ticket || deadline == kNoDeadline)) RunIfQueued(lock, *flight);
    if (background && deadline == kNoDeadline && flight->state != Flight::State::kDone) {
      return Fetched{.declined = Decline::kCompiling};
    }
    return Await(lock, seat, deadline);
  }

  /// Also counts the request, and the compile if there is to be one.
  Verdict Judge(CacheFamily& family, const KeyView& key, CompileMode mode) {
    if (frozen_) return {.refusal = Decline::kFrozen};
    CacheNote& note = contents_.TouchNote(family, key.hash);
    CompileFailure* failure = detail::FindFailure(family, key);
    if (failure && failure->calls_until_retry > 0) {
      --failure->calls_until_retry;
      return {.error = failure->error.ToStatus()};
    }
    if (!failure) {
      if (const auto refusal = detail::Refusal(options_, mode, family, ++note.requests)) return {.refusal = refusal};
    }
    if (mode == CompileMode::kBackground && background_flights_ >= options_.max_background_compiles) {
      return {.refusal = Decline::kBusy};
    }
    note.requests = 0;
    if (!failure) ++family.compiles;
    return {};
  }

  static std::shared_ptr<Flight> FindFlight(const CacheFamily& family, const KeyView& key) {
    for (const std::shared_ptr<Flight>& flight : family.flights) {
      if (SignatureAccess::Key(flight->signature) == key) return flight;
    }
    return nullptr;
  }

  std::shared_ptr<Flight> AddFlight(CacheFamily& family, const Signature& signature, bool background) {
    family.flights.push_back(std::make_shared<Flight>(signature, family, background));
    process_ = family.flights.back()->process;
    family.ever_compiled = true;
    ++stats_.compiling;
    if (background) ++background_flights_;
    return family.flights.back();
  }

  static Seat Join(const std::shared_ptr<Flight>& flight) {
    std::shared_ptr<Pin> mailbox = flight->mailbox.lock();
    if (!mailbox) flight->mailbox = mailbox = std::make_shared<Pin>();
    return {flight, std::move(mailbox)};
  }

  /// Until the flight is done or the deadline passes. Errors: kDeadlock.
  static absl::Status WaitFor(Lock& lock, Flight& flight, Deadline deadline) {
    const auto done = [&] { return flight.state == Flight::State::kDone; };
    const NeedingCompile needing(flight.waits);
    if (needing.circular()) {
      return detail::DeadlockError("a nested call would deadlock: ", flight.signature.ToString(),
                                   " is needed by its own compile");
    }
    // A thread that blocks on a variable signals nobody, so one that holds variables has to look.
    constexpr std::chrono::milliseconds kLookEvery(10);
    while (this_thread_nesting.newest_held != 0 && std::chrono::steady_clock::now() + kLookEvery < deadline) {
      if (flight.done.wait_for(lock, kLookEvery, done)) break;
      if (needing.WaitsForVariable()) {
        return detail::DeadlockError(
            "a nested launch could deadlock: it comes from inside Run, which holds variables, "
            "and the compile of ",
            flight.signature.ToString(), " is waiting for a variable");
      }
    }
    if (deadline == kNoDeadline) {
      flight.done.wait(lock, done);
    } else {
      flight.done.wait_until(lock, deadline, done);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Fetched> Await(Lock& lock, const Seat& seat, Deadline deadline) {
    Flight& flight = *seat.flight;
    const auto done = [&] { return flight.state == Flight::State::kDone; };
    if (!done()) {
      ++stats_.waiting;
      const absl::Status status = WaitFor(lock, flight, deadline);
      --stats_.waiting;
      if (!status.ok()) return status;
    }
    if (!done()) return Fetched{.declined = Decline::kDeadline};
    if (flight.error) return flight.error->ToStatus();
    return *seat.mailbox ? Fetched{*seat.mailbox} : Fetched{.declined = Decline::kDropped};
  }

  /// Releases `lock` while compiling. Requires: the caller shares ownership of `flight`.
  void RunIfQueued(Lock& lock, Flight& flight) {
    if (flight.state != Flight::State::kQueued) return;
    flight.state = Flight::State::kRunning;
    lock.unlock();
    {
      const auto start = std::chrono::steady_clock::now();
      const absl::StatusOr<Compiled> compiled = CompileOnThisThread(flight);
      const auto elapsed = std::chrono::steady_clock::now() - start;
      CacheEntries removed;
      std::shared_ptr<Pin> mailbox;

      const std::lock_guard relock(mutex_);
      ++stats_.compiles;
      stats_.compile_time += elapsed;
      if (compiled.ok()) {
        Keep(flight, *compiled, removed);
        mailbox = flight.mailbox.lock();
        if (mailbox) *mailbox = compiled->executable;
      } else {
        ++stats_.failures;
        Fail(flight, compiled.status());
      }
      Land(flight);
    }
    lock.lock();
    Retire(flight);
  }

  absl::StatusOr<Compiled> CompileOnThisThread(const Flight& flight) const {
    NeedingCompile needing(flight.waits);
    needing.RunOnThisThread();
#ifdef __cpp_exceptions
    try {
      return compile_(flight.signature);
    } catch (const std::exception& exception) {
      return absl::InternalError(absl::StrCat("the back end threw: ", exception.what()));
    } catch (...) {
      return absl::InternalError("the back end threw");
    }
#else
    return compile_(flight.signature);
#endif
  }

  void Keep(const Flight& flight, const Compiled& compiled, CacheEntries& removed) {
    if (!flight.family) return;
    contents_.DropUnreachableLookalikes(*flight.family, removed);
    const KeyView key = SignatureAccess::Key(flight.signature);
    if (contents_.Insert(*flight.family, key, compiled.executable, compiled.bytes, !frozen_, removed)) return;
    ++stats_.not_kept;
    CacheNote& note = contents_.TouchNote(*flight.family, key.hash);
    note.fate = CacheNote::Fate::kTooLarge;
    contents_.SetFailure(note, nullptr);
  }

  void Fail(Flight& flight, const absl::Status& status) {
    flight.error.emplace(detail::WithCause(WithContext(status, "compiling " + flight.signature.ToString()),
                                           LaunchError::kCompileFailed));
    if (!flight.family) return;
    const KeyView key = SignatureAccess::Key(flight.signature);
    const CompileFailure* previous = detail::FindFailure(*flight.family, key);
    const std::uint64_t streak = previous ? previous->streak + 1 : 1;
    const std::uint64_t gap = detail::RetryGap(streak, options_.max_retry_gap);
    contents_.SetFailure(contents_.TouchNote(*flight.family, key.hash),
                         std::make_unique<CompileFailure>(CompileFailure{
                             .words = {key.words.begin(), key.words.end()},
                             .error = *flight.error,
                             .streak = streak,
                             .calls_until_retry = flight.background && gap == 0 ? 1 : gap,
                         }));
  }

  /// Publishes the flight's result, whatever it is.
  void Land(Flight& flight) {
    flight.state = Flight::State::kDone;
    if (flight.process != process_) return;
    flight.done.notify_all();
    if (flight.background) --background_flights_;
    if (CacheFamily* family = std::exchange(flight.family, nullptr)) {
      std::erase_if(family->flights, [&](const auto& other) { return other.get() == &flight; });
      contents_.Settle(*family);
    }
  }

  /// Follows `Land` once the compile has let go of every executable, after which the back end may be destroyed.
  void Retire(const Flight& flight) {
    if (flight.process == process_ && --stats_.compiling == 0) idle_.notify_all();
  }

  /// The child of a `fork` has none of the threads that were compiling, so it must not wait for them.
  void ForgetParentsCompiles() {
    if (stats_.compiling == 0 || process_ == detail::ProcessId()) return;
    process_ = detail::ProcessId();
    stats_.compiling = stats_.waiting = background_flights_ = 0;
    for (CacheFamily* family : contents_.FamiliesOf("")) {
      for (const std::shared_ptr<Flight>& flight : std::exchange(family->flights, {})) flight->family = nullptr;
      contents_.EraseIfEmpty(*family);
    }
  }

  CacheContents contents_;
  const CacheOptions options_;
  const Compiler compile_;
  const Scheduler schedule_;

  std::mutex mutex_;
  std::condition_variable idle_;
  CacheStats stats_;
  std::size_t background_flights_ = 0;
  std::int64_t process_ = 0;  // The one whose flights `stats_` counts.
  bool frozen_ = false;
};

}  // namespace xjit::detail
