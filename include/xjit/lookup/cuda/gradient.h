// The scratch memory of a lookup's gradients on CUDA, and their sequences of launches.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <xjit/core/detail/host_device.h>
#include <xjit/gather/cuda/queue.h>
#include <xjit/gather/detail/scratch.h>
#include <xjit/lookup/cuda/gradient_kernels.h>
#include <xjit/lookup/cuda/pool.h>
#include <xjit/lookup/detail/bind.h>
#include <xjit/lookup/detail/pooling.h>
#include <xjit/lookup/detail/task.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

namespace xjit::detail::lookup {

template <class Key>
struct CudaScratch {
  template <cuda::Queue Q>
  CudaScratch(Q& queue, const Task& task, std::byte* memory) {
    ScratchCutter cutter(memory);
    const std::int64_t count = task.index_count;
    routed = cutter.Take<float>(lookup::TermCount(task));
    divisors = cutter.Take<float>(task.bags);
    sort = {{cutter.Take<Key>(count), cutter.Take<Key>(count)},
            {cutter.Take<Key>(count), cutter.Take<Key>(count)},
            count,
            std::max<int>(1, std::bit_width(static_cast<std::uint64_t>(task.rule.rows)))};
    sort_space_bytes = count == 0 ? 0 : queue.SortSpace(sort);
    sort_space = cutter.Take<std::byte>(sort_space_bytes);
    block_counts = cutter.Take<std::uint32_t>(RunKernel<Key>::kMaxBlocks);
    transposed = Transposed::From(cutter, task);
    tile_sums = cutter.Take<std::byte>(lookup::TileSumBytes(transposed.AsTask({task, {}, {}}, routed, 0, count)));
    bytes = cutter.used();
  }

  float* routed;
  float* divisors;
  cuda::SortBuffers<Key> sort = {};
  std::size_t sort_space_bytes;
  std::byte* sort_space;
  std::uint32_t* block_counts;
  Transposed transposed = {};
  std::byte* tile_sums;
  std::size_t bytes;
};

/// Calls `use` with a zero of the narrowest type that can count the table's rows.
template <cuda::Queue Q, class Use>
auto WithKey(Q& queue, const Task& task, const Use& use) {
  return task.rule.rows <= queue.limits().max_narrow_count ? use(std::uint32_t{0}) : use(std::uint64_t{0});
}

template <cuda::Queue Q>
absl::StatusOr<std::size_t> CudaScratchBytes(Q& queue, const Task& task) {
  const std::size_t bytes =
      lookup::WithKey(queue, task, [&]<class Key>(Key) { return CudaScratch<Key>(queue, task, nullptr).bytes; });
  if (absl::Status status = lookup::StatusOf(queue); !status.ok()) return status;
  return bytes;
}

template <cuda::Queue Q>
void LaunchBagKernel(Q& queue, const Task& task, const cuda::Reporter& reporter, float* divisors, float* dots) {
  if (!task.has_offsets() && !lookup::Divides(task.pooling)) return;
  const std::uint64_t usual_length = lookup::Divides(task.pooling) ? task.index_count / (task.bags + 1) : 0;
  const auto team = static_cast<int>(std::min<std::uint64_t>(std::bit_ceil(usual_length), kBlockThreads));
  queue.Launch(BagKernel{task, reporter, team, divisors, dots});
}

template <cuda::Queue Q>
void LaunchRouteKernel(Q& queue, const Backward& backward, float* terms) {
  const Task& task = backward.lookup;
  if (lookup::TermCount(task) != 0 && task.bags != 0) queue.Launch(RouteKernel{task, backward.upstream, terms});
}

template <class Key, cuda::Queue Q>
void LaunchSparseGradient(Q& queue, const Backward& backward, const SparseOutput& gradient,
                          const cuda::Reporter& reporter) {
  const Task& task = backward.lookup;
  const std::int64_t count = task.index_count;
  CudaScratch<Key> scratch(queue, task, backward.scratch.data());
  lookup::LaunchBagKernel(queue, task, reporter, scratch.divisors, nullptr);
  if (count == 0) return queue.Zero(gradient.count, sizeof *gradient.count);
  lookup::LaunchRouteKernel(queue, backward, scratch.routed);
  queue.Launch(RowKeyKernel<Key>{task, reporter, scratch.sort.keys[0], scratch.sort.values[0]});
  queue.Sort(scratch.sort, scratch.sort_space, scratch.sort_space_bytes);
  queue.Launch(TermKernel<Key>{task, scratch.sort.values[0], scratch.divisors, scratch.transposed});

  const std::int64_t stretch =
      std::max<std::int64_t>(8, detail::CeilDiv(count + 1, RunKernel<Key>::kMaxBlocks * kBlockThreads));
  for (const bool writes : {false, true}) {
    queue.Launch(RunKernel<Key>{scratch.sort.keys[0], count, stretch, static_cast<Key>(task.rule.rows),
                                scratch.block_counts, scratch.transposed.offsets, gradient, writes});
  }
  const Task sums = scratch.transposed.AsTask(backward, scratch.routed, lookup::MaxGradientRows(task), count);
  const OnlyTask only{sums};
  lookup::LaunchPool<kFloatFormats, 1>(queue, {only, 1, false, gradient.sums}, cuda::Reporter(), scratch.tile_sums,
                                       gradient.count);
}

template <cuda::Queue Q>
absl::Status EnqueueSparseGradient(Q& queue, const Backward& backward, const SparseOutput& gradient,
                                   GatherErrorSlot* slot) {
  const Task& task = backward.lookup;
  const auto [rows, sums, count] = lookup::ExtentsOf(gradient, task);
  const absl::Status status = lookup::CheckCudaTask(
      queue, task, slot,
      {lookup::UpstreamExtent(backward), detail::ExtentOf("scratch", backward.scratch), rows, sums, count});
  if (!status.ok()) return detail::OfLookup(status);
  lookup::WithKey(queue, task, [&]<class Key>(Key) {
    lookup::LaunchSparseGradient<Key>(queue, backward, gradient, cuda::Reporter(slot));
  });
  return lookup::StatusOf(queue);
}

template <Format kFormat, cuda::Queue Q>
absl::Status EnqueueWeightsGradient(Q& queue, const Backward& backward, float* gradient, GatherErrorSlot* slot) {
  const Task& task = backward.lookup;
  const absl::Status status =
      lookup::CheckCudaTask(queue, task, slot,
                            {lookup::UpstreamExtent(backward), detail::ExtentOf("scratch", backward.scratch),
                             lookup::ExtentAt("gradient", gradient, task.index_count * sizeof(float))});
  if (!status.ok()) return detail::OfLookup(status);
  const cuda::Reporter reporter(slot);
  float* const routed = ScratchCutter(backward.scratch.data()).Take<float>(lookup::TermCount(task));
  lookup::LaunchRouteKernel(queue, backward, routed);
  if (task.index_count != 0)
    queue.Launch(DotsKernel<kFormat>{task, reporter, lookup::SourceRows(backward, routed), gradient});
  lookup::LaunchBagKernel(queue, task, reporter, nullptr, gradient);
  return lookup::StatusOf(queue);
}

}  // namespace xjit::detail::lookup
