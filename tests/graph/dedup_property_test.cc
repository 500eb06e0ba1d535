#include <xjit/dedup.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <string>
#include <vector>

#include "graph/interpreter.h"
#include "support/catch.h"

namespace xjit::testing {
namespace {

/// Moves node i to `places[i]`, dropping those whose place is already taken.
TinyGraph Renumbered(const TinyGraph& graph, const std::vector<NodeId>& places) {
  TinyGraph result{std::vector<TinyNode>(*std::ranges::max_element(places) + 1)};
  for (NodeId node = 0; node < places.size(); ++node) {
    if (!result.nodes[places[node]].op.empty()) continue;
    TinyNode& moved = result.nodes[places[node]] = graph.nodes[node];
    for (Value& input : moved.inputs) input.node = places[input.node];
    for (NodeId& input : moved.after) input = places[input];
  }
  return result;
}

/// Each node comes after its inputs.
TinyGraph RandomProgram(std::mt19937& random, NodeId length) {
  const std::vector<std::pair<std::string, int>> ops = {{"Const", 0}, {"Add", 2},   {"Sub", 2},
                                                        {"View", 1},  {"Pair", 2},  {"Bump", 2},
                                                        {"Bump", 2},  {"Store", 1}, {"Load", 0}};
  TinyGraph graph;
  const auto any_value = [&] {
    const NodeId node = random() % graph.nodes.size();
    return Value{node, graph.nodes[node].op == "Pair" && random() % 2 == 0};
  };
  graph.Add("first", "Const", {}, {}, 1);
  while (graph.nodes.size() < length) {
    const auto& [op, arity] = ops[random() % ops.size()];
    TinyNode node{"", op, {}, {}, op == "Const" ? 1 : random() % 4 == 0};
    for (int i = 0; i < arity; ++i) node.inputs.push_back(any_value());
    if (random() % 4 == 0) node.after.push_back(any_value().node);
    if (random() % 3 == 0) node = graph.nodes[any_value().node];
    if (random() % 6 == 0) std::ranges::reverse(node.inputs);
    graph.nodes.push_back(node);
  }
  const std::vector<Value> fetched = {any_value(), any_value(), {length - 1, 0}};
  for (int i = 0; i < 3; ++i) graph.Add("", "Out", {fetched[i]}, {}, i);
  return graph;
}

TinyGraph RandomGraph(std::mt19937& random) {
  const TinyGraph graph = RandomProgram(random, 8);
  std::vector<NodeId> places(graph.nodes.size());
  std::iota(places.begin(), places.end(), 0);
  for (std::size_t i = 1; i < places.size(); ++i) std::swap(places[i], places[random() % (i + 1)]);
  return Renumbered(graph, places);
}

TinyGraph Applied(const TinyGraph& graph, const DedupPlan& plan) {
  std::vector<NodeId> places(graph.nodes.size());
  NodeId next = 0;
  for (NodeId node = 0; node < places.size(); ++node) {
    if (!plan.removed(node)) places[node] = next++;
  }
  for (NodeId node = 0; node < places.size(); ++node) places[node] = places[plan.survivor(node)];
  return Renumbered(graph, places);
}

TinyGraph Deduplicated(const TinyGraph& graph, bool declare_writes, ExecutionOrder order = ExecutionOrder::kDataflow) {
  const DedupRules rules{
      .pure = OpIs(graph, {"Const", "Add", "Sub", "View", "Pair", "Load"}),
      .commutative = OpIs(graph, {"Add"}),
      .writes = [&](NodeId node,
                    std::size_t input) { return declare_writes && graph.nodes[node].op == "Bump" && input == 0; },
      .aliases =
          [&](NodeId node, std::size_t input) {
            const std::string& op = graph.nodes[node].op;
            return op == "Pair" ? Alias::Output(input) : Alias(input == 0 && (op == "View" || op == "Bump"));
          },
      .stores = OpIs(graph, {"Store"}),
      .loads = OpIs(graph, {"Load"}),
      .order = order,
  };
  const absl::StatusOr<DedupPlan> plan = PlanDedup(graph, rules);
  REQUIRE_OK(plan.status());
  return Applied(graph, *plan);
}

TEST_CASE("Every result that is possible after dedup was possible before") {
  int with_merges = 0, broken_by_ignoring_writes = 0;
  for (unsigned seed = 0; seed < 1500; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const TinyGraph graph = RandomGraph(random);
    const TinyGraph careful = Deduplicated(graph, true), careless = Deduplicated(graph, false);
    if (careless.nodes.size() == graph.nodes.size()) continue;
    const std::set<Results> before = PossibleResults(graph), after = PossibleResults(careful);
    REQUIRE_FALSE(after.empty());
    REQUIRE(std::ranges::includes(before, after));
    REQUIRE(Deduplicated(careful, true).nodes.size() == careful.nodes.size());
    with_merges += careful.nodes.size() < graph.nodes.size();
    broken_by_ignoring_writes += !std::ranges::includes(before, PossibleResults(careless));
  }
  // The graphs give the pass work, and catch a pass that is wrong.
  CHECK(with_merges > 500);
  CHECK(broken_by_ignoring_writes > 100);
}

TEST_CASE("A program that runs in the order of its nodes gives the same results after dedup") {
  int with_merges = 0, broken_by_ignoring_the_order = 0;
  for (unsigned seed = 0; seed < 3000; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const TinyGraph program = RandomProgram(random, 8 + seed % 12);
    const Results before = RunInOrder(program);
    const TinyGraph careful = Deduplicated(program, true, ExecutionOrder::kProgram);
    REQUIRE(RunInOrder(careful) == before);
    const auto with_defaults =
        PlanDedup(program, DedupRules{.pure = OpIs(program, {"Const", "Add", "Sub", "View", "Pair"})});
    REQUIRE(RunInOrder(Applied(program, *with_defaults)) == before);
    with_merges += careful.nodes.size() < program.nodes.size();
    broken_by_ignoring_the_order += RunInOrder(Deduplicated(program, true)) != before;
  }
  CHECK(with_merges > 1000);
  CHECK(broken_by_ignoring_the_order > 20);
}

}  // namespace
}  // namespace xjit::testing
