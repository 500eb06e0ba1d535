// The second stage of a gather of narrow slices: copying from a list of addresses. There is one kernel for each class
// of width, and none touches a byte outside its slices.
#pragma once

#include <xjit/gather/cpu/machine.h>

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace xjit::detail::cpu {

/// Copies `count` slices of `width` bytes to consecutive places. One that prefetches does so `ahead` slices
/// on, so `sources` has `count + ahead` entries.
using CopyFunction = void (*)(std::byte* to, const std::byte* const* sources, std::int64_t count, std::size_t width,
                              std::int64_t ahead);

// Each of these copies one slice. `PrefetchRest` fetches whichever of its lines may follow the first.

/// A slice of exactly kBytes.
template <std::size_t kBytes>
struct OneMove {
  static constexpr bool kUnrolled = true;
  static std::size_t Width(std::size_t) { return kBytes; }
  static void PrefetchRest(const std::byte*, std::size_t) {}
  static void Copy(std::byte* to, const std::byte* from, std::size_t) { std::memcpy(to, from, kBytes); }
};

/// A slice of kBytes to 2 * kBytes: one move from each end, overlapping in the middle.
template <std::size_t kBytes>
struct TwoMoves {
  static constexpr bool kUnrolled = kBytes <= 8;
  static std::size_t Width(std::size_t width) { return width; }
  static void PrefetchRest(const std::byte* from, std::size_t width) { cpu::Prefetch(from + width - 1); }
  static void Copy(std::byte* to, const std::byte* from, std::size_t width) {
    std::memcpy(to, from, kBytes);
    std::memcpy(to + width - kBytes, from + width - kBytes, kBytes);
  }
};

/// A slice of more than a cache line: a line at a time, the last overlapping the one before.
struct LineMoves {
  static constexpr bool kUnrolled = false;
  static std::size_t Width(std::size_t width) { return width; }
  static void PrefetchRest(const std::byte* from, std::size_t width) {
    for (std::size_t at = kLineBytes; at < width; at += kLineBytes) cpu::Prefetch(from + at);
    cpu::Prefetch(from + width - 1);
  }
  static void Copy(std::byte* to, const std::byte* from, std::size_t width) {
    const std::size_t last = width - kLineBytes;
    for (std::size_t at = 0; at < last; at += kLineBytes) std::memcpy(to + at, from + at, kLineBytes);
    std::memcpy(to + last, from + last, kLineBytes);
  }
};

template <class Moves, bool kPrefetch>
void CopySlices(std::byte* to, const std::byte* const* sources, std::int64_t count, std::size_t any_width,
                std::int64_t ahead) {
  const std::size_t width = Moves::Width(any_width);
  const auto copy = [&](std::int64_t i) __attribute__((always_inline)) {
    if constexpr (kPrefetch) {
      cpu::Prefetch(sources[i + ahead]);
      Moves::PrefetchRest(sources[i + ahead], width);
    }
    Moves::Copy(to + i * width, sources[i], width);
  };
  // For tiny slices the loop's own instructions are much of the cost.
  if constexpr (Moves::kUnrolled) {
    for (; count >= 8; count -= 8, sources += 8, to += 8 * width) {
      copy(0), copy(1), copy(2), copy(3), copy(4), copy(5), copy(6), copy(7);
    }
  }
  for (std::int64_t i = 0; i < count; ++i) copy(i);
}

/// Calls `use` with the moves for a slice of up to 16 bytes.
auto WithTinyMoves(std::size_t width, auto use) {
  if (width == 1) return use(OneMove<1>());
  if (width == 2) return use(OneMove<2>());
  if (width == 3) return use(TwoMoves<2>());
  if (width == 4) return use(OneMove<4>());
  if (width < 8) return use(TwoMoves<4>());
  if (width == 8) return use(OneMove<8>());
  return width < 16 ? use(TwoMoves<8>()) : use(OneMove<16>());
}

/// One that prefetches.
inline CopyFunction ChooseCopy(std::size_t width) {
  const auto with = []<class Moves>(Moves) -> CopyFunction { return CopySlices<Moves, true>; };
  if (width <= 16) return cpu::WithTinyMoves(width, with);
  if (width <= 32) return with(TwoMoves<16>());
  return width <= 64 ? with(TwoMoves<32>()) : with(LineMoves());
}

}  // namespace xjit::detail::cpu
