// The kernel for slices of four bytes out of a plane that is in the cache, on AVX-512's gather instruction. These cost
// instructions, not memory, so checking, loading and storing share one loop, sixteen slices at a time.
#pragma once

#include <xjit/gather/cpu/avx512/line_writer.h>
#include <xjit/gather/cpu/copy.h>
#include <xjit/gather/cpu/locate.h>
#include <xjit/gather/cpu/machine.h>
#include <xjit/gather/cpu/pipeline.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

#ifdef XJIT_X86

namespace xjit::detail::cpu {

inline constexpr std::int64_t kWordBytes = 4;

inline bool SuitsHardwareGather(const Job& job, const Machine& machine) {
  const Table& table = job.table;
  const GatherSizes& sizes = table.sizes;
  const bool cached = static_cast<std::size_t>(sizes.planes() * table.plane_bytes()) <= machine.cache_bytes;
  return machine.isa >= Isa::kAvx512 && sizes.slice == kWordBytes && sizes.picks >= 16 && sizes.rows <= INT32_MAX &&
         reinterpret_cast<std::uintptr_t>(job.out) % kWordBytes == 0 && (cached || PlaneSweep::Suits(table));
}

/// The rows of the indices in `lanes`, unchecked. One that needs more than 32 bits stays out of range.
template <class Index>
XJIT_AVX512 __m512i SixteenRows(const Table& table, const Index* indices, __mmask16 lanes) {
  if constexpr (sizeof(Index) == 4) {
    const __m512i index = _mm512_maskz_loadu_epi32(lanes, indices);
    const __m512i from_end = _mm512_add_epi32(index, _mm512_set1_epi32(cpu::NegativeOffset<Index>(table)));
    return _mm512_maskz_min_epu32(lanes, index, from_end);
  } else {
    const __m256i low = _mm512_maskz_cvtusepi64_epi32(0xFF, Avx512Run<Index>::Rows(table, indices, lanes));
    const __m256i high = _mm512_maskz_cvtusepi64_epi32(0xFF, Avx512Run<Index>::Rows(table, indices + 8, lanes >> 8));
    return _mm512_maskz_inserti64x4(0xFF, _mm512_castsi256_si512(low), high, 1);
  }
}

/// Gathers the output slices [begin, end). Returns false at a bad index.
template <class Index>
[[gnu::flatten]] XJIT_AVX512 bool HardwareGather(const Job& job, std::int64_t begin, std::int64_t end) {
  constexpr std::int64_t kLanes = kLineBytes / kWordBytes;
  const Table table = job.table;  // A copy, which the stores cannot alias.
  const __m512i limit = _mm512_set1_epi32(table.sizes.rows);
  const bool sweeps = PlaneSweep::Suits(table);
  PlaneSweep sweep(table, begin, end);
  Cursor cursor(table, begin);
  LineWriter writer(job.out + begin * kWordBytes, job.stream != nullptr);
  while (begin < end) {
    std::int64_t left = std::min(end - begin, table.sizes.picks - cursor.pick);
    const Index* indices = static_cast<const Index*>(table.indices) + cursor.first_index + cursor.pick;
    const std::byte* const plane = cursor.plane;
    begin += left;
    cursor.Advance(table, left);
    while (left > 0) {
      if (writer.filled() == 0) {
        for (; left >= kLanes; left -= kLanes, indices += kLanes) {
          cpu::PrefetchStream(indices);
          if constexpr (sizeof(Index) == 8) cpu::PrefetchStream(indices + kLanes / 2);
          const __m512i rows = cpu::SixteenRows(table, indices, 0xFFFF);
          if (_mm512_cmpge_epu32_mask(rows, limit) != 0) break;
          if (sweeps) sweep.Advance(kLanes);
          writer.Put(_mm512_mask_i32gather_epi32(_mm512_setzero_si512(), 0xFFFF, rows, plane, kWordBytes));
        }
        if (left == 0) break;
      }
      // Part of a line, or a line with an index out of range.
      const std::int64_t first = writer.filled() / kWordBytes;
      const std::int64_t count = std::min(left, kLanes - first);
      const __mmask16 lanes = cpu::LowBits(count) << first;
      const __m512i rows = cpu::SixteenRows(table, cpu::Before(indices, first * sizeof(Index)), lanes);
      if (sweeps) sweep.Advance(count);
      if (_mm512_mask_cmpge_epu32_mask(lanes, rows, limit) == 0) {
        writer.Extend(_mm512_mask_i32gather_epi32(writer.line(), lanes, rows, plane, kWordBytes), count * kWordBytes);
      } else {
        const std::byte* sources[kLanes];
        if (!cpu::LocateEach(job.table, plane, indices, sources, count)) return false;
        alignas(kLineBytes) std::byte line[kLineBytes];
        _mm512_store_si512(line, writer.line());
        cpu::CopySlices<OneMove<kWordBytes>, false>(line + writer.filled(), sources, count, kWordBytes, 0);
        writer.Extend(_mm512_load_si512(line), count * kWordBytes);
      }
      left -= count;
      indices += count;
    }
  }
  return true;
}

}  // namespace xjit::detail::cpu

#endif  // XJIT_X86
