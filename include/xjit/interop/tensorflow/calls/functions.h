// The functions of a GraphDef's library, and which of them a set of nodes can lead to.
#pragma once

#include <xjit/interop/tensorflow/messages.h>

#include <string_view>
#include <type_traits>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

namespace xjit::detail::call_module {

template <class GraphDef>
class GraphIndex {
 public:
  using Node = std::remove_cvref_t<decltype(std::declval<const GraphDef&>().node(0))>;
  using Function = std::remove_cvref_t<decltype(std::declval<const GraphDef&>().library().function(0))>;
  using Nodes = std::vector<const Node*>;

  explicit GraphIndex(const GraphDef& graph) {
    for (const Node& node : graph.node()) nodes_.emplace(node.name(), &node);
    for (const Function& function : graph.library().function())
      functions_.emplace(function.signature().name(), &function);
  }

  /// The node of the graph itself that makes `tensor`, or null.
  const Node* Producer(std::string_view tensor) const {
    const auto found = nodes_.find(tf::NodePart(tensor));
    return found == nodes_.end() ? nullptr : found->second;
  }

  const Function* FunctionNamed(std::string_view name) const {
    const auto found = functions_.find(name);
    return found == functions_.end() ? nullptr : found->second;
  }

  /// The function that `node` calls once with its own inputs, or null.
  const Function* Callee(const Node& node) const {
    const bool is_call = node.op() == "PartitionedCall" || node.op() == "StatefulPartitionedCall";
    return FunctionNamed(is_call ? std::string_view(tf::AttrOrEmpty(node, "f").func().name())
                                 : std::string_view(node.op()));
  }

  /// The nodes of the graph itself that `tensors` depend on, by data or control.
  Nodes Needed(std::vector<std::string_view> tensors) const {
    Nodes needed;
    std::unordered_set<const Node*> seen;
    while (!tensors.empty()) {
      const Node* node = Producer(tensors.back());
      tensors.pop_back();
      if (node == nullptr || !seen.insert(node).second) continue;
      needed.push_back(node);
      tensors.insert(tensors.end(), node->input().begin(), node->input().end());
    }
    return needed;
  }

  /// The functions that `roots` or `pending` name as an op or in an attribute, those that these name, and so on.
  std::unordered_set<const Function*> Reached(Nodes pending, const std::vector<const Function*>& roots = {}) const {
    std::unordered_set<const Function*> reached;
    const auto reach = [&](const Function* function) {
      if (function == nullptr || !reached.insert(function).second) return;
      for (const Node& node : function->node_def()) pending.push_back(&node);
    };
    for (const Function* root : roots) reach(root);
    while (!pending.empty()) {
      const Node& node = *pending.back();
      pending.pop_back();
      reach(FunctionNamed(node.op()));
      ForEachFunctionAttribute(node, reach);
    }
    return reached;
  }

  template <class Visit>
  void ForEachFunctionAttribute(const Node& node, Visit visit) const {
    for (const auto& entry : node.attr()) {
      if (entry.second.has_func()) visit(FunctionNamed(entry.second.func().name()));
      for (const auto& function : entry.second.list().func()) visit(FunctionNamed(function.name()));
    }
  }

 private:
  std::unordered_map<std::string_view, const Node*> nodes_;
  std::unordered_map<std::string_view, const Function*> functions_;
};

/// The functions that only the library's gradients lead to.
template <class GraphDef>
auto GradientFunctions(const GraphDef& graph) {
  using Index = GraphIndex<GraphDef>;
  const Index index(graph);
  std::vector<const typename Index::Function*> roots;
  for (const auto& gradient : graph.library().gradient())
    roots.push_back(index.FunctionNamed(gradient.gradient_func()));
  if constexpr (requires { graph.library().registered_gradients(); }) {  // From TensorFlow 2.6 on.
    for (const auto& gradient : graph.library().registered_gradients())
      roots.push_back(index.FunctionNamed(gradient.gradient_func()));
  }
  auto gradients = index.Reached({}, roots);
  if (gradients.empty()) return gradients;

  typename Index::Nodes nodes;
  for (const auto& node : graph.node()) nodes.push_back(&node);
  roots.clear();
  for (const auto& function : graph.library().function()) {
    if (!gradients.contains(&function)) roots.push_back(&function);
  }
  for (const auto* used : index.Reached(std::move(nodes), roots)) gradients.erase(used);
  return gradients;
}

}  // namespace xjit::detail::call_module
