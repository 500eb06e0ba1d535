#include <xjit/dedup.h>

#include <string>
#include <vector>

#include "graph/tiny_graph.h"
#include "support/catch.h"

namespace xjit::testing {

/// A graph in which all attributes hash alike.
struct Colliding : TinyGraph {};
struct Literal {
  int value;
  friend bool operator==(Literal, Literal) = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, Literal) {
    return hash;
  }
};

}  // namespace xjit::testing

template <>
struct xjit::GraphTraits<xjit::testing::Colliding> : GraphTraits<testing::TinyGraph> {
  static testing::Literal Attributes(const G& graph, NodeId node) { return {graph.nodes[node].literal}; }
};

namespace xjit::testing {
namespace {

static_assert(DedupGraph<TinyGraph> && !Graph<int>);

absl::StatusOr<DedupPlan> TryPlan(const TinyGraph& graph, const std::vector<NodeId>& keep = {},
                                  std::vector<Flow> flows = {}) {
  return PlanDedup(graph,
                   DedupRules{
                       .pure = Not(OpIs(graph, {"Input", "InplaceAdd", "Store", "Load"})),
                       .commutative = OpIs(graph, {"Add"}),
                       .writes = AllOf(OpIs(graph, {"InplaceAdd"}), InputIs(0)),
                       .aliases = AllOf(AnyOf(OpIs(graph, {"Reshape"}), OpIs(graph, {"InplaceAdd"})), InputIs(0)),
                       .stores = OpIs(graph, {"Store"}),
                       .loads = OpIs(graph, {"Load"}),
                       .keep = NodeIn(keep),
                       .flows = std::move(flows),
                   });
}

std::string Explain(const TinyGraph& graph, Value a, Value b, const std::vector<NodeId>& keep = {}) {
  const auto plan = TryPlan(graph, keep);
  REQUIRE_OK(plan.status());
  return plan->Explain(graph, a.node, b.node);
}

TEST_CASE("Equal nodes merge, and then their readers, in whatever order they are listed") {
  TinyGraph g;
  const Value late = g.Add("late", "Neg", {{3}}), early = g.Add("early", "Neg", {{2}});
  g.Add("c1", "Const");
  g.Add("c2", "Const");
  CHECK(Explain(g, late, early) == "late and early merge into late");
  CHECK(TryPlan(g)->removed_count() == 2);
  CHECK(TryPlan(TinyGraph{})->removed_count() == 0);
}

TEST_CASE("Ports, operand order and control inputs tell nodes apart") {
  TinyGraph g;
  const Value x = g.Add("x", "Input"), y = g.Add("y", "Input");
  const auto explain = [&](const TinyNode& a, const TinyNode& b) {
    g.nodes.resize(2);
    g.nodes.insert(g.nodes.end(), {a, b});
    return Explain(g, {2}, {3});
  };
  CHECK(explain({"a", "Add", {x, y}}, {"b", "Add", {y, x}}) == "a and b merge into a");
  CHECK(explain({"a", "Neg", {x}, {0, 1, 0}}, {"b", "Neg", {x}, {1, 0}}) == "a and b merge into a");
  CHECK(explain({"a", "Sub", {x, y}}, {"b", "Sub", {y, x}}) ==
        "a and b stay apart: they read the same inputs in a different order, and the order may matter");
  CHECK(explain({"a", "Neg", {x}}, {"b", "Neg", {{0, 1}}}) == "a and b stay apart: they read different outputs of x");
  CHECK(explain({"a", "Neg", {x}}, {"b", "Neg", {x}, {1}}) == "a and b stay apart: their control inputs differ");
  CHECK(explain({"a", "Neg", {x}}, {"b", "Abs", {x}}) == "a and b stay apart: Neg a and Abs b are different ops");
  CHECK(explain({"a", "Add", {x, x, y}}, {"b", "Add", {x, y, y}}) ==
        "a and b stay apart: they depend on x and y, which stay apart: Input y is not known to be pure");
}

TEST_CASE("A hash match alone never merges") {
  Colliding g;
  for (int i = 0; i < 100; ++i) g.Add("c", "Const", {}, {}, i % 50);
  const auto plan = PlanDedup(g, DedupRules{.pure = Always{}});
  for (NodeId node = 0; node < 100; ++node) CHECK(plan->survivor(node) == node % 50);
}

TEST_CASE("A written buffer merges with nothing, and the writer's other operands merge") {
  TinyGraph g;
  const Value zeros1 = g.Add("zeros1", "Fill"), zeros2 = g.Add("zeros2", "Fill");
  const Value v1 = g.Add("v1", "Const"), v2 = g.Add("v2", "Const");
  SECTION("through a view") {
    g.Add("acc2", "InplaceAdd", {g.Add("r", "Reshape", {zeros2, v1}), v2});
    CHECK(Explain(g, zeros1, zeros2) ==
          "zeros1 and zeros2 stay apart: zeros2 reaches InplaceAdd acc2 through Reshape r");
    const std::vector<HeldPair> held = TryPlan(g)->HeldBack(g);
    REQUIRE(held.size() == 1);
    CHECK(held[0].twin == zeros1.node);
    CHECK(held[0].node == zeros2.node);
    CHECK(held[0].hold == Hold::kWritten);
  }
  SECTION("through a resource") {
    g.Add("put", "Store", {zeros1});
    g.Add("acc", "InplaceAdd", {g.Add("get", "Load"), v2});
    CHECK(Explain(g, zeros1, zeros2) ==
          "zeros1 and zeros2 stay apart: zeros1 reaches InplaceAdd acc through Store put, Load get");
  }
  SECTION("through a flow") {
    const Value parameter = g.Add("p", "Input");
    g.Add("acc", "InplaceAdd", {parameter, v2});
    CHECK(TryPlan(g)->removed(zeros2.node));
    CHECK(TryPlan(g, {}, {{zeros2, parameter}})->hold(zeros2.node) == Hold::kWritten);
    CHECK(CauseOf<GraphError>(TryPlan(g, {}, {{{99}, parameter}}).status()) == GraphError::kDanglingInput);
  }
  CHECK(Explain(g, v1, v2) == "v1 and v2 merge into v1");
}

TEST_CASE("Each output of a node is followed to its own source") {
  TinyGraph g;
  const Value a = g.Add("a", "Fill"), b = g.Add("b", "Fill"), c = g.Add("c", "Fill"), d = g.Add("d", "Fill");
  const NodeId all = g.Add("all", "IdentityN", {a, b, c, d}).node;
  g.Add("w", "Write", {{all, 0}, {all, 1}});
  const DedupRules rules{.pure = Not(OpIs(g, {"Write"})),
                         .aliases = [](NodeId, std::size_t input) { return Alias::Output(input); }};
  const auto plan = PlanDedup(g, rules);
  CHECK(plan->hold(a.node) == Hold::kWritten);
  CHECK(plan->hold(b.node) == Hold::kWritten);
  CHECK(plan->survivor(d.node) == c.node);
}

TEST_CASE("Rules that contradict each other prevent a merge") {
  TinyGraph g;
  const Value x = g.Add("x", "Input");
  g.Add("a", "Op", {x, x});
  g.Add("b", "Op", {x, x});
  CHECK(PlanDedup(g, DedupRules{.pure = Always{}})->removed_count() == 1);
  CHECK(PlanDedup(g, DedupRules{.pure = Always{}, .writes = Always{}})->removed_count() == 0);
  CHECK(PlanDedup(g, DedupRules{.pure = Always{}, .commutative = NodeIn({1})})->removed_count() == 0);
}

TEST_CASE("With only purity stated, an impure node may write all that it can reach") {
  TinyGraph g;
  const Value a = g.Add("a", "Const"), b = g.Add("b", "Const");
  g.Add("mystery", "Mystery", {g.Add("n", "Neg", {b})});
  const auto pure = OpIs(g, {"Const", "Neg"});
  CHECK(PlanDedup(g, DedupRules{.pure = pure})->removed_count() == 0);
  CHECK(PlanDedup(g, DedupRules{.pure = pure, .writes = Never{}})->survivor(b.node) == a.node);
}

TEST_CASE("A kept node is never removed and absorbs no other, but its producers merge") {
  TinyGraph g;
  const Value c1 = g.Add("c1", "Const"), c2 = g.Add("c2", "Const");
  const Value fed = g.Add("fed", "Neg", {c2}), a = g.Add("a", "Neg", {c1}), b = g.Add("b", "Neg", {c2});
  CHECK(Explain(g, fed, a, {fed.node}) == "fed and a stay apart: fed is kept");
  CHECK(Explain(g, a, b, {fed.node}) == "a and b merge into a");
}

TEST_CASE("Vetoed nodes do not meet in a third") {
  TinyGraph g;
  for (const char* name : {"a", "b", "c", "d"}) g.Add(name, "Const");
  const auto veto = [](NodeId earlier, NodeId later) { return earlier == 1 && later >= 2; };
  const auto plan = PlanDedup(g, DedupRules{.pure = Always{}, .veto = veto});
  CHECK(std::vector{plan->survivor(1), plan->survivor(2), plan->survivor(3)} == std::vector<NodeId>{0, 2, 2});
  CHECK(plan->Explain(g, 1, 2) == "b and c stay apart: a veto parts them, or nodes that they merged with");
}

TEST_CASE("A loop body is deduplicated, and any other cycle is refused and shown") {
  TinyGraph g;
  const Value phi = g.Add("phi", "Phi", {{4}});
  const Value a = g.Add("a", "Neg", {phi}), b = g.Add("b", "Neg", {phi});
  g.Add("next", "Next", {g.Add("sum", "Add", {a, b})});
  CHECK(TryPlan(g)->survivor(b.node) == a.node);
  CHECK(TryPlan(g)->hold(phi.node) == Hold::kLoopCarried);
  g.nodes[4].op = "Neg";
  CHECK(TryPlan(g).status().message() == "the graph has a cycle: phi -> a -> sum -> next -> phi");
  CHECK(CauseOf<GraphError>(TryPlan(g).status()) == GraphError::kCycle);
  g.nodes[0].inputs = {{5}};
  CHECK(TryPlan(g).status().message() == "phi has a dangling input: it is none of the graph's 5 nodes");
}

TEST_CASE("A chain too deep for any stack is planned and explained") {
  constexpr NodeId kLength = 300'000;
  TinyGraph g;
  g.Add("acc", "InplaceAdd", {{1}});
  for (NodeId i = 1; i < kLength; ++i) g.Add("r", "Reshape", {{i + 1}});
  const Value a = g.Add("a", "Fill"), b = g.Add("b", "Fill");
  CHECK(Explain(g, a, b) ==
        "a and b stay apart: a reaches InplaceAdd acc through Reshape r, Reshape r, Reshape r, "
        "Reshape r, (299991 more), Reshape r, Reshape r, Reshape r, Reshape r");
}

}  // namespace
}  // namespace xjit::testing
