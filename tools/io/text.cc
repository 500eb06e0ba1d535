#include "io/text.h"

#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <cwchar>
#include <locale>

namespace xjit::tools {

std::size_t Utf8Length(std::string_view bytes) {
  std::mbstate_t state{};
  const auto* begin = reinterpret_cast<const char8_t*>(bytes.data());
  const auto& utf8 = std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(std::locale::classic());
  return utf8.length(state, begin, begin + bytes.size(), bytes.size());
}

std::string Printable(std::string_view bytes) {
  // How UTF-8 starts the blocks of punctuation that hold Unicode's own controls and its marks that reorder text.
  constexpr absl::string_view kControlBlocks[] = {"\xC2", "\xD8\x9C", "\xE2\x80", "\xE2\x81"};
  const absl::string_view text(bytes.data(), bytes.size());
  const bool harmless =
      Utf8Length(bytes) == bytes.size() &&
      std::ranges::none_of(kControlBlocks, [&](absl::string_view start) { return absl::StrContains(text, start); });
  // Messages hold quotes of their own, and names that the library has escaped already.
  return absl::StrReplaceAll(harmless ? absl::Utf8SafeCHexEscape(text) : absl::CHexEscape(text),
                             {{"\\\\", "\\"}, {"\\'", "'"}, {"\\\"", "\""}});
}

}  // namespace xjit::tools
