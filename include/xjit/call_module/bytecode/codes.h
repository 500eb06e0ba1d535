// The codes of the attributes and types that the reader decodes, and the scalar types of each dialect.
#pragma once

#include <xjit/call_module/bytecode/cursor.h>
#include <xjit/call_module/bytecode/tables.h>
#include <xjit/call_module/summary.h>
#include <xjit/core/dtype.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

namespace xjit::detail::bytecode {

inline constexpr int kRangeLocationCode = 22;  // A builtin attribute.
inline constexpr std::int64_t kStoredDynamicSize = std::numeric_limits<std::int64_t>::min();

enum class AttributeKind {
  kOther,
  kArray,
  kDictionary,
  kString,
  kSymbol,
  kType,
  kBool,
  kInteger,
  kTensor,
  kBounds,
  kApiVersion,
  kDirection,
};

constexpr AttributeKind AttributeKindOf(Dialect dialect, std::uint64_t code) {
  using enum AttributeKind;
  if (dialect == Dialect::kVhlo) {
    constexpr std::array kKinds = {kOther,  kArray,  kBool,    kDirection, kOther, kApiVersion, kDictionary,
                                   kOther,  kOther,  kInteger, kOther,     kOther, kOther,      kOther,
                                   kString, kTensor, kOther,   kType,      kBounds};
    return code < kKinds.size() ? kKinds[code] : kOther;
  }
  if (dialect == Dialect::kBuiltin) {
    constexpr std::array kKinds = {kArray, kDictionary, kString, kString, kSymbol, kOther, kType, kOther, kInteger};
    return code < kKinds.size() ? kKinds[code] : kOther;
  }
  return dialect == Dialect::kStablehlo && code == 13 ? kBounds : kOther;
}

enum class TypeKind {
  kOther,
  kScalar,
  kBuiltinInteger,
  kFunction,
  kTensor,
  kEncodedTensor,
  kUnrankedTensor,
  kComplex,
  kTuple,
  kToken,
  kQuantized,
  kQuantizedPerAxis,
  kBuffer,
  kFuture,
};

struct TypeCode {
  TypeKind kind = TypeKind::kOther;
  std::string_view name = {};
  StablehloVersion since = {0, 9, 0};
};

// Indexed by code.
inline constexpr auto kVhloTypes = [] {
  using enum TypeKind;
  return std::to_array<TypeCode>({
      {kScalar, "i1"},
      {kComplex, "complex"},
      {kScalar, "bf16"},
      {kScalar, "f16"},
      {kScalar, "f32"},
      {kScalar, "f64"},
      {kScalar, "f8E4M3FN"},
      {kScalar, "f8E5M2"},
      {kFunction, "function"},
      {kScalar, "index"},
      {kScalar, "i4"},
      {kScalar, "i8"},
      {kScalar, "i16"},
      {kScalar, "i32"},
      {kScalar, "i64"},
      {kScalar, "ui4"},
      {kScalar, "ui8"},
      {kScalar, "ui16"},
      {kScalar, "ui32"},
      {kScalar, "ui64"},
      {kTensor, "tensor"},
      {kEncodedTensor, "tensor"},
      {kToken, "token"},
      {kTuple, "tuple"},
      {kQuantized, "quant.uniform"},
      {kUnrankedTensor, "tensor"},
      {kScalar, "!shape.witness"},
      {kScalar, "f8E4M3FNUZ", {0, 10, 0}},
      {kScalar, "f8E5M2FNUZ", {0, 10, 0}},
      {kScalar, "f8E4M3B11FNUZ", {0, 11, 0}},
      {kQuantizedPerAxis, "quant.uniform per axis", {0, 18, 0}},
      {kScalar, "i2", {1, 2, 0}},
      {kScalar, "ui2", {1, 2, 0}},
      {kScalar, "none", {1, 6, 0}},
      {kScalar, "tf32", {1, 6, 0}},
      {kScalar, "f8E4M3", {1, 7, 0}},
      {kScalar, "f8E3M4", {1, 7, 0}},
      {kScalar, "f4E2M1FN", {1, 8, 0}},
      {kScalar, "f6E2M3FN", {1, 8, 0}},
      {kScalar, "f6E3M2FN", {1, 8, 0}},
      {kScalar, "f8E8M0FNU", {1, 8, 0}},
      {kBuffer, "buffer", {1, 13, 0}},
      {kFuture, "future", {1, 15, 0}},
  });
}();

inline constexpr auto kBuiltinTypes = [] {
  using enum TypeKind;
  std::array<TypeCode, 33> types;
  types[0] = {kBuiltinInteger};
  types[2] = {kFunction};
  types[9] = {kComplex};
  types[13] = {kTensor};
  types[14] = {kEncodedTensor};
  types[15] = {kTuple};
  types[18] = {kUnrankedTensor};
  const auto scalars = [&](std::size_t code, std::initializer_list<std::string_view> names) {
    for (const std::string_view name : names) types[code++] = {kScalar, name};
  };
  scalars(1, {"index"});
  scalars(3, {"bf16", "f16", "f32", "f64", "f80", "f128"});
  scalars(12, {"none"});
  scalars(21, {"tf32", "f8E5M2", "f8E4M3", "f8E4M3FN", "f8E5M2FNUZ", "f8E4M3FNUZ", "f8E4M3B11FNUZ", "f8E3M4",
               "f4E2M1FN", "f6E2M3FN", "f6E3M2FN", "f8E8M0FNU"});
  return types;
}();

/// The integers of 2 and 4 bits and the floats of up to 8, which not every backend has.
constexpr bool IsNarrow(const TypeCode& type) {
  const std::optional<DType> dtype = FindDType(&DTypeFacts::mlir_name, type.name);
  if (!dtype) return false;
  const DTypeFacts facts = FactsOf(*dtype);
  return facts.bits < 8 || (facts.bits == 8 && facts.kind == DTypeKind::kFloat);
}

inline constexpr CodeSet kNarrowVhloTypes = [] {
  CodeSet narrow;
  for (std::size_t code = 0; code < kVhloTypes.size(); ++code) {
    if (IsNarrow(kVhloTypes[code])) narrow.Add(code);
  }
  return narrow;
}();

constexpr TypeCode TypeCodeOf(Dialect dialect, std::uint64_t code) {
  if (dialect == Dialect::kVhlo && code < kVhloTypes.size()) return kVhloTypes[code];
  if (dialect == Dialect::kBuiltin && code < kBuiltinTypes.size()) return kBuiltinTypes[code];
  return {dialect == Dialect::kStablehlo && code == 0 ? TypeKind::kToken : TypeKind::kOther};
}

}  // namespace xjit::detail::bytecode
