// Mistakes that a user of the graph passes can make: each fails to compile, is refused by name, or does no harm.
#include <xjit/dedup.h>
#include <xjit/encapsulate.h>

#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "graph/tiny_graph.h"
#include "support/catch.h"

namespace xjit::testing {

template <class Attribute>
struct GraphOf : TinyGraph {
  std::vector<Attribute> attributes;
};

struct Scale {
  int axis;
  double factor;
  friend bool operator==(Scale, Scale) = default;
  template <class Hash>
  friend Hash AbslHashValue(Hash hash, Scale scale) {
    return Hash::combine(std::move(hash), scale.axis, scale.factor);
  }
};

struct Unhashable {
  friend bool operator==(Unhashable, Unhashable) = default;
};

}  // namespace xjit::testing

template <class Attribute>
struct xjit::GraphTraits<xjit::testing::GraphOf<Attribute>> : GraphTraits<testing::TinyGraph> {
  static const Attribute& Attributes(const testing::GraphOf<Attribute>& graph, NodeId node) {
    return graph.attributes[node];
  }
};

namespace xjit::testing {
namespace {

template <class G>
constexpr bool kOpIsTakes = requires(G&& graph) { OpIs(std::forward<G>(graph), {"Add"}); };
static_assert(kOpIsTakes<TinyGraph&>);
static_assert(kOpIsTakes<const TinyGraph&>);
static_assert(!kOpIsTakes<TinyGraph>);
static_assert(!kOpIsTakes<const TinyGraph>);

static_assert(DedupGraph<GraphOf<Scale>>);
static_assert(!DedupGraph<GraphOf<Unhashable>>);
static_assert(!HashableAttributes<std::vector<Unhashable>>);
static_assert(!HashableAttributes<std::tuple<int, Unhashable>>);
static_assert(!detail::ControlFlowRule<Always>);

/// The survivors of four constants, whose attributes are `make` of 0.0, -0.0, 0.0 and -0.0.
template <class Make>
std::vector<NodeId> SurvivorsOfZeros(Make make) {
  GraphOf<decltype(make(0.0F))> g;
  for (const float zero : {0.0F, -0.0F, 0.0F, -0.0F}) {
    g.Add("c", "Const");
    g.attributes.push_back(make(zero));
  }
  const auto plan = PlanDedup(g, DedupRules{.pure = Always{}});
  return {plan->survivor(0), plan->survivor(1), plan->survivor(2), plan->survivor(3)};
}

TEST_CASE("0.0 and -0.0 are different attributes, wherever they are") {
  const std::vector<NodeId> by_sign = {0, 1, 0, 1};
  CHECK(SurvivorsOfZeros([](float zero) { return zero; }) == by_sign);
#if defined(ABSL_USES_STD_OPTIONAL) || ABSL_LTS_RELEASE_VERSION > 20220623  // Debian's Abseil cannot hash these.
  CHECK(SurvivorsOfZeros([](float zero) {
          using Any = std::variant<std::string, std::vector<Scale>>;
          return std::tuple(1, std::optional(std::map<std::string, Any>{{"scale", std::vector{Scale{1, zero}}}}));
        }) == by_sign);
#else
  CHECK(SurvivorsOfZeros([](float zero) { return std::tuple(1, std::vector{Scale{1, zero}}); }) == by_sign);
#endif
}

TinyGraph Chain(const std::vector<std::string>& ops) {
  TinyGraph g;
  for (const std::string& op : ops) {
    g.Add(op, op,
          g.nodes.empty() ? std::vector<Value>() : std::vector<Value>{{static_cast<NodeId>(g.nodes.size() - 1)}});
  }
  return g;
}

TEST_CASE("Rules that were made for another graph are refused, and a copy is not another") {
  const TinyGraph graph = Chain({"Input", "Neg"}), swapped = Chain({"Neg", "Input"}), longer = Chain({"A", "B", "C"});
  const DedupRules rules{.pure = Not(AnyOf(OpIs(graph, {"Input"}), Never{}))};
  CHECK(PlanDedup(TinyGraph(graph), rules).ok());
  CHECK(PlanDedup(swapped, rules).status().message() == "a rule's OpIs was made for another graph");
  CHECK(CauseOf<GraphError>(PlanDedup(longer, rules).status()) == GraphError::kOtherGraph);
  CHECK(PlanDedup(graph, DedupRules{.pure = Always{}, .keep = NodeIn({2})}).status().message() ==
        "a rule's NodeIn names node 2, but the graph has 2 nodes");
  const EncapsulationRules clusters{.cluster = [](NodeId) { return "c"; }, .needs_constant = OpIs(graph, {"Neg"})};
  CHECK(PlanEncapsulation(graph, clusters).ok());
  CHECK(CauseOf<GraphError>(PlanEncapsulation(longer, clusters).status()) == GraphError::kOtherGraph);
}

TEST_CASE("A dedup plan knows its graph, and reads nothing beyond it") {
  TinyGraph graph = Chain(std::vector<std::string>(200, "Neg"));
  const auto plan = PlanDedup(graph, DedupRules{.pure = Always{}});
  CHECK_OK(plan->CheckMadeFor(graph));
  CHECK_OK(plan->HeldBack(graph).status);
  CHECK(plan->survivor(200) == 200);
  CHECK(plan->hold(kNoNode) == Hold::kNone);
  CHECK(plan->Explain(graph, 0, 200) == "there is no node 200: the graph has 200 nodes");

  SECTION("one node more") { graph.Add("more", "Neg"); }
  SECTION("another op") { graph.nodes[0].op = "Abs"; }
  SECTION("an edge between the samples") { graph.nodes[5].inputs = {{1000}}; }
  CHECK(CauseOf<GraphError>(plan->HeldBack(graph).status) == GraphError::kOtherGraph);
  CHECK(plan->Explain(graph, 5, 6) ==
        "the plan was made for another graph, of 200 nodes, or this one has changed since");
}

TEST_CASE("An encapsulation plan knows its graph, and reads nothing beyond it") {
  const TinyGraph graph = Chain({"Input", "Neg"});
  const auto plan = PlanEncapsulation(
      graph, EncapsulationRules{.cluster = [](NodeId node) { return node == 1 ? "c" : ""; },
                                .device = [](NodeId) { return std::optional(DeviceName{.type = "CPU"}); }});
  CHECK_OK(plan->CheckMadeFor(graph));
  CHECK(CauseOf<GraphError>(plan->CheckMadeFor(Chain({"Input", "Abs"}))) == GraphError::kOtherGraph);
  CHECK(plan->InputIndex(1, 0) == 0U);
  CHECK_FALSE(plan->InputIndex(1, 1).has_value());
  CHECK_FALSE(plan->InputIndex(2, 0).has_value());
  CHECK_FALSE(plan->ResultIndex({2}).has_value());
  CHECK_FALSE(plan->IsConstant(1000));
  CHECK(plan->LaunchOf(2) == nullptr);
  CHECK(ExplainDevice(Chain({"Input"}), plan->launches()[0]) == "the launch was planned for another graph");
}

TEST_CASE("Control flow that is half described never lets a cluster span it") {
  TinyGraph g;
  const Value x = g.Add("x", "Input");
  const NodeId first = g.Add("first", "Steer", {x}).node, second = g.Add("second", "Steer", {x}).node;
  g.Add("a", "Neg", {{first}});
  g.Add("b", "Neg", {{second}});
  const auto encapsulate = [&](auto steer) {
    return PlanEncapsulation(
               g, EncapsulationRules{
                      .cluster = [&](NodeId node) { return g.nodes[node].op == "Neg" ? "c" : ""; },
                      .control_flow =
                          [&](NodeId node) { return g.nodes[node].op == "Steer" ? steer(node) : ControlFlow{}; },
                  })
        .status();
  };
  const auto switch_on_x = [&](NodeId) { return ControlFlow{.kind = ControlFlow::kSwitch, .predicate = x}; };
  CHECK_OK(encapsulate(switch_on_x));
  CHECK(CauseOf<ClusterError>(encapsulate([](NodeId) { return ControlFlow{.kind = ControlFlow::kSwitch}; })) ==
        ClusterError::kAcrossConditions);
  CHECK(encapsulate([](NodeId) { return ControlFlow{.kind = ControlFlow::kEnter}; }).message() ==
        "Steer first enters a loop with no name");
  const auto enter_own_loop = [](NodeId node) {
    return ControlFlow{.kind = ControlFlow::kEnter, .loop = "with_a_name_on_the_heap_" + std::to_string(node)};
  };
  CHECK(encapsulate(enter_own_loop).message() ==
        "cluster c spans loop frames: a is in the loop with_a_name_on_the_heap_1, but b is in the loop "
        "with_a_name_on_the_heap_2");
  g.nodes.back().inputs = {{second, 2}};
  CHECK(encapsulate(switch_on_x).message() == "b reads output 2 of Steer second, which has 2 sides");
}

}  // namespace
}  // namespace xjit::testing
