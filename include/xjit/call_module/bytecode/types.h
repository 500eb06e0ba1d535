// Decodes types, and prints them as StableHLO does.
#pragma once

#include <absl/strings/str_cat.h>
#include <xjit/call_module/bytecode/attributes.h>
#include <xjit/call_module/bytecode/codes.h>
#include <xjit/call_module/bytecode/cursor.h>
#include <xjit/call_module/bytecode/tables.h>
#include <xjit/call_module/summary.h>

#include <array>
#include <bit>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace xjit::detail::bytecode {

inline constexpr int kMaxTypeDepth = 64;
inline constexpr std::string_view kTokenText = "!stablehlo.token";

/// Decodes one type. All that it writes is charged to the file's allowance.
class TypeDecoder {
 public:
  static ModuleType Decode(const Tables& tables, std::uint64_t index) {
    TypeDecoder decoder(tables);
    decoder.Type(index, 0);
    if (decoder.type_.text == kTokenText) decoder.type_.kind = ModuleType::Kind::kToken;
    return std::move(decoder.type_);
  }

 private:
  explicit TypeDecoder(const Tables& tables) : tables_(tables) {}

  void Put(std::string_view text) {
    if (tables_.state().Spend(text.size())) type_.text += text;
  }
  template <class Number, class... Format>
  void PutNumber(Number number, Format... format) {
    std::array<char, 32> digits;
    const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), number, format...).ptr;
    Put({digits.data(), static_cast<std::size_t>(end - digits.data())});
  }
  void PutSize(std::int64_t size) { size == kStoredDynamicSize ? Put("?") : PutNumber(size); }
  void PutText(const Entry& entry) { Put(entry.bytes.substr(0, entry.bytes.find('\0'))); }

  void Type(std::uint64_t index, int depth) {
    if (depth > kMaxTypeDepth) {
      tables_.state().Fail("types nest deeper than the limit of 64", nullptr, ModuleError::kOverLimit);
    }
    if (!tables_.state().Spend(16)) return;
    const Entry entry = tables_.Type(index);
    if (!entry.binary) return PutText(entry);
    Cursor payload = tables_.Open(entry.bytes);
    const std::uint64_t code = payload.Varint();
    const TypeCode type = TypeCodeOf(entry.dialect, code);
    switch (type.kind) {
      case TypeKind::kScalar:
        return Put(type.name);
      case TypeKind::kToken:
        return Put(kTokenText);
      case TypeKind::kBuiltinInteger: {
        const std::uint64_t bits = payload.Varint();
        Put((bits & 3) == 0 ? "i" : (bits & 3) == 1 ? "si" : "ui");
        return PutNumber(bits >> 2);
      }
      case TypeKind::kFunction:
        List("(", payload, ") -> ", depth);
        return List("(", payload, ")", depth);
      case TypeKind::kTuple:
        return List("tuple<", payload, ">", depth);
      case TypeKind::kFuture:
        return List("!stablehlo.future<", payload, ">", depth);
      case TypeKind::kComplex:
        Put("complex<");
        Type(payload.Varint(), depth + 1);
        return Put(">");
      case TypeKind::kTensor:
      case TypeKind::kEncodedTensor:
      case TypeKind::kUnrankedTensor:
      case TypeKind::kBuffer:
        return Shaped(type.kind, payload, depth);
      case TypeKind::kQuantized:
      case TypeKind::kQuantizedPerAxis:
        return Quantized(type.kind == TypeKind::kQuantizedPerAxis, payload, depth);
      case TypeKind::kOther:
        Put("!unknown<");
        PutNumber(code);
        return Put(">");
    }
  }

  void List(std::string_view open, Cursor& payload, std::string_view close, int depth) {
    Put(open);
    const std::size_t count = payload.Count();
    for (std::size_t i = 0; i < count && tables_.state().ok(); ++i) {
      if (i > 0) Put(", ");
      Type(payload.Varint(), depth + 1);
    }
    Put(close);
  }

  void Shaped(TypeKind kind, Cursor& payload, int depth) {
    const bool describe = depth == 0 && kind != TypeKind::kBuffer;
    const std::uint64_t encoding = kind == TypeKind::kEncodedTensor ? payload.Varint() : kAbsent;
    Put(kind == TypeKind::kBuffer ? "memref<" : "tensor<");
    if (kind == TypeKind::kUnrankedTensor) {
      Put("*x");
    } else {
      const std::size_t rank = payload.Count();
      if (!tables_.state().Spend(rank * sizeof(std::int64_t))) return;
      if (describe) type_.shape.emplace().reserve(rank);
      for (std::size_t i = 0; i < rank; ++i) {
        const std::int64_t size = payload.SignedVarint();
        if (describe) type_.shape->push_back(size < 0 ? kDynamicSize : size);
        PutSize(size);
        Put("x");
      }
    }
    const std::size_t element_start = type_.text.size();
    Type(payload.Varint(), depth + 1);
    if (describe) {
      type_.kind = ModuleType::Kind::kTensor;
      type_.element = type_.text.substr(element_start);
    }
    if (encoding != kAbsent) Encoding(encoding);
    Put(">");
  }

  void Encoding(std::uint64_t index) {
    Put(", ");
    if (const Entry entry = tables_.Attribute(index); !entry.binary) return PutText(entry);
    auto [kind, payload] = OpenAttribute(tables_, index);
    if (kind != AttributeKind::kBounds) return Put("#unknown");
    Put("#stablehlo.bounds<");
    const std::size_t rank = payload.Count();
    for (std::size_t i = 0; i < rank && tables_.state().ok(); ++i) {
      if (i > 0) Put(", ");
      PutSize(payload.SignedVarint());
    }
    Put(">");
  }

  void Quantized(bool per_axis, Cursor& payload, int depth) {
    const bool is_signed = (payload.Varint() & 1) != 0;
    const std::uint64_t width = IntegerTypeOf(tables_, payload.Varint()).width;
    const std::uint64_t expressed = payload.Varint();
    const std::uint64_t axis = per_axis ? payload.Varint() : 0;
    Cursor parameters = payload;  // One scale and zero point come before the range, lists of them after it.
    if (!per_axis) {
      payload.Varint();
      payload.Varint();
    }
    const std::int64_t min = payload.SignedVarint();
    const std::int64_t max = payload.SignedVarint();

    Put(is_signed ? "!quant.uniform<i" : "!quant.uniform<u");
    PutNumber(width);
    const std::int64_t half = width >= 1 && width <= 32 ? std::int64_t{1} << (width - 1) : 0;
    if (min != (is_signed ? -half : 0) || max != (is_signed ? half : 2 * half) - 1) {
      Put(absl::StrCat("<", min, ":", max, ">"));
    }
    Put(":");
    Type(expressed, depth + 1);
    if (per_axis) {
      Put(absl::StrCat(":", axis, ", {"));
      ScalesPerAxis(payload);
      Put("}");
    } else {
      Put(", ");
      const std::int64_t scale = parameters.SignedVarint();
      Scale(scale, parameters.SignedVarint());
    }
    Put(">");
  }

  void ScalesPerAxis(Cursor scales) {
    const std::size_t count = scales.Count();
    if (!tables_.state().Spend(count)) return;
    Cursor zero_points = scales;
    for (std::size_t i = 0; i < count; ++i) zero_points.Varint();
    if (zero_points.Count() != count) zero_points.Fail("a quantized type has more or fewer zero points than scales");
    for (std::size_t i = 0; i < count && tables_.state().ok(); ++i) {
      if (i > 0) Put(",");
      Scale(scales.SignedVarint(), zero_points.SignedVarint());
    }
  }

  void Scale(std::int64_t scale_bits, std::int64_t zero_point) {
    PutNumber(std::bit_cast<double>(scale_bits), std::chars_format::scientific, 6);
    if (zero_point != 0) Put(absl::StrCat(":", zero_point));
  }

  const Tables& tables_;
  ModuleType type_;
};

/// From a function's `function_type` and `arg_attrs` attributes.
inline ModuleSignature DecodeSignature(const Tables& tables, std::uint64_t function_type, std::uint64_t arg_attrs) {
  ModuleSignature signature;
  OpenedAttribute holder = OpenAttribute(tables, function_type);
  const Entry entry = holder.kind == AttributeKind::kType ? tables.Type(holder.payload.Varint()) : Entry();
  Cursor payload = tables.Open(entry.bytes);
  if (!entry.binary || TypeCodeOf(entry.dialect, payload.Varint()).kind != TypeKind::kFunction) {
    tables.state().Fail("main has no function type");
    return signature;
  }
  for (std::vector<ModuleType>* types : {&signature.arguments, &signature.results}) {
    const std::size_t count = payload.Count();
    if (!tables.state().Spend(count * sizeof(ModuleType))) return signature;
    types->reserve(count);
    for (std::size_t i = 0; i < count; ++i) types->push_back(TypeDecoder::Decode(tables, payload.Varint()));
  }

  signature.argument_attributes.resize(signature.arguments.size());
  auto [kind, dictionaries] = OpenAttribute(tables, arg_attrs);
  const std::size_t count = kind == AttributeKind::kArray ? dictionaries.Count() : 0;
  for (std::size_t i = 0; i < count && i < signature.arguments.size(); ++i) {
    signature.argument_attributes[i] = ItemsOf(tables, dictionaries.Varint());
  }
  return signature;
}

}  // namespace xjit::detail::bytecode
