// Element types. This is the one table of them: each file format only maps its own numbers to a `DType`.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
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
  kInt2,
  kUint2,
  kFloat4E2M1FN,
  kFloat6E2M3FN,
  kFloat6E3M2FN,
  kFloat8E3M4,
  kFloat8E4M3,
  kFloat8E4M3B11FNUZ,
  kFloat8E4M3FNUZ,
  kFloat8E5M2FNUZ,
  kFloat8E8M0FNU,
  kFirstCustom = 256,
};

namespace detail {

enum class DTypeKind : std::uint8_t { kBool, kInteger, kFloat, kComplex, kString, kCustom };

struct DTypeFacts {
  std::string_view name;       ///< NumPy's, or that of the ml_dtypes package.
  std::string_view mlir_name;  ///< Empty if MLIR has no such type.
  std::size_t bits;            ///< In memory, or 0 if that is not fixed.
  DTypeKind kind;
};

/// In the order of `DType`.
inline constexpr auto kDTypeFacts = std::to_array<DTypeFacts>({
    {"bool", "i1", 8, DTypeKind::kBool},
    {"int4", "i4", 4, DTypeKind::kInteger},
    {"int8", "i8", 8, DTypeKind::kInteger},
    {"int16", "i16", 16, DTypeKind::kInteger},
    {"int32", "i32", 32, DTypeKind::kInteger},
    {"int64", "i64", 64, DTypeKind::kInteger},
    {"uint4", "ui4", 4, DTypeKind::kInteger},
    {"uint8", "ui8", 8, DTypeKind::kInteger},
    {"uint16", "ui16", 16, DTypeKind::kInteger},
    {"uint32", "ui32", 32, DTypeKind::kInteger},
    {"uint64", "ui64", 64, DTypeKind::kInteger},
    {"float8_e4m3fn", "f8E4M3FN", 8, DTypeKind::kFloat},
    {"float8_e5m2", "f8E5M2", 8, DTypeKind::kFloat},
    {"bfloat16", "bf16", 16, DTypeKind::kFloat},
    {"float16", "f16", 16, DTypeKind::kFloat},
    {"float32", "f32", 32, DTypeKind::kFloat},
    {"float64", "f64", 64, DTypeKind::kFloat},
    {"complex64", "complex<f32>", 64, DTypeKind::kComplex},
    {"complex128", "complex<f64>", 128, DTypeKind::kComplex},
    {"string", "", 0, DTypeKind::kString},
    {"int2", "i2", 2, DTypeKind::kInteger},
    {"uint2", "ui2", 2, DTypeKind::kInteger},
    {"float4_e2m1fn", "f4E2M1FN", 4, DTypeKind::kFloat},
    {"float6_e2m3fn", "f6E2M3FN", 6, DTypeKind::kFloat},
    {"float6_e3m2fn", "f6E3M2FN", 6, DTypeKind::kFloat},
    {"float8_e3m4", "f8E3M4", 8, DTypeKind::kFloat},
    {"float8_e4m3", "f8E4M3", 8, DTypeKind::kFloat},
    {"float8_e4m3b11fnuz", "f8E4M3B11FNUZ", 8, DTypeKind::kFloat},
    {"float8_e4m3fnuz", "f8E4M3FNUZ", 8, DTypeKind::kFloat},
    {"float8_e5m2fnuz", "f8E5M2FNUZ", 8, DTypeKind::kFloat},
    {"float8_e8m0fnu", "f8E8M0FNU", 8, DTypeKind::kFloat},
});
static_assert(kDTypeFacts.size() == static_cast<std::size_t>(DType::kFloat8E8M0FNU) + 1);

constexpr DTypeFacts FactsOf(DType dtype) {
  const auto index = static_cast<std::size_t>(dtype);
  return index < kDTypeFacts.size() ? kDTypeFacts[index] : DTypeFacts{"", "", 0, DTypeKind::kCustom};
}

/// The type that has `name` in one of the table's columns: `FindDType(&DTypeFacts::mlir_name, "f32")`.
constexpr std::optional<DType> FindDType(std::string_view DTypeFacts::* column, std::string_view name) {
  for (std::size_t index = 0; !name.empty() && index < kDTypeFacts.size(); ++index) {
    if (kDTypeFacts[index].*column == name) return static_cast<DType>(index);
  }
  return std::nullopt;
}

}  // namespace detail

/// "float32", or "dtype(256)" for a type that is not listed.
inline std::string NameOf(DType dtype) {
  const std::string_view name = detail::FactsOf(dtype).name;
  return name.empty() ? "dtype(" + std::to_string(static_cast<int>(dtype)) + ")" : std::string(name);
}

/// Bytes in one element, or 0 where that is not a fixed whole number: types below 8 bits, strings and custom types.
constexpr std::size_t DTypeSize(DType dtype) { return detail::FactsOf(dtype).bits / 8; }

}  // namespace xjit
