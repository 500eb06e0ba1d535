#include "commands/call_module/selection.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <set>
#include <utility>

namespace xjit::tools {
namespace {

constexpr char kDefaultSignature[] = "serving_default";

struct UserInputs {
  std::vector<CallInput> in_order;
  std::vector<std::pair<std::string, CallInput>> named;

  bool empty() const { return in_order.empty() && named.empty(); }
};

/// Appends the inputs in `text`, which is one input or a list as `xjit inspect` prints it: "[f32[2,3], i32[]]".
void AppendItems(absl::string_view text, std::vector<std::string>& items) {
  text = absl::StripAsciiWhitespace(text);
  const bool is_list = text.size() > 2 && text.front() == '[' && text.back() == ']' && !absl::ascii_isdigit(text[1]);
  if (is_list) text = text.substr(1, text.size() - 2);
  int depth = 0;
  items.emplace_back();
  for (const char c : text) {
    depth += absl::StrContains("[(<", c) - absl::StrContains("])>", c);
    if (c == ',' && depth == 0) {
      items.emplace_back();
    } else if (c != ' ' || !items.back().empty()) {
      items.back() += c;
    }
  }
}

absl::StatusOr<UserInputs> ParseInputs(const std::vector<std::string>& arguments) {
  std::vector<std::string> texts;
  for (const std::string& argument : arguments) AppendItems(argument, texts);
  UserInputs inputs;
  for (const std::string& text : texts) {
    const std::size_t equals = text.rfind('=');
    absl::StatusOr<CallInput> type = CallInput::Parse(equals == std::string::npos ? text : text.substr(equals + 1));
    if (!type.ok()) return type.status();
    if (equals == std::string::npos) {
      inputs.in_order.push_back(*std::move(type));
      continue;
    }
    std::string name(absl::StripAsciiWhitespace(text.substr(0, equals)));
    if (std::ranges::any_of(inputs.named, [&](const auto& other) { return other.first == name; })) {
      return absl::InvalidArgumentError(absl::StrCat("--input: \"", name, "\" is given twice"));
    }
    inputs.named.emplace_back(std::move(name), *std::move(type));
  }
  return inputs;
}

/// As `CallInput::Parse` names it, so that qint8 is int8.
std::string UsualDtype(const CallInput& input) { return CallInput::Parse(input.dtype).value_or(input).dtype; }

/// Whether some tensor is of both types.
bool Fits(const CallInput& a, const CallInput& b) {
  const auto agree = [](std::int64_t x, std::int64_t y) { return x == y || x == kDynamicSize || y == kDynamicSize; };
  return UsualDtype(a) == UsualDtype(b) && (!a.shape || !b.shape || std::ranges::equal(*a.shape, *b.shape, agree));
}

enum class Likeness { kNone, kCount, kDtypes };

Likeness LikenessOf(const ModuleCall& call, const std::vector<CallInput>& inputs) {
  if (!call.inputs || call.inputs->size() != inputs.size()) return Likeness::kNone;
  return std::ranges::equal(*call.inputs, inputs, {}, UsualDtype, UsualDtype) ? Likeness::kDtypes : Likeness::kCount;
}

Likeness BestLikeness(const std::vector<SelectedCall>& calls, const std::vector<CallInput>& inputs) {
  Likeness best = Likeness::kNone;
  for (const SelectedCall& one : calls) {
    if (one.decides) best = std::max(best, LikenessOf(one.call, inputs));
  }
  return best;
}

/// A model's calls take different inputs, so the user's go to the calls that are most like them.
void GiveToCalls(const std::vector<CallInput>& inputs, std::vector<SelectedCall>& calls) {
  const Likeness best = BestLikeness(calls, inputs);
  for (SelectedCall& one : calls) {
    if (one.decides && LikenessOf(one.call, inputs) == best) one.call.inputs = inputs;
  }
}

Selection SelectFromExport(const JaxExport& exported, const std::vector<CallInput>& inputs, bool all_calls) {
  Selection selection{{{"module", std::nullopt, exported.Call()}}};
  if (!inputs.empty()) {
    std::vector<CallInput>& kept = selection.calls[0].call.inputs.emplace();
    if (inputs.size() != exported.in_avals.size()) kept = inputs;
    for (const std::size_t index : exported.module_kept_var_idx) {
      if (inputs.size() == exported.in_avals.size() && index < inputs.size()) kept.push_back(inputs[index]);
    }
  }
  for (std::size_t order = 1; const JaxExport& vjp : exported.vjps) {
    selection.calls.push_back({order == 1 ? "vjp" : absl::StrCat("vjp_", order), std::nullopt, vjp.Call(), all_calls});
    ++order;
  }
  return selection;
}

/// For a file that has no signature to go by. A file of nothing but gradients is judged whole.
Selection SelectEveryCall(const CallFile& file, const std::vector<CallInput>& inputs, bool all_calls) {
  all_calls |= std::ranges::all_of(file.calls, &FoundModuleCall::in_gradient);
  Selection selection;
  for (const FoundModuleCall& found : file.calls) {
    selection.calls.push_back({std::string(found.node), found.function, found.call, all_calls || !found.in_gradient});
  }
  if (!inputs.empty()) GiveToCalls(inputs, selection.calls);
  return selection;
}

/// A signature, with the user's sizes in place of its own.
struct Request {
  ModelSignature model;
  bool has_inputs = false;
  std::vector<CallFinding> errors = {};
};

absl::Status Bind(const UserInputs& inputs, Request& request) {
  ServingSignature& signature = request.model.signature;
  const std::string wanted = absl::StrJoin(InputTexts(signature), ", ");
  const auto refuse = [&](CallCause cause, const std::string& found) {
    const std::string message =
        absl::StrCat(found, ", and the signature ", signature.name, " takes ", wanted.empty() ? "none" : wanted);
    request.errors.push_back(
        {cause, CallFinding::Severity::kError, absl::CHexEscape(message), "pass inputs that fit the signature"});
  };
  std::vector<const CallInput*> given(signature.inputs.size());
  for (const auto& [name, type] : inputs.named) {
    const auto found = std::ranges::find(signature.inputs, name, &SignatureInput::name);
    if (found == signature.inputs.end()) {
      std::vector<std::string_view> names;
      for (const SignatureInput& input : signature.inputs) names.push_back(input.name);
      return absl::InvalidArgumentError(absl::StrCat("--input: the signature ", signature.name, " has no input \"",
                                                     name, "\"; it takes ", wanted.empty() ? "none" : wanted,
                                                     DidYouMean(name, names)));
    }
    given[found - signature.inputs.begin()] = &type;
  }
  request.has_inputs = true;
  if (const std::size_t count = inputs.named.size() + inputs.in_order.size();
      !inputs.in_order.empty() && count != given.size()) {
    refuse(CallCause::kArgumentCount, absl::StrCat(count, count == 1 ? " input is given" : " inputs are given"));
    return absl::OkStatus();
  }
  for (const CallInput& input : inputs.in_order) *std::ranges::find(given, nullptr) = &input;

  for (std::size_t i = 0; i < given.size(); ++i) {
    if (given[i] == nullptr) continue;
    CallInput& declared = signature.inputs[i].type;
    if (!Fits(*given[i], declared)) {
      refuse(CallCause::kArgumentType,
             absl::StrCat("the input ", signature.inputs[i].name, " is ", given[i]->ToString()));
    } else if (!declared.shape) {
      declared.shape = given[i]->shape;
    } else if (given[i]->shape) {
      std::ranges::transform(*declared.shape, *given[i]->shape, declared.shape->begin(), std::ranges::max);
    }
  }
  return absl::OkStatus();
}

/// The calls that the requests reach, then the rest of the file's.
absl::StatusOr<std::vector<SelectedCall>> Follow(const CallFile& file, const std::vector<Request>& requests,
                                                 bool all_calls) {
  std::vector<SelectedCall> calls;
  std::set<const char*> reached;  // A node is known by where its name is stored.
  for (const Request& request : requests) {
    const ServingSignature& signature = request.model.signature;
    std::vector<FoundModuleCall> followed = FollowSignature(*request.model.meta_graph, signature);
    if (followed.empty() && request.has_inputs) {
      return absl::InvalidArgumentError(
          absl::StrCat("the signature ", signature.name, " runs no call module; choose another with --signature"));
    }
    for (FoundModuleCall& found : followed) {
      reached.insert(found.node.data());
      found.call.sizes_are_fixed &= request.has_inputs && request.errors.empty();
      calls.push_back(
          {std::string(found.node), found.function, std::move(found.call), true, signature.name, request.errors});
    }
    if (calls.size() > kMaxCalls) {
      return absl::InvalidArgumentError(absl::StrCat("the signatures make more than ", kMaxCalls,
                                                     " calls, which is the limit; choose one with --signature"));
    }
  }
  for (const FoundModuleCall& found : file.calls) {
    if (!reached.contains(found.node.data()))
      calls.push_back({std::string(found.node), found.function, found.call, all_calls});
  }
  return calls;
}

std::set<std::string> SignatureNames(const CallFile& file) {
  std::set<std::string> names;
  for (const ModelSignature& one : file.signatures) names.insert(one.signature.name);
  return names;
}

/// Whether inputs that do not fit the signature are meant for a call inside the model. `calls` have the shapes that
/// follow from the signature's own.
bool DescribeACall(const std::vector<CallInput>& inputs, const std::vector<SelectedCall>& calls, CallCause misfit) {
  if (misfit == CallCause::kArgumentCount) return BestLikeness(calls, inputs) != Likeness::kNone;
  return std::ranges::any_of(calls, [&](const SelectedCall& one) {
    return one.decides && std::ranges::equal(*one.call.inputs, inputs, Fits);
  });
}

absl::StatusOr<Selection> SelectBySignature(const CallFile& file, const UserInputs& inputs,
                                            const CheckArguments& arguments) {
  std::vector<Request> requests;
  for (const ModelSignature& one : file.signatures) {
    if (!arguments.signature || one.signature.name == *arguments.signature) requests.push_back({one});
  }
  absl::StatusOr<std::vector<SelectedCall>> calls = Follow(file, requests, arguments.all_calls);
  if (!calls.ok()) return calls.status();
  if (!calls->front().signature) {
    if (arguments.signature || !inputs.named.empty())
      return absl::InvalidArgumentError("the signature runs no call module");
    return SelectEveryCall(file, inputs.in_order, arguments.all_calls);
  }
  if (inputs.empty()) return Selection{*std::move(calls)};

  const auto name_of = [](const Request& request) { return request.model.signature.name; };
  const std::string name =
      std::ranges::count(requests, kDefaultSignature, name_of) > 0 ? kDefaultSignature : name_of(requests[0]);
  const bool is_guess = name != kDefaultSignature && std::ranges::count(requests, name, name_of) < std::ssize(requests);
  std::optional<CallCause> misfit;
  for (Request& request : requests) {
    if (is_guess || name_of(request) != name) continue;
    if (absl::Status status = Bind(inputs, request); !status.ok()) return status;
    if (!request.errors.empty()) misfit = request.errors[0].cause;
  }
  if ((misfit || is_guess) && !arguments.signature && inputs.named.empty() &&
      DescribeACall(inputs.in_order, *calls, misfit.value_or(CallCause::kArgumentCount))) {
    GiveToCalls(inputs.in_order, *calls);
    return Selection{*std::move(calls), true};
  }
  if (is_guess)
    return absl::InvalidArgumentError("--input: say with --signature which of these it describes: " +
                                      absl::StrJoin(SignatureNames(file), ", "));
  calls = Follow(file, requests, arguments.all_calls);
  if (!calls.ok()) return calls.status();
  return Selection{*std::move(calls)};
}

}  // namespace

absl::StatusOr<Selection> SelectCalls(const CallFile& file, const CheckArguments& arguments) {
  const absl::StatusOr<UserInputs> inputs = ParseInputs(arguments.inputs);
  if (!inputs.ok()) return inputs.status();
  if (const std::set<std::string> names = SignatureNames(file);
      arguments.signature && !names.contains(*arguments.signature)) {
    return absl::InvalidArgumentError(absl::StrCat("--signature: got \"", *arguments.signature, "\", and the file has ",
                                                   names.empty() ? "none" : absl::StrJoin(names, ", "),
                                                   DidYouMean(*arguments.signature, names)));
  }
  if (!file.signatures.empty()) return SelectBySignature(file, *inputs, arguments);
  if (!inputs->named.empty()) {
    return absl::InvalidArgumentError(
        "--input: only the signature of a SavedModel names its inputs, and the file has none; give them in order");
  }
  if (file.jax_export) return SelectFromExport(*file.jax_export, inputs->in_order, arguments.all_calls);
  return SelectEveryCall(file, inputs->in_order, arguments.all_calls);
}

}  // namespace xjit::tools
