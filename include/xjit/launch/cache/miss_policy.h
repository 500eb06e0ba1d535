// What the cache makes of a miss: why it happened, and whether it is worth a compile.
#pragma once

#include <absl/strings/str_cat.h>
#include <xjit/launch/cache/contents.h>
#include <xjit/launch/cache/key_difference.h>
#include <xjit/launch/cache_options.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

namespace xjit::detail {

inline CompileFailure* FindFailure(const CacheFamily& family, const KeyView& key) {
  const CacheNote* note = CacheContents::FindNote(family, key.hash);
  return note && note->failure && KeyWords(note->failure->words) == key.words ? note->failure.get() : nullptr;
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
inline std::optional<Decline> Refusal(const CacheOptions& options, CompileMode mode, const CacheFamily& family,
                                      std::uint64_t requests) {
  const std::optional<std::uint64_t> limit = detail::RecompileLimit(options, mode);
  if (limit && family.compiles >= *limit && requests < options.hot_requests) return Decline::kRecompileLimit;
  if (mode == CompileMode::kLazy && family.ever_compiled && requests < options.lazy_requests) {
    return Decline::kNotYetHot;
  }
  return std::nullopt;
}

/// Among the family's newest entries, the one whose inputs differ least from `key`. Requires: it has one.
inline KeyWords NearestEntry(const CacheFamily& family, const KeyView& key) {
  std::size_t candidates = 32;  // Keeps a miss cheap however many there are.
  std::size_t fewest = SIZE_MAX;
  KeyWords nearest;
  for (const auto& entry : family.entries) {
    const std::size_t count = detail::CountDifferences(family.config, entry->words, key.words);
    if (count < fewest) {
      fewest = count;
      nearest = entry->words;
    }
    if (fewest == 1 || --candidates == 0) break;
  }
  return nearest;
}

inline std::string ConfigChange(const LaunchConfig& was, const LaunchConfig& now) {
  if (ConfigAccess::State(was).device.name.SameDevice(ConfigAccess::State(now).device.name))
    return "config" + detail::WasNow(was.ToString(), now.ToString());
  return "device" + detail::WasNow(detail::QuotedName(was.device_name()), detail::QuotedName(now.device_name()));
}

inline std::pair<MissReason, std::string> ExplainMiss(CacheContents& contents, const CacheFamily& family,
                                                      const KeyView& key, bool compiling) {
  if (compiling) return {MissReason::kCompiling, "its compile is not done yet"};
  if (const CompileFailure* failure = detail::FindFailure(family, key)) {
    return {MissReason::kFailed, "its last compile failed: " + failure->error.message()};
  }
  if (const CacheNote* note = CacheContents::FindNote(family, key.hash)) {
    if (note->fate == CacheNote::Fate::kEvicted) return {MissReason::kEvicted, "its executable was evicted"};
    if (note->fate == CacheNote::Fate::kTooLarge) {
      return {MissReason::kTooLarge, "its executable did not fit the budget"};
    }
  }
  if (!family.entries.empty()) {
    return {MissReason::kNewSignature,
            detail::DescribeDifferences(family.config, detail::NearestEntry(family, key), key.words)};
  }
  if (!contents.Lookalikes(family).empty()) {
    return {MissReason::kNoFingerprint,
            "the config has no fingerprint, so it shares nothing with an identical one from another "
            "LaunchConfig::Create; reuse that one, or set a fingerprint"};
  }
  for (const CacheFamily* other : contents.FamiliesOf(detail::FunctionLabel(family.config.function().name), 2)) {
    if (other != &family) return {MissReason::kNewConfig, detail::ConfigChange(other->config, family.config)};
  }
  return {MissReason::kFirstCall, "nothing is cached for this function"};
}

}  // namespace xjit::detail
