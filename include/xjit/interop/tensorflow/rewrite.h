// Applying a dedup plan to a GraphDef.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <xjit/interop/model_dedup.h>
#include <xjit/interop/tensorflow/colocation.h>
#include <xjit/interop/tensorflow/graph.h>

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace xjit::detail::tf {

template <class GraphDef>
bool ReadsRemoved(const IndexedGraph<GraphDef>& graph, const DedupPlan& plan, NodeId node) {
  return std::ranges::any_of(graph.inputs(node), [&](Value input) { return plan.removed(input.node); }) ||
         std::ranges::any_of(graph.control_inputs(node), [&](NodeId input) { return plan.removed(input); });
}

/// Changes only the node's name in each input, and drops control inputs that have become repeats.
template <class GraphDef, class NodeDef>
void RepointInputs(const IndexedGraph<GraphDef>& graph, const DedupPlan& plan, NodeId node, NodeDef& def) {
  const Value* data = graph.inputs(node).data();
  const NodeId* control = graph.control_inputs(node).data();
  absl::flat_hash_set<NodeId> awaited;
  detail::EraseElements(*def.mutable_input(), [&](int i) {
    std::string& text = *def.mutable_input(i);
    const bool is_control = text.starts_with('^');
    const NodeId from = is_control ? *control++ : data++->node;
    if (plan.removed(from)) {
      text.replace(is_control ? 1 : 0, graph.local_name(from).size(), graph.local_name(plan.survivor(from)));
    }
    return is_control && !awaited.insert(plan.survivor(from)).second;
  });
}

/// The new `_class` of each survivor whose own changes: it takes over the entries of the nodes that it absorbed, and
/// entries that named a removed node name its survivor.
template <class GraphDef>
absl::flat_hash_map<NodeId, std::vector<std::string>> NewColocation(const IndexedGraph<GraphDef>& graph,
                                                                    const Colocation& colocation,
                                                                    const DedupPlan& plan) {
  absl::flat_hash_map<NodeId, std::vector<std::string>> lists;
  for (const Colocation::Entry& entry : colocation.entries()) {
    if (plan.removed(entry.node) || (entry.target != kNoNode && plan.removed(entry.target))) {
      lists.try_emplace(plan.survivor(entry.node));
    }
  }
  for (const Colocation::Entry& entry : colocation.entries()) {
    const auto list = lists.find(plan.survivor(entry.node));
    if (list == lists.end()) continue;
    if (entry.target == kNoNode) {
      list->second.emplace_back(entry.text);
    } else if (plan.survivor(entry.target) != list->first) {
      list->second.emplace_back(kColocationPrefix).append(graph.local_name(plan.survivor(entry.target)));
    }
  }
  return lists;
}

/// `graph` indexes `graph_def`, and is of no use afterwards.
template <class GraphDef>
void Rewrite(const IndexedGraph<GraphDef>& graph, const Colocation& colocation, const DedupPlan& plan,
             GraphDef& graph_def) {
  const auto body_of = [&](std::size_t scope) -> auto& {
    return scope == 0 ? *graph_def.mutable_node()
                      : *graph_def.mutable_library()->mutable_function(scope - 1)->mutable_node_def();
  };
  for (auto& [node, entries] : tf::NewColocation(graph, colocation, plan)) {
    tf::SetColocation(entries, body_of(graph.scope(node))[node - graph.scopes()[graph.scope(node)].begin]);
  }
  for (std::size_t scope = 0; scope < graph.scopes().size(); ++scope) {
    const NodeId begin = graph.scopes()[scope].begin;
    auto& body = body_of(scope);
    for (NodeId node = begin; node < graph.scopes()[scope].parameters; ++node) {
      if (!plan.removed(node) && tf::ReadsRemoved(graph, plan, node)) {
        tf::RepointInputs(graph, plan, node, body[node - begin]);
      }
    }
    detail::EraseElements(body, [&](int i) { return plan.removed(begin + i); });
  }
}

}  // namespace xjit::detail::tf
