// Which nodes read a buffer that may be written. In a program order, two such reads can see different contents.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <xjit/graph/dedup/writes.h>
#include <xjit/graph/dedup_rules.h>
#include <xjit/graph/detail/regions.h>

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace xjit::detail {

/// `WrittenValues` follows each write back to where its buffer was made. This search goes forward from there, to every
/// other view of that buffer, and follows each edge once.
template <Graph G, class Rules>
class MutableReadFinder {
 public:
  MutableReadFinder(const G& graph, const Rules& rules, const Regions& regions)
      : graph_(graph), rules_(rules), regions_(regions), count_(GraphTraits<G>::NodeCount(graph)) {}

  /// For each node, one that may write a buffer that it reads, or kNoNode. Empty in a graph without writers.
  std::vector<NodeId> Find(const WrittenValues& written) && {
    written.ForEach([&](Value value, NodeId writer) { Reach(value, writer); });
    if (pending_.empty()) return {};
    IndexUses();
    writers_.assign(count_, kNoNode);
    while (!pending_.empty()) {
      const auto [value, writer] = pending_.back();
      pending_.pop_back();
      Follow(value, writer);
    }
    return std::move(writers_);
  }

 private:
  static constexpr std::uint32_t kEveryPort = -1;
  static constexpr std::size_t kFlow = -1;

  /// Input number `input` of `to.node`, or a flow to `to`.
  struct Use {
    Value to;
    std::size_t input;
  };

  void IndexUses() {
    const auto add = [&](Value value, Use use) {
      std::vector<Use>& uses = uses_[value];
      if (uses.empty()) used_ports_[value.node].push_back(value.port);
      uses.push_back(use);
    };
    for (NodeId node = 0; node < count_; ++node) {
      std::size_t index = 0;
      for (const Value input : GraphTraits<G>::Inputs(graph_, node)) add(input, {{node}, index++});
    }
    for (const Flow& flow : rules_.flows) add(flow.from, {flow.to, kFlow});
  }

  void Reach(Value value, NodeId writer) {
    if (reached_.insert(value).second) pending_.emplace_back(value, writer);
  }

  void Follow(Value value, NodeId writer) {
    if (!loads_reached_ && detail::Loads(rules_, value.node)) ReachLoads(writer);
    CrossBorder(regions_.OwnerOf(value.node), writer);
    if (value.port == kEveryPort) {
      for (const std::uint32_t port : used_ports_[value.node]) Reach({value.node, port}, writer);
      return;
    }
    for (const Use& use : uses_[value]) {
      if (use.input == kFlow) {
        Reach(use.to, writer);
        continue;
      }
      const NodeId reader = use.to.node;
      if (writers_[reader] == kNoNode) writers_[reader] = writer;
      const Alias alias = rules_.aliases(reader, use.input);
      if (alias.possible()) Reach({reader, alias.only_port().value_or(kEveryPort)}, writer);
      if (!loads_reached_ && detail::AskOrImpure(rules_, rules_.stores, reader, use.input)) ReachLoads(writer);
      CrossBorder(reader, writer);
      // An effect inside a region may be how the region returns the value.
      if (!rules_.pure(reader)) CrossBorder(regions_.OwnerOf(reader), writer);
    }
  }

  void ReachLoads(NodeId writer) {
    loads_reached_ = true;
    for (NodeId node = 0; node < count_; ++node) {
      if (detail::Loads(rules_, node)) Reach({node, kEveryPort}, writer);
    }
  }

  /// A buffer at the border of `owner`'s regions may become any of their arguments, or any of its results.
  void CrossBorder(NodeId owner, NodeId writer) {
    if (owner == kNoNode || regions_.HeldBy(owner).empty() || !crossed_.insert(owner).second) return;
    Reach({owner, kEveryPort}, writer);
    for (const NodeId held : regions_.HeldBy(owner)) {
      if (RegionBorders::IsArgument(graph_, rules_, regions_, held)) Reach({held, kEveryPort}, writer);
    }
  }

  const G& graph_;
  const Rules& rules_;
  const Regions& regions_;
  std::size_t count_;
  absl::flat_hash_map<Value, std::vector<Use>> uses_;
  absl::flat_hash_map<NodeId, std::vector<std::uint32_t>> used_ports_;
  absl::flat_hash_set<Value> reached_;
  std::vector<std::pair<Value, NodeId>> pending_;
  absl::flat_hash_set<NodeId> crossed_;
  bool loads_reached_ = false;
  std::vector<NodeId> writers_;
};

}  // namespace xjit::detail
