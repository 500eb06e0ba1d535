// Everything about a launch that does not depend on its inputs, settled once.
#pragma once

#include <absl/hash/hash.h>
#include <absl/status/statusor.h>
#include <xjit/launch/detail/config_state.h>
#include <xjit/launch/device.h>
#include <xjit/launch/error.h>
#include <xjit/launch/function_layout.h>
#include <xjit/launch/xla_device.h>

#include <functional>
#include <map>
#include <memory>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

namespace xjit {

struct ConfigOptions {
  bool use_pjrt = false;    ///< Compile through PjRt. A PjRt plug-in always does.
  bool split_form = false;  ///< Compile as for TensorFlow's `_XlaCompile` and `_XlaRun`, which never reuse buffers.
  std::map<std::string, std::string> compiler_flags = {};  ///< For the back end.
  std::vector<DeviceKind> device_kinds = {};               ///< Searched in order, before the built-in ones.
};

namespace detail {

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
    state->options = detail::XlaCompileOptions(resolved->style, resolved->platform,
                                               {.use_pjrt = options.use_pjrt,
                                                .split_form = options.split_form,
                                                .has_ref_variables = function.has_ref_variables});
    if (resolved->metadata) state->options.layout = resolved->metadata->layout;
    state->options.compiler_flags = options.compiler_flags;
    state->device = *std::move(resolved);
    state->function = std::move(function);
    state->roles = *std::move(roles);
    state->bytes = detail::ConfigBytes(*state);
    state->text = detail::ConfigText(*state);
    state->hash = absl::HashOf(state->bytes, state->instance());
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
                                 detail::Quoted(device_name()),
                                 " has no metadata: it is neither an XLA device nor a PjRt plug-in");
  }

  /// One line, with every fact of the config. Long names are cut short, so compare configs and not their text.
  const std::string& ToString() const { return state_->text; }

  /// Whether they share executables: one is a copy of the other, or they have a fingerprint and agree in every fact.
  friend bool operator==(const LaunchConfig& a, const LaunchConfig& b) {
    return a.state_ == b.state_ || (a.state_->instance() == b.state_->instance() && a.state_->bytes == b.state_->bytes);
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

[[gnu::cold]] inline absl::Status InInput(const LaunchConfig& config, int index, const absl::Status& status) {
  return detail::InFunction(config, WithContext(status, detail::InputLabel(config.kind(index), index)));
}

}  // namespace detail
}  // namespace xjit

template <>
struct std::hash<xjit::LaunchConfig> : absl::Hash<xjit::LaunchConfig> {};
