// A byte form of numbers and strings that is the same in every process and on every machine.
#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <map>
#include <string>
#include <string_view>

namespace xjit::detail {

inline constexpr std::size_t kNumberSize = 8;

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

template <class Number>
Number LoadLittleEndian(const char* bytes) {
  Number number;
  auto* out = reinterpret_cast<char*>(&number);
  std::memcpy(out, bytes, sizeof number);
  if constexpr (std::endian::native == std::endian::big) std::reverse(out, out + sizeof number);
  return number;
}

/// Reads what the functions above wrote. Past the end it gives zeros and empty strings, and is no longer `ok()`.
class ByteReader {
 public:
  explicit ByteReader(std::string_view bytes) : rest_(bytes) {}

  bool ok() const { return ok_; }

  std::uint64_t Number() {
    const std::string_view bytes = Take(kNumberSize);
    return ok_ ? detail::LoadLittleEndian<std::uint64_t>(&bytes.front()) : 0;
  }

  std::string_view String() { return Take(Number()); }

  std::map<std::string, std::string> Map() {
    std::map<std::string, std::string> map;
    for (std::uint64_t count = Number(); count > 0 && ok_; --count) {
      const std::string_view key = String();
      map.emplace(key, String());
    }
    return map;
  }

 private:
  std::string_view Take(std::uint64_t size) {
    ok_ = ok_ && size <= rest_.size();
    if (!ok_) return {};
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace xjit::detail
