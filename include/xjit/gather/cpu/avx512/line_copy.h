// The kernel for slices of one to a few dozen cache lines, which go from params to the output through one AVX-512
// register. It needs VBMI.
#pragma once

#include <xjit/gather/cpu/avx512/line_writer.h>
#include <xjit/gather/cpu/copy.h>
#include <xjit/gather/cpu/machine.h>
#include <xjit/gather/cpu/pipeline.h>

#include <cstddef>
#include <cstdint>

#ifdef XJIT_X86

namespace xjit::detail::cpu {

inline bool SuitsLineCopy(const Table& table, Isa isa) {
  return isa == Isa::kVbmi && table.sizes.slice >= std::int64_t{kLineBytes} && table.sizes.slice <= kMaxLinesBytes;
}

/// Gathers the output slices [begin, end). Returns false at a bad index.
[[gnu::flatten]] XJIT_VBMI inline bool LineCopy(const Job& job, std::int64_t begin, std::int64_t end) {
  const std::int64_t width = job.table.sizes.slice;
  const std::int64_t ahead = kPrefetchBytes / width;
  SourceWindow window(job, begin, end, SourceWindow::kMaxBlock, ahead);
  LineWriter writer(job.out + begin * width, job.stream != nullptr);
  while (window.Next()) {
    for (std::int64_t i = 0, count = window.count(); i < count; ++i) {
      cpu::Prefetch(window.sources()[i + ahead]);
      LineMoves::PrefetchRest(window.sources()[i + ahead], width);
      writer.Append(window.sources()[i], width);
    }
  }
  return window.ok();
}

}  // namespace xjit::detail::cpu

#endif  // XJIT_X86
