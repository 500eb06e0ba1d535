// Dedup where more than the edges matters: a program order, and fetched nodes.
#include <xjit/dedup.h>

#include <string>
#include <vector>

#include "graph/tiny_graph.h"
#include "support/catch.h"

namespace xjit::testing {
namespace {

DedupPlan PlanInOrder(const TinyGraph& graph, ExecutionOrder order = ExecutionOrder::kProgram,
                      const std::vector<Flow>& flows = {}) {
  const DedupRules rules{
      .pure = OpIs(graph, {"Const", "Neg", "View", "Pair", "Peek"}),
      .writes = AllOf(OpIs(graph, {"InplaceAdd"}), InputIs(0)),
      .aliases =
          [&](NodeId node, std::size_t input) {
            return graph.nodes[node].op == "Pair" ? Alias::Output(input) : Alias(graph.nodes[node].op == "View");
          },
      .stores = OpIs(graph, {"Store"}),
      .loads = OpIs(graph, {"Load", "Peek"}),
      .flows = flows,
      .order = order,
  };
  const absl::StatusOr<DedupPlan> plan = PlanDedup(graph, rules);
  REQUIRE_OK(plan.status());
  return *plan;
}

TEST_CASE("Two reads of a buffer that may be written stay apart, unless the graph is dataflow") {
  TinyGraph g;
  const Value x = g.Add("x", "Input"), y = g.Add("y", "Input");
  Value read = x, written = x;
  std::vector<Flow> flows;
  SECTION("the buffer itself") {}
  SECTION("read through a view") { read = g.Add("v", "View", {g.Add("u", "View", {x})}); }
  SECTION("written through a view") { written = g.Add("v", "View", {x}); }
  SECTION("through two views") {
    read = {g.Add("pair", "Pair", {y, x}).node, 1};
    written = g.Add("v", "View", {x});
  }
  SECTION("through a variable") {
    g.Add("put", "Store", {x});
    read = g.Add("get", "Load");
  }
  SECTION("through two handles to one variable") {
    read = g.Add("get1", "Load");
    written = g.Add("get2", "Load");
  }
  SECTION("through a flow") {
    read = g.Add("parameter", "Input");
    flows = {{x, read}};
  }
  const NodeId before = g.Add("before", "Neg", {read}).node, other = g.Add("other1", "Neg", {y}).node;
  g.Add("add", "InplaceAdd", {written, y});
  const NodeId after = g.Add("after", "Neg", {read}).node, other_twin = g.Add("other2", "Neg", {y}).node;

  const DedupPlan plan = PlanInOrder(g, ExecutionOrder::kProgram, flows);
  CHECK(plan.Explain(g, before, after) ==
        "before and after stay apart: after reads a buffer that InplaceAdd add may write");
  CHECK(plan.hold(after) == Hold::kReadsWritten);
  CHECK(plan.survivor(other_twin) == other);
  CHECK(PlanInOrder(g, ExecutionOrder::kDataflow, flows).survivor(after) == before);
  CHECK_FALSE(PlanDedup(g, DedupRules{.pure = OpIs(g, {"Neg", "View", "Pair"}), .flows = flows})->removed(after));
}

TEST_CASE("Reads of a copy, or of another output, merge although the original is written") {
  TinyGraph g;
  const Value x = g.Add("x", "Input"), y = g.Add("y", "Input");
  const Value copy = g.Add("copy", "Neg", {x}), first = g.Add("pair", "Pair", {y, x});
  for (const Value read : {copy, first, copy, first}) g.Add("read", "Neg", {read});
  g.Add("add", "InplaceAdd", {x, y});
  CHECK(PlanInOrder(g).removed_count() == 2);
}

TEST_CASE("In a program order, pure nodes that load stored state stay apart") {
  TinyGraph g;
  g.Add("a", "Peek");
  g.Add("put", "Store", {g.Add("c", "Const")});
  const NodeId b = g.Add("b", "Peek").node;
  CHECK(PlanInOrder(g).Explain(g, 0, b) == "a and b stay apart: b loads stored state, which may change in between");
  CHECK(PlanInOrder(g, ExecutionOrder::kDataflow).removed(b));
}

TEST_CASE("Where nothing is ever stored, a write to one input leaves reads of another free") {
  TinyGraph g;
  const Value x = g.Add("x", "Input"), y = g.Add("y", "Input");
  g.Add("a", "Neg", {y});
  g.Add("add", "InplaceAdd", {x});
  g.Add("b", "Neg", {y});
  CHECK(PlanDedup(g, DedupRules{.pure = OpIs(g, {"Neg"}), .stores = Never{}})->removed_count() == 1);
  CHECK(PlanDedup(g, DedupRules{.pure = OpIs(g, {"Neg"})})->removed_count() == 0);
}

TEST_CASE("A fetched node stays and absorbs its later twins, and in a dataflow graph its earlier ones") {
  TinyGraph g;
  for (const char* name : {"early", "out1", "late", "out2"}) g.Add(name, "Const");
  const auto survivors = [&](const std::vector<NodeId>& fetched, ExecutionOrder order) {
    const auto plan = PlanDedup(g, DedupRules{.pure = Always{}, .fetched = NodeIn(fetched), .order = order});
    return std::vector{plan->survivor(0), plan->survivor(1), plan->survivor(2), plan->survivor(3)};
  };
  CHECK(survivors({0}, ExecutionOrder::kProgram) == std::vector<NodeId>{0, 0, 0, 0});
  CHECK(survivors({1, 3}, ExecutionOrder::kProgram) == std::vector<NodeId>{0, 1, 0, 3});
  CHECK(survivors({1, 3}, ExecutionOrder::kDataflow) == std::vector<NodeId>{1, 1, 1, 3});

  const auto plan = PlanDedup(g, DedupRules{.pure = Always{}, .fetched = NodeIn({0, 3})});
  CHECK(plan->Explain(g, 0, 3) == "early and out2 stay apart: out2 is fetched");
  CHECK(plan->HeldBack(g).at(0).hold == Hold::kFetched);
}

}  // namespace
}  // namespace xjit::testing
