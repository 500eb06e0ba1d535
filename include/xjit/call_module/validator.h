// Judges calls against one target.
#pragma once

#include <absl/status/statusor.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <xjit/call_module/bytecode/codes.h>
#include <xjit/call_module/call.h>
#include <xjit/call_module/reader.h>
#include <xjit/call_module/report.h>
#include <xjit/call_module/rules/attribute.h>
#include <xjit/call_module/rules/format.h>
#include <xjit/call_module/rules/judgement.h>
#include <xjit/call_module/rules/lowering.h>
#include <xjit/call_module/rules/partitioning.h>
#include <xjit/call_module/rules/shapes.h>
#include <xjit/call_module/rules/signature.h>
#include <xjit/call_module/target.h>

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

namespace xjit {
namespace detail::call_module {

inline void Perform(Step step, Judgement& j) {
  const auto on_module = [&](void (*rule)(Judgement&)) {
    if (j.module != nullptr) rule(j);
  };
  const auto on_main = [&](void (*rule)(Judgement&)) {
    if (j.main != nullptr) rule(j);
  };
  switch (step) {
    case Step::kAttributes:
      return CheckAttributes(j);
    case Step::kSoutLonger:
      return CheckSoutLength(j, true);
    case Step::kSoutShorter:
      return CheckSoutLength(j, false);
    case Step::kDimArgsAllowed:
      return CheckDimArgsAllowed(j);
    case Step::kVersion:
      return CheckVersion(j);
    case Step::kPlatformsGiven:
      return CheckPlatformsGiven(j);
    case Step::kReadable:
      return CheckReadable(j);
    case Step::kMain:
      return CheckMain(j);
    case Step::kTokenFlag:
      return on_main(CheckTokenFlag);
    case Step::kArgumentCount:
      return on_main(CheckArgumentCount);
    case Step::kDialects:
      return on_module(CheckDialects);
    case Step::kEffectfulAssertions:
      return on_module(CheckEffectfulAssertions);
    case Step::kPlatform:
      return CheckPlatform(j);
    case Step::kPlatformIndex:
      return on_main(CheckPlatformIndex);
    case Step::kDimArgs:
      return on_main(CheckDimArgs);
    case Step::kPolymorphismAttribute:
      return on_module(CheckPolymorphismAttribute);
    case Step::kRefinedArguments:
      if (!j.Refines()) return;
      on_main(CheckArgumentTypes);
      return on_main(CheckShapes);
    case Step::kStaticShapes:
      return on_module(CheckStaticShapes);
    case Step::kFunctionIndices:
      return on_module(CheckFunctionIndices);
    case Step::kShardyOps:
      return on_module(CheckShardyOps);
    case Step::kFunctions:
      return on_module(CheckFunctions);
    case Step::kElementTypes:
      return on_module(CheckElementTypes);
    case Step::kStaticArguments:
      if (j.Refines()) return;
      return on_main(CheckArgumentTypes);
    case Step::kResults:
      return on_main(CheckResults);
    case Step::kCustomCalls:
      on_module(CheckCustomCalls);
      return on_module(CheckPartitioning);
  }
}

/// MLIR's name for the scalar type that MLIR or NumPy calls `name` in any letter case, or "".
inline std::string_view ScalarNamed(const std::string& name) {
  const std::string_view lowered = ElementOfDtype(absl::AsciiStrToLower(name));
  const std::string_view wanted = lowered.empty() ? std::string_view(name) : lowered;
  const auto find = [&](const auto& types) -> std::string_view {
    for (const bytecode::TypeCode& type : types) {
      if (type.kind == bytecode::TypeKind::kScalar && absl::EqualsIgnoreCase(AbslView(type.name), AbslView(wanted))) {
        return type.name;
      }
    }
    return "";
  };
  const std::string_view portable = find(bytecode::kVhloTypes);
  return portable.empty() ? find(bytecode::kBuiltinTypes) : portable;
}

}  // namespace detail::call_module

/// Says whether calls will load on one target. It is immutable, so any number of threads may share one.
class CallValidator {
 public:
  /// Errors: InvalidArgument if the target contradicts itself, takes op versions outside 2 to 10, or names an unknown
  /// element type.
  static absl::StatusOr<CallValidator> Create(ModuleTarget target) {
    namespace rules = detail::call_module;
    target.name = detail::Shown(target.name);
    target.platform = detail::Shown(absl::AsciiStrToUpper(target.platform));
    const auto invalid = [&](const auto&... parts) {
      return absl::InvalidArgumentError(absl::StrCat(target.name, ": ", parts...));
    };
    if (target.min_version < rules::kOldestOpVersion || target.min_version > target.max_version ||
        target.max_version > rules::kNewestOpVersion) {
      return invalid("op versions: got ", target.min_version, " to ", target.max_version,
                     ", want a range within 2 to 10");
    }
    if (target.stablehlo < detail::kOldestStablehlo) {
      return invalid("StableHLO version: got ", target.stablehlo.ToString(), ", want 0.9.0 or later");
    }
    if (target.platform.empty()) return invalid("platform: got none, want a name such as CPU");
    if (!target.allow_disabled_checks && !target.disabled_checks.empty()) {
      return invalid("it disables ", detail::Listed(target.disabled_checks, detail::Quoted),
                     ", yet allows no disabled checks");
    }
    for (std::string& type : target.unsupported_element_types) {
      const std::string_view scalar = rules::ScalarNamed(type);
      if (scalar.empty()) {
        return invalid("unsupported element type: got ", detail::Quoted(type),
                       ", want a scalar such as f64 or float64");
      }
      type = scalar;
    }
    return CallValidator(std::move(target));
  }

  const ModuleTarget& target() const { return target_; }

  /// Any bytes and any attributes get a report. It owns its text, and nothing of `call` is kept or copied.
  CallReport Check(const ModuleCall& call) const { return Judge(call, ReadModule(call.module)); }

  /// The same, for judging one module on many targets. `module` saves the reading if it is `ReadModule(call.module)`,
  /// and is ignored if it describes other bytes.
  CallReport Check(const ModuleCall& call, const absl::StatusOr<ModuleSummary>& module) const {
    // An error does not say which bytes it is about, so they are read again. The exception is an exceeded limit, which
    // is slow to find again and can never make a call accepted.
    const bool usable = module.ok() ? module->header.bytes.data() == call.module.data() &&
                                          module->header.bytes.size() == call.module.size()
                                    : CauseOf<ModuleError>(module.status()) == ModuleError::kOverLimit;
    return usable ? Judge(call, module) : Check(call);
  }

 private:
  explicit CallValidator(ModuleTarget target) : target_(std::move(target)) {}

  CallReport Judge(const ModuleCall& call, const absl::StatusOr<ModuleSummary>& module) const {
    CallReport report = CheckAt(call.version.value_or(target_.max_version), call, module);
    if (call.version) return report;
    // Nothing says which version the module was written for, so any that works will do.
    for (auto version = target_.max_version - 1;
         version >= target_.min_version && report.verdict == CallVerdict::kRejected; --version) {
      if (CallReport older = CheckAt(version, call, module); older.verdict != CallVerdict::kRejected) {
        report = std::move(older);
      }
    }
    return report;
  }

  CallReport CheckAt(std::int64_t version, const ModuleCall& call, const absl::StatusOr<ModuleSummary>& module) const {
    detail::call_module::Judgement judgement(target_, call, module, version);
    for (const auto step : judgement.loader.order) detail::call_module::Perform(step, judgement);
    return std::move(judgement).Finish();
  }

  ModuleTarget target_;
};

}  // namespace xjit
