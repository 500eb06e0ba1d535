// Spelling TensorFlow's attributes so that equal meanings give equal keys.
#pragma once

#include <absl/container/inlined_vector.h>
#include <absl/functional/function_ref.h>
#include <xjit/core/dtype.h>
#include <xjit/core/shape.h>
#include <xjit/graph/device_name.h>
#include <xjit/interop/detail/attribute_key.h>
#include <xjit/interop/detail/table_cells.h>
#include <xjit/interop/tensorflow/messages.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

namespace xjit::detail::tf {

/// Maps a function's name to a number that equal functions share, or to 0 if the library lacks it.
using FunctionClassOf = absl::FunctionRef<std::uint32_t(std::string_view)>;

/// Attributes that say nothing about what a node computes. What `_class` asks for is compared by group instead.
/// `_output_shapes` is not among them: importers trust it, and fold it into the node's readers.
inline bool IsBookkeeping(std::string_view name) { return name == "_user_specified_name" || name == "_class"; }

inline void AppendDevice(AttributeKey& key, const DeviceName& device) {
  if (device == DeviceName{}) return;
  key.Tag('D');
  key.OwnedBytes(device.job.value_or(""));
  key.OwnedBytes(device.type.value_or(""));
  for (const auto& number : {device.replica, device.task, device.number}) key.Number('i', number.value_or(-1));
}

inline void AppendDevice(AttributeKey& key, std::string_view text) {
  if (text.empty()) return;
  if (const std::optional<DeviceName> device = ParseDeviceName(text)) return AppendDevice(key, *device);
  key.Tag('E');
  key.Bytes(text);
}

template <class ShapeProto>
void AppendShape(AttributeKey& key, const ShapeProto& shape) {
  key.Tag('d');
  if (shape.unknown_rank()) key.Tag('?');
  for (const auto& dim : shape.dim()) {
    key.Number('x', dim.size());
    detail::AppendUnknownFields(key, dim);
  }
  detail::AppendUnknownFields(key, shape);
}

/// Nothing if a size is unknown or the product overflows.
template <class ShapeProto>
std::optional<std::uint64_t> ElementsIn(const ShapeProto& shape) {
  Shape sizes;
  for (const auto& dim : shape.dim()) {
    if (dim.size() < 0) return std::nullopt;
    sizes.push_back(dim.size());
  }
  return detail::ElementCount(sizes);
}

/// The tensor's list of values as packed bytes, and the size of an element, which is 0 for a type without such a list.
template <class Tensor>
std::pair<std::string, std::size_t> PackedList(const Tensor& tensor) {
  const std::optional<DType> dtype = FactsOfDataType(tensor.dtype()).stored_as;
  if (!dtype) return {};
  const auto pack = [width = xjit::DTypeSize(*dtype)](const auto& values, std::size_t values_per_element = 1) {
    return std::pair(detail::PackValues(values, width / values_per_element), width);
  };
  switch (*dtype) {
    case DType::kFloat32:
      return pack(tensor.float_val());
    case DType::kFloat64:
      return pack(tensor.double_val());
    case DType::kInt8:
    case DType::kUint8:
    case DType::kInt16:
    case DType::kUint16:
    case DType::kInt32:
      return pack(tensor.int_val());
    case DType::kInt64:
      return pack(tensor.int64_val());
    case DType::kUint32:
      return pack(tensor.uint32_val());
    case DType::kUint64:
      return pack(tensor.uint64_val());
    case DType::kBool:
      return pack(tensor.bool_val());
    case DType::kFloat16:
    case DType::kBfloat16:
      return pack(tensor.half_val());
    case DType::kComplex64:
      return pack(tensor.scomplex_val(), 2);
    case DType::kComplex128:
      return pack(tensor.dcomplex_val(), 2);
    default:
      return {};
  }
}

/// Drops the repeats of the last element, which a list of values may leave out.
inline std::string_view WithoutFinalRun(std::string_view bytes, std::size_t width) {
  while (bytes.size() > width && bytes.substr(0, bytes.size() - width).ends_with(bytes.substr(bytes.size() - width))) {
    bytes.remove_suffix(width);
  }
  return bytes;
}

/// Never expands a short list, so a huge constant of one value costs no more than its encoding.
template <class Tensor>
void AppendTensor(AttributeKey& key, const Tensor& tensor) {
  key.Number('T', tensor.dtype());
  tf::AppendShape(key, tensor.tensor_shape());
  key.Number('v', tensor.version_number());
  detail::AppendUnknownFields(key, tensor);
  const std::optional<std::uint64_t> count = tf::ElementsIn(tensor.tensor_shape());
  const std::string_view content = tensor.tensor_content();
  auto [list, width] = tf::PackedList(tensor);

  if (count && width > 0 && !content.empty()) {
    if (content.size() % width == 0 && content.size() / width == *count) {
      return key.Bytes(WithoutFinalRun(content, width));
    }
  } else if (count && width > 0 && list.size() % width == 0 && list.size() / width <= *count) {
    list.resize(list.empty() ? width : WithoutFinalRun(list, width).size());  // No values mean zeros.
    return key.OwnedBytes(std::move(list));
  } else if (count && static_cast<int>(tensor.dtype()) == kString && content.empty() &&
             std::cmp_less_equal(tensor.string_val_size(), *count)) {
    int size = tensor.string_val_size();
    while (size > 1 && tensor.string_val(size - 1) == tensor.string_val(size - 2)) --size;
    if (size == 0) key.Bytes("");
    for (int i = 0; i < size; ++i) key.Bytes(tensor.string_val(i));
    return;
  }
  key.Tag('R');  // Another type, or malformed: equal only to the same encoding.
  key.OwnedBytes(tensor.SerializeAsString());
}

template <class Attributes, class Omit>
void AppendAttributes(AttributeKey& key, const Attributes& attributes, const Defaults& defaults,
                      FunctionClassOf class_of, Omit omit);

/// Recurses into the attributes of a function attribute, which protobuf's limit on nesting bounds.
template <class AttrValue>
void AppendAttrValue(AttributeKey& key, const AttrValue& value, FunctionClassOf class_of) {
  const auto function = [&](const auto& named) {
    const std::uint32_t number = class_of(named.name());
    key.Number('(', number);
    if (number == 0) key.Bytes(named.name());
    tf::AppendAttributes(key, named.attr(), {}, class_of, IsBookkeeping);
    detail::AppendUnknownFields(key, named);
    key.Tag(')');
  };
  switch (value.value_case()) {
    case AttrValue::kS:
      key.Bytes(value.s());
      break;
    case AttrValue::kI:
      key.Number('i', value.i());
      break;
    case AttrValue::kF:
      key.Float(value.f());
      break;
    case AttrValue::kB:
      key.Number('b', value.b());
      break;
    case AttrValue::kType:
      key.Number('t', value.type());
      break;
    case AttrValue::kShape:
      tf::AppendShape(key, value.shape());
      break;
    case AttrValue::kTensor:
      tf::AppendTensor(key, value.tensor());
      break;
    case AttrValue::kFunc:
      function(value.func());
      break;
    case AttrValue::kList: {
      const auto& list = value.list();
      key.Tag('[');
      for (const auto& item : list.s()) key.Bytes(item);
      for (const auto item : list.i()) key.Number('i', item);
      for (const auto item : list.f()) key.Float(item);
      for (const auto item : list.b()) key.Number('b', item);
      for (const auto item : list.type()) key.Number('t', item);
      for (const auto& item : list.shape()) tf::AppendShape(key, item);
      for (const auto& item : list.tensor()) tf::AppendTensor(key, item);
      for (const auto& item : list.func()) function(item);
      detail::AppendUnknownFields(key, list);
      key.Tag(']');
      break;
    }
    default:
      key.Tag('R');
      key.OwnedBytes(value.SerializeAsString());
  }
  detail::AppendUnknownFields(key, value);
}

/// In the order of their names, without those for which `omit(name)` holds or that have their default value.
template <class Attributes, class Omit>
void AppendAttributes(AttributeKey& key, const Attributes& attributes, const Defaults& defaults,
                      FunctionClassOf class_of, Omit omit) {
  absl::InlinedVector<std::pair<std::string_view, const typename Attributes::mapped_type*>, 8> sorted;
  for (const auto& entry : attributes) {
    if (!omit(entry.first)) sorted.emplace_back(entry.first, &entry.second);
  }
  std::sort(sorted.begin(), sorted.end(), [](const auto& a, const auto& b) { return a.first < b.first; });
  for (const auto& entry : sorted) {
    key.UnlessDefault(entry.first, defaults.Of(entry.first),
                      [&] { tf::AppendAttrValue(key, *entry.second, class_of); });
  }
}

}  // namespace xjit::detail::tf
