// Applying an encapsulation plan to a GraphDef.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <xjit/interop/detail/protobuf.h>
#include <xjit/interop/tensorflow/encapsulate/adapter.h>
#include <xjit/interop/tensorflow/encapsulate/launch_specs.h>

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace xjit::detail::tf {

template <class GraphDef>
class LaunchWriter {
 public:
  /// `graph` indexes `graph_def`, and is of no use after writing.
  LaunchWriter(const ClusteredGraph<GraphDef>& graph, const EncapsulationPlan<>& plan,
               const std::vector<LaunchSpec>& specs, GraphDef& graph_def)
      : graph_(graph),
        index_(graph.index()),
        plan_(plan),
        specs_(specs),
        graph_def_(graph_def),
        dropped_(graph.size()) {}

  void Write() && {
    FindMarkersToDrop();
    const int first_function = graph_def_.library().function_size();
    for (const Launch& launch : plan_.launches()) {
      AddLaunchNode(launch);
      AddFunction(launch);
    }
    for (NodeId node = 0; node < graph_.size(); ++node) {
      if (plan_.LaunchOf(node) == nullptr) {
        UpdateOutsider(node);
      } else if (graph_.kept(node)) {
        AddStandIn(node);
      }
    }
    MoveColocation();
    PlaceColocationTargets();

    // The index borrows from the nodes, so they move last.
    for (NodeId node = 0; node < graph_.size(); ++node) {
      if (def(node).op() == kMarkerOp) def(node).set_op("Identity");
    }
    for (const Launch& launch : plan_.launches()) {
      auto& function = *graph_def_.mutable_library()->mutable_function(first_function + Number(launch));
      for (const NodeId member : launch.body) function.add_node_def()->Swap(&def(member));
    }
    detail::EraseElements(*graph_def_.mutable_node(), [&](NodeId node) {
      return node < dropped_.size() && (dropped_[node] || plan_.LaunchOf(node) != nullptr);
    });
  }

 private:
  using Launch = LaunchNode<DeviceName>;
  using NodeDef = typename IndexedGraph<GraphDef>::NodeDef;
  using Type = decltype(std::declval<NodeDef>().attr().begin()->second.type());

  NodeDef& def(NodeId node) const { return *graph_def_.mutable_node(node); }
  std::size_t Number(const Launch& launch) const { return &launch - plan_.launches().data(); }
  const LaunchSpec& spec(const Launch& launch) const { return specs_[Number(launch)]; }

  /// A marker goes if it does nothing but pass a result on. The others become Identity nodes.
  void FindMarkersToDrop() {
    for (NodeId node = 0; node < graph_.size(); ++node) {
      dropped_[node] = index_.op(node).name == kMarkerOp && !graph_.kept(node) && index_.inputs(node).size() == 1 &&
                       plan_.LaunchOf(index_.inputs(node)[0].node) != nullptr && index_.control_inputs(node).empty();
    }
    for (const auto& [node, target] : graph_.colocated()) dropped_[node] = dropped_[target] = false;
  }

  /// What takes the place of a node, and of a tensor.
  std::string_view NewName(NodeId node) const {
    const Launch* launch = plan_.LaunchOf(dropped_[node] ? index_.inputs(node)[0].node : node);
    return launch != nullptr ? launch->name : index_.local_name(node);
  }
  std::string NewName(Value value) const {
    if (dropped_[value.node]) value = index_.inputs(value.node)[0];
    return NameInGraph(NewName(value.node), plan_.ResultIndex(value).value_or(value.port));
  }

  void SetInputs(absl::Span<const Value> data, absl::Span<const NodeId> control, NodeDef& node) const {
    node.clear_input();
    for (const Value input : data) node.add_input(NewName(input));
    absl::flat_hash_set<std::string_view> awaited;
    for (const NodeId input : control) {
      if (awaited.insert(NewName(input)).second) node.add_input(std::string("^").append(NewName(input)));
    }
  }

  void EraseClusterAttrs(NodeId node) const {
    if (!index_.Has(node, kClustered)) return;
    for (const std::string_view key : kClusterAttrs) def(node).mutable_attr()->erase(std::string(key));
  }

  void AddLaunchNode(const Launch& launch) {
    NodeDef& node = *launch_nodes_.emplace_back(graph_def_.add_node());
    node.set_name(launch.name);
    node.set_op("XlaLaunch");
    node.set_device(spec(launch).device);
    SetInputs(launch.inputs, launch.control_inputs, node);
    auto& attr = *node.mutable_attr();
    auto* constants = attr["Tconstants"].mutable_list();
    auto* arguments = attr["Targs"].mutable_list();
    auto* results = attr["Tresults"].mutable_list();
    for (std::size_t i = 0; i < launch.inputs.size(); ++i) {
      const auto type = static_cast<Type>(spec(launch).input_types[i]);
      if (launch.input_kinds[i] == InputKind::kConstant) constants->add_type(type);
      if (launch.input_kinds[i] == InputKind::kArgument) arguments->add_type(type);
    }
    for (const Value result : launch.results) results->add_type(static_cast<Type>(tf::OutputType(index_, result)));
    const std::size_t resources = launch.inputs.size() - constants->type_size() - arguments->type_size();
    attr["Nresources"].set_i(resources);
    attr["function"].mutable_func()->set_name(spec(launch).function);
  }

  /// "arg3", made longer if a member has that name.
  std::string ArgumentName(const char* stem, std::size_t number, const Launch& launch) const {
    for (std::string name = absl::StrCat(stem, number);; name += '_') {
      const NodeId holder = index_.Find(0, name);
      if (holder == kNoNode || plan_.LaunchOf(holder) != &launch) return name;
    }
  }

  /// Also spells the members' inputs as a body does.
  void AddFunction(const Launch& launch) {
    auto& function = *graph_def_.mutable_library()->add_function();
    auto& signature = *function.mutable_signature();
    signature.set_name(spec(launch).function);
    for (std::size_t i = 0; i < launch.inputs.size(); ++i) {
      auto& parameter = *signature.add_input_arg();
      parameter.set_name(ArgumentName("arg", i, launch));
      parameter.set_type(static_cast<Type>(spec(launch).input_types[i]));
    }
    for (std::size_t i = 0; i < launch.results.size(); ++i) {
      auto& result = *signature.add_output_arg();
      result.set_name(ArgumentName("result", i, launch));
      result.set_type(static_cast<Type>(tf::OutputType(index_, launch.results[i])));
      (*function.mutable_ret())[result.name()] = tf::NameInFunction(index_, launch.results[i]);
    }
    for (const NodeId member : launch.body) {
      NodeDef& node = def(member);
      node.clear_input();
      for (const Value input : index_.inputs(member)) {
        const auto parameter = plan_.InputIndex(member, node.input_size());
        node.add_input(parameter ? std::string(signature.input_arg(*parameter).name())
                                 : tf::NameInFunction(index_, input));
      }
      for (const NodeId input : index_.control_inputs(member)) {
        if (plan_.LaunchOf(input) == &launch) node.add_input(absl::StrCat("^", def(input).name()));
      }
      node.clear_device();
      EraseClusterAttrs(member);
      if (index_.Has(member, kColocated)) node.mutable_attr()->erase("_class");
      if (!HasEffect(member)) continue;
      signature.set_is_stateful(true);
      signature.add_control_output(node.name());  // Or TensorFlow may prune it when it inlines the function.
      (*function.mutable_control_ret())[node.name()] = node.name();
    }
  }

  bool HasEffect(NodeId node) const {
    const Op& op = index_.op(node);
    return op.function != 0 ? index_.scopes()[op.function].function->signature().is_stateful()
                            : (op.flags & (kStateful | kOpaque)) != 0;
  }

  void UpdateOutsider(NodeId node) {
    EraseClusterAttrs(node);
    bool stale = false;
    detail::ForEachPredecessor(index_, node, [&](NodeId input) { stale |= dropped_[input] || plan_.LaunchOf(input); });
    if (stale && !dropped_[node]) SetInputs(index_.inputs(node), index_.control_inputs(node), def(node));
  }

  /// A node with the name and outputs of a kept member.
  void AddStandIn(NodeId member) {
    const std::size_t count = *tf::OutputCount(index_, member);
    NodeDef& node = *graph_def_.add_node();
    node.set_name(def(member).name());
    node.set_op(count == 0 ? "NoOp" : count == 1 ? "Identity" : "IdentityN");
    node.set_device(spec(*plan_.LaunchOf(member)).device);
    if (count == 0) SetInputs({}, {member}, node);
    for (Value output = {member, 0}; output.port < count; ++output.port) {
      node.add_input(NewName(output));
      auto& types = (*node.mutable_attr())["T"];
      const auto type = static_cast<Type>(tf::OutputType(index_, output));
      count == 1 ? types.set_type(type) : types.mutable_list()->add_type(type);
    }
  }

  void MoveColocation() {
    const auto holder = [&](NodeId node) {
      return plan_.LaunchOf(node) != nullptr ? launch_nodes_[Number(*plan_.LaunchOf(node))] : &def(node);
    };
    absl::flat_hash_map<NodeDef*, std::vector<std::string>> lists;
    for (const auto& [node, target] : graph_.colocated()) {
      if (plan_.LaunchOf(node) != plan_.LaunchOf(target)) lists.try_emplace(holder(node));
    }
    for (const auto& [node, target] : graph_.colocated()) {
      const auto list = lists.find(holder(node));
      if (list == lists.end() || holder(target) == holder(node)) continue;
      list->second.emplace_back(kColocationPrefix).append(NewName(target));
    }
    for (auto& [node, entries] : lists) tf::SetColocation(entries, *node);
  }

  /// Python's importer discards the device of a node that has a `_class`, and takes that of the nodes that it names.
  /// So those that a launch names, and those that they name in turn, get its device unless they already refine it.
  void PlaceColocationTargets() {
    const auto& pairs = graph_.colocated();
    std::vector<std::pair<NodeId, const Launch*>> waiting;
    for (const auto& [node, target] : pairs) {
      const Launch* launch = plan_.LaunchOf(node);
      if (launch != nullptr && launch->device) waiting.emplace_back(target, launch);
    }
    std::vector<bool> seen(graph_.size());
    while (!waiting.empty()) {
      const auto [node, launch] = waiting.back();
      waiting.pop_back();
      if (plan_.LaunchOf(node) != nullptr || seen[node]) continue;
      seen[node] = true;
      // Parsed again, because the index's table of devices borrows the strings that are being changed.
      if (!ParseDeviceName(def(node).device())->Refines(*launch->device)) def(node).set_device(spec(*launch).device);
      for (const auto& pair : std::ranges::equal_range(pairs, node, {}, &std::pair<NodeId, NodeId>::first)) {
        waiting.emplace_back(pair.second, launch);
      }
    }
  }

  const ClusteredGraph<GraphDef>& graph_;
  const IndexedGraph<GraphDef>& index_;
  const EncapsulationPlan<>& plan_;
  const std::vector<LaunchSpec>& specs_;
  GraphDef& graph_def_;
  std::vector<bool> dropped_;  // By node: a marker that goes.
  std::vector<NodeDef*> launch_nodes_;
};

}  // namespace xjit::detail::tf
