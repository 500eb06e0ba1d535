// What the reader notes about a module for the validator alone.
#pragma once

#include <bitset>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

namespace xjit::detail {

/// A set of the codes that tell attributes or types apart. No attribute or type has a code of 63 or
/// more, so all those share one bit.
class CodeSet {
 public:
  static constexpr int kSize = 64;
  constexpr void Add(std::uint64_t code) { bits_ |= std::uint64_t{1} << (code < kSize ? code : kSize - 1); }
  constexpr bool Has(int code) const { return (bits_ >> code & 1) != 0; }
  constexpr bool HasAbove(int code) const { return bits_ >> code > 1; }
  constexpr bool Meets(CodeSet other) const { return (bits_ & other.bits_) != 0; }

 private:
  std::uint64_t bits_ = 0;
};

/// Bit `i` stands for the platform index `i`, and the last bit for a call that has no platform index.
inline constexpr std::size_t kPlatformIndices = 8;
using PlatformLanes = std::bitset<kPlatformIndices + 1>;

namespace bytecode {
class Tables;
}  // namespace bytecode
namespace shapes {
struct Program;
}  // namespace shapes

struct ModuleTraits {
  /// Of a module with dynamic shapes, kept so that evaluating it need not decode them again.
  std::shared_ptr<const bytecode::Tables> tables;
  std::shared_ptr<const shapes::Program> program;
  /// For each of the summary's custom calls, where a compiler has to keep it. A clear bit promises nothing: the call
  /// may be unused, or in a branch that folds away.
  std::vector<PlatformLanes> required_custom_calls;
  CodeSet vhlo_attributes;
  CodeSet vhlo_types;
  CodeSet builtin_attributes;
  CodeSet builtin_types;
  /// The VHLO element types of values that no compiler can fold or drop. Sought only if there is a narrow type.
  CodeSet computed_elements;
  /// A function that `main` leads to and that leads to itself, and whether a compiler has to keep those calls.
  std::optional<std::string_view> recursive_function;
  bool recursion_is_required = false;
  bool has_private_main = false;
  bool has_dynamic_shapes = false;
  bool has_pure_assertion = false;
  bool has_assertion_with_result = false;
  bool has_dictionary_backend_config = false;
  bool has_typed_ffi_call = false;
  bool has_vhlo_properties = false;
  bool has_stablehlo_properties = false;
  /// The number of properties of `func.func` and `stablehlo.custom_call`, or 0. Both have grown under one bytecode
  /// version.
  std::size_t function_fields = 0;
  std::size_t custom_call_fields = 0;
  /// Whether a runtime from before `func.func` gained `no_inline` reads each function's fields shifted by one, which
  /// gives it a wrong name and no error.
  bool older_reader_misnames_functions = true;
};

}  // namespace xjit::detail
