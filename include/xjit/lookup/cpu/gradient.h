// A lookup's gradients on the CPU. Each returns false at a bad index or offset.
#pragma once

#include <xjit/gather/detail/scratch.h>
#include <xjit/lookup/cpu/kernels.h>
#include <xjit/lookup/cpu/pool.h>
#include <xjit/lookup/cpu/sort.h>
#include <xjit/lookup/cpu/window.h>
#include <xjit/lookup/cpu/workers.h>
#include <xjit/lookup/detail/pooling.h>
#include <xjit/lookup/detail/task.h>

#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace xjit::detail::lookup {

struct CpuScratch {
  CpuScratch(const Task& task, std::byte* memory) {
    ScratchCutter cutter(memory);
    const std::int64_t count = task.index_count;
    routed = cutter.Take<float>(lookup::TermCount(task));
    sorter = {{cutter.Take<Term>(count), cutter.Take<Term>(count)},
              cutter.Take<std::uint32_t>(TermSorter::MaxChunks(count) * TermSorter::kCountsPerChunk)};
    transposed = Transposed::From(cutter, task);
    bytes = cutter.used();
  }

  float* routed;
  TermSorter sorter = {};
  Transposed transposed = {};
  std::size_t bytes;
};

inline void RouteMaxima(const Backward& backward, const Workers& workers, float* terms) {
  constexpr int kColumns = 64;
  const Task& task = backward.lookup;
  if (task.pooling != Pooling::kMax) return;
  workers.ForEachBag(task, [&](std::int64_t bag) {
    for (std::int64_t column = 0; column < task.width; column += kColumns) {
      lookup::RouteToWinners<kColumns>(task, backward.upstream, bag, column, terms);
    }
  });
}

/// Writes a term for each index. One that is left out gets the row after the last.
inline bool ListTerms(const Task& task, const Workers& workers, Term* terms) {
  std::atomic<bool> ok = true;
  workers.ForEachBag(task, [&](std::int64_t bag) {
    const Range range = task.Bag(bag);
    const float divisor = lookup::Divides(task.pooling)
                              ? lookup::DivisorOf(task.pooling, lookup::MomentsOf(task, range, 1, nullptr).mass)
                              : 1;
    for (std::int64_t position = range.begin; position < range.end; ++position) {
      const std::int64_t row = task.RowAt(position);
      if (row == Task::kNoRow && task.IndexFault(position).kind != Fault::kNone)
        ok.store(false, std::memory_order_relaxed);
      terms[position] = {static_cast<std::uint64_t>(row == Task::kNoRow ? task.rule.rows : row),
                         static_cast<std::uint32_t>(task.pooling == Pooling::kMax ? position : bag),
                         lookup::Quotient(task.Weight(position), divisor)};
    }
  });
  return ok;
}

inline bool SumSparseGradient(const Backward& backward, const SparseOutput& gradient, const Processor& processor) {
  const Task& task = backward.lookup;
  const CpuScratch scratch(task, backward.scratch.data());
  const Workers workers(processor.threads,
                        1.0 * StepsOf(task) * cpu::kLineBytes + sizeof(float) * lookup::TermCount(task));
  if (!lookup::HasGoodOffsets(task) || !lookup::ListTerms(task, workers, scratch.sorter.terms[0])) return false;
  lookup::RouteMaxima(backward, workers, scratch.routed);
  const auto left_out = static_cast<std::uint64_t>(task.rule.rows);
  const Term* const terms = scratch.sorter.Sort(task.index_count, std::bit_width(left_out), workers);

  const Transposed& transposed = scratch.transposed;
  std::int64_t rows = 0, kept = 0;
  for (; kept < task.index_count && terms[kept].row != left_out; ++kept) {
    if (kept == 0 || terms[kept].row != terms[kept - 1].row) {
      transposed.offsets[rows] = kept;
      gradient.rows[rows++] = terms[kept].row;
    }
    transposed.sources[kept] = terms[kept].source;
    transposed.factors[kept] = terms[kept].factor;
  }
  transposed.offsets[rows] = kept;
  *gradient.count = rows;

  const Task sums = transposed.AsTask(backward, scratch.routed, rows, kept);
  const OnlyTask only{sums};
  const auto choose = [](Format format, bool) {
    return lookup::WithFormat<kFloatFormats>(
        format, [](auto tag) -> FoldKernel { return FoldRows<decltype(tag)::value, false>; });
  };
  return BatchPooler({only, 1, false, gradient.sums}, choose, processor).Run();
}

using DotKernel = float (*)(simd::Isa, const std::byte*, const std::byte*, std::int64_t);

/// Writes the product of each row in `range` with its source row.
inline bool WriteDots(const Task& task, const Rows& sources, Range range, DotKernel dot, simd::Isa isa, float* dots) {
  Window window(task, range, isa);
  const std::int64_t row_bytes = RowBytes(task.table.format, task.width);
  std::int64_t bag = task.BagOf(range.begin, task.bags), bag_end = task.Offset(bag + 1);
  for (std::int64_t position = range.begin; position < range.end; ++position) {
    while (position >= bag_end) bag_end = task.Offset(++bag + 1);
    if (position >= window.end()) window.MoveTo(position);
    const int entry = window.EntryOf(position);
    dots[position] = 0;
    if (window.EntryOf(position + 1) == entry || task.width == 0) continue;
    lookup::PrefetchBytes(window.rows()[entry + Window::kAhead], row_bytes);
    dots[position] =
        dot(isa, window.rows()[entry], sources.At(task.pooling == Pooling::kMax ? position : bag), task.width);
  }
  return !window.met_bad_index();
}

template <Format kFormat>
bool SumWeightsGradient(const Backward& backward, float* gradient, const Processor& processor) {
  const Task& task = backward.lookup;
  if (!lookup::HasGoodOffsets(task)) return false;
  const Workers workers(processor.threads, 1.0 * StepsOf(task) * StepCost(task));
  float* const routed = CpuScratch(task, backward.scratch.data()).routed;
  lookup::RouteMaxima(backward, workers, routed);
  const Rows sources = lookup::SourceRows(backward, routed);
  const DotKernel dot = lookup::WithFormat<kFloatFormats>(
      sources.format, [](auto tag) -> DotKernel { return Dot<kFormat, decltype(tag)::value>; });
  if (!workers.Share(task.index_count, [&](Range range) {
        return lookup::WriteDots(task, sources, range, dot, processor.isa, gradient);
      })) {
    return false;
  }
  if (!lookup::Divides(task.pooling)) return true;
  workers.ForEachBag(task, [&](std::int64_t bag) {
    lookup::DivideDots(task, task.Bag(bag), 1, lookup::MomentsOf(task, task.Bag(bag), 1, gradient), gradient);
  });
  return true;
}

}  // namespace xjit::detail::lookup
