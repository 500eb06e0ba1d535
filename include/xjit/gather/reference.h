// Gather in plain loops: the definition, and the oracle that the other devices are tested against.
#pragma once

#include <absl/status/status.h>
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
    if (absl::Status status = detail::FirstIndexError(task); !status.ok()) return status;
    ForEachElement(task, [&](std::int64_t to, std::int64_t from) {
      task.out[to] = from == kNowhere ? task.fill[to % task.fill.size()] : task.params[from];
    });
    return absl::OkStatus();
  }

  template <detail::Summable T, class Index>
  static absl::Status RunGradient(Reference, const GatherGradientTask<T, Index>& task) {
    if (absl::Status status = detail::FirstIndexError(task); !status.ok()) return status;
    std::vector<detail::Sum<T>> sums(task.gradient.size());
    ForEachElement(task, [&](std::int64_t to, std::int64_t from) {
      if (from != kNowhere) detail::AddTo(sums[from], static_cast<detail::Sum<T>>(task.upstream[to]));
    });
    for (std::size_t i = 0; i < sums.size(); ++i) task.gradient[i] = static_cast<T>(sums[i]);
    return absl::OkStatus();
  }

 private:
  static constexpr std::int64_t kNowhere = -1;

  /// Calls `visit(to, from)` for each element of the output in order, with the element of params that it copies.
  static void ForEachElement(const auto& task, auto visit) {
    const auto [batches, outer, rows, picks, slice] = task.sizes;
    std::int64_t to = 0;
    for (std::int64_t b = 0; b < batches; ++b) {
      for (std::int64_t o = 0; o < outer; ++o) {
        for (std::int64_t p = 0; p < picks; ++p) {
          const std::int64_t row = task.rule.Row(task.indices[b * picks + p]);
          for (std::int64_t s = 0; s < slice; ++s) {
            visit(to++, row == IndexRule::kNoRow ? kNowhere : ((b * outer + o) * rows + row) * slice + s);
          }
        }
      }
    }
  }
};

}  // namespace xjit
