// TensorFlow's releases as targets. tests/frameworks/compare_tensorflow_releases.py confirms a row by running its
// release.
#pragma once

#include <absl/status/statusor.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>
#include <xjit/call_module/target.h>
#include <xjit/core/detail/algorithm.h>
#include <xjit/core/detail/text.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace xjit {
namespace detail::call_module {

struct Release {
  std::string_view name;
  int minor;  ///< 2.`minor`, or 0 for a build that was never released.
  std::int64_t min_version;
  std::int64_t max_version;
  StablehloVersion stablehlo;
  std::uint64_t max_bytecode_version;
  Loader loader;
  std::array<std::string_view, 2> unsupported_on_cpu = {};
};

/// Describes a loader by how it differs from the next one.
template <class Change>
constexpr Loader Before(Loader newer, Change change) {
  change(newer);
  return newer;
}

inline constexpr Loader kLoader222 = {};
inline constexpr Loader kLoader220 = Before(kLoader222, [](Loader& loader) {
  loader.last_builtin_attribute = 22;
  loader.last_builtin_type = 20;
  loader.custom_call_fields = 8;
  loader.fails_on_lone_collectives = false;
});
inline constexpr Loader kLoader219 = Before(kLoader220, [](Loader& loader) {
  loader.wants_effectful_assertions = false;
  loader.drops_private_main = false;
});
inline constexpr Loader kLoader217 = Before(kLoader219, [](Loader& loader) {
  loader.order = orders::kOf216;
  loader.parses_mhlo = true;
  loader.last_builtin_attribute = 21;
  loader.function_fields = 5;
});
inline constexpr Loader kLoader216 = Before(kLoader217, [](Loader& loader) { loader.custom_call_fields = 0; });
inline constexpr Loader kLoader215 = Before(kLoader216, [](Loader& loader) {
  loader.order = orders::kOf215;
  loader.dim_args_until = 4;
  loader.finds_tokens_by_type = false;
});
inline constexpr Loader kLoader214 = Before(kLoader215, [](Loader& loader) { loader.order = orders::kOf214; });
inline constexpr Loader kLoaderJune2023 = Before(kLoader214, [](Loader& loader) {
  loader.has_disabled_checks_flag = false;
  loader.knows_assertions = false;
  loader.reads_either_form = false;
});
inline constexpr Loader kLoader213 = Before(kLoaderJune2023, [](Loader& loader) {
  loader.order = orders::kOf213;
  loader.dim_args_until = 5;
  loader.has_disabled_checks = false;
  loader.checks_argument_types = false;
});

inline constexpr Release kReleases[] = {
    {"tf-2.13", 13, 2, 5, {0, 10, 1}, 1, kLoader213, {"f8E4M3FNUZ", "f8E5M2FNUZ"}},
    // The first build with `disabled_checks`. It is not on PyPI, so the rest of its row is taken from its neighbours.
    {"tf-2023-06", 0, 2, 6, {0, 13, 3}, 5, kLoaderJune2023},
    {"tf-2.14", 14, 4, 8, {0, 14, 8}, 6, kLoader214},
    {"tf-2.15", 15, 4, 8, {0, 14, 24}, 6, kLoader215, {"i4", "ui4"}},
    {"tf-2.16", 16, 4, 9, {0, 17, 7}, 6, kLoader216},
    {"tf-2.17", 17, 4, 9, {1, 1, 1}, 6, kLoader217},
    {"tf-2.18", 18, 4, 9, {1, 7, 3}, 6, kLoader217, {"f8E4M3", "f8E3M4"}},
    {"tf-2.19", 19, 4, 9, {1, 9, 1}, 6, kLoader219, {"f6E2M3FN", "f6E3M2FN"}},
    {"tf-2.20", 20, 4, 10, {1, 12, 1}, 6, kLoader220, {"f6E2M3FN", "f6E3M2FN"}},
    {"tf-2.21", 21, 4, 10, {1, 13, 7}, 6, kLoader220, {"f6E2M3FN", "f6E3M2FN"}},
    {"tf-2.22", 22, 4, 10, {1, 20, 0}, 6, kLoader222, {"f6E2M3FN", "f6E3M2FN"}},
};

/// A custom call that TensorFlow runs on a CPU from release 2.`since` on. It has no kernel of JAX's, such as LAPACK's.
struct CpuCustomCall {
  std::string_view target;
  int since;
};

inline constexpr CpuCustomCall kCpuCustomCalls[] = {
    {"Eigh", 13},
    {"ProductOfElementaryHouseholderReflectors", 13},
    {"Qr", 13},
    {"SPMDFullToShardShape", 13},
    {"SPMDShardToFullShape", 13},
    {"Sharding", 13},
    {"TopK", 13},
    {"mhlo.tan", 13},
    {"ApproxTopK", 14},
    {"stablehlo.dynamic_reduce_window", 14},
    {"stablehlo.dynamic_rng_bit_generator", 14},
    {"stablehlo.dynamic_top_k", 14},
    {"mhlo.erf", 16},
    {"mhlo.topk", 16},
    {"LayoutConstraint", 18},
    {"mhlo.acos", 21},
    {"mhlo.acosh", 21},
    {"mhlo.asin", 21},
    {"mhlo.asinh", 21},
    {"mhlo.atanh", 21},
    {"mhlo.cosh", 21},
    {"mhlo.sinh", 21},
    {"MoveToDevice", 22},
    {"MoveToHost", 22},
    {"annotate_device_placement", 22},
};

/// Names that XLA's own passes may rewrite, depending on what surrounds the call.
inline constexpr std::string_view kCompilerCustomCalls[] = {"__*",
                                                            "stablehlo.dynamic_approx_top_k",
                                                            "stablehlo.shape_refinement_operand_wrapper",
                                                            "CreateBuffer",
                                                            "Pin",
                                                            "Unpin",
                                                            "PadToStatic",
                                                            "SliceToDynamic",
                                                            "X64Combine",
                                                            "X64SplitHigh",
                                                            "X64SplitLow"};

inline constexpr int kShardyPassesSince = 18;  // From then on, names that start with "xla." too.

inline constexpr std::string_view kPlatforms[] = {"CPU", "CUDA", "ROCM", "TPU"};

inline ModuleTarget TargetOf(const Release& release, const std::string& platform) {
  ModuleTarget target{.name = std::string(release.name),
                      .min_version = release.min_version,
                      .max_version = release.max_version,
                      .stablehlo = release.stablehlo,
                      .max_bytecode_version = release.max_bytecode_version,
                      .platform = platform,
                      .internal = Sealed(release.loader)};
  if (release.max_version < kShardySince) std::erase(target.dialects, "sdy");
  if (platform != "CPU" || release.minor == 0) return target;  // Only releases on a CPU were measured.

  target.custom_calls.emplace();
  for (const CpuCustomCall& call : kCpuCustomCalls) {
    if (call.since <= release.minor) target.custom_calls->emplace_back(call.target);
  }
  target.unchecked_custom_calls.assign(std::begin(kCompilerCustomCalls), std::end(kCompilerCustomCalls));
  if (release.minor >= kShardyPassesSince) target.unchecked_custom_calls.emplace_back("xla.*");
  for (const std::string_view type : release.unsupported_on_cpu) {
    if (!type.empty()) target.unsupported_element_types.emplace_back(type);
  }
  return target;
}

/// "2.19" from "tf-2.19", "TensorFlow 2.19.1", "tensorflow-cpu==2.19.0rc0" and the like.
inline std::string ReleaseKey(std::string_view name) {
  const std::string lower = absl::AsciiStrToLower(absl::StripAsciiWhitespace(AbslView(name)));
  absl::string_view rest = lower;
  for (const char* word : {"tensorflow", "tf", "cpu", "gpu", "v"}) {
    absl::ConsumePrefix(&rest, word);
    rest.remove_prefix(std::min(rest.find_first_not_of("-_= "), rest.size()));
  }
  const std::size_t second_dot = rest.find('.', rest.find('.') + 1);
  const bool has_patch = second_dot != rest.npos && rest.find_first_of("0123456789x*", second_dot) == second_dot + 1;
  const bool is_list = rest.find_first_of(",; \t\n") != rest.npos;  // Its other releases must not pass for a suffix.
  return std::string(has_patch && !is_list ? rest.substr(0, second_dot) : rest);
}

/// The release that an unknown `key` is a slip for. A version such as 2.12 is taken at its word, and has none.
inline std::optional<std::string> NearestRelease(const std::string& key) {
  const std::string version = key.substr(std::min(key.find_first_of("0123456789"), key.size()));
  if (version.empty()) return NearestName(key, std::array{"latest"});
  const bool is_well_formed = version[1] == '.' && version.find_first_not_of("0123456789", 2) == version.npos;
  std::vector<std::string> keys;
  for (const Release& release : kReleases) {
    keys.push_back(ReleaseKey(release.name));
    // YAML reads 2.20 as a number, and passes it on as 2.2.
    if (keys.back() == version || keys.back() == version + "0") return std::string(release.name);
  }
  const std::optional<std::string> nearest = is_well_formed ? std::nullopt : NearestName(version, keys);
  return nearest ? "tf-" + *nearest : nearest;
}

/// "tf-2.20 or later" for the oldest release that `suffices`, or a phrase for a future one.
template <class Predicate>
std::string FirstReleaseThat(Predicate suffices) {
  for (const Release& release : kReleases) {
    if (release.minor != 0 && suffices(release)) return absl::StrCat(AbslView(release.name), " or later");
  }
  return absl::StrCat("a runtime newer than ", AbslView(std::end(kReleases)[-1].name));
}

}  // namespace detail::call_module

/// The names of the known releases, oldest first: "tf-2.13", "tf-2.14", ...
inline std::vector<std::string> TensorFlowReleases() {
  std::vector<std::string> names;
  for (const detail::call_module::Release& release : detail::call_module::kReleases) {
    if (release.minor != 0) names.emplace_back(release.name);
  }
  return names;
}

/// `release` is "tf-2.19", "2.19.1" or the like, or "latest" for the newest that xjit knows. `platform` is CPU, CUDA,
/// ROCM or TPU, in any letter case. Errors: InvalidArgument, with the known names and the nearest.
inline absl::StatusOr<ModuleTarget> TensorFlowTarget(std::string_view release, std::string_view platform = "CPU") {
  namespace tables = detail::call_module;
  const std::string upper = absl::AsciiStrToUpper(absl::StripAsciiWhitespace(detail::AbslView(platform)));
  if (!detail::Contains(tables::kPlatforms, upper)) {
    return absl::InvalidArgumentError(
        absl::StrCat("platform: got ", detail::Quoted(platform), ", want CPU, CUDA, ROCM or TPU",
                     upper == "GPU" ? " (a GPU is CUDA or ROCM)" : xjit::DidYouMean(upper, tables::kPlatforms)));
  }
  const std::string key = tables::ReleaseKey(release);
  if (key == "latest") return tables::TargetOf(std::end(tables::kReleases)[-1], upper);
  std::vector<std::string_view> known;
  for (const tables::Release& row : tables::kReleases) {
    if (tables::ReleaseKey(row.name) == key) return tables::TargetOf(row, upper);
    known.push_back(row.name);
  }
  const std::optional<std::string> nearest = tables::NearestRelease(key);
  return absl::InvalidArgumentError(absl::StrCat("target: got ", detail::Quoted(release), ", want one of ",
                                                 detail::Listed(known), ", or latest",
                                                 nearest ? "; did you mean '" + *nearest + "'?" : ""));
}

}  // namespace xjit
