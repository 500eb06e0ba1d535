// Applying a dedup plan to a GraphDef.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_cat.h>
#include <xjit/interop/detail/protobuf.h>
#include <xjit/interop/model_dedup.h>
#include <xjit/interop/tensorflow/colocation.h>
#include <xjit/interop/tensorflow/graph.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace xjit::detail::tf {

/// The name under which each node's outputs are found once a plan is applied. Borrows the graph and the plan.
template <class GraphDef>
class NewNames {
 public:
  NewNames(const IndexedGraph<GraphDef>& graph, const DedupPlan& plan)
      : graph_(graph), plan_(plan), fates_(graph.size()) {
    for (NodeId node = 0; node < fates_.size(); ++node) {
      if (plan.removed(node)) fates_[node] = Fate::kRemoved;
    }
  }

  /// Gives a survivor outside functions a name that the graph did not have, unless it has one already. Two nodes never
  /// get the same, since each new name is the old one with a suffix that starts with a slash.
  void Rename(NodeId node) {
    if (std::exchange(fates_[node], Fate::kRenamed) == Fate::kRenamed) return;
    const std::string stem = absl::StrCat(graph_.def(node)->name(), "/merged");
    std::string name = stem;
    for (std::size_t i = 1; graph_.Find(0, name) != kNoNode; ++i) name = absl::StrCat(stem, "_", i);
    names_.emplace(node, std::move(name));
  }

  bool Changes(NodeId node) const { return fates_[node] != Fate::kSame; }

  std::string_view Of(NodeId node) const {
    const NodeId survivor = plan_.survivor(node);
    return fates_[survivor] == Fate::kRenamed ? names_.find(survivor)->second : graph_.local_name(survivor);
  }

  const absl::flat_hash_map<NodeId, std::string>& renamed() const { return names_; }

 private:
  enum class Fate : std::uint8_t { kSame, kRemoved, kRenamed };

  const IndexedGraph<GraphDef>& graph_;
  const DedupPlan& plan_;
  std::vector<Fate> fates_;  // By node.
  absl::flat_hash_map<NodeId, std::string> names_;
};

template <class GraphDef>
bool InputsChange(const IndexedGraph<GraphDef>& graph, const NewNames<GraphDef>& names, NodeId node) {
  return std::ranges::any_of(graph.inputs(node), [&](Value input) { return names.Changes(input.node); }) ||
         std::ranges::any_of(graph.control_inputs(node), [&](NodeId input) { return names.Changes(input); });
}

/// Changes only the node's name in each input, and drops control inputs that have become repeats.
template <class GraphDef, class NodeDef>
void RepointInputs(const IndexedGraph<GraphDef>& graph, const DedupPlan& plan, const NewNames<GraphDef>& names,
                   NodeId node, NodeDef& def) {
  const Value* data = graph.inputs(node).data();
  const NodeId* control = graph.control_inputs(node).data();
  absl::flat_hash_set<NodeId> awaited;
  detail::EraseElements(*def.mutable_input(), [&](int i) {
    std::string& text = *def.mutable_input(i);
    const bool is_control = text.starts_with('^');
    const NodeId from = is_control ? *control++ : data++->node;
    if (names.Changes(from)) text.replace(is_control ? 1 : 0, graph.local_name(from).size(), names.Of(from));
    return is_control && !awaited.insert(plan.survivor(from)).second;
  });
}

/// The new `_class` of each survivor whose own changes: it takes over the entries of the nodes that it absorbed, and
/// each entry follows its target.
template <class GraphDef>
absl::flat_hash_map<NodeId, std::vector<std::string>> NewColocation(const Colocation& colocation, const DedupPlan& plan,
                                                                    const NewNames<GraphDef>& names) {
  absl::flat_hash_map<NodeId, std::vector<std::string>> lists;
  for (const Colocation::Entry& entry : colocation.entries()) {
    if (plan.removed(entry.node) || (entry.target != kNoNode && names.Changes(entry.target))) {
      lists.try_emplace(plan.survivor(entry.node));
    }
  }
  for (const Colocation::Entry& entry : colocation.entries()) {
    const auto list = lists.find(plan.survivor(entry.node));
    if (list == lists.end()) continue;
    if (entry.target == kNoNode) {
      list->second.emplace_back(entry.text);
    } else if (plan.survivor(entry.target) != list->first) {
      list->second.emplace_back(kColocationPrefix).append(names.Of(entry.target));
    }
  }
  return lists;
}

/// `graph` indexes `graph_def`, and is of no use afterwards.
template <class GraphDef>
void Rewrite(const IndexedGraph<GraphDef>& graph, const Colocation& colocation, const DedupPlan& plan,
             const NewNames<GraphDef>& names, GraphDef& graph_def) {
  const auto body_of = [&](std::size_t scope) -> auto& {
    return scope == 0 ? *graph_def.mutable_node()
                      : *graph_def.mutable_library()->mutable_function(scope - 1)->mutable_node_def();
  };
  for (auto& [node, entries] : tf::NewColocation(colocation, plan, names)) {
    tf::SetColocation(entries, body_of(graph.scope(node))[node - graph.scopes()[graph.scope(node)].begin]);
  }
  for (std::size_t scope = 0; scope < graph.scopes().size(); ++scope) {
    const NodeId begin = graph.scopes()[scope].begin;
    auto& body = body_of(scope);
    for (NodeId node = begin; node < graph.scopes()[scope].parameters; ++node) {
      if (!plan.removed(node) && tf::InputsChange(graph, names, node)) {
        tf::RepointInputs(graph, plan, names, node, body[node - begin]);
      }
    }
    if (scope == 0) {
      for (const auto& [node, name] : names.renamed()) body[node].set_name(name);
    }
    detail::EraseElements(body, [&](int i) { return plan.removed(begin + i); });
  }
}

}  // namespace xjit::detail::tf
