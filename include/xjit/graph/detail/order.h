// Checking a graph's edges, and ordering its nodes.
#pragma once

#include <absl/status/statusor.h>
#include <absl/types/span.h>
#include <xjit/core/detail/text.h>
#include <xjit/graph/graph.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace xjit::detail {

/// Every node after its inputs, back edges aside. It stays as close as it can to `preferred`, which holds every node,
/// or is empty for the order of their numbers.
/// Errors: kDanglingInput, kTooLarge, or `refuse(cycle)`, where each node of `cycle` feeds the next and the last is the
/// first again.
template <Graph G, class Refuse>
absl::StatusOr<std::vector<NodeId>> TopologicalOrder(const G& graph, absl::Span<const NodeId> preferred,
                                                     Refuse refuse) {
  const std::size_t count = GraphTraits<G>::NodeCount(graph);
  if (count > kMaxNodes) {
    return detail::GraphFailure(GraphError::kTooLarge, "the graph has ", count, " nodes; the limit is ", kMaxNodes);
  }
  enum class State : std::uint8_t { kNew, kOnPath, kDone };
  struct Step {
    NodeId node;
    std::size_t waiting_before;  // The size of `waiting` before this node's inputs were added.
  };
  std::vector<State> state(count, State::kNew);
  std::vector<NodeId> order, waiting;
  std::vector<Step> path;  // Each step reads the next.
  order.reserve(count);

  const auto cycle_through = [&](NodeId node) {
    std::vector<NodeId> cycle = {node};
    for (; path.back().node != node; path.pop_back()) cycle.push_back(path.back().node);
    cycle.push_back(node);
    return refuse(cycle);
  };

  for (NodeId root = 0; root < count; ++root) {
    for (NodeId node = preferred.empty() ? root : preferred[root];; node = waiting.back(), waiting.pop_back()) {
      if (state[node] == State::kOnPath) return cycle_through(node);
      if (state[node] == State::kNew) {
        const std::size_t before = waiting.size();
        bool dangling = false;
        detail::ForEachPredecessor(graph, node, [&](NodeId input) {
          if (input >= count) {
            dangling = true;
          } else if (state[input] != State::kDone && !detail::IsBackEdge(graph, input, node)) {
            waiting.push_back(input);
          }
        });
        if (dangling) {
          return detail::GraphFailure(GraphError::kDanglingInput, detail::NodeName(graph, node),
                                      " has a dangling input: it is none of the graph's ", count, " nodes");
        }
        if (waiting.size() == before) {
          state[node] = State::kDone;
          order.push_back(node);
        } else {
          std::reverse(waiting.begin() + before, waiting.end());
          state[node] = State::kOnPath;
          path.push_back({node, before});
        }
      }
      for (; !path.empty() && path.back().waiting_before == waiting.size(); path.pop_back()) {
        state[path.back().node] = State::kDone;
        order.push_back(path.back().node);
      }
      if (waiting.empty()) break;
    }
  }
  return order;
}

/// Likewise, with kCycle for a cycle, which is shown.
template <Graph G>
absl::StatusOr<std::vector<NodeId>> TopologicalOrder(const G& graph, absl::Span<const NodeId> preferred = {}) {
  return detail::TopologicalOrder(graph, preferred, [&](const std::vector<NodeId>& cycle) {
    const auto name = [&](std::size_t i) { return detail::NodeName(graph, cycle[i]); };
    return detail::GraphFailure(GraphError::kCycle,
                                "the graph has a cycle: ", detail::Abridged(cycle.size(), " -> ", name));
  });
}

}  // namespace xjit::detail
