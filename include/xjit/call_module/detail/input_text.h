// Reads the parts of an input as users type it.
#pragma once

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <xjit/call_module/detail/element_types.h>
#include <xjit/call_module/summary.h>
#include <xjit/core/detail/text.h>

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace xjit::detail::call_module {

/// The usual name of the dtype that `lower` names in lower case, as NumPy, TensorFlow or MLIR does, or "".
inline std::string_view ParseDtype(absl::string_view lower) {
  for (const DTypeFacts& facts : kDTypeFacts) {
    if (!facts.mlir_name.empty() && absl::EqualsIgnoreCase(lower, AbslView(facts.mlir_name))) return facts.name;
  }
  return DtypeOfElement(ElementOfDtype({lower.data(), lower.size()}));
}

inline std::optional<std::vector<std::int64_t>> ParseSizes(absl::string_view text) {
  std::vector<std::int64_t> sizes;
  if (text.empty()) return sizes;
  if (text.size() > 1) absl::ConsumeSuffix(&text, ",");  // Python's "(3,)".
  for (absl::string_view part : absl::StrSplit(text, absl::ByAnyChar(",x"))) {
    part = absl::StripAsciiWhitespace(part);
    std::int64_t size = kDynamicSize;
    if (part != "?" && part != "none" && (!absl::SimpleAtoi(part, &size) || size < kDynamicSize)) return std::nullopt;
    sizes.push_back(size);
  }
  return sizes;
}

}  // namespace xjit::detail::call_module
