// The host's side of pooling on CUDA: the checks, the scratch and the launches.
#pragma once

#include <absl/status/status.h>
#include <absl/types/span.h>
#include <xjit/gather/cuda/error_reporting.h>
#include <xjit/gather/cuda/queue.h>
#include <xjit/gather/detail/scratch.h>
#include <xjit/lookup/cuda/pool_kernel.h>
#include <xjit/lookup/detail/bind.h>
#include <xjit/lookup/detail/task.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace xjit::detail::lookup {

/// Room for a sum of each tile, whatever the table's format. It is a multiple of any alignment that they need.
inline std::size_t TileSumBytes(const Task& task) {
  return lookup::TilesOf(task) * TableGrid(task, Format::kFloat).packs * kPartialBytes;
}

/// With as much scratch as this, long bags are spread over the whole device.
inline std::size_t PoolScratchBytes(const Task& task) {
  ScratchCutter cutter(nullptr);
  cutter.Take<std::byte>(lookup::TileSumBytes(task));
  return lookup::TilesOf(task) == 0 ? 0 : cutter.used();
}

template <cuda::Queue Q>
absl::Status StatusOf(Q& queue) {
  const absl::Status status = queue.status();
  return status.ok() ? status : detail::OfLookup(status);
}

/// Checks that the device can reach a task's inputs and `others`, and that there is a slot if the task can fail.
template <cuda::Queue Q>
absl::Status CheckCudaTask(Q& queue, const Task& task, GatherErrorSlot* slot, absl::Span<const BufferExtent> others) {
  if (std::max(task.index_count, task.bags + 1) >= cuda::Reporter::kPositionLimit) {
    return detail::RefuseLookup(GatherError::kBadShape, {"there are ", task.index_count, " indices in ", task.bags,
                                                         " bags, want fewer than 2^35 of each on CUDA"});
  }
  if (slot == nullptr && task.has_offsets()) {
    return detail::RefuseLookup(
        GatherError::kMissingErrorSlot,
        {"there is nowhere to report a bad offset: give xjit::Cuda a GatherErrorSlot in device memory"});
  }
  const auto [table, indices, offsets, weights] = lookup::InputsOf(task);
  const absl::Status status = cuda::CheckMemory(queue, slot, task.rule, {table, indices, offsets, weights});
  return status.ok() && !others.empty() ? cuda::CheckMemory(queue, slot, task.rule, others) : status;
}

/// `tile_sums` has TileSumBytes for each task, or is null.
template <Formats kFormats, int kCapacity, cuda::Queue Q>
void LaunchPool(Q& queue, const Batch& batch, const cuda::Reporter& reporter, std::byte* tile_sums,
                const std::int64_t* live_bags = nullptr) {
  std::int64_t column = 0;
  for (std::int64_t first = 0; first < batch.count; first += kCapacity) {
    PoolKernel<kFormats, kCapacity> kernel{};
    const auto count = static_cast<int>(std::min<std::int64_t>(kCapacity, batch.count - first));
    kernel.launch = {batch.out, reporter, batch.Label(first), live_bags, 0, count, false};
    for (int k = 0; k < count; ++k) {
      const Task& task = batch.task(first + k);
      kernel.entries[k] = {task, task.bags == 0 ? 0 : column, kernel.launch.blocks, tile_sums};
      kernel.launch.blocks += TableGrid(task, task.table.format).blocks(task);
      column += task.width;
      if (tile_sums != nullptr) tile_sums += lookup::TileSumBytes(task);
    }
    queue.Launch(kernel);

    kernel.launch.adds_tiles = true;
    kernel.launch.blocks = 0;
    for (int k = 0; k < count; ++k) {
      kernel.entries[k].first_block = kernel.launch.blocks;
      kernel.launch.blocks += lookup::TilesOf(kernel.entries[k].task);
    }
    if (tile_sums != nullptr && kernel.launch.blocks != 0) queue.Launch(kernel);
  }
}

/// How many tables fit in a kernel's arguments.
constexpr int TablesIn(std::size_t bytes) {
  return static_cast<int>((bytes - sizeof(PoolLaunch)) / sizeof(TableEntry));
}

template <Formats kFormats, cuda::Queue Q>
absl::Status EnqueuePool(Q& queue, const Batch& batch, GatherErrorSlot* slot, absl::Span<std::byte> scratch) {
  if (batch.count > cuda::Reporter::kTableLimit) {
    return detail::RefuseLookup(GatherError::kBadShape, {"there are ", batch.count, " tables, want at most ",
                                                         cuda::Reporter::kTableLimit, " on CUDA"});
  }
  std::size_t wanted = 0;
  std::int64_t width = 0;
  for (std::int64_t k = 0; k < batch.count; ++k) {
    wanted += lookup::PoolScratchBytes(batch.task(k));
    width += batch.task(k).width;
  }
  if (scratch.data() == nullptr || scratch.size() < wanted) wanted = 0;
  const BufferExtent used = detail::ExtentOf("scratch", scratch.subspan(0, wanted));
  for (std::int64_t k = 0; k < batch.count; ++k) {
    const Task& task = batch.task(k);
    const BufferExtent out = lookup::ExtentOfRows("out", batch.out, task.bags, width);
    absl::Status status =
        k == 0 ? lookup::CheckCudaTask(queue, task, slot, {out, used}) : lookup::CheckCudaTask(queue, task, slot, {});
    status.Update(lookup::CheckApartFromAll(used, lookup::InputsOf(task)));
    status.Update(detail::CheckApart(used, out));
    if (!status.ok()) return detail::OfLookup(status, batch.Label(k));
  }

  const cuda::Reporter reporter(slot);
  std::byte* const tile_sums = wanted == 0 ? nullptr : ScratchCutter(scratch.data()).Take<std::byte>(0);
  // A launch copies all of its arguments, so the large ones are only for calls that need them.
  constexpr int kFew = TablesIn(4096), kMany = TablesIn(Q::kMaxKernelBytes);
  if constexpr (kFormats != kAllFormats) {
    lookup::LaunchPool<kFormats, 1>(queue, batch, reporter, tile_sums);
  } else if (batch.count <= kFew) {
    lookup::LaunchPool<kFormats, kFew>(queue, batch, reporter, tile_sums);
  } else {
    lookup::LaunchPool<kFormats, kMany>(queue, batch, reporter, tile_sums);
  }
  return lookup::StatusOf(queue);
}

}  // namespace xjit::detail::lookup
