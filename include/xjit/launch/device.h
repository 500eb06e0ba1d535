// A device as its owner describes it, and what follows from that for a launch.
#pragma once

#include <absl/status/statusor.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/types/span.h>
#include <xjit/launch/detail/device_address.h>
#include <xjit/launch/error.h>

#include <optional>
#include <string>
#include <vector>

namespace xjit {

/// What a device that belongs to a compiler says about itself.
struct DeviceMetadata {
  std::string compile_for = {};   ///< Required: "XLA_CPU_JIT".
  std::string platform = {};      ///< XLA devices only, and required there: "Host", "CUDA".
  bool multiple_streams = false;  ///< XLA devices only.
  std::string layout = {};        ///< Names the device's way of laying out tensors, for the back end.

  friend bool operator==(const DeviceMetadata&, const DeviceMetadata&) = default;
};

struct DeviceDescription {
  std::string type = "CPU";   ///< In any letter case.
  int ordinal = 0;            ///< Which one of its type.
  std::string name = {};      ///< What its variables call it. If empty, "TYPE:ordinal".
  std::string platform = {};  ///< GPUs only, and required there: "CUDA", "ROCM".
  std::string model = {};     ///< The hardware, for the back end: "sm_90".
  std::optional<DeviceMetadata> xla_metadata = {};
  std::optional<DeviceMetadata> pjrt_metadata = {};
};

/// Adds a type of device that has no metadata, or changes what a built-in type compiles for.
struct DeviceKind {
  std::string type = {};
  std::string compile_for = {};
  std::string platform = {};  ///< Ignored for "CPU" and "GPU".
};

namespace detail {

/// The first of these that fits a description decides.
enum class DeviceStyle { kCpu, kGpu, kXla, kPjRtPlugin, kOther };

inline constexpr char kHostPlatform[] = "Host";

struct ResolvedDevice {
  std::string type;
  int ordinal = 0;
  DeviceLabel name;
  std::string model;
  DeviceStyle style = DeviceStyle::kOther;
  std::string platform;
  std::string compile_for;
  std::optional<DeviceMetadata> metadata;
};

inline absl::StatusOr<DeviceKind> FindDeviceKind(const std::string& type, absl::Span<const DeviceKind> added) {
  std::vector<DeviceKind> kinds(added.begin(), added.end());
  kinds.insert(kinds.end(), {{"CPU", "XLA_CPU_JIT"}, {"GPU", "XLA_GPU_JIT"}, {"TPU", "XLA_TPU_JIT"}});
  std::string known;
  for (const DeviceKind& kind : kinds) {
    if (absl::EqualsIgnoreCase(kind.type, type)) return kind;
    absl::StrAppend(&known, known.empty() ? "" : ", ", detail::QuotedName(kind.type));
  }
  return detail::InvalidLaunch(LaunchError::kUnknownDevice, "got type ", detail::QuotedName(type), ", want one of ",
                               known, "; give the device metadata, or add a DeviceKind");
}

/// Fills in the style, platform, target and metadata of `device`.
inline absl::Status SettleDeviceStyle(const DeviceDescription& given, absl::Span<const DeviceKind> kinds,
                                      ResolvedDevice& device) {
  device.style = device.type == "CPU"   ? DeviceStyle::kCpu
                 : device.type == "GPU" ? DeviceStyle::kGpu
                 : given.xla_metadata   ? DeviceStyle::kXla
                 : given.pjrt_metadata  ? DeviceStyle::kPjRtPlugin
                                        : DeviceStyle::kOther;
  if (device.style == DeviceStyle::kXla || device.style == DeviceStyle::kPjRtPlugin) {
    device.metadata = device.style == DeviceStyle::kXla ? given.xla_metadata : given.pjrt_metadata;
    device.compile_for = device.metadata->compile_for;
    if (device.style == DeviceStyle::kXla) device.platform = device.metadata->platform;
  } else {
    const absl::StatusOr<DeviceKind> kind = detail::FindDeviceKind(device.type, kinds);
    if (!kind.ok()) return kind.status();
    device.compile_for = kind->compile_for;
    device.platform = device.style == DeviceStyle::kCpu   ? kHostPlatform
                      : device.style == DeviceStyle::kGpu ? given.platform
                                                          : kind->platform;
  }
  if (device.compile_for.empty()) return detail::InvalidLaunch(LaunchError::kBadDevice, "compile_for is empty");
  if (device.platform.empty() && (device.style == DeviceStyle::kGpu || device.style == DeviceStyle::kXla)) {
    return detail::InvalidLaunch(LaunchError::kBadDevice, "platform is empty, want one such as \"CUDA\"");
  }
  return absl::OkStatus();
}

/// `type` has a default, so a GPU that is described by its name alone would otherwise get code for the CPU.
inline absl::Status CheckNameFitsType(const ResolvedDevice& device) {
  const auto built_in = [](const std::string& type) { return type == "CPU" || type == "GPU" || type == "TPU"; };
  const std::optional<DeviceAddress>& address = device.name.address;
  if (!address || address->type == device.type || !built_in(address->type) || !built_in(device.type)) {
    return absl::OkStatus();
  }
  return detail::InvalidLaunch(LaunchError::kBadDevice, "got type ", detail::QuotedName(device.type),
                               ", but the name is that of a ", address->type);
}

inline absl::StatusOr<ResolvedDevice> ResolveDevice(const DeviceDescription& given,
                                                    absl::Span<const DeviceKind> kinds) {
  ResolvedDevice device;
  device.type = absl::AsciiStrToUpper(given.type);
  device.ordinal = given.ordinal;
  device.name = DeviceLabel(given.name.empty() ? absl::StrCat(device.type, ":", given.ordinal) : given.name);
  device.model = given.model;
  absl::Status status = given.type.empty()  ? detail::InvalidLaunch(LaunchError::kBadDevice, "type is empty")
                        : given.ordinal < 0 ? detail::InvalidLaunch(LaunchError::kBadDevice, "got ordinal ",
                                                                    given.ordinal, ", want 0 or more")
                                            : detail::SettleDeviceStyle(given, kinds, device);
  status.Update(detail::CheckNameFitsType(device));
  if (!status.ok()) return WithContext(status, "device " + detail::QuotedName(device.name.text));
  return device;
}

}  // namespace detail
}  // namespace xjit
