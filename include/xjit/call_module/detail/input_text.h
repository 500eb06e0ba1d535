// Reads the parts of an input as users type it.
#pragma once

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>
#include <xjit/call_module/detail/element_types.h>
#include <xjit/call_module/shapes/size_expression.h>
#include <xjit/call_module/summary.h>
#include <xjit/core/detail/text.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace xjit::detail::call_module {

/// Names in use beside those of `DTypeNamed`. NumPy's `int` and `long` are left out, as their widths vary.
inline constexpr std::pair<std::string_view, DType> kDtypeSpellings[] = {
    {"bool_", DType::kBool},     {"byte", DType::kInt8},         {"short", DType::kInt16},
    {"intc", DType::kInt32},     {"longlong", DType::kInt64},    {"ubyte", DType::kUint8},
    {"ushort", DType::kUint16},  {"uintc", DType::kUint32},      {"ulonglong", DType::kUint64},
    {"single", DType::kFloat32}, {"csingle", DType::kComplex64}, {"cdouble", DType::kComplex128},
    {"float0", DType::kBool},  // JAX's gradient of an integer.
};

/// The usual name of the dtype that `lower` names in lower case, as NumPy, TensorFlow or MLIR does, or "".
inline std::string_view ParseDtype(absl::string_view lower) {
  if (absl::ConsumePrefix(&lower, "<dtype: '") && !absl::ConsumeSuffix(&lower, "'>")) return "";
  for (const char* prefix : {"tf.", "np.", "numpy.", "jnp.", "dt_"}) absl::ConsumePrefix(&lower, prefix);
  for (const DTypeFacts& facts : kDTypeFacts) {
    if (!lower.empty() && absl::EqualsIgnoreCase(lower, AbslView(facts.mlir_name))) return facts.name;
  }
  for (const auto& [name, dtype] : kDtypeSpellings) {
    if (lower == AbslView(name)) return FactsOf(dtype).name;
  }
  const std::optional<DType> dtype = DTypeNamed({lower.data(), lower.size()});
  return dtype ? FactsOf(*dtype).name : "";
}

/// How many uint32 a module takes for one of JAX's random keys, or 0 if `dtype` is no key.
inline std::int64_t WordsInKey(absl::string_view dtype) {
  return dtype == "key<fry>" ? 2 : dtype == "key<rbg>" || dtype == "key<urbg>" ? 4 : 0;
}

/// Sizes with commas between them. A size that is -1, or that has a variable outside `dimensions`, is unknown.
inline std::optional<std::vector<std::int64_t>> EvaluateSizes(std::string_view list,
                                                              const shapes::Dimensions& dimensions = {}) {
  const auto evaluated = shapes::SizeExpressions::Evaluate(list, dimensions);
  if (!evaluated) return std::nullopt;
  std::vector<std::int64_t> sizes;
  for (const shapes::Size size : *evaluated) {
    sizes.push_back(size.known() ? size.value : kDynamicSize);
    if (sizes.back() < kDynamicSize) return std::nullopt;
  }
  return sizes;
}

/// Likewise, or numbers with an `x` between them: "2x3".
inline std::optional<std::vector<std::int64_t>> ParseSizes(absl::string_view text) {
  const bool is_product = text.find_first_not_of("0123456789?x ") == text.npos && !absl::StartsWith(text, "x") &&
                          !absl::EndsWith(text, "x");
  return EvaluateSizes(absl::StrReplaceAll(text, {{"x", is_product ? "," : "x"}, {"\t", " "}}));
}

/// "f32[?,3]" for "tensor<?x3xf32>". Other text is returned as it is.
inline std::string FromTensorType(const std::string& text) {
  absl::string_view rest = text;
  if (!absl::ConsumePrefix(&rest, "tensor<") || !absl::ConsumeSuffix(&rest, ">")) return text;
  rest = rest.substr(0, rest.find(','));  // Without its bounds.
  if (absl::ConsumePrefix(&rest, "*x")) return std::string(rest);
  const std::size_t element = std::min(rest.find_first_not_of("0123456789?x"), rest.size());
  return absl::StrCat(rest.substr(element), "[", absl::StrReplaceAll(rest.substr(0, element), {{"x", ","}}), "]");
}

}  // namespace xjit::detail::call_module
