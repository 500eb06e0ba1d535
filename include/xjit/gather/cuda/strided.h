// The kernel for params or an output whose slices are not adjacent. Consecutive threads copy consecutive units.
#pragma once

#include <absl/status/status.h>
#include <xjit/core/detail/host_device.h>
#include <xjit/gather/cuda/dispatch.h>
#include <xjit/gather/cuda/divisor.h>
#include <xjit/gather/cuda/portable.h>
#include <xjit/gather/cuda/problem.h>
#include <xjit/gather/cuda/queue.h>
#include <xjit/gather/device.h>

#include <cstdint>

namespace xjit::detail::cuda {

template <class Unit>
class StridedKernel {
 public:
  static constexpr int kThreads = 256;

  /// The strides are in bytes.
  StridedKernel(const Problem& problem, GatherStrides params, GatherStrides out)
      : problem_(problem),
        params_(params),
        out_(out),
        width_(problem.sizes.slice / sizeof(Unit)),
        picks_(problem.sizes.picks),
        outer_(problem.sizes.outer),
        units_(problem.output_bytes() / sizeof(Unit)) {}

  Geometry geometry() const { return {detail::CeilDiv<std::int64_t>(units_, kThreads), kThreads}; }

  XJIT_HOST_DEVICE void Run(Thread thread) const {
    const std::uint64_t target = std::uint64_t{thread.block} * kThreads + thread.lane;
    if (target >= units_) return;
    const auto [slice, column] = width_.Divide(target);
    const auto [plane, pick] = picks_.Divide(slice);
    const std::uint64_t row = problem_.indices.Row(outer_.Divide(plane).quotient * picks_.value() + pick);
    const Unit unit =
        row == Indices::kNoRow<std::uint64_t>
            ? problem_.fill.template At<Unit>(target)
            : cuda::Load(reinterpret_cast<const Unit*>(problem_.params + plane * params_.plane + row * params_.slice) +
                         column);
    cuda::Store(reinterpret_cast<Unit*>(problem_.out + plane * out_.plane + pick * out_.slice) + column, unit);
  }

 private:
  Problem problem_;
  GatherStrides params_;
  GatherStrides out_;
  Divisor<std::uint64_t> width_;
  Divisor<std::uint64_t> picks_;
  Divisor<std::uint64_t> outer_;
  std::uint64_t units_;
};

template <Queue Q, class T, class Index>
absl::Status EnqueueStridedGather(Q& queue, const StridedGatherTask<T, Index>& task, GatherErrorSlot* slot) {
  return cuda::WithProblem(queue, task, slot, [&](const Problem& problem) {
    constexpr std::int64_t kSize = sizeof(T);
    const GatherStrides params{task.params_strides.plane * kSize, task.params_strides.slice * kSize};
    const GatherStrides out{task.out_strides.plane * kSize, task.out_strides.slice * kSize};
    cuda::WithUnit(cuda::WidestUnit(problem, params.plane | params.slice | out.plane | out.slice),
                   [&]<class Unit>(Unit) { queue.Launch(StridedKernel<Unit>(problem, params, out)); });
  });
}

}  // namespace xjit::detail::cuda
