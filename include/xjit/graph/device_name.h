// TensorFlow's device names, such as "/job:worker/task:1/device:GPU:0", and how placement sees any kind of device.
#pragma once

#include <absl/status/statusor.h>
#include <absl/strings/ascii.h>
#include <absl/types/span.h>
#include <xjit/graph/graph.h>
#include <xjit/graph/placement_traits.h>

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace xjit {

/// A field that is absent, or `*`, is unset.
struct DeviceName {
  std::optional<std::string> job = {};
  std::optional<std::int32_t> replica = {};
  std::optional<std::int32_t> task = {};
  std::optional<std::string> type = {};
  std::optional<std::int32_t> number = {};

  /// Errors: GraphError::kMalformed, also for a number above 2^31 - 1.
  static absl::StatusOr<DeviceName> Parse(std::string_view text);
  /// Also takes a name that is local to a task, such as "CPU:0".
  static absl::StatusOr<DeviceName> ParseFullOrLocal(std::string_view text);

  /// The canonical form. As in TensorFlow, it leaves out a number that has no type.
  std::string ToString() const;

  /// The union of the fields, or nothing if one is set to two values.
  std::optional<DeviceName> Merge(const DeviceName& other) const;
  /// The union of `names`, in any order: without the number if they dispute it, and without type and number if they
  /// dispute the type. Nothing if they dispute the job, replica or task.
  static std::optional<DeviceName> SoftMerge(absl::Span<const DeviceName> names);

  bool CompatibleWith(const DeviceName& other) const { return Merge(other).has_value(); }
  /// Whether this name agrees on every field that `other` sets.
  bool Refines(const DeviceName& other) const { return Merge(other) == *this; }

  friend bool operator==(const DeviceName&, const DeviceName&) = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, const DeviceName& name) {
    // Not every Abseil can hash a std::optional.
    return Hash::combine(std::move(hash), name.job.value_or(""), name.replica.value_or(-1), name.task.value_or(-1),
                         name.type.value_or(""), name.number.value_or(-1));
  }
};

template <>
struct PlacementTraits<DeviceName> {
  static std::optional<DeviceName> Merge(const DeviceName& a, const DeviceName& b) { return a.Merge(b); }
  static std::string ToString(DeviceName name) {
    if (name.number && !name.type) name.type = "*";  // A message must show what is disputed.
    return name.ToString();
  }

  static constexpr int kRelaxations = 2;
  static DeviceName Relax(DeviceName name, int degree) {
    if (degree >= 1) name.number.reset();
    if (degree >= 2) name.type.reset();
    return name;
  }
};

namespace detail {

inline bool ParseDeviceField(std::string_view text, std::optional<std::string>& field) {
  field = text == "*" ? std::nullopt : std::optional<std::string>(text);
  return !field || (!text.empty() && absl::ascii_isalpha(text[0]) &&
                    std::ranges::all_of(text, [](char c) { return absl::ascii_isalnum(c) || c == '_'; }));
}

inline bool ParseDeviceField(std::string_view text, std::optional<std::int32_t>& field) {
  field.reset();
  if (text == "*") return true;
  if (text.empty() || !absl::ascii_isdigit(text[0])) return false;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), field.emplace());
  return error == std::errc() && end == text.data() + text.size();
}

/// Parses one "key:value" into `name`.
inline bool ParseDevicePart(std::string_view part, DeviceName& name) {
  const std::size_t colon = part.find(':');
  if (colon == std::string_view::npos) return false;
  const std::string_view key = part.substr(0, colon), value = part.substr(colon + 1);
  if (key == "job") return ParseDeviceField(value, name.job);
  if (key == "replica") return ParseDeviceField(value, name.replica);
  if (key == "task") return ParseDeviceField(value, name.task);
  if (key == "device") {
    const std::size_t split = value.find(':');
    return ParseDeviceField(value.substr(0, split), name.type) &&
           ParseDeviceField(split == std::string_view::npos ? "*" : value.substr(split + 1), name.number);
  }
  const bool cpu = key == "cpu" || key == "CPU", gpu = key == "gpu" || key == "GPU";
  name.type = cpu ? "CPU" : "GPU";
  return (cpu || gpu) && ParseDeviceField(value, name.number);
}

/// Nothing if `text` is malformed, or a number overflows.
inline std::optional<DeviceName> ParseDeviceName(std::string_view text) {
  DeviceName name;
  if (text == "/") return name;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find('/', 1), text.size());
    if (text[0] != '/' || !ParseDevicePart(text.substr(1, end - 1), name)) return std::nullopt;
    text.remove_prefix(end);
  }
  return name;
}

}  // namespace detail

inline absl::StatusOr<DeviceName> DeviceName::Parse(std::string_view text) {
  if (std::optional<DeviceName> name = detail::ParseDeviceName(text)) return *std::move(name);
  return detail::GraphFailure(GraphError::kMalformed, "'", text,
                              "' is not a device name; want parts of /job:NAME/replica:N/task:N/device:TYPE:N, or "
                              "/cpu:N or /gpu:N, with each N at most 2147483647");
}

inline absl::StatusOr<DeviceName> DeviceName::ParseFullOrLocal(std::string_view text) {
  DeviceName name;
  const bool local = detail::ParseDevicePart(detail::Cat("device:", text), name);
  return local && name.type && name.number ? name : Parse(text);
}

inline std::string DeviceName::ToString() const {
  std::string text;
  if (job) absl::StrAppend(&text, "/job:", *job);
  if (replica) absl::StrAppend(&text, "/replica:", *replica);
  if (task) absl::StrAppend(&text, "/task:", *task);
  if (type) absl::StrAppend(&text, "/device:", *type, ":", number ? absl::StrCat(*number) : "*");
  return text;
}

inline std::optional<DeviceName> DeviceName::Merge(const DeviceName& other) const {
  DeviceName both = *this;
  const auto merge = [&](auto field) {
    if (!(both.*field)) both.*field = other.*field;
    return !(other.*field) || both.*field == other.*field;
  };
  const bool compatible = merge(&DeviceName::job) && merge(&DeviceName::replica) && merge(&DeviceName::task) &&
                          merge(&DeviceName::type) && merge(&DeviceName::number);
  return compatible ? std::optional(std::move(both)) : std::nullopt;
}

inline std::optional<DeviceName> DeviceName::SoftMerge(absl::Span<const DeviceName> names) {
  using Traits = PlacementTraits<DeviceName>;
  for (int degree = 0; degree <= Traits::kRelaxations; ++degree) {
    std::optional<DeviceName> all = DeviceName{};
    for (const DeviceName& name : names) all = all ? all->Merge(Traits::Relax(name, degree)) : std::nullopt;
    if (all) return all;
  }
  return std::nullopt;
}

}  // namespace xjit
