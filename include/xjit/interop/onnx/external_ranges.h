// Which bytes of which file an external tensor names, and which such ranges hold the same bytes.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/types/span.h>
#include <xjit/interop/onnx/tensors.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <map>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace xjit::detail::onnx {

struct ExternalRange {
  std::string location;
  std::uint64_t offset = 0;
  std::uint64_t length = 0;
  /// The tensor may use other bytes of the file too, as ONNX Runtime's prepacked weights do.
  bool open_ended = false;

  friend auto operator<=>(const ExternalRange&, const ExternalRange&) = default;
};

template <class Tensor>
absl::StatusOr<ExternalRange> RangeOf(const Tensor& tensor) {
  ExternalRange range;
  for (const auto& entry : tensor.external_data()) {
    if (entry.key() == "location") {
      range.location = entry.value();
    } else if (entry.key() == "offset" || entry.key() == "length") {
      if (absl::SimpleAtoi(entry.value(), entry.key() == "offset" ? &range.offset : &range.length)) continue;
      return absl::InvalidArgumentError(absl::StrCat("the external data of '", tensor.name(), "' has the ", entry.key(),
                                                     " '", entry.value(), "'; want a number of bytes"));
    } else if (entry.key() != "checksum" && entry.key() != "basepath") {
      range.open_ended = true;
    }
  }
  if (range.location.empty()) {
    return absl::InvalidArgumentError(absl::StrCat("the external data of '", tensor.name(), "' has no location"));
  }
  if (range.length == 0) {  // ONNX Runtime takes a length of 0 for a missing one.
    const std::optional<std::uint64_t> size = onnx::RawDataSize(tensor);
    range.length = size.value_or(0);
    range.open_ended |= !size;
  }
  return range;
}

/// What Windows asks of the offset of a mapping. Other systems ask for a page.
inline constexpr std::uint64_t kLargestAlignment = 64 << 10;

/// As much of the alignment of `range` as a runtime gains from: large tensors are mapped, small ones loaded as vectors.
inline std::uint64_t UsefulAlignment(const ExternalRange& range) {
  constexpr std::uint64_t kPage = 4096, kVector = 64, kLarge = 1 << 20;
  if (range.length >= kPage) return std::gcd(range.offset, range.length >= kLarge ? kLargestAlignment : kPage);
  return std::gcd(range.offset, std::bit_floor(std::clamp<std::uint64_t>(range.length, 1, kVector)));
}

/// For each of `ranges`, the index of the best aligned one with the same bytes. Ranges of one length are read side by
/// side, a block at a time, and parted as soon as they differ, so that no range is read twice and most are hardly read.
template <class Storage>
absl::StatusOr<std::vector<std::size_t>> FindEqualRanges(const std::vector<ExternalRange>& ranges, Storage& storage) {
  constexpr std::uint64_t kSmallestBlock = 64, kFirstBlock = 4096, kLargestBlock = 1 << 20, kMemory = 32 << 20;
  struct Group {
    std::vector<std::size_t> members;
    std::uint64_t compared = 0;  // So many of their first bytes are equal.
  };
  std::map<std::uint64_t, std::vector<std::size_t>> by_length;
  for (std::size_t i = 0; i < ranges.size(); ++i) by_length[ranges[i].length].push_back(i);
  std::vector<Group> waiting;
  for (auto& entry : by_length) waiting.push_back({std::move(entry.second)});

  std::vector<std::size_t> equal(ranges.size());
  std::string block;
  while (!waiting.empty()) {
    const Group group = std::move(waiting.back());
    waiting.pop_back();
    const std::uint64_t left = ranges[group.members[0]].length - group.compared;
    if (left == 0 || group.members.size() == 1) {
      const auto alignment = [&](std::size_t i) { return onnx::UsefulAlignment(ranges[i]); };
      const std::size_t best = *std::ranges::max_element(group.members, {}, alignment);
      for (const std::size_t member : group.members) equal[member] = best;
      continue;
    }
    const std::uint64_t affordable = std::max<std::uint64_t>(kMemory / group.members.size(), kSmallestBlock);
    block.resize(std::min({left, affordable, std::clamp(group.compared, kFirstBlock, kLargestBlock)}));
    std::map<std::string, std::vector<std::size_t>> by_block;
    for (const std::size_t member : group.members) {
      const ExternalRange& range = ranges[member];
      const absl::Status read = storage.Read(range.location, range.offset + group.compared, absl::MakeSpan(block));
      if (!read.ok()) return read;
      by_block[block].push_back(member);
    }
    for (auto& entry : by_block) waiting.push_back({std::move(entry.second), group.compared + block.size()});
  }
  return equal;
}

}  // namespace xjit::detail::onnx
