// Reads what `jax.export.Exported.serialize()` writes. Needs the FlatBuffers headers.
#pragma once

#include <absl/status/statusor.h>
#include <absl/strings/ascii.h>
#include <flatbuffers/flatbuffers.h>
#include <xjit/call_module/call.h>
#include <xjit/call_module/target.h>
#include <xjit/core/status.h>
#include <xjit/interop/jax/exported.h>

#include <cstddef>
#include <cstdint>
#include <string>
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
  std::vector<JaxExport> vjps;  ///< Those that were serialized with it: its VJP, the VJP of that, and so on.

  /// The call that jax2tf, with its default settings, makes of this export.
  ModuleCall Call() const {
    ModuleCall call{.module = module,
                    .version = calling_convention_version,
                    .disabled_checks = disabled_checks,
                    .use_shardy_partitioner = calling_convention_version >= detail::call_module::kShardySince,
                    .symbolic_outputs = out_avals};
    for (const std::string& platform : platforms) call.platforms.push_back(absl::AsciiStrToUpper(platform));
    return call;
  }
};

namespace detail::jax_export {

inline constexpr std::size_t kMaxVjpOrder = 16;

/// All but the VJPs.
inline JaxExport ReadExported(Fields& fields, const Fields::Table* table, const ModuleBytes& bytes) {
  JaxExport exported;
  exported.serialization_version = fields.Scalar<std::uint16_t>(table, kSerializationVersion);
  exported.calling_convention_version = fields.Scalar<std::uint16_t>(table, kCallingConventionVersion);
  exported.function_name = fields.String(table, kFunctionName);
  exported.platforms = fields.Strings(table, kPlatforms);
  for (const Fields::Table* check : fields.Tables(table, kDisabledChecks)) {
    exported.disabled_checks.push_back(DisabledCheck(fields, check));
  }
  exported.in_avals = Avals(fields, table, kInAvals, kInAvalIndices);
  exported.out_avals = Avals(fields, table, kOutAvals, kOutAvalIndices);
  exported.module_kept_var_idx = fields.Indices<std::uint16_t>(table, kKeptInputs);
  exported.nr_devices = fields.Scalar<std::uint32_t>(table, kNrDevices);
  if (exported.nr_devices == 0) exported.nr_devices = fields.Scalar<std::int16_t>(table, kNrDevicesShort);
  exported.uses_global_constants = fields.Scalar<std::uint8_t>(table, kUsesGlobalConstants) != 0;
  const auto* module = fields.Vector<std::uint8_t>(table, kModule);
  fields.Require(module != nullptr);
  if (module != nullptr) {
    exported.module = ModuleBytes(bytes, {reinterpret_cast<const char*>(module->data()), module->size()});
  }
  return exported;
}

}  // namespace detail::jax_export

/// The result borrows the module from `bytes`, or owns a temporary.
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
  const Fields::Table* table = fields.Root();
  JaxExport exported = ReadExported(fields, table, bytes);
  while ((table = fields.Child(table, kVjp)) != nullptr) {
    if (exported.vjps.size() == kMaxVjpOrder) {
      return absl::InvalidArgumentError("jax.export: its VJPs nest deeper than the limit of 16");
    }
    exported.vjps.push_back(ReadExported(fields, table, bytes));
  }
  if (!fields.ok()) return absl::InvalidArgumentError("not a serialized jax.export, or a damaged one");
  return exported;
}

}  // namespace xjit
