// Decodes attributes on demand. Nothing here recurses: a nested attribute is an index for the caller to follow.
#pragma once

#include <xjit/call_module/bytecode/codes.h>
#include <xjit/call_module/bytecode/cursor.h>
#include <xjit/call_module/bytecode/ir_walk.h>
#include <xjit/call_module/bytecode/tables.h>
#include <xjit/call_module/summary.h>

#include <array>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace xjit::detail::bytecode {

struct OpenedAttribute {
  AttributeKind kind;
  Cursor payload;
};

/// An absent attribute is of kind `kOther`.
inline OpenedAttribute OpenAttribute(const Tables& tables, std::uint64_t index) {
  const Entry entry = index == kAbsent ? Entry() : tables.Attribute(index);
  Cursor payload = tables.Open(entry.bytes);
  const AttributeKind kind = entry.binary ? AttributeKindOf(entry.dialect, payload.Varint()) : AttributeKind::kOther;
  return {kind, payload};
}

/// The text of a string, or the name in a symbol reference.
inline std::optional<std::string_view> StringOf(const Tables& tables, std::uint64_t index) {
  OpenedAttribute attribute = OpenAttribute(tables, index);
  if (attribute.kind == AttributeKind::kSymbol) attribute = OpenAttribute(tables, attribute.payload.Varint());
  if (attribute.kind != AttributeKind::kString) return std::nullopt;
  return tables.String(attribute.payload.Varint());
}

struct IntegerType {
  std::uint64_t width = 0;  ///< 0 if the type is not an integer.
  bool is_unsigned = false;
};

inline IntegerType IntegerTypeOf(const Tables& tables, std::uint64_t index) {
  const Entry entry = tables.Type(index);
  if (!entry.binary) return {};
  Cursor payload = tables.Open(entry.bytes);
  const TypeCode type = TypeCodeOf(entry.dialect, payload.Varint());
  if (type.kind == TypeKind::kBuiltinInteger) {
    const std::uint64_t bits = payload.Varint();
    return {bits >> 2, (bits & 3) == 2};
  }
  if (type.name == "index") return {64};
  IntegerType integer{0, type.name.starts_with("ui")};
  if (integer.is_unsigned || type.name.starts_with('i')) {
    std::from_chars(type.name.data() + 1 + integer.is_unsigned, type.name.data() + type.name.size(), integer.width);
  }
  return integer;
}

inline ModuleAttribute::Value ValueOf(const Tables& tables, std::uint64_t index) {
  auto [kind, payload] = OpenAttribute(tables, index);
  if (kind == AttributeKind::kString) return tables.String(payload.Varint());
  if (kind == AttributeKind::kBool) return payload.Varint() != 0;
  if (kind != AttributeKind::kInteger) return {};
  const IntegerType type = IntegerTypeOf(tables, payload.Varint());
  if (type.width == 0 || type.width > 64) return {};
  const std::uint64_t unused = 64 - type.width;
  const std::uint64_t high = (type.width <= 8 ? payload.Byte() : static_cast<std::uint64_t>(payload.SignedVarint()))
                             << unused;
  if (type.width == 1) return high != 0;
  return type.is_unsigned ? static_cast<std::int64_t>(high >> unused) : static_cast<std::int64_t>(high) >> unused;
}

/// The value of a VHLO tensor that holds one integer from 0 to 127. The data of a larger tensor is not touched.
inline std::optional<std::int8_t> SmallScalarOf(const Tables& tables, std::uint64_t index) {
  auto [kind, payload] = OpenAttribute(tables, index);
  if (kind != AttributeKind::kTensor) return std::nullopt;
  const Entry type = tables.Type(payload.Varint());
  Cursor shape = tables.Open(type.bytes);
  if (!type.binary || TypeCodeOf(type.dialect, shape.Varint()).kind != TypeKind::kTensor || shape.Varint() != 0) {
    return std::nullopt;
  }
  const std::uint64_t width = IntegerTypeOf(tables, shape.Varint()).width;
  const std::string_view data = payload.Bytes(payload.Varint());
  if (width == 0 || data.empty() || data.size() > 8) return std::nullopt;
  const auto low = static_cast<std::int8_t>(width == 1 ? data[0] & 1 : data[0]);
  return low >= 0 && data.find_first_not_of('\0', 1) == std::string_view::npos ? std::optional(low) : std::nullopt;
}

/// Calls `visit(key, attribute index)` for each item, if `index` is a dictionary.
template <class Visit>
void ForEachItem(const Tables& tables, std::uint64_t index, Visit visit) {
  auto [kind, payload] = OpenAttribute(tables, index);
  if (kind != AttributeKind::kDictionary) return;
  for (std::size_t left = payload.Count(); left > 0 && tables.state().Spend(8); --left) {
    const std::optional<std::string_view> key = StringOf(tables, payload.Varint());
    const std::uint64_t value = payload.Varint();
    if (key) visit(*key, value);
  }
}

inline std::uint64_t FindItem(const Tables& tables, std::uint64_t dictionary, std::string_view name) {
  std::uint64_t found = kAbsent;
  ForEachItem(tables, dictionary, [&](std::string_view key, std::uint64_t value) {
    if (key == name) found = value;
  });
  return found;
}

inline std::vector<ModuleAttribute> ItemsOf(const Tables& tables, std::uint64_t dictionary) {
  std::vector<ModuleAttribute> items;
  ForEachItem(tables, dictionary, [&](std::string_view key, std::uint64_t value) {
    if (tables.state().Spend(sizeof(ModuleAttribute))) items.push_back({key, ValueOf(tables, value)});
  });
  return items;
}

/// An op's own attributes. They are in its dictionary, by name, or in its properties, unnamed and in alphabetical
/// order.
class OpFields {
 public:
  enum Presence { kRequired, kOptional };

  OpFields(const Tables& tables, const Op& op) : OpFields(tables, op.dictionary, op.properties) {}
  OpFields(const Tables& tables, std::size_t dictionary, std::size_t properties)
      : tables_(tables), dictionary_(dictionary), in_properties_(properties != kAbsent) {
    if (!in_properties_) return;
    Cursor cursor = tables.Open(tables.Properties(properties));
    while (!cursor.done() && count_ < fields_.size()) fields_[count_++] = cursor.Varint();
  }

  /// The number of properties, which tells their layouts apart.
  std::size_t count() const { return count_; }

  /// The attribute index, or `kAbsent`.
  std::uint64_t Get(std::string_view name, std::size_t position, Presence presence = kRequired) const {
    if (!in_properties_) return FindItem(tables_, dictionary_, name);
    if (position >= count_) return kAbsent;
    const std::uint64_t field = fields_[position];
    return presence == kRequired ? field : (field & 1) != 0 ? field >> 1 : kAbsent;
  }

 private:
  const Tables& tables_;
  std::size_t dictionary_;
  bool in_properties_;
  std::array<std::uint64_t, 17> fields_ = {};  // As many as a convolution has.
  std::size_t count_ = 0;
};

}  // namespace xjit::detail::bytecode
