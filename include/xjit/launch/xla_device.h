// TensorFlow's table of devices and its compiler switches, for a back end that stands in for its XLA launch ops.
// Other back ends need only `CompileOptions::compiler_flags`.
#pragma once

#include <absl/strings/match.h>

#include <array>
#include <map>
#include <string>
#include <string_view>
#include <utility>

namespace xjit {

/// What a device that belongs to a compiler says about itself.
struct DeviceMetadata {
  std::string compile_for = {};   ///< Required: "XLA_CPU_JIT".
  std::string platform = {};      ///< XLA devices only, and required there: "Host", "CUDA".
  bool multiple_streams = false;  ///< XLA devices only.
  std::string layout = {};        ///< Names the device's way of laying out tensors, for the back end.

  friend bool operator==(const DeviceMetadata&, const DeviceMetadata&) = default;
};

/// What the back end should tell its compiler.
struct CompileOptions {
  bool use_pjrt = false;
  bool allow_host_custom_calls = false;  ///< On the host platform, without PjRt.
  bool pass_through_inputs = false;      ///< An output may be an input's buffer.
  bool reuse_variable_buffers = false;   ///< An update may overwrite the old value: see `Call::Donate`.
  bool tuple_single_result = false;      ///< XLA's `always_return_tuple`, which no launch op sets.
  std::string layout = {};               ///< From the device's metadata.
  std::map<std::string, std::string> compiler_flags = {};

  friend bool operator==(const CompileOptions&, const CompileOptions&) = default;
};

enum class AllocatorOwner {
  kDevice,   ///< The device's default allocator, on the launch's stream if there is one.
  kBackend,  ///< The compiler's own: an XLA device's default allocator only makes placeholders.
};

namespace detail {

/// Which row of TensorFlow's table a device falls in. The numbers are part of a config's byte form.
enum class DeviceStyle { kCpu = 0, kGpu = 1, kXla = 2, kPjRtPlugin = 3, kOther = 4 };

/// `type` is in capitals. The first row that fits decides.
constexpr DeviceStyle StyleOf(std::string_view type, bool has_xla_metadata, bool has_pjrt_metadata) {
  if (type == "CPU") return DeviceStyle::kCpu;
  if (type == "GPU") return DeviceStyle::kGpu;
  if (has_xla_metadata) return DeviceStyle::kXla;
  return has_pjrt_metadata ? DeviceStyle::kPjRtPlugin : DeviceStyle::kOther;
}

inline constexpr char kHostPlatform[] = "Host";

/// Each type, and what it compiles for.
inline constexpr std::array<std::pair<const char*, const char*>, 3> kBuiltInDevices = {
    {{"CPU", "XLA_CPU_JIT"}, {"GPU", "XLA_GPU_JIT"}, {"TPU", "XLA_TPU_JIT"}}};

struct XlaSwitches {
  bool use_pjrt;
  bool split_form;
  bool has_ref_variables;
};

/// The options that TensorFlow's launch ops would choose, without the layout and the flags.
inline CompileOptions XlaCompileOptions(DeviceStyle style, const std::string& platform, XlaSwitches switches) {
  const bool pjrt = switches.use_pjrt || style == DeviceStyle::kPjRtPlugin;
  return {
      .use_pjrt = pjrt,
      .allow_host_custom_calls = !pjrt && absl::EqualsIgnoreCase(platform, kHostPlatform),
      .pass_through_inputs = !pjrt && !switches.has_ref_variables && style != DeviceStyle::kXla,
      .reuse_variable_buffers = !switches.split_form && !switches.has_ref_variables,
  };
}

}  // namespace detail
}  // namespace xjit
