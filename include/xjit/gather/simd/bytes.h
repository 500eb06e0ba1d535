// The SIMD layer's operations on bytes.
#pragma once

#include <xjit/gather/simd/isa.h>

#include <cstddef>
#include <cstdint>

namespace xjit::detail::simd {

/// Sixteen bytes in a register, zero at first. `Pick(from, control)` sets to `from[control[i]]` each byte i whose
/// control is not kNoByte, which must still be zero. It reads all sixteen bytes of both. Portable has none: a plain
/// copy would be faster.
template <class Tag>
class Bytes;

inline constexpr std::int64_t kVectorBytes = 16;
inline constexpr std::uint8_t kNoByte = 0x80;

template <class Tag>
concept Shuffles = requires { sizeof(Bytes<Tag>); };

/// `Stream(to, from)` writes the cache line at `to` without reading it first, and past the cache. `Fence()` orders such
/// stores before those that follow, as the ones that tell another thread that the work is done.
template <class Tag>
struct Lines;

template <class Tag>
concept Streams = requires { sizeof(Lines<Tag>); };

#ifdef XJIT_X86

template <>
class Bytes<Avx2> {
 public:
  XJIT_AVX2 void Pick(const std::byte* from, const std::uint8_t* control) {
    bytes_ = _mm_or_si128(bytes_, _mm_shuffle_epi8(Load(from), Load(control)));
  }
  XJIT_AVX2 void Store(std::byte* to) const { _mm_storeu_si128(reinterpret_cast<__m128i*>(to), bytes_); }

 private:
  XJIT_AVX2 static __m128i Load(const void* from) { return _mm_loadu_si128(static_cast<const __m128i*>(from)); }

  __m128i bytes_ = {};
};

template <>
struct Lines<Avx2> {
  XJIT_AVX2 static void Stream(std::byte* to, const std::byte* from) {
    const auto* const line = reinterpret_cast<const __m256i*>(from);
    _mm256_stream_si256(reinterpret_cast<__m256i*>(to), _mm256_loadu_si256(line));
    _mm256_stream_si256(reinterpret_cast<__m256i*>(to) + 1, _mm256_loadu_si256(line + 1));
  }
  static void Fence() { _mm_sfence(); }
};

template <>
struct Lines<Avx512> : Lines<Avx2> {
  XJIT_AVX512 static void Stream(std::byte* to, const std::byte* from) {
    _mm512_stream_si512(reinterpret_cast<__m512i*>(to), _mm512_loadu_si512(from));
  }
};

#endif  // XJIT_X86

#ifdef XJIT_NEON

template <>
class Bytes<Neon> {
 public:
  void Pick(const std::byte* from, const std::uint8_t* control) {
    bytes_ = vqtbx1q_u8(bytes_, vld1q_u8(reinterpret_cast<const std::uint8_t*>(from)), vld1q_u8(control));
  }
  void Store(std::byte* to) const { vst1q_u8(reinterpret_cast<std::uint8_t*>(to), bytes_); }

 private:
  uint8x16_t bytes_ = {};
};

#endif  // XJIT_NEON

}  // namespace xjit::detail::simd
