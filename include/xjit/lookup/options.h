// What a lookup computes, and on how much.
#pragma once

#include <xjit/gather/index_rule.h>

#include <cstdint>
#include <optional>

namespace xjit {

/// How the rows of a bag, each times its weight, become one. Without weights, each is 1. A bag that is empty, or whose
/// divisor is zero, gives zeros.
enum class Pooling : std::uint8_t {
  kSum,
  kMean,         ///< The sum, divided by the sum of the weights.
  kMax,          ///< The largest value in each column, or NaN if it has one.
  kMeanByCount,  ///< The sum, divided by the number of rows.
  kSqrtN,        ///< The sum, divided by the square root of the sum of the weights' squares.
};

struct LookupOptions {
  Pooling pooling = Pooling::kSum;
  /// A row that is left out of every bag: it is never read or counted, and has no gradient. -1 is the last.
  std::optional<std::int64_t> padding_row = std::nullopt;
  /// Under kFill, an index that names no row is left out as padding is.
  OutOfRange out_of_range = OutOfRange::kError;
  /// Whether the index -1 is the last row.
  bool negative_from_end = false;
};

struct LookupSizes {
  std::int64_t rows = 0;     ///< Of the table.
  std::int64_t width = 0;    ///< Values in a row, however they are stored.
  std::int64_t bags = 0;     ///< Rows of the output.
  std::int64_t indices = 0;  ///< In all bags together.
};

}  // namespace xjit
