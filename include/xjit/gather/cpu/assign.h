// Gather of elements that cannot be copied as bytes, such as strings.
#pragma once

#include <absl/status/status.h>
#include <xjit/gather/cpu/threads.h>
#include <xjit/gather/device.h>
#include <xjit/gather/plan.h>

#include <algorithm>
#include <cstdint>
#include <type_traits>

namespace xjit::detail::cpu {

template <class T, class Index>
absl::Status GatherByAssignment(const StridedGatherTask<T, Index>& task, const Threads& threads) {
  if (absl::Status status = detail::FirstIndexError(task); !status.ok()) return status;
  const GatherSizes& sizes = task.sizes;
  // An exception can reach the caller only from the caller's thread.
  const int workers =
      std::is_nothrow_copy_assignable_v<T> ? threads.WorkersFor(64.0 * sizes.output_slices() * sizes.slice) : 1;
  threads.Share(sizes.output_slices(), workers, 8, [&](std::int64_t begin, std::int64_t end) {
    for (std::int64_t i = begin; i < end; ++i) {
      const std::int64_t plane = i / sizes.picks;
      const std::int64_t row = task.rule.Row(task.indices[plane / sizes.outer * sizes.picks + i % sizes.picks]);
      T* const to = task.out.data() + task.out_strides.Offset(plane, i % sizes.picks);
      if (row == IndexRule::kNoRow) {
        std::fill_n(to, sizes.slice, task.fill.front());
      } else {
        std::copy_n(task.params.data() + task.params_strides.Offset(plane, row), sizes.slice, to);
      }
    }
    return true;
  });
  return absl::OkStatus();
}

}  // namespace xjit::detail::cpu
