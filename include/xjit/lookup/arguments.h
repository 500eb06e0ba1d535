// The arguments of a lookup that are more than one range. Each borrows a named range, and holds a temporary one.
#pragma once

#include <xjit/core/strided.h>  // IWYU pragma: export

#include <cstdint>
#include <utility>

namespace xjit {

/// In place of offsets: every bag has this many indices.
struct FixedLength {
  std::int64_t length = 0;
};

/// In place of weights: each is 1.
struct NoWeights {};

/// Bag `b` is the indices from `offsets[b]` up to `offsets[b + 1]`. There is one float weight for each index.
template <class Indices, class Offsets, class Weights = NoWeights>
struct Bags {
  Indices indices;
  Offsets offsets;
  Weights weights = {};
};

template <class Indices, class Offsets>
Bags(Indices&&, Offsets&&) -> Bags<Indices, Offsets>;
template <class Indices, class Offsets, class Weights>
Bags(Indices&&, Offsets&&, Weights&&) -> Bags<Indices, Offsets, Weights>;

/// What Quantized returns.
template <int kBits, class Bytes>
struct QuantizedRows {
  static_assert(kBits == 8 || kBits == 4, "rows are quantized to 8 or 4 bits");
  Bytes bytes;
};

/// A table in the layout that Quantize writes. `bytes` is a range of std::byte or uint8_t, or a Strided one.
template <int kBits, class Bytes>
constexpr QuantizedRows<kBits, Bytes> Quantized(Bytes&& bytes) {
  return {std::forward<Bytes>(bytes)};
}

/// Where a table's gradient goes. `rows` (int64_t) and `sums` have room for the plan's `max_gradient_rows()`. The first
/// `*count` of each are written: the distinct rows in rising order, and the gradient of each. All three are in the
/// device's memory.
template <class Rows, class Sums>
struct SparseGradient {
  Rows rows;
  Sums sums;
  std::int64_t* count;
};

template <class Rows, class Sums>
SparseGradient(Rows&&, Sums&&, std::int64_t*) -> SparseGradient<Rows, Sums>;

}  // namespace xjit
