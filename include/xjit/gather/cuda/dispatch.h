// Checks a gather, picks the widths of its copies and offsets, and enqueues the kernel that tuning.h chooses.
#pragma once

#include <absl/status/status.h>
#include <xjit/core/detail/host_device.h>
#include <xjit/gather/cuda/direct.h>
#include <xjit/gather/cuda/error_reporting.h>
#include <xjit/gather/cuda/problem.h>
#include <xjit/gather/cuda/queue.h>
#include <xjit/gather/cuda/realign.h>
#include <xjit/gather/cuda/staged.h>
#include <xjit/gather/cuda/tuning.h>
#include <xjit/gather/device.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace xjit::detail::cuda {

template <class Unit, class Offset, Queue Q>
void LaunchInUnits(Q& queue, const Problem& problem) {
  const Limits& limits = queue.limits();
  if constexpr (sizeof(Unit) == sizeof(Bytes16)) {
    if (const auto strip = cuda::ChooseStrip(problem, limits))
      return queue.Launch(StripKernel<Offset, 2>(problem, *strip));
    queue.Launch(DirectKernel<Unit, Offset, 2>(problem));
  } else {
    if (const auto tiling = cuda::TileForColumns(problem, limits, sizeof(Unit))) {
      return queue.Launch(ColumnKernel<Unit, Offset>(problem, *tiling));
    }
    if (const auto tiling = cuda::TileForStaging(problem, limits)) {
      return queue.Launch(StagedKernel<Unit, Offset, 8>(problem, *tiling));
    }
    queue.Launch(DirectKernel<Unit, Offset, 4>(problem));
  }
}

/// The widest copy that suits both buffers, the slices, and any other `offsets`, which are ORed together.
inline std::int64_t WidestUnit(const Problem& problem, std::int64_t offsets = 0) {
  const std::uintptr_t bits = reinterpret_cast<std::uintptr_t>(problem.params) |
                              reinterpret_cast<std::uintptr_t>(problem.out) | problem.sizes.slice | offsets |
                              sizeof(Bytes16);
  return static_cast<std::int64_t>(bits & ~(bits - 1));
}

/// Calls `use` with a value of the type that has `bytes`.
template <class Use>
void WithUnit(std::int64_t bytes, Use use) {
  if (bytes == 16) return use(Bytes16{});
  if (bytes == 8) return use(std::uint64_t{});
  if (bytes == 4) return use(std::uint32_t{});
  if (bytes == 2) return use(std::uint16_t{});
  use(std::uint8_t{});
}

template <class Offset, Queue Q>
void LaunchWithOffsets(Q& queue, const Problem& problem, std::int64_t unit, bool realigns) {
  if (realigns) return queue.Launch(RealignKernel<Offset>(problem));
  cuda::WithUnit(unit, [&]<class Unit>(Unit) { cuda::LaunchInUnits<Unit, Offset>(queue, problem); });
}

template <Queue Q>
void LaunchGather(Q& queue, const Problem& problem) {
  const GatherSizes& sizes = problem.sizes;
  const std::int64_t unit = cuda::WidestUnit(problem);
  const bool realigns = unit < 4 && sizes.slice >= 16;
  // The realigning kernel counts bytes, and strips may pad the count of units by up to half.
  const std::int64_t count =
      std::max(problem.params_bytes(), problem.output_bytes()) / (realigns ? 1 : std::min<std::int64_t>(unit, 8));
  if (count <= queue.limits().max_narrow_count) {
    cuda::LaunchWithOffsets<std::uint32_t>(queue, problem, unit, realigns);
  } else {
    cuda::LaunchWithOffsets<std::uint64_t>(queue, problem, unit, realigns);
  }
}

/// Checks a task, and calls `launch` with it as a Problem unless there is nothing to do.
template <Queue Q, class T, class Index, class Launch>
absl::Status WithProblem(Q& queue, const GatherTask<T, Index>& task, GatherErrorSlot* slot, Launch launch) {
  absl::Status status =
      cuda::CheckMemory(queue, slot, task.rule,
                        {detail::ExtentOf("params", task.params), detail::ExtentOf("indices", task.indices),
                         detail::ExtentOf("out", task.out)});
  if (!status.ok()) return status;
  if (task.out.empty()) return queue.status();
  const std::size_t fill_bytes = task.rule.out_of_range == OutOfRange::kFill ? task.fill.size() * sizeof(T) : 0;
  const auto fill = FillPattern::Of({reinterpret_cast<const std::byte*>(task.fill.data()), fill_bytes});
  if (!fill) {
    return detail::Refuse(GatherError::kElementType,
                          {"the fill value has ", static_cast<std::int64_t>(fill_bytes), " bytes, want at most ",
                           std::int64_t{FillPattern::kMaxPeriod}, " on CUDA, or a repetition of so many"});
  }
  Problem problem{task.sizes, reinterpret_cast<const std::byte*>(task.params.data()),
                  reinterpret_cast<std::byte*>(task.out.data()), Indices::Of(task, slot), *fill};
  problem.sizes.slice *= sizeof(T);
  launch(problem);
  return queue.status();
}

template <Queue Q, class T, class Index>
absl::Status EnqueueGather(Q& queue, const GatherTask<T, Index>& task, GatherErrorSlot* slot) {
  return cuda::WithProblem(queue, task, slot, [&](const Problem& problem) { cuda::LaunchGather(queue, problem); });
}

}  // namespace xjit::detail::cuda
