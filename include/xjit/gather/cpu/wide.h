// The kernel for slices of several cache lines, which go straight from params to the output, one after another.
#pragma once

#include <xjit/gather/cpu/copy.h>
#include <xjit/gather/cpu/machine.h>
#include <xjit/gather/cpu/pipeline.h>
#include <xjit/gather/simd/bytes.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace xjit::detail::cpu {

/// A CopyFunction. Prefetching the start of a slice is enough: the hardware prefetcher does the rest.
inline void CopyWide(std::byte* to, const std::byte* const* sources, std::int64_t count, std::size_t width,
                     std::int64_t ahead) {
  const std::size_t start = std::min<std::size_t>(width, 1024);
  for (std::int64_t i = 0; i < count; ++i) {
    for (std::size_t at = 0; at < start; at += kLineBytes) cpu::PrefetchAt(sources[i + ahead], at);
    std::memcpy(to + i * width, sources[i], width);
  }
}

/// A CopyFunction that writes past the cache, and prefetches a line for each that it writes, so that memory reads and
/// writes at once. Requires: `width` is at least a line.
template <simd::Streams Tag>
void StreamWide(std::byte* out, const std::byte* const* sources, std::int64_t count, std::size_t width,
                std::int64_t ahead) {
  simd::Compiled<Tag>::Run([=](Tag) {
    // Far ahead in a long slice, a line would leave the cache again before its turn.
    const std::size_t reach = width <= 4 * kPrefetchBytes ? width : 0;
    std::size_t at = -reinterpret_cast<std::uintptr_t>(out) % kLineBytes;
    std::memcpy(out, sources[0], at);
    std::byte* to = out + at;
    for (std::int64_t i = 0;; ++i) {
      const std::byte* const from = sources[i];
      const std::byte* const next = sources[i + ahead];
      cpu::PrefetchAt(next, 0);
      for (; at + kLineBytes <= width; at += kLineBytes, to += kLineBytes) {
        if (at < reach) cpu::PrefetchAt(next, at + kLineBytes - 1);
        simd::Lines<Tag>::Stream(to, from + at);
      }
      cpu::PrefetchAt(next, width - 1);
      const std::size_t rest = width - at;
      if (i + 1 == count) {
        std::memcpy(to, from + at, rest);
        return;
      }
      at = 0;
      if (rest == 0) continue;
      // This line holds the end of one slice and the start of the next.
      std::byte joint[2 * kLineBytes];
      std::memcpy(joint, from + width - kLineBytes, kLineBytes);
      std::memcpy(joint + kLineBytes, sources[i + 1], kLineBytes);
      simd::Lines<Tag>::Stream(to, joint + kLineBytes - rest);
      to += kLineBytes;
      at = kLineBytes - rest;
    }
  });
  simd::Lines<Tag>::Fence();
}

inline CopyFunction ChooseWideCopy([[maybe_unused]] const Job& job, [[maybe_unused]] std::size_t width) {
#ifdef XJIT_X86
  if (job.stream != nullptr && width >= kLineBytes) return StreamWide<simd::Avx2>;
#endif
  return CopyWide;
}

/// Gathers the output bytes [begin, end), which may cut through slices. Returns false at a bad index.
inline bool GatherWide(const Job& job, std::int64_t begin, std::int64_t end) {
  const std::int64_t width = job.table.sizes.slice;
  SourceWindow window(job, begin / width, detail::CeilDiv(end, width), SourceWindow::kMaxBlock,
                      cpu::SlicesAhead(width));
  while (window.Next()) {
    const std::byte* const* const last = window.sources() + window.count();
    for (const std::byte* const* source = window.sources(); source != last;) {
      const std::int64_t skipped = begin % width;
      const std::int64_t bytes = std::min(width - skipped, end - begin);
      std::int64_t count = 1;
      if (*source == nullptr) {
        cpu::RepeatPattern(job.out + begin, bytes, job.fill, skipped);
      } else if (bytes < width) {
        const std::byte* const part = *source + skipped;
        cpu::ChooseWideCopy(job, bytes)(job.out + begin, &part, 1, bytes, 0);
      } else {
        while (source + count != last && source[count] != nullptr && (count + 1) * width <= end - begin) ++count;
        cpu::ChooseWideCopy(job, width)(job.out + begin, source, count, width, window.ahead());
      }
      source += count;
      begin += count * bytes;
    }
  }
  return window.ok();
}

}  // namespace xjit::detail::cpu
