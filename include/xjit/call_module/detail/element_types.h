// Between the names of dtypes and MLIR's element types.
#pragma once

#include <xjit/core/dtype.h>

#include <optional>
#include <string_view>
#include <utility>

namespace xjit::detail::call_module {

/// TensorFlow's other names for the types that a module can take.
inline constexpr std::pair<std::string_view, DType> kOtherDtypeNames[] = {
    {"half", DType::kFloat16}, {"float", DType::kFloat32}, {"double", DType::kFloat64}, {"qint8", DType::kInt8},
    {"qint16", DType::kInt16}, {"qint32", DType::kInt32},  {"quint8", DType::kUint8},   {"quint16", DType::kUint16},
};

constexpr std::optional<DType> DTypeNamed(std::string_view dtype) {
  for (const auto& [name, meant] : kOtherDtypeNames) {
    if (name == dtype) return meant;
  }
  return FindDType(&DTypeFacts::name, dtype);
}

/// "f32" for "float32", or "" for a dtype that no module can take.
constexpr std::string_view ElementOfDtype(std::string_view dtype) {
  const std::optional<DType> found = DTypeNamed(dtype);
  return found ? FactsOf(*found).mlir_name : "";
}

/// "float32" for "f32", or "" for an element type that has no dtype.
constexpr std::string_view DtypeOfElement(std::string_view element) {
  const std::optional<DType> found = FindDType(&DTypeFacts::mlir_name, element);
  return found ? FactsOf(*found).name : "";
}

}  // namespace xjit::detail::call_module
