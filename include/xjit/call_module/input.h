// The dtype and shape of a tensor that a call takes or returns.
#pragma once

#include <absl/status/statusor.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/types/span.h>
#include <xjit/call_module/detail/input_text.h>
#include <xjit/call_module/detail/partial_shape.h>
#include <xjit/core/detail/text.h>
#include <xjit/core/dtype.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace xjit {

/// Nothing if the rank is unknown, and `kDynamicSize` for each unknown size.
using PartialShape = std::optional<std::vector<std::int64_t>>;

struct CallInput {
  std::string dtype = {};  ///< As NumPy names it: "float32", "bfloat16", "float8_e5m2".
  PartialShape shape = {};

  /// `CallInput::Of(DType::kFloat32, {2, 3})`.
  static CallInput Of(DType type, absl::Span<const std::int64_t> sizes) {
    return {NameOf(type), std::vector<std::int64_t>(sizes.begin(), sizes.end())};
  }
  /// Reads "float32[2,3]", "f32[?,3]", "bool[]", "tensor<2xf32>", or "int32" for any shape, in any letter case.
  /// A symbolic size, as in "float32[2*b,3]", is unknown. A dtype may also be spelt "DT_FLOAT" or "np.float32".
  static absl::StatusOr<CallInput> Parse(std::string_view text);
  std::string ToString() const;
  friend bool operator==(const CallInput&, const CallInput&) = default;
};

inline absl::StatusOr<CallInput> CallInput::Parse(std::string_view text) {
  namespace names = detail::call_module;
  const std::string lower =
      names::FromTensorType(absl::AsciiStrToLower(absl::StripAsciiWhitespace(detail::AbslView(text))));
  const std::size_t open = lower.find_first_of("[(");
  const absl::string_view dtype = absl::StripAsciiWhitespace(absl::string_view(lower).substr(0, open));
  const std::int64_t key_words = names::WordsInKey(dtype);
  CallInput input{std::string(key_words > 0 ? "uint32" : names::ParseDtype(dtype))};
  if (input.dtype.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "input ", detail::Quoted(text), ": want a dtype such as float32, bfloat16, int32 or bool, then [sizes]"));
  }
  if (open == std::string::npos) return input;
  if (lower.back() == (lower[open] == '[' ? ']' : ')')) {
    input.shape = names::ParseSizes(
        absl::StripAsciiWhitespace(absl::string_view(lower).substr(open + 1, lower.size() - open - 2)));
  }
  if (input.shape && key_words > 0) input.shape->push_back(key_words);
  if (input.shape) return input;
  return absl::InvalidArgumentError(
      absl::StrCat("input ", detail::Quoted(text), ": want sizes such as [2,3], [?,3] or [] after the dtype"));
}

inline std::string CallInput::ToString() const { return dtype + detail::call_module::PartialShapeText(shape); }

}  // namespace xjit
