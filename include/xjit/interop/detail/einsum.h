// One spelling for Einsum equations that differ only in their letters.
#pragma once

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <string_view>

namespace xjit::detail {

/// An equation that computes the same, without spaces and with its labels renamed in a fixed order: "ij,jk->ik" and
/// "xy, yz -> xz" both give "ab,bc->ac". An implicit output stays implicit and keeps its order. An equation comes back
/// unchanged if it has a stray character, or an implicit output of both letter cases, which runtimes order differently.
inline std::string CanonicalEinsum(std::string_view equation) {
  constexpr std::string_view kLabels = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
  std::string text(equation);
  std::erase(text, ' ');
  const std::string labels = absl::StrReplaceAll(text, {{"...", ""}, {"->", ""}, {",", ""}});
  if (labels.find_first_not_of(kLabels) != std::string::npos) return std::string(equation);

  std::string implicit_output;  // The labels that occur once, in alphabetical order.
  if (text.find("->") == std::string::npos) {
    for (const char label : kLabels) {
      if (std::ranges::count(labels, label) == 1) implicit_output += label;
    }
    if (std::ranges::any_of(implicit_output, absl::ascii_islower) &&
        std::ranges::any_of(implicit_output, absl::ascii_isupper)) {
      return std::string(equation);
    }
  }

  std::array<char, 128> renamed = {};
  std::size_t used = 0;
  for (const unsigned char label : implicit_output + labels) {
    if (renamed[label] == 0) renamed[label] = kLabels[used++];
  }
  for (char& letter : text) {
    if (absl::ascii_isalpha(letter)) letter = renamed[static_cast<unsigned char>(letter)];
  }
  return text;
}

}  // namespace xjit::detail
