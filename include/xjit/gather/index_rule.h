// What an index means: the one definition that every device follows.
#pragma once

#include <xjit/core/detail/host_device.h>

#include <concepts>
#include <cstdint>
#include <type_traits>

namespace xjit {

/// What to do with an index that names no row.
enum class OutOfRange {
  kError,  ///< Fail, naming the first such index.
  kFill,   ///< Write the fill value. The gradient drops it.
  kClamp,  ///< Take the nearest end.
  kWrap,   ///< Take the index modulo the number of rows, never negative.
};

/// Signed and unsigned integers of 8 to 64 bits.
template <class T>
concept GatherIndex = std::integral<T> && !std::same_as<T, bool> && sizeof(T) <= 8;

struct IndexRule {
  static constexpr std::int64_t kNoRow = -1;

  std::int64_t rows = 0;
  OutOfRange out_of_range = OutOfRange::kError;
  bool negative_from_end = false;

  /// The row in [0, rows) that `index` names, or kNoRow under the error and fill policies.
  /// Requires: rows > 0 under the clamp and wrap policies.
  template <GatherIndex Index>
  XJIT_HOST_DEVICE constexpr std::int64_t Row(Index index) const {
    // A negative index becomes 2^63 or more, so one comparison tests both ends.
    const auto bits = static_cast<std::uint64_t>(static_cast<std::int64_t>(index));
    if (bits < static_cast<std::uint64_t>(rows)) [[likely]] {
      return static_cast<std::int64_t>(bits);
    }
    return std::is_signed_v<Index> && (bits >> 63) != 0 ? RowBelowZero(~bits) : RowPastEnd(bits);
  }

 private:
  /// `from_last` is 0 for index -1, 1 for index -2 and so on; unlike the magnitude, it cannot overflow.
  XJIT_HOST_DEVICE constexpr std::int64_t RowBelowZero(std::uint64_t from_last) const {
    if (negative_from_end && from_last < static_cast<std::uint64_t>(rows)) return rows - 1 - from_last;
    if (out_of_range == OutOfRange::kWrap) return rows - 1 - from_last % rows;
    return out_of_range == OutOfRange::kClamp ? 0 : kNoRow;
  }

  XJIT_HOST_DEVICE constexpr std::int64_t RowPastEnd(std::uint64_t index) const {
    if (out_of_range == OutOfRange::kWrap) return index % rows;
    return out_of_range == OutOfRange::kClamp ? rows - 1 : kNoRow;
  }
};

}  // namespace xjit
