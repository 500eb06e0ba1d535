#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace xjit::tools {

/// How many of the first bytes are UTF-8.
std::size_t Utf8Length(std::string_view bytes);

/// `bytes` as one line that a terminal shows and does not act on: all but printable ASCII gets C's escapes.
std::string Printable(std::string_view bytes);

}  // namespace xjit::tools
