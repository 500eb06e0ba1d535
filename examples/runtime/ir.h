// The runtime's own tensors and graph, and the two adapters through which xjit reads them.
#pragma once

#include <xjit/cluster.h>
#include <xjit/launch.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

namespace example {

/// A row-major matrix of floats, or a column of ids.
struct Tensor {
  std::int64_t rows = 0, columns = 0;
  std::vector<float> values = std::vector<float>(rows * columns);
  std::vector<int> ids = {};
};

enum class Op {
  kInput,           // The request's ids.
  kVariable,        // A tensor that outlives the request.
  kZeros,           // One row of them.
  kEmbed,           // (table, ids): the mean of those rows.
  kMatMul,          // (a, b)
  kTanh,            // (x)
  kSubtractMedian,  // (x): the compiler cannot sort, so it lacks this op.
  kRowCount,        // (x)
  kInplaceAdd,      // (target, x): adds to the buffer of `target`, which nothing else reads, and returns that buffer.
  kAssignAdd,       // (variable, x): returns the sum, which is the variable's value once the cluster has run.
};

struct Node {
  std::string name;
  Op op;
  std::vector<xjit::Value> inputs = {};
  std::int64_t columns = 0;  ///< Of kZeros.
  std::optional<xjit::DeviceName> device = {};
  bool fetched = false;
};

/// Each node comes after its inputs.
using Graph = std::vector<Node>;
using Cluster = xjit::LaunchNode<xjit::DeviceName>;

/// Requires: `value` is one of the cluster's inputs.
inline int InputIndex(const Cluster& cluster, xjit::Value value) {
  return std::ranges::find(cluster.inputs, value) - cluster.inputs.begin();
}

}  // namespace example

template <>
struct xjit::GraphTraits<example::Graph> {
  static std::size_t NodeCount(const example::Graph& graph) { return graph.size(); }
  static const auto& Inputs(const example::Graph& graph, NodeId node) { return graph[node].inputs; }
  static const std::string& Name(const example::Graph& graph, NodeId node) { return graph[node].name; }
  static std::string_view Op(const example::Graph& graph, NodeId node) {
    constexpr std::array kNames = {"Input", "Variable",       "Zeros",    "Embed",      "MatMul",
                                   "Tanh",  "SubtractMedian", "RowCount", "InplaceAdd", "AssignAdd"};
    return kNames[static_cast<std::size_t>(graph[node].op)];
  }
  static auto Attributes(const example::Graph& graph, NodeId node) {
    return std::tuple(graph[node].columns, graph[node].device.value_or(DeviceName{}));
  }
};

template <>
struct xjit::TensorTraits<example::Tensor> {
  static DType Type(const example::Tensor& tensor) { return tensor.ids.empty() ? DType::kFloat32 : DType::kInt32; }
  static std::array<std::int64_t, 2> Dims(const example::Tensor& tensor) { return {tensor.rows, tensor.columns}; }
};
