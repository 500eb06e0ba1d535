// The rules that compare the call with the signature of `main`. Each requires that there is one.
#pragma once

#include <absl/strings/str_cat.h>
#include <xjit/call_module/bytecode/op_roles.h>
#include <xjit/call_module/call.h>
#include <xjit/call_module/rules/judgement.h>

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace xjit::detail::call_module {

inline bool HasOneLeadingToken(const ModuleSignature& main) {
  return std::ranges::count_if(main.arguments, IsToken) == 1 && IsToken(main.arguments[0]);
}

/// Whether a loader that goes by the token flag passes a token.
inline bool PassesLeadingToken(const Judgement& j) {
  if (j.loader.finds_tokens_by_type) return false;
  return j.call.version ? j.call.has_token_input_output : j.loader.has_disabled_checks && HasOneLeadingToken(*j.main);
}

/// The types among `types`, after the first `supplied`, that the caller sees: the runtime itself handles tokens.
inline std::vector<const ModuleType*> Visible(const Judgement& j, const std::vector<ModuleType>& types,
                                              std::size_t supplied) {
  const bool by_type = j.loader.finds_tokens_by_type;

  std::vector<const ModuleType*> visible;
  visible.reserve(types.size());
  for (std::size_t i = supplied + (PassesLeadingToken(j) ? 1 : 0); i < types.size(); ++i) {
    if (!by_type || !IsToken(types[i])) visible.push_back(&types[i]);
  }
  return visible;
}

/// The platform index and the dimension arguments, which come first.
inline std::size_t SuppliedArguments(const Judgement& j) {
  return (j.HasPlatformIndex() ? 1 : 0) + j.call.dim_args_spec.size();
}

inline std::vector<const ModuleType*> Parameters(const Judgement& j) {
  return Visible(j, j.main->arguments, SuppliedArguments(j));
}

/// "float32[?,3]", which is how an input is written, or else MLIR's text.
inline std::string TypeText(const ModuleType* type) {
  const std::string_view dtype = DtypeOfElement(type->element);
  if (dtype.empty() || type->text.size() > kMostShownBytes) return Shown(type->text);
  return std::string(dtype) + PartialShapeText(type->shape);
}

inline bool IsScalarInteger(const ModuleType& type) { return type.text == "tensor<i32>" || type.text == "tensor<i64>"; }

inline void CheckTokenFlag(Judgement& j) {
  const bool wanted = HasOneLeadingToken(*j.main);
  if (!j.call.version || j.version >= kFreeTokensSince || j.call.has_token_input_output == wanted) return;
  j.Error(CallCause::kTokenFlagMismatch,
          absl::StrCat("has_token_input_output is ", wanted ? "false" : "true",
                       ", and below version 9 it must be true exactly if main's first argument is its only token"),
          absl::StrCat("set it to ", wanted ? "true" : "false", ", or call at version 9 or later"));
}

inline void CheckArgumentCount(Judgement& j) {
  const std::vector<const ModuleType*> parameters = Parameters(j);
  const std::size_t arguments = j.main->arguments.size();
  const std::size_t tokens =
      j.loader.finds_tokens_by_type ? std::ranges::count_if(j.main->arguments, IsToken) : PassesLeadingToken(j);
  const std::size_t supplied = SuppliedArguments(j) + tokens;
  if (supplied > arguments) {
    return j.Error(CallCause::kArgumentCount,
                   absl::StrCat("main has ", arguments, " arguments, and the runtime would pass ", supplied,
                                " of its own: a platform index, dimensions or a token"),
                   "keep the platforms, dim_args_spec and token flag that the module was exported with");
  }
  if (!j.call.inputs || j.call.inputs->size() == arguments - supplied) return;
  j.Error(CallCause::kArgumentCount,
          absl::StrCat("the call has ", j.call.inputs->size(), " inputs, and main takes ", arguments - supplied,
                       ": of its ", arguments, " arguments the runtime passes ", supplied,
                       " (platform index, dimensions, tokens)"),
          absl::StrCat("pass ", parameters.empty() ? "no inputs" : Listed(parameters, TypeText),
                       ", or restore the platforms that it was exported with, since two or more add an argument"));
}

inline void CheckPlatformIndex(Judgement& j) {
  if (!j.HasPlatformIndex() || j.main->arguments.empty() || IsScalarInteger(j.main->arguments[0])) return;
  j.Error(CallCause::kPlatformIndexType,
          absl::StrCat("with several platforms, main's first argument is the platform index and must be tensor<i32> or "
                       "tensor<i64>; it is ",
                       Shown(j.main->arguments[0].text)),
          "list only the platform that the module was exported for, or export it for all of them");
}

struct DimArg {
  std::size_t input = 0;
  std::size_t axis = 0;
};

/// Digits, any one character, digits.
inline std::optional<DimArg> ParseDimArg(std::string_view text) {
  DimArg arg;
  const char* const end = text.data() + text.size();
  const auto input = std::from_chars(text.data(), text.data() + text.size(), arg.input);
  if (input.ec != std::errc() || input.ptr == end) return std::nullopt;
  const auto axis = std::from_chars(input.ptr + 1, end, arg.axis);
  return axis.ec == std::errc() && axis.ptr == end ? std::optional(arg) : std::nullopt;
}

inline void CheckDimArgs(Judgement& j) {
  if (j.call.dim_args_spec.empty() || SuppliedArguments(j) > j.main->arguments.size()) return;
  const std::vector<const ModuleType*> parameters = Parameters(j);
  std::size_t position = j.HasPlatformIndex() ? 1 : 0;
  for (const std::string& entry : j.call.dim_args_spec) {
    const ModuleType& filled = j.main->arguments[position++];
    const std::optional<DimArg> arg = ParseDimArg(entry);
    std::string fault;
    if (!IsScalarInteger(filled)) {
      fault =
          absl::StrCat("fills an argument of type ", Shown(filled.text), ", which must be tensor<i32> or tensor<i64>");
    } else if (!arg) {
      fault = "is not of the form INPUT.AXIS";
    } else if (arg->input >= parameters.size()) {
      fault = absl::StrCat("names input ", arg->input, ", and there are ", parameters.size());
    } else if (const PartialShape& shape = parameters[arg->input]->shape; !shape || arg->axis >= shape->size()) {
      fault = absl::StrCat("names axis ", arg->axis, " of ", TypeText(parameters[arg->input]));
    } else {
      continue;
    }
    j.Error(CallCause::kDimArgsInvalid, absl::StrCat("the dim_args_spec entry ", Quoted(entry), " ", fault),
            "give one entry, such as \"0.1\" for axis 1 of input 0, for each dimension argument of main");
  }
}

inline void WrongArgument(Judgement& j, std::string message, std::string remedy) {
  if (j.loader.checks_argument_types) return j.Error(CallCause::kArgumentType, std::move(message), std::move(remedy));
  j.Warn(CallCause::kArgumentType, std::move(message), std::move(remedy));
  j.GiveUp(CallCause::kRefinementFailed,
           j.target.name + " gives main the inputs' types, and fails only if an op then breaks");
}

inline void CheckArgumentTypes(Judgement& j) {
  const std::vector<const ModuleType*> parameters = Parameters(j);
  if (j.call.inputs && j.call.inputs->size() != parameters.size()) return;
  std::vector<const ModuleType*> open;
  for (std::size_t i = 0; i < parameters.size(); ++i) {
    const ModuleType& wanted = *parameters[i];
    const CallInput* input = j.call.inputs ? &(*j.call.inputs)[i] : nullptr;
    const bool comparable = input != nullptr && !DtypeOfElement(wanted.element).empty();
    if (wanted.kind != ModuleType::Kind::kTensor) {
      WrongArgument(j,
                    absl::StrCat("main wants ", Shown(wanted.text), " as input ", i, ", and ", j.target.name,
                                 " can pass only a tensor there"),
                    IsToken(wanted) ? "run on tf-2.16 or later, which passes tokens wherever they are"
                                    : "make each element an argument of main");
    } else if (comparable &&
               (ElementOfDtype(input->dtype) != wanted.element || !Compatible(input->shape, wanted.shape))) {
      WrongArgument(j,
                    absl::StrCat("input ", i, " is ", Shown(input->ToString()), ", and main wants ", TypeText(&wanted)),
                    absl::StrCat("pass ", TypeText(&wanted),
                                 ", or export for this input; jax.export.symbolic_shape leaves a size open"));
    } else if (!comparable || !input->shape || std::ranges::count(*input->shape, kDynamicSize) > 0) {
      open.push_back(&wanted);
    }
  }
  if (const std::size_t slot = SuppliedArguments(j);
      PassesLeadingToken(j) && slot < j.main->arguments.size() && !IsToken(j.main->arguments[slot])) {
    j.GiveUp(CallCause::kTokenFlagMismatch,
             "the token flag makes the runtime pass a token for " + TypeText(&j.main->arguments[slot]));
  }
  if (!j.call.inputs) {
    j.SkipAlways(CallCause::kArgumentCount, absl::StrCat("the inputs are not given; main takes ", parameters.size()));
  }
  if (!open.empty()) {
    // A module's requirements say the same of its symbolic inputs, and more exactly.
    const bool general = !j.call.sizes_are_fixed && j.Calls(bytecode::kShapeAssertion);
    j.Skip(CallCause::kArgumentType,
           (j.call.sizes_are_fixed ? "the sizes could not be followed to the inputs that must fit "
                                   : "inputs that are not fully given must fit ") +
               Listed(open, TypeText),
           general);
  }
}

inline void CheckDeclaredOutputs(Judgement& j, const std::vector<const ModuleType*>& results) {
  const auto& [dtypes, shapes] = *j.call.outputs;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const ModuleType& result = *results[i];
    const std::string_view dtype = DtypeOfElement(result.element);
    if (!dtype.empty() && ElementOfDtype(dtypes[i]) != result.element) {
      j.Error(CallCause::kToutMismatch,
              absl::StrCat("Tout[", i, "] is ", Shown(dtypes[i]), ", and main returns ", TypeText(&result),
                           "; the runtime relabels the result without converting it, so its values are wrong"),
              absl::StrCat("set it to ", AbslView(dtype)));
    }
    if (i < shapes.size() && !Compatible(shapes[i], result.shape)) {
      j.Warn(CallCause::kSoutMismatch,
             absl::StrCat("Sout[", i, "] is ", Shown(PartialShapeText(shapes[i])), ", and main returns ",
                          TypeText(&result), "; the rest of the graph is built on the wrong shape"),
             absl::StrCat("set it to ", Shown(PartialShapeText(result.shape))));
    }
  }
}

/// The results, with the sizes that refinement has found.
inline void NoteOutputs(Judgement& j, const std::vector<const ModuleType*>& results) {
  j.outputs.reserve(results.size());
  for (const ModuleType* result : results) {
    const std::string_view dtype = DtypeOfElement(result->element);
    CallInput& output =
        j.outputs.emplace_back(CallInput{dtype.empty() ? Shown(result->element) : std::string(dtype), result->shape});
    if (!j.refined_results.empty()) FillUnknownSizes(output.shape, j.refined_results[result - j.main->results.data()]);
  }
}

inline void CheckResults(Judgement& j) {
  const std::vector<const ModuleType*> results = Visible(j, j.main->results, 0);
  if (std::ranges::any_of(results, [](const ModuleType* type) { return type->kind == ModuleType::Kind::kOther; })) {
    return j.GiveUp(CallCause::kResultCount, "main returns something other than tensors: " + Listed(results, TypeText));
  }
  NoteOutputs(j, results);
  if (!j.call.outputs) return;
  const std::size_t declared = j.call.outputs->dtypes.size();
  if (declared == results.size()) return CheckDeclaredOutputs(j, results);
  j.Error(declared > results.size() ? CallCause::kResultCount : CallCause::kProcessDied,
          absl::StrCat("Tout has ", declared, " entries, and main has ", results.size(), " results",
                       declared > results.size() ? "" : "; with too few, the runtime aborts its process"),
          "declare in Tout and Sout " + Listed(results, TypeText));
}

}  // namespace xjit::detail::call_module
