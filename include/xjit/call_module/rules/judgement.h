// What every rule sees of one call on one target, and where it writes what it finds.
#pragma once

#include <absl/status/statusor.h>
#include <absl/strings/str_cat.h>
#include <xjit/call_module/call.h>
#include <xjit/call_module/report.h>
#include <xjit/call_module/summary.h>
#include <xjit/call_module/target.h>
#include <xjit/core/detail/algorithm.h>
#include <xjit/core/detail/text.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace xjit::detail::call_module {

inline constexpr std::string_view kPlatformCheck = "platform";
inline constexpr std::string_view kAssertionsCheck = "shape_assertions";
inline constexpr std::string_view kPolymorphismAttribute = "jax.uses_shape_polymorphism";

constexpr bool IsToken(const ModuleType& type) { return type.kind == ModuleType::Kind::kToken; }

class Judgement {
 public:
  Judgement(const ModuleTarget& on, const ModuleCall& of, const absl::StatusOr<ModuleSummary>& read, std::int64_t at)
      : target(on),
        loader(Unsealed::Of(on)),
        call(of),
        read_status(read.status()),
        module(read.ok() ? &*read : nullptr),
        main(module != nullptr && module->main ? &*module->main : nullptr),
        version(at) {}

  const ModuleTarget& target;
  const Loader& loader;
  const ModuleCall& call;
  const absl::Status& read_status;
  const ModuleSummary* const module;  ///< Null if it could not be read.
  const ModuleSignature* const main;  ///< Null if there is none.
  const std::int64_t version;

  std::vector<PartialShape> refined_results;  ///< Of `main`, once the inputs' shapes have been propagated.
  std::vector<CallInput> outputs;
  std::vector<std::string> requirements;

  void Error(CallCause cause, std::string message, std::string remedy) {
    report_.verdict = CallVerdict::kRejected;
    report_.findings.push_back({cause, CallFinding::Severity::kError, std::move(message), std::move(remedy)});
  }
  void Warn(CallCause cause, std::string message, std::string remedy) {
    report_.findings.push_back({cause, CallFinding::Severity::kWarning, std::move(message), std::move(remedy)});
  }
  void Skip(CallCause cause, std::string message, bool general = false) {
    std::vector<NotChecked>& gaps = report_.not_checked;
    if (gaps.empty() || gaps.back().message != message) gaps.push_back({cause, std::move(message), general});
  }
  /// For what no validator without a compiler could check, whatever the module.
  void SkipAlways(CallCause cause, std::string message) { Skip(cause, std::move(message), true); }
  /// For what is skipped and stands in the way of accepting the call.
  void GiveUp(CallCause cause, std::string message) {
    report_.verdict = std::max(report_.verdict, CallVerdict::kUnknown);
    Skip(cause, std::move(message));
  }

  CallReport Finish() && {
    if (report_.verdict == CallVerdict::kAccepted) report_.outputs = std::move(outputs);
    report_.requirements = std::move(requirements);
    std::ranges::stable_sort(report_.findings, {}, &CallFinding::severity);
    return std::move(report_);
  }

  bool IsDisabled(std::string_view check) const {
    return Contains(target.disabled_checks, check) ||
           (target.allow_disabled_checks && Contains(call.disabled_checks, check));
  }

  bool KnowsPlatforms() const { return call.version || !call.platforms.empty(); }

  /// The loader goes by the number of platforms alone. Where they are not given, JAX's tag tells.
  bool HasPlatformIndex() const {
    if (KnowsPlatforms()) return call.platforms.size() > 1;
    if (main == nullptr || main->arguments.empty()) return false;
    const auto* tag = FindAttribute(main->argument_attributes[0], "jax.global_constant");
    return tag != nullptr && *tag == ModuleAttribute::Value(std::string_view("_platform_index"));
  }

  /// Where the target's platform stands in the call's list.
  std::optional<std::size_t> PlatformPosition() const {
    const auto found = std::ranges::find(call.platforms, target.platform);
    return found == call.platforms.end() ? std::nullopt : std::optional<std::size_t>(found - call.platforms.begin());
  }

  /// Whether the loader gives the module the inputs' shapes and propagates them.
  bool Refines() const {
    if (version < kPolymorphismAttributeSince) return true;
    const auto* value = module != nullptr ? FindAttribute(module->attributes, kPolymorphismAttribute) : nullptr;
    return value != nullptr && *value == ModuleAttribute::Value(true);
  }

  bool Calls(std::string_view custom_call) const {
    return module != nullptr && std::ranges::binary_search(module->custom_calls, custom_call);
  }

 private:
  CallReport report_;
};

}  // namespace xjit::detail::call_module
