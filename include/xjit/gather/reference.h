// Gather in plain loops: the definition, and the oracle that the other devices are tested against.
#pragma once

#include <absl/status/status.h>
#include <xjit/gather/detail/strides.h>
#include <xjit/gather/detail/sum.h>
#include <xjit/gather/device.h>
#include <xjit/gather/plan.h>

#include <cstdint>
#include <vector>

namespace xjit {

/// Plain loops on the calling thread. Its gradient allocates the sums.
struct Reference {};

template <>
struct GatherDevice<Reference> {
  template <class T, class Index>
  static absl::Status Run(Reference, const GatherTask<T, Index>& task) {
    return RunStrided(Reference(), detail::WithDenseStrides(task));
  }

  template <class T, class Index>
  static absl::Status RunStrided(Reference, const StridedGatherTask<T, Index>& task) {
    if (absl::Status status = detail::FirstIndexError(task); !status.ok()) return status;
    ForEachSlice(task, [&](std::int64_t plane, std::int64_t pick, std::int64_t row) {
      for (std::int64_t s = 0; s < task.sizes.slice; ++s) {
        task.out[task.out_strides.Offset(plane, pick) + s] =
            row == IndexRule::kNoRow ? task.fill[s % task.fill.size()]
                                     : task.params[task.params_strides.Offset(plane, row) + s];
      }
    });
    return absl::OkStatus();
  }

  template <detail::Summable T, class Index>
  static absl::Status RunGradient(Reference, const GatherGradientTask<T, Index>& task) {
    if (absl::Status status = detail::FirstIndexError(task); !status.ok()) return status;
    std::vector<detail::Sum<T>> sums(task.gradient.size());
    ForEachSlice(task, [&](std::int64_t plane, std::int64_t pick, std::int64_t row) {
      const GatherSizes& sizes = task.sizes;
      for (std::int64_t s = 0; row != IndexRule::kNoRow && s < sizes.slice; ++s) {
        detail::AddTo(sums[(plane * sizes.rows + row) * sizes.slice + s],
                      static_cast<detail::Sum<T>>(task.upstream[(plane * sizes.picks + pick) * sizes.slice + s]));
      }
    });
    for (std::size_t i = 0; i < sums.size(); ++i) task.gradient[i] = static_cast<T>(sums[i]);
    return absl::OkStatus();
  }

 private:
  /// Calls `visit(plane, pick, row)` for each slice of the output, in order.
  static void ForEachSlice(const auto& task, auto visit) {
    const GatherSizes& sizes = task.sizes;
    for (std::int64_t plane = 0; plane < sizes.planes(); ++plane) {
      for (std::int64_t pick = 0; pick < sizes.picks; ++pick) {
        visit(plane, pick, task.rule.Row(task.indices[plane / sizes.outer * sizes.picks + pick]));
      }
    }
  }
};

}  // namespace xjit
