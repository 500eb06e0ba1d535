// ONNX's tensors: their element types, their sizes and where their data is.
#pragma once

#include <xjit/core/dtype.h>
#include <xjit/core/shape.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>

namespace xjit::detail::onnx {

/// The values of TensorProto.DataType that code refers to by name.
enum DataType : int {
  kFloat = 1,
  kUint8 = 2,
  kInt8 = 3,
  kUint16 = 4,
  kInt16 = 5,
  kInt32 = 6,
  kInt64 = 7,
  kString = 8,
  kBool = 9,
  kFloat16 = 10,
  kDouble = 11,
  kUint32 = 12,
  kUint64 = 13,
  kComplex64 = 14,
  kComplex128 = 15,
  kBfloat16 = 16,
};

/// Nothing for an undefined or unknown type.
constexpr std::optional<DType> DTypeOf(int type) {
  constexpr std::array kFromOne = {
      DType::kFloat32,  DType::kUint8,        DType::kInt8,           DType::kUint16,        DType::kInt16,
      DType::kInt32,    DType::kInt64,        DType::kString,         DType::kBool,          DType::kFloat16,
      DType::kFloat64,  DType::kUint32,       DType::kUint64,         DType::kComplex64,     DType::kComplex128,
      DType::kBfloat16, DType::kFloat8E4M3FN, DType::kFloat8E4M3FNUZ, DType::kFloat8E5M2,    DType::kFloat8E5M2FNUZ,
      DType::kUint4,    DType::kInt4,         DType::kFloat4E2M1FN,   DType::kFloat8E8M0FNU, DType::kUint2,
      DType::kInt2};
  return type >= 1 && type <= std::ssize(kFromOne) ? std::optional(kFromOne[type - 1]) : std::nullopt;
}

/// The bits of one element of raw data, or 0 if the type has no fixed size.
constexpr std::size_t BitsOf(int type) {
  const std::optional<DType> dtype = onnx::DTypeOf(type);
  return dtype ? detail::FactsOf(*dtype).bits : 0;
}

/// The size of a tensor's raw data, if its type and shape give one.
template <class Tensor>
std::optional<std::uint64_t> RawDataSize(const Tensor& tensor) {
  Shape bit_shape(tensor.dims().begin(), tensor.dims().end());
  bit_shape.push_back(static_cast<std::int64_t>(onnx::BitsOf(tensor.data_type())));
  if (bit_shape.back() == 0 || tensor.has_segment() || std::ranges::min(bit_shape) < 0) return std::nullopt;
  const std::optional<std::int64_t> bits = detail::ElementCount(bit_shape);
  return bits ? std::optional((static_cast<std::uint64_t>(*bits) + 7) / 8) : std::nullopt;
}

template <class Tensor>
bool IsExternal(const Tensor& tensor) {
  return static_cast<int>(tensor.data_location()) == 1;
}

}  // namespace xjit::detail::onnx
