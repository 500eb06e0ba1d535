#pragma once

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include <string>
#include <vector>

namespace xjit::tools {

/// The names in lists such as "a, b". A list of no names stays as it is, so that it is refused and not ignored.
inline std::vector<std::string> SplitNames(const std::vector<std::string>& lists) {
  std::vector<std::string> names;
  for (const std::string& list : lists) {
    const std::vector<absl::string_view> parts = absl::StrSplit(list, ',', absl::SkipWhitespace());
    if (parts.empty()) names.push_back(list);
    for (const absl::string_view part : parts) names.emplace_back(absl::StripAsciiWhitespace(part));
  }
  return names;
}

}  // namespace xjit::tools
