// The kernel for slices of up to 16 bytes, where one loop goes from index to output with no addresses between. From a
// small table or from short rows they cost instructions, not memory. From further off, a loop this short lets the
// processor overlap as many waits as prefetching would.
#pragma once

#include <xjit/gather/cpu/copy.h>
#include <xjit/gather/cpu/locate.h>
#include <xjit/gather/cpu/machine.h>
#include <xjit/gather/cpu/pipeline.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace xjit::detail::cpu {

/// Whether CopyDirect reads the planes in order, ahead of its picks. It fetches two lines for every eight picks, or one
/// for each of fewer, and must keep up.
inline bool SweepsDirect(const Table& table) {
  const std::int64_t picks = table.sizes.picks;
  const std::int64_t lines = picks < 8 ? std::min<std::int64_t>(picks, 2) : picks / 4;
  return table.sizes.planes() > 1 && table.plane_bytes() <= std::min<std::int64_t>(lines * kLineBytes, kNearCacheBytes);
}

/// A DirectFunction.
template <class Index, class Moves>
bool CopyDirect(const Table& table, const Cursor& cursor, std::byte* const out, std::int64_t planes,
                std::int64_t picks) {
  const std::size_t width = Moves::Width(table.sizes.slice);
  const auto rows = static_cast<std::uint64_t>(table.sizes.rows);
  const std::int64_t plane_bytes = table.plane_bytes();
  const std::int64_t index_step = table.sizes.outer == 1 ? picks : 0;
  const std::byte* const first_plane = cursor.plane;
  const Index* const first_index = static_cast<const Index*>(table.indices) + cursor.first_index + cursor.pick;
  const auto copy = [&](std::byte* to, const std::byte* plane, Index index) __attribute__((always_inline)) {
    const auto row = static_cast<std::uint64_t>(static_cast<std::int64_t>(index));
    if (row >= rows) [[unlikely]] {
      return false;
    }
    Moves::Copy(to, plane + row * width, width);
    return true;
  };

  // Eight picks at a time. Among the copies, and not in bursts, it reads in order what lies a plane ahead.
  const std::int64_t eights = picks - picks % 8;
  const bool sweeps = cpu::SweepsDirect(table);
  const std::int64_t sweep_step = sweeps ? 8 * plane_bytes / table.sizes.picks + 1 : 0;
  const std::int64_t sweep_start = sweeps ? plane_bytes + 2048 + cursor.pick / 8 * sweep_step : 0;
  for (std::int64_t p = 0; eights != 0 && p < planes; ++p) {
    const std::byte* const plane = first_plane + p * plane_bytes;
    const Index* indices = first_index + p * index_step;
    const Index* const end = indices + eights;
    std::byte* to = out + p * picks * width;
    for (std::int64_t sweep = sweep_start; indices != end; indices += 8, to += 8 * width, sweep += sweep_step) {
      cpu::PrefetchStream(indices);
      cpu::PrefetchAt(plane, sweep);
      cpu::PrefetchAt(plane, sweep + kLineBytes);
      const auto at = [&](int k) __attribute__((always_inline)) { return copy(to + k * width, plane, indices[k]); };
      if (!(at(0) && at(1) && at(2) && at(3) && at(4) && at(5) && at(6) && at(7))) return false;
    }
  }

  // The other picks, each through all of the planes, since so short a loop over a plane would be mostly overhead.
  const std::int64_t ahead = planes * plane_bytes;
  for (std::int64_t pick = eights; pick < picks; ++pick) {
    const std::int64_t sweep = sweeps ? ahead + (pick - eights) * kLineBytes % plane_bytes : 0;
    for (std::int64_t p = 0; p < planes; ++p) {
      const std::byte* const plane = first_plane + p * plane_bytes;
      cpu::PrefetchAt(plane, sweep);
      if (!copy(out + (p * picks + pick) * width, plane, first_index[p * index_step + pick])) return false;
    }
  }
  return true;
}

inline bool SuitsDirect(const Table& table) {
  const GatherSizes& sizes = table.sizes;
  if (sizes.slice > 16 || sizes.rows == 0) return false;
  if (sizes.planes() == 1 && table.plane_bytes() <= kNearCacheBytes) return true;
  if (sizes.outer > 1 && sizes.outer * sizes.picks < 64) return false;  // A call cannot span batches.
  if (cpu::SweepsDirect(table)) return true;
  // Loads that straddle lines wait for memory one after another.
  return std::has_single_bit<std::size_t>(sizes.slice) && sizes.picks >= 8 && !PlaneSweep::Suits(table);
}

template <class Index>
DirectFunction ChooseDirect(const Table& table) {
  if (!cpu::SuitsDirect(table)) return nullptr;
  return cpu::WithTinyMoves(table.sizes.slice,
                            []<class Moves>(Moves) -> DirectFunction { return CopyDirect<Index, Moves>; });
}

/// Gathers the output slices [begin, end). Returns false at a bad index.
inline bool GatherDirect(const Job& job, std::int64_t begin, std::int64_t end) {
  const Table& table = job.table;
  const GatherSizes& sizes = table.sizes;
  // A call takes whole planes, few enough to stay in the first-level cache, or else a part of one.
  constexpr std::int64_t kBlockBytes = 4096;
  constexpr std::int64_t kMaxPicks = 4096;
  const std::int64_t most_planes =
      std::max<std::int64_t>(1, kBlockBytes / std::max(table.plane_bytes(), sizes.picks * sizes.slice));
  while (begin < end) {
    const Cursor cursor(table, begin);
    const std::int64_t picks = std::min({end - begin, sizes.picks - cursor.pick, kMaxPicks});
    std::int64_t planes = picks == sizes.picks ? std::min(most_planes, (end - begin) / picks) : 1;
    if (sizes.outer > 1) planes = std::min(planes, sizes.outer - cursor.outer);
    const std::int64_t next = begin + planes * picks;
    std::byte* const to = job.out + begin * sizes.slice;
    if (!job.direct(table, cursor, to, planes, picks)) {  // Some index needs the whole rule.
      Job unstreamed = job;
      unstreamed.stream = nullptr;
      if (!cpu::GatherNarrow(unstreamed, begin, next)) return false;
    }
    begin = next;
  }
  return true;
}

}  // namespace xjit::detail::cpu
