// The only part of the cache that a hit touches. All of its safety is on this page:
//
// - There is one table and several locks, called stripes. A reader holds any one of them shared, and a writer holds
//   all of them exclusively, so no reader sees the table change.
// - A reader leaves with a shared_ptr to the executable, copied under that lock, and never looks at the entry again.
//   So an entry may be destroyed as soon as `Erase` returns, and the executable dies with its last user.
//
// The stripe is chosen by CPU, and each has its own reference count on every executable, so that threads running at the
// same time write to no common cache line. That choice affects only speed.
#pragma once

#include <absl/container/flat_hash_set.h>
#include <xjit/launch/detail/cpu.h>
#include <xjit/launch/detail/key.h>
#include <xjit/launch/detail/read_write_lock.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <shared_mutex>
#include <thread>
#include <vector>

namespace xjit::detail {

/// An executable of any type, kept alive.
using AnyExecutable = std::shared_ptr<const void>;

struct HitEntry {
  /// Requires: `*view.config` outlives the entry.
  HitEntry(const KeyView& view, const AnyExecutable& executable, std::size_t stripes)
      : words(view.words.begin(), view.words.end()), key{view.config, words, view.hash} {
    struct alignas(kCacheLine) Owner {
      AnyExecutable executable;
    };
    references.reserve(stripes);
    while (references.size() < stripes)
      references.emplace_back(std::make_shared<Owner>(Owner{executable}), executable.get());
  }

  std::vector<std::int64_t> words;
  KeyView key;
  std::vector<AnyExecutable> references;  // One for each stripe.
  std::atomic<bool> used = false;         // Set by hits, cleared by eviction's sweep.
};

/// Any thread may call `Find` and `hits`. The rest must be called by one thread at a time.
class HitTable {
 public:
  explicit HitTable(unsigned stripes)
      : stripes_(
            std::bit_ceil(stripes == 0 ? std::min(std::thread::hardware_concurrency(), 32U) : std::min(stripes, 256U))),
        stripe_mask_(stripes_.size() - 1) {}

  /// Null if `key` is absent.
  AnyExecutable Find(const KeyView& key) {
    const std::size_t index = detail::CurrentCpu() & stripe_mask_;
    Stripe& stripe = stripes_[index];
    const std::shared_lock lock(stripe.lock);
    const auto found = entries_.find(key);
    if (found == entries_.end()) return nullptr;
    HitEntry& entry = **found;
    if (!entry.used.load(std::memory_order_relaxed)) entry.used.store(true, std::memory_order_relaxed);
    stripe.hits.fetch_add(1, std::memory_order_relaxed);
    return entry.references[index];
  }

  /// Likewise, but it is not a hit.
  HitEntry* Peek(const KeyView& key) const {
    const auto found = entries_.find(key);
    return found == entries_.end() ? nullptr : *found;
  }
  bool Contains(const KeyView& key) const { return Peek(key) != nullptr; }

  void Insert(HitEntry& entry) {
    const AllStripes lock(stripes_);
    entries_.insert(&entry);
  }

  void Erase(HitEntry& entry) {
    const AllStripes lock(stripes_);
    entries_.erase(&entry);
    if (entries_.capacity() > kSlotsPerEntry * entries_.size()) entries_.rehash(0);
  }

  std::uint64_t hits() const {
    std::uint64_t sum = 0;
    for (const Stripe& stripe : stripes_) sum += stripe.hits.load(std::memory_order_relaxed);
    return sum;
  }

  std::size_t stripes() const { return stripes_.size(); }

  /// The table shrinks when it has more.
  static constexpr std::size_t kSlotsPerEntry = 8;

 private:
  struct alignas(2 * kCacheLine) Stripe {  // Processors fetch lines in pairs.
    std::atomic<std::uint64_t> hits = 0;
    ReadWriteLock lock;
  };

  class AllStripes {
   public:
    explicit AllStripes(std::vector<Stripe>& stripes) : stripes_(stripes) {
      for (Stripe& stripe : stripes_) stripe.lock.lock();
    }
    AllStripes(const AllStripes&) = delete;
    ~AllStripes() {
      for (Stripe& stripe : stripes_) stripe.lock.unlock();
    }

   private:
    std::vector<Stripe>& stripes_;
  };

  struct ByKey {
    using is_transparent = void;
    static KeyView Key(const KeyView& key) { return key; }
    static KeyView Key(const HitEntry* entry) { return entry->key; }
    std::size_t operator()(const auto& item) const { return Key(item).hash; }
    bool operator()(const auto& a, const auto& b) const { return Key(a) == Key(b); }
  };

  std::vector<Stripe> stripes_;
  std::size_t stripe_mask_;
  absl::flat_hash_set<HitEntry*, ByKey, ByKey> entries_;
};

}  // namespace xjit::detail
