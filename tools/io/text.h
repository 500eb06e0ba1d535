#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace xjit::tools {

/// How many of the first bytes are UTF-8.
std::size_t Utf8Length(std::string_view bytes);

/// `bytes` as one line that a terminal shows and does not act on. Control characters, marks that reorder text and
/// bytes that are not UTF-8 become `\xNN`; other text is unchanged.
std::string Printable(std::string_view bytes);

}  // namespace xjit::tools
