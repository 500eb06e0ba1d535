// Why a call missed, for `on_miss`.
#pragma once

#include <xjit/core/detail/text.h>
#include <xjit/launch/cache/contents.h>
#include <xjit/launch/cache/key_difference.h>
#include <xjit/launch/cache/miss_policy.h>
#include <xjit/launch/cache_options.h>
#include <xjit/launch/store/client.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace xjit::detail {

/// Among the config's newest entries, the one whose inputs differ least from `key`. Requires: it has one.
inline KeyWords NearestEntry(const PerConfigState& owner, const KeyView& key) {
  std::size_t candidates = 32;  // Keeps a miss cheap however many there are.
  std::size_t fewest = SIZE_MAX;
  KeyWords nearest;
  for (const auto& entry : owner.entries) {
    const std::size_t count = detail::CountDifferences(owner.config, entry->words, key.words);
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
  return "device" + detail::WasNow(detail::Quoted(was.device_name()), detail::Quoted(now.device_name()));
}

struct MissExplanation {
  MissReason reason = MissReason::kFirstCall;
  std::string text = {};
};

inline MissExplanation ExplainMiss(CacheContents& contents, const PerConfigState& owner, const KeyView& key,
                                   bool compiling) {
  if (compiling) return {MissReason::kCompiling, "its compile is not done yet"};
  if (const CompileFailure* failure = detail::FindFailure(owner, key)) {
    return {MissReason::kFailed, "its last compile failed: " + failure->error.message()};
  }
  if (const MissHistory* history = CacheContents::FindHistory(owner, key.hash)) {
    if (history->outcome == MissHistory::Outcome::kEvicted) return {MissReason::kEvicted, "its executable was evicted"};
    if (history->outcome == MissHistory::Outcome::kTooLarge) {
      return {MissReason::kTooLarge, "its executable did not fit the budget"};
    }
  }
  if (!owner.entries.empty()) {
    return {MissReason::kNewSignature,
            detail::DescribeDifferences(owner.config, detail::NearestEntry(owner, key), key.words)};
  }
  if (!contents.Duplicates(owner).empty()) {
    return {MissReason::kNoFingerprint,
            "the config has no fingerprint, so it shares nothing with an identical one from another "
            "LaunchConfig::Create; reuse that one, or set a fingerprint"};
  }
  for (const PerConfigState* other : contents.StatesOf(owner.config.function().name, std::nullopt, 2)) {
    if (other != &owner) return {MissReason::kNewConfig, detail::ConfigChange(other->config, owner.config)};
  }
  return {MissReason::kFirstCall, "nothing is cached for this function"};
}

/// Adds what became of the look in the store, or why there was none.
inline void ExplainStore(const StoreClient& store, const LaunchConfig& config, const StoreLookup& lookup,
                         MissExplanation& why) {
  if (!store.enabled()) return;
  const std::string_view outcome = store.Stores(config) ? lookup.outcome : store.WhyNotStored(config);
  if (!outcome.empty()) why.text += detail::Cat("; ", outcome);
  if (why.reason == MissReason::kFirstCall && config.function().fingerprint.empty())
    why.reason = MissReason::kNoFingerprint;
}

}  // namespace xjit::detail
