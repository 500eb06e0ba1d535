// The rules on the sizes of a call: its assertions, the ops that the sizes pass through, and its results.
#pragma once

#include <absl/strings/str_cat.h>
#include <xjit/call_module/bytecode/op_roles.h>
#include <xjit/call_module/rules/judgement.h>
#include <xjit/call_module/rules/signature.h>
#include <xjit/call_module/shapes/evaluator.h>
#include <xjit/call_module/shapes/size_expression.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace xjit::detail::call_module {

/// The arguments of `main`, with all that its type and the call tell of them.
inline std::vector<shapes::Argument> ArgumentsOf(const Judgement& j) {
  std::vector<shapes::Argument> arguments;
  arguments.reserve(j.main->arguments.size());
  for (const ModuleType& type : j.main->arguments) arguments.push_back({type.shape});
  const std::vector<const ModuleType*> parameters = Parameters(j);
  if (!j.call.inputs || j.call.inputs->size() != parameters.size() || SuppliedArguments(j) > arguments.size())
    return arguments;

  const auto shape_of = [&](std::size_t input) -> PartialShape& {
    return arguments[parameters[input] - j.main->arguments.data()].shape;
  };
  for (std::size_t i = 0; i < parameters.size(); ++i) FillUnknownSizes(shape_of(i), (*j.call.inputs)[i].shape);
  std::size_t next = 0;
  if (j.HasPlatformIndex()) arguments[next++].value = static_cast<std::int64_t>(j.PlatformPosition().value_or(0));
  for (const std::string& entry : j.call.dim_args_spec) {
    shapes::Argument& dimension = arguments[next++];
    const std::optional<DimArg> arg = ParseDimArg(entry);
    if (!arg || arg->input >= parameters.size()) continue;
    const PartialShape& shape = shape_of(arg->input);
    if (shape && arg->axis < shape->size() && (*shape)[arg->axis] >= 0) dimension.value = (*shape)[arg->axis];
  }
  return arguments;
}

inline shapes::Evaluation Evaluate(const Judgement& j) { return shapes::Evaluator::Run(*j.module, ArgumentsOf(j)); }

/// Whether `inputs` has every size that `main` leaves open.
inline bool KnowsEverySize(const Judgement& j) {
  const std::vector<const ModuleType*> parameters = Parameters(j);
  if (!j.call.inputs || j.call.inputs->size() != parameters.size()) return false;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const PartialShape& shape = (*j.call.inputs)[i].shape;
    if (!Compatible(shape, parameters[i]->shape)) return false;
    if (!IsKnown(shape) && !IsKnown(parameters[i]->shape)) return false;
  }
  return true;
}

/// Fills the sizes that the ops did not give from the export's own expressions, which hold if its assertions do.
inline void ApplySymbolicOutputs(Judgement& j, const shapes::Dimensions& dimensions) {
  const std::vector<const ModuleType*> results = Visible(j, j.main->results, 0);
  if (results.size() != j.call.symbolic_outputs.size()) return;
  for (std::size_t i = 0; i < results.size(); ++i) {
    PartialShape& shape = j.refined_results[results[i] - j.main->results.data()];
    const auto list = shapes::Between(j.call.symbolic_outputs[i], "[", "]");
    if (!IsKnown(shape) && list) FillUnknownSizes(shape, EvaluateSizes(*list, dimensions));
  }
}

/// Reports the cause, and not what follows from it: a size that breaks an assertion often breaks an op too.
/// While some size is open the faults are warnings, since the call that will be made is not known yet.
inline void ReportFaults(Judgement& j, const shapes::Faults& faults, bool asserts, bool sizes_are_fixed) {
  const auto report = [&](CallCause cause, std::string message, std::string remedy) {
    if (sizes_are_fixed) return j.Error(cause, std::move(message), std::move(remedy));
    j.Warn(cause, std::move(message), std::move(remedy));
  };
  if (faults.divides_by_zero) {
    report(CallCause::kProcessDied,
           "the module divides by a size that is 0, which kills the runtime's process before it looks at any assertion",
           "pass sizes that make no divisor 0");
  }
  if (faults.overflow != 0) {
    return report(
        CallCause::kSizeOverflow,
        absl::StrCat("the size ", faults.overflow,
                     " does not fit the integer that holds it, so the runtime would wrap it around"),
        "pass smaller inputs: each size, and each product of sizes that the module computes, must be below 2^31");
  }
  if (asserts && !faults.failed_assertions.empty()) {
    const char* remedy = faults.broken_op.empty() ? "pass sizes that the module was exported for"
                                                  : "pass sizes that the module was exported for; the runtime may name "
                                                    "an op that they break, and not this assertion";
    for (const std::string& message : faults.failed_assertions)
      report(CallCause::kShapeAssertionFailed, message, remedy);
  } else if (!faults.broken_op.empty() && !faults.divides_by_zero) {
    report(CallCause::kRefinementFailed, "with these sizes, the op " + faults.broken_op,
           "pass sizes that the module was exported for");
  }
  if (faults.resizes_elements) {
    report(CallCause::kDynamicShapeLeft,
           "the runtime cannot derive a symbolic size through a bitcast between types of different widths",
           "export with fixed sizes, or use shifts and masks in place of the bitcast");
  }
}

/// Requires: the runtime refines this call's shapes.
inline void CheckShapes(Judgement& j) {
  const bool has_assertions = j.loader.knows_assertions && j.Calls(bytecode::kShapeAssertion);
  if (has_assertions && TraitsOf(*j.module).has_assertion_with_result) {
    return j.Error(
        CallCause::kProcessDied,
        "a shape_assertion has a result, and must have none: the runtime deletes the call and goes on using the result",
        "give it a predicate and no result, as JAX does");
  }
  constexpr char kNotVerified[] = "the sizes were not verified against every rule of every op";
  if (!has_assertions && !TraitsOf(*j.module).has_dynamic_shapes)
    return j.SkipAlways(CallCause::kRefinementFailed, kNotVerified);

  const bool asserts = has_assertions && j.version >= kAssertionsSince && !j.IsDisabled(kAssertionsCheck);
  const bool knows_sizes = KnowsEverySize(j);
  const bool sizes_are_fixed = knows_sizes || j.call.sizes_are_fixed;
  shapes::Evaluation evaluation = Evaluate(j);
  ReportFaults(j, evaluation.faults, asserts, sizes_are_fixed);

  if (asserts) {
    j.SkipAlways(CallCause::kRefinementFailed, kNotVerified);
  } else {
    j.Skip(CallCause::kRefinementFailed,
           "no assertion guards the sizes, so one that the module was not exported for may break an op");
  }
  if (!evaluation.finished || evaluation.has_open_size) {
    j.Skip(CallCause::kDynamicShapeLeft,
           "some size could not be derived, and the runtime fails if it cannot derive it either",
           /*general=*/!knows_sizes);
  }
  if (asserts && (!evaluation.finished || evaluation.has_open_assertion)) {
    j.requirements = std::move(evaluation.requirements);
    if (!sizes_are_fixed) {
      j.Skip(CallCause::kShapeAssertionFailed,
             "not every size is given, so the module's assertions on sizes were not all evaluated");
    } else {
      j.GiveUp(
          CallCause::kShapeAssertionFailed,
          !evaluation.finished
              ? "the assertions were not evaluated: the module is damaged, or its calls nest or repeat past the limit"
          : knows_sizes ? "an assertion depends on tensor data, or on a size that could not be derived"
                        : "the sizes could not be followed to this call, so its assertions were not evaluated");
    }
  }
  if (!evaluation.finished || evaluation.results.size() != j.main->results.size()) return;
  j.refined_results = std::move(evaluation.results);
  if (asserts || evaluation.faults.failed_assertions.empty()) ApplySymbolicOutputs(j, evaluation.dimensions);
}

}  // namespace xjit::detail::call_module
