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
