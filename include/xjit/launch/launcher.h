// Runs one function on one device: lock, look up, run, write back.
#pragma once

#include <absl/status/statusor.h>
#include <xjit/launch/cache.h>
#include <xjit/launch/call.h>
#include <xjit/launch/detail/launch_inputs.h>
#include <xjit/launch/input.h>

#include <concepts>
#include <cstdint>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

namespace xjit {

/// A compiler and a way to run what it makes. `Context` is whatever a launch passes after its inputs: where to put the
/// outputs, a stream, an allocator. Threads call `Run` at the same time, with the same executable too.
template <class B, class... Context>
concept Backend = CompileBackend<B> && LaunchTensor<typename B::Tensor> &&
                  requires(B& backend, const typename B::Executable& executable, Call<typename B::Tensor>& call,
                           Context&&... context) {
                    { backend.Run(executable, call, std::forward<Context>(context)...) } -> std::same_as<absl::Status>;
                  };

/// A launch is declined only if its caller chose that: by lazy or background mode, a recompile limit, a deadline or a
/// frozen cache. Otherwise it runs or fails.
struct LaunchResult {
  std::optional<Decline> declined = {};  ///< If set, nothing ran and no variable changed.

  bool ran() const { return !declined; }
};

/// Immutable and cheap to copy. Any number of threads may launch through one.
template <CompileBackend B>
  requires LaunchTensor<typename B::Tensor>
class Launcher {
 public:
  using Tensor = typename B::Tensor;
  using Inputs = InputSpan<Tensor>;

  /// Borrows `cache`, which must outlive the launcher.
  Launcher(CompileCache<B>& cache, const LaunchConfig& config, CompileMode mode = CompileMode::kStrict)
      : cache_(&detail::CacheAccess::Core(cache)),
        backend_(&detail::CacheAccess::BackendOf(cache)),
        config_(config),
        mode_(mode) {}

  const LaunchConfig& config() const { return config_; }

  /// Calls the back end's `Run(executable, call, context...)` at most once, with the variables locked and the
  /// executable compiled for exactly what they then hold. Unless that succeeds, no variable changes (but see
  /// `Call::Donate`). Errors: the compile's, `Run`'s, or a `LaunchError` that names the input.
  template <class... Context>
    requires Backend<B, Context...>
  absl::StatusOr<LaunchResult> Launch(const Inputs& inputs, Context&&... context) const {
    return LaunchBy(kNoDeadline, inputs, std::forward<Context>(context)...);
  }

  /// Likewise, but waits for another thread or process only until `deadline`, which does not bound anything else.
  template <class... Context>
    requires Backend<B, Context...>
  absl::StatusOr<LaunchResult> LaunchBy(Deadline deadline, const Inputs& inputs, Context&&... context) const {
    if (absl::Status status = detail::CheckInputs(config_, inputs); !status.ok()) return status;
    std::unique_ptr<Prepared> prepared;
    for (int compiles = 0;; ++compiles) {
      detail::KeyWriter key;
      {
        detail::AnyExecutable executable;  // Outlives the locks, so that it is not destroyed under them.
        Variables variables(detail::ConfigAccess::State(config_), inputs);
        if (variables.out_of_order()) return detail::NotLocked(config_, variables);
        if (absl::Status status = detail::WriteKey(config_, inputs, variables, key); !status.ok()) return status;
        const auto view = detail::KeyView::Of(config_, key.words());
        const bool unchanged = prepared && detail::KeyWords(prepared->words) == view.words;
        executable = unchanged ? prepared->executable : cache_->Find(view);
        if (executable) [[likely]] {
          absl::Status status =
              detail::CallAccess::Run(config_, inputs, variables, executable, [&](Call<Tensor>& call) {
                return backend_->Run(*static_cast<const typename B::Executable*>(executable.get()), call,
                                     std::forward<Context>(context)...);
              });
          if (!status.ok()) return status;
          return LaunchResult{};
        }
      }
      // The variables are free again, so others may change them. The next pass therefore writes the key anew.
      absl::StatusOr<LaunchResult> result = Prepare(key.words(), compiles, deadline, prepared);
      if (!result.ok() || result->declined) return result;
    }
  }

  /// For a launch that was declined: calls `run(call)` in place of the back end, under the same locks and with the same
  /// rules for updates. So an interpreter can share variables with compiled launches. The cache is not consulted.
  template <class Run>
    requires std::same_as<std::invoke_result_t<Run&, Call<Tensor>&>, absl::Status>
  absl::Status RunUncompiled(const Inputs& inputs, Run&& run) const {
    if (absl::Status status = detail::CheckInputs(config_, inputs); !status.ok()) return status;
    Variables variables(detail::ConfigAccess::State(config_), inputs);
    if (variables.out_of_order()) return detail::NotLocked(config_, variables);
    return detail::CallAccess::Run(config_, inputs, variables, detail::AnyExecutable(), run);
  }

  /// What `Launch(inputs)` would compile now, for `CompileCache::WarmUp`.
  absl::StatusOr<Signature> Describe(const Inputs& inputs) const {
    if (absl::Status status = detail::CheckInputs(config_, inputs); !status.ok()) return status;
    Variables variables(detail::ConfigAccess::State(config_), inputs);
    if (variables.out_of_order()) return detail::NotLocked(config_, variables);
    detail::KeyWriter key;
    if (absl::Status status = detail::WriteKey(config_, inputs, variables, key); !status.ok()) return status;
    if (absl::Status status = detail::CheckKey(config_, key.words()); !status.ok()) return status;
    return detail::SignatureAccess::FromKey(detail::KeyView::Of(config_, key.words()));
  }

 private:
  using Variables = detail::LockedVariables<Tensor>;

  static constexpr int kMaxCompilesPerLaunch = 16;

  /// Held by the launch itself, because the cache may not have kept it.
  struct Prepared {
    std::vector<std::int64_t> words;
    detail::AnyExecutable executable;
  };

  /// Sets `prepared`, unless it fails or declines.
  [[gnu::noinline]] absl::StatusOr<LaunchResult> Prepare(detail::KeyWords words, int compiles, Deadline deadline,
                                                         std::unique_ptr<Prepared>& prepared) const {
    prepared.reset();
    if (absl::Status status = detail::CheckKey(config_, words); !status.ok()) return status;
    const auto key = detail::KeyView::Of(config_, words);
    if (compiles == kMaxCompilesPerLaunch) {
      const bool has_fallback = !config_.function().must_compile && cache_->LimitsRecompiles(mode_);
      if (!has_fallback) return detail::DeclinedError(key, Decline::kVariablesChanging);
      return LaunchResult{Decline::kVariablesChanging};
    }
    absl::StatusOr<detail::Fetched> fetched = cache_->Fetch(key, mode_, deadline);
    if (!fetched.ok()) return fetched.status();
    if (fetched->executable) {
      prepared = std::make_unique<Prepared>(Prepared{{words.begin(), words.end()}, std::move(fetched->executable)});
    }
    return LaunchResult{fetched->declined};
  }

  detail::CacheCore* cache_;
  B* backend_;
  LaunchConfig config_;
  CompileMode mode_;
};

}  // namespace xjit
