// What an input is to a compiled function.
#pragma once

#include <cstdint>
#include <string_view>

namespace xjit {

enum class InputKind : std::uint8_t {
  kConstant,          ///< The compiler needs its value: a shape, an axis.
  kArgument,          ///< The compiler needs only its dtype and shape.
  kResource,          ///< A variable, which the function may read and update.
  kConstantResource,  ///< A variable whose current value the compiler needs.
};

constexpr std::string_view NameOf(InputKind kind) {
  switch (kind) {
    case InputKind::kConstant:
      return "constant";
    case InputKind::kArgument:
      return "argument";
    case InputKind::kResource:
      return "resource";
    case InputKind::kConstantResource:
      return "constant resource";
  }
  return "input";
}

}  // namespace xjit
