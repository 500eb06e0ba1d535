// A lookup as a device sees it: everything is checked but the values of its indices and offsets.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/status.h>
#include <absl/types/span.h>
#include <xjit/core/detail/host_device.h>
#include <xjit/gather/errors.h>
#include <xjit/gather/index_rule.h>
#include <xjit/lookup/detail/format.h>
#include <xjit/lookup/detail/integers.h>
#include <xjit/lookup/options.h>

#include <cstddef>
#include <cstdint>

namespace xjit::detail::lookup {

/// Positions in the indices.
struct Range {
  XJIT_HOST_DEVICE std::int64_t size() const { return end - begin; }

  std::int64_t begin;
  std::int64_t end;
};

/// Set its members one by one: nvcc 12.0 drops the designated initializers that follow a skipped member.
struct Task {
  static constexpr std::int64_t kNoRow = IndexRule::kNoRow;

  XJIT_HOST_DEVICE bool has_offsets() const { return offsets.bytes != 0; }
  XJIT_HOST_DEVICE std::int64_t Offset(std::int64_t bag) const { return has_offsets() ? offsets[bag] : bag * length; }
  XJIT_HOST_DEVICE float Weight(std::int64_t position) const { return weights != nullptr ? weights[position] : 1.0F; }

  /// Lies within the indices even if the offsets are bad.
  XJIT_HOST_DEVICE Range Bag(std::int64_t bag) const {
    const std::int64_t begin = Offset(bag), end = Offset(bag + 1);
    return 0 <= begin && begin <= end && end <= index_count ? Range{begin, end} : Range{0, 0};
  }

  /// The last of the first `count` bags that begins at or before `position`. Requires: count > 0.
  XJIT_HOST_DEVICE std::int64_t BagOf(std::int64_t position, std::int64_t count) const {
    if (!has_offsets()) return position / length;
    std::int64_t low = 0;
    for (std::int64_t high = count; high - low > 1;) {
      const std::int64_t middle = low + (high - low) / 2;
      (Offset(middle) <= position ? low : high) = middle;
    }
    return low;
  }

  /// The row that a value of `indices` names, which may be the padding row, or kNoRow.
  XJIT_HOST_DEVICE std::int64_t NamedRow(std::int64_t index) const {
    return indices.is_signed ? rule.Row(index) : rule.Row(static_cast<std::uint64_t>(index));
  }

  /// The row that the index at `position` brings to its bag, or kNoRow.
  XJIT_HOST_DEVICE std::int64_t RowAt(std::int64_t position) const {
    const std::int64_t row = NamedRow(indices[position]);
    return row == padding_row ? kNoRow : row;
  }

  /// The fault, if the policy makes it one, of an index that names no row.
  XJIT_HOST_DEVICE Fault BadIndex(std::int64_t position, std::int64_t index) const {
    if (rule.out_of_range != OutOfRange::kError) return {};
    return {Fault::kIndex,     position,  static_cast<std::uint64_t>(index),
            indices.is_signed, rule.rows, rule.negative_from_end};
  }

  XJIT_HOST_DEVICE Fault IndexFault(std::int64_t position) const {
    const std::int64_t index = indices[position];
    return NamedRow(index) == kNoRow ? BadIndex(position, index) : Fault();
  }

  /// `position` is at most `bags`.
  XJIT_HOST_DEVICE Fault OffsetFault(std::int64_t position) const {
    const std::int64_t offset = Offset(position), before = position == 0 ? 0 : Offset(position - 1);
    Fault fault{Fault::kNone, position, static_cast<std::uint64_t>(offset), offsets.is_signed, index_count};
    if (position == 0 && offset != 0) {
      fault.kind = Fault::kFirstOffset;
    } else if (offset > index_count || (offset < 0 && !offsets.is_signed)) {
      fault.kind = Fault::kOffsetPastEnd;
    } else if (offset < before) {
      fault.kind = Fault::kFallingOffset;
      fault.limit = before;
    } else if (position == bags && offset != index_count) {
      fault.kind = Fault::kLastOffset;
    }
    return fault;
  }

  Rows table = {};
  IndexRule rule = {};
  std::int64_t padding_row = kNoRow;
  std::int64_t bags = 0;
  std::int64_t index_count = 0;
  Integers indices = {};
  Integers offsets = {};
  std::int64_t length = 0;  ///< Of each bag, if there are no offsets.
  const float* weights = nullptr;
  std::int32_t width = 0;
  Pooling pooling = Pooling::kSum;
};

/// The list of a call that has one lookup.
struct OnlyTask {
  const Task& operator()(std::int64_t /*k*/) const { return task; }

  const Task& task;
};

/// The lookups of one call. They have the same number of bags, and their results lie side by side in `out`.
struct Batch {
  /// What an error calls table `k`.
  std::int64_t Label(std::int64_t k) const { return many ? k : kOnlyTable; }

  absl::FunctionRef<const Task&(std::int64_t)> task;
  std::int64_t count;
  bool many;
  Output out;
};

/// What the two gradients share. `lookup.table` is there only if the gradient depends on it.
struct Backward {
  Task lookup;
  Rows upstream;
  absl::Span<std::byte> scratch;
};

struct SparseOutput {
  std::int64_t* rows;
  Output sums;
  std::int64_t* count;
};

/// The most rows that a sparse gradient can have.
constexpr std::int64_t MaxGradientRows(const Task& task) {
  return task.index_count < task.rule.rows ? task.index_count : task.rule.rows;
}

/// The error for the first bad offset or else the first bad index of a task in host memory.
inline absl::Status FirstFault(const Task& task, std::int64_t table = kOnlyTable) {
  for (std::int64_t k = 0; task.has_offsets() && k <= task.bags; ++k) {
    if (const Fault fault = task.OffsetFault(k); fault.kind != Fault::kNone)
      return detail::RefuseLookupFault(fault, table);
  }
  for (std::int64_t k = 0; k < task.index_count; ++k) {
    if (const Fault fault = task.IndexFault(k); fault.kind != Fault::kNone)
      return detail::RefuseLookupFault(fault, table);
  }
  return absl::OkStatus();
}

inline absl::Status FirstFault(const Batch& batch) {
  for (std::int64_t k = 0; k < batch.count; ++k) {
    if (absl::Status status = lookup::FirstFault(batch.task(k), batch.Label(k)); !status.ok()) return status;
  }
  return absl::OkStatus();
}

/// Specialized for each device, with these. `kFormats` holds the formats of the tables.
///
///   template <Formats kFormats> static absl::Status Pool(const Device&, const Batch&);
///   static absl::StatusOr<std::size_t> GradientScratchBytes(const Device&, const Task&);
///   static absl::Status SparseGradient(const Device&, const Backward&, const SparseOutput&);
///   template <Format kFormat> static absl::Status WeightsGradient(const Device&, const Backward&, float* gradient);
template <class Device>
struct Kernels;

template <class Device>
concept LookupDevice = requires { sizeof(Kernels<Device>); };

}  // namespace xjit::detail::lookup
