// Pooling on the CPU.
//
// A bag is summed from left to right. A long one is cut into parts, by its length alone, whose sums are then added from
// left to right. So the bits are the same whether one thread sums the parts, or several.
#pragma once

#include <xjit/core/detail/host_device.h>
#include <xjit/lookup/cpu/kernels.h>
#include <xjit/lookup/cpu/run_queue.h>
#include <xjit/lookup/cpu/workers.h>
#include <xjit/lookup/detail/pooling.h>
#include <xjit/lookup/detail/task.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace xjit::detail::lookup {

/// The parts of a bag.
class Parts {
 public:
  static constexpr std::int64_t kLongestWhole = 1024;
  static constexpr std::int64_t kMaxCount = 64;
  static_assert(Window::kSize <= kLongestWhole, "a bag that fits in a window is summed whole");

  explicit Parts(Range bag) : bag_(bag), size_(std::max(kLongestWhole, detail::CeilDiv(bag.size(), kMaxCount))) {}

  std::int64_t count() const { return detail::CeilDiv(bag_.size(), size_); }
  Range operator[](std::int64_t k) const {
    return {bag_.begin + k * size_, std::min(bag_.begin + (k + 1) * size_, bag_.end)};
  }

 private:
  Range bag_;
  std::int64_t size_;
};

inline bool HasGoodOffsets(const Task& task) {
  if (!task.has_offsets()) return true;
  const bool falls = task.offsets.WithType([offsets = task.offsets, bags = task.bags](auto type) {
    bool any = false;
    for (std::int64_t bag = 0; bag < bags; ++bag) any |= offsets.At(type, bag + 1) < offsets.At(type, bag);
    return any;
  });
  return !falls && task.Offset(0) == 0 && task.Offset(task.bags) == task.index_count;
}

/// Pools some columns of one task. Requires: its offsets are good.
class Stripe {
 public:
  /// The sums of a stripe are on the stack. One that threads share has those of every part there.
  static constexpr int kMaxColumns = 1024;
  static constexpr int kMaxSharedColumns = 128;

  Stripe(const Task& task, const Folding& folding, const Output& out)
      : task_(task), folding_(folding), out_(out.From(folding.columns.begin)) {}

  /// Pools `bags`, but for those longer than `longest`, and sets `skipped` if there is one. False at a bad index.
  bool PoolBags(Range bags, std::int64_t longest, std::atomic<bool>& skipped) const {
    RunQueue queue(task_, folding_, {task_.Offset(bags.begin), task_.Offset(bags.end)});
    // Sums are made in the result if that is float. Otherwise a group of bags is summed here, and then rounded.
    constexpr std::int64_t kBufferSize = 4 * kMaxColumns;
    float buffer[kBufferSize];
    const std::int64_t columns = folding_.columns.size();
    const bool in_place = out_.format == Format::kFloat;
    const std::int64_t group = in_place ? bags.size() : kBufferSize / columns;
    for (std::int64_t first = bags.begin; first < bags.end; first += group) {
      const Range some{first, std::min(first + group, bags.end)};
      const Output sums = in_place ? Output{out_.At(first, 0), out_.stride}
                                   : Output{reinterpret_cast<std::byte*>(buffer), ColumnBytes(Format::kFloat, columns)};
      if (!SumBags(queue, some, longest, sums)) skipped.store(true, std::memory_order_relaxed);
      for (std::int64_t bag = first; !in_place && bag < some.end; ++bag) {
        if (task_.Bag(bag).size() <= longest) Write(buffer + (bag - first) * columns, bag);
      }
    }
    return !queue.met_bad_index();
  }

  /// Pools one long bag on all of `workers`. False at a bad index.
  bool PoolTogether(std::int64_t bag, const Workers& workers) const {
    const Parts parts(task_.Bag(bag));
    alignas(cpu::kLineBytes) float part_sums[Parts::kMaxCount][kMaxSharedColumns];
    double masses[Parts::kMaxCount];
    const bool ok = workers.Share(parts.count(), [&](Range some) {
      RunQueue queue(task_, folding_, {parts[some.begin].begin, parts[some.end - 1].end});
      for (std::int64_t k = some.begin; k < some.end; ++k) masses[k] = queue.Add(parts[k], part_sums[k]);
      queue.Flush();
      return !queue.met_bad_index();
    });
    if (!ok) return false;
    float sums[kMaxSharedColumns];
    double mass = 0;
    for (std::int64_t k = 0; k < parts.count(); ++k) AddPart(parts, k, part_sums[k], mass += masses[k], sums);
    Write(sums, bag);
    return true;
  }

 private:
  /// Fills a row of `rows` for each bag. False if it skipped one.
  bool SumBags(RunQueue& queue, Range bags, std::int64_t longest, Output rows) const {
    bool all = true;
    for (std::int64_t bag = bags.begin; bag < bags.end; ++bag) {
      bag = queue.AddWhileSimple({bag, bags.end}, {rows.At(bag - bags.begin, 0), rows.stride});
      if (bag == bags.end) break;
      const Range range = task_.Bag(bag);
      auto* const sums = reinterpret_cast<float*>(rows.At(bag - bags.begin, 0));
      if (range.size() <= Parts::kLongestWhole) {
        queue.Divide(lookup::DivisorOf(task_.pooling, queue.Add(range, sums)));
      } else if (range.size() <= longest) {
        SumParts(queue, Parts(range), sums);
      } else {
        queue.Flush();
        all = false;
      }
    }
    queue.Flush();
    return all;
  }

  void SumParts(RunQueue& queue, const Parts& parts, float* sums) const {
    float part[kMaxColumns];
    double mass = 0;
    for (std::int64_t k = 0; k < parts.count(); ++k) {
      mass += queue.Add(parts[k], part);
      queue.Flush();
      AddPart(parts, k, part, mass, sums);
    }
  }

  /// Folds in the sums of part `k`, as a row. `mass` is that of the parts so far.
  void AddPart(const Parts& parts, std::int64_t k, const float* part, double mass, float* sums) const {
    const auto* const row = reinterpret_cast<const std::byte*>(part);
    const float weight = 1;
    const Run run{sums, k + 1 == parts.count() ? lookup::DivisorOf(task_.pooling, mass) : 1, 1, k == 0};
    const std::int64_t width = folding_.columns.size();
    lookup::FoldKernelFor<kOnly<Format::kFloat>>(Format::kFloat, task_.pooling == Pooling::kMax)(
        folding_.isa, {&row, &weight, 0, {&run, 1}, width, {0, width}});
  }

  void Write(const float* sums, std::int64_t bag) const {
    const auto write = out_.format == Format::kHalf       ? Narrow<Float16>
                       : out_.format == Format::kBFloat16 ? Narrow<BFloat16>
                                                          : Narrow<float>;
    write(folding_.isa, sums, folding_.columns.size(), out_.At(bag, 0));
  }

  const Task& task_;
  Folding folding_;
  Output out_;
};

/// Pools a batch. Bags go to threads in pieces of equal cost. A bag that would hold one thread up is left out of them,
/// and all threads then share it.
class BatchPooler {
 public:
  using ChooseKernel = FoldKernel (*)(Format, bool max);

  BatchPooler(const Batch& batch, ChooseKernel choose, const Processor& processor)
      : batch_(batch),
        choose_(choose),
        isa_(processor.isa),
        cost_(TotalCost(batch)),
        workers_(processor.threads, cost_) {}

  /// False at a bad index or offset.
  bool Run() {
    for (std::int64_t k = 0; k < batch_.count; ++k) {
      const Task& task = batch_.task(k);
      if (task.width == 0 ? !lookup::FirstFault(task).ok() : !lookup::HasGoodOffsets(task)) return false;
    }
    return workers_.Share(cost_, [&](Range piece) { return PoolPiece(piece); }) && (!skipped_ || PoolLongBags());
  }

 private:
  static std::int64_t TotalCost(const Batch& batch) {
    std::int64_t cost = 0;
    for (std::int64_t k = 0; k < batch.count; ++k) cost += StepsOf(batch.task(k)) * StepCost(batch.task(k));
    return cost;
  }

  std::int64_t LongestForOneThread(const Task& task) const {
    if (workers_.count() == 1) return task.index_count;
    return std::max(4 * Parts::kLongestWhole, cost_ / (4 * workers_.count()) / StepCost(task));
  }

  /// Calls `pool` with each stripe of at most `most` columns, until it returns false.
  template <class Pool>
  bool ForEachStripe(const Task& task, int most, const Output& out, const Pool& pool) const {
    const FoldKernel fold = choose_(task.table.format, task.pooling == Pooling::kMax);
    for (Range columns{0, 0}; columns.end < task.width;) {
      columns = {columns.end, columns.end + lookup::TakeColumns(task.width - columns.end, most)};
      if (!pool(Stripe(task, {fold, isa_, columns}, out))) return false;
    }
    return true;
  }

  /// Work is in order of bands, then tables, then bags. A band is as many rows of the result as stay in the cache while
  /// each table writes its columns.
  std::int64_t BandRows() const {
    constexpr std::int64_t kBandBytes = 1 << 20, kFewestRows = 32;
    return std::max(kFewestRows, batch_.count == 1 ? batch_.task(0).bags : kBandBytes / (batch_.out.stride + 1));
  }

  /// Pools the bags that begin within `piece` of the total cost.
  bool PoolPiece(Range piece) {
    const std::int64_t bags = batch_.task(0).bags, rows = BandRows();
    const auto ends_later = [&](std::int64_t band) { return CostBefore((band + 1) * rows) > piece.begin; };
    for (std::int64_t first = rows * lookup::FirstReached({0, (bags - 1) / rows}, ends_later); first < bags;
         first += rows) {
      const std::int64_t before = CostBefore(first);
      if (before >= piece.end) break;
      if (!PoolBand({first, std::min(first + rows, bags)}, {piece.begin - before, piece.end - before})) return false;
    }
    return true;
  }

  std::int64_t CostBefore(std::int64_t bag) const {
    std::int64_t cost = 0;
    for (std::int64_t k = 0; k < batch_.count; ++k) cost += StepsBefore(batch_.task(k), bag) * StepCost(batch_.task(k));
    return cost;
  }

  /// Here `piece` counts from the start of the band.
  bool PoolBand(Range band, Range piece) {
    std::int64_t column = 0;
    for (std::int64_t k = 0; k < batch_.count && piece.end > 0; ++k) {
      const Task& task = batch_.task(k);
      const std::int64_t step_cost = StepCost(task), first_step = StepsBefore(task, band.begin);
      const Range bags{lookup::BagAtStep(task, band, first_step + piece.begin / step_cost),
                       lookup::BagAtStep(task, band, first_step + piece.end / step_cost)};
      const auto pool = [&](const Stripe& stripe) {
        return stripe.PoolBags(bags, LongestForOneThread(task), skipped_);
      };
      if (bags.size() > 0 && !ForEachStripe(task, Stripe::kMaxColumns, batch_.out.From(column), pool)) return false;
      column += task.width;
      const std::int64_t cost = (StepsBefore(task, band.end) - first_step) * step_cost;
      piece = {piece.begin - cost, piece.end - cost};
    }
    return true;
  }

  bool PoolLongBags() const {
    std::int64_t column = 0;
    for (std::int64_t k = 0; k < batch_.count; ++k) {
      const Task& task = batch_.task(k);
      const std::int64_t longest = LongestForOneThread(task);
      // A long bag holds one of these positions at least.
      for (std::int64_t position = 0; position < task.index_count;) {
        const std::int64_t bag = task.BagOf(position, task.bags);
        const Range range = task.Bag(bag);
        const auto pool = [&](const Stripe& stripe) { return stripe.PoolTogether(bag, workers_); };
        if (range.size() > longest && !ForEachStripe(task, Stripe::kMaxSharedColumns, batch_.out.From(column), pool))
          return false;
        position = std::max(range.end, position + longest);
      }
      column += task.width;
    }
    return true;
  }

  const Batch& batch_;
  ChooseKernel choose_;
  simd::Isa isa_;
  std::int64_t cost_;
  Workers workers_;
  std::atomic<bool> skipped_ = false;
};

}  // namespace xjit::detail::lookup
