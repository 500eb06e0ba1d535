// Cuts bags into runs, and hands a window's worth of them to a kernel at once, so that a short bag costs no call.
#pragma once

#include <xjit/gather/simd/isa.h>
#include <xjit/lookup/cpu/kernels.h>
#include <xjit/lookup/cpu/window.h>
#include <xjit/lookup/detail/pooling.h>
#include <xjit/lookup/detail/task.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace xjit::detail::lookup {

/// Which columns are folded, and how.
struct Folding {
  FoldKernel kernel;
  simd::Isa isa;
  Range columns;
};

class RunQueue {
 public:
  RunQueue(const Task& task, const Folding& folding, Range positions)
      : task_(task), folding_(folding), window_(task, positions, folding.isa), batch_rows_(BatchRows(task, folding)) {}

  bool met_bad_index() const { return window_.met_bad_index(); }

  /// Queues overwriting `sums` with the fold of `range`, and returns its mass. Requires: `range` follows the one
  /// before, unless the queue is empty.
  [[gnu::always_inline]] double Add(Range range, float* sums) {
    const bool weighs = lookup::MassIsWeighed(task_);
    double mass = 0;
    std::int64_t rows = 0, position = range.begin;
    do {
      if (position > window_.end() || (position == window_.end() && position < range.end)) {
        Flush();
        window_.MoveTo(position);
      }
      const std::int64_t stop = std::min(std::min(range.end, window_.end()), position + batch_rows_);
      const int first = window_.EntryOf(position), count = window_.EntryOf(stop) - first;
      if (size_ == kCapacity || first - first_entry_ >= batch_rows_) Flush();
      if (size_ == 0) first_entry_ = first;
      runs_[size_++] = {sums, 1, static_cast<std::uint16_t>(count), position == range.begin};
      for (int k = 0; weighs && k < count; ++k) mass += lookup::MassOf(task_.pooling, window_.weights()[first + k]);
      rows += count;
      position = stop;
    } while (position < range.end);
    return weighs ? mass : static_cast<double>(rows);
  }

  /// Adds and divides as many of `bags` as join the queue with no more ado, and returns the first that does not. `sums`
  /// has a row for each. Requires: they follow a range that was added, and has not been flushed.
  std::int64_t AddWhileSimple(Range bags, const Output& sums) {
    if (lookup::MassIsWeighed(task_) || size_ == 0) return bags.begin;
    const Pooling pooling = task_.pooling;
    const auto add = [&](const auto& offset) {
      const std::int64_t end = std::min<std::int64_t>(bags.end, bags.begin + kCapacity - size_);
      const std::int64_t window_end = window_.end();
      const int last_entry = first_entry_ + batch_rows_;
      std::byte* row = sums.data;
      Run* run = runs_ + size_;
      std::int64_t bag = bags.begin;
      for (int entry = window_.EntryOf(offset(bag)); bag < end && offset(bag + 1) <= window_end; row += sums.stride) {
        const int next = window_.EntryOf(offset(bag + 1)), count = next - entry;
        if (next > last_entry) break;
        *run++ = {reinterpret_cast<float*>(row), lookup::DivisorOf(pooling, count), static_cast<std::uint16_t>(count),
                  true};
        entry = next;
        if (++bag == end) break;  // There may be no row after this one.
      }
      size_ = run - runs_;
      return bag;
    };
    if (!task_.has_offsets()) return add([length = task_.length](std::int64_t bag) { return bag * length; });
    const Integers offsets = task_.offsets;
    return offsets.WithType([&](auto type) { return add([&](std::int64_t bag) { return offsets.At(type, bag); }); });
  }

  /// Queues dividing the sums that were just added.
  void Divide(float divisor) { runs_[size_ - 1].divisor = divisor; }

  void Flush() {
    if (size_ == 0) return;
    folding_.kernel(folding_.isa, {window_.rows() + first_entry_,
                                   window_.weights() + first_entry_,
                                   Window::kAhead,
                                   {runs_, size_},
                                   task_.width,
                                   folding_.columns});
    size_ = 0;
  }

 private:
  static constexpr std::size_t kCapacity = 128;

  /// Each pass goes over all the rows of a batch. Where passes share most of their lines, the first would do all the
  /// waiting for memory, and leave it idle during the others. So those batches are short.
  static int BatchRows(const Task& task, const Folding& folding) {
    return task.table.format == Format::kFloat || lookup::TakesOnePass(folding.columns.size()) ? Window::kSize : 16;
  }

  const Task& task_;
  Folding folding_;
  Window window_;
  int batch_rows_;
  int first_entry_ = 0;
  std::size_t size_ = 0;
  Run runs_[kCapacity];
};

}  // namespace xjit::detail::lookup
