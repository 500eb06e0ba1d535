// XXH64, the 64-bit hash of the xxHash specification. Abseil's hashes change from one process to the next.
#pragma once

#include <xjit/launch/detail/bytes.h>

#include <bit>
#include <cstdint>
#include <initializer_list>
#include <string_view>

namespace xjit::detail {

/// With the seed 0. It finds accidents, and is no defence against someone who can write the bytes.
inline std::uint64_t Xxh64(std::string_view bytes) {
  constexpr std::uint64_t kPrime1 = 0x9e3779b185ebca87, kPrime2 = 0xc2b2ae3d27d4eb4f, kPrime3 = 0x165667b19e3779f9,
                          kPrime4 = 0x85ebca77c2b2ae63, kPrime5 = 0x27d4eb2f165667c5;
  const auto round = [](std::uint64_t accumulator, std::uint64_t lane) {
    return std::rotl(accumulator + lane * kPrime2, 31) * kPrime1;
  };
  const char* next = bytes.data();
  const char* const end = next + bytes.size();

  std::uint64_t hash = kPrime5;
  if (bytes.size() >= 32) {
    std::uint64_t a = kPrime1 + kPrime2, b = kPrime2, c = 0, d = 0 - kPrime1;
    for (; end - next >= 32; next += 32) {
      a = round(a, detail::LoadLittleEndian<std::uint64_t>(next));
      b = round(b, detail::LoadLittleEndian<std::uint64_t>(next + 8));
      c = round(c, detail::LoadLittleEndian<std::uint64_t>(next + 16));
      d = round(d, detail::LoadLittleEndian<std::uint64_t>(next + 24));
    }
    hash = std::rotl(a, 1) + std::rotl(b, 7) + std::rotl(c, 12) + std::rotl(d, 18);
    for (const std::uint64_t accumulator : {a, b, c, d}) hash = (hash ^ round(0, accumulator)) * kPrime1 + kPrime4;
  }
  hash += bytes.size();

  for (; end - next >= 8; next += 8) {
    hash = std::rotl(hash ^ round(0, detail::LoadLittleEndian<std::uint64_t>(next)), 27) * kPrime1 + kPrime4;
  }
  if (end - next >= 4) {
    hash = std::rotl(hash ^ (detail::LoadLittleEndian<std::uint32_t>(next) * kPrime1), 23) * kPrime2 + kPrime3;
    next += 4;
  }
  for (; next != end; ++next) hash = std::rotl(hash ^ (static_cast<unsigned char>(*next) * kPrime5), 11) * kPrime1;

  hash = (hash ^ (hash >> 33)) * kPrime2;
  hash = (hash ^ (hash >> 29)) * kPrime3;
  return hash ^ (hash >> 32);
}

}  // namespace xjit::detail
