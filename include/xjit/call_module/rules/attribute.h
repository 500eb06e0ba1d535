// The rules that need only the op's attributes.
#pragma once

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <xjit/call_module/rules/judgement.h>
#include <xjit/call_module/tensorflow_releases.h>
#include <xjit/core/detail/algorithm.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace xjit::detail::call_module {

inline void CheckDisabledChecks(Judgement& j) {
  if (!j.target.allow_disabled_checks && !j.call.disabled_checks.empty()) {
    j.Error(CallCause::kDisabledCheckForbidden,
            absl::StrCat("the call disables ", Listed(j.call.disabled_checks, Quoted), ", and ", j.target.name,
                         " lets no check be disabled"),
            "export again with no disabled_checks");
  }
  for (const auto* checks : {&j.call.disabled_checks, &j.target.disabled_checks}) {
    for (const std::string& check : *checks) {
      // JAX writes `custom_call:` entries for its own use.
      if (check == kPlatformCheck || check == kAssertionsCheck || check.starts_with("custom_call:")) continue;
      j.Warn(CallCause::kDisabledCheckUnknown,
             absl::StrCat("the disabled check ", Quoted(check),
                          " has no effect: only \"platform\" and \"shape_assertions\" do"),
             "spell it exactly, in lower case, with one name in each entry");
    }
  }
}

inline void CheckAttributes(Judgement& j) {
  if (!j.loader.has_disabled_checks_flag && !j.target.disabled_checks.empty()) {
    j.Error(CallCause::kProcessDied,
            absl::StrCat(j.target.name, " has no flag --tf_xla_call_module_disabled_checks, and exits if it is set"),
            "leave the flag out, or run on tf-2.14 or later");
  }
  std::vector<std::string_view> later;
  if (!j.call.disabled_checks.empty()) later.emplace_back("disabled_checks");
  if (!j.call.function_list.empty()) later.emplace_back("function_list");
  if (j.call.has_token_input_output) later.emplace_back("has_token_input_output");
  if (!j.loader.has_disabled_checks && !later.empty()) {
    j.Error(CallCause::kAttributeUnknown,
            absl::StrCat("the call sets ", Listed(later), ", which XlaCallModule does not have in ", j.target.name),
            "run on tf-2.14 or later");
  }
  if (j.call.use_shardy_partitioner && j.target.max_version < kShardySince && j.version < kShardySince) {
    j.Warn(CallCause::kAttributeIgnored,
           absl::StrCat("the call sets use_shardy_partitioner, which ", j.target.name, " does not have and ignores"),
           "leave it unset below version 10");
  }
  CheckDisabledChecks(j);
}

inline void CheckSoutLength(Judgement& j, bool longer) {
  if (!j.call.outputs) return;
  const auto& [dtypes, shapes] = *j.call.outputs;
  if (longer ? shapes.size() <= dtypes.size() : shapes.size() >= dtypes.size()) return;
  j.Error(
      CallCause::kSoutToutLength,
      absl::StrCat("Sout has ", shapes.size(), " shapes and Tout has ", dtypes.size(), " dtypes; they must be as many"),
      "give both one entry for each result of main that is not a token");
}

inline void CheckDimArgsAllowed(Judgement& j) {
  const std::int64_t until = j.loader.dim_args_until;
  if (j.call.dim_args_spec.empty() || (until > 0 && j.version <= until)) return;
  j.Error(CallCause::kDimArgsUnsupported,
          absl::StrCat("dim_args_spec is ", Listed(j.call.dim_args_spec, Quoted), ", and ", j.target.name,
                       until > 0 ? absl::StrCat(" allows it only up to version ", until) : " wants it empty"),
          "export again with a current JAX, which computes the sizes inside the module; or run version 4 on tf-2.15 or "
          "earlier");
}

inline void CheckVersion(Judgement& j) {
  const ModuleTarget& target = j.target;
  if (!j.call.version) {
    return j.Skip(CallCause::kVersionTooNew,
                  absl::StrCat("the op version is not given, so it was taken to be ", j.version));
  }
  if (j.version >= target.min_version && j.version <= target.max_version) return;
  std::string message = absl::StrCat("the op version is ", j.version, ", and ", target.name, " takes ",
                                     target.min_version, " to ", target.max_version);
  constexpr int kOldestThatJaxExports = 9;
  if (j.version < target.min_version) {
    return j.Error(
        CallCause::kVersionTooOld, std::move(message),
        target.max_version >= kOldestThatJaxExports
            ? "export again with a current JAX"
            : absl::StrCat("export again at a version from ", target.min_version, " to ", target.max_version));
  }
  std::string remedy = "run on " + FirstReleaseThat([&](const Release& row) { return row.max_version >= j.version; });
  if (target.max_version >= kOldestThatJaxExports) {
    absl::StrAppend(&remedy, ", or export after `jax.config.update(\"jax_export_calling_convention_version\", ",
                    target.max_version, ")` or with JAX_EXPORT_CALLING_CONVENTION_VERSION=", target.max_version);
  } else {
    absl::StrAppend(&remedy, "; today's JAX exports no version below ", kOldestThatJaxExports);
  }
  j.Error(CallCause::kVersionTooNew, std::move(message), std::move(remedy));
}

inline void CheckPlatformsGiven(Judgement& j) {
  if (!j.call.version || !j.call.platforms.empty() || j.version < kPlatformsRequiredSince) return;
  j.Error(CallCause::kPlatformsEmpty,
          absl::StrCat("platforms is empty at version ", j.version, "; from version 6 it must name at least one"),
          absl::StrCat("set platforms=[", Quoted(j.target.platform), "], if that is what the module was exported for"));
}

inline void WarnOfPlatformNames(Judgement& j) {
  for (const std::string& name : j.call.platforms) {
    if (name == j.target.platform || Contains(kPlatforms, name)) continue;
    const std::string upper = absl::AsciiStrToUpper(name);
    j.Warn(CallCause::kPlatformUnknown,
           absl::StrCat("the platform ", Quoted(name),
                        " never matches: the names are CPU, CUDA, ROCM and TPU, compared exactly"),
           upper == j.target.platform || Contains(kPlatforms, upper) ? "write " + Quoted(upper)
                                                                     : "write one of those names");
  }
}

inline void CheckPlatform(Judgement& j) {
  if (!j.KnowsPlatforms()) {
    if (!j.IsDisabled(kPlatformCheck)) {
      j.Skip(CallCause::kPlatformMismatch, "the platforms it was exported for are not given");
    }
    return;
  }
  const std::vector<std::string>& platforms = j.call.platforms;
  WarnOfPlatformNames(j);
  if (platforms.empty() || j.PlatformPosition()) return;

  const std::string found = absl::StrCat("the module is for ", Listed(platforms, Quoted), ", and ", j.target.name,
                                         " runs on ", Quoted(j.target.platform));
  const std::string jax_name = Quoted(absl::AsciiStrToLower(j.target.platform));
  std::string remedy = absl::StrCat("export with ", jax_name, " among the platforms: `platforms=[", jax_name,
                                    "]` for jax.export, `native_serialization_platforms=[", jax_name, "]` for jax2tf");
  if (j.IsDisabled(kPlatformCheck)) {
    return j.Warn(CallCause::kPlatformCheckDisabled,
                  absl::StrCat(found, "; the check is disabled, so the code for ", Quoted(platforms[0]), " will run"),
                  remedy);
  }
  if (std::ranges::any_of(platforms,
                          [&](const std::string& name) { return absl::AsciiStrToUpper(name) == j.target.platform; })) {
    remedy = absl::StrCat("write ", Quoted(j.target.platform), " in the op's platforms, in upper case");
  } else if (j.target.allow_disabled_checks && j.loader.has_disabled_checks_flag) {
    remedy +=
        "; or, if it has no code particular to a platform, run with "
        "TF_XLA_FLAGS=--tf_xla_call_module_disabled_checks=platform";
  }
  j.Error(CallCause::kPlatformMismatch, found, std::move(remedy));
}

}  // namespace xjit::detail::call_module
