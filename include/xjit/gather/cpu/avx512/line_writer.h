// Writing the output from a register that collects one cache line at a time. Unlike Writer's bursts, its streaming
// stores are spread among the loads, so that memory reads and writes at once.
#pragma once

#include <xjit/gather/cpu/machine.h>

#include <cstddef>
#include <cstdint>

#ifdef XJIT_X86

namespace xjit::detail::cpu {

/// `bytes` before `address`, which may be before the start of its buffer: a masked access never touches that part.
template <class T>
T* Before(T* address, std::size_t bytes) {
  return reinterpret_cast<T*>(reinterpret_cast<std::uintptr_t>(address) - bytes);  // NOLINT(performance-no-int-to-ptr)
}

/// Appends bytes to the output, all of which have arrived when it is destroyed.
class LineWriter {
 public:
  XJIT_AVX512 LineWriter(std::byte* out, bool streams)
      : line_(_mm512_setzero_si512()),
        filled_(reinterpret_cast<std::uintptr_t>(out) % kLineBytes),
        out_(cpu::Before(out, filled_)),
        ours_(~cpu::LowBits(filled_)),
        streams_(streams) {}
  LineWriter(const LineWriter&) = delete;
  LineWriter& operator=(const LineWriter&) = delete;

  XJIT_AVX512 ~LineWriter() {
    _mm512_mask_storeu_epi8(out_, ours_ & cpu::LowBits(filled_), line_);
    if (streams_) _mm_sfence();
  }

  /// The line so far, of which the first `filled()` bytes are taken.
  XJIT_AVX512 __m512i line() const { return line_; }
  std::size_t filled() const { return filled_; }

  /// `line` is `line()` with `bytes` more.
  XJIT_AVX512 void Extend(__m512i line, std::size_t bytes) {
    line_ = line;
    filled_ += bytes;
    if (filled_ == kLineBytes) Put(line);
  }

  /// Writes a whole line in place of `line()`.
  XJIT_AVX512 void Put(__m512i line) {
    if (streams_ && ours_ == kWholeLine) [[likely]] {
      _mm512_stream_si512(reinterpret_cast<__m512i*>(out_), line);
    } else {
      _mm512_mask_storeu_epi8(out_, ours_, line);
    }
    out_ += kLineBytes;
    ours_ = kWholeLine;
    filled_ = 0;
  }

  /// Requires: `bytes` is at least a line. It shifts whole loads from within them, since even the masked-off part of a
  /// load waits for its line to come from memory.
  XJIT_VBMI void Append(const std::byte* from, std::size_t bytes) {
    const std::byte* const end = from + bytes;
    const std::size_t filled = filled_;
    Put(_mm512_mask_permutexvar_epi8(line_, ~cpu::LowBits(filled), Rotation(filled), _mm512_loadu_si512(from)));
    for (from += kLineBytes - filled; end - from >= std::ptrdiff_t{kLineBytes}; from += kLineBytes) {
      Put(_mm512_loadu_si512(from));
    }
    filled_ = end - from;
    line_ = _mm512_maskz_permutexvar_epi8(kWholeLine, Rotation(filled_), _mm512_loadu_si512(end - kLineBytes));
  }

 private:
  static constexpr __mmask64 kWholeLine = ~__mmask64{0};

  /// The permutation that moves each byte `places` later, and the last ones to the front.
  XJIT_AVX512 static __m512i Rotation(std::size_t places) {
    const __m512i identity =
        _mm512_setr_epi64(0x0706050403020100, 0x0F0E0D0C0B0A0908, 0x1716151413121110, 0x1F1E1D1C1B1A1918,
                          0x2726252423222120, 0x2F2E2D2C2B2A2928, 0x3736353433323130, 0x3F3E3D3C3B3A3938);
    return _mm512_sub_epi8(identity, _mm512_set1_epi8(places));
  }

  __m512i line_;
  std::size_t filled_;
  std::byte* out_;  ///< Where the line belongs.
  __mmask64 ours_;  ///< The start of the first line is someone else's.
  bool streams_;
};

}  // namespace xjit::detail::cpu

#endif  // XJIT_X86
