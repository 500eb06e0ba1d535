// The cache's key: a config, and the inputs of one call as a flat run of words.
//
// Each input is a header word, then its dimensions. A constant goes on with its size in bytes, and those bytes padded
// with zeros. The config says which inputs are constants, so the words can be read back in only one way.
#pragma once

#include <absl/numeric/int128.h>
#include <absl/types/span.h>
#include <xjit/core/dtype.h>
#include <xjit/launch/config.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <ranges>
#include <vector>

namespace xjit::detail {

using KeyWords = absl::Span<const std::int64_t>;

inline constexpr std::size_t kMaxRank = 1024;
inline constexpr int kNoAlias = -1;

// The header, from its lowest bit: 16 of dtype, 16 of rank, one for "uninitialized", then the alias plus one.
inline constexpr int kRankShift = 16;
inline constexpr int kUninitializedShift = 32;
inline constexpr int kAliasShift = 33;

constexpr std::size_t WordsFor(std::size_t bytes) { return (bytes + sizeof(std::int64_t) - 1) / sizeof(std::int64_t); }

/// Builds the words of a key, on the stack unless there are more than 4 KiB of them.
class KeyWriter {
 public:
  KeyWriter() {}  // NOLINT(modernize-use-equals-default): `KeyWriter{}` must not clear the buffer.
  KeyWriter(const KeyWriter&) = delete;
  KeyWriter& operator=(const KeyWriter&) = delete;

  /// `alias` is the first input that is the same variable. Requires: at most `kMaxRank` dimensions.
  template <std::ranges::sized_range Dims>
  void AddTensor(DType dtype, const Dims& dims, int alias) {
    const auto rank = static_cast<std::int64_t>(std::ranges::size(dims));
    std::int64_t* out = Extend(1 + rank);
    *out++ = static_cast<std::int64_t>(dtype) | rank << kRankShift | AliasBits(alias);
    for (const auto dim : dims) *out++ = static_cast<std::int64_t>(dim);
  }

  void AddUninitialized(int alias) { *Extend(1) = std::int64_t{1} << kUninitializedShift | AliasBits(alias); }

  /// Follows the `AddTensor` of a constant.
  void AddValue(const void* bytes, std::size_t size) {
    std::int64_t* out = Extend(1 + detail::WordsFor(size));
    out[detail::WordsFor(size)] = 0;
    out[0] = static_cast<std::int64_t>(size);
    if (size != 0) std::memcpy(out + 1, bytes, size);
  }

  KeyWords words() const { return {begin_, static_cast<std::size_t>(end_ - begin_)}; }

 private:
  static std::int64_t AliasBits(int alias) { return std::int64_t{alias + 1} << kAliasShift; }

  std::int64_t* Extend(std::size_t count) {
    if (count > static_cast<std::size_t>(limit_ - end_)) [[unlikely]] {
      Spill(count);
    }
    end_ += count;
    return end_ - count;
  }

  [[gnu::noinline]] void Spill(std::size_t count) {
    const std::size_t size = words().size();
    std::vector<std::int64_t> larger(2 * size + count);
    std::copy(begin_, end_, larger.begin());
    heap_.swap(larger);
    begin_ = heap_.data();
    end_ = begin_ + size;
    limit_ = begin_ + heap_.size();
  }

  std::array<std::int64_t, 512> stack_;
  std::vector<std::int64_t> heap_;
  std::int64_t* begin_ = stack_.data();
  std::int64_t* end_ = begin_;
  std::int64_t* limit_ = begin_ + stack_.size();
};

/// One input, read back. It points into the words.
struct KeyInput {
  DType dtype;
  absl::Span<const std::int64_t> dims;
  absl::Span<const std::byte> bytes;
  bool initialized;
  int alias;
};

/// Removes the first input from `words`.
inline KeyInput TakeKeyInput(KeyWords& words, InputKind kind) {
  const std::int64_t header = words[0];
  KeyInput input{.dtype = static_cast<DType>(header & 0xffff),
                 .dims = words.subspan(1, header >> kRankShift & 0xffff),
                 .bytes = {},
                 .initialized = (header >> kUninitializedShift & 1) == 0,
                 .alias = static_cast<int>(header >> kAliasShift) - 1};
  words.remove_prefix(1 + input.dims.size());
  if (detail::IsConstant(kind) && input.initialized) {
    input.bytes = {reinterpret_cast<const std::byte*>(words.data() + 1), static_cast<std::size_t>(words[0])};
    words.remove_prefix(1 + detail::WordsFor(input.bytes.size()));
  }
  return input;
}

/// One wide multiplication for two words, inline: absl::Hash of the same bytes takes a tenth of a hit.
inline std::size_t HashWords(std::uint64_t seed, KeyWords words) {
  constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
  const auto fold = [](std::uint64_t a, std::uint64_t b) {
    const absl::uint128 product = absl::uint128(a) * (b ^ kGoldenRatio);
    // Adding `a` keeps the earlier words in the hash when `b` equals the constant, which makes the product zero.
    return a + (absl::Uint128High64(product) ^ absl::Uint128Low64(product));
  };
  std::uint64_t hash = seed;
  std::size_t next = 0;
  for (; next + 1 < words.size(); next += 2) hash = fold(hash ^ words[next], words[next + 1]);
  return fold(next < words.size() ? hash ^ words[next] : hash, words.size());
}

/// A key that borrows its parts. Equality never rests on the hash.
struct KeyView {
  const LaunchConfig* config;
  KeyWords words;
  std::size_t hash;

  static KeyView Of(const LaunchConfig& config, KeyWords words) {
    return {&config, words, detail::HashWords(ConfigAccess::State(config).hash, words)};
  }

  friend bool operator==(const KeyView& a, const KeyView& b) {
    return a.hash == b.hash && a.words == b.words && *a.config == *b.config;
  }
};

}  // namespace xjit::detail
