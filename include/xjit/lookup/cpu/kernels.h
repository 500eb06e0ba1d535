// The vector loops of a lookup. They see rows by address, and know nothing of indices, bags or threads.
#pragma once

#include <xjit/gather/cpu/machine.h>
#include <xjit/gather/simd/floats.h>
#include <xjit/gather/simd/isa.h>
#include <xjit/lookup/detail/format.h>
#include <xjit/lookup/detail/pooling.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

#ifndef XJIT_LOC
#define XJIT_LOC 2
#endif
#ifndef XJIT_FETCH
#define XJIT_FETCH 320
#endif
#ifndef XJIT_AHEAD
#define XJIT_AHEAD 64
#endif
namespace xjit::detail::lookup {

inline constexpr int kLanes = simd::Floats<simd::Portable>::kLanes;

/// How many vectors of sums a pass keeps in registers.
inline constexpr int kVectors = 8;

/// How many of the `left` columns to take, given room for `most`. It never leaves fewer than a vector behind, so a tail
/// is read by a last vector that overlaps the one before it.
constexpr int TakeColumns(std::int64_t left, int most) {
  return static_cast<int>(left <= most ? left : left < most + kLanes ? most - kLanes : most);
}

/// Fetches every line that `bytes` from `from` on touch. Requires: bytes > 0.
[[gnu::always_inline]] inline void PrefetchBytes(const std::byte* from, std::int64_t bytes) {
  for (std::int64_t at = 0; at < bytes - 1; at += cpu::kLineBytes) __builtin_prefetch(from + at, 0, XJIT_LOC);
  __builtin_prefetch(from + bytes - 1, 0, XJIT_LOC);
}

/// Widens one row's values. `F` is the vector, and `Wide` the vector of its instruction set.
template <Format kFormat, class F, class Wide = F>
class RowReader {
 public:
  [[gnu::always_inline]] RowReader(const std::byte* row, std::int64_t width) : row_(row) {
    if constexpr (IsQuantized(kFormat)) {
      const std::byte* const ending = row + ColumnBytes(kFormat, width);
      scale_.Fill(Number(ending));
      bias_.Fill(Number(ending + sizeof(T)));
    }
  }

  /// Reads vector number `vector`, counting from `column`.
  [[gnu::always_inline]] void Read(std::int64_t column, int vector, F& values) const {
    const std::byte* const from = row_ + ColumnBytes(kFormat, column);
    if constexpr (kFormat == Format::kInt4 && F::kLanes == 1) {
      const std::int64_t at = column + vector;
      values.Fill(std::to_integer<int>(row_[at / 2]) >> (at % 2 * 4) & 15);
    } else if constexpr (kFormat == Format::kInt4) {
      values.LoadNibbles(from + vector * F::kLanes / 2);
    } else if constexpr (kFormat == Format::kInt8) {
      values.LoadBytes(from + vector * F::kLanes);
    } else if constexpr (F::kLanes == 1) {
      values.Fill(Number(from + vector * sizeof(T)));
    } else {
      values.Load(reinterpret_cast<const T*>(from) + vector * F::kLanes);
    }
    if constexpr (IsQuantized(kFormat)) values.MultiplyAdd(values, scale_, bias_);
  }

 private:
  using T = Stored<kFormat>;

  [[gnu::always_inline]] static float Number(const std::byte* from) {
    if constexpr (std::is_same_v<T, Float16>) return Wide::Widen(lookup::ReadUnaligned<Float16>(from));
    return static_cast<float>(lookup::ReadUnaligned<T>(from));
  }

  const std::byte* row_;
  F scale_ = {};
  F bias_ = {};
};

/// Some rows of one bag, to be folded into `sums`.
struct RowsToFold {
  const std::byte* const* rows;
  const std::byte* const* coming;  ///< As many rows again, to prefetch.
  const float* weights;
  int count;
  bool fresh;  ///< Whether `sums` holds nothing yet.
  std::int64_t width;
  Range columns;
  float* sums;  ///< One for each of `columns`.
};

/// Folds `columns` columns from `first` on, and prefetches `fetch`, a range of bytes, of each coming row.
template <Format kFormat, bool kMax, int kCount, class F, class Wide>
[[gnu::always_inline]] inline void FoldPass(const RowsToFold& fold, std::int64_t first, int columns, Range fetch) {
  const int last = columns - F::kLanes;
  float* const sums = fold.sums + (first - fold.columns.begin);
  F held[kCount];
#pragma GCC unroll 8
  for (int v = 0; v < kCount; ++v) {
    if (fold.fresh) {
      held[v].Fill(lookup::IdentityOf(kMax));
    } else {
      held[v].Load(sums + (v + 1 == kCount ? last : v * F::kLanes));
    }
  }
  for (int k = 0; k < fold.count; ++k) {
    if (fetch.size() > 0) lookup::PrefetchBytes(fold.coming[k] + fetch.begin, fetch.size());
    const RowReader<kFormat, F, Wide> row(fold.rows[k], fold.width);
    F weight;
    weight.Fill(fold.weights[k]);
#pragma GCC unroll 8
    for (int v = 0; v < kCount; ++v) {
      F values;
      row.Read(v + 1 == kCount ? first + last : first, v + 1 == kCount ? 0 : v, values);
      if constexpr (kMax) {
        values.Multiply(weight);
        held[v].KeepMax(values);
      } else {
        held[v].MultiplyAdd(weight, values, held[v]);
      }
    }
  }
#pragma GCC unroll 8
  for (int v = 0; v < kCount; ++v) {
    held[v].UnifyNans();
    held[v].Store(sums + (v + 1 == kCount ? last : v * F::kLanes));
  }
}

/// FoldPass with as many vectors as `columns` need, up to `kCount`.
template <Format kFormat, bool kMax, int kCount, class F, class Wide>
[[gnu::always_inline]] inline void FoldPassOf(const RowsToFold& fold, std::int64_t first, int columns, Range fetch) {
  if constexpr (kCount > 1) {
    if (columns <= (kCount - 1) * F::kLanes)
      return lookup::FoldPassOf<kFormat, kMax, kCount - 1, F, Wide>(fold, first, columns, fetch);
  }
  lookup::FoldPass<kFormat, kMax, kCount, F, Wide>(fold, first, columns, fetch);
}

template <Format kFormat, bool kMax>
void FoldRows(simd::Isa isa, const RowsToFold& given) {
  simd::Run(isa, [&]<class Tag>(Tag) __attribute__((always_inline)) {
    using F = simd::Floats<Tag>;
    constexpr std::int64_t kFetchBytes = XJIT_FETCH;
    const RowsToFold fold = given;
    const auto [begin, end] = fold.columns;
    const std::int64_t fetch_end = end == fold.width ? RowBytes(kFormat, end) : ColumnBytes(kFormat, end);
    std::int64_t fetched = ColumnBytes(kFormat, begin);
    if (end - begin < kLanes) {
      return lookup::FoldPassOf<kFormat, kMax, kLanes - 1, typename F::Scalar, F>(fold, begin, end - begin,
                                                                                  {fetched, fetch_end});
    }
    for (std::int64_t first = begin; first < end;) {
      const int columns = lookup::TakeColumns(end - first, kVectors * kLanes);
      const Range fetch{fetched, std::min(fetched + kFetchBytes, fetch_end)};
      lookup::FoldPassOf<kFormat, kMax, kVectors, F, F>(fold, first, columns, fetch);
      first += columns;
      fetched = fetch.end;
    }
  });
}

using FoldKernel = void (*)(simd::Isa, const RowsToFold&);

template <Formats kFormats>
FoldKernel FoldKernelFor(Format format, bool max) {
  return lookup::WithFormat<kFormats>(format, [&](auto tag) -> FoldKernel {
    return max ? FoldRows<decltype(tag)::value, true> : FoldRows<decltype(tag)::value, false>;
  });
}

template <class F, class T>
[[gnu::always_inline]] inline int DivideWhileWhole(const float* sums, int first, int count, float divisor, T* to) {
  F by;
  by.Fill(divisor);
  for (; first + F::kLanes <= count; first += F::kLanes) {
    F values;
    values.Load(sums + first);
    if (divisor != 1) values.Divide(by);
    values.Store(to + first);
  }
  return first;
}

/// Writes `count` sums over `divisor` to `to`, which may be `sums`.
inline void WriteQuotients(simd::Isa isa, const float* sums, int count, float divisor, Format format, std::byte* to) {
  if (divisor == 0) return static_cast<void>(std::fill_n(to, ColumnBytes(format, count), std::byte{0}));
  lookup::WithFormat<kFloatFormats>(format, [&](auto tag) {
    auto* const typed = reinterpret_cast<Stored<decltype(tag)::value>*>(to);
    simd::Run(isa, [&]<class Tag>(Tag) __attribute__((always_inline)) {
      using F = simd::Floats<Tag>;
      const int done = lookup::DivideWhileWhole<F>(sums, 0, count, divisor, typed);
      lookup::DivideWhileWhole<typename F::Scalar>(sums, done, count, divisor, typed);
    });
  });
}

template <Format kFormat, Format kOther, class F, class Wide>
[[gnu::always_inline]] inline std::int64_t DotWhileWhole(const std::byte* row, const std::byte* other,
                                                         std::int64_t first, std::int64_t width, float& total) {
  const RowReader<kFormat, F, Wide> left(row, width);
  const RowReader<kOther, F, Wide> right(other, width);
  F sums;
  sums.Fill(0);
  for (; first + F::kLanes <= width; first += F::kLanes) {
    F a, b;
    left.Read(first, 0, a);
    right.Read(first, 0, b);
    sums.MultiplyAdd(a, b, sums);
  }
  float lanes[F::kLanes];
  sums.Store(lanes);
  for (const float lane : lanes) total += lane;
  return first;
}

/// The product of two rows.
template <Format kFormat, Format kOther>
float Dot(simd::Isa isa, const std::byte* row, const std::byte* other, std::int64_t width) {
  return simd::Run(isa, [&]<class Tag>(Tag) __attribute__((always_inline)) {
    using F = simd::Floats<Tag>;
    float total = 0;
    const std::int64_t done = lookup::DotWhileWhole<kFormat, kOther, F, F>(row, other, 0, width, total);
    lookup::DotWhileWhole<kFormat, kOther, typename F::Scalar, F>(row, other, done, width, total);
    return total;
  });
}

}  // namespace xjit::detail::lookup
