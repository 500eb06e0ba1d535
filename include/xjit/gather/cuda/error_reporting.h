// The host's side of a CUDA call's errors: the checks before a launch, and reading the error slot after it.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <absl/types/span.h>
#include <xjit/gather/cuda/queue.h>
#include <xjit/gather/detail/buffers.h>
#include <xjit/gather/error_slot.h>
#include <xjit/gather/errors.h>
#include <xjit/gather/index_rule.h>
#include <xjit/gather/plan.h>

#include <cstdint>

namespace xjit::detail::cuda {

/// A kernel that follows a pointer into ordinary host memory faults, and takes the CUDA context with it.
template <Queue Q>
absl::Status CheckReachable(Q& queue, const BufferExtent& buffer) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the address is only looked up.
  if (buffer.size == 0 || queue.CanReach(reinterpret_cast<const void*>(buffer.begin))) return absl::OkStatus();
  return detail::Refuse(GatherError::kBufferLayout,
                        {buffer.name, " is in host memory that the GPU cannot reach, want device memory"});
}

/// The checks on a call's buffers and slot that both directions share.
template <Queue Q>
absl::Status CheckMemory(Q& queue, GatherErrorSlot* slot, const IndexRule& rule,
                         absl::Span<const BufferExtent> buffers) {
  for (const BufferExtent& buffer : buffers) {
    if (absl::Status status = cuda::CheckReachable(queue, buffer); !status.ok()) return status;
  }
  if (slot == nullptr) {
    if (rule.out_of_range != OutOfRange::kError) return absl::OkStatus();
    return detail::Refuse(GatherError::kMissingErrorSlot,
                          {"the error policy has nowhere to report a bad index: give xjit::Cuda a GatherErrorSlot in "
                           "device memory, or set out_of_range to kFill, kClamp or kWrap"});
  }
  if (reinterpret_cast<std::uintptr_t>(slot) % alignof(GatherErrorSlot) != 0) {
    return detail::Refuse(GatherError::kBufferLayout, {"the error slot is not aligned to 8 bytes"});
  }
  const BufferExtent extent = detail::ExtentOf("the error slot", absl::MakeSpan(slot, 1));
  for (const BufferExtent& buffer : buffers) {
    if (absl::Status status = detail::CheckApart(extent, buffer); !status.ok()) return status;
  }
  return cuda::CheckReachable(queue, extent);
}

inline absl::Status RefuseNullSlot() {
  return detail::Refuse(GatherError::kMissingErrorSlot, {"the error slot is null"});
}

template <Queue Q>
absl::Status ResetSlot(Q& queue, GatherErrorSlot* slot) {
  if (slot == nullptr) return RefuseNullSlot();
  queue.Zero(slot, sizeof *slot);
  return queue.status();
}

/// Waits for the queue, and takes the report out of `slot`.
template <Queue Q>
absl::StatusOr<GatherErrorSlot> TakeReport(Q& queue, GatherErrorSlot* slot) {
  if (slot == nullptr) return RefuseNullSlot();
  GatherErrorSlot copy;
  queue.CopyToHost(&copy, slot, sizeof copy);
  queue.Wait();
  // An empty slot is not reset, because another stream may have reported to it since the copy.
  if (copy != GatherErrorSlot()) {
    queue.Zero(slot, sizeof *slot);
    queue.Wait();  // The caller may use the slot on another stream next.
  }
  if (absl::Status status = queue.status(); !status.ok()) return status;
  return copy;
}

template <Queue Q>
absl::Status TakeStatus(Q& queue, const GatherPlan& plan, GatherErrorSlot* slot) {
  const absl::StatusOr<GatherErrorSlot> report = cuda::TakeReport(queue, slot);
  return report.ok() ? report->ToStatus(plan) : report.status();
}

}  // namespace xjit::detail::cuda
