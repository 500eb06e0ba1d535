// Which of TensorFlow's commutative ops give the same bits with their inputs reordered.
#pragma once

#include <xjit/core/dtype.h>
#include <xjit/interop/tensorflow/messages.h>

#include <cstddef>
#include <optional>
#include <string_view>

namespace xjit::detail::tf {

/// Whether reordering the `count` inputs of a kCommutative op changes no bit of its result, but for a NaN's.
inline bool CommutesExactly(std::string_view op, int type, std::size_t count) {
  const std::optional<DType> dtype = DTypeOf(type);
  const auto is = [&](DTypeKind kind) { return dtype && detail::FactsOf(*dtype).kind == kind; };
  const bool integer = is(DTypeKind::kInteger) && xjit::DTypeSize(*dtype) >= 1;
  const bool real = is(DTypeKind::kFloat) && xjit::DTypeSize(*dtype) >= 2;
  if (op == "Maximum" || op == "Minimum") return integer;  // With 0.0 and -0.0, the first one wins.
  if (op == "AddN") return integer || (real && count == 2);
  if (op == "ApproximateEqual") return real;
  if (op == "Add" || op == "AddV2") return integer || real || is(DTypeKind::kComplex);
  return integer || real || op == "Equal" || op == "NotEqual" || op == "LogicalAnd" || op == "LogicalOr";
}

}  // namespace xjit::detail::tf
