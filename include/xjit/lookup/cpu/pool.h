// Pooling on the CPU.
//
// A bag is summed from left to right. A long one is cut into parts, by its length alone, whose sums are then added from
// left to right. So the bits are the same whether one thread sums the parts, or several.
#pragma once

#include <xjit/core/detail/host_device.h>
#include <xjit/lookup/cpu/kernels.h>
#include <xjit/lookup/cpu/window.h>
#include <xjit/lookup/cpu/workers.h>
#include <xjit/lookup/detail/pooling.h>
#include <xjit/lookup/detail/task.h>

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>

namespace xjit::detail::lookup {

/// The parts of a bag.
class Parts {
 public:
  static constexpr std::int64_t kLongestWhole = 1024;
  static constexpr std::int64_t kMaxCount = 64;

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

  Stripe(const Task& task, FoldKernel fold, simd::Isa isa, Range columns, const Output& out)
      : task_(task), fold_(fold), isa_(isa), columns_(columns), out_(out) {}

  /// Pools `bags`, but for those longer than `longest`, and sets `skipped` if there is one. False at a bad index.
  bool PoolBags(Range bags, std::int64_t longest, std::atomic<bool>& skipped) const {
    std::int64_t end = task_.Offset(bags.begin);
    Window window(task_, {end, task_.Offset(bags.end)});
    float buffer[kMaxColumns], part[kMaxColumns];
    for (std::int64_t bag = bags.begin; bag < bags.end && !window.met_bad_index(); ++bag) {
      const Range range{end, task_.Offset(bag + 1)};
      end = range.end;
      float* const sums =
          out_.format == Format::kFloat ? reinterpret_cast<float*>(out_.At(bag, columns_.begin)) : buffer;
#ifdef XJIT_OUTPF
      if (bag + XJIT_OUTPF < bags.end) {
        const std::byte* to = out_.At(bag + XJIT_OUTPF, columns_.begin);
        for (std::int64_t at = 0; at < ColumnBytes(out_.format, columns_.size()); at += 64)
          __builtin_prefetch(to + at, 0, 3);
      }
#endif
      if (range.size() <= Parts::kLongestWhole) {
        Finish(bag, sums, Reduce(window, range, sums));
      } else if (range.size() <= longest) {
        const Parts parts(range);
        double mass = 0;
        for (std::int64_t k = 0; k < parts.count(); ++k) {
          mass += Reduce(window, parts[k], part);
          AddPart(part, k == 0, sums);
        }
        Finish(bag, sums, mass);
      } else {
        skipped.store(true, std::memory_order_relaxed);
      }
    }
    return !window.met_bad_index();
  }

  /// Pools one long bag on all of `workers`. False at a bad index.
  bool PoolTogether(std::int64_t bag, const Workers& workers) const {
    const Parts parts(task_.Bag(bag));
    alignas(cpu::kLineBytes) float part_sums[Parts::kMaxCount][kMaxSharedColumns];
    double masses[Parts::kMaxCount];
    const bool ok = workers.Share(parts.count(), [&](Range some) {
      Window window(task_, {parts[some.begin].begin, parts[some.end - 1].end});
      for (std::int64_t k = some.begin; k < some.end; ++k) masses[k] = Reduce(window, parts[k], part_sums[k]);
      return !window.met_bad_index();
    });
    if (!ok) return false;
    float sums[kMaxSharedColumns];
    double mass = 0;
    for (std::int64_t k = 0; k < parts.count(); ++k) {
      mass += masses[k];
      AddPart(part_sums[k], k == 0, sums);
    }
    Finish(bag, sums, mass);
    return true;
  }

 private:
  /// Overwrites `sums`, and returns the mass.
  double Reduce(Window& window, Range range, float* sums) const {
    constexpr std::int64_t kRun = 64;  // The rows of a run are still in the cache for its later passes.
    RowsToFold fold{nullptr, nullptr, nullptr, 0, true, task_.width, columns_, sums};
    if (range.size() == 0) fold_(isa_, fold);
    const bool weighs =
        task_.weights != nullptr && (task_.pooling == Pooling::kMean || task_.pooling == Pooling::kSqrtN);
    double mass = 0;
    for (std::int64_t position = range.begin; position < range.end; fold.fresh = false) {
      const std::int64_t stop = std::min({range.end, window.Reach(position), position + kRun});
      const int first = window.EntryOf(position);
      fold.rows = window.rows() + first;
      fold.coming = window.coming() + first;
      fold.weights = window.weights() + first;
      fold.count = window.EntryOf(stop) - first;
      fold_(isa_, fold);
      for (int k = 0; weighs && k < fold.count; ++k) mass += lookup::MassOf(task_.pooling, fold.weights[k]);
      if (!weighs) mass += fold.count;
      position = stop;
    }
    return mass;
  }

  void AddPart(const float* part, bool first, float* sums) const {
    const auto* const row = reinterpret_cast<const std::byte*>(part);
    const float weight = 1;
    const std::int64_t width = columns_.size();
    lookup::FoldKernelFor<kOnly<Format::kFloat>>(Format::kFloat, task_.pooling == Pooling::kMax)(
        isa_, {&row, &row, &weight, 1, first, width, {0, width}, sums});
  }

  void Finish(std::int64_t bag, const float* sums, double mass) const {
    std::byte* const to = out_.At(bag, columns_.begin);
    float divisor = lookup::DivisorOf(task_.pooling, mass);
    if (divisor == 1 && static_cast<const void*>(sums) == to) return;
    if (std::isnan(divisor)) divisor = std::numeric_limits<float>::quiet_NaN();  // See UnifyNans.
    lookup::WriteQuotients(isa_, sums, columns_.size(), divisor, out_.format, to);
  }

  const Task& task_;
  FoldKernel fold_;
  simd::Isa isa_;
  Range columns_;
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
      if (!pool(Stripe(task, fold, isa_, columns, out))) return false;
    }
    return true;
  }

  /// Pools the bags that begin within `piece` of the total cost.
  bool PoolPiece(Range piece) {
    std::int64_t column = 0;
    for (std::int64_t k = 0; k < batch_.count && piece.end > 0; ++k) {
      const Task& task = batch_.task(k);
      const std::int64_t step_cost = StepCost(task);
      const Range bags{lookup::BagAtStep(task, piece.begin / step_cost),
                       lookup::BagAtStep(task, piece.end / step_cost)};
      const auto pool = [&](const Stripe& stripe) {
        return stripe.PoolBags(bags, LongestForOneThread(task), skipped_);
      };
      if (bags.size() > 0 && !ForEachStripe(task, Stripe::kMaxColumns, batch_.out.From(column), pool)) return false;
      column += task.width;
      piece = {piece.begin - StepsOf(task) * step_cost, piece.end - StepsOf(task) * step_cost};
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
