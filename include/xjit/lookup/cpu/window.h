// Turns indices into addresses of rows, a block at a time. All that the options mean for an index is settled here, so
// padding and checks cost the vector loops nothing.
#pragma once

#include <xjit/lookup/cpu/kernels.h>
#include <xjit/lookup/detail/task.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace xjit::detail::lookup {

class Window {
 public:
  /// For positions from `range.begin` on, and up to `range.end`.
  Window(const Task& task, Range range) : task_(task), begin_(range.begin), end_(range.begin), limit_(range.end) {
    // Enough lines in flight to cover the memory's latency.
    ahead_ = std::clamp<std::int64_t>(XJIT_AHEAD * cpu::kLineBytes / (RowBytes(task.table.format, task.width) + 1), 8,
                                      kMaxAhead);
  }

  /// Whether an index so far was an error.
  bool met_bad_index() const { return met_bad_index_; }

  /// Moves on to `position` if need be, and returns the position at which the window then ends.
  std::int64_t Reach(std::int64_t position) {
    if (position >= end_) Fill(position);
    return end_;
  }

  /// How many rows of the window come before `position`. An index that is left out has none.
  int EntryOf(std::int64_t position) const { return entries_[position - begin_]; }
  const std::byte* const* rows() const { return rows_; }
  const std::byte* const* coming() const { return rows_ + ahead_; }
  const float* weights() const { return weights_; }

 private:
  static constexpr int kSize = 512;
  static constexpr int kMaxAhead = 64;

  [[gnu::noinline]] void Fill(std::int64_t position) {
    const bool continues = filled_ && position == end_;
    filled_ = true;
    begin_ = position;
    end_ = std::min(position + kSize, limit_);
    const auto count = static_cast<int>(std::min(end_ + ahead_, limit_) - position);  // The last are only prefetched.
    const int kept = task_.indices.WithType([&](auto type) { return Locate(type, count); });
    entries_[count] = kept;
    std::fill_n(rows_ + kept, ahead_, task_.table.data);

    const std::int64_t first_bytes =
        std::min<std::int64_t>(RowBytes(task_.table.format, task_.width), 8 * cpu::kLineBytes);
    if (continues || first_bytes == 0) return;
    for (int k = 0; k < std::min(kept, ahead_); ++k) lookup::PrefetchBytes(rows_[k], first_bytes);
  }

  /// Returns how many of the `count` indices were kept.
  template <class Index>
  int Locate(Index type, int count) {
    // Copies, which the stores below cannot be taken to change.
    const Rows table = task_.table;
    const Integers indices = task_.indices;
    const std::int64_t first = begin_, padding = task_.padding_row;
    const auto row_count = static_cast<std::uint64_t>(task_.rule.rows);
    const float* const weights = task_.weights;
    int kept = 0;
    for (int k = 0; k < count; ++k) {
      entries_[k] = kept;
      std::int64_t row = indices.At(type, first + k);
      if (static_cast<std::uint64_t>(row) >= row_count) [[unlikely]] {
        row = ApplyRule(row);
        if (row == Task::kNoRow) continue;
      }
      rows_[kept] = table.At(row);
      weights_[kept] = weights == nullptr ? 1.0F : weights[first + k];
      kept += row != padding ? 1 : 0;
    }
    return kept;
  }

  [[gnu::noinline]] std::int64_t ApplyRule(std::int64_t index) {
    const std::int64_t row = task_.NamedRow(index);
    met_bad_index_ |= row == Task::kNoRow && task_.rule.out_of_range == OutOfRange::kError;
    return row;
  }

  const Task& task_;
  std::int64_t begin_;
  std::int64_t end_;
  std::int64_t limit_;
  int ahead_;
  bool filled_ = false;
  bool met_bad_index_ = false;
  const std::byte* rows_[kSize + 2 * kMaxAhead];
  float weights_[kSize + kMaxAhead];
  std::uint16_t entries_[kSize + kMaxAhead + 1];
};

}  // namespace xjit::detail::lookup
