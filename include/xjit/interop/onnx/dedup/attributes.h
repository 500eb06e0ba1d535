// Spelling ONNX's attributes and tensors so that equal meanings give equal keys.
#pragma once

#include <absl/container/inlined_vector.h>
#include <xjit/interop/detail/attribute_key.h>
#include <xjit/interop/detail/einsum.h>
#include <xjit/interop/detail/table_cells.h>
#include <xjit/interop/onnx/tensors.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace xjit::detail::onnx {

template <class Dims>
void AppendTensorType(AttributeKey& key, int type, const Dims& dims) {
  key.Number('T', type);
  for (const std::int64_t size : dims) key.Number('x', size);
}

template <class Tensor>
void AppendInlineData(AttributeKey& key, const Tensor& tensor) {
  const auto pack = [&](const auto& values, std::size_t width) { key.OwnedBytes(detail::PackValues(values, width)); };
  if (tensor.has_raw_data() && tensor.data_type() != kString) return key.Bytes(tensor.raw_data());
  switch (tensor.data_type()) {
    case kFloat:
    case kComplex64:
      return pack(tensor.float_data(), 4);
    case kDouble:
    case kComplex128:
      return pack(tensor.double_data(), 8);
    case kInt64:
      return pack(tensor.int64_data(), 8);
    case kUint32:
    case kUint64:
      return pack(tensor.uint64_data(), onnx::BitsOf(tensor.data_type()) / 8);
    case kBool:
    case kInt8:
    case kUint8:
    case kInt16:
    case kUint16:
    case kInt32:
    case kFloat16:
    case kBfloat16:
      return pack(tensor.int32_data(), onnx::BitsOf(tensor.data_type()) / 8);
    case kString:
      for (const std::string& item : tensor.string_data()) key.Bytes(item);
      return;
    default:  // A narrow or newer type: equal only to the same lists.
      key.Tag('R');
      pack(tensor.int32_data(), 4);
      pack(tensor.int64_data(), 8);
      pack(tensor.uint64_data(), 8);
      pack(tensor.float_data(), 4);
      pack(tensor.double_data(), 8);
  }
}

/// An external tensor is equal only to one that refers to the same bytes of the same file.
template <class Tensor>
void AppendTensor(AttributeKey& key, const Tensor& tensor) {
  onnx::AppendTensorType(key, tensor.data_type(), tensor.dims());
  detail::AppendUnknownFields(key, tensor);
  if (tensor.has_segment() || static_cast<int>(tensor.data_location()) > 1) {
    key.Tag('R');
    return key.OwnedBytes(tensor.SerializeAsString());
  }
  if (!onnx::IsExternal(tensor)) return onnx::AppendInlineData(key, tensor);
  key.Tag('E');
  for (const auto& entry : tensor.external_data()) {
    key.Bytes(entry.key());
    key.Bytes(entry.value());
  }
}

/// Not for an attribute that holds a graph.
template <class Attribute>
void AppendAttribute(AttributeKey& key, const Attribute& attribute) {
  enum Type { kUndefined, kOneFloat, kOneInt, kOneString, kOneTensor, kFloats = 6, kInts, kStrings };
  const int type = attribute.type();
  for (const char digit : std::to_string(type)) key.Tag(digit);
  key.Tag(':');
  switch (attribute.ref_attr_name().empty() ? type : kUndefined) {
    case kOneFloat:
      key.Float(attribute.f());
      break;
    case kOneInt:
      key.Number('i', attribute.i());
      break;
    case kOneString:
      key.Bytes(attribute.s());
      break;
    case kOneTensor:
      onnx::AppendTensor(key, attribute.t());
      break;
    case kFloats:
      for (const float item : attribute.floats()) key.Float(item);
      break;
    case kInts:
      for (const std::int64_t item : attribute.ints()) key.Number('i', item);
      break;
    case kStrings:
      for (const std::string& item : attribute.strings()) key.Bytes(item);
      break;
    default:
      key.Tag('R');
      return key.OwnedBytes(attribute.SerializeAsString());
  }
  detail::AppendUnknownFields(key, attribute);
}

/// In the order of their names, without those that have their default value. Graphs are only counted.
template <class Node>
void AppendAttributes(AttributeKey& key, const Node& node, const Defaults& defaults) {
  absl::InlinedVector<decltype(&node.attribute(0)), 8> sorted;
  for (const auto& attribute : node.attribute()) sorted.push_back(&attribute);
  std::sort(sorted.begin(), sorted.end(), [](const auto* a, const auto* b) { return a->name() < b->name(); });
  for (const auto* attribute : sorted) {
    key.UnlessDefault(attribute->name(), defaults.Of(attribute->name()), [&] {
      if (!attribute->has_g() && attribute->graphs().empty()) return onnx::AppendAttribute(key, *attribute);
      key.Number(attribute->has_g() ? 'g' : 'G', attribute->graphs_size());
    });
  }
}

/// Spells an Einsum node's equation without its choice of letters, if that is the node's only attribute.
template <class Node>
bool AppendEinsum(AttributeKey& key, const Node& node) {
  if (node.attribute_size() != 1) return false;
  const auto& attribute = node.attribute(0);
  if (attribute.name() != "equation" || !attribute.ref_attr_name().empty()) return false;
  key.Tag('Q');
  key.OwnedBytes(detail::CanonicalEinsum(attribute.s()));
  detail::AppendUnknownFields(key, attribute);
  return true;
}

/// A declared type, without the names of its open sizes.
template <class Type>
void AppendType(AttributeKey& key, const Type& type) {
  if (!type.has_tensor_type()) return key.OwnedBytes(type.SerializeAsString());
  key.Number(type.tensor_type().has_shape() ? 'T' : 'U', type.tensor_type().elem_type());
  for (const auto& dim : type.tensor_type().shape().dim()) key.Number('x', dim.has_dim_value() ? dim.dim_value() : -1);
}

/// Spells a Constant node as the initializer with the same value would be, if it has one of the usual forms.
template <class Node>
bool AppendConstant(AttributeKey& key, const Node& node) {
  if (node.attribute_size() != 1) return false;
  const auto& attribute = node.attribute(0);
  if (!attribute.ref_attr_name().empty() || !detail::UnknownFields(attribute).empty()) return false;
  const auto append = [&](int type, bool scalar, const auto& values) {
    onnx::AppendTensorType(key, type, std::vector<std::int64_t>(scalar ? 0 : 1, values.size()));
    key.OwnedBytes(detail::PackValues(values, sizeof values[0]));
    return true;
  };
  const std::string_view form = attribute.name();
  if (form == "value_float") return append(kFloat, true, std::array{attribute.f()});
  if (form == "value_int") return append(kInt64, true, std::array{attribute.i()});
  if (form == "value_floats") return append(kFloat, false, attribute.floats());
  if (form == "value_ints") return append(kInt64, false, attribute.ints());
  if (form == "value") onnx::AppendTensor(key, attribute.t());
  return form == "value";
}

}  // namespace xjit::detail::onnx
