// The first stage of a gather: checking indices and turning them into addresses. Only this stage depends on the index
// type, so the kernels that copy are compiled once.
#pragma once

#include <xjit/gather/cpu/machine.h>
#include <xjit/gather/device.h>
#include <xjit/gather/index_rule.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

namespace xjit::detail::cpu {

/// Where the slices of a gather come from.
struct Table {
  GatherSizes sizes;  ///< `slice` is in bytes.
  IndexRule rule;
  const std::byte* params;
  const void* indices;
  const std::byte* missing;   ///< The address given for an index that names no row.
  std::int64_t plane_stride;  ///< In bytes. Only the strided kernel has gaps between planes.

  std::int64_t plane_bytes() const { return plane_stride; }
};

/// A place among the output's slices, which moves on without dividing.
struct Cursor {
  Cursor(const Table& table, std::int64_t slice) : plane(table.params) {
    if (slice == 0) return;
    const std::int64_t plane_number = slice / table.sizes.picks;
    plane += plane_number * table.plane_bytes();
    first_index = plane_number / table.sizes.outer * table.sizes.picks;
    outer = plane_number % table.sizes.outer;
    pick = slice % table.sizes.picks;
  }

  /// Requires: `count` does not pass the end of the plane.
  void Advance(const Table& table, std::int64_t count) {
    pick += count;
    if (pick < table.sizes.picks) return;
    pick = 0;
    plane += table.plane_bytes();
    if (++outer < table.sizes.outer) return;
    outer = 0;
    first_index += table.sizes.picks;
  }

  const std::byte* plane;
  std::int64_t first_index = 0;  ///< Of this batch.
  std::int64_t outer = 0;
  std::int64_t pick = 0;
};

/// Writes the addresses of the next `count` slices. Returns false at a bad index under the error policy.
using LocateFunction = bool (*)(const Table&, Cursor&, const std::byte** sources, std::int64_t count);

/// Applies the whole rule, policy included, to one index at a time.
template <class Index>
[[gnu::noinline]] bool LocateEach(const Table& table, const std::byte* plane, const Index* indices,
                                  const std::byte** sources, std::int64_t count) {
  const IndexRule rule = table.rule;
  const std::int64_t width = table.sizes.slice;
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t row = rule.Row(indices[i]);
    if (row == IndexRule::kNoRow && rule.out_of_range == OutOfRange::kError) [[unlikely]] {
      return false;
    }
    sources[i] = row == IndexRule::kNoRow ? table.missing : plane + row * width;
  }
  return true;
}

/// Walks the planes. `in_range(table, plane, indices, sources, count)` locates a leading part of a run of indices that
/// are all in range, and returns its length; the rest go one by one.
template <class Index>
[[gnu::always_inline]] inline bool LocateRuns(const Table& shared_table, Cursor& shared_cursor,
                                              const std::byte** sources, std::int64_t count, auto in_range) {
  const Table table = shared_table;  // Copies, which the stores to `sources` cannot alias.
  Cursor cursor = shared_cursor;
  while (count > 0) {
    const std::int64_t run = std::min(count, table.sizes.picks - cursor.pick);
    const Index* const indices = static_cast<const Index*>(table.indices) + cursor.first_index + cursor.pick;
    const std::int64_t done = in_range(table, cursor.plane, indices, sources, run);
    if (done < run && !cpu::LocateEach(shared_table, cursor.plane, indices + done, sources + done, run - done)) {
      return false;
    }
    cursor.Advance(table, run);
    sources += run;
    count -= run;
  }
  shared_cursor = cursor;
  return true;
}

template <class Index>
struct PortableRun {
  std::int64_t operator()(const Table& table, const std::byte* plane, const Index* indices, const std::byte** sources,
                          std::int64_t count) const {
    const auto rows = static_cast<std::uint64_t>(table.sizes.rows);
    std::int64_t i = 0;
    for (; i < count; ++i) {
      const auto row = static_cast<std::uint64_t>(static_cast<std::int64_t>(indices[i]));
      if (row >= rows) break;
      sources[i] = plane + row * table.sizes.slice;
    }
    return i;
  }
};

template <class Index>
bool LocatePortable(const Table& table, Cursor& cursor, const std::byte** sources, std::int64_t count) {
  return cpu::LocateRuns<Index>(table, cursor, sources, count, PortableRun<Index>());
}

#ifdef XJIT_X86

/// What a negative index has added to it before it is checked.
template <class Index>
std::int64_t NegativeOffset(const Table& table) {
  return std::is_signed_v<Index> && table.rule.negative_from_end ? table.sizes.rows : 0;
}

template <class Index>
struct Avx2Run {
  XJIT_AVX2 static __m256i Widen(const Index* indices) {
    if constexpr (sizeof(Index) == 8) return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(indices));
    __m128i four = _mm_setzero_si128();
    if constexpr (sizeof(Index) < 8) std::memcpy(&four, indices, 4 * sizeof(Index));
    constexpr bool kSigned = std::is_signed_v<Index>;
    if constexpr (sizeof(Index) == 4) return kSigned ? _mm256_cvtepi32_epi64(four) : _mm256_cvtepu32_epi64(four);
    if constexpr (sizeof(Index) == 2) return kSigned ? _mm256_cvtepi16_epi64(four) : _mm256_cvtepu16_epi64(four);
    return kSigned ? _mm256_cvtepi8_epi64(four) : _mm256_cvtepu8_epi64(four);
  }

  XJIT_AVX2 std::int64_t operator()(const Table& table, const std::byte* plane, const Index* indices,
                                    const std::byte** sources, std::int64_t count) const {
    const __m256i rows = _mm256_set1_epi64x(table.sizes.rows);
    const __m256i offset = _mm256_set1_epi64x(cpu::NegativeOffset<Index>(table));
    const __m256i width = _mm256_set1_epi64x(table.sizes.slice);
    const __m256i base = _mm256_set1_epi64x(reinterpret_cast<std::intptr_t>(plane));
    std::int64_t i = 0;
    for (; i + 4 <= count; i += 4) {
      cpu::PrefetchStream(indices + i);
      __m256i row = Widen(indices + i);
      row = _mm256_add_epi64(row, _mm256_and_si256(offset, _mm256_cmpgt_epi64(_mm256_setzero_si256(), row)));
      const __m256i in_range = _mm256_andnot_si256(row, _mm256_cmpgt_epi64(rows, row));  // In the sign bits.
      if (_mm256_movemask_pd(_mm256_castsi256_pd(in_range)) != 0xF) break;
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(sources + i),
                          _mm256_add_epi64(base, _mm256_mul_epu32(row, width)));
    }
    return i + PortableRun<Index>()(table, plane, indices + i, sources + i, count - i);
  }
};

template <class Index>
struct Avx512Run {
  XJIT_AVX512 static __m512i Widen(__mmask8 lanes, const Index* indices) {
    constexpr bool kSigned = std::is_signed_v<Index>;
    if constexpr (sizeof(Index) == 8) {
      return _mm512_maskz_loadu_epi64(lanes, indices);
    } else if constexpr (sizeof(Index) == 4) {
      const __m256i eight = _mm256_maskz_loadu_epi32(lanes, indices);
      return kSigned ? _mm512_maskz_cvtepi32_epi64(lanes, eight) : _mm512_maskz_cvtepu32_epi64(lanes, eight);
    } else if constexpr (sizeof(Index) == 2) {
      const __m128i eight = _mm_maskz_loadu_epi16(lanes, indices);
      return kSigned ? _mm512_maskz_cvtepi16_epi64(lanes, eight) : _mm512_maskz_cvtepu16_epi64(lanes, eight);
    } else {
      const __m128i eight = _mm_maskz_loadu_epi8(lanes, indices);
      return kSigned ? _mm512_maskz_cvtepi8_epi64(lanes, eight) : _mm512_maskz_cvtepu8_epi64(lanes, eight);
    }
  }

  /// The rows of up to eight indices, unchecked.
  XJIT_AVX512 static __m512i Rows(const Table& table, const Index* indices, __mmask8 lanes) {
    const __m512i index = Widen(lanes, indices);
    // As unsigned numbers, adding the offset makes an index smaller only if that brings it up from below zero.
    const __m512i from_end = _mm512_add_epi64(index, _mm512_set1_epi64(cpu::NegativeOffset<Index>(table)));
    return _mm512_maskz_min_epu64(lanes, index, from_end);
  }

  /// Locates up to eight slices unchecked, and returns their rows.
  XJIT_AVX512 static __m512i Eight(const Table& table, const std::byte* plane, const Index* indices,
                                   const std::byte** sources, __mmask8 lanes) {
    const __m512i row = Rows(table, indices, lanes);
    const __m512i offset = _mm512_maskz_mul_epu32(lanes, row, _mm512_set1_epi64(table.sizes.slice));
    _mm512_mask_storeu_epi64(static_cast<void*>(sources), lanes,
                             _mm512_add_epi64(offset, _mm512_set1_epi64(reinterpret_cast<std::intptr_t>(plane))));
    return row;
  }

  XJIT_AVX512 std::int64_t operator()(const Table& table, const std::byte* plane, const Index* indices,
                                      const std::byte** sources, std::int64_t count) const {
    constexpr __mmask8 kAll = 0xFF;
    __m512i highest = _mm512_setzero_si512();
    std::int64_t i = 0;
    for (; i + 16 <= count; i += 16) {
      cpu::PrefetchStream(indices + i);
      if constexpr (sizeof(Index) == 8) cpu::PrefetchStream(indices + i + 8);
      highest =
          _mm512_maskz_max_epu64(kAll, highest,
                                 _mm512_maskz_max_epu64(kAll, Eight(table, plane, indices + i, sources + i, kAll),
                                                        Eight(table, plane, indices + i + 8, sources + i + 8, kAll)));
    }
    for (; i < count; i += 8) {
      const __mmask8 lanes = cpu::LowBits(count - i);
      highest = _mm512_mask_max_epu64(highest, lanes, highest, Eight(table, plane, indices + i, sources + i, lanes));
    }
    return _mm512_cmpge_epu64_mask(highest, _mm512_set1_epi64(table.sizes.rows)) == 0 ? count : 0;
  }
};

template <class Index>
[[gnu::flatten]] XJIT_AVX2 bool LocateAvx2(const Table& table, Cursor& cursor, const std::byte** sources,
                                           std::int64_t count) {
  return cpu::LocateRuns<Index>(table, cursor, sources, count, Avx2Run<Index>());
}

template <class Index>
[[gnu::flatten]] XJIT_AVX512 bool LocateAvx512(const Table& table, Cursor& cursor, const std::byte** sources,
                                               std::int64_t count) {
  return cpu::LocateRuns<Index>(table, cursor, sources, count, Avx512Run<Index>());
}

#endif  // XJIT_X86

template <class Index>
LocateFunction ChooseLocate([[maybe_unused]] const GatherSizes& sizes, [[maybe_unused]] Isa isa) {
#ifdef XJIT_X86
  // The vector multiply takes 32-bit factors, and a run shorter than a vector does not repay it.
  if (std::max(sizes.rows, sizes.slice) <= std::numeric_limits<std::uint32_t>::max() && sizes.picks >= 4) {
    if (isa >= Isa::kAvx512) return LocateAvx512<Index>;
    if (isa == Isa::kAvx2) return LocateAvx2<Index>;
  }
#endif
  return LocatePortable<Index>;
}

}  // namespace xjit::detail::cpu
