// The gradient's kernels. Picks are sorted by the row that they name, and each run of equal rows is summed.
//
// A thread sums one column of a fixed chunk of the sorted list, so a long run is shared out and the order of additions
// depends on the indices alone. Runs that end within a chunk go straight to the result. The two that may cross its ends
// become entries of a list 16 times shorter, on which the same kernel runs again.
#pragma once

#include <xjit/core/detail/host_device.h>
#include <xjit/gather/cuda/divisor.h>
#include <xjit/gather/cuda/indices.h>
#include <xjit/gather/cuda/problem.h>
#include <xjit/gather/detail/sum.h>

#include <cstdint>

namespace xjit::detail::cuda {

/// Gives each index a sort key: its row, counting the rows of all batches, or one past the last if it names none.
template <class Offset>
struct KeyKernel {
  static constexpr int kThreads = 256;

  Geometry geometry() const { return {detail::CeilDiv<std::int64_t>(count, kThreads), kThreads}; }

  XJIT_HOST_DEVICE void Run(Thread thread) const {
    const Offset position = Offset{thread.block} * kThreads + thread.lane;
    if (position >= count) return;
    const Offset row = indices.Row(position);
    const auto rows = static_cast<Offset>(indices.rule.rows);
    keys[position] = row == Indices::kNoRow<Offset> ? no_key : picks.Divide(position).quotient * rows + row;
    positions[position] = position;
  }

  Indices indices;
  Divisor<Offset> picks;
  Offset count;
  Offset no_key;
  Offset* keys;
  Offset* positions;
};

template <class T, int kLanes>
struct alignas(kLanes == 1 ? alignof(T) : sizeof(Bytes16)) Pack {
  T lanes[kLanes];
};

inline constexpr int kChunk = 32;

/// The length of the list that summing one of `entries` leaves. A single chunk leaves none.
constexpr std::int64_t EntriesLeft(std::int64_t entries) {
  return entries <= kChunk ? 0 : 2 * detail::CeilDiv<std::int64_t>(entries, kChunk);
}

/// The gradient's shape, with slices counted in packs.
template <class Offset>
struct GradientLayout {
  GradientLayout(const GatherSizes& sizes, int lanes)
      : width(sizes.slice / lanes),
        columns(sizes.outer * width.value()),
        rows(sizes.rows),
        outer(sizes.outer),
        picks(sizes.picks),
        no_key(sizes.batches * sizes.rows) {}

  Divisor<Offset> width;
  Divisor<Offset> columns;  ///< The packs that one index governs.
  Divisor<Offset> rows;
  Offset outer;
  Offset picks;
  Offset no_key;
};

/// Sums one list. The first has `positions`, which lead into the upstream gradient; the later ones have `terms` of
/// their own.
template <class T, int kLanes, class Offset, bool kFirst>
struct SumKernel {
  static constexpr int kThreads = 128;
  using Sums = Pack<Sum<T>, kLanes>;
  using Terms = std::conditional_t<kFirst, Pack<T, kLanes>, Sums>;

  Geometry geometry() const {
    return {detail::CeilDiv<std::int64_t>(detail::CeilDiv<Offset>(entries, kChunk) * layout.columns.value(), kThreads),
            kThreads};
  }

  XJIT_HOST_DEVICE void Run(Thread thread) const {
    constexpr int kInFlight = 4;
    const auto [chunk, column] = layout.columns.Divide(Offset{thread.block} * kThreads + thread.lane);
    const Offset begin = chunk * kChunk;
    if (begin >= entries) return;
    const Offset end = cuda::Min<Offset>(begin + kChunk, entries);
    const Offset none = layout.no_key;
    const Offset head = begin > 0 && keys[begin - 1] == keys[begin] ? keys[begin] : none;
    const Offset tail = end < entries && keys[end] == keys[end - 1] ? keys[end] : none;
    if (column == 0 && next_keys != nullptr) {
      next_keys[2 * chunk] = head;
      next_keys[2 * chunk + 1] = tail;
    }

    const auto finish = [&, chunk = chunk, column = column](Offset key, const Sums& sums) {
      if (key == none) return;
      if (key != head && key != tail) return WriteResult(key, column, sums);
      // A run that crosses both ends has an entry at each, so that its entries stay together. The second adds nothing.
      if (key == head) next_terms[2 * chunk * layout.columns.value() + column] = sums;
      if (key == tail) next_terms[(2 * chunk + 1) * layout.columns.value() + column] = key == head ? Sums{} : sums;
    };
    Offset current = none;
    Sums sums{};
    for (Offset first = begin; first < end; first += kInFlight) {
      Offset batch_keys[kInFlight];
      Terms batch_terms[kInFlight];
      XJIT_UNROLL
      for (int k = 0; k < kInFlight; ++k) batch_keys[k] = first + k < end ? keys[first + k] : none;
      XJIT_UNROLL
      for (int k = 0; k < kInFlight; ++k) {
        batch_terms[k] = batch_keys[k] == none ? Terms{} : terms[TermAt(first + k, batch_keys[k], column)];
      }
      XJIT_UNROLL
      for (int k = 0; k < kInFlight; ++k) {
        if (batch_keys[k] != current) {
          finish(current, sums);
          current = batch_keys[k];
          sums = Sums{};
        }
        XJIT_UNROLL
        for (int lane = 0; lane < kLanes; ++lane) sums.lanes[lane] += static_cast<Sum<T>>(batch_terms[k].lanes[lane]);
      }
    }
    finish(current, sums);
  }

  /// In a tensor of [batches, outer, length, width], where `column` lies for the slice that is `flat` in [batches,
  /// length].
  XJIT_HOST_DEVICE Offset Locate(Offset flat, Offset length, Offset key, Offset column) const {
    const Offset batch = layout.rows.Divide(key).quotient;
    const auto [outer, within] = layout.width.Divide(column);
    return (flat + (batch * (layout.outer - 1) + outer) * length) * layout.width.value() + within;
  }

  XJIT_HOST_DEVICE Offset TermAt(Offset entry, Offset key, Offset column) const {
    return kFirst ? Locate(positions[entry], layout.picks, key, column) : entry * layout.columns.value() + column;
  }

  XJIT_HOST_DEVICE void WriteResult(Offset key, Offset column, const Sums& sums) const {
    Pack<T, kLanes> result;
    XJIT_UNROLL
    for (int lane = 0; lane < kLanes; ++lane) result.lanes[lane] = static_cast<T>(sums.lanes[lane]);
    gradient[Locate(key, layout.rows.value(), key, column)] = result;
  }

  GradientLayout<Offset> layout;
  Offset entries;
  const Offset* keys;
  const Offset* positions;
  const Terms* terms;
  Pack<T, kLanes>* gradient;
  Offset* next_keys;  ///< Null for the last list.
  Sums* next_terms;
};

}  // namespace xjit::detail::cuda
