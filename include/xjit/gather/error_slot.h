// Where a kernel leaves a bad index for the host to find.
//
// The first thread to meet a bad index claims the slot for its call, by a compare-and-swap on the call's id, and
// records the call's limit. Threads of that call then lower the recorded position by atomic maxima; those of any other
// call leave the slot alone. A call without a bad index never touches it.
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
  return hash;
}

}  // namespace detail::cuda

/// Device memory in which CUDA calls report a bad index. It starts zeroed: construct it, as thrust::device_vector does,
/// or call ResetGatherErrorSlot. Any number of calls may share it. It keeps the error of the first call that fails
/// until it is reset, and the replays of a captured call count as one call.
class GatherErrorSlot {
 public:
  /// On a host copy of the slot: the status that the CPU gives for the call that failed, or OK. `plan` only turns the
  /// position into coordinates. If the indices of that call had another shape, the message gives the position alone.
  absl::Status ToStatus(const GatherPlan& plan) const {
    if (*this == GatherErrorSlot()) return absl::OkStatus();
    if (!IsComplete()) {
      return detail::Refuse(GatherError::kBadErrorSlot,
                            {"the error slot holds no complete report: it was not zeroed before its first use, or it "
                             "was read while a call on another stream was reporting a bad index"});
    }
    const auto position = static_cast<std::int64_t>(kMaxPosition - (index_[0] >> kPartBits));
    std::uint64_t bits = 0;
    for (int k = 0; k < kParts; ++k) bits |= (index_[k] & kPartMask) << (kPartBits * k);
    const std::string value =
        (flags_ & kSigned) != 0 ? absl::StrCat(static_cast<std::int64_t>(bits)) : absl::StrCat(bits);
    const Shape shape = plan.indices_shape();
    const std::string where = detail::cuda::HashStrides(shape) == strides_hash_
                                  ? detail::CoordinatesText(shape, position)
                                  : absl::StrCat(".flat[", position, "]");
    const IndexRule rule{static_cast<std::int64_t>(rows_plus_one_ - 1), OutOfRange::kError, (flags_ & kFromEnd) != 0};
    return detail::RefuseBadIndex(where, position, value, rule);
  }

  friend bool operator==(const GatherErrorSlot&, const GatherErrorSlot&) = default;

 private:
  friend detail::cuda::Reporter;

  static constexpr std::uint64_t kWritten = 1, kSigned = 2, kFromEnd = 4;
  static constexpr int kParts = 4;
  static constexpr int kPartBits = 16;
  static constexpr std::uint64_t kPartMask = 0xFFFF;
  static constexpr std::uint64_t kMaxPosition = (std::uint64_t{1} << 48) - 1;

  bool IsComplete() const {
    const std::uint64_t rank = index_[0] >> kPartBits;
    bool one_position = rank != 0;
    for (const std::uint64_t word : index_) one_position &= word >> kPartBits == rank;
    return one_position && (call_ & 0xFF) == detail::cuda::kCallMark && rows_plus_one_ != 0 && flags_ != 0;
  }

  std::uint64_t call_ = 0;
  // The thread that claims the slot writes these three.
  std::uint64_t rows_plus_one_ = 0;
  std::uint64_t flags_ = 0;
  std::uint64_t strides_hash_ = 0;
  // Each word is [kMaxPosition - position : 48][a quarter of the value : 16]. So four separate atomic maxima all settle
  // on the lowest position, and keep its value with it.
  std::uint64_t index_[kParts] = {};
};

namespace detail::cuda {

/// One call's access to a slot. It travels among a kernel's arguments.
class Reporter {
 public:
  /// Reports nothing.
  Reporter() = default;

  Reporter(GatherErrorSlot* slot, absl::Span<const std::int64_t> indices_shape)
      : slot_(slot), call_(NewCallId()), strides_hash_(HashStrides(indices_shape)) {}

  XJIT_HOST_DEVICE void Report(const IndexRule& rule, std::uint64_t position, std::uint64_t value,
                               bool is_signed) const {
    using Slot = GatherErrorSlot;
    if (slot_ == nullptr) return;
    std::uint64_t owner = cuda::AtomicLoad(&slot_->call_);
    if (owner == 0) owner = cuda::AtomicCas(&slot_->call_, 0, call_);
    if (owner == 0) {
      slot_->rows_plus_one_ = static_cast<std::uint64_t>(rule.rows) + 1;
      slot_->flags_ = Slot::kWritten | (is_signed ? Slot::kSigned : 0) | (rule.negative_from_end ? Slot::kFromEnd : 0);
      slot_->strides_hash_ = strides_hash_;
    } else if (owner != call_) {
      return;
    }
    const std::uint64_t rank = (Slot::kMaxPosition - position) << Slot::kPartBits;
    // With millions of bad indices, nearly all have already lost, and need not queue for the atomics. A tie loses too,
    // so a replay that has another value at the same position does not mix it with the first.
    if (cuda::AtomicLoad(slot_->index_) >= rank) return;
    for (int k = 0; k < Slot::kParts; ++k) {
      cuda::AtomicMax(slot_->index_ + k, rank | ((value >> (Slot::kPartBits * k)) & Slot::kPartMask));
    }
  }

 private:
  GatherErrorSlot* slot_ = nullptr;
  std::uint64_t call_ = 0;
  std::uint64_t strides_hash_ = 0;
};

}  // namespace detail::cuda
}  // namespace xjit
