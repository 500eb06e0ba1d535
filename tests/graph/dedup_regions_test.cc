#include <xjit/dedup.h>

#include <algorithm>
#include <map>
#include <random>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "graph/tiny_graph.h"
#include "support/catch.h"

namespace xjit::testing {

/// Region 0 is the outermost.
struct NestedGraph : TinyGraph {
  std::vector<RegionId> regions;
  std::map<RegionId, NodeId> owners = {{0, kNoNode}};
  std::set<RegionId> isolated;

  Value In(RegionId region, std::string name, std::string op, std::vector<Value> inputs = {}) {
    regions.push_back(region);
    return Add(std::move(name), std::move(op), std::move(inputs));
  }
};

}  // namespace xjit::testing

template <>
struct xjit::GraphTraits<xjit::testing::NestedGraph> : GraphTraits<testing::TinyGraph> {
  static RegionId Region(const testing::NestedGraph& graph, NodeId node) { return graph.regions[node]; }
  static NodeId Owner(const testing::NestedGraph& graph, RegionId region) { return graph.owners.at(region); }
  static bool IsIsolated(const testing::NestedGraph& graph, RegionId region) { return graph.isolated.contains(region); }
};

namespace xjit::testing {
namespace {

absl::StatusOr<DedupPlan> PlanNested(const NestedGraph& graph) {
  return PlanDedup(graph, DedupRules{.pure = OpIs(graph, {"Const", "Neg", "Map"}),
                                     .writes = AllOf(OpIs(graph, {"InplaceAdd"}), InputIs(0)),
                                     .aliases = Never{},
                                     .stores = Never{}});
}

TEST_CASE("A node merges into a twin that an enclosing region has computed before its owner") {
  NestedGraph g;
  const bool outer_first = GENERATE(true, false);
  if (outer_first) g.In(0, "outer", "Const");
  g.owners[7] = g.owners[9] = g.In(0, "if", "If").node;
  if (!outer_first) g.In(0, "outer", "Const");
  const NodeId outer = outer_first ? 0 : 1;
  const NodeId then1 = g.In(7, "then1", "Const").node, then2 = g.In(7, "then2", "Const").node;
  const NodeId otherwise = g.In(9, "else", "Const").node;

  const auto plan = PlanNested(g);
  CHECK_FALSE(plan->removed(outer));
  CHECK(plan->survivor(then2) == (outer_first ? outer : then1));
  CHECK(plan->survivor(otherwise) == (outer_first ? outer : otherwise));
  CHECK(plan->HeldBack(g).empty());
  if (!outer_first) {
    CHECK(plan->Explain(g, then1, otherwise) ==
          "then1 and else stay apart: they are in different regions, and neither can use the other's value");
  }
}

TEST_CASE("Nothing in an isolated region merges into a node outside it") {
  NestedGraph g;
  g.In(0, "outer", "Const");
  g.owners[1] = g.In(0, "kernel", "Kernel").node;
  const NodeId inner = g.In(1, "inner", "Const").node;
  g.owners[2] = g.In(1, "loop", "Loop").node;
  const NodeId innermost = g.In(2, "innermost", "Const").node;
  CHECK(PlanNested(g)->survivor(innermost) == 0);
  g.isolated = {1};
  CHECK(PlanNested(g)->survivor(innermost) == inner);
}

TEST_CASE("Owners merge only if their attributes are said to describe their regions") {
  NestedGraph g;
  for (const RegionId region : {1, 2}) {
    g.owners[region] = g.In(0, "map" + std::to_string(region), "Map").node;
    g.In(region, "body", "Yield");
  }
  CHECK(PlanNested(g)->Explain(g, 0, 2) ==
        "map1 and map2 stay apart: map2 holds a region, and regions are not compared");
  CHECK(PlanDedup(g, DedupRules{.pure = OpIs(g, {"Map"}), .regions_in_attributes = Always{}})->survivor(2) == 0);
}

TEST_CASE("A write is followed across a region's border, though no edge crosses it") {
  NestedGraph g;
  const Value a = g.In(0, "a", "Const"), b = g.In(0, "b", "Const");
  SECTION("in through an argument") {
    g.owners[1] = g.In(0, "loop", "Loop", {b}).node;
    g.In(1, "add", "InplaceAdd", {g.In(1, "argument", "Argument")});
  }
  SECTION("out through a result") {
    g.In(1, "yield", "Yield", {b});
    const Value result = g.In(0, "if", "If");
    g.owners[1] = result.node;
    g.In(0, "add", "InplaceAdd", {result});
  }
  CHECK(PlanNested(g)->hold(b.node) == Hold::kWritten);
  CHECK(PlanNested(g)->hold(a.node) == Hold::kNone);
}

TEST_CASE("Reads of an argument stay apart if the buffer that was passed may be written") {
  NestedGraph g;
  const Value x = g.In(0, "x", "Input");
  g.owners[1] = g.In(0, "loop", "Loop", {x}).node;
  const Value argument = g.In(1, "argument", "Argument");
  g.In(1, "before", "Neg", {argument});
  const NodeId writer = g.In(1, "add", "InplaceAdd", {x}).node;
  const NodeId after = g.In(1, "after", "Neg", {argument}).node;
  CHECK(PlanNested(g)->hold(after) == Hold::kReadsWritten);
  g.nodes[writer].op = "Print";
  CHECK(PlanNested(g)->removed(after));
}

TEST_CASE("Regions nest 1,000 deep, and one that holds itself or has no owner is refused") {
  NestedGraph g;
  g.In(0, "c", "Const");
  for (RegionId depth = 0; depth < 1000; ++depth) g.owners[depth + 1] = g.In(depth, "if", "If").node;
  const NodeId deepest = g.In(1000, "deepest", "Const").node;
  CHECK(PlanNested(g)->survivor(deepest) == 0);
  g.owners[1001] = deepest;
  g.In(1001, "deeper", "Const");
  CHECK(PlanNested(g).status().message() == "deeper is nested in more than 1000 regions");
  g.owners[1] = 5;
  CHECK(CauseOf<GraphError>(PlanNested(g).status()) == GraphError::kCycle);
  g.owners[1] = 5000;
  CHECK(CauseOf<GraphError>(PlanNested(g).status()) == GraphError::kDanglingInput);
}

/// For each node, the nodes that have surely run before it and that it may use.
using Scopes = std::vector<std::vector<NodeId>>;

NestedGraph RandomNesting(std::mt19937& random, Scopes& scopes) {
  NestedGraph g;
  std::vector<std::pair<RegionId, std::vector<NodeId>>> open = {{0, {}}};
  while (g.nodes.size() < 30) {
    if (open.size() > 1 && random() % 5 == 0) open.pop_back();
    const auto [region, visible] = open.back();
    scopes.push_back(visible);
    if (random() % 5 != 0) {
      const bool constant = visible.empty() || random() % 2 == 0;
      const Value value =
          constant ? g.In(region, "", "Const") : g.In(region, "", "Neg", {{visible[random() % visible.size()]}});
      open.back().second.push_back(value.node);
      continue;
    }
    const NodeId owner = g.In(region, "", "If").node;
    for (int branch = 0; branch < 2; ++branch) {
      const auto inner = static_cast<RegionId>(g.owners.size());
      g.owners[inner] = owner;
      if (random() % 4 == 0) g.isolated.insert(inner);
      open.emplace_back(inner, g.isolated.contains(inner) ? std::vector<NodeId>() : visible);
    }
  }
  return g;
}

TEST_CASE("In random nestings, a node merges exactly if an equal node is in scope") {
  for (unsigned seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    Scopes scopes;
    const NestedGraph g = RandomNesting(random, scopes);
    const auto plan = PlanNested(g);
    std::vector<int> negations(g.nodes.size()), expected, survivors;
    for (NodeId node = 0; node < g.nodes.size(); ++node) {
      const TinyNode& made = g.nodes[node];
      negations[node] = made.op == "If" ? -1 : made.op == "Const" ? 0 : negations[made.inputs[0].node] + 1;
      const auto twin =
          std::ranges::find(scopes[node], negations[node], [&](NodeId other) { return negations[other]; });
      expected.push_back(twin == scopes[node].end() ? node : *twin);
      survivors.push_back(plan->survivor(node));
    }
    REQUIRE(survivors == expected);
  }
}

}  // namespace
}  // namespace xjit::testing
