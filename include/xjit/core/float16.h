// 16-bit floats as they are stored. They convert to and from float, on the host and in CUDA kernels, and nothing more.
#pragma once

#include <xjit/core/detail/host_device.h>

#include <bit>
#include <cstdint>

namespace xjit {
namespace detail {

/// `bits >> shift`, rounded to nearest with ties to even.
XJIT_HOST_DEVICE constexpr std::uint32_t ShiftRounded(std::uint32_t bits, int shift) {
  return (bits + (1U << (shift - 1)) - 1 + ((bits >> shift) & 1)) >> shift;
}

}  // namespace detail

/// IEEE 754 binary16.
class Float16 {
 public:
  Float16() = default;

  XJIT_HOST_DEVICE explicit Float16(float value) {
#ifdef __CUDA_ARCH__
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits_) : "f"(value));
#else
    const auto all = std::bit_cast<std::uint32_t>(value);
    const std::uint32_t magnitude = all & 0x7FFFFFFF;
    const auto size = std::bit_cast<float>(magnitude);
    if (magnitude > 0x7F800000) {
      bits_ = 0x7E00;  // NaN.
    } else if (size >= 65520.0F) {
      bits_ = 0x7C00;  // Infinity.
    } else if (size >= 0x1p-14F) {
      bits_ = detail::ShiftRounded(magnitude - kBiasDifference, 13);
    } else {
      // A subnormal counts steps of 2^-24, and so does the mantissa of a float just above one half.
      bits_ = std::bit_cast<std::uint32_t>(size + 0.5F) & 0x7FF;
    }
    bits_ |= (all >> 16) & 0x8000;
#endif
  }

  XJIT_HOST_DEVICE explicit operator float() const {
#ifdef __CUDA_ARCH__
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits_));
    return value;
#else
    const std::uint32_t magnitude = bits_ & 0x7FFF;
    const std::uint32_t normal = (magnitude << 13) + (magnitude >= 0x7C00 ? 2 : 1) * kBiasDifference;
    const float size = magnitude < 0x400 ? magnitude * 0x1p-24F : std::bit_cast<float>(normal);
    return std::bit_cast<float>(std::bit_cast<std::uint32_t>(size) | (bits_ & 0x8000U) << 16);
#endif
  }

 private:
  static constexpr std::uint32_t kBiasDifference = (127 - 15) << 23;
  std::uint16_t bits_;
};

/// The upper half of a float.
class BFloat16 {
 public:
  BFloat16() = default;

  XJIT_HOST_DEVICE explicit BFloat16(float value) {
#ifdef __CUDA_ARCH__
    const std::uint32_t all = __float_as_uint(value);
#else
    const auto all = std::bit_cast<std::uint32_t>(value);
#endif
    bits_ = (all & 0x7FFFFFFF) > 0x7F800000 ? 0x7FC0 : detail::ShiftRounded(all, 16);
  }

  XJIT_HOST_DEVICE explicit operator float() const {
#ifdef __CUDA_ARCH__
    return __uint_as_float(std::uint32_t{bits_} << 16);
#else
    return std::bit_cast<float>(std::uint32_t{bits_} << 16);
#endif
  }

 private:
  std::uint16_t bits_;
};

}  // namespace xjit
