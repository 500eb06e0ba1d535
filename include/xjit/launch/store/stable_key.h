// The whole key of an executable, in bytes that are the same in every process, and the way back from them.
#pragma once

#include <absl/status/statusor.h>
#include <xjit/core/dtype.h>
#include <xjit/launch/config.h>
#include <xjit/launch/detail/bytes.h>
#include <xjit/launch/signature.h>
#include <xjit/launch/store/entry.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace xjit::detail {

inline std::string StableKey(const Signature& signature, std::string_view target) {
  std::string key;
  detail::AppendNumber(key, kStoreFormat);
  detail::AppendString(key, target);
  key += ConfigAccess::State(signature.config()).bytes;
  for (const InputSpec& input : signature.inputs()) {
    detail::AppendNumber(key, input.same_as ? *input.same_as + 1 : 0);
    detail::AppendNumber(key, input.initialized ? 1 : 0);
    if (!input.initialized) continue;
    // By name, so that the order of `DType` is free to change.
    const std::string_view dtype = detail::FactsOf(input.dtype).name;
    detail::AppendString(key, dtype);
    if (dtype.empty()) detail::AppendNumber(key, static_cast<std::uint64_t>(input.dtype));
    detail::AppendNumber(key, input.dims.size());
    for (const std::int64_t dim : input.dims) detail::AppendNumber(key, dim);
    detail::AppendString(key, {reinterpret_cast<const char*>(input.bytes.data()), input.bytes.size()});
  }
  return key;
}

/// Reads what `ConfigBytes` wrote, as the description that gives such a config.
inline absl::StatusOr<LaunchConfig> ReadConfig(ByteReader& reader) {
  FunctionLayout function;
  function.name = reader.String();
  function.fingerprint = reader.String();
  for (const char input : reader.String().substr(0, kMaxInputs + 1)) {
    if ((input & kFlagConstant) != 0) function.constants.push_back(function.inputs);
    if ((input & kFlagResource) != 0) function.resources.push_back(function.inputs);
    if ((input & (kFlagResource | kFlagWritable)) == kFlagResource) function.read_only.push_back(function.inputs);
    ++function.inputs;
  }
  function.attributes = reader.Map();

  DeviceDescription device;
  DeviceMetadata metadata;
  device.name = reader.String();
  device.type = reader.String();
  device.model = reader.String();
  metadata.compile_for = reader.String();
  metadata.platform = device.platform = reader.String();
  metadata.layout = reader.String();
  device.ordinal = static_cast<int>(reader.Number());
  const std::uint64_t style = reader.Number(), flags = reader.Number();
  function.has_ref_variables = (flags & kFlagHasRefVariables) != 0;
  function.must_compile = (flags & kFlagMustCompile) != 0;
  metadata.multiple_streams = (flags & kFlagMultipleStreams) != 0;
  if (style == static_cast<std::uint64_t>(DeviceStyle::kXla)) device.xla_metadata = metadata;
  if (style == static_cast<std::uint64_t>(DeviceStyle::kPjRtPlugin)) device.pjrt_metadata = metadata;

  return LaunchConfig::Create(device, std::move(function),
                              {.use_pjrt = (flags & kFlagUsePjrt) != 0,
                               .split_form = (flags & kFlagReuseVariableBuffers) == 0,
                               .compiler_flags = reader.Map(),
                               .device_kinds = {{device.type, metadata.compile_for, metadata.platform}}});
}

inline InputSpec ReadInputSpec(ByteReader& reader) {
  InputSpec input;
  if (const std::uint64_t same_as = reader.Number(); same_as != 0) input.same_as = static_cast<int>(same_as - 1);
  input.initialized = reader.Number() != 0;
  if (!input.initialized) return input;
  const std::optional<DType> listed = detail::FindDType(&DTypeFacts::name, reader.String());
  input.dtype = listed ? *listed : static_cast<DType>(reader.Number());
  for (std::uint64_t rank = reader.Number(); rank > 0 && reader.ok(); --rank) {
    input.dims.push_back(static_cast<std::int64_t>(reader.Number()));
  }
  const std::string_view value = reader.String();
  const auto* bytes = reinterpret_cast<const std::byte*>(value.data());
  input.bytes.assign(bytes, bytes + value.size());
  return input;
}

/// The signature whose `StableKey` for `target` is exactly `key`, if there is one.
inline std::optional<Signature> ParseStableKey(std::string_view key, std::string_view target) {
  ByteReader reader(key);
  if (reader.Number() != kStoreFormat || reader.String() != target) return std::nullopt;
  const absl::StatusOr<LaunchConfig> config = detail::ReadConfig(reader);
  if (!config.ok() || config->function().fingerprint.empty()) return std::nullopt;
  std::vector<InputSpec> inputs;
  for (int index = 0; index < config->function().inputs && reader.ok(); ++index) {
    inputs.push_back(detail::ReadInputSpec(reader));
  }
  absl::StatusOr<Signature> signature = Signature::Create(*config, std::move(inputs));
  if (!signature.ok() || detail::StableKey(*signature, target) != key) return std::nullopt;
  return *std::move(signature);
}

}  // namespace xjit::detail
