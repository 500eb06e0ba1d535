// Why each node may not merge, with the evidence that explains it.
#pragma once

#include <absl/strings/str_cat.h>
#include <xjit/graph/dedup/reads.h>
#include <xjit/graph/dedup/value_numbering.h>
#include <xjit/graph/dedup/writes.h>
#include <xjit/graph/dedup_rules.h>
#include <xjit/graph/detail/regions.h>

#include <string>
#include <vector>

namespace xjit::detail {

class Holds {
 public:
  template <Graph G, class Rules>
  Holds(const G& graph, const Rules& rules, const Regions& regions)
      : written_(WrittenValues::Find(graph, rules, regions)), facts_(GraphTraits<G>::NodeCount(graph)) {
    if (rules.order == ExecutionOrder::kProgram) {
      writers_of_inputs_ = MutableReadFinder<G, Rules>(graph, rules, regions).Find(written_);
    }
    for (NodeId node = 0; node < facts_.size(); ++node) {
      facts_[node] = {.hold = HoldOn(graph, rules, regions, node),
                      .fetched = static_cast<bool>(rules.fetched(node)),
                      .commutative = static_cast<bool>(rules.commutative(node))};
    }
  }

  const std::vector<NodeFacts>& facts() const { return facts_; }

  /// "zeros2 reaches InplaceAdd acc2 through Reshape r".
  template <Graph G>
  std::string Describe(const G& graph, NodeId node, Hold hold) const {
    const std::string name = detail::NodeName(graph, node);
    switch (hold) {
      case Hold::kImpure:
        return detail::OpAndName(graph, node) + " is not known to be pure";
      case Hold::kKept:
      case Hold::kRuntimeHazard:
        if constexpr (requires { GraphTraits<G>::DescribeKeep(graph, node); }) {
          if (std::string text(GraphTraits<G>::DescribeKeep(graph, node)); !text.empty()) return text;
        }
        return name + (hold == Hold::kKept ? " is kept" : " could mislead the runtime if it merged");
      case Hold::kWritten:
        return name + " " + written_.Describe(graph, node);
      case Hold::kLoopCarried:
        return name + " takes a value from a loop's previous iteration";
      case Hold::kReadsWritten:
        if (WriterOfInput(node) == kNoNode) return name + " loads stored state, which may change in between";
        return absl::StrCat(name, " reads a buffer that ", detail::OpAndName(graph, WriterOfInput(node)), " may write");
      case Hold::kOwnsRegion:
        return name + " holds a region, and regions are not compared";
      case Hold::kFetched:
        return name + " is fetched";
      case Hold::kNone:
      case Hold::kVetoed:
        break;
    }
    return "a veto parts them, or nodes that they merged with";
  }

 private:
  NodeId WriterOfInput(NodeId node) const { return writers_of_inputs_.empty() ? kNoNode : writers_of_inputs_[node]; }

  template <Graph G, class Rules>
  Hold HoldOn(const G& graph, const Rules& rules, const Regions& regions, NodeId node) const {
    if (!rules.pure(node)) return Hold::kImpure;
    if (rules.keep(node)) return Hold::kKept;
    if (written_.Contains(node)) return Hold::kWritten;
    if (written_.IsWriter(node)) return Hold::kImpure;
    if (rules.runtime_hazard(node)) return Hold::kRuntimeHazard;
    if (rules.order == ExecutionOrder::kProgram && (WriterOfInput(node) != kNoNode || detail::Loads(rules, node))) {
      return Hold::kReadsWritten;
    }
    if (!regions.HeldBy(node).empty() && !rules.regions_in_attributes(node)) return Hold::kOwnsRegion;
    bool carried = false;
    detail::ForEachPredecessor(graph, node, [&](NodeId from) { carried |= detail::IsBackEdge(graph, from, node); });
    return carried ? Hold::kLoopCarried : Hold::kNone;
  }

  WrittenValues written_;
  std::vector<NodeFacts> facts_;
  std::vector<NodeId> writers_of_inputs_;  // By node, or empty.
};

}  // namespace xjit::detail
