// The general kernel: locate a block of slices, prefetch, copy, write.
#pragma once

#include <absl/types/span.h>
#include <xjit/gather/cpu/copy.h>
#include <xjit/gather/cpu/locate.h>
#include <xjit/gather/cpu/machine.h>
#include <xjit/gather/cpu/writer.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace xjit::detail::cpu {

/// Copies `picks` slices from each of `planes` planes, starting at `cursor`; they are of one batch, or each of its own.
/// Returns false, with the work unfinished, at an index that is not a row as it stands.
using DirectFunction = bool (*)(const Table&, const Cursor& cursor, std::byte* to, std::int64_t planes,
                                std::int64_t picks);

/// A gather of bytes, with its kernels chosen.
struct Job {
  Table table;
  std::byte* out;
  absl::Span<const std::byte> fill;
  Isa isa;
  LocateFunction locate;
  DirectFunction direct;  ///< Null unless the gather suits it.
  StreamFunction stream;  ///< Null for ordinary stores.
};

/// The widest slice for LineCopy, and for a filled slice on the stack.
inline constexpr std::int64_t kMaxLinesBytes = 2048;

/// A plane up to this size stays in the nearest caches, so prefetching its slices gains nothing.
inline constexpr std::int64_t kNearCacheBytes = 256 << 10;

/// How far prefetches run ahead of the copy: enough lines in flight to cover the latency of memory.
inline constexpr std::int64_t kPrefetchBytes = 8192;

/// How many slices ahead of the copy to prefetch. Those of several lines wait for fewer page walks, and need less lead.
constexpr std::int64_t SlicesAhead(std::int64_t width) {
  constexpr auto kLine = static_cast<std::int64_t>(kLineBytes);
  return width <= kLine ? kPrefetchBytes / kLine : detail::CeilDiv(kPrefetchBytes / 4, width);
}

/// Writes `bytes` of the endless repetition of `pattern`, starting `phase` bytes into it.
inline void RepeatPattern(std::byte* to, std::size_t bytes, absl::Span<const std::byte> pattern, std::size_t phase) {
  const std::size_t period = std::min(bytes, pattern.size());
  for (std::size_t i = 0; i < period; ++i) to[i] = pattern[(phase + i) % pattern.size()];
  for (std::size_t done = period; done < bytes; done *= 2) std::memcpy(to + done, to, std::min(done, bytes - done));
}

/// The addresses of a range of output slices, a block at a time, and of the `ahead` slices after each block.
class SourceWindow {
 public:
  static constexpr std::int64_t kMaxBlock = 256;
  static constexpr std::int64_t kMaxAhead = kPrefetchBytes / kLineBytes;

  SourceWindow(const Job& job, std::int64_t begin, std::int64_t end, std::int64_t block, std::int64_t ahead)
      : job_(job), cursor_(job.table, begin), unlocated_(end - begin), block_(block), ahead_(ahead) {}

  /// Moves to the next block. Returns false at the end, or at a bad index.
  bool Next() {
    located_ -= count_;
    if (count_ != 0) std::copy_n(sources_ + count_, located_, sources_);
    const std::int64_t more = std::min(unlocated_, block_ + ahead_ - located_);
    ok_ = job_.locate(job_.table, cursor_, sources_ + located_, more);
    unlocated_ -= more;
    located_ += more;
    if (!ok_ || located_ == 0) return false;
    count_ = std::min(block_, located_);
    std::fill(sources_ + located_, sources_ + std::max(located_, count_ + ahead_), sources_[located_ - 1]);
    return true;
  }

  const std::byte* const* sources() const { return sources_; }
  std::int64_t count() const { return count_; }
  std::int64_t ahead() const { return ahead_; }
  bool ok() const { return ok_; }

 private:
  alignas(kLineBytes) const std::byte* sources_[kMaxBlock + kMaxAhead];
  const Job& job_;
  Cursor cursor_;
  std::int64_t unlocated_;
  std::int64_t block_;
  std::int64_t ahead_;
  std::int64_t located_ = 0;
  std::int64_t count_ = 0;
  bool ok_ = true;
};

/// Where most lines of each plane will be read, but in no order, this reads the next plane in order meanwhile.
class PlaneSweep {
 public:
  static bool Suits(const Table& table) {
    constexpr std::int64_t kMaxPlaneBytes = 384 << 10;  // Two planes share the second-level cache.
    const GatherSizes& sizes = table.sizes;
    return sizes.planes() > 1 && table.plane_bytes() <= kMaxPlaneBytes &&
           sizes.picks >= table.plane_bytes() / std::max<std::int64_t>(sizes.slice, kLineBytes);
  }

  /// Keeps ahead of the output slices [begin, end).
  PlaneSweep(const Table& table, std::int64_t begin, std::int64_t end)
      : params_(table.params),
        bytes_per_slice_(static_cast<double>(table.plane_bytes()) / table.sizes.picks),
        done_(begin / table.sizes.picks * table.plane_bytes()),
        end_(detail::CeilDiv(end, table.sizes.picks) * table.plane_bytes()),
        due_(begin * bytes_per_slice_ + table.plane_bytes() + kLeadBytes) {}

  void Advance(std::int64_t slices) {
    due_ += slices * bytes_per_slice_;
    const std::int64_t target = std::min(end_, static_cast<std::int64_t>(due_));
    for (; done_ < target; done_ += kLineBytes) __builtin_prefetch(params_ + done_);
  }

 private:
  static constexpr std::int64_t kLeadBytes = 4096;  // A tiny plane alone is not far enough ahead.

  const std::byte* params_;
  double bytes_per_slice_;
  std::int64_t done_;
  std::int64_t end_;
  double due_;
};

/// Gathers the output slices [begin, end). Returns false at a bad index.
inline bool GatherNarrow(const Job& job, std::int64_t begin, std::int64_t end) {
  const Table& table = job.table;
  const std::int64_t width = table.sizes.slice;
  const bool sweeps = PlaneSweep::Suits(table);
  const bool cached = (sweeps || table.sizes.planes() == 1) && table.plane_bytes() <= kNearCacheBytes;
  const std::int64_t ahead = cached ? 0 : cpu::SlicesAhead(width);
  const std::int64_t block = std::min<std::int64_t>(SourceWindow::kMaxBlock, Writer::kRoomBytes / width);

  const CopyFunction copy = cpu::ChooseCopy(width);
  SourceWindow window(job, begin, end, block, ahead);
  PlaneSweep sweep(table, begin, end);
  Writer writer(job.out + begin * width, job.stream);
  while (window.Next()) {
    if (sweeps) sweep.Advance(window.count());
    copy(writer.room(), window.sources(), window.count(), width, ahead);
    writer.Commit(window.count() * width);
  }
  return window.ok();
}

}  // namespace xjit::detail::cpu
