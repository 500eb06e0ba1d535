// A graph that is ready to serve. All is decided in the constructor; any number of threads may then call Run.
#pragma once

#include <xjit/launch.h>

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "backend.h"
#include "interpreter.h"
#include "passes.h"
#include "support/check.h"

namespace example {

class Session {
 public:
  Session(const Graph& graph, const Tensors& variables, xjit::CacheOptions options)
      : graph_(Dedup(graph)), plan_(Encapsulate(graph_)), cache_(backend_, std::move(options)) {
    for (const Node& node : graph_) {
      if (node.op == Op::kVariable) variables_.try_emplace(node.name, Place(node.device).name, variables.at(node.name));
    }
    for (const Cluster& cluster : plan_.launches()) {
      launchers_.emplace_back(cache_, Configure(graph_, cluster), xjit::CompileMode::kLazy);
    }
  }

  /// The fetched values, and those that pass between launches.
  Tensors Run(const Tensor& input) {
    Tensors values;
    for (const xjit::NodeId id : plan_.order()) {
      const Node& node = graph_[id];
      if (const Cluster* cluster = plan_.LaunchOf(id)) {
        if (id == cluster->body.front()) Launch(*cluster, input, values);
      } else if (!node.inputs.empty()) {
        const auto operand = [&](xjit::Value value) -> const Tensor& { return values.at(graph_[value.node].name); };
        values[node.name] = Compute(node, operand(node.inputs.front()), operand(node.inputs.back()));
      }
    }
    return values;
  }

  std::shared_ptr<const Tensor> Read(const std::string& variable) const { return variables_.at(variable).Read(); }
  xjit::CacheStats stats() const { return cache_.stats(); }

 private:
  void Launch(const Cluster& cluster, const Tensor& input, Tensors& values) {
    std::vector<xjit::Input<Tensor>> inputs;
    for (const xjit::Value value : cluster.inputs) {
      const Node& node = graph_[value.node];
      if (node.op == Op::kVariable) {
        inputs.emplace_back(&variables_.at(node.name));
      } else {
        inputs.emplace_back(node.op == Op::kInput ? input : values.at(node.name));
      }
    }
    xjit::Launcher<Backend>& launcher = launchers_[&cluster - plan_.launches().data()];
    std::vector<Tensor> results;
    if (Check(launcher.Launch(inputs, results)).declined) {
      Check(launcher.RunUncompiled(
          inputs, [&](xjit::Call<Tensor>& call) { return InterpretCluster(graph_, cluster, call, results); }));
    }
    for (std::size_t i = 0; i < results.size(); ++i) {
      values[graph_[cluster.results[i].node].name] = std::move(results[i]);
    }
  }

  const Graph graph_;
  const xjit::EncapsulationPlan<> plan_;
  Backend backend_{graph_, plan_.launches()};
  xjit::CompileCache<Backend> cache_;
  std::map<std::string, xjit::Variable<Tensor>> variables_;
  std::vector<xjit::Launcher<Backend>> launchers_;
};

}  // namespace example
