// Evaluates a size as jax.export prints it, such as "floordiv(- h, 2) + 2*b^2".
#pragma once

#include <absl/strings/ascii.h>
#include <xjit/call_module/shapes/size.h>

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <system_error>
#include <vector>

namespace xjit::detail::shapes {

/// The values of dimension variables.
using Dimensions = std::map<std::string_view, std::int64_t>;

class SizeExpressions {
 public:
  /// Evaluates a list with commas between the sizes. A size is unknown if it is `?`, or has a variable that
  /// `dimensions` lacks. Gives nothing if `text` is malformed, or nests more than 64 deep.
  static std::optional<std::vector<Size>> Evaluate(std::string_view text, const Dimensions& dimensions) {
    SizeExpressions parser(text, dimensions);
    std::vector<Size> sizes;
    while (parser.ok_ && !parser.AtEnd()) {
      sizes.push_back(parser.Sum(0));
      if (!parser.AtEnd()) parser.Expect(',');
    }
    return parser.ok_ ? std::optional(sizes) : std::nullopt;
  }

 private:
  static constexpr int kMaxDepth = 64;

  SizeExpressions(std::string_view text, const Dimensions& dimensions) : rest_(text), dimensions_(dimensions) {}

  bool AtEnd() {
    while (rest_.starts_with(' ')) rest_.remove_prefix(1);
    return rest_.empty();
  }
  bool Take(char symbol) {
    if (!ok_ || AtEnd() || rest_[0] != symbol) return false;
    rest_.remove_prefix(1);
    return true;
  }
  void Expect(char symbol) { ok_ = Take(symbol); }

  Size Sum(int depth) {
    if (depth > kMaxDepth) ok_ = false;
    Size sum = Take('-') ? 0 - Product(depth) : Product(depth);
    while (true) {
      if (Take('+')) {
        sum = sum + Product(depth);
      } else if (Take('-')) {
        sum = sum - Product(depth);
      } else {
        return sum;
      }
    }
  }

  Size Product(int depth) {
    Size product = Power(depth);
    while (Take('*')) product = product * Power(depth);
    return product;
  }

  Size Power(int depth) {
    constexpr std::int64_t kMaxExponent = 64;
    const Size base = Factor(depth);
    if (!Take('^')) return base;
    const Size exponent = Factor(depth);
    if (exponent.value < 0 || exponent.value > kMaxExponent) return {};
    Size power = 1;
    for (std::int64_t i = 0; i < exponent.value; ++i) power = power * base;
    return power;
  }

  Size Factor(int depth) {
    if (Take('?') || !ok_) return {};
    const auto in_word = [](char c) { return absl::ascii_isalnum(c) || c == '_'; };
    const std::string_view word = rest_.substr(0, std::ranges::find_if_not(rest_, in_word) - rest_.begin());
    rest_.remove_prefix(word.size());
    if (word.empty() || absl::ascii_isdigit(word[0])) return Number(word);
    if (Take('(')) return Call(word, depth + 1);
    const auto found = dimensions_.find(word);
    return found == dimensions_.end() ? Size() : Size(found->second);
  }

  Size Number(std::string_view digits) {
    Size number;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number.value);
    ok_ = error == std::errc() && end == digits.data() + digits.size();
    return number;
  }

  Size Call(std::string_view function, int depth) {
    const Size a = Sum(depth);
    Expect(',');
    const Size b = Sum(depth);
    Expect(')');
    if (function == "floordiv") return FloorDivide(a, b);
    if (function == "mod") return a - FloorDivide(a, b) * b;
    if (function != "min" && function != "max") ok_ = false;
    if (!a.known() || !b.known()) return {};
    return function == "min" ? std::min(a.value, b.value) : std::max(a.value, b.value);
  }

  std::string_view rest_;
  const Dimensions& dimensions_;
  bool ok_ = true;
};

}  // namespace xjit::detail::shapes
