// How a row's values are stored.
#pragma once

#include <xjit/core/detail/host_device.h>
#include <xjit/core/float16.h>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace xjit::detail::lookup {

enum class Format : std::uint8_t { kFloat, kHalf, kBFloat16, kInt8, kInt4 };

/// A set of formats. A call compiles kernels only for those that its arguments can have.
using Formats = unsigned;
inline constexpr Formats kFloatFormats = 0b00111;
inline constexpr Formats kAllFormats = 0b11111;
template <Format kFormat>
inline constexpr Formats kOnly = 1U << static_cast<int>(kFormat);

template <Format kFormat>
using FormatTag = std::integral_constant<Format, kFormat>;

/// Specialized for each element type that has the bits of a format.
template <class T>
struct ElementFormat;
template <>
struct ElementFormat<float> : FormatTag<Format::kFloat> {};
template <>
struct ElementFormat<Float16> : FormatTag<Format::kHalf> {};
template <>
struct ElementFormat<BFloat16> : FormatTag<Format::kBFloat16> {};

template <int kBits>
inline constexpr Format kQuantizedFormat = kBits == 8 ? Format::kInt8 : Format::kInt4;

XJIT_HOST_DEVICE constexpr bool IsQuantized(Format format) { return format >= Format::kInt8; }

XJIT_HOST_DEVICE constexpr int BitsOf(Format format) {
  return format == Format::kFloat ? 32 : format == Format::kInt8 ? 8 : format == Format::kInt4 ? 4 : 16;
}

/// How far into its row `column` lies.
XJIT_HOST_DEVICE constexpr std::int64_t ColumnBytes(Format format, std::int64_t column) {
  return column * BitsOf(format) >> 3;
}

/// A quantized row ends in its scale and its bias.
XJIT_HOST_DEVICE constexpr std::int64_t RowBytes(Format format, std::int64_t width) {
  return ColumnBytes(format, width) + (format == Format::kInt8 ? 8 : format == Format::kInt4 ? 4 : 0);
}

/// The type of a format's values or, if it is quantized, of its scale and bias.
template <Format kFormat>
using Stored = std::conditional_t<kFormat == Format::kFloat || kFormat == Format::kInt8, float,
                                  std::conditional_t<kFormat == Format::kBFloat16, BFloat16, Float16>>;

/// Calls `use` with the tag of `format`, which is one of `kFormats`.
XJIT_CALLS_EITHER
template <Formats kFormats, int kFirst = 0, class Use>
XJIT_HOST_DEVICE auto WithFormat(Format format, const Use& use) {
  constexpr auto kFormat = static_cast<Format>(kFirst);
  if constexpr (kFormats >> kFirst == 1) {
    return use(FormatTag<kFormat>());
  } else {
    if constexpr ((kFormats & kOnly<kFormat>) != 0) {
      if (format == kFormat) return use(FormatTag<kFormat>());
    }
    return lookup::WithFormat<kFormats, kFirst + 1>(format, use);
  }
}

template <class T>
XJIT_HOST_DEVICE T ReadUnaligned(const std::byte* from) {
  T value;
  memcpy(static_cast<void*>(&value), from, sizeof value);
  return value;
}

template <Format kFormat>
XJIT_HOST_DEVICE float ValueAt(const std::byte* row, std::int64_t width, std::int64_t column) {
  using T = Stored<kFormat>;
  if constexpr (IsQuantized(kFormat)) {
    const auto byte = static_cast<unsigned>(row[ColumnBytes(kFormat, column)]);
    const unsigned code = kFormat == Format::kInt8 ? byte : byte >> (column % 2 * 4) & 15;
    const std::byte* const scale = row + ColumnBytes(kFormat, width);
    return fmaf(static_cast<float>(code), static_cast<float>(lookup::ReadUnaligned<T>(scale)),
                static_cast<float>(lookup::ReadUnaligned<T>(scale + sizeof(T))));
  } else {
    return static_cast<float>(reinterpret_cast<const T*>(row)[column]);
  }
}

/// Rows that are read: a table, or an upstream gradient.
struct Rows {
  XJIT_HOST_DEVICE const std::byte* At(std::int64_t row) const { return data + row * stride; }

  XJIT_HOST_DEVICE float Value(std::int64_t row, std::int64_t width, std::int64_t column) const {
    if (format == Format::kFloat) return ValueAt<Format::kFloat>(At(row), width, column);
    if (format == Format::kHalf) return ValueAt<Format::kHalf>(At(row), width, column);
    if (format == Format::kBFloat16) return ValueAt<Format::kBFloat16>(At(row), width, column);
    if (format == Format::kInt8) return ValueAt<Format::kInt8>(At(row), width, column);
    return ValueAt<Format::kInt4>(At(row), width, column);
  }

  const std::byte* data = nullptr;
  std::int64_t stride = 0;  ///< In bytes.
  Format format = Format::kFloat;
};

/// Rows that are written. They are never quantized.
struct Output {
  XJIT_HOST_DEVICE std::byte* At(std::int64_t row, std::int64_t column) const {
    return data + row * stride + ColumnBytes(format, column);
  }

  XJIT_HOST_DEVICE Output From(std::int64_t column) const { return {At(0, column), stride, format}; }

  XJIT_HOST_DEVICE void Put(std::int64_t row, std::int64_t column, float value) const {
    std::byte* const to = At(row, column);
    if (format == Format::kFloat) *reinterpret_cast<float*>(to) = value;
    if (format == Format::kHalf) *reinterpret_cast<Float16*>(to) = Float16(value);
    if (format == Format::kBFloat16) *reinterpret_cast<BFloat16*>(to) = BFloat16(value);
  }

  std::byte* data = nullptr;
  std::int64_t stride = 0;  ///< In bytes.
  Format format = Format::kFloat;
};

}  // namespace xjit::detail::lookup
