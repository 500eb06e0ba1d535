// 16-bit floats for tensors whose type is known only at run time. They convert to and from float, and nothing more.
#pragma once

#include <bit>
#include <cstdint>

namespace xjit::detail {

/// `bits >> shift`, rounded to nearest with ties to even.
constexpr std::uint32_t ShiftRounded(std::uint32_t bits, int shift) {
  return (bits + (1U << (shift - 1)) - 1 + ((bits >> shift) & 1)) >> shift;
}

/// IEEE 754 binary16.
class Float16 {
 public:
  Float16() = default;

  explicit Float16(float value) {
    const auto all = std::bit_cast<std::uint32_t>(value);
    const std::uint32_t magnitude = all & 0x7FFFFFFF;
    const auto size = std::bit_cast<float>(magnitude);
    if (magnitude > 0x7F800000) {
      bits_ = 0x7E00;  // NaN.
    } else if (size >= 65520.0F) {
      bits_ = 0x7C00;  // Infinity.
    } else if (size >= 0x1p-14F) {
      bits_ = ShiftRounded(magnitude - kBiasDifference, 13);
    } else {
      // A subnormal counts steps of 2^-24, and so does the mantissa of a float just above one half.
      bits_ = std::bit_cast<std::uint32_t>(size + 0.5F) & 0x7FF;
    }
    bits_ |= (all >> 16) & 0x8000;
  }

  explicit operator float() const {
    const std::uint32_t magnitude = bits_ & 0x7FFF;
    const std::uint32_t normal = (magnitude << 13) + (magnitude >= 0x7C00 ? 2 : 1) * kBiasDifference;
    const float size = magnitude < 0x400 ? magnitude * 0x1p-24F : std::bit_cast<float>(normal);
    return (bits_ & 0x8000) != 0 ? -size : size;
  }

 private:
  static constexpr std::uint32_t kBiasDifference = (127 - 15) << 23;
  std::uint16_t bits_;
};

/// The upper half of a float.
class BFloat16 {
 public:
  BFloat16() = default;

  explicit BFloat16(float value) {
    const auto all = std::bit_cast<std::uint32_t>(value);
    bits_ = (all & 0x7FFFFFFF) > 0x7F800000 ? 0x7FC0 : ShiftRounded(all, 16);
  }

  explicit operator float() const { return std::bit_cast<float>(std::uint32_t{bits_} << 16); }

 private:
  std::uint16_t bits_;
};

}  // namespace xjit::detail
