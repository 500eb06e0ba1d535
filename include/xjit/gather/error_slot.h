// Where a kernel leaves a bad index or offset for the host to find.
//
// The first thread to meet one claims the slot for its call, by a compare-and-swap on the call's id. Threads of that
// call then lower the recorded position by atomic maxima; those of any other call leave the slot alone. A call without
// a fault never touches it.
//
// No thread waits for another, and a thread reads a word only to skip an atomic that would change nothing. So relaxed
// atomics are enough: the end of the kernel is what publishes the report.
#pragma once

#include <absl/status/status.h>
#include <absl/strings/str_cat.h>
#include <absl/types/span.h>
#include <xjit/core/detail/host_device.h>
#include <xjit/gather/cuda/portable.h>
#include <xjit/gather/errors.h>
#include <xjit/gather/index_rule.h>
#include <xjit/gather/plan.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <string>

namespace xjit {
namespace detail::cuda {

class Reporter;

/// The low byte of every call's id. It tells a report from memory that was never zeroed.
inline constexpr std::uint64_t kCallMark = 0xE5;

/// An odd number with well-mixed bits: 2^64 divided by the golden ratio.
inline constexpr std::uint64_t kHashMultiplier = 0x9E3779B97F4A7C15;

inline std::uint64_t NewCallId() {
  static std::atomic<std::uint64_t> calls = 0;
  // Each shared library may have its own counter, so each starts from a hash of its address.
  const std::uint64_t start = reinterpret_cast<std::uintptr_t>(&calls) * kHashMultiplier;
  return (start + calls.fetch_add(1, std::memory_order_relaxed)) << 8 | kCallMark;
}

/// A hash of what turns a flat position into coordinates: the rank, and every dimension but the first.
inline std::uint64_t HashStrides(absl::Span<const std::int64_t> shape) {
  std::uint64_t hash = shape.size() + 1;
  for (std::size_t k = 1; k < shape.size(); ++k) hash = hash * kHashMultiplier + static_cast<std::uint64_t>(shape[k]);
  return hash == 0 ? 1 : hash;  // Zero is an unwritten word.
}

}  // namespace detail::cuda

/// Device memory in which CUDA calls report a bad index or offset. It starts zeroed: construct it, as
/// thrust::device_vector does, or call ResetGatherErrorSlot. Any number of gathers and lookups may share it. It keeps
/// the error of the first call that fails until it is reset, and the replays of a captured call count as one call.
class GatherErrorSlot {
 public:
  /// On a host copy of the slot: the status that the CPU gives for the call that failed, or OK. `plan` only turns a
  /// gather's position into coordinates. If that call's indices had another shape, the message gives the position
  /// alone.
  absl::Status ToStatus(const GatherPlan& plan) const { return ToStatusFor(plan.indices_shape()); }

  /// The same without a plan, which a lookup's error does not need.
  absl::Status ToStatus() const { return ToStatusFor({0}); }

  friend bool operator==(const GatherErrorSlot&, const GatherErrorSlot&) = default;

 private:
  friend detail::cuda::Reporter;

  // The flags. The bits above them hold the fault's kind.
  static constexpr std::uint64_t kSigned = 1, kFromEnd = 2, kLookup = 4, kManyTables = 8;
  static constexpr int kKindShift = 4;

  static constexpr int kParts = 4;
  static constexpr int kPartBits = 16;
  static constexpr std::uint64_t kPartMask = 0xFFFF;
  static constexpr std::uint64_t kMaxPlace = (std::uint64_t{1} << 48) - 1;
  /// A gather's place is its position. A lookup's is [table : 12][0 for an offset, 1 for an index][position : 35].
  static constexpr int kLookupPositionBits = 35;

  static std::uint64_t Join(const std::uint64_t (&parts)[kParts]) {
    std::uint64_t whole = 0;
    for (int k = 0; k < kParts; ++k) whole |= (parts[k] & kPartMask) << (kPartBits * k);
    return whole;
  }

  bool IsComplete() const {
    const std::uint64_t rank = flags_ >> kPartBits;
    bool one_place = rank != 0;
    for (int k = 0; k < kParts; ++k) one_place &= value_[k] >> kPartBits == rank && limit_[k] >> kPartBits == rank;
    return one_place && (call_ & 0xFF) == detail::cuda::kCallMark && strides_hash_ != 0;
  }

  absl::Status ToStatusFor(const Shape& shape) const {
    if (*this == GatherErrorSlot()) return absl::OkStatus();
    if (!IsComplete()) {
      return detail::Refuse(GatherError::kBadErrorSlot,
                            {"the error slot holds no complete report: it was not zeroed before its first use, or it "
                             "was read while a call on another stream was reporting a bad index"});
    }
    const auto place = static_cast<std::int64_t>(kMaxPlace - (flags_ >> kPartBits));
    detail::Fault fault{.kind = static_cast<detail::Fault::Kind>((flags_ & kPartMask) >> kKindShift),
                        .position = place,
                        .bits = Join(value_),
                        .is_signed = (flags_ & kSigned) != 0,
                        .limit = static_cast<std::int64_t>(Join(limit_)),
                        .negative_from_end = (flags_ & kFromEnd) != 0};
    if ((flags_ & kLookup) != 0) {
      fault.position %= std::int64_t{1} << kLookupPositionBits;
      const bool many = (flags_ & kManyTables) != 0;
      return detail::RefuseLookupFault(fault, many ? place >> (kLookupPositionBits + 1) : detail::kOnlyTable);
    }
    const std::string where = detail::cuda::HashStrides(shape) == strides_hash_ ? detail::CoordinatesText(shape, place)
                                                                                : absl::StrCat(".flat[", place, "]");
    return detail::RefuseBadIndex(where, place, fault.ValueText(),
                                  {fault.limit, OutOfRange::kError, fault.negative_from_end});
  }

  std::uint64_t call_ = 0;
  std::uint64_t strides_hash_ = 0;  ///< Written by the thread that claims the slot.
  // Each word is [kMaxPlace - place : 48][a part of the report : 16]. So separate atomic maxima all settle on the
  // lowest place, and keep its report with it.
  std::uint64_t flags_ = 0;
  std::uint64_t value_[kParts] = {};
  std::uint64_t limit_[kParts] = {};
};

namespace detail::cuda {

/// One call's access to a slot. It travels among a kernel's arguments.
class Reporter {
  using Slot = GatherErrorSlot;

 public:
  /// A lookup's tables, bags and indices must number fewer than these.
  static constexpr std::int64_t kTableLimit = 4096;
  static constexpr std::int64_t kPositionLimit = std::int64_t{1} << Slot::kLookupPositionBits;

  /// Reports nothing.
  Reporter() = default;

  explicit Reporter(GatherErrorSlot* slot, absl::Span<const std::int64_t> indices_shape = {})
      : slot_(slot), call_(NewCallId()), strides_hash_(HashStrides(indices_shape)) {}

  /// Reports a gather's bad index.
  XJIT_HOST_DEVICE void Report(const IndexRule& rule, std::uint64_t position, std::uint64_t value,
                               bool is_signed) const {
    Record({Fault::kIndex, 0, value, is_signed, rule.rows, rule.negative_from_end}, position, 0);
  }

  /// Reports a lookup's fault. An earlier table goes first, and within a table the offsets.
  XJIT_HOST_DEVICE void Report(const Fault& fault, std::int64_t table) const {
    const bool many = table != kOnlyTable;
    const std::uint64_t list = (many ? 2 * table : 0) + (fault.kind == Fault::kIndex ? 1 : 0);
    Record(fault, list << Slot::kLookupPositionBits | fault.position, Slot::kLookup | (many ? Slot::kManyTables : 0));
  }

 private:
  XJIT_HOST_DEVICE void Record(const Fault& fault, std::uint64_t place, std::uint64_t flags) const {
    if (slot_ == nullptr) return;
    std::uint64_t owner = cuda::AtomicLoad(&slot_->call_);
    if (owner == 0) owner = cuda::AtomicCas(&slot_->call_, 0, call_);
    if (owner == 0) {
      slot_->strides_hash_ = strides_hash_;
    } else if (owner != call_) {
      return;
    }
    const std::uint64_t rank = (Slot::kMaxPlace - place) << Slot::kPartBits;
    // With millions of bad indices, nearly all have already lost, and need not queue for the atomics. A tie loses too,
    // so a replay that has another value at the same position does not mix it with the first.
    if (cuda::AtomicLoad(&slot_->flags_) >= rank) return;
    flags |= (fault.is_signed ? Slot::kSigned : 0) | (fault.negative_from_end ? Slot::kFromEnd : 0);
    cuda::AtomicMax(&slot_->flags_, rank | flags | std::uint64_t{fault.kind} << Slot::kKindShift);
    for (int k = 0; k < Slot::kParts; ++k) {
      const int shift = Slot::kPartBits * k;
      cuda::AtomicMax(slot_->value_ + k, rank | (fault.bits >> shift & Slot::kPartMask));
      cuda::AtomicMax(slot_->limit_ + k, rank | (static_cast<std::uint64_t>(fault.limit) >> shift & Slot::kPartMask));
    }
  }

  GatherErrorSlot* slot_ = nullptr;
  std::uint64_t call_ = 0;
  std::uint64_t strides_hash_ = 0;
};

}  // namespace detail::cuda
}  // namespace xjit
