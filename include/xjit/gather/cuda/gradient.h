// The gradient's scratch memory and its sequence of launches.
#pragma once

#include <absl/status/status.h>
#include <absl/types/span.h>
#include <xjit/core/detail/host_device.h>
#include <xjit/gather/cuda/error_reporting.h>
#include <xjit/gather/cuda/gradient_kernels.h>
#include <xjit/gather/cuda/queue.h>
#include <xjit/gather/detail/buffers.h>
#include <xjit/gather/detail/scratch.h>
#include <xjit/gather/detail/sum.h>
#include <xjit/gather/device.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace xjit::detail::cuda {

/// Cuts the caller's scratch into parts. Given no memory, it only adds up their sizes.
template <class Offset>
struct GradientScratch {
  template <Queue Q>
  GradientScratch(Q& queue, const GatherSizes& sizes, std::size_t sum_bytes, std::byte* memory) {
    ScratchCutter cutter(memory);
    sort.count = sizes.batches * sizes.picks;
    sort.key_bits = std::bit_width(static_cast<std::uint64_t>(sizes.batches * sizes.rows));
    std::int64_t entries = sort.count;
    for (int k = 0; k < 2; ++k) {
      sort.keys[k] = cutter.Take<Offset>(sort.count);
      sort.values[k] = cutter.Take<Offset>(sort.count);
      entries = cuda::EntriesLeft(entries);
      partial_sums[k] = cutter.Take<std::byte>(entries * sizes.outer * sizes.slice * sum_bytes);
    }
    sort_space_bytes = queue.SortSpace(sort);
    sort_space = cutter.Take<std::byte>(sort_space_bytes);
    bytes = cutter.used();
  }

  SortBuffers<Offset> sort = {};
  std::byte* partial_sums[2] = {};  ///< Successive lists alternate between these, as their keys do between sort.keys.
  std::byte* sort_space = nullptr;
  std::size_t sort_space_bytes = 0;
  std::size_t bytes = 0;
};

/// Calls `use` with a zero of the narrowest offset type that can count the gradient's elements.
template <class Use>
auto WithGradientOffset(const GatherSizes& sizes, const Limits& limits, Use use) {
  const bool narrow = sizes.planes() * sizes.slice * std::max(sizes.rows, sizes.picks) <= limits.max_narrow_count;
  return narrow ? use(std::uint32_t{0}) : use(std::uint64_t{0});
}

template <class T, Queue Q>
std::size_t GradientScratchBytes(Q& queue, const GatherSizes& sizes) {
  if (sizes.output_slices() == 0 || sizes.rows == 0) return 0;
  return cuda::WithGradientOffset(sizes, queue.limits(), [&]<class Offset>(Offset) {
    return GradientScratch<Offset>(queue, sizes, sizeof(Sum<T>), nullptr).bytes;
  });
}

template <class T, int kLanes, class Offset, Queue Q>
void SumRuns(Q& queue, const GatherSizes& sizes, const T* upstream, T* gradient, GradientScratch<Offset>& scratch) {
  using First = SumKernel<T, kLanes, Offset, true>;
  using Later = SumKernel<T, kLanes, Offset, false>;
  const GradientLayout<Offset> layout(sizes, kLanes);
  auto* const result = reinterpret_cast<Pack<T, kLanes>*>(gradient);
  auto* written = reinterpret_cast<typename First::Sums*>(scratch.partial_sums[0]);
  auto* spare = reinterpret_cast<typename First::Sums*>(scratch.partial_sums[1]);
  auto& keys = scratch.sort.keys;
  const auto next_keys = [&](Offset entries) { return cuda::EntriesLeft(entries) == 0 ? nullptr : keys[1]; };

  auto entries = static_cast<Offset>(scratch.sort.count);
  queue.Launch(First{layout, entries, keys[0], scratch.sort.values[0],
                     reinterpret_cast<const Pack<T, kLanes>*>(upstream), result, next_keys(entries), written});
  while ((entries = cuda::EntriesLeft(entries)) != 0) {
    std::swap(keys[0], keys[1]);
    queue.Launch(Later{layout, entries, keys[0], nullptr, written, result, next_keys(entries), spare});
    std::swap(written, spare);
  }
}

template <class Offset, class T, Queue Q>
void LaunchGradient(Q& queue, const GatherSizes& sizes, const T* upstream, const Indices& indices, T* gradient,
                    std::byte* memory) {
  GradientScratch<Offset> scratch(queue, sizes, sizeof(Sum<T>), memory);
  const KeyKernel<Offset> make_keys{indices,
                                    Divisor<Offset>(sizes.picks),
                                    static_cast<Offset>(scratch.sort.count),
                                    static_cast<Offset>(sizes.batches * sizes.rows),
                                    scratch.sort.keys[0],
                                    scratch.sort.values[0]};
  queue.Launch(make_keys);
  queue.Sort(scratch.sort, scratch.sort_space, scratch.sort_space_bytes);

  if constexpr (sizeof(Bytes16) % sizeof(T) == 0) {
    const std::uintptr_t bits = reinterpret_cast<std::uintptr_t>(upstream) |
                                reinterpret_cast<std::uintptr_t>(gradient) | sizes.slice * sizeof(T);
    if (bits % sizeof(Bytes16) == 0) {
      return cuda::SumRuns<T, sizeof(Bytes16) / sizeof(T)>(queue, sizes, upstream, gradient, scratch);
    }
  }
  cuda::SumRuns<T, 1>(queue, sizes, upstream, gradient, scratch);
}

/// Reads the first index, which reports it if it is bad.
struct FirstIndexKernel {
  static constexpr int kThreads = 1;
  Geometry geometry() const { return {1, kThreads}; }
  XJIT_HOST_DEVICE void Run(Thread) const { indices.Row(std::uint64_t{0}); }

  Indices indices;
};

template <Queue Q, class T, class Index>
absl::Status EnqueueGradient(Q& queue, const GatherGradientTask<T, Index>& task, GatherErrorSlot* slot,
                             absl::Span<std::byte> scratch) {
  using Element = typename Q::template Native<T>;
  const std::size_t needed = cuda::GradientScratchBytes<Element>(queue, task.sizes);
  const BufferExtent upstream = detail::ExtentOf("upstream", task.upstream);
  const BufferExtent index_bytes = detail::ExtentOf("indices", task.indices);
  const BufferExtent gradient = detail::ExtentOf("gradient", task.gradient);
  const BufferExtent used = detail::ExtentOf("scratch", scratch.subspan(0, needed));
  absl::Status status = detail::FirstError({
      cuda::CheckMemory(queue, slot, task.rule, {upstream, index_bytes, gradient, used}),
      queue.status(),
      detail::CheckApart(used, upstream),
      detail::CheckApart(used, index_bytes),
      detail::CheckApart(used, gradient),
  });
  if (!status.ok()) return status;
  if (const std::size_t given = scratch.data() == nullptr ? 0 : scratch.size(); given < needed) {
    return detail::Refuse(GatherError::kBufferSize,
                          {"scratch has ", static_cast<std::int64_t>(given), " bytes, want ",
                           static_cast<std::int64_t>(needed), ": see GatherGradientScratchBytes"});
  }

  if (!task.gradient.empty()) queue.Zero(task.gradient.data(), task.gradient.size() * sizeof(T));
  const Indices indices = Indices::Of(task, slot);
  if (needed != 0) {
    cuda::WithGradientOffset(task.sizes, queue.limits(), [&]<class Offset>(Offset) {
      cuda::LaunchGradient<Offset>(queue, task.sizes, reinterpret_cast<const Element*>(task.upstream.data()), indices,
                                   reinterpret_cast<Element*>(task.gradient.data()), scratch.data());
    });
  } else if (task.rule.out_of_range == OutOfRange::kError && !task.upstream.empty()) {
    queue.Launch(FirstIndexKernel{indices});  // The axis is empty, so every index is bad.
  }
  return queue.status();
}

}  // namespace xjit::detail::cuda
