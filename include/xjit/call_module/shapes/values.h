// What the evaluator knows of a tensor, and the decoding of types and constants into that form.
#pragma once

#include <xjit/call_module/bytecode/attributes.h>
#include <xjit/call_module/bytecode/codes.h>
#include <xjit/call_module/bytecode/tables.h>
#include <xjit/call_module/shapes/program.h>
#include <xjit/call_module/shapes/size.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

namespace xjit::detail::shapes {

/// Larger tensors are data, and their elements are not followed. The longest that describes a shape is a padding.
inline constexpr std::size_t kMaxElements = 128;

/// A list that a `Store` owns. An entry is `kUnknown` if it is not known, and so is any past the end.
struct Numbers {
  std::int64_t* data = nullptr;
  std::size_t size = 0;

  std::int64_t operator[](std::size_t i) const { return i < size ? data[i] : kUnknown; }
  std::int64_t* begin() const { return data; }
  std::int64_t* end() const { return data + size; }
  bool Has(std::int64_t number) const {
    bool found = false;
    for (const std::int64_t item : *this) found |= item == number;
    return found;
  }
  friend bool operator==(Numbers a, Numbers b) {
    if (a.size != b.size) return false;
    for (std::size_t i = 0; i < a.size; ++i) {  // The lists are too short to repay a call of memcmp.
      if (a.data[i] != b.data[i]) return false;
    }
    return true;
  }
};

struct Value {
  Numbers shape;
  Numbers elements;  ///< Of a small integer tensor, as TensorFlow would compute them; otherwise empty.
  /// If the elements rest on a number that did not fit its type and wrapped around, that number; otherwise 0.
  std::int64_t overflow = 0;
  bool ranked = false;
  bool from_size = false;  ///< Whether the elements rest on the size of a tensor.

  friend bool operator==(const Value&, const Value&) = default;
};

struct TensorType {
  Value value;                ///< What the type alone tells.
  mutable Numbers last = {};  ///< The latest shape of this type with every size known, which `ShapeCache` keeps.
  bool is_static = false;
  bytecode::IntegerType integer;
  std::size_t element_count = 0;  ///< 0 unless its elements are followed.
};

/// `number` as the integer type holds it.
constexpr std::int64_t Wrapped(std::uint64_t number, bytecode::IntegerType type) {
  const std::uint64_t unused = 64 - type.width;
  const std::uint64_t high = number << unused;
  return type.is_unsigned || type.width == 1 ? static_cast<std::int64_t>(high >> unused)
                                             : static_cast<std::int64_t>(high) >> unused;
}

/// Owns the lists of one evaluation, and charges them to the file's allowance.
class Store {
 public:
  explicit Store(const bytecode::Tables& tables)
      : tables_(tables),
        state_(tables.state()),
        types_(tables.type_count()),
        attributes_(tables.attribute_count()),
        properties_(tables.properties_count()) {}

  const bytecode::Tables& tables() const { return tables_; }

  /// Accounts for `steps` of work. False once the allowance has run out, or the file has proved damaged.
  bool Spend(std::size_t steps) const {
    constexpr std::uint64_t kCostOfStep = 16;
    return state_.Spend(steps * kCostOfStep);
  }

  /// A list of unknown numbers, or an empty one if the allowance has run out.
  [[gnu::always_inline]] Numbers New(std::size_t size) {
    if (size == 0 || !Spend(size)) return {};
    if (size > free_.size()) Grow(size);
    const Numbers list{free_.data(), size};
    free_ = free_.subspan(size);
    return list;
  }

  Numbers Copy(Numbers source) {
    const Numbers copy = New(source.size);
    for (std::size_t i = 0; i < copy.size; ++i) copy.data[i] = source.data[i];
    return copy;
  }

  [[gnu::always_inline]] const TensorType& Type(std::uint64_t index) {
    if (index >= types_.size()) return no_tensor_;
    if (!types_[index]) [[unlikely]] {
      types_[index] = Decode(tables_.Type(index));
    }
    return *types_[index];
  }

  /// The numbers in an attribute that is an integer or a small integer tensor, or else none. Other data is not touched.
  Numbers Elements(std::uint64_t attribute) {
    if (attribute >= attributes_.size()) return {};
    if (attributes_[attribute].size == 0) attributes_[attribute] = DecodeAttribute(attribute);
    return attributes_[attribute];
  }

  /// The index of an op's own attribute, or `kAbsent`. Many ops share their properties, so those are decoded once.
  std::uint64_t Field(const Instruction& op, std::string_view name, std::size_t position) {
    if (op.properties == bytecode::kAbsent) return bytecode::FindItem(tables_, op.dictionary, name);
    Numbers& fields = properties_[op.properties];
    if (fields.size == 0) fields = DecodeProperties(op.properties);
    return position < fields.size ? static_cast<std::uint64_t>(fields.data[position]) : bytecode::kAbsent;
  }

 private:
  [[gnu::noinline]] void Grow(std::size_t size) {
    constexpr std::size_t kChunk = 512;
    free_ = chunks_.emplace_back(std::max(size, kChunk), kUnknown);
  }

  [[gnu::noinline]] Numbers DecodeProperties(std::size_t index) {
    const bytecode::OpFields fields(tables_, bytecode::kAbsent, index);
    const Numbers list = New(fields.count());
    for (std::size_t i = 0; i < list.size; ++i) list.data[i] = static_cast<std::int64_t>(fields.Get("", i));
    return list;
  }

  [[gnu::noinline]] Numbers DecodeAttribute(std::uint64_t attribute) {
    auto [kind, payload] = bytecode::OpenAttribute(tables_, attribute);
    if (kind == bytecode::AttributeKind::kInteger) {
      const ModuleAttribute::Value value = bytecode::ValueOf(tables_, attribute);
      const Numbers one = New(1);
      if (const auto* number = std::get_if<std::int64_t>(&value)) std::ranges::fill(one, *number);
      return one;
    }
    if (kind != bytecode::AttributeKind::kTensor) return {};
    const TensorType& type = Type(payload.Varint());
    if (type.element_count == 0) return {};
    const std::string_view bytes = payload.Bytes(payload.Varint());
    const std::size_t width = (type.integer.width + 7) / 8;
    const bool is_splat = bytes.size() == width;
    // Writers differ in how they pack several booleans, and no size depends on such a list.
    if (type.integer.width < 8 ? type.element_count > 1 || !is_splat
                               : !is_splat && bytes.size() != width * type.element_count)
      return {};
    const Numbers elements = New(type.element_count);
    for (std::size_t i = 0; i < elements.size; ++i) {
      const char* element = bytes.data() + (is_splat ? 0 : i * width);
      std::uint64_t bits = 0;
      for (std::size_t byte = width; byte-- > 0;) bits = bits << 8 | static_cast<std::uint8_t>(element[byte]);
      elements.data[i] = Wrapped(bits, type.integer);
    }
    return elements;
  }

  [[gnu::noinline]] TensorType Decode(const bytecode::Entry& entry) {
    using bytecode::TypeKind;
    if (!entry.binary) return no_tensor_;
    bytecode::Cursor payload = tables_.Open(entry.bytes);
    const TypeKind kind = bytecode::TypeCodeOf(entry.dialect, payload.Varint()).kind;
    if (kind == TypeKind::kUnrankedTensor) return {};
    if (kind != TypeKind::kTensor && kind != TypeKind::kEncodedTensor) return no_tensor_;
    if (kind == TypeKind::kEncodedTensor) payload.Varint();
    TensorType type;
    type.value.ranked = true;
    type.value.shape = New(payload.Count());
    Size count = 1;
    for (std::int64_t& size : type.value.shape) {
      size = payload.SignedVarint();
      if (size < 0) size = kUnknown;
      count = count * size;
    }
    type.is_static = !type.value.shape.Has(kUnknown);
    if (static_cast<std::uint64_t>(count.value) > kMaxElements) return type;
    type.integer = bytecode::IntegerTypeOf(tables_, payload.Varint());
    const std::uint64_t widest = type.integer.is_unsigned ? 32 : 64;
    if (type.integer.width >= 1 && type.integer.width <= widest)
      type.element_count = static_cast<std::size_t>(count.value);
    return type;
  }

  const bytecode::Tables& tables_;
  bytecode::ReadState& state_;
  std::vector<std::optional<TensorType>> types_;
  std::vector<Numbers> attributes_;
  std::vector<Numbers> properties_;
  TensorType no_tensor_ = {.value = {}, .is_static = true, .integer = {}};
  std::vector<std::vector<std::int64_t>> chunks_;
  std::span<std::int64_t> free_;
};

}  // namespace xjit::detail::shapes
