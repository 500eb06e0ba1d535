// What a validator says about a call.
#pragma once

#include <xjit/call_module/input.h>

#include <cstddef>
#include <iterator>
#include <string>
#include <string_view>
#include <vector>

namespace xjit {

/// Best first, so that the verdict on several calls is their maximum.
enum class CallVerdict { kAccepted, kUnknown, kRejected };

/// docs/call_module.md defines each.
enum class CallCause {
  kAttributeUnknown,
  kSoutToutLength,
  kDimArgsUnsupported,
  kDimArgsInvalid,
  kVersionTooOld,
  kVersionTooNew,
  kPlatformsEmpty,
  kModuleUnreadable,
  kMainMissing,
  kTokenFlagMismatch,
  kArgumentCount,
  kDialectForbidden,
  kPlatformMismatch,
  kPlatformIndexType,
  kPolymorphismAttrType,
  kArgumentType,
  kDynamicShapeLeft,
  kAssertionLeft,
  kFunctionIndex,
  kResultCount,
  kElementTypeUnsupported,
  kCustomCallUnavailable,
  kProcessDied,
  kDisabledCheckForbidden,
  kAttributeIgnored,
  kDisabledCheckUnknown,
  kPlatformUnknown,
  kPlatformCheckDisabled,
  kSoutMismatch,
  kToutMismatch,
  kRefinementFailed,
  kShapeAssertionFailed,
  kCompilationFailed,
  kSizeOverflow,
  kPartitioningNeeded,
};

struct CallFinding {
  enum class Severity { kError, kWarning };
  CallCause cause;
  Severity severity;
  std::string message;  ///< What was found and what is allowed. Names from the file are escaped to ASCII.
  std::string remedy;
};

/// A way in which the call may still fail.
struct NotChecked {
  CallCause cause;
  std::string message;
  bool general = false;  ///< It holds for any such module, or adds nothing to the rest of the report.
};

struct CallReport {
  CallVerdict verdict = CallVerdict::kAccepted;
  std::vector<CallFinding> findings;  ///< Errors in the order in which the runtime meets them, then warnings.
  std::vector<NotChecked> not_checked;
  std::vector<CallInput> outputs = {};  ///< Of an accepted call. A size that cannot be derived is `kDynamicSize`.
  /// What the module demands of the sizes that were not given, such as "b >= 1" and "t <= 128".
  std::vector<std::string> requirements = {};
};

constexpr std::string_view NameOf(CallVerdict verdict) {
  return verdict == CallVerdict::kAccepted ? "accepted" : verdict == CallVerdict::kRejected ? "rejected" : "unknown";
}

constexpr std::string_view NameOf(CallFinding::Severity severity) {
  return severity == CallFinding::Severity::kError ? "error" : "warning";
}

/// "version_too_new" for `kVersionTooNew`.
constexpr std::string_view NameOf(CallCause cause) {
  constexpr std::string_view kNames[] = {
      "attribute_unknown",       "sout_tout_length",       "dim_args_unsupported",
      "dim_args_invalid",        "version_too_old",        "version_too_new",
      "platforms_empty",         "module_unreadable",      "main_missing",
      "token_flag_mismatch",     "argument_count",         "dialect_forbidden",
      "platform_mismatch",       "platform_index_type",    "polymorphism_attr_type",
      "argument_type",           "dynamic_shape_left",     "assertion_left",
      "function_index",          "result_count",           "element_type_unsupported",
      "custom_call_unavailable", "process_died",           "disabled_check_forbidden",
      "attribute_ignored",       "disabled_check_unknown", "platform_unknown",
      "platform_check_disabled", "sout_mismatch",          "tout_mismatch",
      "refinement_failed",       "shape_assertion_failed", "compilation_failed",
      "size_overflow",           "partitioning_needed"};
  static_assert(std::size(kNames) == static_cast<std::size_t>(CallCause::kPartitioningNeeded) + 1);
  return kNames[static_cast<std::size_t>(cause)];
}

}  // namespace xjit
