// Finding the nodes that a user names.
#pragma once

#include <absl/status/statusor.h>
#include <xjit/core/status.h>
#include <xjit/interop/tensorflow/graph.h>
#include <xjit/interop/tensorflow/tensors.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace xjit::detail::tf {

/// Takes "node", "node:0", "^node" and "node@function". Returns kNoNode if there is none.
template <class GraphDef>
NodeId FindNamed(const IndexedGraph<GraphDef>& graph, std::string_view name) {
  const NodeId node = graph.Find(0, NodePart(name));
  const std::size_t at = name.find('@');
  if (node != kNoNode || at == std::string_view::npos) return node;
  const std::uint32_t function = graph.FindFunction(name.substr(at + 1));
  return function == 0 ? kNoNode : graph.Find(function, NodePart(name.substr(0, at)));
}

/// `DidYouMean`, for a name that `FindNamed` does not find.
template <class GraphDef>
std::string SuggestNode(const IndexedGraph<GraphDef>& graph, std::string_view name) {
  std::vector<std::string> names;
  for (const auto& scope : graph.scopes()) {
    for (NodeId node = scope.begin; node < scope.results; ++node) names.push_back(graph.name(node));
  }
  return xjit::DidYouMean(NodePart(name), names);
}

/// Refuses "node:port" if the node is known to lack that output. Requires: `FindNamed` finds `node` by `name`.
template <class GraphDef>
absl::Status CheckKeptPort(const IndexedGraph<GraphDef>& graph, NodeId node, std::string_view name) {
  const std::string_view rest = name.substr(name.starts_with('^') + graph.local_name(node).size());
  if (!rest.starts_with(':') || graph.def(node) == nullptr || !graph.op(node).known()) return absl::OkStatus();
  const std::optional<std::size_t> count = tf::OutputCount(graph, node);
  if (!count || *ParsePort(rest.substr(1, rest.find('@') - 1)) < *count) return absl::OkStatus();
  return detail::GraphFailure(GraphError::kUnknownName, "cannot keep '", name, "': ", detail::OpAndName(graph, node),
                              " has ", *count, *count == 1 ? " output" : " outputs");
}

/// The nodes outside functions that nothing reads or waits for.
template <class GraphDef>
std::vector<NodeId> UnreadNodes(const IndexedGraph<GraphDef>& graph) {
  std::vector<bool> read(graph.scopes()[0].end);
  for (NodeId node = 0; node < read.size(); ++node) {
    detail::ForEachPredecessor(graph, node, [&](NodeId input) { read[input] = true; });
  }
  std::vector<NodeId> unread;
  for (NodeId node = 0; node < read.size(); ++node) {
    if (!read[node]) unread.push_back(node);
  }
  return unread;
}

/// What the option `keep` stands for: the nodes that it names, or the unread ones if it is empty. Errors: kUnknownName.
template <class GraphDef>
absl::StatusOr<std::vector<NodeId>> NodesToKeep(const IndexedGraph<GraphDef>& graph,
                                                const std::vector<std::string>& keep) {
  if (keep.empty()) return tf::UnreadNodes(graph);
  std::vector<NodeId> nodes;
  for (const std::string& name : keep) {
    nodes.push_back(tf::FindNamed(graph, name));
    if (nodes.back() == kNoNode) {
      return detail::GraphFailure(GraphError::kUnknownName, "cannot keep '", name, "': no node has that name",
                                  tf::SuggestNode(graph, name));
    }
    if (absl::Status status = tf::CheckKeptPort(graph, nodes.back(), name); !status.ok()) return status;
  }
  return nodes;
}

}  // namespace xjit::detail::tf
