// Chooses the kernels for a gather of trivially copyable elements, and shares the work out.
#pragma once

#include <absl/status/status.h>
#include <xjit/gather/cpu/avx512/hardware_gather.h>
#include <xjit/gather/cpu/avx512/line_copy.h>
#include <xjit/gather/cpu/avx512/shuffle.h>
#include <xjit/gather/cpu/direct.h>
#include <xjit/gather/cpu/locate.h>
#include <xjit/gather/cpu/machine.h>
#include <xjit/gather/cpu/pipeline.h>
#include <xjit/gather/cpu/short_axis.h>
#include <xjit/gather/cpu/threads.h>
#include <xjit/gather/cpu/wide.h>
#include <xjit/gather/cpu/writer.h>
#include <xjit/gather/device.h>
#include <xjit/gather/plan.h>

#include <cstddef>
#include <cstdint>

namespace xjit::detail::cpu {

/// Returns false at a bad index.
template <class Index>
bool RunJob(Job job, const Threads& threads, const Machine& machine) {
  const GatherSizes& sizes = job.table.sizes;
  const std::int64_t output_bytes = sizes.output_slices() * sizes.slice;
  job.stream = cpu::ChooseStream(output_bytes, machine);
  job.direct = cpu::ChooseDirect<Index>(job.table);

  // A slice from a table that outgrows the cache costs at least a line from memory.
  const bool distant = static_cast<std::size_t>(sizes.planes() * job.table.plane_bytes()) > machine.cache_bytes;
  const int workers = threads.WorkersFor(output_bytes + (distant ? 64.0 : 8.0) * sizes.output_slices());
  const auto share = [&](std::int64_t size, bool (*kernel)(const Job&, std::int64_t, std::int64_t)) {
    return threads.Share(size, workers, /*pieces_per_worker=*/16,
                         [&](std::int64_t begin, std::int64_t end) { return kernel(job, begin, end); });
  };
  if (sizes.slice > kMaxLinesBytes) return share(output_bytes, GatherWide);

  std::byte filled_slice[kMaxLinesBytes];
  if (job.table.rule.out_of_range == OutOfRange::kFill) cpu::RepeatPattern(filled_slice, sizes.slice, job.fill, 0);
  job.table.missing = filled_slice;
#ifdef XJIT_X86
  if (Shuffle::Suits(job.table, machine.isa)) {
    return share(sizes.planes(), machine.isa == Isa::kVbmi ? GatherShuffled<&Shuffle::ApplyToBytes>
                                                           : GatherShuffled<&Shuffle::ApplyToPairs>);
  }
  if (cpu::SuitsHardwareGather(job, machine)) return share(sizes.output_slices(), HardwareGather<Index>);
  if (cpu::SuitsLineCopy(job.table, machine.isa)) return share(sizes.output_slices(), LineCopy);
#endif
  if (ShortAxis::Suits(job.table, machine.isa)) return share(sizes.planes(), GatherShortAxis);
  if (job.direct != nullptr) return share(sizes.output_slices(), GatherDirect);
  // GatherNarrow streams through a buffer, which costs more than it saves from two lines on.
  const bool wide = sizes.slice >= (job.stream != nullptr ? 128 : 512);
  return wide ? share(output_bytes, GatherWide) : share(sizes.output_slices(), GatherNarrow);
}

/// `sizes.slice` and `plane_stride` are the bytes from one slice of params to the next, and from one plane to the next.
template <class T, class Index>
Job MakeJob(const GatherTask<T, Index>& task, const GatherSizes& sizes, std::int64_t plane_stride,
            const Machine& machine) {
  return {
      .table = {sizes, task.rule, reinterpret_cast<const std::byte*>(task.params.data()), task.indices.data(), nullptr,
                plane_stride},
      .out = reinterpret_cast<std::byte*>(task.out.data()),
      .fill = {reinterpret_cast<const std::byte*>(task.fill.data()), task.fill.size() * sizeof(T)},
      .isa = machine.isa,
      .locate = cpu::ChooseLocate<Index>(sizes, machine.isa),
      .direct = nullptr,
      .stream = nullptr,
  };
}

template <class T, class Index>
absl::Status GatherByBytes(const GatherTask<T, Index>& task, const Threads& threads, const Machine& machine) {
  if (task.out.empty()) return absl::OkStatus();
  GatherSizes sizes = task.sizes;
  sizes.slice *= sizeof(T);
  const Job job = cpu::MakeJob(task, sizes, sizes.rows * sizes.slice, machine);
  // Workers only say that they met a bad index. Looking for it again, in order, names the same one on every run.
  return cpu::RunJob<Index>(job, threads, machine) ? absl::OkStatus() : detail::FirstIndexError(task);
}

}  // namespace xjit::detail::cpu
