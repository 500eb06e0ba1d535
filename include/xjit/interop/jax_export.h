// Reads what `jax.export.Exported.serialize()` writes. Needs the FlatBuffers headers.
#pragma once

#include <absl/status/statusor.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <flatbuffers/flatbuffers.h>
#include <xjit/call_module/call.h>
#include <xjit/call_module/target.h>
#include <xjit/core/status.h>

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <string>
#include <string_view>
#include <vector>

namespace xjit {

struct JaxExport {
  int serialization_version = 0;
  int calling_convention_version = 0;
  std::string function_name;
  std::vector<std::string> platforms;        ///< In lower case, as stored.
  std::vector<std::string> disabled_checks;  ///< "platform", "shape_assertions" or "custom_call:TARGET".
  std::vector<std::string> in_avals;         ///< "float32[b,4]"
  std::vector<std::string> out_avals;
  std::vector<std::size_t> module_kept_var_idx;  ///< The inputs that the module takes: JAX drops unused ones.
  std::int64_t nr_devices = 0;
  bool uses_global_constants = false;
  ModuleBytes module;

  /// The call that jax2tf, with its default settings, makes of this export.
  ModuleCall Call() const {
    ModuleCall call{.module = module,
                    .version = calling_convention_version,
                    .disabled_checks = disabled_checks,
                    .use_shardy_partitioner = calling_convention_version >= detail::call_module::kShardySince};
    for (const std::string& platform : platforms) call.platforms.push_back(absl::AsciiStrToUpper(platform));
    return call;
  }
};

namespace detail::jax_export {

/// Reads fields by slot number, verifying each before it is touched. A field that is absent or damaged is empty.
class Fields {
 public:
  using Table = flatbuffers::Table;

  explicit Fields(std::string_view bytes)
      : start_(reinterpret_cast<const std::uint8_t*>(bytes.data())),
        verifier_(start_, bytes.size()),
        allowance_(64 * bytes.size()) {}

  bool ok() const { return ok_; }
  bool Require(bool condition) { return ok_ = ok_ && condition; }

  const Table* Root() {
    return Require(verifier_.VerifyOffset(0) != 0) ? Opened(flatbuffers::GetRoot<Table>(start_)) : nullptr;
  }

  template <class T>
  T Scalar(const Table* table, int slot) {
    const bool sound = table != nullptr && Require(table->VerifyField<T>(verifier_, Offset(slot), sizeof(T)));
    return sound ? table->GetField<T>(Offset(slot), 0) : 0;
  }

  template <class T>
  const flatbuffers::Vector<T>* Vector(const Table* table, int slot) {
    const auto* vector = Pointer<flatbuffers::Vector<T>>(table, slot);
    return Require(verifier_.VerifyVector(vector)) ? vector : nullptr;
  }

  template <class T>
  std::vector<std::size_t> Indices(const Table* table, int slot) {
    const auto* vector = Vector<T>(table, slot);
    return vector == nullptr ? std::vector<std::size_t>() : std::vector<std::size_t>(vector->begin(), vector->end());
  }

  std::string String(const Table* table, int slot) { return Copy(Pointer<flatbuffers::String>(table, slot)); }

  std::vector<std::string> Strings(const Table* table, int slot) {
    std::vector<std::string> strings;
    for (const auto* string : Items<flatbuffers::String>(table, slot)) strings.push_back(Copy(string));
    return strings;
  }

  std::vector<const Table*> Tables(const Table* table, int slot) {
    std::vector<const Table*> tables = Items<Table>(table, slot);
    for (const Table*& item : tables) item = Opened(item);
    return tables;
  }

 private:
  static flatbuffers::voffset_t Offset(int slot) { return static_cast<flatbuffers::voffset_t>(4 + 2 * slot); }

  // Offsets may share a target, so what is copied out is counted against the size of the file.
  bool Spend(std::size_t bytes) {
    if (Require(bytes <= allowance_)) allowance_ -= bytes;
    return ok_;
  }

  const Table* Opened(const Table* table) {
    return Require(table->VerifyTableStart(verifier_) && verifier_.EndTable()) ? table : nullptr;
  }

  template <class T>
  const T* Pointer(const Table* table, int slot) {
    const bool sound = table != nullptr && Require(table->VerifyOffset(verifier_, Offset(slot)));
    return sound ? table->GetPointer<const T*>(Offset(slot)) : nullptr;
  }

  template <class T>
  std::vector<const T*> Items(const Table* table, int slot) {
    std::vector<const T*> items;
    const auto* vector = Vector<flatbuffers::Offset<T>>(table, slot);
    for (flatbuffers::uoffset_t i = 0; vector != nullptr && i < vector->size() && Spend(sizeof(T*)); ++i) {
      const auto position = static_cast<std::size_t>(vector->Data() - start_) + i * sizeof(flatbuffers::uoffset_t);
      if (Require(verifier_.VerifyOffset(position) != 0)) items.push_back(vector->Get(i));
    }
    return items;
  }

  std::string Copy(const flatbuffers::String* string) {
    return string != nullptr && Require(verifier_.VerifyString(string)) && Spend(string->size()) ? string->str() : "";
  }

  const std::uint8_t* start_;
  flatbuffers::Verifier verifier_;
  std::size_t allowance_;
  bool ok_ = true;
};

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
  kNrDevices = 18,
  kDistinctAvals = 19,
  kInAvalIndices = 22,
  kOutAvalIndices = 23,
};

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
  constexpr const char* kDtypes[] = {"bool",          "int8",
                                     "int16",         "int32",
                                     "int64",         "uint8",
                                     "uint16",        "uint32",
                                     "uint64",        "float16",
                                     "float32",       "float64",
                                     "complex64",     "complex128",
                                     "bfloat16",      "int4",
                                     "uint4",         "float8_e4m3b11fnuz",
                                     "float8_e4m3fn", "float8_e4m3fnuz",
                                     "float8_e5m2",   "float8_e5m2fnuz",
                                     "float0",        "float8_e4m3",
                                     "float8_e3m4",   "float8_e8m0fnu",
                                     "float4_e2m1fn", "key<fry>",
                                     "key<rbg>",      "key<urbg>"};
  std::vector<std::string> avals;
  for (const Fields::Table* aval : AvalTables(fields, exported, slot, index_slot)) {
    const auto dtype = fields.Scalar<std::uint8_t>(aval, kDtypeSlot);
    std::string sizes;
    for (const std::string& size : fields.Strings(aval, kShapeSlot)) {
      absl::StrAppend(&sizes, sizes.empty() ? "" : ",", size);
    }
    avals.push_back(absl::StrCat(dtype < std::size(kDtypes) ? kDtypes[dtype] : "unknown", "[", sizes, "]"));
  }
  return avals;
}

inline std::string DisabledCheck(Fields& fields, const Fields::Table* check) {
  constexpr int kKindSlot = 0, kTargetSlot = 1;
  const int kind = fields.Scalar<std::uint8_t>(check, kKindSlot);
  if (kind == 1) return "custom_call:" + fields.String(check, kTargetSlot);
  return kind == 0 ? "platform" : kind == 2 ? "shape_assertions" : absl::StrCat("kind ", kind);
}

}  // namespace detail::jax_export

/// The result borrows the module from `bytes`, or owns a temporary. A VJP that was serialized with it is not read.
/// Errors: InvalidArgument if `bytes` are not such an export, are damaged, or do not start on a multiple of 4.
inline absl::StatusOr<JaxExport> ReadJaxExport(const ModuleBytes& bytes) {
  using namespace detail::jax_export;
  if (reinterpret_cast<std::uintptr_t>(bytes.data()) % alignof(flatbuffers::uoffset_t) != 0) {
    return absl::InvalidArgumentError("jax.export: FlatBuffers needs the bytes at an address that is a multiple of 4");
  }
  if (bytes.size() >= static_cast<std::size_t>(FLATBUFFERS_MAX_BUFFER_SIZE)) {
    return absl::InvalidArgumentError("jax.export: got 2 GiB or more, which is FlatBuffers' limit");
  }
  Fields fields(bytes);
  const Fields::Table* root = fields.Root();
  JaxExport exported;
  exported.serialization_version = fields.Scalar<std::uint16_t>(root, kSerializationVersion);
  exported.calling_convention_version = fields.Scalar<std::uint16_t>(root, kCallingConventionVersion);
  exported.function_name = fields.String(root, kFunctionName);
  exported.platforms = fields.Strings(root, kPlatforms);
  for (const Fields::Table* check : fields.Tables(root, kDisabledChecks)) {
    exported.disabled_checks.push_back(DisabledCheck(fields, check));
  }
  exported.in_avals = Avals(fields, root, kInAvals, kInAvalIndices);
  exported.out_avals = Avals(fields, root, kOutAvals, kOutAvalIndices);
  exported.module_kept_var_idx = fields.Indices<std::uint16_t>(root, kKeptInputs);
  exported.nr_devices = fields.Scalar<std::uint32_t>(root, kNrDevices);
  if (exported.nr_devices == 0) exported.nr_devices = fields.Scalar<std::int16_t>(root, kNrDevicesShort);
  exported.uses_global_constants = fields.Scalar<std::uint8_t>(root, kUsesGlobalConstants) != 0;
  const auto* module = fields.Vector<std::uint8_t>(root, kModule);
  if (!fields.ok() || module == nullptr) {
    return absl::InvalidArgumentError("not a serialized jax.export, or a damaged one");
  }
  exported.module = ModuleBytes(bytes, {reinterpret_cast<const char*>(module->data()), module->size()});
  return exported;
}

}  // namespace xjit
