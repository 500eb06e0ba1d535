// What each op means, in plain loops. It checks the compiled graph, and runs what the compiler lacks or declines.
#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <string>
#include <vector>

#include "ir.h"

namespace example {

using Tensors = std::map<std::string, Tensor>;  ///< By the name of a node.

inline Tensor Compute(const Node& node, const Tensor& a, const Tensor& b) {
  const auto each = [](std::int64_t rows, std::int64_t columns, auto element) {
    Tensor out{rows, columns};
    for (std::int64_t i = 0; i < rows * columns; ++i) out.values[i] = element(i / columns, i % columns);
    return out;
  };
  const auto sum = [](std::int64_t count, auto term) {
    float total = 0;
    for (std::int64_t k = 0; k < count; ++k) total += term(k);
    return total;
  };
  const auto at = [](const Tensor& x, std::int64_t i, std::int64_t j) { return x.values.at(i * x.columns + j); };
  switch (node.op) {
    case Op::kEmbed:
      return each(1, a.columns,
                  [&](auto, auto j) { return sum(b.rows, [&](auto k) { return at(a, b.ids[k], j); }) / b.rows; });
    case Op::kMatMul:
      return each(a.rows, b.columns,
                  [&](auto i, auto j) { return sum(a.columns, [&](auto k) { return at(a, i, k) * at(b, k, j); }); });
    case Op::kTanh:
      return each(a.rows, a.columns, [&](auto i, auto j) { return std::tanh(at(a, i, j)); });
    case Op::kSubtractMedian: {
      std::vector<float> sorted = a.values;
      std::ranges::sort(sorted);
      return each(a.rows, a.columns, [&](auto i, auto j) { return at(a, i, j) - sorted[sorted.size() / 2]; });
    }
    case Op::kRowCount:
      return {1, 1, {static_cast<float>(a.rows)}};
    case Op::kInplaceAdd:
    case Op::kAssignAdd:
      return each(a.rows, a.columns, [&](auto i, auto j) { return at(a, i, j) + at(b, i, j); });
    default:
      return {1, node.columns};
  }
}

/// Runs the graph as it was written, on one thread.
inline Tensors Interpret(const Graph& graph, Tensor input, Tensors& variables) {
  std::vector<Tensor> own(graph.size());
  std::vector<Tensor*> buffers;
  for (const Node& node : graph) {
    Tensor* out = &own[buffers.size()];
    if (node.op == Op::kInput) {
      out = &input;
    } else if (node.op == Op::kVariable) {
      out = &variables.at(node.name);
    } else {
      Tensor* a = node.inputs.empty() ? out : buffers[node.inputs.front().node];
      Tensor* b = node.inputs.empty() ? out : buffers[node.inputs.back().node];
      if (node.op == Op::kInplaceAdd || node.op == Op::kAssignAdd) out = a;
      *out = Compute(node, *a, *b);
    }
    buffers.push_back(out);
  }
  Tensors fetched;
  for (std::size_t node = 0; node < graph.size(); ++node) {
    if (graph[node].fetched) fetched[graph[node].name] = *buffers[node];
  }
  return fetched;
}

/// Runs one cluster on the inputs of a call.
inline absl::Status InterpretCluster(const Graph& graph, const Cluster& cluster, xjit::Call<Tensor>& call,
                                     std::vector<Tensor>& results) {
  std::vector<Tensor> own(graph.size());
  std::vector<const Tensor*> buffers(graph.size());
  for (int i = 0; i < call.size(); ++i) buffers[cluster.inputs[i].node] = call.input(i);
  for (const xjit::NodeId id : cluster.body) {
    const Node& node = graph[id];
    Tensor* out = &own[id];
    const Tensor* a = node.inputs.empty() ? out : buffers[node.inputs.front().node];
    const Tensor* b = node.inputs.empty() ? out : buffers[node.inputs.back().node];
    if (node.op == Op::kInplaceAdd) out = &own[a - own.data()];
    *out = Compute(node, *a, *b);
    buffers[id] = out;
    if (node.op == Op::kAssignAdd) call.Update(InputIndex(cluster, node.inputs[0]), *out);
  }
  for (const xjit::Value result : cluster.results) results.push_back(*buffers[result.node]);
  return absl::OkStatus();
}

}  // namespace example
