#pragma once

#include <xjit/graph/graph.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace xjit::detail {

/// A hash set of ids whose keys live elsewhere. At 8 bytes a slot it is a third the size of a map from names, and on a
/// large graph the time goes to cache misses and fresh pages.
class IdTable {
 public:
  explicit IdTable(std::size_t expected = 0) : slots_(std::bit_ceil(std::max<std::size_t>(8, expected * 3 / 2 + 2))) {}

  /// The id with this hash for which `matches(id)` holds, or kNoNode.
  template <class Matches>
  NodeId Find(std::size_t hash, Matches matches) const {
    return slots_[Probe(Tag(hash), matches)].id;
  }

  /// As Find, but adds and returns `id` where there is none.
  template <class Matches>
  NodeId FindOrAdd(std::size_t hash, NodeId id, Matches matches) {
    if (size_ * 3 >= slots_.size() * 2) Grow();
    Slot& slot = slots_[Probe(Tag(hash), matches)];
    if (slot.id == kNoNode) {
      slot = {Tag(hash), id};
      ++size_;
    }
    return slot.id;
  }

  void Prefetch([[maybe_unused]] std::size_t hash) const {
#ifdef __GNUC__
    __builtin_prefetch(&slots_[Tag(hash) & (slots_.size() - 1)]);
#endif
  }

 private:
  struct Slot {
    std::uint32_t tag = 0;
    NodeId id = kNoNode;
  };

  /// Multiplies first, because linear probing needs low bits that are better mixed than Abseil promises.
  static std::uint32_t Tag(std::uint64_t hash) { return static_cast<std::uint32_t>(hash * 0x9E3779B97F4A7C15 >> 32); }

  template <class Matches>
  std::size_t Probe(std::uint32_t tag, Matches matches) const {
    const std::size_t mask = slots_.size() - 1;
    std::size_t at = tag & mask;
    while (slots_[at].id != kNoNode && !(slots_[at].tag == tag && matches(slots_[at].id))) at = (at + 1) & mask;
    return at;
  }

  void Grow() {
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(slots_.size() * 2))) {
      if (slot.id != kNoNode) slots_[Probe(slot.tag, [](NodeId) { return false; })] = slot;
    }
  }

  std::vector<Slot> slots_;
  std::size_t size_ = 0;
};

}  // namespace xjit::detail
