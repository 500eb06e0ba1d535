// Where a serialized jax.export keeps each thing.
#pragma once

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <xjit/core/dtype.h>
#include <xjit/interop/jax/fields.h>

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string>
#include <variant>
#include <vector>

namespace xjit::detail::jax_export {

enum ExportedSlot {
  kSerializationVersion = 0,
  kFunctionName = 1,
  kInAvals = 3,
  kOutAvals = 5,
  kNrDevicesShort = 6,
  kPlatforms = 9,
  kDisabledChecks = 12,
  kModule = 13,
  kCallingConventionVersion = 14,
  kKeptInputs = 15,
  kUsesGlobalConstants = 16,
  kVjp = 17,
  kNrDevices = 18,
  kDistinctAvals = 19,
  kInAvalIndices = 22,
  kOutAvalIndices = 23,
};

/// The name of a dtype, by its number in the file.
inline std::string DtypeName(std::size_t number) {
  using enum DType;
  using Entry = std::variant<DType, const char*>;  // A name stands for a type that only JAX has.
  constexpr Entry kDtypes[] = {
      kBool,         kInt8,           kInt16,        kInt32,          kInt64,     kUint8,
      kUint16,       kUint32,         kUint64,       kFloat16,        kFloat32,   kFloat64,
      kComplex64,    kComplex128,     kBfloat16,     kInt4,           kUint4,     kFloat8E4M3B11FNUZ,
      kFloat8E4M3FN, kFloat8E4M3FNUZ, kFloat8E5M2,   kFloat8E5M2FNUZ, "float0",   kFloat8E4M3,
      kFloat8E3M4,   kFloat8E8M0FNU,  kFloat4E2M1FN, "key<fry>",      "key<rbg>", "key<urbg>"};
  if (number >= std::size(kDtypes)) return "unknown";
  const DType* dtype = std::get_if<DType>(&kDtypes[number]);
  return dtype != nullptr ? NameOf(*dtype) : std::get<const char*>(kDtypes[number]);
}

/// Newer files list each distinct aval once, and refer to it by index.
inline std::vector<const Fields::Table*> AvalTables(Fields& fields, const Fields::Table* exported, int slot,
                                                    int index_slot) {
  const std::vector<const Fields::Table*> distinct = fields.Tables(exported, kDistinctAvals);
  if (distinct.empty()) return fields.Tables(exported, slot);
  std::vector<const Fields::Table*> tables;
  for (const std::size_t index : fields.Indices<std::uint32_t>(exported, index_slot)) {
    if (fields.Require(index < distinct.size())) tables.push_back(distinct[index]);
  }
  return tables;
}

inline std::vector<std::string> Avals(Fields& fields, const Fields::Table* exported, int slot, int index_slot) {
  constexpr int kShapeSlot = 1, kDtypeSlot = 2;
  std::vector<std::string> avals;
  for (const Fields::Table* aval : AvalTables(fields, exported, slot, index_slot)) {
    const auto dtype = fields.Scalar<std::uint8_t>(aval, kDtypeSlot);
    avals.push_back(absl::StrCat(DtypeName(dtype), "[", absl::StrJoin(fields.Strings(aval, kShapeSlot), ","), "]"));
  }
  return avals;
}

inline std::string DisabledCheck(Fields& fields, const Fields::Table* check) {
  constexpr int kKindSlot = 0, kTargetSlot = 1;
  const int kind = fields.Scalar<std::uint8_t>(check, kKindSlot);
  if (kind == 1) return "custom_call:" + fields.String(check, kTargetSlot);
  return kind == 0 ? "platform" : kind == 2 ? "shape_assertions" : absl::StrCat("kind ", kind);
}

}  // namespace xjit::detail::jax_export
