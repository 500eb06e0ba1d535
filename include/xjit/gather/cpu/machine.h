// The facts about the processor that kernels are chosen by.
#pragma once

#include <xjit/gather/simd/isa.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

#if __has_include(<unistd.h>)
#include <unistd.h>
#endif

namespace xjit::detail::cpu {

inline constexpr std::size_t kLineBytes = 64;

using simd::Isa;

struct Machine {
  Isa isa = Isa::kPortable;
  /// An output larger than this would not stay in the cache, so it is written past it.
  std::size_t cache_bytes = 0;
  /// Whether that pays at all.
  bool streams = true;
};

inline Machine DetectMachine() {
  // Servers report the sum over their chiplets, of which one core reaches about 32 MiB.
  long last_level = 32 << 20;
#ifdef _SC_LEVEL3_CACHE_SIZE
  if (const long reported = sysconf(_SC_LEVEL3_CACHE_SIZE); reported > 0) last_level = std::min(last_level, reported);
#endif
  // The output shares that with params, the indices and the other cores.
  const Isa isa = simd::DetectIsa();
  // A Skylake core streams no faster than it stores.
  return {isa, static_cast<std::size_t>(last_level / 4), /*streams=*/isa != Isa::kAvx512};
}

inline const Machine& ThisMachine() {
  static const Machine machine = DetectMachine();
  return machine;
}

/// Fetches a line into the second-level cache, which can wait for about three times as many at once as the first.
inline void Prefetch(const void* address) { __builtin_prefetch(address, /*rw=*/0, /*locality=*/2); }

/// Fetches a line into the first-level cache. It may be past the end of the buffer: a prefetch never faults.
inline void PrefetchAt(const void* base, std::size_t offset) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): pointer arithmetic past the end would be undefined.
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(base) + offset));
}

/// Fetches what a sequential reader will want soon, which the hardware loses track of among other traffic.
inline void PrefetchStream(const void* current) { cpu::PrefetchAt(current, 2048); }

/// A mask of the low `count` bits, for a `count` of any size.
constexpr unsigned long long LowBits(std::size_t count) { return count < 64 ? (1ULL << count) - 1 : ~0ULL; }

}  // namespace xjit::detail::cpu
