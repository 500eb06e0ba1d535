// XXH3-64, from the xxHash specification. Abseil's hashes change from one process to the next.
#pragma once

#include <absl/numeric/int128.h>
#include <xjit/launch/detail/bytes.h>

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace xjit::detail {
namespace xxh3 {

inline constexpr char kSecret[] =
    "\xb8\xfe\x6c\x39\x23\xa4\x4b\xbe\x7c\x01\x81\x2c\xf7\x21\xad\x1c\xde\xd4\x6d\xe9\x83\x90\x97\xdb"
    "\x72\x40\xa4\xa4\xb7\xb3\x67\x1f\xcb\x79\xe6\x4e\xcc\xc0\xe5\x78\x82\x5a\xd0\x7d\xcc\xff\x72\x21"
    "\xb8\x08\x46\x74\xf7\x43\x24\x8e\xe0\x35\x90\xe6\x81\x3a\x26\x4c\x3c\x28\x52\xbb\x91\xc3\x00\xcb"
    "\x88\xd0\x65\x8b\x1b\x53\x2e\xa3\x71\x64\x48\x97\xa2\x0d\xf9\x4e\x38\x19\xef\x46\xa9\xde\xac\xd8"
    "\xa8\xfa\x76\x3f\xe3\x9c\x34\x3f\xf9\xdc\xbb\xc7\xc7\x0b\x4f\x1d\x8a\x51\xe0\x4b\xcd\xb4\x59\x31"
    "\xc8\x9f\x7e\xc9\xd9\x78\x73\x64\xea\xc5\xac\x83\x34\xd3\xeb\xc3\xc5\x81\xa0\xff\xfa\x13\x63\xeb"
    "\x17\x0d\xdd\x51\xb7\xf0\xda\x49\xd3\x16\x55\x26\x29\xd4\x68\x9e\x2b\x16\xbe\x58\x7d\x47\xa1\xfc"
    "\x8f\xf8\xb8\xd1\x7a\xd0\x31\xce\x45\xcb\x3a\x8f\x95\x16\x04\x28\xaf\xd7\xfb\xca\xbb\x4b\x40\x7e";
inline constexpr std::uint64_t kPrime1 = 0x9e3779b185ebca87, kPrime2 = 0xc2b2ae3d27d4eb4f, kPrime3 = 0x165667b19e3779f9,
                               kPrime4 = 0x85ebca77c2b2ae63, kPrime5 = 0x27d4eb2f165667c5;
inline constexpr std::uint64_t kSmallPrime1 = 0x9e3779b1, kSmallPrime2 = 0x85ebca77, kSmallPrime3 = 0xc2b2ae3d;

inline std::uint64_t Word(const char* bytes) { return detail::LoadLittleEndian<std::uint64_t>(bytes); }
inline std::uint64_t HalfWord(const char* bytes) { return detail::LoadLittleEndian<std::uint32_t>(bytes); }

constexpr std::uint64_t XorShift(std::uint64_t value, int shift) { return value ^ (value >> shift); }
constexpr std::uint64_t Avalanche(std::uint64_t hash) { return XorShift(XorShift(hash, 37) * 0x165667919e3779f9, 32); }

inline std::uint64_t FoldedProduct(std::uint64_t a, std::uint64_t b) {
  const absl::uint128 product = absl::uint128(a) * b;
  return absl::Uint128Low64(product) ^ absl::Uint128High64(product);
}

/// Up to 16 bytes.
inline std::uint64_t Small(const char* bytes, std::uint64_t size) {
  const auto key = [](int offset) { return Word(kSecret + offset) ^ Word(kSecret + offset + 8); };
  if (size > 8) {
    const std::uint64_t low = Word(bytes) ^ key(24), high = Word(bytes + size - 8) ^ key(40);
    std::uint64_t swapped = 0;
    for (int shift = 0; shift < 64; shift += 8) swapped = swapped << 8 | (low >> shift & 0xff);
    return Avalanche(size + swapped + high + FoldedProduct(low, high));
  }
  if (size >= 4) {
    constexpr std::uint64_t kMultiplier = 0x9fb21c651e98df25;
    std::uint64_t hash = (HalfWord(bytes) << 32 | HalfWord(bytes + size - 4)) ^ key(8);
    hash = (hash ^ std::rotl(hash, 49) ^ std::rotl(hash, 24)) * kMultiplier;
    return XorShift((hash ^ ((hash >> 35) + size)) * kMultiplier, 28);
  }
  const auto at = [&](std::uint64_t index) -> std::uint64_t { return static_cast<unsigned char>(bytes[index]); };
  const std::uint64_t hash = size == 0 ? key(56)
                                       : (at(size / 2) << 24 | at(0) << 16 | size << 8 | at(size - 1)) ^
                                             HalfWord(kSecret) ^ HalfWord(kSecret + 4);
  return XorShift(XorShift(XorShift(hash, 33) * kPrime2, 29) * kPrime3, 32);
}

/// From 17 to 240 bytes.
inline std::uint64_t Medium(const char* bytes, std::uint64_t size) {
  const auto mix = [&](std::uint64_t at, std::uint64_t key) {
    return FoldedProduct(Word(bytes + at) ^ Word(kSecret + key), Word(bytes + at + 8) ^ Word(kSecret + key + 8));
  };
  std::uint64_t hash = size * kPrime1;
  if (size <= 128) {
    for (std::uint64_t at = 0; 2 * at < size; at += 16) hash += mix(at, 2 * at) + mix(size - 16 - at, 2 * at + 16);
    return Avalanche(hash);
  }
  for (std::uint64_t at = 0; at < 128; at += 16) hash += mix(at, at);
  hash = Avalanche(hash);
  for (std::uint64_t at = 128; at + 16 <= size; at += 16) hash += mix(at, at - 125);
  return Avalanche(hash + mix(size - 16, 119));
}

using Lanes = std::array<std::uint64_t, 8>;
inline constexpr std::size_t kStripe = sizeof(Lanes);

/// Adds `count` stripes to the lanes. The key moves on by one word for each.
inline void Accumulate(Lanes& lanes, const char* stripe, const char* key, std::size_t count) {
  Lanes sums = lanes;  // A copy, which can stay in registers.
  for (; count > 0; --count, stripe += kStripe, key += 8) {
#pragma GCC unroll 8
    for (std::size_t lane = 0; lane < 8; ++lane) {
      const std::uint64_t keyed = Word(stripe + 8 * lane) ^ Word(key + 8 * lane);
      sums[lane] += (keyed & 0xffffffff) * (keyed >> 32) + Word(stripe + 8 * (lane ^ 1));
    }
  }
  lanes = sums;
}

#if defined(__x86_64__) && defined(__GNUC__) && !defined(__CUDACC__)
/// The same, four lanes at a time. It does without <immintrin.h>, which is slow to compile.
[[gnu::target("avx2")]] inline void AccumulateWithAvx2(Lanes& lanes, const char* stripe, const char* key,
                                                       std::size_t count) {
  using Words [[gnu::vector_size(32)]] = std::uint64_t;
  using Halves [[gnu::vector_size(32)]] = int;
  Words products[2] = {}, sums[2] = {};
  for (; count > 0; --count, stripe += kStripe, key += 8) {
#pragma GCC unroll 2
    for (std::size_t half = 0; half < 2; ++half) {
      Words words, keyed;
      std::memcpy(&words, stripe + sizeof words * half, sizeof words);
      std::memcpy(&keyed, key + sizeof words * half, sizeof words);
      keyed ^= words;
      products[half] += Words(__builtin_ia32_pmuludq256(Halves(keyed), Halves(keyed >> 32)));
      sums[half] += words;
    }
  }
#pragma GCC unroll 8
  for (std::size_t lane = 0; lane < 8; ++lane) {
    lanes[lane] += products[lane / 4][lane % 4] + sums[lane / 4][(lane % 4) ^ 1];
  }
}

inline auto FastestAccumulate() { return __builtin_cpu_supports("avx2") ? AccumulateWithAvx2 : Accumulate; }
#else
inline auto FastestAccumulate() { return Accumulate; }
#endif

/// More than 240 bytes.
inline std::uint64_t Large(const char* bytes, std::uint64_t size, decltype(&Accumulate) accumulate) {
  constexpr std::size_t kBlock = 16 * kStripe;
  Lanes lanes = {kSmallPrime3, kPrime1, kPrime2, kPrime3, kPrime4, kSmallPrime2, kPrime5, kSmallPrime1};
  std::uint64_t at = 0;
  for (; size - at > kBlock; at += kBlock) {
    accumulate(lanes, bytes + at, kSecret, kBlock / kStripe);
    for (std::size_t lane = 0; lane < lanes.size(); ++lane) {
      lanes[lane] = (XorShift(lanes[lane], 47) ^ Word(kSecret + 128 + 8 * lane)) * kSmallPrime1;
    }
  }
  accumulate(lanes, bytes + at, kSecret, (size - at - 1) / kStripe);
  accumulate(lanes, bytes + size - kStripe, kSecret + 121, 1);

  std::uint64_t hash = size * kPrime1;
  for (std::size_t lane = 0; lane < lanes.size(); lane += 2) {
    const char* key = kSecret + 11 + 8 * lane;
    hash += FoldedProduct(lanes[lane] ^ Word(key), lanes[lane + 1] ^ Word(key + 8));
  }
  return Avalanche(hash);
}

}  // namespace xxh3

/// With the seed 0. It finds accidents, and is no defence against someone who can write the bytes.
inline std::uint64_t Xxh3(std::string_view bytes) {
  if (bytes.size() <= 16) return xxh3::Small(bytes.data(), bytes.size());
  if (bytes.size() <= 240) return xxh3::Medium(bytes.data(), bytes.size());
  return xxh3::Large(bytes.data(), bytes.size(), xxh3::FastestAccumulate());
}

}  // namespace xjit::detail
