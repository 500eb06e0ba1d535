// Writing an output in order, a few kilobytes at a time. An ordinary store first reads the line that it lands on, so an
// output too large for the cache is assembled on the stack and sent out in whole lines with streaming stores.
#pragma once

#include <xjit/gather/cpu/machine.h>
#include <xjit/gather/simd/bytes.h>

#include <cstddef>
#include <cstdint>
#include <cstring>

namespace xjit::detail::cpu {

/// Copies whole lines to the start of a line, past the cache.
using StreamFunction = void (*)(std::byte* to, const std::byte* from, std::size_t bytes);

template <simd::Streams Tag>
void StreamLines(std::byte* to, const std::byte* from, std::size_t bytes) {
  simd::Compiled<Tag>::Run([=](Tag) {
    for (std::size_t at = 0; at < bytes; at += kLineBytes) simd::Lines<Tag>::Stream(to + at, from + at);
  });
}

/// Null where ordinary stores are to be used.
inline StreamFunction ChooseStream([[maybe_unused]] std::size_t output_bytes, [[maybe_unused]] const Machine& machine) {
#ifdef XJIT_X86
  if (machine.streams && output_bytes > machine.cache_bytes) {
    if (machine.isa >= Isa::kAvx512) return StreamLines<simd::Avx512>;
    if (machine.isa == Isa::kAvx2) return StreamLines<simd::Avx2>;
  }
#endif
  return nullptr;
}

/// Appends bytes to the output, all of which have arrived when it is destroyed.
class Writer {
 public:
  /// The most that may be put at `room()` before a Commit.
  static constexpr std::size_t kRoomBytes = 4096;

  Writer(std::byte* out, StreamFunction stream)
      : out_(out), stream_(stream), start_(reinterpret_cast<std::uintptr_t>(out) % kLineBytes), end_(start_) {}
  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;

  ~Writer() {
    if (stream_ == nullptr) return;
    std::memcpy(out_, stage_ + start_, end_ - start_);
#ifdef XJIT_X86
    simd::Lines<simd::Avx2>::Fence();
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
    stream_(out_, stage_ + start_, whole - start_);
    out_ += whole - start_;
    std::memcpy(stage_, stage_ + whole, kLineBytes);
    start_ = 0;
    end_ -= whole;
  }

 private:
  std::byte* out_;  ///< Where stage_[start_] belongs.
  StreamFunction stream_;
  std::size_t start_;  ///< The bytes that wait are stage_[start_, end_), at the same place in a line as in the output.
  std::size_t end_;
  alignas(kLineBytes) std::byte stage_[kRoomBytes + 2 * kLineBytes];
};

}  // namespace xjit::detail::cpu
