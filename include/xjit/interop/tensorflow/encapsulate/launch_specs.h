// What an XlaLaunch node needs beyond the plan: types, a function's name, and the spelling of its device.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/status/statusor.h>
#include <absl/strings/ascii.h>
#include <xjit/interop/tensorflow/encapsulate/adapter.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace xjit::detail::tf {

struct LaunchSpec {
  std::string function;
  std::string device;
  std::vector<int> input_types;
};

inline bool IsNodeName(std::string_view name) {
  const auto starts = [](char c) { return absl::ascii_isalnum(c) || c == '.'; };
  return !name.empty() && starts(name[0]) &&
         std::ranges::all_of(name, [&](char c) { return starts(c) || c == '_' || c == '/' || c == '-'; });
}

/// Finds everything that could go wrong in writing the launches, so that writing them cannot fail.
template <class GraphDef>
class LaunchSpecs {
 public:
  using Launch = LaunchNode<DeviceName>;

  static absl::StatusOr<std::vector<LaunchSpec>> Of(ClusteredGraph<GraphDef>& graph, const EncapsulationPlan<>& plan) {
    LaunchSpecs maker(graph, plan);
    std::vector<LaunchSpec> specs;
    specs.reserve(plan.launches().size());
    for (const Launch& launch : plan.launches()) {
      LaunchSpec& spec = specs.emplace_back(LaunchSpec{maker.FunctionName(launch), maker.Spelling(launch), {}});
      absl::Status status = maker.CheckName(launch);
      if (status.ok()) status = maker.CheckOps(launch);
      if (status.ok()) status = maker.CheckVariables(launch);
      if (status.ok()) status = maker.FindTypes(launch, spec.input_types);
      if (status.ok()) status = maker.CheckKernels(launch);
      if (status.ok()) status = maker.CheckBoundary(launch, spec.input_types);
      if (!status.ok()) return status;
    }
    return specs;
  }

 private:
  LaunchSpecs(ClusteredGraph<GraphDef>& graph, const EncapsulationPlan<>& plan)
      : graph_(graph), index_(graph.index()), plan_(plan) {}

  /// "step_body", or "step_body_2" if that is taken.
  std::string FunctionName(const Launch& launch) {
    std::string stem = detail::Cat(graph_.LocalName(launch), "_body");
    std::ranges::replace_if(stem, [](char c) { return !absl::ascii_isalnum(c); }, '_');
    int& uses = stems_[stem];
    std::string name;
    do name = ++uses == 1 ? stem : absl::StrCat(stem, "_", uses);
    while (index_.FindFunction(name) != 0);
    return name;
  }

  /// That of the members, if some ask for this very device; of several spellings, the first in the alphabet.
  std::string Spelling(const Launch& launch) const {
    if (!launch.device) return "";
    std::string_view best;
    for (const NodeId member : launch.body) {
      const std::string_view own = index_.def(member)->device();
      if ((best.empty() || own < best) && graph_.DeviceOf(member) == launch.device) best = own;
    }
    return best.empty() ? PlacementTraits<DeviceName>::ToString(*launch.device) : std::string(best);
  }

  absl::Status CheckName(const Launch& launch) const {
    const auto refuse = [&](const char* why) {
      return detail::ClusterFailure(ClusterError::kUnsupported, launch.name,
                                    "cannot give its name to a launch node: ", why);
    };
    const std::uint32_t scope = index_.scope(launch.body.front());
    if (!IsNodeName(graph_.LocalName(launch)) || index_.scope(launch.body.back()) != scope)
      return refuse("want a letter, digit or '.', and then also any of '_/-'");
    const NodeId holder = index_.Find(scope, graph_.LocalName(launch));
    const bool taken = holder != kNoNode && (plan_.LaunchOf(holder) == nullptr || graph_.kept(holder));
    return taken ? refuse("a node that stays in the graph has it") : absl::OkStatus();
  }

  absl::Status CheckOps(const Launch& launch) const {
    for (const NodeId member : launch.body) {
      const Op& op = index_.op(member);
      if (op.known() && std::ranges::none_of(op.inputs, &Argument::reference)) continue;
      return detail::ClusterFailure(ClusterError::kUnsupported, launch.name, "holds ",
                                    detail::OpAndName(index_, member),
                                    op.known() ? ", but XLA takes only resource variables, not references"
                                               : ", whose op is neither TensorFlow's nor a function of the library");
    }
    return absl::OkStatus();
  }

  absl::Status CheckKernels(const Launch& launch) const {
    for (const NodeId member : launch.body) {
      const NodeId lacking = graph_.xla().Uncompilable(index_, member, launch.device);
      if (lacking == kNoNode) continue;
      return detail::ClusterFailure(ClusterError::kUnsupported, launch.name, "holds ",
                                    detail::OpAndName(index_, member),
                                    lacking == member ? "" : ", which calls " + detail::OpAndName(index_, lacking),
                                    ", but ", graph_.xla().DescribeLack(index_, lacking));
    }
    return absl::OkStatus();
  }

  absl::Status CheckBoundary(const Launch& launch, const std::vector<int>& input_types) const {
    const auto check = [&](const char* verb, Value value, int type) {
      const NodeId variable = graph_.VariableOf(value);
      const bool array = variable != kNoNode && IsArrayOrStack(index_.op(variable));
      if (!array && graph_.xla().CrossesBoundary(type)) return absl::OkStatus();
      return detail::ClusterFailure(
          ClusterError::kUnsupported, launch.name, verb, detail::OpAndName(index_, value.node), ", but no ",
          array ? "tensor array or stack" : DataTypeName(type), " can enter or leave a launch");
    };
    absl::Status status;
    for (std::size_t i = 0; status.ok() && i < launch.inputs.size(); ++i) {
      status = check("reads ", launch.inputs[i], input_types[i]);
    }
    for (const Value result : launch.results) {
      if (status.ok()) status = check("gives the result of ", result, tf::OutputType(index_, result));
    }
    return status;
  }

  /// On the launch's device two such handles would be one variable, whose writes XLA would not show to its reads.
  absl::Status CheckVariables(const Launch& launch) const {
    absl::flat_hash_map<SharedName, NodeId> variables;
    for (const Value input : launch.inputs) {
      const NodeId variable = graph_.VariableOf(input);
      const std::optional<SharedName> name = variable == kNoNode ? std::nullopt : tf::SharedNameOf(index_, variable);
      const NodeId first = name ? variables.try_emplace(*name, variable).first->second : variable;
      if (first == variable) continue;
      return detail::ClusterFailure(ClusterError::kUnsupported, launch.name, "uses ", index_.name(first), " and ",
                                    index_.name(variable), ", which have one shared_name; give them one device too");
    }
    return absl::OkStatus();
  }

  absl::Status FindTypes(const Launch& launch, std::vector<int>& input_types) const {
    const auto untyped = [&](Value value) {
      return detail::GraphFailure(GraphError::kMalformed, "cannot tell the type of output ", value.port, " of ",
                                  detail::OpAndName(index_, value.node),
                                  ": it has no such output, or lacks an attribute");
    };
    for (const InputKind kind : launch.input_kinds) input_types.push_back(kind == InputKind::kResource ? kResource : 0);
    for (const NodeId member : launch.body) {
      if (index_.Has(member, kIrregular)) {
        return detail::ClusterFailure(ClusterError::kUnsupported, launch.name, "holds ",
                                      detail::OpAndName(index_, member), ", which takes or gives a list as one input");
      }
      for (std::size_t i = 0; i < index_.inputs(member).size(); ++i) {
        const int type = tf::InputType(index_, member, i);
        if (type == 0) return untyped(index_.inputs(member)[i]);
        if (const auto input = plan_.InputIndex(member, i)) input_types[*input] = type;
      }
    }
    for (const Value result : launch.results) {
      if (tf::OutputType(index_, result) == 0) return untyped(result);
    }
    return absl::OkStatus();
  }

  ClusteredGraph<GraphDef>& graph_;
  const IndexedGraph<GraphDef>& index_;
  const EncapsulationPlan<>& plan_;
  absl::flat_hash_map<std::string, int> stems_;
};

}  // namespace xjit::detail::tf
