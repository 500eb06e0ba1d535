// The data behind a `LaunchConfig`, with the two forms of it: bytes to compare, and text to show.
#pragma once

#include <absl/strings/str_cat.h>
#include <xjit/core/detail/text.h>
#include <xjit/launch/detail/bytes.h>
#include <xjit/launch/device.h>
#include <xjit/launch/function_layout.h>
#include <xjit/launch/xla_device.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace xjit::detail {

struct ConfigState {
  ResolvedDevice device;
  FunctionLayout function;
  std::vector<InputRole> roles;
  CompileOptions options;
  std::string bytes;  // All of the above, without ambiguity.
  std::string text;   // For messages only: it cuts long names.
  std::size_t hash = 0;

  /// What tells apart configs with the same bytes. Without a fingerprint nothing says that their bodies are the same,
  /// so it is this object's address, which no other can have while a copy of the config exists.
  std::uintptr_t instance() const { return function.fingerprint.empty() ? reinterpret_cast<std::uintptr_t>(this) : 0; }
};

/// The bits of a config's byte form.
enum ConfigFlag : std::uint8_t {
  kFlagHasRefVariables = 1,
  kFlagMustCompile = 2,
  kFlagMultipleStreams = 4,
  kFlagUsePjrt = 8,
  kFlagAllowHostCustomCalls = 16,
  kFlagPassThroughInputs = 32,
  kFlagReuseVariableBuffers = 64,
};
enum InputFlag : std::uint8_t { kFlagConstant = 1, kFlagResource = 2, kFlagWritable = 4 };

constexpr int FlagIf(bool set, int flag) { return set ? flag : 0; }

/// Stored keys hold these bytes, so a change to them is a new format version.
inline std::string ConfigBytes(const ConfigState& state) {
  const auto& [device, function, roles, options, unused_bytes, unused_text, unused_hash] = state;
  std::string inputs;
  for (const InputRole& role : roles) {
    inputs += static_cast<char>(detail::FlagIf(detail::IsConstant(role.kind), kFlagConstant) |
                                detail::FlagIf(detail::IsResource(role.kind), kFlagResource) |
                                detail::FlagIf(role.writable, kFlagWritable));
  }
  std::string out;
  detail::AppendString(out, function.name);
  detail::AppendString(out, function.fingerprint);
  detail::AppendString(out, inputs);
  detail::AppendMap(out, function.attributes);
  detail::AppendString(out, device.name.Canonical());
  detail::AppendString(out, device.type);
  detail::AppendString(out, device.model);
  detail::AppendString(out, device.compile_for);
  detail::AppendString(out, device.metadata ? device.metadata->platform : device.platform);
  detail::AppendString(out, options.layout);
  detail::AppendNumber(out, device.ordinal);
  detail::AppendNumber(out, static_cast<std::uint64_t>(device.style));
  detail::AppendNumber(out,
                       detail::FlagIf(function.has_ref_variables, kFlagHasRefVariables) |
                           detail::FlagIf(function.must_compile, kFlagMustCompile) |
                           detail::FlagIf(device.metadata && device.metadata->multiple_streams, kFlagMultipleStreams) |
                           detail::FlagIf(options.use_pjrt, kFlagUsePjrt) |
                           detail::FlagIf(options.allow_host_custom_calls, kFlagAllowHostCustomCalls) |
                           detail::FlagIf(options.pass_through_inputs, kFlagPassThroughInputs) |
                           detail::FlagIf(options.reuse_variable_buffers, kFlagReuseVariableBuffers));
  detail::AppendMap(out, options.compiler_flags);
  return out;
}

/// `function "f"`, or with a fingerprint `function "f" version "2"`.
inline std::string FunctionLabel(std::string_view name, std::string_view fingerprint = {}) {
  return "function " + detail::Quoted(name) + (fingerprint.empty() ? "" : " version " + detail::Quoted(fingerprint));
}

inline std::string ConfigText(const ConfigState& state) {
  const auto& [device, function, roles, options, unused_bytes, unused_text, unused_hash] = state;
  std::string text = detail::FunctionLabel(function.name, function.fingerprint) + "(";
  const auto flag = [&](const char* name, bool set) {
    if (set) absl::StrAppend(&text, " ", name);
  };
  const auto field = [&](const char* name, const std::string& value) {
    if (!value.empty()) absl::StrAppend(&text, " ", name, "=", detail::Quoted(value));
  };
  const auto table = [&](const char* name, const std::map<std::string, std::string>& entries) {
    for (const auto& [key, value] : entries) {
      absl::StrAppend(&text, " ", name, "[", detail::Quoted(key), "]=", detail::Quoted(value));
    }
  };
  for (const InputRole& role : roles) {
    const bool read_only = detail::IsResource(role.kind) && !role.writable;
    text += detail::Cat(&role == roles.data() ? "" : ", ", read_only ? "read-only " : "", NameOf(role.kind));
  }
  text += ")";
  table("attribute", function.attributes);
  flag("has_ref_variables", function.has_ref_variables);
  flag("must_compile", function.must_compile);

  absl::StrAppend(&text, " on ", detail::Quoted(device.name.Canonical()), " ordinal=", device.ordinal);
  field("type", device.type);
  field("model", device.model);
  field("compile_for", device.compile_for);
  flag("xla_device", device.style == DeviceStyle::kXla);
  flag("pjrt_plugin", device.style == DeviceStyle::kPjRtPlugin);
  field("platform", device.metadata ? device.metadata->platform : device.platform);
  flag("multiple_streams", device.metadata && device.metadata->multiple_streams);

  field("layout", options.layout);
  flag("use_pjrt", options.use_pjrt);
  flag("allow_host_custom_calls", options.allow_host_custom_calls);
  flag("pass_through_inputs", options.pass_through_inputs);
  flag("reuse_variable_buffers", options.reuse_variable_buffers);
  table("flag", options.compiler_flags);
  return text;
}

}  // namespace xjit::detail
