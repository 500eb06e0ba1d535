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
      : graph_(Dedup(graph)), clusters_(Encapsulate(graph_)), cache_(backend_, std::move(options)) {
    for (const Node& node : graph_) {
      if (node.op == Op::kVariable) variables_.try_emplace(node.name, Place(node.device).name, variables.at(node.name));
    }
    for (const Cluster& cluster : clusters_) {
      launchers_.emplace_back(cache_, Configure(graph_, cluster), xjit::CompileMode::kLazy);
    }
  }

  /// The fetched values.
  Tensors Run(const Tensor& input) {
    Tensors values;
    for (std::size_t k = 0; k < clusters_.size(); ++k) {
      const Cluster& cluster = clusters_[k];
      std::vector<xjit::Input<Tensor>> inputs;
      for (const xjit::Value value : cluster.inputs) {
        const Node& node = graph_[value.node];
        if (node.op == Op::kVariable) {
          inputs.emplace_back(&variables_.at(node.name));
        } else {
          inputs.emplace_back(node.op == Op::kInput ? input : values.at(node.name));
        }
      }
      std::vector<Tensor> results;
      if (Check(launchers_[k].Launch(inputs, results)).declined) {
        Check(launchers_[k].RunUncompiled(
            inputs, [&](xjit::Call<Tensor>& call) { return InterpretCluster(graph_, cluster, call, results); }));
      }
      for (std::size_t i = 0; i < results.size(); ++i) {
        values[graph_[cluster.results[i].node].name] = std::move(results[i]);
      }
    }
    return values;
  }

  std::shared_ptr<const Tensor> Read(const std::string& variable) const { return variables_.at(variable).Read(); }
  xjit::CacheStats stats() const { return cache_.stats(); }

 private:
  const Graph graph_;
  const std::vector<Cluster> clusters_;
  Backend backend_{graph_, clusters_};
  xjit::CompileCache<Backend> cache_;
  std::map<std::string, xjit::Variable<Tensor>> variables_;
  std::vector<xjit::Launcher<Backend>> launchers_;
};

}  // namespace example
