// Reading TensorFlow's messages: element types, attributes and the names of tensors.
#pragma once

#include <xjit/core/dtype.h>

#include <array>
#include <charconv>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

namespace xjit::detail::tf {

/// Any class generated from TensorFlow's GraphDef.
template <class T>
concept GraphDefMessage = requires(const T& graph) {
  { graph.node(0).op() } -> std::convertible_to<std::string_view>;
  graph.node(0).attr().begin()->second.list().shape(0).unknown_rank();
  graph.library().function(0).node_def(0);
};

/// The values of TensorFlow's DataType that code refers to by name.
enum DataType : int {
  kFloat = 1,
  kDouble = 2,
  kInt32 = 3,
  kUint8 = 4,
  kInt16 = 5,
  kInt8 = 6,
  kString = 7,
  kComplex64 = 8,
  kInt64 = 9,
  kBool = 10,
  kQint8 = 11,
  kQuint8 = 12,
  kQint32 = 13,
  kBfloat16 = 14,
  kQint16 = 15,
  kQuint16 = 16,
  kUint16 = 17,
  kComplex128 = 18,
  kHalf = 19,
  kResource = 20,
  kVariant = 21,
  kUint32 = 22,
  kUint64 = 23,
};

struct DataTypeFacts {
  std::optional<DType> stored_as;
  std::string_view own_name = {};  ///< Of a type that only TensorFlow has.
};

/// By the value of DataType.
inline constexpr auto kDataTypes = std::to_array<DataTypeFacts>({
    {std::nullopt, "invalid"},
    {DType::kFloat32},
    {DType::kFloat64},
    {DType::kInt32},
    {DType::kUint8},
    {DType::kInt16},
    {DType::kInt8},
    {DType::kString},
    {DType::kComplex64},
    {DType::kInt64},
    {DType::kBool},
    {DType::kInt8, "qint8"},
    {DType::kUint8, "quint8"},
    {DType::kInt32, "qint32"},
    {DType::kBfloat16},
    {DType::kInt16, "qint16"},
    {DType::kUint16, "quint16"},
    {DType::kUint16},
    {DType::kComplex128},
    {DType::kFloat16},
    {std::nullopt, "resource"},
    {std::nullopt, "variant"},
    {DType::kUint32},
    {DType::kUint64},
    {DType::kFloat8E5M2},
    {DType::kFloat8E4M3FN},
    {DType::kFloat8E4M3FNUZ},
    {DType::kFloat8E4M3B11FNUZ},
    {DType::kFloat8E5M2FNUZ},
    {DType::kInt4},
    {DType::kUint4},
    {DType::kInt2},
    {DType::kUint2},
    {DType::kFloat4E2M1FN},
});

constexpr DataTypeFacts FactsOfDataType(int type) {
  return type >= 0 && type < std::ssize(kDataTypes) ? kDataTypes[type] : DataTypeFacts{};
}

/// Nothing for a type that only TensorFlow has, such as qint8 or resource, and for an unknown number.
constexpr std::optional<DType> DTypeOf(int type) {
  const DataTypeFacts facts = FactsOfDataType(type);
  return facts.own_name.empty() ? facts.stored_as : std::nullopt;
}

/// "float32", "qint8", or "dtype(99)" for an unknown number.
inline std::string DataTypeName(int type) {
  const DataTypeFacts facts = FactsOfDataType(type);
  if (!facts.own_name.empty()) return std::string(facts.own_name);
  return facts.stored_as ? xjit::NameOf(*facts.stored_as) : "dtype(" + std::to_string(type) + ")";
}

/// The attribute of a node, or null.
template <class NodeDef>
const auto* FindAttr(const NodeDef& node, std::string_view name) {
  const auto found = node.attr().find(std::string(name));
  return found == node.attr().end() ? nullptr : &found->second;
}

/// The attribute of a node, or one whose fields are all empty, zero or false.
template <class NodeDef>
const auto& AttrOrEmpty(const NodeDef& node, std::string_view name) {
  const auto* attr = tf::FindAttr(node, name);
  return attr != nullptr ? *attr : std::remove_cvref_t<decltype(*attr)>::default_instance();
}

/// The type in the attribute `name`, or 0.
template <class NodeDef>
int TypeAttr(const NodeDef& node, std::string_view name) {
  return static_cast<int>(tf::AttrOrEmpty(node, name).type());
}

/// The string in the attribute `name`, or an empty one.
template <class NodeDef>
std::string_view StringAttr(const NodeDef& node, std::string_view name) {
  return tf::AttrOrEmpty(node, name).s();
}

inline std::optional<std::uint32_t> ParsePort(std::string_view digits) {
  constexpr std::uint32_t kMaxPort = (1U << 30) - 1;
  std::uint32_t port = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), port);
  if (error != std::errc() || end != digits.data() + digits.size() || port > kMaxPort) return std::nullopt;
  return port;
}

/// "x" of "x", "x:1" and "^x".
inline std::string_view NodePart(std::string_view tensor) {
  if (tensor.starts_with('^')) tensor.remove_prefix(1);
  std::size_t port = tensor.size();
  while (port > 0 && tensor[port - 1] >= '0' && tensor[port - 1] <= '9') --port;
  return port > 0 && tensor[port - 1] == ':' && ParsePort(tensor.substr(port)) ? tensor.substr(0, port - 1) : tensor;
}

}  // namespace xjit::detail::tf
