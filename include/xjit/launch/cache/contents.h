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
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace xjit::detail {

struct CacheFamily;
struct Flight;

/// A cached executable.
struct CacheEntry : HitEntry {
  using HitEntry::HitEntry;

  std::size_t bytes = 0;
  CacheFamily* family = nullptr;
  std::list<std::list<CacheEntry>::iterator>::iterator place_in_family;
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
struct CacheNote {
  enum class Fate { kNeverCompiled, kEvicted, kTooLarge };

  CacheFamily* family;
  std::size_t hash;
  std::size_t bytes = 0;
  std::uint64_t requests = 0;  // Since its last compile.
  Fate fate = Fate::kNeverCompiled;
  std::unique_ptr<CompileFailure> failure = nullptr;
};

/// Everything about one config. It exists while it has an entry, a note or a flight.
struct CacheFamily {
  LaunchConfig config;
  std::size_t own_bytes;
  std::list<CacheEntries::iterator> entries = {};  // Newest first.
  std::map<std::size_t, std::list<CacheNote>::iterator> notes = {};
  std::vector<std::shared_ptr<Flight>> flights = {};
  std::uint64_t compiles = 0;  // Those that count towards the limit.
  bool ever_compiled = false;
};

/// Not thread-safe, except for `table().Find`. Removed entries are moved to a list of the caller's, who destroys them
/// with no lock held.
///
/// The budget has two uses. Executables may take all but a reserve. History (notes, and families that have only notes)
/// takes what is left, so it never pushes out an executable and always has room.
class CacheContents {
 public:
  CacheContents(std::size_t budget, unsigned stripes)
      : table_(stripes), budget_(budget), executable_budget_(budget - std::min(budget / 16, kMaxReserve)) {}

  HitTable& table() { return table_; }
  std::size_t entry_count() const { return entries_.size(); }
  std::size_t bytes() const { return executable_bytes_ + history_bytes_; }
  std::uint64_t evictions() const { return evictions_; }

  /// Finds or adds it. Call `Settle` when done with it.
  CacheFamily& FamilyOf(const LaunchConfig& config) {
    const auto found = families_.find(KeyOf(config));
    if (found != families_.end()) return found->second;
    return families_.emplace(KeyOf(config), CacheFamily{config, FamilyBytes(config)}).first->second;
  }

  /// The families whose config's text starts with `prefix`, or the first `most` of them.
  std::vector<CacheFamily*> FamiliesOf(std::string_view prefix, std::size_t most = SIZE_MAX) {
    std::vector<CacheFamily*> found;
    for (auto it = families_.lower_bound({prefix, 0});
         it != families_.end() && it->first.first.starts_with(prefix) && found.size() < most; ++it) {
      found.push_back(&it->second);
    }
    return found;
  }

  /// Other families whose configs differ from this one's only in having been created separately. At most a few, so that
  /// a miss stays cheap however many there are.
  std::vector<CacheFamily*> Lookalikes(const CacheFamily& family) {
    constexpr int kMostOnEachSide = 8;
    std::vector<CacheFamily*> found;
    const auto collect = [&](auto it, auto end) {
      for (int i = 0; i < kMostOnEachSide && it != end && it->first.first == family.config.ToString(); ++i, ++it) {
        found.push_back(&it->second);
      }
    };
    const auto own = families_.find(KeyOf(family.config));
    collect(std::next(own), families_.end());
    collect(std::make_reverse_iterator(own), families_.rend());
    return found;
  }

  /// Drops the lookalikes whose config only the cache still holds, since no call can ask for them again. So a program
  /// that creates its config for every call does not fill the budget.
  void DropUnreachableLookalikes(const CacheFamily& family, CacheEntries& removed) {
    for (CacheFamily* other : Lookalikes(family)) {
      if (ConfigAccess::IsLastCopy(other->config)) Drop(*other, removed);
    }
  }

  /// Forgets the oldest notes until the budget holds. This may destroy any note, and any family without a flight.
  void Settle(CacheFamily& changed) {
    EraseIfEmpty(changed);
    while (!notes_.empty() && (bytes() > budget_ || history_bytes_ > kMaxHistory)) {
      CacheFamily& family = *notes_.front().family;
      EraseNote(notes_.begin());
      EraseIfEmpty(family);
    }
  }

  static CacheNote* FindNote(const CacheFamily& family, std::size_t hash) {
    const auto found = family.notes.find(hash);
    return found == family.notes.end() ? nullptr : &*found->second;
  }

  /// Finds or adds it, and makes it the last to be forgotten.
  CacheNote& TouchNote(CacheFamily& family, std::size_t hash) {
    if (const auto found = family.notes.find(hash); found != family.notes.end()) {
      notes_.splice(notes_.end(), notes_, found->second);
    } else {
      const Recharge recharge(*this, family);
      family.notes.emplace(hash, notes_.insert(notes_.end(), {.family = &family, .hash = hash}));
      SetFailure(notes_.back(), nullptr);
    }
    return notes_.back();
  }

  void SetFailure(CacheNote& note, std::unique_ptr<CompileFailure> failure) {
    history_bytes_ -= note.bytes;
    note.bytes = sizeof(CacheNote) + sizeof(decltype(CacheFamily::notes)::value_type) + 2 * kPerBlock;
    if (failure) {
      note.bytes += sizeof(CompileFailure) + WordBytes(failure->words) + failure->error.heap_bytes() + 3 * kPerBlock;
    }
    note.failure = std::move(failure);
    history_bytes_ += note.bytes;
  }

  /// Caches `executable`, evicting others to make room if that is allowed. False if it does not fit.
  bool Insert(CacheFamily& family, const KeyView& key, const Pin& executable, std::size_t size, bool may_evict,
              CacheEntries& removed) {
    const std::size_t overhead = EntryOverhead(key);
    if (size > executable_budget_ || overhead + family.own_bytes > executable_budget_ - size) return false;
    const auto needed = [&] { return size + overhead + (family.entries.empty() ? family.own_bytes : 0); };
    while (needed() > executable_budget_ - executable_bytes_) {
      if (!may_evict) return false;
      EvictOne(removed);
    }
    if (const auto note = family.notes.find(key.hash); note != family.notes.end()) EraseNote(note->second);

    const Recharge recharge(*this, family);
    CacheEntry& entry =
        entries_.emplace_back(KeyView{&family.config, key.words, key.hash}, executable, table_.stripes());
    entry.bytes = size + overhead;
    entry.family = &family;
    entry.place_in_family = family.entries.insert(family.entries.begin(), std::prev(entries_.end()));
    executable_bytes_ += entry.bytes;
    table_.Insert(entry);
    return true;
  }

  /// If `key` is cached, it now outlasts every other entry that is not hit again.
  void Renew(const KeyView& key) {
    auto* entry = static_cast<CacheEntry*>(table_.Peek(key));
    if (!entry) return;
    entry->used.store(true, std::memory_order_relaxed);
    entries_.splice(entries_.end(), entries_, *entry->place_in_family);
  }

  /// Destroys `family`. Requires: it has no flights.
  void Drop(CacheFamily& family, CacheEntries& removed) {
    while (!family.entries.empty()) EraseEntry(family.entries.front(), removed);
    while (!family.notes.empty()) EraseNote(family.notes.begin()->second);
    EraseIfEmpty(family);
  }

  void EraseIfEmpty(const CacheFamily& family) {
    if (!family.entries.empty() || !family.notes.empty() || !family.flights.empty()) return;
    families_.erase(families_.find(KeyOf(family.config)));
  }

 private:
  using FamilyKey = std::pair<std::string_view, std::uintptr_t>;
  static FamilyKey KeyOf(const LaunchConfig& config) {
    return {config.ToString(), ConfigAccess::State(config).instance()};
  }

  static constexpr std::size_t kMaxReserve = 256 << 10;  // Over a thousand notes.
  static constexpr std::size_t kMaxHistory = 4 << 20;    // However large the budget.
  static constexpr std::size_t kPerBlock = 56;           // A tree node's links, and malloc's header and rounding.

  /// While one lives, a family may gain or lose its first entry or note, and so change the account it is charged to.
  class Recharge {
   public:
    Recharge(CacheContents& contents, const CacheFamily& family) : contents_(contents), family_(family) {
      if (std::size_t* account = Account()) *account -= family_.own_bytes;
    }
    Recharge(const Recharge&) = delete;
    ~Recharge() {
      if (std::size_t* account = Account()) *account += family_.own_bytes;
    }

   private:
    std::size_t* Account() const {
      if (!family_.entries.empty()) return &contents_.executable_bytes_;
      return family_.notes.empty() ? nullptr : &contents_.history_bytes_;
    }

    CacheContents& contents_;
    const CacheFamily& family_;
  };

  static std::size_t WordBytes(KeyWords words) { return words.size() * sizeof(std::int64_t); }

  /// The text bounds the config's size: it holds every string, and more bytes for an input than the lists do.
  static std::size_t FamilyBytes(const LaunchConfig& config) {
    const std::size_t pairs = config.function().attributes.size() + config.compile_options().compiler_flags.size();
    return sizeof(CacheFamily) + sizeof(ConfigState) + 4 * config.ToString().size() + (6 + 3 * pairs) * kPerBlock;
  }

  std::size_t EntryOverhead(const KeyView& key) const {
    constexpr std::size_t kPerStripe = sizeof(Pin) + 3 * kCacheLine;  // A count, its owner, and their alignment.
    constexpr std::size_t kTableShare = HitTable::kSlotsPerEntry * (sizeof(void*) + 1);
    return sizeof(CacheEntry) + WordBytes(key.words) + table_.stripes() * kPerStripe + kTableShare + 5 * kPerBlock;
  }

  /// Second chance: the oldest entry goes, unless it was hit since the sweep last passed it.
  void EvictOne(CacheEntries& removed) {
    for (std::size_t spared = 0; spared < entries_.size(); ++spared) {
      if (!entries_.front().used.exchange(false, std::memory_order_relaxed)) break;
      entries_.splice(entries_.end(), entries_, entries_.begin());
    }
    TouchNote(*entries_.front().family, entries_.front().key.hash).fate = CacheNote::Fate::kEvicted;
    EraseEntry(entries_.begin(), removed);
    ++evictions_;
  }

  void EraseEntry(CacheEntries::iterator entry, CacheEntries& removed) {
    const Recharge recharge(*this, *entry->family);
    table_.Erase(*entry);
    entry->family->entries.erase(entry->place_in_family);
    executable_bytes_ -= entry->bytes;
    removed.splice(removed.end(), entries_, entry);
  }

  void EraseNote(std::list<CacheNote>::iterator note) {
    const Recharge recharge(*this, *note->family);
    note->family->notes.erase(note->hash);
    history_bytes_ -= note->bytes;
    notes_.erase(note);
  }

  HitTable table_;
  // Hits read the table's fields, and misses write these.
  alignas(kCacheLine) std::size_t budget_;
  std::size_t executable_budget_;
  std::size_t executable_bytes_ = 0;
  std::size_t history_bytes_ = 0;
  std::uint64_t evictions_ = 0;
  std::map<FamilyKey, CacheFamily> families_;  // Each key points into its family's config.
  CacheEntries entries_;                       // In the order of the sweep.
  std::list<CacheNote> notes_;                 // Least recently touched first.
};

}  // namespace xjit::detail
