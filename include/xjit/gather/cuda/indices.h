// Reading indices on the device. Their type is a run-time value, tested once for a batch of loads, so each kernel is
// compiled once for all eight types.
#pragma once

#include <xjit/core/detail/host_device.h>
#include <xjit/gather/cuda/portable.h>
#include <xjit/gather/error_slot.h>
#include <xjit/gather/index_rule.h>

#include <cstdint>
#include <type_traits>

namespace xjit::detail::cuda {

struct Indices {
  /// The indices of a gather or gradient task. Only the error policy reports to `slot`.
  template <class Task>
  static Indices Of(const Task& task, GatherErrorSlot* slot) {
    using Index = typename decltype(task.indices)::value_type;
    const bool reports = task.rule.out_of_range == OutOfRange::kError;
    return {task.indices.data(), task.rule, reports ? Reporter(slot, task.plan.indices_shape()) : Reporter(),
            sizeof(Index), std::is_signed_v<Index>};
  }

  /// The row given for an index that names none.
  template <class Offset>
  static constexpr Offset kNoRow = ~Offset{0};

  /// The rows that the indices at `positions` name.
  template <class Offset, int kCount>
  XJIT_HOST_DEVICE void Rows(const Offset (&positions)[kCount], Offset (&rows)[kCount]) const {
    if (bytes == 4) return RowsAs<std::uint32_t>(positions, rows);
    if (bytes == 8) return RowsAs<std::uint64_t>(positions, rows);
    if (bytes == 2) return RowsAs<std::uint16_t>(positions, rows);
    return RowsAs<std::uint8_t>(positions, rows);
  }

  template <class Offset>
  XJIT_HOST_DEVICE Offset Row(Offset position) const {
    const Offset positions[] = {position};
    Offset rows[1];
    Rows(positions, rows);
    return rows[0];
  }

  const void* data;
  IndexRule rule;
  Reporter reporter;
  int bytes;
  bool is_signed;

 private:
  template <class Bits, class Offset, int kCount>
  XJIT_HOST_DEVICE void RowsAs(const Offset (&positions)[kCount], Offset (&rows)[kCount]) const {
    // Bits below this are a row as they stand, whether the type is signed or not.
    using Wide = std::conditional_t<(sizeof(Bits) > sizeof(Offset)), Bits, Offset>;
    const std::uint64_t sign_bit = std::uint64_t{1} << (8 * sizeof(Bits) - 1);
    const auto plain = static_cast<Wide>(is_signed ? cuda::Min<std::uint64_t>(rule.rows, sign_bit) : rule.rows);

    Bits loaded[kCount];
    XJIT_UNROLL
    for (int k = 0; k < kCount; ++k) loaded[k] = cuda::Load(static_cast<const Bits*>(data) + positions[k]);
    XJIT_UNROLL
    for (int k = 0; k < kCount; ++k) {
      rows[k] = static_cast<Offset>(loaded[k]);
      if (loaded[k] >= plain) rows[k] = static_cast<Offset>(ApplyRule(loaded[k], positions[k]));
    }
  }

  XJIT_RARE std::int64_t ApplyRule(std::uint64_t bits, std::uint64_t position) const {
    const int unused = 64 - 8 * bytes;
    const std::int64_t as_signed = static_cast<std::int64_t>(bits << unused) >> unused;
    const std::int64_t row = is_signed ? rule.Row(as_signed) : rule.Row(bits);
    if (row == IndexRule::kNoRow) reporter.Report(rule, position, is_signed ? as_signed : bits, is_signed);
    return row;
  }
};

}  // namespace xjit::detail::cuda
