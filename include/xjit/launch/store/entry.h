// One stored entry: a key and an executable's bytes, under one checksum. docs/disk_store.md gives the format.
#pragma once

#include <absl/status/statusor.h>
#include <absl/strings/str_cat.h>
#include <xjit/launch/detail/bytes.h>
#include <xjit/launch/error.h>
#include <xjit/launch/store/xxh3.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace xjit::detail {

inline constexpr std::string_view kEntryMagic = "xjitexec";
inline constexpr std::uint64_t kStoreFormat = 1;
inline constexpr std::size_t kEntryHeaderSize = 32;

/// Sixteen hexadecimal digits.
inline std::string EntryName(std::uint64_t hash) { return absl::StrCat(absl::Hex(hash, absl::kZeroPad16)); }

/// Aligned as malloc aligns, because formats such as FlatBuffers are read in place.
constexpr std::uint64_t PayloadOffset(std::uint64_t key_size) { return (kEntryHeaderSize + key_size + 15) / 16 * 16; }

inline std::string EncodeEntry(std::string_view key, std::string_view payload) {
  std::string entry(kEntryMagic);
  entry.reserve(detail::PayloadOffset(key.size()) + payload.size() + kNumberSize);
  detail::AppendNumber(entry, kStoreFormat);
  detail::AppendNumber(entry, key.size());
  detail::AppendNumber(entry, payload.size());
  entry += key;
  entry.resize(detail::PayloadOffset(key.size()));
  entry += payload;
  detail::AppendNumber(entry, detail::Xxh3(entry));
  return entry;
}

template <class... Pieces>
absl::Status BadEntry(const Pieces&... pieces) {
  return detail::LaunchFailure(absl::StatusCode::kDataLoss, LaunchError::kBadEntry, pieces...);
}

/// Sizes that are small enough to add.
struct EntryHeader {
  std::uint64_t key_size;
  std::uint64_t payload_size;
};

/// `start` need only be the start of an entry. Errors: kBadEntry.
inline absl::StatusOr<EntryHeader> ParseEntryHeader(std::string_view start) {
  if (start.size() < kEntryHeaderSize) return detail::BadEntry("it is cut short, at ", start.size(), " bytes");
  if (!start.starts_with(kEntryMagic)) return detail::BadEntry("it was not written by xjit");
  ByteReader reader(start.substr(kEntryMagic.size()));
  if (const std::uint64_t format = reader.Number(); format != kStoreFormat) {
    return detail::BadEntry("got format version ", format, ", want ", kStoreFormat);
  }
  const EntryHeader header{.key_size = reader.Number(), .payload_size = reader.Number()};
  if ((header.key_size | header.payload_size) >> 62 != 0) return detail::BadEntry("its sizes are damaged");
  return header;
}

struct EntryView {
  std::string_view key;
  std::string_view payload;
};

/// The result points into `entry`. Errors: kBadEntry.
inline absl::StatusOr<EntryView> ParseEntry(std::string_view entry) {
  const absl::StatusOr<EntryHeader> header = detail::ParseEntryHeader(entry);
  if (!header.ok()) return header.status();
  const std::uint64_t offset = detail::PayloadOffset(header->key_size), end = offset + header->payload_size;
  if (entry.size() != end + kNumberSize) {
    return detail::BadEntry("it has ", entry.size(), " bytes, but its header says ", end + kNumberSize);
  }
  if (ByteReader(entry.substr(end)).Number() != detail::Xxh3(entry.substr(0, end))) {
    return detail::BadEntry("its checksum is wrong");
  }
  return EntryView{entry.substr(kEntryHeaderSize, header->key_size), entry.substr(offset, header->payload_size)};
}

}  // namespace xjit::detail
