// Vectors of eight floats. floats_portable.h says what each operation means.
#pragma once

#include <xjit/core/float16.h>
#include <xjit/gather/simd/floats_portable.h>
#include <xjit/gather/simd/isa.h>

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>

namespace xjit::detail::simd {

template <class Tag>
struct Floats;

#if defined(__FMA__) || defined(__FP_FAST_FMAF) || defined(__ARM_FEATURE_FMA)
inline constexpr bool kPortableFuses = true;
#else
inline constexpr bool kPortableFuses = false;  // It would be a call into the C library.
#endif

template <>
struct Floats<Portable> : PlainFloats<8, kPortableFuses> {};

#ifdef XJIT_X86
template <>
struct Floats<Avx2> {
  static constexpr int kLanes = 8;
  using Scalar = PlainFloats<1, true>;

  XJIT_AVX2 static float Widen(Float16 value) { return _cvtsh_ss(std::bit_cast<std::uint16_t>(value)); }

  XJIT_AVX2 void Fill(float value) { lanes = _mm256_set1_ps(value); }

  XJIT_AVX2 void Load(const float* from) { lanes = _mm256_loadu_ps(from); }
  XJIT_AVX2 void Load(const Float16* from) { lanes = _mm256_cvtph_ps(Load16(from)); }
  XJIT_AVX2 void Load(const BFloat16* from) {
    lanes = _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(Load16(from)), 16));
  }
  XJIT_AVX2 void LoadBytes(const std::byte* from) {
    lanes = _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i_u*>(from))));
  }
  XJIT_AVX2 void LoadNibbles(const std::byte* from) {
    int word = 0;
    std::memcpy(&word, from, sizeof word);
    const __m256i shifted = _mm256_srlv_epi32(_mm256_set1_epi32(word), _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28));
    lanes = _mm256_cvtepi32_ps(_mm256_and_si256(shifted, _mm256_set1_epi32(15)));
  }

  XJIT_AVX2 void Store(float* to) const { _mm256_storeu_ps(to, lanes); }
  XJIT_AVX2 void Store(Float16* to) const { Store16(to, _mm256_cvtps_ph(lanes, _MM_FROUND_TO_NEAREST_INT)); }
  XJIT_AVX2 void Store(BFloat16* to) const {
    Floats unified = *this;
    unified.UnifyNans();  // Rounding another NaN could carry into its sign.
    const __m256i bits = _mm256_castps_si256(unified.lanes);
    const __m256i odd = _mm256_and_si256(_mm256_srli_epi32(bits, 16), _mm256_set1_epi32(1));
    const __m256i rounded =
        _mm256_srli_epi32(_mm256_add_epi32(bits, _mm256_add_epi32(odd, _mm256_set1_epi32(0x7FFF))), 16);
    Store16(to, _mm_packus_epi32(_mm256_castsi256_si128(rounded), _mm256_extracti128_si256(rounded, 1)));
  }

  XJIT_AVX2 void MultiplyAdd(const Floats& a, const Floats& b, const Floats& c) {
    lanes = _mm256_fmadd_ps(a.lanes, b.lanes, c.lanes);
  }
  XJIT_AVX2 void AddUnlessNan(const Floats& other) {
    lanes = _mm256_add_ps(lanes, _mm256_and_ps(other.lanes, _mm256_cmp_ps(lanes, lanes, _CMP_ORD_Q)));
  }
  XJIT_AVX2 void Multiply(const Floats& other) { lanes = _mm256_mul_ps(lanes, other.lanes); }
  XJIT_AVX2 void Divide(const Floats& other) { lanes = _mm256_div_ps(lanes, other.lanes); }

  /// The instruction gives its second operand on a tie or a NaN, and a mask of all ones is a NaN.
  XJIT_AVX2 void KeepMax(const Floats& other) {
    lanes = _mm256_or_ps(_mm256_max_ps(other.lanes, lanes), _mm256_cmp_ps(other.lanes, other.lanes, _CMP_UNORD_Q));
  }
  XJIT_AVX2 void UnifyNans() {
    lanes = _mm256_blendv_ps(lanes, _mm256_set1_ps(std::numeric_limits<float>::quiet_NaN()),
                             _mm256_cmp_ps(lanes, lanes, _CMP_UNORD_Q));
  }

  __m256 lanes;

 private:
  XJIT_AVX2 static __m128i Load16(const void* from) { return _mm_loadu_si128(static_cast<const __m128i_u*>(from)); }
  XJIT_AVX2 static void Store16(void* to, __m128i bytes) { _mm_storeu_si128(static_cast<__m128i_u*>(to), bytes); }
};
#endif

#ifdef XJIT_NEON
template <>
struct Floats<Neon> {
  static constexpr int kLanes = 8;
  using Scalar = PlainFloats<1, true>;

  static float Widen(Float16 value) { return std::bit_cast<__fp16>(value); }

  void Fill(float value) { low = high = vdupq_n_f32(value); }

  void Load(const float* from) {
    std::memcpy(&low, from, sizeof low);
    std::memcpy(&high, from + 4, sizeof high);
  }
  void Load(const Float16* from) {
    const float16x8_t halves = vreinterpretq_f16_u16(Load16(from));
    low = vcvt_f32_f16(vget_low_f16(halves));
    high = vcvt_high_f32_f16(halves);
  }
  void Load(const BFloat16* from) {
    const uint16x8_t halves = Load16(from);
    low = vreinterpretq_f32_u32(vshll_n_u16(vget_low_u16(halves), 16));
    high = vreinterpretq_f32_u32(vshll_high_n_u16(halves, 16));
  }
  void LoadBytes(const std::byte* from) {
    const uint16x8_t codes = vmovl_u8(vld1_u8(reinterpret_cast<const std::uint8_t*>(from)));
    low = vcvtq_f32_u32(vmovl_u16(vget_low_u16(codes)));
    high = vcvtq_f32_u32(vmovl_high_u16(codes));
  }
  void LoadNibbles(const std::byte* from) {
    std::uint32_t word = 0;
    std::memcpy(&word, from, sizeof word);
    low = vcvtq_f32_u32(vandq_u32(vshlq_u32(vdupq_n_u32(word), int32x4_t{0, -4, -8, -12}), vdupq_n_u32(15)));
    high = vcvtq_f32_u32(vandq_u32(vshlq_u32(vdupq_n_u32(word), int32x4_t{-16, -20, -24, -28}), vdupq_n_u32(15)));
  }

  void Store(float* to) const {
    std::memcpy(to, &low, sizeof low);
    std::memcpy(to + 4, &high, sizeof high);
  }
  void Store(Float16* to) const { Store16(to, vreinterpretq_u16_f16(vcvt_high_f16_f32(vcvt_f16_f32(low), high))); }
  void Store(BFloat16* to) const { Store16(to, vcombine_u16(UpperHalves(low), UpperHalves(high))); }

  void MultiplyAdd(const Floats& a, const Floats& b, const Floats& c) {
    low = vfmaq_f32(c.low, a.low, b.low);
    high = vfmaq_f32(c.high, a.high, b.high);
  }
  void AddUnlessNan(const Floats& other) {
    low = vaddq_f32(low, vbslq_f32(vceqq_f32(low, low), other.low, vdupq_n_f32(0)));
    high = vaddq_f32(high, vbslq_f32(vceqq_f32(high, high), other.high, vdupq_n_f32(0)));
  }
  void Multiply(const Floats& other) {
    low = vmulq_f32(low, other.low);
    high = vmulq_f32(high, other.high);
  }
  void Divide(const Floats& other) {
    low = vdivq_f32(low, other.low);
    high = vdivq_f32(high, other.high);
  }
  void KeepMax(const Floats& other) {
    low = Max(low, other.low);
    high = Max(high, other.high);
  }
  void UnifyNans() {
    low = Unified(low);
    high = Unified(high);
  }

  float32x4_t low, high;

 private:
  static uint16x8_t Load16(const void* from) {
    return vreinterpretq_u16_u8(vld1q_u8(static_cast<const std::uint8_t*>(from)));
  }
  static void Store16(void* to, uint16x8_t halves) {
    vst1q_u8(static_cast<std::uint8_t*>(to), vreinterpretq_u8_u16(halves));
  }
  /// The instruction alone would put 0 above -0.
  static float32x4_t Max(float32x4_t held, float32x4_t challenger) {
    return vbslq_f32(vceqq_f32(held, challenger), held, vmaxq_f32(held, challenger));
  }
  static float32x4_t Unified(float32x4_t values) {
    return vbslq_f32(vceqq_f32(values, values), values, vdupq_n_f32(std::numeric_limits<float>::quiet_NaN()));
  }
  static uint16x4_t UpperHalves(float32x4_t values) {
    const uint32x4_t bits = vreinterpretq_u32_f32(Unified(values));
    const uint32x4_t odd = vandq_u32(vshrq_n_u32(bits, 16), vdupq_n_u32(1));
    return vaddhn_u32(bits, vaddq_u32(odd, vdupq_n_u32(0x7FFF)));
  }
};
#endif

}  // namespace xjit::detail::simd
