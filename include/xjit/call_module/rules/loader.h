// How TensorFlow's loader of call modules has changed: its op versions, its checks and their order.
#pragma once

#include <absl/types/span.h>

#include <cstddef>
#include <cstdint>

namespace xjit::detail::call_module {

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
  bool drops_private_main = true;         ///< Otherwise it is not known whether it does.
  bool fails_on_lone_collectives = true;  ///< On a CPU. Otherwise it is not known whether it does.
  bool parses_mhlo = false;               ///< It reads `mhlo` ops, only to refuse them at a later step.
  int last_builtin_attribute = 25;        ///< The highest code of a builtin attribute that it reads.
  int last_builtin_type = 34;             ///< And of a builtin type.
  std::size_t function_fields = 6;        ///< The number of properties that it expects of `func.func`.
  std::size_t custom_call_fields = 9;     ///< And of `stablehlo.custom_call`, or 0 if StableHLO ops have none.
};

}  // namespace xjit::detail::call_module
