// The rules on what the body of the module holds. Each requires that the module was read.
#pragma once

#include <absl/strings/str_cat.h>
#include <xjit/call_module/bytecode/codes.h>
#include <xjit/call_module/bytecode/op_roles.h>
#include <xjit/call_module/rules/judgement.h>
#include <xjit/call_module/tensorflow_releases.h>
#include <xjit/core/detail/algorithm.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace xjit::detail::call_module {

inline void CheckEffectfulAssertions(Judgement& j) {
  if (!j.loader.wants_effectful_assertions || !TraitsOf(*j.module).has_pure_assertion) return;
  j.Error(CallCause::kAssertionLeft,
          absl::StrCat("a shape_assertion is not marked as having a side effect, which ", j.target.name, " requires"),
          "set has_side_effect = true on it, as JAX does");
}

inline void CheckPolymorphismAttribute(Judgement& j) {
  const auto* value = FindAttribute(j.module->attributes, kPolymorphismAttribute);
  if (j.version < kPolymorphismAttributeSince || value == nullptr || std::holds_alternative<bool>(*value)) return;
  const auto* number = std::get_if<std::int64_t>(value);
  j.Error(CallCause::kPolymorphismAttrType,
          absl::StrCat("the module attribute jax.uses_shape_polymorphism is ",
                       number != nullptr ? absl::StrCat("the integer ", *number) : "not a bool",
                       ", and must be true or false"),
          "write it as a bool, or call at version 7");
}

inline void CheckStaticShapes(Judgement& j) {
  if (j.Refines()) return;
  constexpr char kReason[] = ", but from version 8 shapes are refined only if jax.uses_shape_polymorphism is true";
  constexpr char kRemedy[] = "set that module attribute to true, or call at version 7";
  if (TraitsOf(*j.module).has_dynamic_shapes) {
    j.Error(CallCause::kDynamicShapeLeft, absl::StrCat("the module has dynamic shapes", kReason), kRemedy);
  }
  if (j.Calls(bytecode::kShapeAssertion)) {
    j.Error(CallCause::kAssertionLeft,
            absl::StrCat("the module has a shape_assertion, which only refinement removes", kReason), kRemedy);
  }
}

inline void CheckFunctionIndices(Judgement& j) {
  const auto size = static_cast<std::int64_t>(j.call.function_list.size());
  for (const std::int64_t index : j.module->called_indices) {
    if (size == 0 || (index >= 0 && index < size)) continue;
    j.Error(
        CallCause::kFunctionIndex,
        absl::StrCat("the module calls TensorFlow function ", index, ", and function_list has indices 0 to ", size - 1),
        "pass the whole function_list that the module was exported with");
  }
}

inline void CheckShardyOps(Judgement& j) {
  std::vector<std::string_view> ops;
  for (const ModuleOp& op : j.module->ops) {
    if (op.dialect == "sdy" && op.name != "mesh" && op.name != "return") ops.push_back(op.name);
  }
  if (ops.empty() || !Contains(j.target.dialects, "sdy")) return;
  if (j.call.version && !j.call.use_shardy_partitioner) {
    j.Error(CallCause::kDialectForbidden,
            absl::StrCat("the module has the Shardy ops ", Listed(ops),
                         ", which are lowered only if use_shardy_partitioner is true"),
            "set it, as jax2tf does at version 10; or export after `jax.config.update(\"jax_use_shardy_partitioner\", "
            "False)`");
  }
}

inline void CheckFunctions(Judgement& j) {
  const ModuleTraits& traits = TraitsOf(*j.module);
  if (traits.has_private_main && j.loader.drops_private_main) {
    j.Error(CallCause::kMainMissing,
            absl::StrCat("main is private and must be public: ", j.target.name, " drops it as unused"),
            "remove `private` from main");
  } else if (traits.has_private_main) {
    j.GiveUp(CallCause::kMainMissing, "main is private, so a compiler may drop it as unused");
  }
  if (!traits.recursive_function) return;
  const std::string found = absl::StrCat("the function ", Quoted(*traits.recursive_function), " leads to itself");
  if (traits.recursion_is_required) {
    j.Error(CallCause::kProcessDied, found + ", and none may: the runtime follows the calls until its process dies",
            "write the recursion as a stablehlo.while");
  } else {
    j.GiveUp(CallCause::kProcessDied, found + ", which kills the process unless the compiler drops a call");
  }
}

inline void CheckElementTypes(Judgement& j) {
  const ModuleTraits& traits = TraitsOf(*j.module);
  std::vector<std::string_view> refused;
  std::vector<std::string_view> narrow;
  const auto note = [&](const auto& types, CodeSet used, CodeSet computed) {
    for (int code = 0; code < static_cast<int>(types.size()); ++code) {
      if (!used.Has(code) || types[code].kind != bytecode::TypeKind::kScalar) continue;
      // Narrow types often hold only weights, which a compiler may widen before any backend sees them.
      const bool is_narrow = bytecode::IsNarrow(types[code]);
      if (Contains(j.target.unsupported_element_types, types[code].name) && (!is_narrow || computed.Has(code))) {
        refused.push_back(types[code].name);
      } else if (is_narrow) {
        narrow.push_back(types[code].name);
      }
    }
  };
  note(bytecode::kVhloTypes, traits.vhlo_types, traits.computed_elements);
  note(bytecode::kBuiltinTypes, traits.builtin_types, CodeSet());
  if (!narrow.empty()) {
    j.Skip(CallCause::kElementTypeUnsupported, "a backend may lack some or all ops on " + Listed(narrow));
  }
  if (refused.empty()) return;
  j.Error(CallCause::kElementTypeUnsupported,
          absl::StrCat("the module uses ", Listed(refused), ", and ", j.target.name, " on ", j.target.platform,
                       " cannot compile ", Listed(j.target.unsupported_element_types)),
          "use another type, such as float8_e4m3fn or bfloat16");
}

inline bool MatchesAny(const std::vector<std::string>& patterns, std::string_view name) {
  return std::ranges::any_of(patterns, [&](std::string_view pattern) {
    return pattern.ends_with('*') ? name.starts_with(pattern.substr(0, pattern.size() - 1)) : name == pattern;
  });
}

/// The platform indices that this call may pass to `main`.
inline PlatformLanes PossibleIndices(const Judgement& j) {
  PlatformLanes indices;
  if (!j.HasPlatformIndex()) return indices.set(kPlatformIndices);
  const std::size_t index = j.PlatformPosition().value_or(0);
  return j.KnowsPlatforms() && index < kPlatformIndices ? indices.set(index) : indices.set();
}

inline std::string CustomCallRemedy(std::string_view target) {
  if (target.starts_with("lapack_") || target.starts_with("blas_") || target.starts_with("ducc_")) {
    return "it is a kernel of jaxlib's; export with `platforms=[\"tpu\"]` and "
           "`disabled_checks=[jax.export.DisabledSafetyCheck.platform()]`, which lowers to ops that XLA has everywhere";
  }
  const auto* known = std::ranges::find(kCpuCustomCalls, target, &CpuCustomCall::target);
  if (known != std::end(kCpuCustomCalls)) return absl::StrCat("run on tf-2.", known->since, " or later");
  return "export for this platform without the custom call, or register it in the runtime and add it to the target";
}

inline void CheckCustomCalls(Judgement& j) {
  const PlatformLanes indices = PossibleIndices(j);
  std::vector<std::string_view> unjudged;
  for (std::size_t i = 0; i < j.module->custom_calls.size(); ++i) {
    const std::string_view name = j.module->custom_calls[i];
    const bool calls_tf = name == bytecode::kCallTfFunction;
    if ((name == bytecode::kShapeAssertion && j.loader.knows_assertions) ||
        (calls_tf && !j.call.function_list.empty())) {
      continue;
    }
    if (j.target.custom_calls && MatchesAny(*j.target.custom_calls, name)) continue;
    const bool lacking = calls_tf ? j.call.version.has_value()
                                  : j.target.custom_calls && !MatchesAny(j.target.unchecked_custom_calls, name);
    if (!lacking || (TraitsOf(*j.module).required_custom_calls[i] & indices) != indices) {
      unjudged.push_back(name);
    } else if (calls_tf) {
      j.Error(CallCause::kCustomCallUnavailable, "the module calls TensorFlow functions, and function_list is empty",
              "pass the function_list that the module was exported with");
    } else {
      j.Error(CallCause::kCustomCallUnavailable,
              absl::StrCat("the module needs the custom call ", Quoted(name), ", and on ", j.target.platform, " ",
                           j.target.name, " has ", Listed(*j.target.custom_calls)),
              name == bytecode::kShapeAssertion ? "run on tf-2.14 or later" : CustomCallRemedy(name));
    }
  }
  if (!unjudged.empty()) {
    j.Skip(CallCause::kCustomCallUnavailable,
           absl::StrCat("each of these custom calls must be implemented on ", j.target.platform,
                        " or be dropped by the compiler: ", Listed(unjudged, Quoted)));
  }
}

}  // namespace xjit::detail::call_module
