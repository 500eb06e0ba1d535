#include "io/text.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_replace.h>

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
  // Messages hold quotes of their own, and names that the library has escaped already.
  return absl::StrReplaceAll(absl::CHexEscape({bytes.data(), bytes.size()}),
                             {{R"(\\)", R"(\)"}, {R"(\')", "'"}, {R"(\")", R"(")"}});
}

}  // namespace xjit::tools
