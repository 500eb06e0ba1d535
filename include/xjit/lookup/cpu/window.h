// Turns indices into addresses of rows, a block at a time. All that the options mean for an index is settled here, so
// padding and checks cost the vector loops nothing.
#pragma once

#include <xjit/lookup/cpu/kernels.h>
#include <xjit/lookup/detail/task.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

namespace xjit::detail::lookup {

class Window {
 public:
  static constexpr int kSize = 1024;
  /// How many rows ahead to prefetch. There are that many addresses after those of the window's own rows.
  static constexpr int kAhead = 16;

  /// For positions from `range.begin` on, and up to `range.end`.
  Window(const Task& task, Range range, simd::Isa isa)
      : task_(task), begin_(range.begin), end_(range.begin), limit_(range.end), isa_(isa) {}
  Window(const Window&) = delete;

  /// Whether an index so far was an error.
  bool met_bad_index() const { return met_bad_index_; }

  std::int64_t end() const { return end_; }
  /// How many rows of the window come before `position`. An index that is left out has none.
  int EntryOf(std::int64_t position) const {
    return plain_ ? static_cast<int>(position - begin_) : entries_[position - begin_];
  }
  const std::byte* const* rows() const { return rows_; }
  const float* weights() const { return weights_; }

  [[gnu::noinline]] void MoveTo(std::int64_t position) {
    const bool continues = weights_ != nullptr && position == end_;
    begin_ = position;
    end_ = std::min(position + kSize, limit_);
    const auto count = static_cast<int>(std::min(end_ + kAhead, limit_) - position);
    plain_ = task_.padding_row == Task::kNoRow &&
             task_.indices.WithType([&](auto type) { return LocatePlain(type, count); });
    const int kept = plain_ ? count : task_.indices.WithType([&](auto type) { return Locate(type, count); });
    std::fill_n(rows_ + kept, kAhead, task_.table.data);
    weights_ = task_.weights == nullptr ? kOnes.data() : plain_ ? task_.weights + position : kept_weights_;

    const auto first_bytes = std::min<std::int64_t>(RowBytes(task_.table.format, task_.width), 8 * cpu::kLineBytes);
    if (continues || first_bytes == 0) return;
    for (int k = 0; k < std::min(kept, +kAhead); ++k) lookup::PrefetchBytes(rows_[k], first_bytes);
  }

 private:
  static constexpr auto kOnes = [] {
    std::array<float, kSize> ones = {};
    ones.fill(1);
    return ones;
  }();

  // These two work on copies of the task's members, which their stores cannot be taken to change.

  /// The usual case, in blocks that compilers vectorize. False if an index is not a row as it stands, or if a row's
  /// place is not the product of two 32-bit numbers.
  template <class Index>
  bool LocatePlain(Index type, int count) {
    constexpr int kBlock = 8;
    if ((task_.rule.rows | task_.table.stride) >> 32 != 0) return false;
    return simd::Run(isa_, [&](auto) __attribute__((always_inline)) {
      const std::byte* const table = task_.table.data;
      const auto stride = static_cast<std::uint32_t>(task_.table.stride);
      const Integers indices = task_.indices;
      const std::int64_t first = begin_, whole = count / kBlock * kBlock;
      const std::uint64_t last_row = task_.rule.rows - 1;
      const auto outside = [&](std::int64_t k) __attribute__((always_inline)) {  // In the top bit.
        const std::uint64_t row = indices.At(type, first + k);
        return row | (last_row - row);
      };
      std::uint64_t any_outside = 0;
      for (std::int64_t k = 0; k < whole; ++k) any_outside |= outside(k);
      for (std::int64_t k = whole; k < count; ++k) any_outside |= outside(k);
      if (any_outside >> 63 != 0) return false;
      const auto place = [&](std::int64_t k) __attribute__((always_inline)) {
        return std::uint64_t{static_cast<std::uint32_t>(indices.At(type, first + k))} * stride;
      };
      for (std::int64_t k = 0; k < whole; k += kBlock) {
        std::uint64_t places[kBlock];
        for (int j = 0; j < kBlock; ++j) places[j] = place(k + j);
        for (int j = 0; j < kBlock; ++j) rows_[k + j] = table + places[j];
      }
      for (std::int64_t k = whole; k < count; ++k) rows_[k] = table + place(k);
      return true;
    });
  }

  /// Returns how many of the `count` indices were kept.
  template <class Index>
  int Locate(Index type, int count) {
    const Rows table = task_.table;
    const Integers indices = task_.indices;
    const std::int64_t first = begin_, padding = task_.padding_row;
    const auto row_count = static_cast<std::uint64_t>(task_.rule.rows);
    const float* const weights = task_.weights;
    std::int64_t kept = 0;
    for (std::int64_t k = 0; k < count; ++k) {
      entries_[k] = kept;
      std::int64_t row = indices.At(type, first + k);
      if (static_cast<std::uint64_t>(row) >= row_count) [[unlikely]] {
        row = ApplyRule(row);
        if (row == Task::kNoRow) continue;
      }
      rows_[kept] = table.At(row);
      if (weights != nullptr) kept_weights_[kept] = weights[first + k];
      kept += row != padding ? 1 : 0;
    }
    return entries_[count] = kept;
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
  simd::Isa isa_;
  bool plain_ = true;  ///< Whether no index is left out, so that `entries_` is not needed.
  bool met_bad_index_ = false;
  const float* weights_ = nullptr;
  const std::byte* rows_[kSize + 2 * kAhead];
  float kept_weights_[kSize + kAhead];
  std::uint16_t entries_[kSize + kAhead + 1];
};

}  // namespace xjit::detail::lookup
