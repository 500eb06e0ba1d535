// Error causes: an enum that travels in a status's payload, so that a caller can branch without reading text.
#pragma once

#include <absl/status/status.h>
#include <absl/strings/cord.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/string_view.h>
#include <xjit/core/detail/text.h>

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

namespace xjit {
namespace detail {

inline void SetNumberInPayload(absl::Status& status, absl::string_view key, std::int64_t number) {
  // Cord's constructor from a std::string is a template that g++ and clang 18 name differently, so it does not link
  // where Abseil was built by the other.
  status.SetPayload(key, absl::Cord(absl::AlphaNum(number).Piece()));
}

/// Each component specializes this for its enum of causes, with a `kPayloadKey` of its own.
template <class Cause>
struct CauseTraits;

template <class Cause>
concept ErrorCause = std::is_enum_v<Cause> && requires {
  { CauseTraits<Cause>::kPayloadKey } -> std::convertible_to<absl::string_view>;
};

inline std::optional<std::int64_t> NumberInPayload(const absl::Status& status, absl::string_view key) {
  const auto payload = status.GetPayload(key);
  std::int64_t number = 0;
  if (!payload || !absl::SimpleAtoi(std::string(*payload), &number)) return std::nullopt;
  return number;
}

template <ErrorCause Cause>
absl::Status WithCause(absl::Status status, Cause cause) {
  detail::SetNumberInPayload(status, CauseTraits<Cause>::kPayloadKey, static_cast<int>(cause));
  return status;
}

/// The first of `checks` that failed. All have been evaluated, so none may rely on an earlier one.
inline absl::Status FirstError(std::initializer_list<absl::Status> checks) {
  for (const absl::Status& check : checks) {
    if (!check.ok()) return check;
  }
  return absl::OkStatus();
}

}  // namespace detail

/// The cause of type `Cause` that `status` carries, if any: `CauseOf<GatherError>(status)`.
template <detail::ErrorCause Cause>
std::optional<Cause> CauseOf(const absl::Status& status) {
  const auto number = detail::NumberInPayload(status, detail::CauseTraits<Cause>::kPayloadKey);
  return number ? std::optional(static_cast<Cause>(*number)) : std::nullopt;
}

/// Puts "`where`: " before the message of an error, and keeps its code and cause.
inline absl::Status WithContext(const absl::Status& status, std::string_view where) {
  if (status.ok()) return status;
  absl::Status wrapped(status.code(), detail::Cat(where, ": ", status.message()));
  status.ForEachPayload([&](absl::string_view key, const absl::Cord& value) { wrapped.SetPayload(key, value); });
  return wrapped;
}

/// The end of a message about an unknown name: "; did you mean 'logits'?", or nothing if none of `names` is near.
template <class Names>
std::string DidYouMean(std::string_view typed, Names&& names) {
  const std::optional<std::string> nearest = detail::NearestName(typed, names);
  return nearest ? absl::StrCat("; did you mean '", detail::Shown(*nearest), "'?") : "";
}

}  // namespace xjit
