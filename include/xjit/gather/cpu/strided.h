// The kernel for params or an output whose slices are not adjacent.
#pragma once

#include <absl/status/status.h>
#include <xjit/gather/cpu/copy.h>
#include <xjit/gather/cpu/dispatch.h>
#include <xjit/gather/cpu/machine.h>
#include <xjit/gather/cpu/pipeline.h>
#include <xjit/gather/cpu/threads.h>
#include <xjit/gather/device.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace xjit::detail::cpu {

/// Gathers the output slices [begin, end), of `width` bytes. Returns false at a bad index.
inline bool GatherStrided(const Job& job, std::int64_t width, GatherStrides out, std::int64_t begin, std::int64_t end) {
  const std::int64_t picks = job.table.sizes.picks;
  const std::int64_t prefetched = std::min<std::int64_t>(width, 1024);
  const std::int64_t ahead = cpu::SlicesAhead(prefetched);
  SourceWindow window(job, begin, end, SourceWindow::kMaxBlock, ahead);
  std::int64_t plane = begin / picks;
  std::int64_t pick = begin % picks;
  while (window.Next()) {
    for (std::int64_t i = 0; i < window.count(); ++i) {
      const std::byte* const next = window.sources()[i + ahead];
      for (std::int64_t at = 0; at < prefetched; at += kLineBytes) cpu::PrefetchAt(next, at);
      cpu::PrefetchAt(next, prefetched - 1);
      std::byte* const to = job.out + plane * out.plane + pick * out.slice;
      if (const std::byte* const source = window.sources()[i]) {
        std::memcpy(to, source, width);
      } else {
        cpu::RepeatPattern(to, width, job.fill, 0);
      }
      if (++pick == picks) pick = 0, ++plane;
    }
  }
  return window.ok();
}

template <class T, class Index>
absl::Status GatherStridedBytes(const StridedGatherTask<T, Index>& task, const Threads& threads,
                                const Machine& machine) {
  if (task.out.empty()) return absl::OkStatus();
  constexpr std::int64_t kSize = sizeof(T);
  // To find a slice, the gap after it may as well be part of it.
  GatherSizes spacing = task.sizes;
  spacing.slice = task.params_strides.slice * kSize;
  const Job job = cpu::MakeJob(task, spacing, task.params_strides.plane * kSize, machine);
  const std::int64_t width = task.sizes.slice * kSize;
  const GatherStrides out{task.out_strides.plane * kSize, task.out_strides.slice * kSize};
  const std::int64_t slices = task.sizes.output_slices();
  const bool ok = threads.Share(
      slices, threads.WorkersFor((width + 64.0) * slices), /*pieces_per_worker=*/16,
      [&](std::int64_t begin, std::int64_t end) { return cpu::GatherStrided(job, width, out, begin, end); });
  return ok ? absl::OkStatus() : detail::FirstIndexError(task);
}

}  // namespace xjit::detail::cpu
