// Reading the cells of the generated tables of ops. They are text, which compiles in a third of the time of structs;
// only the rows of the ops that a model uses are parsed.
#pragma once

#include <absl/strings/str_split.h>

#include <cstddef>
#include <string_view>
#include <utility>
#include <vector>

namespace xjit::detail {

template <class Visit>
void ForEachWord(const char* cell, Visit visit) {
  for (const absl::string_view word : absl::StrSplit(cell, ' ', absl::SkipEmpty())) {
    visit(std::string_view(word.data(), word.size()));
  }
}

/// An op's default attributes, from a cell such as "axis=i0 keep_dims=b0".
class Defaults {
 public:
  Defaults() = default;
  explicit Defaults(const char* cell) {
    detail::ForEachWord(cell, [&](std::string_view word) {
      const std::size_t split = word.find('=');
      values_.emplace_back(word.substr(0, split), word.substr(split + 1));
    });
  }

  /// Empty if the attribute has no default.
  std::string_view Of(std::string_view attribute) const {
    for (const auto& [name, value] : values_) {
      if (name == attribute) return value;
    }
    return {};
  }

 private:
  std::vector<std::pair<std::string_view, std::string_view>> values_;
};

}  // namespace xjit::detail
