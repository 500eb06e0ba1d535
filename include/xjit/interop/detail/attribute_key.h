// The form in which the attributes of TensorFlow's and ONNX's nodes are compared.
#pragma once

#include <absl/hash/hash.h>
#include <xjit/graph/dedup/value_numbering.h>
#include <xjit/interop/detail/protobuf.h>

#include <array>
#include <bit>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace xjit::detail {

static_assert(std::endian::native == std::endian::little, "Packed tensors are compared with lists as little-endian.");

/// A sequence of tagged numbers and byte strings. Each item ends where the next tag starts or says its length, so equal
/// keys mean equal sequences. Large byte strings are borrowed from the model instead of copied.
class AttributeKey : public Sketched {
 public:
  void Tag(char tag) {
    *Reserve(1) = tag;
    ++size_;
  }

  void Number(char tag, std::int64_t number) {
    constexpr std::size_t kLongest = 21;
    char* const at = Reserve(kLongest);
    at[0] = tag;
    if (number >= 0 && number <= 9) {  // Most are.
      at[1] = static_cast<char>('0' + number);
      size_ += 2;
    } else {
      size_ += std::to_chars(at + 1, at + kLongest, number).ptr - at;
    }
  }

  void Float(float value) { Number('f', std::bit_cast<std::uint32_t>(value)); }

  /// Borrows `bytes`.
  void Bytes(std::string_view bytes) {
    Number('s', static_cast<std::int64_t>(bytes.size()));
    Tag(':');
    if (bytes.size() > kLargestCopied) {
      large_.push_back(bytes);
    } else {
      size_ += bytes.copy(Reserve(bytes.size()), bytes.size());
    }
  }

  void OwnedBytes(std::string bytes) {
    if (bytes.size() <= kLargestCopied) return Bytes(bytes);
    Bytes(*owned_.emplace_back(std::make_shared<const std::string>(std::move(bytes))));
  }

  /// Appends a named value, unless `append_value()` spells it as `default_value`.
  template <class AppendValue>
  void UnlessDefault(std::string_view name, std::string_view default_value, AppendValue append_value) {
    const std::size_t start = size_, large_before = large_.size();
    append_value();
    if (large_.size() == large_before && text().substr(start) == default_value) {
      size_ = start;
    } else {
      Tag('=');
      Bytes(name);
    }
  }

  /// A hash that reads only the ends of each large byte string, if there is one.
  std::optional<std::size_t> Sketch() const {
    if (large_.empty()) return std::nullopt;
    std::size_t hash = absl::HashOf(text());
    for (const std::string_view bytes : large_) {
      hash = absl::HashOf(hash, bytes.substr(0, kLargestCopied), bytes.substr(bytes.size() - kLargestCopied));
    }
    return hash;
  }

  friend bool operator==(const AttributeKey& a, const AttributeKey& b) {
    return a.text() == b.text() && a.large_ == b.large_;
  }
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, const AttributeKey& key) {
    return Hash::combine(std::move(hash), key.text(), key.large_);
  }

 private:
  static constexpr std::size_t kLargestCopied = 128;

  std::string_view text() const { return {long_text_.empty() ? short_text_.data() : long_text_.data(), size_}; }

  /// Where `count` more characters can be written. absl::InlinedVector's `insert` took a seventh of a pass.
  char* Reserve(std::size_t count) {
    if (long_text_.empty() && size_ + count <= short_text_.size()) return short_text_.data() + size_;
    if (long_text_.empty()) long_text_.assign(short_text_.data(), short_text_.data() + size_);
    if (size_ + count > long_text_.size()) long_text_.resize(2 * (size_ + count));
    return long_text_.data() + size_;
  }

  std::size_t size_ = 0;
  std::array<char, 120> short_text_ = {};
  std::vector<char> long_text_;  // Takes over once the text outgrows `short_text_`.
  std::vector<std::string_view> large_;
  std::vector<std::shared_ptr<const std::string>> owned_;
};

/// The low `width` bytes of each value, one after another.
template <class Values>
std::string PackValues(const Values& values, std::size_t width) {
  std::string bytes(values.size() * width, '\0');
  std::size_t at = 0;
  for (const auto& value : values) {
    std::memcpy(bytes.data() + at, &value, width < sizeof value ? width : sizeof value);
    at += width;
  }
  return bytes;
}

/// A field that the schema lacks may change what a node does, so twins must agree on it.
template <class Message>
void AppendUnknownFields(AttributeKey& key, const Message& message) {
  const auto& fields = detail::UnknownFields(message);
  if (fields.empty()) return;
  if constexpr (std::is_convertible_v<decltype(fields), std::string_view>) {  // The lite runtime, which ONNX uses.
    key.Tag('u');
    key.Bytes(fields);
  } else {
    std::string bytes;
    key.Number('u', fields.SerializeToString(&bytes));
    key.OwnedBytes(std::move(bytes));
  }
}

}  // namespace xjit::detail
