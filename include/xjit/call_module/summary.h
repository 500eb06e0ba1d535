// What the reader learns about a module.
#pragma once

#include <absl/strings/str_cat.h>
#include <xjit/call_module/analysis/traits.h>
#include <xjit/call_module/detail/sealed.h>
#include <xjit/call_module/module_bytes.h>
#include <xjit/core/status.h>

#include <charconv>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace xjit {

struct StablehloVersion {
  int major = 0;
  int minor = 0;
  int patch = 0;

  /// Reads "1.9.0".
  static std::optional<StablehloVersion> Parse(std::string_view text) {
    StablehloVersion version;
    const char* next = text.data();
    const char* const end = next + text.size();
    for (int* part : {&version.major, &version.minor, &version.patch}) {
      if (part != &version.major) {
        if (next == end || *next != '.') return std::nullopt;
        ++next;
      }
      const auto [stop, error] = std::from_chars(next, end, *part);
      if (error != std::errc() || *part < 0) return std::nullopt;
      next = stop;
    }
    return next == end ? std::optional(version) : std::nullopt;
  }
  std::string ToString() const { return absl::StrCat(major, ".", minor, ".", patch); }
  friend auto operator<=>(const StablehloVersion&, const StablehloVersion&) = default;
};

/// Why a module could not be read: `CauseOf<ModuleError>(status)`.
enum class ModuleError {
  kNotBytecode,  ///< It lacks the magic number, as MLIR text does.
  kTooNew,       ///< Its bytecode version is above 6.
  kDamaged,      ///< It is cut short or contradicts itself, so no runtime reads it.
  kOverLimit,    ///< It nests or repeats more than this reader follows. It may be valid.
};

template <>
struct detail::CauseTraits<ModuleError> {
  static constexpr char kPayloadKey[] = "xjit/ModuleError";
};

/// A size that is not known until the call.
inline constexpr std::int64_t kDynamicSize = -1;

/// The type of an argument or result of `main`.
struct ModuleType {
  enum class Kind { kTensor, kToken, kOther };
  Kind kind = Kind::kOther;
  std::string text;                                ///< As StableHLO prints it: "tensor<?x3xf32>".
  std::string element;                             ///< Of a tensor: "f32".
  std::optional<std::vector<std::int64_t>> shape;  ///< Of a ranked tensor.
};

struct ModuleAttribute {
  /// `monostate` stands for a value of any other kind.
  using Value = std::variant<std::monostate, bool, std::int64_t, std::string_view>;
  std::string_view name;
  Value value;
};

struct ModuleSignature {
  std::vector<ModuleType> arguments;
  std::vector<ModuleType> results;
  std::vector<std::vector<ModuleAttribute>> argument_attributes;  ///< One list for each argument.
};

struct ModuleOp {
  std::string_view dialect;
  std::string_view name;
};

struct ModuleHeader {
  std::uint64_t bytecode_version = 0;
  std::string_view producer;
  std::optional<StablehloVersion> target_version;  ///< If the producer names one.
  ModuleBytes bytes = {};                          ///< The whole module.
};

/// Every `string_view` points into `header.bytes`, and may hold any bytes itself.
struct ModuleSummary {
  ModuleHeader header;
  std::optional<std::string_view> name;
  std::vector<ModuleAttribute> attributes;
  std::vector<std::string_view> dialects;
  std::vector<ModuleOp> ops;  ///< The distinct ops, as stored.
  std::int64_t op_count = 0;
  std::vector<std::string_view> functions;  ///< In file order.
  std::optional<ModuleSignature> main;
  std::vector<std::string_view> custom_calls;  ///< The targets; distinct, sorted.
  std::vector<std::int64_t> called_indices;    ///< Entries of `function_list` that it calls; distinct, sorted.
  bool has_range_locations = false;
  detail::Sealed<detail::ModuleTraits> internal;
};

namespace detail {

inline ModuleTraits& TraitsOf(ModuleSummary& summary) { return Unsealed::Of(summary); }
inline const ModuleTraits& TraitsOf(const ModuleSummary& summary) { return Unsealed::Of(summary); }

inline const ModuleAttribute::Value* FindAttribute(const std::vector<ModuleAttribute>& attributes,
                                                   std::string_view name) {
  for (const ModuleAttribute& attribute : attributes) {
    if (attribute.name == name) return &attribute.value;
  }
  return nullptr;
}

}  // namespace detail
}  // namespace xjit
