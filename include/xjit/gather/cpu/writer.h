// The last stage of a gather: writing the output in order. An ordinary store first reads the line that it lands on, so
// an output too large for the cache is assembled on the stack and sent out in whole lines with streaming stores.
#pragma once

#include <xjit/gather/cpu/machine.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

namespace xjit::detail::cpu {

/// Whole lines to copy to the start of a line.
struct Lines {
  std::byte* to;
  const std::byte* from;
  std::size_t bytes;
  const std::byte* next;  ///< As many bytes that will be wanted soon, or null.
};

/// Streams `count` runs of lines, a little of each in turn.
using StreamFunction = void (*)(const Lines* runs, int count);

#ifdef XJIT_X86

[[gnu::always_inline]] inline void StreamInTurn(const Lines* runs, int count, auto stream_line) {
  if (count == 1) {
    const Lines run = *runs;
    for (std::size_t at = 0; at < run.bytes; at += kLineBytes) stream_line(run.to + at, run.from + at);
    return;
  }
  constexpr std::size_t kTurnBytes = 2 * kLineBytes;
  std::size_t longest = 0;
  for (int k = 0; k < count; ++k) longest = std::max(longest, runs[k].bytes);
  for (std::size_t turn = 0; turn < longest; turn += kTurnBytes) {
    for (int k = 0; k < count; ++k) {
      const Lines run = runs[k];
      for (std::size_t at = turn; at < std::min(turn + kTurnBytes, run.bytes); at += kLineBytes) {
        if (run.next != nullptr) cpu::Prefetch(run.next + at);
        stream_line(run.to + at, run.from + at);
      }
    }
  }
}

struct Avx2Line {
  XJIT_AVX2 void operator()(std::byte* to, const std::byte* from) const {
    const auto* const line = reinterpret_cast<const __m256i*>(from);
    _mm256_stream_si256(reinterpret_cast<__m256i*>(to), _mm256_loadu_si256(line));
    _mm256_stream_si256(reinterpret_cast<__m256i*>(to) + 1, _mm256_loadu_si256(line + 1));
  }
};

struct Avx512Line {
  XJIT_AVX512 void operator()(std::byte* to, const std::byte* from) const {
    _mm512_stream_si512(reinterpret_cast<__m512i*>(to), _mm512_loadu_si512(from));
  }
};

[[gnu::flatten]] XJIT_AVX2 inline void StreamAvx2(const Lines* runs, int count) {
  cpu::StreamInTurn(runs, count, Avx2Line());
}

[[gnu::flatten]] XJIT_AVX512 inline void StreamAvx512(const Lines* runs, int count) {
  cpu::StreamInTurn(runs, count, Avx512Line());
}

#endif  // XJIT_X86

/// Null where ordinary stores are to be used.
inline StreamFunction ChooseStream([[maybe_unused]] std::size_t output_bytes, [[maybe_unused]] const Machine& machine) {
#ifdef XJIT_X86
  if (output_bytes > machine.cache_bytes) {
    if (machine.isa >= Isa::kAvx512) return StreamAvx512;
    if (machine.isa == Isa::kAvx2) return StreamAvx2;
  }
#endif
  return nullptr;
}

/// Appends bytes to the output, all of which have arrived when it is destroyed.
class Writer {
 public:
  /// The most that may be put at `room()` before a Commit.
  static constexpr std::size_t kRoomBytes = 4096;

  /// The hardware takes some kilobytes to get up to speed on a new run of memory, but follows many runs at once. So
  /// this many appended runs are copied side by side, unless they are long.
  static constexpr int kInterleaved = 8;
  static constexpr std::int64_t kMaxInterleavedBytes = 32 << 10;

  Writer(std::byte* out, StreamFunction stream)
      : out_(out), stream_(stream), start_(reinterpret_cast<std::uintptr_t>(out) % kLineBytes), end_(start_) {}
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  ~Writer() {
    if (stream_ == nullptr) return;
    stream_(runs_, run_count_);
    std::memcpy(out_, stage_ + start_, end_ - start_);
#ifdef XJIT_X86
    _mm_sfence();  // Streaming stores are not ordered with the ones that tell another thread that we are done.
#endif
  }

  std::byte* room() { return stream_ == nullptr ? out_ : stage_ + end_; }

  /// Appends the first `bytes` at `room()`.
  void Commit(std::size_t bytes) {
    if (stream_ == nullptr) {
      out_ += bytes;
      return;
    }
    end_ += bytes;
    const std::size_t whole = end_ - end_ % kLineBytes;
    if (whole == 0) return;
    if (start_ != 0) {  // The first line is partly someone else's.
      std::memcpy(out_, stage_ + start_, kLineBytes - start_);
      out_ += kLineBytes - start_;
      start_ = kLineBytes;
    }
    const Lines staged{out_, stage_ + start_, whole - start_, nullptr};
    stream_(&staged, 1);
    out_ += whole - start_;
    std::memcpy(stage_, stage_ + whole, kLineBytes);
    start_ = 0;
    end_ -= whole;
  }

  /// Appends any number of bytes, which outlive the writer. `next`, if not null, is as many that will be wanted soon.
  void Append(const std::byte* from, std::size_t bytes, const std::byte* next) {
    if (stream_ == nullptr) {
      // Prefetching the start is enough: the hardware prefetcher does the rest.
      const std::size_t start = next == nullptr ? 0 : std::min<std::size_t>(bytes, 1024);
      for (std::size_t at = 0; at < start; at += kLineBytes) __builtin_prefetch(next + at);
      return Put(from, bytes);
    }
    const std::size_t head = std::min(bytes, (kLineBytes - end_) % kLineBytes);
    const std::size_t tail = (bytes - head) % kLineBytes;
    const std::size_t body = bytes - head - tail;
    if (next != nullptr) {
      cpu::Prefetch(next + body);
      cpu::Prefetch(next + bytes - 1);
    }
    Put(from, head);
    runs_[run_count_++] = {out_, from + head, body, next};
    if (run_count_ == kInterleaved || body > kMaxInterleavedBytes) stream_(runs_, std::exchange(run_count_, 0));
    out_ += body;
    Put(from + head + body, tail);
  }

 private:
  void Put(const std::byte* from, std::size_t bytes) {
    std::memcpy(room(), from, bytes);
    Commit(bytes);
  }

  std::byte* out_;  ///< Where stage_[start_] belongs.
  StreamFunction stream_;
  std::size_t start_;  ///< The bytes that wait are stage_[start_, end_), at the same place in a line as in the output.
  std::size_t end_;
  Lines runs_[kInterleaved];  ///< Appended, and not yet copied.
  int run_count_ = 0;
  alignas(kLineBytes) std::byte stage_[kRoomBytes + 2 * kLineBytes];
};

}  // namespace xjit::detail::cpu
