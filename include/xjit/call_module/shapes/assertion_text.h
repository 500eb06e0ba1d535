// The messages of shape assertions: filling them in, and reading from them what a module requires.
#pragma once

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/types/span.h>
#include <xjit/call_module/shapes/size.h>
#include <xjit/core/detail/text.h>

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

namespace xjit::detail::shapes {

inline constexpr std::size_t kMaxMessageBytes = 4096;

/// In ASCII, like `Shown`. A message is prose, so it keeps its quotes and may be longer than a name.
inline std::string ShownMessage(std::string_view text) {
  const std::string escaped = absl::CHexEscape(AbslView(text.substr(0, kMaxMessageBytes)));
  return absl::StrReplaceAll(escaped, {{"\\\\", "\\\\"}, {"\\'", "'"}, {"\\\"", "\""}}) +
         (text.size() > kMaxMessageBytes ? "..." : "");
}

/// Takes a number off the front of `text`.
inline std::optional<std::size_t> TakeNumber(std::string_view& text) {
  std::size_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc()) return std::nullopt;
  text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  return number;
}

/// Whether a field such as "{3}" asks for more than `count` values. TensorFlow refuses that even if the assertion
/// holds.
inline bool LacksValues(std::string_view message, std::size_t count) {
  for (std::size_t open = message.find('{'); count > 0 && open != message.npos; open = message.find('{')) {
    message.remove_prefix(open + 1);
    const std::optional<std::size_t> index = TakeNumber(message);
    if (index && *index >= count && (message.starts_with('}') || message.starts_with(',') || message.starts_with(':')))
      return true;
  }
  return false;
}

/// One field of LLVM's `formatv`, without its braces: INDEX[,[-]WIDTH][:x].
inline std::optional<std::string> FormatField(std::string_view field, absl::Span<const std::int64_t> values) {
  const std::optional<std::size_t> index = TakeNumber(field);
  if (!index || *index >= values.size()) return std::nullopt;
  const std::int64_t value = values[*index];
  const std::string text = value == kUnknown       ? "?"
                           : field.ends_with(":x") ? absl::StrCat("0x", absl::Hex(value))
                                                   : absl::StrCat(value);
  if (!field.starts_with(',')) return text;
  const bool to_left = field.starts_with(",-");
  field.remove_prefix(to_left ? 2 : 1);
  const std::size_t width = std::min(TakeNumber(field).value_or(0), kMaxMessageBytes);
  const std::string spaces(width - std::min(width, text.size()), ' ');
  return to_left ? text + spaces : spaces + text;
}

/// With no values, the message is used as it is.
inline std::string FilledIn(std::string_view message, absl::Span<const std::int64_t> values) {
  constexpr std::size_t kLongestField = 32;
  if (values.empty()) return ShownMessage(message);
  std::string text;
  while (!message.empty() && text.size() <= kMaxMessageBytes) {
    const std::size_t close = message[0] == '{' ? message.substr(0, kLongestField).find('}') : message.npos;
    const auto field = close == message.npos ? std::nullopt : FormatField(message.substr(1, close - 1), values);
    text += field.value_or(std::string(1, message[0]));
    message.remove_prefix(field ? close + 1 : message.starts_with("{{") ? 2 : 1);
  }
  return ShownMessage(text);
}

/// What stands between `before` and `after`, if the message has both.
inline std::optional<std::string_view> Between(std::string_view message, std::string_view before,
                                               std::string_view after) {
  const std::size_t start = message.find(before);
  if (start == message.npos) return std::nullopt;
  message.remove_prefix(start + before.size());
  const std::size_t end = message.find(after);
  return end == message.npos ? std::nullopt : std::optional(message.substr(0, end));
}

/// What an assertion demands: "b >= 1", "t <= 128", "args[0].shape = (b, 16*k)", or a message that JAX did not write.
/// JAX's messages count only in `main`: elsewhere they speak of an inner export's variables, which `main`'s imply.
inline std::vector<std::string> Requirements(std::string_view message, bool in_main,
                                             absl::Span<const std::int64_t> values) {
  if (!message.starts_with("Input shapes do not match the ")) return {FilledIn(message, values)};
  if (!in_main) return {};
  std::vector<std::string> found;
  if (const auto shapes = Between(message, "polymorphic shapes specifications: ", ". ")) {
    found.push_back(absl::StrReplaceAll(ShownMessage(*shapes), {{"),args", "), args"}, {"),kwargs", "), kwargs"}}));
  }
  if (const auto variable = Between(message, "Expected value >= 1 for dimension variable '", "'")) {
    found.push_back(ShownMessage(*variable) + " >= 1");
  }
  if (const auto constraint = Between(message, "symbolic shape constraint ", ". "))
    found.push_back(ShownMessage(*constraint));
  return found;
}

}  // namespace xjit::detail::shapes
