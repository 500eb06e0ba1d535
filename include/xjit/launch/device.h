// A device as its owner describes it, and what follows from that for a launch.
#pragma once

#include <absl/status/statusor.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/types/span.h>
#include <xjit/core/detail/text.h>
#include <xjit/launch/detail/device_address.h>
#include <xjit/launch/error.h>
#include <xjit/launch/xla_device.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace xjit {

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
  for (const auto& [built_in, compile_for] : kBuiltInDevices) kinds.push_back({built_in, compile_for});
  for (const DeviceKind& kind : kinds) {
    if (absl::EqualsIgnoreCase(kind.type, type)) return kind;
  }
  const std::string known =
      detail::Abridged(kinds.size(), ", ", [&](std::size_t i) { return detail::Quoted(kinds[i].type); });
  return detail::InvalidLaunch(LaunchError::kUnknownDevice, "got type ", detail::Quoted(type), ", want one of ", known,
                               "; give the device metadata, or add a DeviceKind");
}

/// Fills in the style, platform, target and metadata of `device`.
inline absl::Status ResolveStyle(const DeviceDescription& given, absl::Span<const DeviceKind> kinds,
                                 ResolvedDevice& device) {
  device.style = detail::StyleOf(device.type, given.xla_metadata.has_value(), given.pjrt_metadata.has_value());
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
  const auto built_in = [](const std::string& type) {
    return std::ranges::any_of(kBuiltInDevices, [&](const auto& row) { return type == row.first; });
  };
  const std::optional<DeviceAddress>& address = device.name.address;
  if (!address || address->type == device.type || !built_in(address->type) || !built_in(device.type)) {
    return absl::OkStatus();
  }
  return detail::InvalidLaunch(LaunchError::kBadDevice, "got type ", detail::Quoted(device.type),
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
                                            : detail::ResolveStyle(given, kinds, device);
  status.Update(detail::CheckNameFitsType(device));
  if (!status.ok()) return WithContext(status, "device " + detail::Quoted(device.name.text));
  return device;
}

}  // namespace detail
}  // namespace xjit
