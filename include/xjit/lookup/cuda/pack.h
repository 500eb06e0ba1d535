// The few columns that one CUDA thread pools: loading them from a row, summing them over some of a bag, and storing
// them.
#pragma once

#include <xjit/core/detail/host_device.h>
#include <xjit/gather/cuda/portable.h>
#include <xjit/gather/error_slot.h>
#include <xjit/lookup/detail/format.h>
#include <xjit/lookup/detail/pooling.h>
#include <xjit/lookup/detail/task.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace xjit::detail::lookup {

XJIT_HOST_DEVICE constexpr int PackColumns(Format format) { return format == Format::kFloat ? 4 : 8; }

/// Where a kernel reports one table's faults.
struct FaultSink {
  XJIT_HOST_DEVICE void Report(const Fault& fault) const {
    if (fault.kind != Fault::kNone) Record(*reporter, fault, table);
  }

  const cuda::Reporter* reporter;
  std::int64_t table;

 private:
  XJIT_RARE static void Record(const cuda::Reporter& to, Fault fault, std::int64_t label) { to.Report(fault, label); }
};

/// Out of line, because wrapping divides.
XJIT_RARE inline std::int64_t RowOfUnusual(IndexRule rule, std::int64_t index, bool is_signed) {
  return is_signed ? rule.Row(index) : rule.Row(static_cast<std::uint64_t>(index));
}

/// One pack of a row as it is stored. Loading is apart from widening, so that a thread has several loads in flight.
template <Format kFormat, bool kAligned>
struct Pack {
  static constexpr int kColumns = PackColumns(kFormat);
  using T = Stored<kFormat>;
  using Bits = std::conditional_t<kFormat == Format::kInt8, std::uint64_t,
                                  std::conditional_t<kFormat == Format::kInt4, std::uint32_t, cuda::Bytes16>>;

  /// Whether every pack of a table, and a quantized row's ending, can be loaded whole.
  XJIT_HOST_DEVICE static bool Suits(const Task& task) {
    const std::uintptr_t address_bits = reinterpret_cast<std::uintptr_t>(task.table.data) | task.table.stride;
    return address_bits % sizeof(Bits) == 0 && task.width % kColumns == 0;
  }

  XJIT_HOST_DEVICE void Load(const std::byte* row, int width, int column) {
    bits = cuda::Load(reinterpret_cast<const Bits*>(row + ColumnBytes(kFormat, column)));
    if constexpr (IsQuantized(kFormat))
      ending = cuda::Load(reinterpret_cast<const Bits*>(row + ColumnBytes(kFormat, width)));
  }

  XJIT_HOST_DEVICE float operator[](int k) const {
    if constexpr (IsQuantized(kFormat)) {
      T scale_and_bias[2];
      memcpy(static_cast<void*>(scale_and_bias), &ending, sizeof scale_and_bias);
      const auto code = static_cast<unsigned>(bits >> (k * BitsOf(kFormat))) & ((1U << BitsOf(kFormat)) - 1);
      return fmaf(static_cast<float>(code), static_cast<float>(scale_and_bias[0]),
                  static_cast<float>(scale_and_bias[1]));
    } else {
      T values[kColumns];
      memcpy(static_cast<void*>(values), &bits, sizeof values);
      return static_cast<float>(values[k]);
    }
  }

  Bits bits;
  Bits ending;
};

/// A value at a time, for any other table. Columns past the row's end are zero.
template <Format kFormat>
struct Pack<kFormat, false> {
  static constexpr int kColumns = PackColumns(kFormat);

  XJIT_HOST_DEVICE void Load(const std::byte* row, int width, int column) {
    XJIT_UNROLL
    for (int k = 0; k < kColumns; ++k)
      values[k] = column + k < width ? lookup::ValueAt<kFormat>(row, width, column + k) : 0;
  }

  XJIT_HOST_DEVICE float operator[](int k) const { return values[k]; }

  float values[kColumns];
};

/// One pack's columns, pooled over some of a bag.
template <int kColumns>
struct Partial {
  XJIT_HOST_DEVICE static Partial Empty(const Task& task) {
    Partial partial;
    partial.mass = 0;
    XJIT_UNROLL
    for (int k = 0; k < kColumns; ++k) partial.values[k] = lookup::IdentityOf(task.pooling == Pooling::kMax);
    return partial;
  }

  /// `row` is a Pack, or the values of a later Partial.
  template <class Row>
  XJIT_HOST_DEVICE void Add(const Task& task, float weight, const Row& row) {
    if (task.pooling == Pooling::kMax) {
      XJIT_UNROLL
      for (int k = 0; k < kColumns; ++k) values[k] = lookup::Fold(true, values[k], weight, row[k]);
    } else {
      XJIT_UNROLL
      for (int k = 0; k < kColumns; ++k) values[k] = lookup::Fold(false, values[k], weight, row[k]);
    }
  }

  XJIT_HOST_DEVICE void Append(const Task& task, const Partial& later) {
    Add(task, 1, later.values);
    mass += later.mass;
  }

  XJIT_HOST_DEVICE void Write(const Task& task, const Output& out, std::int64_t bag, int column) const {
    const float divisor = lookup::DivisorOf(task.pooling, mass);
    float results[kColumns];
    XJIT_UNROLL
    for (int k = 0; k < kColumns; ++k) results[k] = divisor == 1 ? values[k] : lookup::Quotient(values[k], divisor);
    auto* const to = reinterpret_cast<cuda::Bytes16*>(out.At(bag, column));
    if (out.format == Format::kFloat && column + kColumns <= task.width &&
        reinterpret_cast<std::uintptr_t>(to) % sizeof *to == 0) {
      XJIT_UNROLL
      for (int k = 0; k < kColumns / 4; ++k) {
        cuda::Bytes16 four;
        memcpy(&four, results + 4 * k, sizeof four);
        cuda::Store(to + k, four);
      }
      return;
    }
    XJIT_UNROLL
    for (int k = 0; k < kColumns; ++k) {
      if (column + k < task.width) out.Put(bag, column + k, results[k]);
    }
  }

  double mass;
  float values[kColumns];
};

template <Format kFormat, bool kAligned>
XJIT_HOST_DEVICE Partial<PackColumns(kFormat)> ReduceAs(const Task& task, Range range, int column, FaultSink faults) {
  constexpr int kInFlight = kAligned ? 4 : 2;
  const bool weighs = lookup::MassIsWeighed(task);
  auto partial = Partial<PackColumns(kFormat)>::Empty(task);
  std::int64_t count = 0;
  for (std::int64_t first = range.begin; first < range.end; first += kInFlight) {
    std::int64_t rows[kInFlight];
    float weights[kInFlight];
    Pack<kFormat, kAligned> packs[kInFlight] = {};
    task.indices.WithType([&](auto type) {
      XJIT_UNROLL
      for (int k = 0; k < kInFlight; ++k) rows[k] = task.indices.At(type, cuda::Min(first + k, range.end - 1));
    });
    XJIT_UNROLL
    for (int k = 0; k < kInFlight; ++k) weights[k] = task.Weight(cuda::Min(first + k, range.end - 1));
    XJIT_UNROLL
    for (int k = 0; k < kInFlight; ++k) {
      if (static_cast<std::uint64_t>(rows[k]) >= static_cast<std::uint64_t>(task.rule.rows)) {
        const std::int64_t index = rows[k];
        rows[k] = lookup::RowOfUnusual(task.rule, index, task.indices.is_signed);
        if (rows[k] == Task::kNoRow) faults.Report(task.BadIndex(cuda::Min(first + k, range.end - 1), index));
      }
      if (rows[k] == task.padding_row || first + k >= range.end) rows[k] = Task::kNoRow;
    }
    XJIT_UNROLL
    for (int k = 0; k < kInFlight; ++k) {
      if (rows[k] != Task::kNoRow && column < task.width) packs[k].Load(task.table.At(rows[k]), task.width, column);
    }
    XJIT_UNROLL
    for (int k = 0; k < kInFlight; ++k) {
      if (rows[k] == Task::kNoRow) continue;
      partial.Add(task, weights[k], packs[k]);
      ++count;
      if (weighs) partial.mass += lookup::MassOf(task.pooling, weights[k]);
    }
  }
  if (!weighs) partial.mass = static_cast<double>(count);
  return partial;
}

/// Pools the pack at `column` over `range`, from left to right.
template <Format kFormat>
XJIT_HOST_DEVICE Partial<PackColumns(kFormat)> Reduce(const Task& task, Range range, int column, FaultSink faults) {
  return Pack<kFormat, true>::Suits(task) ? lookup::ReduceAs<kFormat, true>(task, range, column, faults)
                                          : lookup::ReduceAs<kFormat, false>(task, range, column, faults);
}

}  // namespace xjit::detail::lookup
