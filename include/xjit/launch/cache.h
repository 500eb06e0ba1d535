// The compile cache.
#pragma once

#include <absl/status/statusor.h>
#include <absl/strings/string_view.h>
#include <absl/types/span.h>
#include <xjit/launch/cache/core.h>
#include <xjit/launch/cache_options.h>
#include <xjit/launch/signature.h>

#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace xjit {

/// The half of a back end that the cache needs. Threads call it at the same time, for different signatures.
/// `Executable` need only be movable; it is destroyed by whichever thread lets go of it last.
template <class B>
concept CompileBackend = std::move_constructible<typename B::Executable> &&
                         requires(B& backend, const Signature& signature, const typename B::Executable& executable) {
                           {
                             backend.Compile(signature)
                           } -> std::convertible_to<absl::StatusOr<typename B::Executable>>;
                           { backend.SizeInBytes(executable) } -> std::convertible_to<std::size_t>;
                         };

/// A back end whose executables can go to a store. `Target` is called once, when the cache is made. It names all that
/// an executable depends on besides its signature: the compiler's build, its flags, and the hardware that it resolved.
/// `Deserialize` gets only what `Serialize` gave for the same signature and target, and must copy what it keeps.
template <class B>
concept SerializingBackend =
    CompileBackend<B> && requires(B& backend, const Signature& signature, const typename B::Executable& executable,
                                  absl::string_view bytes) {
      { backend.Target() } -> std::convertible_to<std::string>;
      { backend.Serialize(executable) } -> std::convertible_to<absl::StatusOr<std::string>>;
      { backend.Deserialize(signature, bytes) } -> std::convertible_to<absl::StatusOr<typename B::Executable>>;
    };

/// Runs a task later, on any thread. `Eigen::ThreadPool` is one.
template <class S>
concept TaskScheduler = requires(S& scheduler, std::function<void()> task) { scheduler.Schedule(std::move(task)); };

/// Exactly one of the two is set. As for `LaunchResult`, a call is declined only if its caller chose that.
template <class Executable>
struct CacheResult {
  std::shared_ptr<const Executable> executable;  ///< Stays valid through eviction, drops and the cache's destruction.
  std::optional<Decline> declined;
};

namespace detail {
struct CacheAccess;
}

/// Executables by signature, within a budget. Every method may be called from any thread.
template <CompileBackend B>
class CompileCache {
 public:
  using Executable = typename B::Executable;

  /// Borrows `backend`, which must outlive the cache.
  explicit CompileCache(B& backend, CacheOptions options = {})
      : backend_(backend), core_(MakeCore(backend, std::move(options), nullptr)) {}

  /// Also borrows `scheduler`, for background compiles. It must outlive the last call in that mode.
  template <TaskScheduler S>
  CompileCache(B& backend, CacheOptions options, S& scheduler)
      : backend_(backend), core_(MakeCore(backend, std::move(options), [&scheduler](std::function<void()>&& task) {
          scheduler.Schedule(std::move(task));
        })) {}

  // A temporary would dangle.
  explicit CompileCache(B&&, CacheOptions = {}) = delete;
  template <class S>
  CompileCache(B&&, CacheOptions, S&&) = delete;
  template <class S>
  CompileCache(B&, CacheOptions, const S&&) = delete;

  CompileCache(const CompileCache&) = delete;
  CompileCache& operator=(const CompileCache&) = delete;

  /// Cancels background compiles that have not begun, and waits for those that have. Requires: no call is under way.
  ~CompileCache() {
    core_->DropAll();
    core_->WaitForCompiles();
  }

  /// The executable for `signature`. `deadline` bounds the wait for another thread or process, but cannot interrupt a
  /// compile or a load on this thread. In background mode a call waits only if it has a deadline.
  /// Errors: the compile's, with the cause kCompileFailed; kNoScheduler; kDeclined if the function must compile;
  /// kDeadlock if the call is nested in one that the compile may be waiting for.
  absl::StatusOr<CacheResult<Executable>> Get(const Signature& signature, CompileMode mode = CompileMode::kStrict,
                                              Deadline deadline = kNoDeadline) {
    const detail::KeyView key = detail::SignatureAccess::Key(signature);
    absl::StatusOr<detail::Fetched> fetched = detail::Fetched{core_->Find(key)};
    if (!fetched->executable) fetched = core_->Fetch(key, mode, deadline);
    if (!fetched.ok()) return std::move(fetched).status();
    return CacheResult<Executable>{std::static_pointer_cast<const Executable>(std::move(fetched->executable)),
                                   fetched->declined};
  }

  /// Loads or compiles `signature` now unless it is cached, whatever the recompile limit and earlier failures. It may
  /// evict others. Errors: kCompileFailed; kNotKept; kDeclined if the cache is frozen and would have to compile.
  absl::Status WarmUp(const Signature& signature) { return core_->WarmUp(signature); }

  /// What the store holds for this back end's target, in the store's order, to warm up from. It loads nothing.
  /// An entry whose key cannot be read is left out, and counted as a fault of the store.
  /// Errors: kStoreFailed, also if there is no store.
  absl::StatusOr<std::vector<Signature>> ListStored() const { return core_->ListStored(); }

  /// From now on, nothing is evicted and no new compile is asked for. One already queued or running is kept if it fits.
  void Freeze() { core_->SetFrozen(true); }
  void Unfreeze() { core_->SetFrozen(false); }

  /// Warms up each signature, and freezes the cache only if it then holds them all.
  /// Errors: those of `WarmUp`; kNotKept if they do not fit the budget together.
  absl::Status WarmUpAndFreeze(absl::Span<const Signature> signatures) { return core_->WarmUpAndFreeze(signatures); }

  /// Forgets the function on every device: executables, failures and the count of recompiles. Launches under way
  /// finish. So does a running compile, for its callers alone. The store keeps its entries. Returns the
  /// number of executables removed.
  std::size_t Drop(std::string_view name) { return core_->Drop(name, std::nullopt); }
  /// Likewise for one version of it.
  std::size_t Drop(std::string_view name, std::string_view fingerprint) { return core_->Drop(name, fingerprint); }

  /// Blocks until no compile is queued or running. Not for use inside `Compile`, which would wait for itself.
  void WaitForCompiles() { core_->WaitForCompiles(); }

  CacheStats stats() const { return core_->stats(); }

 private:
  friend struct detail::CacheAccess;

  static absl::StatusOr<detail::SizedExecutable> WithSize(B& backend, absl::StatusOr<Executable> made) {
    if (!made.ok()) return made.status();
    auto executable = std::make_shared<const Executable>(*std::move(made));
    const auto bytes = static_cast<std::size_t>(backend.SizeInBytes(*executable));
    return detail::SizedExecutable{std::move(executable), bytes};
  }

  static detail::Serializer MakeSerializer(B&) { return {}; }
  static detail::Serializer MakeSerializer(B& backend)
    requires SerializingBackend<B>
  {
    return {
        .target = backend.Target(),
        .serialize = [&backend](const void* executable) -> absl::StatusOr<std::string> {
          return backend.Serialize(*static_cast<const Executable*>(executable));
        },
        .deserialize =
            [&backend](const Signature& signature, std::string_view bytes) {
              return WithSize(backend, backend.Deserialize(signature, detail::AbslView(bytes)));
            },
    };
  }

  static std::shared_ptr<detail::CacheCore> MakeCore(B& backend, CacheOptions options,
                                                     detail::CacheCore::Scheduler schedule) {
    auto compile = [&backend](const Signature& signature) { return WithSize(backend, backend.Compile(signature)); };
    detail::Serializer serializer = options.store ? MakeSerializer(backend) : detail::Serializer{};
    return std::make_shared<detail::CacheCore>(std::move(options), std::move(compile), std::move(serializer),
                                               std::move(schedule));
  }

  B& backend_;
  std::shared_ptr<detail::CacheCore> core_;  // Shared with tasks in the scheduler's queue.
};

namespace detail {

struct CacheAccess {
  template <class B>
  static CacheCore& Core(CompileCache<B>& cache) {
    return *cache.core_;
  }
  template <class B>
  static B& BackendOf(CompileCache<B>& cache) {
    return cache.backend_;
  }
};

}  // namespace detail
}  // namespace xjit
