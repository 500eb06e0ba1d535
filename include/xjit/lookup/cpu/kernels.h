// The vector loops of a lookup. They see rows by address, and know nothing of indices, bags or threads.
#pragma once

#include <absl/types/span.h>
#include <xjit/gather/cpu/machine.h>
#include <xjit/gather/simd/floats.h>
#include <xjit/gather/simd/isa.h>
#include <xjit/lookup/detail/format.h>
#include <xjit/lookup/detail/pooling.h>

#include <cstddef>
#include <cstdint>
#include <type_traits>

#ifdef __NVCC__  // It hands `#pragma GCC unroll` on to the host's compiler, with a warning.
#pragma nv_diagnostic push
#pragma nv_diag_suppress 1675
#endif

namespace xjit::detail::lookup {

inline constexpr int kLanes = simd::Floats<simd::Portable>::kLanes;

/// How many vectors of sums a pass keeps in registers. A double pass has twice as many. It spills a few, which costs
/// less than coming back to each row.
inline constexpr int kPassVectors = 8;
inline constexpr int kDoublePassColumns = 2 * kPassVectors * kLanes;

constexpr bool TakesOnePass(std::int64_t columns) {
  return columns <= kPassVectors * kLanes || columns == kDoublePassColumns;
}

/// How many of the `left` columns to take, given room for `most`. It never leaves fewer than `lanes` behind, so a tail
/// is read by a last vector that overlaps the one before it.
constexpr int TakeColumns(std::int64_t left, int most, int lanes = kLanes) {
  return static_cast<int>(left <= most ? left : left < most + lanes ? most - lanes : most);
}

/// Fetches every line that `bytes` from `from` on touch. Requires: bytes > 0.
[[gnu::always_inline]] inline void PrefetchBytes(const std::byte* from, std::int64_t bytes) {
  for (std::int64_t at = 0; at < bytes - 1; at += cpu::kLineBytes) __builtin_prefetch(from + at);
  __builtin_prefetch(from + bytes - 1);
}

/// Hides how an address was made. g++ would otherwise add each constant offset from it to the column, outside the loop
/// over rows, and run out of registers for the sums.
[[gnu::always_inline]] inline const std::byte* Opaque(const std::byte* address) {
  __asm__("" : "+r"(address));
  return address;
}

/// Widens one row's values. `F` is the vector, and `Wide` the vector of its instruction set.
template <Format kFormat, class F, class Wide>
class RowReader {
 public:
  [[gnu::always_inline]] RowReader(const std::byte* row, std::int64_t width) : row_(row) {
    if constexpr (IsQuantized(kFormat)) {
      const std::byte* const ending = row + ColumnBytes(kFormat, width);
      scale_.Fill(Number(ending));
      bias_.Fill(Number(ending + sizeof(T)));
    }
  }

  /// Reads `kCount` vectors from `column` on, and calls `use(number, values)`. The last begins `last` columns in.
  template <int kCount, class Use>
  [[gnu::always_inline]] void Read(std::int64_t column, std::int64_t last, const Use& use) const {
    const std::byte* const first = lookup::Opaque(row_ + ColumnBytes(kFormat, column));
#pragma GCC unroll 16
    for (int v = 0; v < kCount; ++v) {
      const std::int64_t skipped = v + 1 == kCount && v != 0 ? last : v * F::kLanes;
      const std::byte* const from = first + ColumnBytes(kFormat, skipped);
      F values;
      if constexpr (kFormat == Format::kInt4 && F::kLanes == 1) {
        values.Fill(std::to_integer<int>(row_[(column + v) / 2]) >> ((column + v) % 2 * 4) & 15);
      } else if constexpr (kFormat == Format::kInt4) {
        values.LoadNibbles(from);
      } else if constexpr (kFormat == Format::kInt8) {
        values.LoadBytes(from);
      } else if constexpr (F::kLanes == 1) {
        values.Fill(Number(from));
      } else {
        values.Load(reinterpret_cast<const T*>(from));
      }
      if constexpr (IsQuantized(kFormat)) values.MultiplyAdd(values, scale_, bias_);
      use(v, values);
    }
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

/// Consecutive rows of one bag, to be folded into `sums`, which has a float for each column of the fold.
struct Run {
  float* sums;
  float divisor;  ///< Of the sums, afterwards.
  std::uint16_t count;
  bool fresh;  ///< Whether `sums` holds nothing yet.
};

/// Runs that follow each other in `rows` and `weights`.
struct RowsToFold {
  const std::byte* const* rows;
  const float* weights;
  int ahead;  ///< How far on the row to prefetch is. `rows` goes on for that many more.
  absl::Span<const Run> runs;
  std::int64_t width;
  Range columns;
};

/// Folds `columns` columns from `first` on. It prefetches the same columns of the coming rows, and no more: a core can
/// wait for only so many lines at once, and is fastest when it is always waiting for that many.
template <Format kFormat, bool kMax, int kCount, class F, class Wide>
[[gnu::always_inline]] inline void FoldPass(const RowsToFold& fold, std::int64_t first, int columns) {
  constexpr int kPassBytes = ColumnBytes(kFormat, kCount * F::kLanes);
  const std::int64_t last = columns - F::kLanes, width = fold.width, ahead = fold.ahead,
                     into = first - fold.columns.begin;
  const std::int64_t last_byte = RowBytes(kFormat, first + columns) - 1;  // Of the ending, if the row is quantized.
  const std::byte* const* row = fold.rows;
  const float* weights = fold.weights;
  for (const Run& run : fold.runs) {
    float* const sums = run.sums + into;
    const float divisor = run.divisor;
    F held[kCount];
#pragma GCC unroll 16
    for (int v = 0; v < kCount; ++v) held[v].Fill(lookup::IdentityOf(kMax));
    if (!run.fresh) {
#pragma GCC unroll 16
      for (int v = 0; v < kCount; ++v) held[v].Load(sums + (v + 1 == kCount ? last : v * F::kLanes));
    }
    for (const std::byte* const* const end = row + run.count; row != end; ++row) {
      const std::byte* const coming = lookup::Opaque(row[ahead] + ColumnBytes(kFormat, first));
#pragma GCC unroll 16
      for (int at = 0; at < kPassBytes; at += cpu::kLineBytes) __builtin_prefetch(coming + at);
      __builtin_prefetch(row[ahead] + last_byte);
      F weight;
      weight.Fill(*weights++);
      RowReader<kFormat, F, Wide>(*row, width)
          .template Read<kCount>(first, last, [&](int v, F& values) __attribute__((always_inline)) {
            if constexpr (kMax) {
              values.Multiply(weight);
              held[v].KeepMax(values);
            } else {
              held[v].MultiplyAdd(weight, values, held[v]);
            }
          });
    }
    if (divisor == 0) {
#pragma GCC unroll 16
      for (int v = 0; v < kCount; ++v) held[v].Fill(0);
    } else if (!kMax && divisor != 1) {
      F by;
      by.Fill(divisor);
#pragma GCC unroll 16
      for (int v = 0; v < kCount; ++v) held[v].Divide(by);
    }
#pragma GCC unroll 16
    for (int v = 0; v < kCount; ++v) {
      held[v].UnifyNans();
      held[v].Store(sums + (v + 1 == kCount ? last : v * F::kLanes));
    }
  }
}

/// FoldPass with as many vectors as `columns` need, up to `kCount`.
template <Format kFormat, bool kMax, int kCount, class F, class Wide>
[[gnu::always_inline]] inline void FoldPassOf(const RowsToFold& fold, std::int64_t first, int columns) {
  if constexpr (kCount > 1) {
    if (columns <= (kCount - 1) * F::kLanes)
      return lookup::FoldPassOf<kFormat, kMax, kCount - 1, F, Wide>(fold, first, columns);
  }
  lookup::FoldPass<kFormat, kMax, kCount, F, Wide>(fold, first, columns);
}

/// Folds the columns in passes that each keep up to `kVectors` vectors in registers.
template <Format kFormat, bool kMax, int kVectors, class F, class Wide>
[[gnu::always_inline]] inline void FoldInPasses(const RowsToFold& fold) {
  for (std::int64_t first = fold.columns.begin; first < fold.columns.end;) {
    if constexpr (kVectors == kPassVectors) {
      if (lookup::TakeColumns(fold.columns.end - first, kDoublePassColumns) == kDoublePassColumns) {
        lookup::FoldPass<kFormat, kMax, 2 * kVectors, F, Wide>(fold, first, kDoublePassColumns);
        first += kDoublePassColumns;
        continue;
      }
    }
    const int columns = lookup::TakeColumns(fold.columns.end - first, kVectors * F::kLanes, F::kLanes);
    lookup::FoldPassOf<kFormat, kMax, kVectors, F, Wide>(fold, first, columns);
    first += columns;
  }
}

template <Format kFormat, bool kMax>
void FoldRows(simd::Isa isa, const RowsToFold& fold) {
  simd::Run(isa, [&]<class Tag>(Tag) __attribute__((always_inline)) {
    using F = simd::Floats<Tag>;
    constexpr int kVectors =
        std::is_same_v<Tag, simd::Portable> ? 2 : kPassVectors;  // Plain loops take long to compile.
    if (fold.columns.size() >= kLanes) return lookup::FoldInPasses<kFormat, kMax, kVectors, F, F>(fold);
    lookup::FoldInPasses<kFormat, kMax, kVectors / 2, typename F::Scalar, F>(fold);
  });
}

using FoldKernel = void (*)(simd::Isa, const RowsToFold&);

template <Formats kFormats>
FoldKernel FoldKernelFor(Format format, bool max) {
  return lookup::WithFormat<kFormats>(format, [&](auto tag) -> FoldKernel {
    return max ? FoldRows<decltype(tag)::value, true> : FoldRows<decltype(tag)::value, false>;
  });
}

/// Rounds `count` floats to T.
template <class T>
void Narrow(simd::Isa isa, const float* from, std::int64_t count, std::byte* bytes) {
  T* const to = reinterpret_cast<T*>(bytes);
  simd::Run(isa, [&]<class Tag>(Tag) __attribute__((always_inline)) {
    std::int64_t k = 0;
    for (simd::Floats<Tag> values; k + kLanes <= count; k += kLanes) {
      values.Load(from + k);
      values.Store(to + k);
    }
    for (; k < count; ++k) to[k] = T(from[k]);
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
    left.template Read<1>(first, 0, [&](int, const F& a) __attribute__((always_inline)) {
      right.template Read<1>(first, 0,
                             [&](int, const F& b) __attribute__((always_inline)) { sums.MultiplyAdd(a, b, sums); });
    });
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

#ifdef __NVCC__
#pragma nv_diagnostic pop
#endif
