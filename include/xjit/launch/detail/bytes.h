// A byte form of numbers and strings that is the same in every process and on every machine.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace xjit::detail {

/// Eight bytes, least significant first.
inline void AppendNumber(std::string& out, std::uint64_t number) {
  for (int shift = 0; shift < 64; shift += 8) out.push_back(static_cast<char>(number >> shift));
}

/// Its size, then its bytes.
inline void AppendString(std::string& out, std::string_view text) {
  detail::AppendNumber(out, text.size());
  out += text;
}

/// Its size, then each key and value.
inline void AppendMap(std::string& out, const std::map<std::string, std::string>& map) {
  detail::AppendNumber(out, map.size());
  for (const auto& [key, value] : map) {
    detail::AppendString(out, key);
    detail::AppendString(out, value);
  }
}

}  // namespace xjit::detail
