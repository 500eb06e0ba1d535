// The kernels of a lookup's gradients, but for the pooling that sums each row's terms. Each stays within its buffers
// whatever the indices and offsets are.
#pragma once

#include <xjit/core/detail/host_device.h>
#include <xjit/gather/cuda/problem.h>
#include <xjit/gather/cuda/queue.h>
#include <xjit/gather/error_slot.h>
#include <xjit/lookup/cuda/pack.h>
#include <xjit/lookup/cuda/pool_kernel.h>
#include <xjit/lookup/detail/pooling.h>
#include <xjit/lookup/detail/task.h>

#include <cstdint>

namespace xjit::detail::lookup {

inline cuda::Geometry ThreadForEach(std::int64_t count, std::int64_t shared_bytes = 0) {
  return {detail::CeilDiv<std::int64_t>(count, kBlockThreads), kBlockThreads, shared_bytes};
}

XJIT_HOST_DEVICE inline std::int64_t NumberOf(std::uint32_t block, int lane) {
  return std::int64_t{block} * kBlockThreads + lane;
}

/// Checks the offsets, and gives each bag `team` threads. They write its divisor, or divide its `dots`, or neither.
struct BagKernel {
  static constexpr int kThreads = kBlockThreads;

  cuda::Geometry geometry() const { return lookup::ThreadForEach((task.bags + 1) * team, kThreads * sizeof(Moments)); }

  XJIT_HOST_DEVICE void RunBlock(const cuda::Block& block) const {
    Moments* const shared = block.Shared<Moments>();
    const auto bag_of = [&](int lane) { return lookup::NumberOf(block.number, lane) / team; };
    const auto share_of = [&](int lane) {
      const Range range = bag_of(lane) < task.bags ? task.Bag(bag_of(lane)) : Range{0, 0};
      return Range{range.begin + lane % team, range.end};
    };
    const bool divides = lookup::Divides(task.pooling);
    block.Step([&](int lane) {
      if (lane % team == 0 && bag_of(lane) <= task.bags)
        FaultSink{&reporter, kOnlyTable}.Report(task.OffsetFault(bag_of(lane)));
      if (divides) shared[lane] = lookup::MomentsOf(task, share_of(lane), team, dots);
    });
    if (!divides) return;
    block.Step([&](int lane) {
      Moments moments;
      for (int k = 0; k < team; ++k) moments.Add(shared[lane - lane % team + k]);
      if (dots != nullptr) {
        lookup::DivideDots(task, share_of(lane), team, moments, dots);
      } else if (divisors != nullptr && lane % team == 0 && bag_of(lane) < task.bags) {
        divisors[bag_of(lane)] = lookup::DivisorOf(task.pooling, moments.mass);
      }
    });
  }

  Task task;
  cuda::Reporter reporter;
  int team;  ///< A power of two, up to a block.
  float* divisors;
  float* dots;
};

/// A thread for each column of each bag.
struct RouteKernel {
  static constexpr int kThreads = kBlockThreads;

  cuda::Geometry geometry() const { return lookup::ThreadForEach(task.bags * task.width); }

  XJIT_HOST_DEVICE void Run(cuda::Thread thread) const {
    const std::int64_t number = lookup::NumberOf(thread.block, thread.lane), bag = number / task.width;
    if (bag < task.bags) lookup::RouteToWinners<1>(task, upstream, bag, number % task.width, terms);
  }

  Task task;
  Rows upstream;
  float* terms;
};

/// Checks each index, and gives it a sort key: its row, or the one after the last if it is left out.
template <class Key>
struct RowKeyKernel {
  static constexpr int kThreads = kBlockThreads;

  cuda::Geometry geometry() const { return lookup::ThreadForEach(task.index_count); }

  XJIT_HOST_DEVICE void Run(cuda::Thread thread) const {
    const std::int64_t position = lookup::NumberOf(thread.block, thread.lane);
    if (position >= task.index_count) return;
    FaultSink{&reporter, kOnlyTable}.Report(task.IndexFault(position));
    const std::int64_t row = task.RowAt(position);
    keys[position] = static_cast<Key>(row == Task::kNoRow || task.bags == 0 ? task.rule.rows : row);
    positions[position] = static_cast<Key>(position);
  }

  Task task;
  cuda::Reporter reporter;
  Key* keys;
  Key* positions;
};

/// Gives each sorted index its term: the source row, and the factor.
template <class Key>
struct TermKernel {
  static constexpr int kThreads = kBlockThreads;

  cuda::Geometry geometry() const { return lookup::ThreadForEach(task.index_count); }

  XJIT_HOST_DEVICE void Run(cuda::Thread thread) const {
    const std::int64_t entry = lookup::NumberOf(thread.block, thread.lane);
    if (entry >= task.index_count || task.bags == 0) return;
    const auto position = static_cast<std::int64_t>(positions[entry]);
    const std::int64_t source = task.pooling == Pooling::kMax ? position : task.BagOf(position, task.bags);
    transposed.sources[entry] = static_cast<std::uint32_t>(source);
    transposed.factors[entry] =
        lookup::Quotient(task.Weight(position), lookup::Divides(task.pooling) ? divisors[source] : 1);
  }

  Task task;
  const Key* positions;
  const float* divisors;
  Transposed transposed;
};

/// Finds the runs of equal keys. Each thread has a stretch of the list. A first launch counts the runs that begin in
/// each block's stretches, and a second numbers and writes them.
template <class Key>
struct RunKernel {
  static constexpr int kThreads = kBlockThreads;
  static constexpr std::int64_t kMaxBlocks = 1024;

  cuda::Geometry geometry() const {
    return lookup::ThreadForEach(detail::CeilDiv(count + 1, stretch), 2 * kThreads * sizeof(std::uint32_t));
  }

  XJIT_HOST_DEVICE void RunBlock(const cuda::Block& block) const {
    std::uint32_t* const own = block.Shared<std::uint32_t>();
    std::uint32_t* const earlier = own + kThreads;
    block.Step([&](int lane) {
      own[lane] = earlier[lane] = 0;
      ForEachRun(block.number, lane, [&](std::int64_t) { ++own[lane]; });
      for (std::uint32_t k = lane; writes && k < block.number; k += kThreads) earlier[lane] += block_counts[k];
    });
    block.Step([&](int lane) {
      std::uint32_t run = 0;
      for (int k = 0; k < kThreads; ++k) run += earlier[k] + (k < lane ? own[k] : 0);
      if (!writes) {
        if (lane == kThreads - 1) block_counts[block.number] = run + own[lane];
        return;
      }
      ForEachRun(block.number, lane, [&](std::int64_t entry) {
        offsets[run] = static_cast<std::uint32_t>(entry);
        if (KeyAt(entry) == left_out) {
          *gradient.count = run;
        } else {
          gradient.rows[run++] = static_cast<std::int64_t>(keys[entry]);
        }
      });
    });
  }

  /// The list is read as if an index that is left out followed it, so there is always a last run of those.
  XJIT_HOST_DEVICE Key KeyAt(std::int64_t entry) const { return entry < count ? keys[entry] : left_out; }

  template <class Visit>
  XJIT_HOST_DEVICE void ForEachRun(std::uint32_t block, int lane, const Visit& visit) const {
    const std::int64_t begin = lookup::NumberOf(block, lane) * stretch;
    for (std::int64_t entry = begin; entry < cuda::Min(begin + stretch, count + 1); ++entry) {
      if (entry == 0 || KeyAt(entry) != KeyAt(entry - 1)) visit(entry);
    }
  }

  const Key* keys;
  std::int64_t count;
  std::int64_t stretch;
  Key left_out;
  std::uint32_t* block_counts;
  std::uint32_t* offsets;
  SparseOutput gradient;
  bool writes;
};

/// Checks each index, and gives it a team that multiplies its row by its source row.
template <Format kFormat>
struct DotsKernel {
  static constexpr int kThreads = kBlockThreads;
  static constexpr int kTeam = 16;

  cuda::Geometry geometry() const { return lookup::ThreadForEach(task.index_count * kTeam, kThreads * sizeof(float)); }

  XJIT_HOST_DEVICE void RunBlock(const cuda::Block& block) const {
    float* const shared = block.Shared<float>();
    const auto position_of = [&](int lane) { return lookup::NumberOf(block.number, lane) / kTeam; };
    block.Step([&](int lane) {
      if (position_of(lane) < task.index_count) shared[lane] = PartOfDot(position_of(lane), lane % kTeam);
    });
    block.Step([&](int lane) {
      if (lane % kTeam != 0 || position_of(lane) >= task.index_count) return;
      float dot = 0;
      for (int k = 0; k < kTeam; ++k) dot += shared[lane + k];
      dots[position_of(lane)] = dot;
    });
  }

  XJIT_HOST_DEVICE float PartOfDot(std::int64_t position, int member) const {
    if (member == 0) FaultSink{&reporter, kOnlyTable}.Report(task.IndexFault(position));
    const std::int64_t row = task.RowAt(position);
    if (row == Task::kNoRow || task.bags == 0) return 0;
    const std::int64_t source = task.pooling == Pooling::kMax ? position : task.BagOf(position, task.bags);
    float sum = 0;
    for (int column = member; column < task.width; column += kTeam) {
      sum = fmaf(lookup::ValueAt<kFormat>(task.table.At(row), task.width, column),
                 sources.Value(source, task.width, column), sum);
    }
    return sum;
  }

  Task task;
  cuda::Reporter reporter;
  Rows sources;
  float* dots;
};

}  // namespace xjit::detail::lookup
