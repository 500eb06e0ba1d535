// Which device a name means, however it is spelled.
#pragma once

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <optional>
#include <string>
#include <utility>

namespace xjit::detail {

/// The parts of "CPU:0", "/cpu:0", "/device:CPU:0" or "/job:worker/replica:0/task:1/device:CPU:0".
struct DeviceAddress {
  std::string job = {};  // Empty, or -1 for a number, if the name leaves it open.
  int replica = -1;
  int task = -1;
  std::string type = {};  // In capitals.
  int number = -1;

  /// Nothing unless `name` gives both a type and a number.
  static std::optional<DeviceAddress> Parse(absl::string_view name) {
    DeviceAddress address;
    for (const absl::string_view part : absl::StrSplit(name, '/', absl::SkipEmpty())) {
      if (!address.ParsePart(part)) return std::nullopt;
    }
    if (address.type.empty() || address.number < 0) return std::nullopt;
    return address;
  }

  /// The same for every spelling.
  std::string ToString() const {
    std::string text;
    if (!job.empty()) absl::StrAppend(&text, "/job:", job);
    if (replica >= 0) absl::StrAppend(&text, "/replica:", replica);
    if (task >= 0) absl::StrAppend(&text, "/task:", task);
    return absl::StrCat(text, text.empty() ? "" : "/device:", type, ":", number);
  }

  /// A name without a job, replica or task is local to whichever one the other name gives.
  bool Matches(const DeviceAddress& other) const {
    const auto agree = [](int a, int b) { return a == b || a < 0 || b < 0; };
    return number == other.number && type == other.type && agree(replica, other.replica) && agree(task, other.task) &&
           (job.empty() || other.job.empty() || job == other.job);
  }

 private:
  static bool ParseNumber(absl::string_view text, int& field) {
    return text == "*" || (absl::SimpleAtoi(text, &field) && field >= 0);
  }

  bool ParsePart(absl::string_view part) {
    if (absl::ConsumePrefix(&part, "replica:")) return ParseNumber(part, replica);
    if (absl::ConsumePrefix(&part, "task:")) return ParseNumber(part, task);
    if (absl::ConsumePrefix(&part, "job:")) {
      if (part != "*") job = std::string(part);
      return !part.empty();
    }
    if (!type.empty()) return false;  // A path of the user's own, such as "host:1/CPU:0".
    absl::ConsumePrefix(&part, "device:");
    const std::pair<absl::string_view, absl::string_view> halves = absl::StrSplit(part, absl::MaxSplits(':', 1));
    type = absl::AsciiStrToUpper(halves.first);
    return !type.empty() && ParseNumber(halves.second, number);
  }
};

/// A device's name as its owner wrote it. It is parsed once, so that a launch compares names without allocating.
struct DeviceLabel {
  DeviceLabel() = default;
  explicit DeviceLabel(std::string name) : text(std::move(name)), address(DeviceAddress::Parse(text)) {}

  std::string Canonical() const { return address ? address->ToString() : text; }

  bool SameDevice(const DeviceLabel& other) const {
    return text == other.text || (address && other.address && address->Matches(*other.address));
  }

  std::string text;
  std::optional<DeviceAddress> address;
};

}  // namespace xjit::detail
