// The compile cache's settings, and what it reports.
#pragma once

#include <absl/status/status.h>
#include <absl/strings/str_cat.h>
#include <xjit/launch/signature.h>
#include <xjit/launch/store.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace xjit {

/// What a call does when its executable is missing.
enum class CompileMode {
  kStrict,      ///< Compiles on the calling thread, or waits for whoever is compiling. No limit applies unless set.
  kLazy,        ///< Like strict, but declines until the signature has come `lazy_requests` times.
  kBackground,  ///< Hands the compile to the cache's scheduler, and declines until it is done.
};

/// Why a call got no executable. Nothing has run or changed, so the caller can use `Launcher::RunUncompiled`.
enum class Decline {
  kNotYetHot,          ///< Lazy mode has not seen this signature often enough.
  kCompiling,          ///< The compile goes on in the background.
  kBusy,               ///< `max_background_compiles` are already under way.
  kDeadline,           ///< The deadline passed while another thread or process was compiling.
  kRecompileLimit,     ///< The function is past `recompile_limit`, and this signature is not hot.
  kFrozen,             ///< The cache is frozen.
  kDropped,            ///< The function was dropped before its background compile began.
  kVariablesChanging,  ///< The variables changed shape during each of 16 compiles in a row.
};

constexpr std::string_view NameOf(Decline decline) {
  switch (decline) {
    case Decline::kNotYetHot:
      return "the signature is not hot yet";
    case Decline::kCompiling:
      return "it is compiling in the background";
    case Decline::kBusy:
      return "too many background compiles are under way";
    case Decline::kDeadline:
      return "the deadline passed";
    case Decline::kRecompileLimit:
      return "the recompile limit is reached";
    case Decline::kFrozen:
      return "the cache is frozen";
    case Decline::kDropped:
      return "the function was dropped";
    case Decline::kVariablesChanging:
      return "its variables keep changing shape";
  }
  return "declined";
}

enum class MissReason {
  kFirstCall,      ///< Nothing is cached for this function.
  kNewConfig,      ///< It is known, but on another device or with other options.
  kNewSignature,   ///< The inputs differ from those of every cached executable.
  kCompiling,      ///< The compile has been asked for and is not done.
  kEvicted,        ///< It was compiled, and evicted.
  kTooLarge,       ///< It was compiled, and did not fit the budget.
  kFailed,         ///< Its last compile failed.
  kNoFingerprint,  ///< It has no fingerprint, so it cannot use the store, or an identical config's executables.
};

constexpr std::string_view NameOf(MissReason reason) {
  switch (reason) {
    case MissReason::kFirstCall:
      return "first call";
    case MissReason::kNewConfig:
      return "new config";
    case MissReason::kNewSignature:
      return "new signature";
    case MissReason::kCompiling:
      return "still compiling";
    case MissReason::kEvicted:
      return "evicted";
    case MissReason::kTooLarge:
      return "too large";
    case MissReason::kFailed:
      return "failed before";
    case MissReason::kNoFingerprint:
      return "no fingerprint";
  }
  return "miss";
}

struct Miss {
  Signature signature;
  MissReason reason;
  std::string explanation;         ///< "argument 2, dimension 1 was 128, now 131".
  std::optional<Decline> refusal;  ///< Set if the cache will not start the compile that this call needs.
  bool loaded = false;             ///< The store had it, so there is no compile.
};

using Deadline = std::chrono::steady_clock::time_point;
inline constexpr Deadline kNoDeadline = Deadline::max();

struct CacheOptions {
  /// The most that executables, keys and bookkeeping take together.
  std::size_t budget_bytes = std::size_t{1} << 30;

  /// How many compiles calls may start for one config. Warm-ups and retries of a failure do not count. Unless it is
  /// set, strict mode has no limit, and the other modes have 32.
  std::optional<std::uint64_t> recompile_limit = {};
  /// Past the limit, a signature is compiled on this request for it.
  std::uint64_t hot_requests = 50;
  /// Lazy mode compiles a signature on this request for it, and a function's first call at once.
  std::uint64_t lazy_requests = 2;
  std::size_t max_background_compiles = 10;

  /// After the n-th failure in a row, the next 2^(n-1) - 1 calls get that error without a compile, but no more than
  /// this many. So 0 retries on every call. A background failure is always returned at least once.
  std::uint64_t max_retry_gap = 1024;

  /// Threads on this many CPUs hit without sharing a cache line; each costs about 200 bytes an entry. Rounded up to a
  /// power of two, at most 256. 0 is one for each CPU, up to 32.
  unsigned stripes = 0;

  /// Called for each miss before any compile, on the caller's thread, with none of that call's locks held. Calls can
  /// overlap.
  std::function<void(const Miss&)> on_miss = {};

  /// Where a miss looks before it compiles, and where compiles are saved. Borrowed: it must outlive the cache. Only
  /// functions with a fingerprint use it, and the back end must be a `SerializingBackend`.
  ExecutableStore* store = nullptr;
  /// How long to wait for another process that is compiling the same key, before compiling it here as well.
  std::chrono::milliseconds max_store_wait = std::chrono::minutes(10);
  /// Called for each fault of the store, on the thread that met it. Calls can overlap.
  std::function<void(const absl::Status&)> on_store_error = {};
};

/// Warm-ups count only as compiles or loads.
struct CacheStats {
  std::uint64_t hits = 0;
  std::uint64_t misses = 0;
  std::uint64_t declines = 0;  ///< Misses that ended in a `Decline`.
  std::uint64_t compiles = 0;  ///< Finished, failures included.
  std::uint64_t failures = 0;
  std::uint64_t evictions = 0;  ///< For the budget's sake; drops are not counted.
  std::uint64_t not_kept = 0;   ///< Executables that did not fit.
  std::chrono::nanoseconds compile_time = {};

  // At this moment:
  std::size_t entries = 0;
  std::size_t bytes = 0;      ///< Never above the budget.
  std::size_t compiling = 0;  ///< Compiles queued or running.
  std::size_t waiting = 0;    ///< Calls blocked on another thread's compile or load.

  // With a store:
  std::uint64_t loads = 0;  ///< Executables that came from it, in place of a compile.
  std::uint64_t saves = 0;
  std::uint64_t store_errors = 0;
  std::chrono::nanoseconds load_time = {};
  std::string last_store_error = {};

  /// "97 hits, 3 misses (1 declined), 2 compiles (0 failed, 0 not kept) in 41 ms, 0 evictions; 2 entries in 9000 bytes"
  /// and then what the store did, if anything.
  std::string ToString() const {
    std::string text =
        absl::StrCat(hits, " hits, ", misses, " misses (", declines, " declined), ", compiles, " compiles (", failures,
                     " failed, ", not_kept, " not kept) in ", compile_time / std::chrono::milliseconds(1), " ms, ",
                     evictions, " evictions; ", entries, " entries in ", bytes, " bytes");
    if (loads + saves + store_errors == 0) return text;
    absl::StrAppend(&text, "; ", loads, " loads in ", load_time / std::chrono::milliseconds(1), " ms, ", saves,
                    " saves, ", store_errors, " store errors");
    return store_errors == 0 ? text : absl::StrCat(text, " (the last: ", last_store_error, ")");
  }
};

}  // namespace xjit
