// What the reports for people have in common.
#pragma once

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <cstddef>
#include <iostream>
#include <string>
#include <vector>

#include "io/text.h"

namespace xjit::tools {

inline constexpr char kDryRunNote[] = "No model was written; -o names the output.\n";

/// One line, without the middle of a long list. Nothing for an empty one.
inline void PrintList(const char* title, std::vector<std::string> items) {
  constexpr std::size_t kShownAtEachEnd = 4;
  if (items.empty()) return;
  if (items.size() > 2 * kShownAtEachEnd + 1) {
    items[kShownAtEachEnd] = absl::StrCat("(", items.size() - 2 * kShownAtEachEnd, " more)");
    items.erase(items.begin() + kShownAtEachEnd + 1, items.end() - kShownAtEachEnd);
  }
  std::cout << title << Printable(absl::StrJoin(items, ", ")) << '\n';
}

}  // namespace xjit::tools
