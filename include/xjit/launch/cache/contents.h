// What the cache holds, and how that stays within the budget.
#pragma once

#include <xjit/launch/cache/hit_table.h>
#include <xjit/launch/cache/saved_error.h>
#include <xjit/launch/config.h>
#include <xjit/launch/detail/key.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

namespace xjit::detail {

struct PerConfigState;
struct PendingCompile;

/// A cached executable.
struct CacheEntry : HitEntry {
  using HitEntry::HitEntry;

  std::size_t bytes = 0;
  PerConfigState* owner = nullptr;
  std::list<std::list<CacheEntry>::iterator>::iterator place_in_owner;
};
using CacheEntries = std::list<CacheEntry>;

struct CompileFailure {
  std::vector<std::int64_t> words;  // Compared in full, so that no call gets another signature's error.
  SavedError error;
  std::uint64_t streak = 0;
  std::uint64_t calls_until_retry = 0;
};

/// What is remembered of a signature that has no executable. It is found by hash alone: a collision can only make a
/// compile come sooner, or mislabel a miss.
struct MissHistory {
  enum class Outcome { kNeverCompiled, kEvicted, kTooLarge };

  PerConfigState* owner;
  std::size_t hash;
  std::size_t bytes = 0;
  std::uint64_t requests = 0;  // Since its last compile.
  Outcome outcome = Outcome::kNeverCompiled;
  std::unique_ptr<CompileFailure> failure = nullptr;
};

/// Everything about one config. It exists while it has an entry, a history or a pending compile.
struct PerConfigState {
  LaunchConfig config;
  std::size_t own_bytes;
  std::list<CacheEntries::iterator> entries = {};  // Newest first.
  std::map<std::size_t, std::list<MissHistory>::iterator> histories = {};
  std::vector<std::shared_ptr<PendingCompile>> pending = {};
  std::uint64_t compiles = 0;  // Those that count towards the limit.
  bool ever_compiled = false;
};

/// Not thread-safe, except for `table().Find`. Removed entries are moved to a list of the caller's, who destroys them
/// with no lock held.
///
/// The budget has two uses. Executables may take all but a reserve. Miss histories, and configs that have nothing
/// else, take what is left, so they never push out an executable and always have room.
class CacheContents {
 public:
  CacheContents(std::size_t budget, unsigned stripes)
      : table_(stripes), budget_(budget), executable_budget_(budget - std::min(budget / 16, kMaxReserve)) {}

  HitTable& table() { return table_; }
  std::size_t entry_count() const { return entries_.size(); }
  std::size_t bytes() const { return executable_bytes_ + history_bytes_; }
  std::uint64_t evictions() const { return evictions_; }

  /// Finds or adds it. Call `TrimHistory` when done with it.
  PerConfigState& StateOf(const LaunchConfig& config) {
    const auto found = configs_.find(KeyOf(config));
    if (found != configs_.end()) return found->second;
    return configs_.emplace(KeyOf(config), PerConfigState{config, StateBytes(config)}).first->second;
  }

  /// Those of one version of a function, or of all its versions. At most `most`.
  std::vector<PerConfigState*> StatesOf(std::string_view name, std::optional<std::string_view> fingerprint,
                                        std::size_t most = SIZE_MAX) {
    std::vector<PerConfigState*> found;
    for (auto it = configs_.lower_bound({name, fingerprint.value_or(""), "", 0});
         it != configs_.end() && found.size() < most; ++it) {
      const FunctionLayout& function = it->second.config.function();
      if (function.name != name || (fingerprint && function.fingerprint != *fingerprint)) break;
      found.push_back(&it->second);
    }
    return found;
  }

  std::vector<PerConfigState*> AllStates() {
    std::vector<PerConfigState*> all;
    for (auto& [key, state] : configs_) all.push_back(&state);
    return all;
  }

  /// Other configs that differ from this one only in having been created separately. At most a few, so that a miss
  /// stays cheap however many there are.
  std::vector<PerConfigState*> Duplicates(const PerConfigState& owner) {
    constexpr int kMostOnEachSide = 8;
    std::vector<PerConfigState*> found;
    const auto collect = [&](auto it, const auto& end) {
      for (int i = 0; i < kMostOnEachSide && it != end && BytesOf(it->second.config) == BytesOf(owner.config);
           ++i, ++it) {
        found.push_back(&it->second);
      }
    };
    const auto own = configs_.find(KeyOf(owner.config));
    collect(std::next(own), configs_.end());
    collect(std::make_reverse_iterator(own), configs_.rend());
    return found;
  }

  /// Drops the duplicates whose config only the cache still holds, since no call can ask for them again. So a program
  /// that creates its config for every call does not fill the budget.
  void DropUnreachableDuplicates(const PerConfigState& owner, CacheEntries& removed) {
    for (PerConfigState* other : Duplicates(owner)) {
      if (ConfigAccess::IsLastCopy(other->config)) Drop(*other, removed);
    }
  }

  /// Forgets the oldest histories until the budget holds. This may destroy any history, and any config without a
  /// pending compile.
  void TrimHistory(PerConfigState& changed) {
    EraseIfEmpty(changed);
    while (!histories_.empty() && (bytes() > budget_ || history_bytes_ > kMaxHistory)) {
      PerConfigState& owner = *histories_.front().owner;
      EraseHistory(histories_.begin());
      EraseIfEmpty(owner);
    }
  }

  static MissHistory* FindHistory(const PerConfigState& owner, std::size_t hash) {
    const auto found = owner.histories.find(hash);
    return found == owner.histories.end() ? nullptr : &*found->second;
  }

  /// Finds or adds it, and makes it the last to be forgotten.
  MissHistory& TouchHistory(PerConfigState& owner, std::size_t hash) {
    if (const auto found = owner.histories.find(hash); found != owner.histories.end()) {
      histories_.splice(histories_.end(), histories_, found->second);
    } else {
      const ScopedAccounting accounting(*this, owner);
      owner.histories.emplace(hash, histories_.insert(histories_.end(), {.owner = &owner, .hash = hash}));
      SetFailure(histories_.back(), nullptr);
    }
    return histories_.back();
  }

  void SetFailure(MissHistory& history, std::unique_ptr<CompileFailure> failure) {
    history_bytes_ -= history.bytes;
    history.bytes = sizeof(MissHistory) + sizeof(decltype(PerConfigState::histories)::value_type) + 2 * kPerBlock;
    if (failure) {
      history.bytes += sizeof(CompileFailure) + WordBytes(failure->words) + failure->error.heap_bytes() + 3 * kPerBlock;
    }
    history.failure = std::move(failure);
    history_bytes_ += history.bytes;
  }

  /// Caches `executable`, evicting others to make room if that is allowed. False if it does not fit.
  bool Insert(PerConfigState& owner, const KeyView& key, const AnyExecutable& executable, std::size_t size,
              bool may_evict, CacheEntries& removed) {
    const std::size_t overhead = EntryOverhead(key);
    if (size > executable_budget_ || overhead + owner.own_bytes > executable_budget_ - size) return false;
    const auto needed = [&] { return size + overhead + (owner.entries.empty() ? owner.own_bytes : 0); };
    while (needed() > executable_budget_ - executable_bytes_) {
      if (!may_evict) return false;
      EvictOne(removed);
    }
    if (const auto history = owner.histories.find(key.hash); history != owner.histories.end())
      EraseHistory(history->second);

    const ScopedAccounting accounting(*this, owner);
    CacheEntry& entry =
        entries_.emplace_back(KeyView{&owner.config, key.words, key.hash}, executable, table_.stripes());
    entry.bytes = size + overhead;
    entry.owner = &owner;
    entry.place_in_owner = owner.entries.insert(owner.entries.begin(), std::prev(entries_.end()));
    executable_bytes_ += entry.bytes;
    table_.Insert(entry);
    return true;
  }

  /// If `key` is cached, it now outlasts every other entry that is not hit again.
  void MarkUsed(const KeyView& key) {
    auto* entry = static_cast<CacheEntry*>(table_.Peek(key));
    if (!entry) return;
    entry->used.store(true, std::memory_order_relaxed);
    entries_.splice(entries_.end(), entries_, *entry->place_in_owner);
  }

  /// Destroys `config`. Requires: it has no pending compiles.
  void Drop(PerConfigState& owner, CacheEntries& removed) {
    while (!owner.entries.empty()) EraseEntry(owner.entries.front(), removed);
    while (!owner.histories.empty()) EraseHistory(owner.histories.begin()->second);
    EraseIfEmpty(owner);
  }

  void EraseIfEmpty(const PerConfigState& owner) {
    if (!owner.entries.empty() || !owner.histories.empty() || !owner.pending.empty()) return;
    configs_.erase(configs_.find(KeyOf(owner.config)));
  }

 private:
  static std::string_view BytesOf(const LaunchConfig& config) { return ConfigAccess::State(config).bytes; }

  /// Name, fingerprint, bytes and instance, so that a function's configs are neighbours, and so are duplicates.
  using ConfigKey = std::tuple<std::string_view, std::string_view, std::string_view, std::uintptr_t>;
  static ConfigKey KeyOf(const LaunchConfig& config) {
    const ConfigState& state = ConfigAccess::State(config);
    return {state.function.name, state.function.fingerprint, state.bytes, state.instance()};
  }

  static constexpr std::size_t kMaxReserve = 256 << 10;  // Over a thousand histories.
  static constexpr std::size_t kMaxHistory = 4 << 20;    // However large the budget.
  static constexpr std::size_t kPerBlock = 56;           // A tree node's links, and malloc's header and rounding.

  /// A config's own bytes are charged to the executables if it has any, and otherwise to history. This takes the charge
  /// off for a scope that adds or removes one of those, and then puts it where it belongs.
  class ScopedAccounting {
   public:
    ScopedAccounting(CacheContents& contents, const PerConfigState& owner) : contents_(contents), owner_(owner) {
      if (std::size_t* account = Account()) *account -= owner_.own_bytes;
    }
    ScopedAccounting(const ScopedAccounting&) = delete;
    ~ScopedAccounting() {
      if (std::size_t* account = Account()) *account += owner_.own_bytes;
    }

   private:
    std::size_t* Account() const {
      if (!owner_.entries.empty()) return &contents_.executable_bytes_;
      return owner_.histories.empty() ? nullptr : &contents_.history_bytes_;
    }

    CacheContents& contents_;
    const PerConfigState& owner_;
  };

  static std::size_t WordBytes(KeyWords words) { return words.size() * sizeof(std::int64_t); }

  /// An upper bound. The byte form holds every string in full, and the text is longer for each input than the lists
  /// are.
  static std::size_t StateBytes(const LaunchConfig& config) {
    const std::size_t pairs = config.function().attributes.size() + config.compile_options().compiler_flags.size();
    return sizeof(PerConfigState) + sizeof(ConfigState) + 3 * (config.ToString().size() + BytesOf(config).size()) +
           (7 + 3 * pairs) * kPerBlock;
  }

  std::size_t EntryOverhead(const KeyView& key) const {
    constexpr std::size_t kPerStripe =
        sizeof(AnyExecutable) + 3 * kCacheLine;  // A count, its owner, and their alignment.
    constexpr std::size_t kTableShare = HitTable::kSlotsPerEntry * (sizeof(void*) + 1);
    return sizeof(CacheEntry) + WordBytes(key.words) + table_.stripes() * kPerStripe + kTableShare + 5 * kPerBlock;
  }

  /// Second chance: the oldest entry goes, unless it was hit since the sweep last passed it.
  void EvictOne(CacheEntries& removed) {
    for (std::size_t spared = 0; spared < entries_.size(); ++spared) {
      if (!entries_.front().used.exchange(false, std::memory_order_relaxed)) break;
      entries_.splice(entries_.end(), entries_, entries_.begin());
    }
    TouchHistory(*entries_.front().owner, entries_.front().key.hash).outcome = MissHistory::Outcome::kEvicted;
    EraseEntry(entries_.begin(), removed);
    ++evictions_;
  }

  void EraseEntry(CacheEntries::iterator entry, CacheEntries& removed) {
    const ScopedAccounting accounting(*this, *entry->owner);
    table_.Erase(*entry);
    entry->owner->entries.erase(entry->place_in_owner);
    executable_bytes_ -= entry->bytes;
    removed.splice(removed.end(), entries_, entry);
  }

  void EraseHistory(std::list<MissHistory>::iterator history) {
    const ScopedAccounting accounting(*this, *history->owner);
    history->owner->histories.erase(history->hash);
    history_bytes_ -= history->bytes;
    histories_.erase(history);
  }

  HitTable table_;
  // Hits read the table's fields, and misses write these.
  alignas(kCacheLine) std::size_t budget_;
  std::size_t executable_budget_;
  std::size_t executable_bytes_ = 0;
  std::size_t history_bytes_ = 0;
  std::uint64_t evictions_ = 0;
  std::map<ConfigKey, PerConfigState> configs_;  // Each key points into its value.
  CacheEntries entries_;                         // In the order of the sweep.
  std::list<MissHistory> histories_;             // Least recently touched first.
};

}  // namespace xjit::detail
