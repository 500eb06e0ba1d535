// Puts names from a file into messages, which stay short and ASCII whatever the names hold.
#pragma once

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <xjit/core/status.h>

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>

namespace xjit::detail::call_module {

inline constexpr std::size_t kMostShownBytes = 200;

inline std::string Shown(std::string_view text) {
  return absl::CHexEscape(AbslView(text.substr(0, kMostShownBytes))) + (text.size() > kMostShownBytes ? "..." : "");
}

inline std::string Quoted(std::string_view text) { return absl::StrCat("\"", Shown(text), "\""); }

/// "a, b, c", or "none".
template <class Names, class Format = std::string (*)(std::string_view)>
std::string Listed(const Names& names, Format format = Shown) {
  constexpr std::size_t kMostNames = 32;
  if (names.empty()) return "none";
  std::string text;
  for (std::size_t i = 0; i < std::min(names.size(), kMostNames); ++i) {
    absl::StrAppend(&text, i > 0 ? ", " : "", format(names[i]));
  }
  if (names.size() > kMostNames) absl::StrAppend(&text, " and ", names.size() - kMostNames, " more");
  return text;
}

template <class Names>
constexpr bool Contains(const Names& names, std::string_view name) {
  return std::find(std::begin(names), std::end(names), name) != std::end(names);
}

}  // namespace xjit::detail::call_module
