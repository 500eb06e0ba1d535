// Applying an encapsulation plan to a GraphDef.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <xjit/interop/detail/protobuf.h>
#include <xjit/interop/tensorflow/encapsulate/adapter.h>
#include <xjit/interop/tensorflow/encapsulate/launch_specs.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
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
        markers_(graph.size()),
        dropped_(graph.size()) {}

  void Write() && {
    FindMarkersToDrop();
    for (const Launch& launch : plan_.launches()) {
      AddLaunchNode(launch);
      AddFunction(launch);
    }
    for (NodeId node = 0; node < graph_.size(); ++node) {
      if (graph_.IsSealed(node)) continue;
      if (plan_.LaunchOf(node) == nullptr) {
        UpdateOutsider(node);
      } else if (graph_.kept(node)) {
        AddStandIn(node);
      }
    }
    for (std::uint32_t scope = 1; scope < index_.scopes().size(); ++scope) UpdateControlOutputs(scope);
    MoveColocation();
    PlaceColocationTargets();

    // The index borrows from the nodes, so they move last.
    for (NodeId node = 0; node < graph_.size(); ++node) {
      if (markers_[node]) def(node).set_op("Identity");
    }
    for (const Launch& launch : plan_.launches()) {
      auto& body = function(index_.scopes().size() + Number(launch));
      for (const NodeId member : launch.body) body.add_node_def()->Swap(&def(member));
    }
    for (std::uint32_t scope = 0; scope < index_.scopes().size(); ++scope) {
      const auto& where = index_.scopes()[scope];
      detail::EraseElements(nodes(scope),
                            [&](NodeId i) { return i < where.parameters - where.begin && IsGone(where.begin + i); });
    }
  }

 private:
  using Launch = LaunchNode<DeviceName>;
  using NodeDef = typename IndexedGraph<GraphDef>::NodeDef;
  using Type = decltype(std::declval<NodeDef>().attr().begin()->second.type());

  auto& function(std::size_t scope) const { return *graph_def_.mutable_library()->mutable_function(scope - 1); }
  auto& nodes(std::uint32_t scope) const {
    return scope == 0 ? *graph_def_.mutable_node() : *function(scope).mutable_node_def();
  }
  /// Requires: it is no parameter or result.
  NodeDef& def(NodeId node) const {
    return nodes(index_.scope(node))[node - index_.scopes()[index_.scope(node)].begin];
  }
  bool IsGone(NodeId node) const { return dropped_[node] || plan_.LaunchOf(node) != nullptr; }
  /// Whether the inputs that name it need another spelling. In a function that includes the name of the op's output.
  bool IsRenamed(NodeId node) const { return IsGone(node) || (markers_[node] && index_.scope(node) != 0); }
  std::size_t Number(const Launch& launch) const { return &launch - plan_.launches().data(); }
  const LaunchSpec& spec(const Launch& launch) const { return specs_[Number(launch)]; }

  /// A marker goes if it does nothing but pass a result on. The others become Identity nodes.
  void FindMarkersToDrop() {
    for (NodeId node = 0; node < graph_.size(); ++node) {
      markers_[node] = index_.op(node).name == kMarkerOp && !graph_.IsSealed(node);
      dropped_[node] = markers_[node] && !graph_.kept(node) && index_.inputs(node).size() == 1 &&
                       plan_.LaunchOf(index_.inputs(node)[0].node) != nullptr && index_.control_inputs(node).empty();
    }
    for (const auto& [node, target] : graph_.colocated()) dropped_[node] = dropped_[target] = false;
  }

  /// What takes the place of a node, and of a tensor.
  std::string_view NewName(NodeId node) const {
    const Launch* launch = plan_.LaunchOf(dropped_[node] ? index_.inputs(node)[0].node : node);
    return launch != nullptr ? graph_.LocalName(*launch) : index_.local_name(node);
  }
  /// Requires: it is outside functions, or IsRenamed.
  std::string NewName(Value value) const {
    if (dropped_[value.node]) value = index_.inputs(value.node)[0];
    const std::optional<std::size_t> result = plan_.ResultIndex(value);
    if (index_.scope(value.node) == 0) return NameInGraph(NewName(value.node), result.value_or(value.port));
    return detail::Cat(NewName(value.node), result ? ":results:" : ":output:", result.value_or(0));
  }

  /// How a function's nodes spell their inputs, which for an unknown op's outputs nothing else tells.
  using Spellings = absl::flat_hash_map<Value, std::string>;
  Spellings SpellingsIn(absl::Span<const NodeId> readers) const {
    Spellings spellings;
    if (index_.scope(readers.front()) == 0) return spellings;
    for (const NodeId reader : readers) {
      const Value* input = index_.inputs(reader).data();
      for (const std::string& text : def(reader).input()) {
        if (text.starts_with('^')) continue;
        if (!IsRenamed(input->node)) spellings.try_emplace(*input, text);
        ++input;
      }
    }
    return spellings;
  }

  void SetInputs(absl::Span<const Value> data, absl::Span<const NodeId> control, const Spellings& unchanged,
                 NodeDef& node) const {
    node.clear_input();
    for (const Value input : data) {
      const auto spelled = unchanged.find(input);
      node.add_input(spelled != unchanged.end() ? spelled->second : NewName(input));
    }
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
    NodeDef& node = *launch_nodes_.emplace_back(nodes(index_.scope(launch.body.front())).Add());
    node.set_name(std::string(graph_.LocalName(launch)));
    node.set_op("XlaLaunch");
    node.set_device(spec(launch).device);
    SetInputs(launch.inputs, launch.control_inputs, SpellingsIn(launch.body), node);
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
    CopyOutputShapes(launch, node);
  }

  /// TensorFlow infers no shapes through a launch, but takes those that a SavedModel has recorded.
  void CopyOutputShapes(const Launch& launch, NodeDef& node) const {
    constexpr char kShapes[] = "_output_shapes";
    const auto recorded = [&](Value value) -> const auto& {
      return tf::AttrOrEmpty(def(value.node), kShapes).list().shape();
    };
    const auto has_shape = [&](Value value) { return std::cmp_less(value.port, recorded(value).size()); };
    if (launch.results.empty() || !std::ranges::all_of(launch.results, has_shape)) return;
    auto& shapes = *(*node.mutable_attr())[kShapes].mutable_list();
    for (const Value result : launch.results) *shapes.add_shape() = recorded(result)[result.port];
  }

  /// "arg3", made longer if a member has that name.
  std::string ArgumentName(const char* stem, std::size_t number, const Launch& launch) const {
    for (std::string name = absl::StrCat(stem, number);; name += '_') {
      const NodeId holder = index_.Find(index_.scope(launch.body.front()), name);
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
    detail::ForEachPredecessor(index_, node, [&](NodeId input) { stale |= IsRenamed(input); });
    if (!stale || dropped_[node]) return;
    if (index_.op(node).kind != OpKind::kResult) {
      return SetInputs(index_.inputs(node), index_.control_inputs(node), SpellingsIn({node}), def(node));
    }
    auto& returned = (*function(index_.scope(node)).mutable_ret())[std::string(index_.local_name(node))];
    const auto data = index_.inputs(node);
    returned = data.empty() ? detail::Cat("^", NewName(index_.control_inputs(node)[0])) : NewName(data[0]);
  }

  /// The effects that a function promises move to the launches. Python's loader wants no node named twice.
  void UpdateControlOutputs(std::uint32_t scope) {
    auto& promised = *function(scope).mutable_control_ret();
    absl::flat_hash_set<std::string_view> launches;
    auto& outputs = *function(scope).mutable_signature()->mutable_control_output();
    detail::EraseElements(outputs, [&](int i) {
      const auto entry = promised.find(outputs[i]);
      const NodeId node = entry == promised.end() ? kNoNode : index_.Find(scope, entry->second);
      if (node == kNoNode || !IsGone(node)) return false;
      entry->second = std::string(NewName(node));
      if (launches.insert(NewName(node)).second) return false;
      promised.erase(entry);
      return true;
    });
  }

  /// A node with the name and outputs of a kept member.
  void AddStandIn(NodeId member) {
    const std::size_t count = *tf::OutputCount(index_, member);
    NodeDef& node = *graph_def_.add_node();
    node.set_name(def(member).name());
    node.set_op(count == 0 ? "NoOp" : count == 1 ? "Identity" : "IdentityN");
    node.set_device(spec(*plan_.LaunchOf(member)).device);
    if (count == 0) SetInputs({}, {member}, {}, node);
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
      if (list == lists.end() || target == node ||
          (plan_.LaunchOf(node) != nullptr && plan_.LaunchOf(node) == plan_.LaunchOf(target)))
        continue;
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
      if (plan_.LaunchOf(node) != nullptr || seen[node] || index_.def(node) == nullptr) continue;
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
  std::vector<bool> markers_, dropped_;  // By node: a marker, and one that goes.
  std::vector<NodeDef*> launch_nodes_;
};

}  // namespace xjit::detail::tf
