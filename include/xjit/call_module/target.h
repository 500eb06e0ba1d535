// A runtime that loads call modules, described by value.
#pragma once

#include <xjit/call_module/detail/sealed.h>
#include <xjit/call_module/rules/loader.h>
#include <xjit/call_module/rules/vhlo_history.h>
#include <xjit/call_module/summary.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace xjit {

/// The defaults describe a runtime built on today's loader, whose custom calls are not known. For an older
/// loader, start from `TensorFlowTarget`.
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

  detail::Sealed<detail::call_module::Loader> internal = {};
};

}  // namespace xjit
