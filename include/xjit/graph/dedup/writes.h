// Alias analysis: which values may be written in place, and how.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/container/inlined_vector.h>
#include <xjit/core/detail/text.h>
#include <xjit/graph/dedup_rules.h>
#include <xjit/graph/detail/regions.h>
#include <xjit/graph/graph.h>

#include <cstddef>
#include <string>
#include <vector>

namespace xjit::detail {

/// The values whose buffer reaches a writer. One breadth-first search runs backward from all writers at once, so each
/// edge is followed once and each explanation is a shortest one. All stored buffers count as one place, because two
/// handles can name the same resource.
class WrittenValues {
 public:
  template <Graph G, class Rules>
  static WrittenValues Find(const G& graph, const Rules& rules, const Regions& regions) {
    const std::size_t count = GraphTraits<G>::NodeCount(graph);
    WrittenValues written;
    ForEachInputWhere(graph, rules, rules.writes, [&](NodeId writer, Value input) {
      if (written.writers_.empty()) {
        written.writers_.resize(count);
        written.first_step_.resize(count, kNoStep);
      }
      written.writers_[writer] = true;
      written.Reach({input, writer, kNoStep});
    });
    if (!written.steps_.empty()) written.Spread(graph, rules, regions);
    return written;
  }

  /// Whether any output of `node` may be written.
  bool Contains(NodeId node) const { return !first_step_.empty() && first_step_[node] != kNoStep; }
  bool IsWriter(NodeId node) const { return !writers_.empty() && writers_[node]; }

  /// Calls `visit(value, writer)` for each value that may be written.
  template <class Visit>
  void ForEach(Visit visit) const {
    for (const Step& step : steps_) visit(step.value, step.writer);
  }

  /// "reaches InplaceAdd acc through Reshape r". Requires: Contains(node).
  template <Graph G>
  std::string Describe(const G& graph, NodeId node) const {
    std::vector<NodeId> path;
    for (std::size_t at = first_step_[node]; at != kNoStep; at = steps_[at].next) {
      const Step& step = steps_[at];
      path.push_back(step.reader);
      if (step.next != kNoStep && steps_[step.next].value.node != step.reader) {
        path.push_back(steps_[step.next].value.node);  // The load that follows a store.
      }
    }
    const auto name = [&](std::size_t i) { return detail::OpAndName(graph, path[i]); };
    return absl::StrCat("reaches ", name(path.size() - 1), path.size() > 1 ? " through " : "",
                        detail::Abridged(path.size() - 1, ", ", name));
  }

 private:
  static constexpr std::size_t kNoStep = -1;

  /// `reader` writes `value`, or passes it on as the value of step `next`.
  struct Step {
    Value value;
    NodeId reader;
    std::size_t next;
    NodeId writer = next == kNoStep ? reader : kNoNode;  // Where the steps end.
  };

  template <Graph G, class Rules, class Predicate, class Visit>
  static void ForEachInputWhere(const G& graph, const Rules& rules, const Predicate& predicate, Visit visit) {
    const std::size_t count = GraphTraits<G>::NodeCount(graph);
    for (NodeId node = 0; node < count; ++node) {
      std::size_t index = 0;
      for (const Value input : GraphTraits<G>::Inputs(graph, node)) {
        if (detail::AskOrImpure(rules, predicate, node, index++)) visit(node, input);
      }
    }
  }

  void Reach(const Step& step) {
    std::size_t& first = first_step_[step.value.node];
    if (first == kNoStep) {
      first = steps_.size();
    } else if (steps_[first].value == step.value || !further_ports_.insert(step.value).second) {
      return;
    }
    steps_.push_back(step);
    if (step.next != kNoStep) steps_.back().writer = steps_[step.next].writer;
  }

  template <Graph G, class Rules>
  void Spread(const G& graph, const Rules& rules, const Regions& regions) {
    absl::flat_hash_map<Value, absl::InlinedVector<Value, 2>> sources;  // What one particular output may be.
    for (const Flow& flow : rules.flows) sources[flow.to].push_back(flow.from);
    bool stored_are_written = false;
    RegionBorders borders(regions);

    for (std::size_t at = 0; at < steps_.size(); ++at) {
      const Value value = steps_[at].value;
      const NodeId node = value.node;
      if (first_step_[node] == at) {
        std::size_t index = 0;
        for (const Value input : GraphTraits<G>::Inputs(graph, node)) {
          const Alias alias = rules.aliases(node, index++);
          if (alias.only_port()) {
            sources[Value{node, *alias.only_port()}].push_back(input);
          } else if (alias.possible()) {
            Reach({input, node, at});
          }
        }
        borders.ForEachSource(graph, rules, node, [&](Value source) { Reach({source, node, at}); });
        if (!stored_are_written && detail::Loads(rules, node)) {
          stored_are_written = true;
          ForEachInputWhere(graph, rules, rules.stores, [&](NodeId store, Value input) { Reach({input, store, at}); });
        }
      }
      if (const auto found = sources.find(value); found != sources.end()) {
        for (const Value source : found->second) Reach({source, node, at});
      }
    }
  }

  // All empty in a graph without writers.
  std::vector<Step> steps_;
  std::vector<std::size_t> first_step_;  // By node.
  absl::flat_hash_set<Value> further_ports_;
  std::vector<bool> writers_;
};

}  // namespace xjit::detail
