// Putting users' names and lists into messages, which stay short and printable whatever the names hold.
#pragma once

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/string_view.h>

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

namespace xjit::detail {

/// Before 2023, Abseil's string_view can be a type of its own, which its functions want instead of the standard one.
constexpr absl::string_view AbslView(std::string_view text) { return {text.data(), text.size()}; }

template <class Piece>
decltype(auto) AbslPiece(const Piece& piece) {
  if constexpr (std::same_as<Piece, std::string_view>) {
    return detail::AbslView(piece);
  } else {
    return (piece);
  }
}

/// absl::StrCat, which also takes a std::string_view with any Abseil.
template <class... Pieces>
std::string Cat(const Pieces&... pieces) {
  return absl::StrCat(detail::AbslPiece(pieces)...);
}

inline constexpr std::size_t kMostShownBytes = 200;

/// `text` in ASCII, with C's escapes, and cut short if it is long.
inline std::string Shown(std::string_view text) {
  const bool cut = text.size() > kMostShownBytes;
  return absl::CHexEscape(detail::AbslView(text.substr(0, kMostShownBytes))) + (cut ? "..." : "");
}

/// Likewise, in double quotes.
inline std::string Quoted(std::string_view text) { return absl::StrCat("\"", detail::Shown(text), "\""); }

/// Joins `describe(0)` to `describe(count - 1)`. Of a long list it shows the ends: "a, b, (96 more), y, z".
template <class Describe>
std::string Abridged(std::size_t count, const char* separator, Describe describe, std::size_t shown_at_each_end = 4) {
  std::string text;
  for (std::size_t i = 0; i < count; ++i) {
    if (i > 0) text += separator;
    if (i == shown_at_each_end && count > 2 * shown_at_each_end + 1) {
      absl::StrAppend(&text, "(", count - 2 * shown_at_each_end, " more)", separator);
      i = count - shown_at_each_end;
    }
    text += describe(i);
  }
  return text;
}

/// "a, b, c", or "none". `format` turns each of `names` into text.
template <class Names, class Format = std::string (*)(std::string_view)>
std::string Listed(const Names& names, Format format = detail::Shown) {
  constexpr std::size_t kShownAtEachEnd = 16;
  if (names.empty()) return "none";
  return detail::Abridged(names.size(), ", ", [&](std::size_t i) { return format(names[i]); }, kShownAtEachEnd);
}

/// Whether at most `edits` insertions, deletions, changes and swaps of neighbors turn `a` into `b`, case aside.
inline bool WithinEdits(std::string_view a, std::string_view b, std::size_t edits) {
  const auto same = [](char x, char y) { return absl::ascii_tolower(x) == absl::ascii_tolower(y); };
  if (std::max(a.size(), b.size()) - std::min(a.size(), b.size()) > edits) return false;
  const auto alike = std::mismatch(a.begin(), a.end(), b.begin(), b.end(), same).first - a.begin();
  a.remove_prefix(alike);
  b.remove_prefix(alike);
  if (a.empty() || b.empty()) return true;
  if (edits == 0) return false;
  const auto after = [&](std::size_t i, std::size_t j) { return WithinEdits(a.substr(i), b.substr(j), edits - 1); };
  const bool swapped = a.size() > 1 && b.size() > 1 && same(a[0], b[1]) && same(a[1], b[0]);
  return (swapped && after(2, 2)) || after(1, 1) || after(1, 0) || after(0, 1);
}

/// The first of `names` that the fewest edits turn `typed` into: one for each three letters, and three at most.
/// Failing that, the first that holds `typed`, as "model/logits" holds "logits".
template <class Names>
std::optional<std::string> NearestName(std::string_view typed, Names&& names) {
  std::optional<std::string> nearest;
  std::size_t to_beat = std::min<std::size_t>((typed.size() + 1) / 3, 3) + 1;
  for (auto&& entry : names) {
    const std::string_view name(entry);
    if (name.empty()) continue;
    if (!nearest && typed.size() >= 3 && name.find(typed) != std::string_view::npos) nearest = name;
    for (; to_beat > 0 && detail::WithinEdits(typed, name, to_beat - 1); --to_beat) nearest = name;
  }
  return nearest;
}

}  // namespace xjit::detail
