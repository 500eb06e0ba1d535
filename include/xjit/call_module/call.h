// One XlaCallModule call: a module, the op's attributes, and what is known of its inputs.
#pragma once

#include <absl/status/statusor.h>
#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <xjit/call_module/module_bytes.h>
#include <xjit/call_module/summary.h>
#include <xjit/core/detail/text.h>

#include <algorithm>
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

  /// Reads "float32[2,3]", "f32[?,3]", "bool[]", or "int32" for any shape, in any letter case.
  static absl::StatusOr<CallInput> Parse(std::string_view text);
  std::string ToString() const;
  friend bool operator==(const CallInput&, const CallInput&) = default;
};

struct CallOutputs {
  std::vector<std::string> dtypes = {};   ///< `Tout`
  std::vector<PartialShape> shapes = {};  ///< `Sout`
};

/// An optional that is left empty is taken to suit the module. With no `version` the module counts as bare: the
/// attributes that are left at their defaults are then unknown, not empty.
struct ModuleCall {
  ModuleBytes module = {};
  std::optional<std::int64_t> version = {};
  std::vector<std::string> platforms = {};
  std::vector<std::string> disabled_checks = {};
  std::vector<std::string> dim_args_spec = {};
  std::vector<std::string> function_list = {};
  bool has_token_input_output = false;
  bool use_shardy_partitioner = false;
  std::optional<std::vector<CallInput>> inputs = {};  ///< `Tin`, with the shapes that will be passed.
  std::optional<CallOutputs> outputs = {};
};

namespace detail::call_module {

struct ElementName {
  std::string_view dtype;
  std::string_view mlir;
};

// Where several dtypes lower to one element type, the usual one comes first.
inline constexpr ElementName kElementNames[] = {
    {"bool", "i1"},
    {"int2", "i2"},
    {"int4", "i4"},
    {"int8", "i8"},
    {"int16", "i16"},
    {"int32", "i32"},
    {"int64", "i64"},
    {"uint2", "ui2"},
    {"uint4", "ui4"},
    {"uint8", "ui8"},
    {"uint16", "ui16"},
    {"uint32", "ui32"},
    {"uint64", "ui64"},
    {"bfloat16", "bf16"},
    {"float16", "f16"},
    {"float32", "f32"},
    {"float64", "f64"},
    {"complex64", "complex<f32>"},
    {"complex128", "complex<f64>"},
    {"float8_e5m2", "f8E5M2"},
    {"float8_e4m3fn", "f8E4M3FN"},
    {"float8_e4m3fnuz", "f8E4M3FNUZ"},
    {"float8_e4m3b11fnuz", "f8E4M3B11FNUZ"},
    {"float8_e5m2fnuz", "f8E5M2FNUZ"},
    {"float8_e4m3", "f8E4M3"},
    {"float8_e3m4", "f8E3M4"},
    {"float8_e8m0fnu", "f8E8M0FNU"},
    {"float6_e2m3fn", "f6E2M3FN"},
    {"float6_e3m2fn", "f6E3M2FN"},
    {"float4_e2m1fn", "f4E2M1FN"},
    {"half", "f16"},
    {"float", "f32"},
    {"double", "f64"},
    {"qint8", "i8"},
    {"qint16", "i16"},
    {"qint32", "i32"},
    {"quint8", "ui8"},
    {"quint16", "ui16"},
};

/// "f32" for "float32", or "" for a dtype that no module can take.
constexpr std::string_view ElementOfDtype(std::string_view dtype) {
  for (const ElementName& name : kElementNames) {
    if (name.dtype == dtype) return name.mlir;
  }
  return "";
}

/// "float32" for "f32", or "" for an element type that has no dtype.
constexpr std::string_view DtypeOfElement(std::string_view element) {
  for (const ElementName& name : kElementNames) {
    if (name.mlir == element) return name.dtype;
  }
  return "";
}

/// "[?,3]", or "" for an unknown rank.
inline std::string PartialShapeText(const PartialShape& shape) {
  if (!shape) return "";
  std::string text = "[";
  for (const std::int64_t size : *shape) {
    absl::StrAppend(&text, text.size() > 1 ? "," : "", size < 0 ? "?" : absl::StrCat(size));
  }
  return text + "]";
}

/// Whether some shape fits both.
inline bool Compatible(const PartialShape& a, const PartialShape& b) {
  return !a || !b ||
         std::ranges::equal(*a, *b, [](std::int64_t x, std::int64_t y) { return x == y || x < 0 || y < 0; });
}

inline std::optional<std::vector<std::int64_t>> ParseSizes(absl::string_view text) {
  std::vector<std::int64_t> sizes;
  if (text.empty()) return sizes;
  if (text.size() > 1) absl::ConsumeSuffix(&text, ",");  // Python's "(3,)".
  for (absl::string_view part : absl::StrSplit(text, absl::ByAnyChar(",x"))) {
    part = absl::StripAsciiWhitespace(part);
    std::int64_t size = kDynamicSize;
    if (part != "?" && part != "none" && (!absl::SimpleAtoi(part, &size) || size < kDynamicSize)) return std::nullopt;
    sizes.push_back(size);
  }
  return sizes;
}

}  // namespace detail::call_module

inline absl::StatusOr<CallInput> CallInput::Parse(std::string_view text) {
  namespace names = detail::call_module;
  const std::string lower = absl::AsciiStrToLower(absl::StripAsciiWhitespace(detail::AbslView(text)));
  const std::size_t open = lower.find_first_of("[(");
  const absl::string_view dtype = absl::StripAsciiWhitespace(absl::string_view(lower).substr(0, open));
  CallInput input;
  for (const auto& [name, mlir] : names::kElementNames) {
    if (dtype == detail::AbslView(name) || dtype == absl::AsciiStrToLower(detail::AbslView(mlir))) {
      input.dtype = names::DtypeOfElement(mlir);
    }
  }
  if (input.dtype.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "input ", detail::Quoted(text), ": want a dtype such as float32, bfloat16, int32 or bool, then [sizes]"));
  }
  if (open == std::string::npos) return input;
  if (lower.back() == (lower[open] == '[' ? ']' : ')')) {
    input.shape = names::ParseSizes(
        absl::StripAsciiWhitespace(absl::string_view(lower).substr(open + 1, lower.size() - open - 2)));
  }
  if (input.shape) return input;
  return absl::InvalidArgumentError(
      absl::StrCat("input ", detail::Quoted(text), ": want sizes such as [2,3], [?,3] or [] after the dtype"));
}

inline std::string CallInput::ToString() const { return dtype + detail::call_module::PartialShapeText(shape); }

}  // namespace xjit
