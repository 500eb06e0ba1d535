// Whether a miss is worth a compile, and when a failed compile is tried again.
#pragma once

#include <absl/status/status.h>
#include <xjit/launch/cache/contents.h>
#include <xjit/launch/cache_options.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

namespace xjit::detail {

inline CompileFailure* FindFailure(const PerConfigState& owner, const KeyView& key) {
  const MissHistory* history = CacheContents::FindHistory(owner, key.hash);
  return history && history->failure && KeyWords(history->failure->words) == key.words ? history->failure.get()
                                                                                       : nullptr;
}

/// How many calls get the error of the `streak`-th failure in a row, before one retries.
constexpr std::uint64_t RetryGap(std::uint64_t streak, std::uint64_t max_gap) {
  return std::min((std::uint64_t{1} << std::min<std::uint64_t>(streak - 1, 63)) - 1, max_gap);
}

/// Strict mode has none by default, because its caller need not have a fallback.
inline std::optional<std::uint64_t> RecompileLimit(const CacheOptions& options, CompileMode mode) {
  constexpr std::uint64_t kDefault = 32;
  return mode == CompileMode::kStrict ? options.recompile_limit : options.recompile_limit.value_or(kDefault);
}

/// Why a signature that has now been asked for `requests` times is not compiled, or nothing if it is.
inline std::optional<Decline> Refusal(const CacheOptions& options, CompileMode mode, const PerConfigState& owner,
                                      std::uint64_t requests) {
  const std::optional<std::uint64_t> limit = detail::RecompileLimit(options, mode);
  if (limit && owner.compiles >= *limit && requests < options.hot_requests) return Decline::kRecompileLimit;
  if (mode == CompileMode::kLazy && owner.ever_compiled && requests < options.lazy_requests) {
    return Decline::kNotYetHot;
  }
  return std::nullopt;
}

/// What to do about a miss that has no pending compile. If neither is set, compile.
struct MissDecision {
  absl::Status error = {};
  std::optional<Decline> refusal = {};
  bool counted = false;  // Towards the recompile limit.
};

/// Also counts the request, and the compile if there is to be one.
inline MissDecision DecideMiss(CacheContents& contents, PerConfigState& owner, const KeyView& key,
                               const CacheOptions& options, CompileMode mode, std::size_t background_compiles) {
  MissHistory& history = contents.TouchHistory(owner, key.hash);
  CompileFailure* failure = detail::FindFailure(owner, key);
  if (failure && failure->calls_until_retry > 0) {
    --failure->calls_until_retry;
    return {.error = failure->error.ToStatus()};
  }
  if (!failure) {
    if (const auto refusal = detail::Refusal(options, mode, owner, ++history.requests)) return {.refusal = refusal};
  }
  if (mode == CompileMode::kBackground && background_compiles >= options.max_background_compiles) {
    return {.refusal = Decline::kBusy};
  }
  history.requests = 0;
  if (!failure) ++owner.compiles;
  return {.counted = !failure};
}

/// Nobody waits for a background compile, so its error is kept for at least one later call.
inline void RecordFailure(CacheContents& contents, PerConfigState& owner, const KeyView& key, const SavedError& error,
                          const CacheOptions& options, bool background) {
  const CompileFailure* previous = detail::FindFailure(owner, key);
  const std::uint64_t streak = previous ? previous->streak + 1 : 1;
  const std::uint64_t gap = detail::RetryGap(streak, options.max_retry_gap);
  contents.SetFailure(contents.TouchHistory(owner, key.hash), std::make_unique<CompileFailure>(CompileFailure{
                                                                  .words = {key.words.begin(), key.words.end()},
                                                                  .error = error,
                                                                  .streak = streak,
                                                                  .calls_until_retry = background && gap == 0 ? 1 : gap,
                                                              }));
}

/// A decline, for a caller that has no fallback.
inline absl::Status DeclinedError(const KeyView& key, Decline decline) {
  const absl::StatusCode code = decline == Decline::kDeadline         ? absl::StatusCode::kDeadlineExceeded
                                : decline == Decline::kFrozen         ? absl::StatusCode::kFailedPrecondition
                                : decline == Decline::kRecompileLimit ? absl::StatusCode::kResourceExhausted
                                                                      : absl::StatusCode::kAborted;
  return detail::LaunchFailure(code, LaunchError::kDeclined, SignatureAccess::FromKey(key).ToString(),
                               " is not compiled: ", NameOf(decline));
}

}  // namespace xjit::detail
