// Follows the shapes of a signature's inputs through a graph and its functions, up to each XlaCallModule.
#pragma once

#include <xjit/call_module/call.h>
#include <xjit/interop/tensorflow/calls/functions.h>
#include <xjit/interop/tensorflow/calls/node.h>
#include <xjit/interop/tensorflow/calls/op_shapes.h>
#include <xjit/interop/tensorflow/messages.h>

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <utility>
#include <vector>

namespace xjit::detail::call_module {

template <class GraphDef>
class ShapeFlow {
 public:
  using Index = GraphIndex<GraphDef>;
  using Node = typename Index::Node;
  using Function = typename Index::Function;
  using Nodes = typename Index::Nodes;
  using Tensors = std::unordered_map<std::string_view, Shapes>;  ///< The outputs of each node or argument, by name.

  /// Runs `nodes`, which are of the graph itself. Those that `fed` names are not run, but give those shapes.
  ShapeFlow(const Index& index, const Nodes& nodes, Tensors fed) : index_(index) {
    Run(nodes, fed, 0);
    // A branch may be guarded by a size, and a loop may change one, so no shape is taken into them.
    for (const Function* function : index_.Reached({}, called_without_shapes_)) {
      for (const Node& node : function->node_def()) {
        if (std::string_view(node.op()) == kCallModuleOp) Note(node, {});
      }
    }
  }

  /// The distinct shapes with which the node is called. None if it is never reached.
  const std::set<Shapes>& InputsOf(const Node& call) { return calls_[&call]; }

 private:
  static constexpr int kMaxDepth = 64;
  static constexpr std::size_t kMaxReusedResults = 1 << 18;  // A short node can call a function with many.
  static constexpr std::size_t kMaxShapeSets = 16;  // For one function. It keeps the work linear in the graph's size.

  /// "x" and 1, of "x:1" in a graph and of "x:output:1" in a function.
  static std::pair<std::string_view, std::size_t> Split(std::string_view tensor) {
    return {tensor.substr(0, tensor.find(':')), tf::ParsePort(tensor.substr(tensor.rfind(':') + 1)).value_or(0)};
  }

  static PartialShape ShapeOf(const Tensors& tensors, std::string_view tensor) {
    const auto [name, port] = Split(tensor);
    const auto found = tensors.find(name);
    return found != tensors.end() && port < found->second.size() ? found->second[port] : std::nullopt;
  }

  /// Runs each node after its inputs. An edge that closes a cycle carries no shape.
  void Run(const Nodes& nodes, Tensors& tensors, int depth) {
    std::unordered_map<std::string_view, const Node*> waiting;
    for (const Node* node : nodes) {
      if (!tensors.contains(node->name())) waiting.emplace(node->name(), node);
    }
    std::vector<std::pair<const Node*, int>> path;  // With the next input to look at.
    const auto enter = [&](std::string_view name) {
      if (auto entry = waiting.extract(name)) path.emplace_back(entry.mapped(), 0);
    };
    for (const Node* root : nodes) {
      for (enter(root->name()); !path.empty();) {
        const Node& node = *path.back().first;
        if (path.back().second < node.input_size()) {
          enter(Split(node.input(path.back().second++)).first);
          continue;
        }
        path.pop_back();
        Shapes inputs;
        for (const std::string_view input : node.input()) {
          if (!input.starts_with('^')) inputs.push_back(ShapeOf(tensors, input));
        }
        tensors[node.name()] = RunNode(node, inputs, depth);
      }
    }
  }

  Shapes RunNode(const Node& node, const Shapes& inputs, int depth) {
    Shapes outputs;
    if (const Function* callee = index_.Callee(node)) {
      outputs = Call(*callee, inputs, depth + 1);
    } else {
      index_.ForEachFunctionAttribute(node,
                                      [&](const Function* function) { called_without_shapes_.push_back(function); });
      outputs =
          std::string_view(node.op()) == kCallModuleOp ? ResultShapes(Note(node, inputs)) : OutputShapes(node, inputs);
    }
    // What TensorFlow inferred when it saved the graph. With several outputs, a port's place in it is not known here.
    const auto& saved = tf::AttrOrEmpty(node, "_output_shapes").list().shape();
    const bool may_be_handle = node.op() == "VarHandleOp" || node.op() == "Identity";  // Saved as a scalar.
    if (saved.size() == 1 && outputs.size() <= 1 && !may_be_handle) {
      outputs.resize(1);
      FillUnknownSizes(outputs[0], BoundedShapeOf(saved[0]));
    }
    return outputs;
  }

  Shapes Call(const Function& function, const Shapes& inputs, int depth) {
    std::map<Shapes, Shapes>& known = results_[&function];
    if (const auto found = known.find(inputs); found != known.end()) {
      reused_results_ += found->second.size();
      return reused_results_ <= kMaxReusedResults ? found->second : Shapes();
    }
    if (depth > kMaxDepth || known.size() == kMaxShapeSets) {
      called_without_shapes_.push_back(&function);
      return {};
    }
    Shapes& outputs = known[inputs];  // Still empty for a call that leads back here.
    Tensors tensors;
    for (std::size_t i = 0; const auto& argument : function.signature().input_arg()) {
      if (i < inputs.size()) tensors[argument.name()] = {inputs[i++]};
    }
    Nodes nodes;
    for (const Node& node : function.node_def()) nodes.push_back(&node);
    Run(nodes, tensors, depth);
    for (const auto& result : function.signature().output_arg()) {
      const auto source = function.ret().find(result.name());
      outputs.push_back(source == function.ret().end() ? std::nullopt : ShapeOf(tensors, source->second));
    }
    return outputs;
  }

  ModuleCall Note(const Node& node, Shapes inputs) {
    ModuleCall call = CallOf(node);
    inputs.resize(call.inputs->size());
    for (std::size_t i = 0; i < inputs.size(); ++i) (*call.inputs)[i].shape = inputs[i];
    calls_[&node].insert(std::move(inputs));
    return call;
  }

  const Index& index_;
  std::unordered_map<const Function*, std::map<Shapes, Shapes>> results_;  // By the shapes of the inputs.
  std::size_t reused_results_ = 0;
  std::vector<const Function*> called_without_shapes_;
  std::unordered_map<const Node*, std::set<Shapes>> calls_;
};

}  // namespace xjit::detail::call_module
