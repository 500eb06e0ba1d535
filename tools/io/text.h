#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace xjit::tools {

/// How many of the first bytes are UTF-8.
std::size_t Utf8Length(std::string_view bytes);

/// `bytes` as one line that a terminal shows and does not act on. Control characters get C's escapes. So do all bytes
/// outside ASCII, if some are not UTF-8 or may be a control of Unicode's.
std::string Printable(std::string_view bytes);

}  // namespace xjit::tools
