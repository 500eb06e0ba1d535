// Element types.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace xjit {

/// Values from `kFirstCustom` up are yours, for types that are not listed: xjit only compares and prints them.
enum class DType : std::uint16_t {
  kBool,
  kInt4,
  kInt8,
  kInt16,
  kInt32,
  kInt64,
  kUint4,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kFloat8E4M3FN,
  kFloat8E5M2,
  kBfloat16,
  kFloat16,
  kFloat32,
  kFloat64,
  kComplex64,
  kComplex128,
  kString,
  kFirstCustom = 256,
};

namespace detail {

struct DTypeFacts {
  std::string_view name;
  std::size_t size;
};

inline constexpr auto kDTypeFacts = std::to_array<DTypeFacts>({
    {"bool", 1},    {"int4", 0},          {"int8", 1},        {"int16", 2},       {"int32", 4},
    {"int64", 8},   {"uint4", 0},         {"uint8", 1},       {"uint16", 2},      {"uint32", 4},
    {"uint64", 8},  {"float8_e4m3fn", 1}, {"float8_e5m2", 1}, {"bfloat16", 2},    {"float16", 2},
    {"float32", 4}, {"float64", 8},       {"complex64", 8},   {"complex128", 16}, {"string", 0},
});
static_assert(kDTypeFacts.size() == static_cast<std::size_t>(DType::kString) + 1);

}  // namespace detail

/// "float32", or "dtype(256)" for a type that is not listed.
inline std::string NameOf(DType dtype) {
  const auto index = static_cast<std::size_t>(dtype);
  return index < detail::kDTypeFacts.size() ? std::string(detail::kDTypeFacts[index].name)
                                            : "dtype(" + std::to_string(index) + ")";
}

/// Bytes in one element, or 0 where that is not a fixed whole number: 4-bit, string and custom types.
constexpr std::size_t DTypeSize(DType dtype) {
  const auto index = static_cast<std::size_t>(dtype);
  return index < detail::kDTypeFacts.size() ? detail::kDTypeFacts[index].size : 0;
}

}  // namespace xjit
