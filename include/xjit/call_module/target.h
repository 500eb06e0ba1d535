// A runtime that loads call modules, described by value.
#pragma once

#include <absl/types/span.h>
#include <xjit/call_module/rules/vhlo_history.h>
#include <xjit/call_module/summary.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace xjit {
namespace detail::call_module {

// The op version that brought each change.
inline constexpr std::int64_t kPortableSince = 4;
inline constexpr std::int64_t kPlatformsRequiredSince = 6;
inline constexpr std::int64_t kAssertionsSince = 7;
inline constexpr std::int64_t kPolymorphismAttributeSince = 8;
inline constexpr std::int64_t kFreeTokensSince = 9;
inline constexpr std::int64_t kShardySince = 10;
inline constexpr std::int64_t kOldestOpVersion = 2;
inline constexpr std::int64_t kNewestOpVersion = 10;

/// The checks that a loader makes. It stops at the first that fails, so their order decides what its user sees.
enum class Step {
  kAttributes,
  kSoutLonger,
  kSoutShorter,
  kDimArgsAllowed,
  kVersion,
  kPlatformsGiven,
  kReadable,
  kMain,
  kTokenFlag,
  kArgumentCount,
  kDialects,
  kEffectfulAssertions,
  kPlatform,
  kPlatformIndex,
  kDimArgs,
  kPolymorphismAttribute,
  kRefinedArguments,
  kStaticShapes,
  kFunctionIndices,
  kShardyOps,
  kFunctions,
  kElementTypes,
  kStaticArguments,
  kResults,
  kCustomCalls,
};

// Lines are grouped by stage: building the node, loading the module, lowering it, generating code.
// clang-format off
namespace orders {
using enum Step;

inline constexpr Step kOf213[] = {
    kAttributes, kSoutLonger,
    kSoutShorter, kPlatform, kVersion, kReadable, kMain, kArgumentCount, kPlatformIndex, kDimArgs,
    kRefinedArguments, kDialects, kFunctions, kElementTypes, kResults,
    kCustomCalls};

inline constexpr Step kOf214[] = {
    kAttributes, kSoutLonger,
    kSoutShorter, kPlatformsGiven, kReadable, kVersion, kPlatform, kDimArgsAllowed, kMain, kArgumentCount,
        kPlatformIndex, kDimArgs, kDialects,
    kPolymorphismAttribute, kRefinedArguments, kStaticShapes, kFunctionIndices, kFunctions, kElementTypes,
        kStaticArguments, kResults,
    kCustomCalls};

inline constexpr Step kOf215[] = {
    kAttributes, kSoutLonger,
    kSoutShorter, kPlatformsGiven, kReadable, kVersion, kPlatform, kDimArgsAllowed, kMain, kPlatformIndex,
        kArgumentCount, kDimArgs, kDialects,
    kPolymorphismAttribute, kRefinedArguments, kStaticShapes, kFunctionIndices, kFunctions, kElementTypes,
        kStaticArguments, kResults,
    kCustomCalls};

inline constexpr Step kOf216[] = {
    kAttributes, kSoutLonger,
    kDimArgsAllowed, kSoutShorter, kPlatformsGiven, kReadable, kVersion, kMain, kTokenFlag, kArgumentCount, kDialects,
    kPlatform, kPlatformIndex, kPolymorphismAttribute, kRefinedArguments, kStaticShapes, kFunctionIndices,
        kFunctions, kElementTypes, kStaticArguments, kResults,
    kCustomCalls};

inline constexpr Step kOf219[] = {
    kAttributes, kSoutLonger,
    kDimArgsAllowed, kSoutShorter, kVersion, kPlatformsGiven, kReadable, kMain, kTokenFlag, kArgumentCount,
        kEffectfulAssertions,
    kPlatform, kPlatformIndex, kPolymorphismAttribute, kRefinedArguments, kStaticShapes, kFunctionIndices, kShardyOps,
        kFunctions, kElementTypes, kStaticArguments, kResults,
    kCustomCalls};
}  // namespace orders
// clang-format on

/// How one generation of the loader differs from another. The defaults are the newest's.
struct Loader {
  absl::Span<const Step> order = orders::kOf219;
  std::int64_t dim_args_until = 0;       ///< The last op version that may have a `dim_args_spec`.
  bool has_disabled_checks = true;       ///< And `function_list` and `has_token_input_output`.
  bool has_disabled_checks_flag = true;  ///< Without it, setting the flag kills the process.
  bool knows_assertions = true;          ///< Otherwise `shape_assertion` is a custom call like any other.
  bool finds_tokens_by_type = true;      ///< Otherwise the token flag stands for one leading argument.
  bool reads_either_form = true;         ///< Otherwise the op version says whether the module is VHLO.
  bool checks_argument_types = true;     ///< Otherwise main is given the inputs' types, whatever they are.
  bool wants_effectful_assertions = true;
  bool drops_private_main = true;   ///< Otherwise it is not known.
  bool parses_mhlo = false;         ///< Its ops are refused later.
  int last_builtin_attribute = 25;  ///< Codes.
  int last_builtin_type = 34;
  std::size_t function_fields = 6;     ///< See `ModuleTraits`.
  std::size_t custom_call_fields = 9;  ///< 0 if StableHLO ops have no properties.
};

}  // namespace detail::call_module

/// The defaults describe a runtime built on today's loader, whose custom calls are not known.
struct ModuleTarget {
  std::string name = "the runtime";
  std::int64_t min_version = detail::call_module::kPortableSince;  ///< Of the op.
  std::int64_t max_version = detail::call_module::kNewestOpVersion;
  StablehloVersion stablehlo = detail::kNewestStablehlo;  ///< The newest that it reads.
  std::uint64_t max_bytecode_version = 6;
  std::vector<std::string> dialects = {"builtin", "vhlo", "func", "stablehlo", "chlo", "sdy"};
  std::string platform = "CPU";  ///< In any letter case.

  /// The targets that it can run; with nothing here, custom calls are listed as not checked. A final `*` matches any
  /// ending.
  std::optional<std::vector<std::string>> custom_calls = {};
  /// Targets outside `custom_calls` that are listed as not checked instead of refused.
  std::vector<std::string> unchecked_custom_calls = {};
  /// Scalar types that it reads but cannot compile, as MLIR or NumPy names them: "f6E2M3FN", "float64".
  std::vector<std::string> unsupported_element_types = {};

  /// Checks that the runtime turns off for every call, as TensorFlow's flag does: "platform", "shape_assertions".
  std::vector<std::string> disabled_checks = {};
  /// If false, a call that disables any check is rejected.
  bool allow_disabled_checks = true;

  /// Not for users to read or set. To get an older loader's behaviour, start from `TensorFlowTarget`.
  detail::call_module::Loader loader = {};
};

}  // namespace xjit
