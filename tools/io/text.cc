#include "io/text.h"

#include <absl/strings/str_cat.h>

#include <cwchar>
#include <locale>

namespace xjit::tools {
namespace {

const auto& Utf8() { return std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(std::locale::classic()); }

bool IsShown(char32_t code) {
  const auto within = [code](char32_t first, char32_t last) { return code >= first && code <= last; };
  const bool control = code < 0x20 || within(0x7F, 0x9F);
  const bool reorders = code == 0x61C || within(0x200E, 0x200F) || within(0x2028, 0x202E) || within(0x2066, 0x2069);
  return !control && !reorders && !within(0xD800, 0xDFFF);
}

/// The length of the character that `bytes` starts with, or 0 if it must be escaped.
std::size_t ShownLength(std::string_view bytes) {
  std::mbstate_t state{};
  const char8_t *begin = reinterpret_cast<const char8_t*>(bytes.data()), *next = begin;
  char32_t code = 0, *decoded = nullptr;
  Utf8().in(state, begin, begin + bytes.size(), next, &code, &code + 1, decoded);
  return IsShown(code) ? next - begin : 0;
}

}  // namespace

std::size_t Utf8Length(std::string_view bytes) {
  std::mbstate_t state{};
  const auto* begin = reinterpret_cast<const char8_t*>(bytes.data());
  return Utf8().length(state, begin, begin + bytes.size(), bytes.size());
}

std::string Printable(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    if (const std::size_t length = ShownLength(bytes)) {
      text += bytes.substr(0, length);
      bytes.remove_prefix(length);
    } else {
      absl::StrAppend(&text, "\\x", absl::Hex(static_cast<unsigned char>(bytes[0]), absl::kZeroPad2));
      bytes.remove_prefix(1);
    }
  }
  return text;
}

}  // namespace xjit::tools
