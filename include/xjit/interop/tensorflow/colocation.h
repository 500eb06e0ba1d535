// Colocation groups: nodes that `_class` attributes and resource edges tie to one device.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <xjit/core/detail/algorithm.h>
#include <xjit/graph/detail/disjoint_sets.h>
#include <xjit/graph/device_name.h>
#include <xjit/interop/tensorflow/graph.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace xjit::detail::tf {

inline constexpr std::string_view kColocationPrefix = "loc:@";

class Colocation {
 public:
  /// One string of a `_class` attribute. `target` is kNoNode if it names no node.
  struct Entry {
    NodeId node;
    NodeId target;
    std::string_view text;
  };

  struct Group {
    NodeId id;
    /// What the members' requests merge to. Nothing if they conflict, or one is malformed or outside the graph.
    std::optional<DeviceName> device = DeviceName{};
  };

  Colocation() = default;

  template <class GraphDef>
  static std::vector<Entry> EntriesOf(const IndexedGraph<GraphDef>& graph) {
    std::vector<Entry> entries;
    for (NodeId node = 0; node < graph.size(); ++node) {
      if (!graph.Has(node, kColocated)) continue;
      for (const std::string_view text : tf::FindAttr(*graph.def(node), "_class")->list().s()) {
        const bool named = text.starts_with(kColocationPrefix);
        entries.push_back(
            {node, named ? graph.Find(graph.scope(node), text.substr(kColocationPrefix.size())) : kNoNode, text});
      }
    }
    return entries;
  }

  template <class GraphDef>
  explicit Colocation(const IndexedGraph<GraphDef>& graph) : entries_(EntriesOf(graph)) {
    if (entries_.empty() || !AnyConstraint(graph)) return;
    DisjointSets sets(graph.size());
    absl::flat_hash_map<std::string_view, NodeId> first_to_name;  // Of each target that is not in the graph.
    for (const Entry& entry : entries_) {
      sets.Join(entry.node,
                entry.target != kNoNode ? entry.target : first_to_name.emplace(entry.text, entry.node).first->second);
    }
    JoinAlongHandles(graph, sets);
    root_.resize(graph.size());
    for (NodeId node = 0; node < graph.size(); ++node) {
      root_[node] = sets.Root(node);
      if (graph.Has(node, kPlaced)) {
        Constrain(node, ParseDeviceName(graph.def(node)->device()));
      }
    }
    for (const auto& outside : first_to_name) Constrain(outside.second, std::nullopt);
  }

  /// By node.
  const std::vector<Entry>& entries() const { return entries_; }

  /// Null if the graph has no colocation, or nothing in the node's group asks for a device.
  const Group* ConstraintOn(NodeId node) const {
    const auto found = groups_.empty() ? groups_.end() : groups_.find(root_[node]);
    return found == groups_.end() ? nullptr : &found->second;
  }

 private:
  template <class GraphDef>
  bool AnyConstraint(const IndexedGraph<GraphDef>& graph) const {
    for (NodeId node = 0; node < graph.size(); ++node) {
      if (graph.Has(node, kPlaced)) return true;
    }
    return std::ranges::count(entries_, kNoNode, &Entry::target) > 0;
  }

  /// TensorFlow runs an op where the variable or other resource that it is handed lives.
  template <class GraphDef>
  static void JoinAlongHandles(const IndexedGraph<GraphDef>& graph, DisjointSets& sets) {
    for (NodeId node = 0; node < graph.size(); ++node) {
      const Op& op = graph.op(node);
      const auto inputs = graph.inputs(node);
      if (graph.def(node) == nullptr || inputs.empty()) continue;
      if (std::ranges::any_of(op.inputs, &Argument::handle)) {
        for (std::size_t i = 0; i < inputs.size(); ++i) {
          const Argument* argument = tf::ArgumentAt(op.inputs, *graph.def(node), i);
          if (argument != nullptr && argument->handle) sets.Join(node, inputs[i].node);
        }
      } else if (ForwardsHandles(op.name) && tf::TypeAttr(*graph.def(node), "T") == kResource) {
        sets.Join(node, inputs[0].node);
      }
    }
  }

  static bool ForwardsHandles(std::string_view op) { return op == "Identity" || op == "Switch" || op == "Enter"; }

  void Constrain(NodeId node, const std::optional<DeviceName>& request) {
    Group& group = groups_.try_emplace(root_[node], Group{root_[node]}).first->second;
    group.device = group.device && request ? group.device->Merge(*request) : std::nullopt;
  }

  std::vector<Entry> entries_;
  std::vector<NodeId> root_;
  absl::flat_hash_map<NodeId, Group> groups_;
};

template <class NodeDef>
void SetColocation(std::vector<std::string>& entries, NodeDef& def) {
  if (entries.empty()) {
    def.mutable_attr()->erase("_class");
    return;
  }
  detail::SortDistinct(entries);
  auto& list = *(*def.mutable_attr())["_class"].mutable_list();
  list.clear_s();
  for (const std::string& entry : entries) list.add_s(entry);
}

}  // namespace xjit::detail::tf
