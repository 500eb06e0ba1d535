// Everything about a launch that does not depend on its inputs, settled once.
#pragma once

#include <absl/hash/hash.h>
#include <absl/status/statusor.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <xjit/launch/device.h>
#include <xjit/launch/error.h>
#include <xjit/launch/function_layout.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <ostream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace xjit {

struct ConfigOptions {
  bool use_pjrt = false;    ///< Compile through PjRt. A PjRt plug-in always does.
  bool split_form = false;  ///< Compile as for TensorFlow's `_XlaCompile` and `_XlaRun`, which never reuse buffers.
  std::map<std::string, std::string> compiler_flags = {};  ///< For the back end.
  std::vector<DeviceKind> device_kinds = {};               ///< Searched in order, before the built-in ones.
};

/// What the back end should tell its compiler.
struct CompileOptions {
  bool use_pjrt = false;
  bool allow_host_custom_calls = false;  ///< On the host platform, without PjRt.
  bool pass_through_inputs = false;      ///< An output may be an input's buffer.
  bool reuse_variable_buffers = false;   ///< An update may overwrite the old value: see `Call::Donate`.
  bool tuple_single_result = false;      ///< Always false.
  std::string layout = {};               ///< From the device's metadata.
  std::map<std::string, std::string> compiler_flags = {};

  friend bool operator==(const CompileOptions&, const CompileOptions&) = default;
};

enum class AllocatorOwner {
  kDevice,   ///< The device's default allocator, on the launch's stream if there is one.
  kBackend,  ///< The compiler's own: an XLA device's default allocator only makes placeholders.
};

namespace detail {

struct ConfigState {
  ResolvedDevice device;
  FunctionLayout function;
  std::vector<InputRole> roles;
  CompileOptions options;
  std::string text;  // Spells out all of the above without ambiguity.
  std::size_t hash = 0;

  /// What tells apart configs with the same text. Without a fingerprint nothing says that their bodies are the same, so
  /// it is this object's address, which no other can have while a copy of the config exists.
  std::uintptr_t instance() const { return function.fingerprint.empty() ? reinterpret_cast<std::uintptr_t>(this) : 0; }
};

inline CompileOptions SettleCompileOptions(const ResolvedDevice& device, const FunctionLayout& function,
                                           const ConfigOptions& options) {
  const bool pjrt = options.use_pjrt || device.style == DeviceStyle::kPjRtPlugin;
  return {
      .use_pjrt = pjrt,
      .allow_host_custom_calls = !pjrt && absl::EqualsIgnoreCase(device.platform, kHostPlatform),
      .pass_through_inputs = !pjrt && !function.has_ref_variables && device.style != DeviceStyle::kXla,
      .reuse_variable_buffers = !options.split_form && !function.has_ref_variables,
      .layout = device.metadata ? device.metadata->layout : "",
      .compiler_flags = options.compiler_flags,
  };
}

/// How the text of every config of this function starts.
inline std::string FunctionLabel(std::string_view name) { return "function " + detail::QuotedName(name); }
inline std::string FunctionLabel(std::string_view name, std::string_view fingerprint) {
  return absl::StrCat(detail::FunctionLabel(name),
                      fingerprint.empty() ? "" : " version " + detail::QuotedName(fingerprint), "(");
}

inline std::string ConfigText(const ConfigState& state) {
  const auto& [device, function, roles, options, unused_text, unused_hash] = state;
  std::string text = detail::FunctionLabel(function.name, function.fingerprint);
  const auto flag = [&](const char* name, bool set) {
    if (set) absl::StrAppend(&text, " ", name);
  };
  const auto field = [&](std::string_view name, const std::string& value) {
    if (!value.empty()) absl::StrAppend(&text, " ", detail::AbslView(name), "=", detail::QuotedName(value));
  };
  const auto table = [&](const char* name, const std::map<std::string, std::string>& entries) {
    for (const auto& [key, value] : entries) {
      absl::StrAppend(&text, " ", name, "[", detail::QuotedName(key), "]=", detail::QuotedName(value));
    }
  };
  for (const InputRole& role : roles) {
    const bool read_only = detail::IsResource(role.kind) && !role.writable;
    absl::StrAppend(&text, &role == roles.data() ? "" : ", ", read_only ? "read-only " : "",
                    detail::AbslView(NameOf(role.kind)));
  }
  text += ")";
  table("attribute", function.attributes);
  flag("has_ref_variables", function.has_ref_variables);
  flag("must_compile", function.must_compile);

  absl::StrAppend(&text, " on ", detail::QuotedName(device.name.Canonical()), " ordinal=", device.ordinal);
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

struct ConfigAccess;

}  // namespace detail

/// One function on one device. Immutable, so any number of threads may read it. It borrows nothing, and copies share
/// their data.
class LaunchConfig {
 public:
  /// Without a fingerprint, each call makes a function of its own, which compiles anew: create it once and keep it.
  /// Errors: InvalidArgument, with the cause kUnknownDevice, kBadDevice or kBadLayout.
  static absl::StatusOr<LaunchConfig> Create(const DeviceDescription& device, FunctionLayout function,
                                             const ConfigOptions& options = {}) {
    auto resolved = detail::ResolveDevice(device, options.device_kinds);
    if (!resolved.ok()) return resolved.status();
    auto roles = detail::InputRoles(function);
    if (!roles.ok()) return WithContext(roles.status(), detail::FunctionLabel(function.name));

    auto state = std::make_shared<detail::ConfigState>();
    state->options = detail::SettleCompileOptions(*resolved, function, options);
    state->device = *std::move(resolved);
    state->function = std::move(function);
    state->roles = *std::move(roles);
    state->text = detail::ConfigText(*state);
    state->hash = absl::HashOf(state->text, state->instance());
    return LaunchConfig(std::move(state));
  }

  // Moving copies, so that no config is ever empty.
  LaunchConfig(const LaunchConfig&) = default;
  LaunchConfig& operator=(const LaunchConfig&) = default;

  const FunctionLayout& function() const { return state_->function; }
  /// Requires: `0 <= input < function().inputs`.
  InputKind kind(int input) const { return state_->roles[input].kind; }

  const std::string& device_name() const { return state_->device.name.text; }
  const std::string& device_type() const { return state_->device.type; }  ///< In capitals.
  const std::string& device_model() const { return state_->device.model; }
  int ordinal() const { return state_->device.ordinal; }
  const std::string& platform() const { return state_->device.platform; }  ///< Empty if the device has none.
  const std::string& compile_for() const { return state_->device.compile_for; }
  bool is_xla_device() const { return state_->device.style == detail::DeviceStyle::kXla; }
  bool multiple_streams() const { return is_xla_device() && state_->device.metadata->multiple_streams; }
  AllocatorOwner allocator() const { return is_xla_device() ? AllocatorOwner::kBackend : AllocatorOwner::kDevice; }
  const CompileOptions& compile_options() const { return state_->options; }

  /// Errors: FailedPrecondition with the cause kNoMetadata, unless this is an XLA device or a PjRt plug-in.
  absl::StatusOr<DeviceMetadata> metadata() const {
    if (state_->device.metadata) return *state_->device.metadata;
    return detail::LaunchFailure(absl::StatusCode::kFailedPrecondition, LaunchError::kNoMetadata, "device ",
                                 detail::QuotedName(device_name()),
                                 " has no metadata: it is neither an XLA device nor a PjRt plug-in");
  }

  /// One line, with every fact of the config.
  const std::string& ToString() const { return state_->text; }

  /// Whether they share executables: one is a copy of the other, or they have a fingerprint and agree in every fact.
  friend bool operator==(const LaunchConfig& a, const LaunchConfig& b) {
    return a.state_ == b.state_ || (a.state_->instance() == b.state_->instance() && a.ToString() == b.ToString());
  }
  friend std::ostream& operator<<(std::ostream& out, const LaunchConfig& config) { return out << config.ToString(); }
  template <class Hasher>
  friend Hasher AbslHashValue(Hasher hasher, const LaunchConfig& config) {
    return Hasher::combine(std::move(hasher), config.state_->hash);
  }

 private:
  friend struct detail::ConfigAccess;
  explicit LaunchConfig(std::shared_ptr<const detail::ConfigState> state) : state_(std::move(state)) {}

  std::shared_ptr<const detail::ConfigState> state_;
};

namespace detail {

struct ConfigAccess {
  static const ConfigState& State(const LaunchConfig& config) { return *config.state_; }
  static bool IsLastCopy(const LaunchConfig& config) { return config.state_.use_count() == 1; }
};

/// Names the function in an error.
[[gnu::cold]] inline absl::Status InFunction(const LaunchConfig& config, const absl::Status& status) {
  return WithContext(status, detail::FunctionLabel(config.function().name));
}

}  // namespace detail
}  // namespace xjit

template <>
struct std::hash<xjit::LaunchConfig> : absl::Hash<xjit::LaunchConfig> {};
