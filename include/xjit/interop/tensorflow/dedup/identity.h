// When two nodes, or two functions, of a TensorFlow graph are the same but for their names.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/status/status.h>
#include <xjit/core/detail/algorithm.h>
#include <xjit/core/detail/text.h>
#include <xjit/graph/detail/order.h>
#include <xjit/interop/detail/einsum.h>
#include <xjit/interop/tensorflow/colocation.h>
#include <xjit/interop/tensorflow/dedup/attributes.h>
#include <xjit/interop/tensorflow/graph.h>

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace xjit::detail::tf {

/// Every `graph` must be the one given to the constructor.
template <class GraphDef>
class Identities {
 public:
  using Indexed = IndexedGraph<GraphDef>;

  explicit Identities(const Indexed& graph) : colocation_(graph), class_(graph.scopes().size()) {
    std::iota(class_.begin(), class_.end(), 0U);
    callable_as_ = class_;
  }

  /// Finds which of the pure `functions`, given callees first, compute the same. It numbers the values in their bodies,
  /// so the names, order and repetition of nodes make no difference. Errors: kCycle.
  absl::Status ClassifyFunctions(const Indexed& graph, std::vector<std::uint32_t> functions) {
    DropUniqueSignatures(graph, functions);
    if (functions.empty()) return absl::OkStatus();
    const absl::StatusOr<std::vector<NodeId>> order = detail::TopologicalOrder(graph);
    if (!order.ok()) return order.status();
    std::vector<std::vector<NodeId>> bodies(graph.scopes().size());
    for (const NodeId node : *order) {
      if (graph.scope(node) != 0) bodies[graph.scope(node)].push_back(node);
    }
    std::vector<std::string_view> gradients(graph.scopes().size());
    for (const auto& gradient : graph.graph_def().library().gradient()) {
      gradients[graph.FindFunction(gradient.function_name())] = gradient.gradient_func();
    }

    std::vector<NodeId> numbers(graph.size());
    absl::flat_hash_map<AttributeKey, std::uint32_t> values, classes, callables;
    for (const std::uint32_t f : functions) {
      for (const NodeId node : bodies[f]) {
        numbers[node] = values.emplace(ValueKey(graph, node, numbers), node).first->second;
      }
      AttributeKey key = FunctionKey(graph, f, numbers);
      key.Bytes(gradients[f]);
      class_[f] = classes.emplace(std::move(key), f).first->second;
      AttributeKey callable;
      callable.Number('i', class_[f]);
      for (const auto& result : graph.scopes()[f].function->signature().output_arg()) callable.Bytes(result.name());
      callable_as_[f] = callables.emplace(std::move(callable), f).first->second;
    }
    return absl::OkStatus();
  }

  const Colocation& colocation() const { return colocation_; }

  /// The node's op. Calls by name to equal functions have one, if readers would spell their outputs alike.
  std::string_view OpOf(const Indexed& graph, NodeId node) const {
    const Op& op = graph.op(node);
    return op.function == 0 ? op.name : graph.scopes()[callable_as_[op.function]].function->signature().name();
  }

  /// Merging two nodes joins their colocation groups. That is safe, however often it is repeated, if both groups
  /// already ask for the same device.
  void AppendPlacement(AttributeKey& key, const Indexed& graph, NodeId node) const {
    tf::AppendDevice(key, graph.def(node)->device());
    const Colocation::Group* group = colocation_.ConstraintOn(node);
    if (group == nullptr) return;
    if (group->device) return tf::AppendDevice(key, *group->device);
    key.Number('G', group->id);
  }

  /// With `exact`, two nodes have one key only if TensorFlow also takes their attributes for equal.
  AttributeKey AttributesOf(const Indexed& graph, NodeId node, bool exact = false) const {
    AttributeKey key;
    if (graph.def(node) == nullptr) {
      key.Number('P', node - graph.scopes()[graph.scope(node)].parameters);
      return key;
    }
    AppendPlacement(key, graph, node);
    const auto& def = *graph.def(node);
    const Op& op = graph.op(node);
    tf::AppendAttributes(key, def.attr(), op.defaults, ClassOf(graph),
                         [&](std::string_view name) { return !exact && Omits(op, name); });
    if (IsEinsum(op)) key.OwnedBytes(CanonicalEinsum(tf::StringAttr(def, "equation")));
    if (const auto* value = exact ? tf::FindAttr(def, "value") : nullptr) {  // Equal tensors, in one encoding.
      key.Number(value->tensor().tensor_content().empty() ? 'l' : 'p', value->ByteSizeLong());
    }
    detail::AppendUnknownFields(key, def);
    return key;
  }

  /// What parts two nodes of one op and scope whose attributes differ.
  std::string DescribeDifference(const Indexed& graph, NodeId a, NodeId b) const {
    if (graph.def(a) == nullptr || graph.def(b) == nullptr) return "they are different parameters or results";
    const auto differ = [&](auto append) {
      AttributeKey left, right;
      append(left, a);
      append(right, b);
      return left != right;
    };
    if (differ([&](AttributeKey& key, NodeId node) { tf::AppendDevice(key, graph.def(node)->device()); })) {
      return absl::StrCat("they ask for the devices '", graph.def(a)->device(), "' and '", graph.def(b)->device(), "'");
    }
    if (differ([&](AttributeKey& key, NodeId node) { AppendPlacement(key, graph, node); })) {
      return "their colocation groups ask for different devices";
    }
    std::vector<std::string_view> names;
    for (const NodeId node : {a, b}) {
      for (const auto& entry : graph.def(node)->attr()) names.emplace_back(entry.first);
    }
    std::ranges::sort(names);
    for (const std::string_view name : names) {
      const auto append = [&](AttributeKey& key, NodeId node) {
        const auto* value = tf::FindAttr(*graph.def(node), name);
        if (value != nullptr && IsEinsum(graph.op(node)) && name == "equation") {
          key.OwnedBytes(CanonicalEinsum(value->s()));
        }
        if (value == nullptr || Omits(graph.op(node), name)) return;
        key.UnlessDefault(name, graph.op(node).defaults.Of(name),
                          [&] { tf::AppendAttrValue(key, *value, ClassOf(graph)); });
      };
      if (differ(append)) return detail::Cat("their attribute ", name, " differs");
    }
    return "they differ in a field that is unknown here";
  }

 private:
  /// A function that alone has its types of arguments and results equals no other, so its body need not be read.
  static void DropUniqueSignatures(const Indexed& graph, std::vector<std::uint32_t>& functions) {
    const auto types_of = [&](std::uint32_t f) {
      const auto& signature = graph.scopes()[f].function->signature();
      AttributeKey key;
      for (const auto& argument : signature.input_arg()) key.Number('<', argument.type());
      for (const auto& result : signature.output_arg()) key.Number('>', result.type());
      return key;
    };
    absl::flat_hash_map<AttributeKey, std::uint32_t> count;
    for (const std::uint32_t f : functions) ++count.emplace(types_of(f), NodeId{0}).first->second;
    std::erase_if(functions, [&](std::uint32_t f) { return count.find(types_of(f))->second == 1; });
  }

  static bool IsEinsum(const Op& op) { return op.function == 0 && (op.name == "Einsum" || op.name == "XlaEinsum"); }

  /// Whether the attribute is compared in another way, or not at all. A constant's value gives its shape.
  static bool Omits(const Op& op, std::string_view name) {
    return IsBookkeeping(name) || (name == "_output_shapes" && op.name == "Const") ||
           (name == "equation" && IsEinsum(op));
  }

  auto ClassOf(const Indexed& graph) const {
    return [this, &graph](std::string_view name) { return class_[graph.FindFunction(name)]; };
  }

  template <class Attributes>
  void Append(AttributeKey& key, const Indexed& graph, const Attributes& attributes) const {
    tf::AppendAttributes(key, attributes, {}, ClassOf(graph), IsBookkeeping);
  }

  static void AppendSet(AttributeKey& key, std::vector<NodeId> members) {
    detail::SortDistinct(members);
    for (const NodeId member : members) key.Number('^', member);
  }

  AttributeKey ValueKey(const Indexed& graph, NodeId node, const std::vector<NodeId>& numbers) const {
    AttributeKey key = AttributesOf(graph, node);
    key.Tag(';');
    key.Bytes(OpOf(graph, node));
    for (const Value input : graph.inputs(node)) {
      key.Number('<', numbers[input.node]);
      key.Number('.', input.port);
    }
    std::vector<NodeId> controls;
    for (const NodeId input : graph.control_inputs(node)) controls.push_back(numbers[input]);
    AppendSet(key, std::move(controls));
    return key;
  }

  AttributeKey FunctionKey(const Indexed& graph, std::uint32_t f, const std::vector<NodeId>& numbers) const {
    const auto& scope = graph.scopes()[f];
    const auto& function = *scope.function;
    auto signature = function.signature();
    signature.clear_name();
    signature.clear_control_output();
    for (auto& argument : *signature.mutable_input_arg()) argument.clear_name();
    for (auto& argument : *signature.mutable_output_arg()) argument.clear_name();
    AttributeKey key;
    key.OwnedBytes(signature.SerializeAsString());
    Append(key, graph, function.attr());
    for (std::uint32_t i = 0; i < scope.results - scope.parameters; ++i) {
      key.Tag(';');
      if (const auto own = function.arg_attr().find(i); own != function.arg_attr().end()) {
        Append(key, graph, own->second.attr());
      }
    }
    for (NodeId result = scope.results; result < scope.end; ++result) key.Number('>', numbers[result]);
    std::vector<NodeId> controls;
    for (const auto& entry : function.control_ret()) controls.push_back(numbers[graph.Find(f, entry.second)]);
    AppendSet(key, std::move(controls));
    detail::AppendUnknownFields(key, function);
    return key;
  }

  Colocation colocation_;
  std::vector<std::uint32_t> class_;        // By scope: the first function that computes the same.
  std::vector<std::uint32_t> callable_as_;  // By scope: the first that also names its results the same.
};

}  // namespace xjit::detail::tf
