#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <xjit/cluster.h>

#include <map>
#include <string>
#include <vector>

#include "graph/clustered_graph.h"
#include "support/catch.h"

namespace {

/// A graph whose nodes from `first_held` up to `owner` are a region.
struct GraphWithBody : xjit::testing::TinyGraph {
  xjit::NodeId first_held = 0, owner = 0;
};

}  // namespace

template <>
struct xjit::GraphTraits<GraphWithBody> : GraphTraits<testing::TinyGraph> {
  static RegionId Region(const GraphWithBody& g, NodeId node) { return node >= g.first_held && node < g.owner; }
  static NodeId Owner(const GraphWithBody& g, RegionId region) { return region == 1 ? g.owner : kNoNode; }
};

namespace xjit::testing {
namespace {

/// "a b | c": the members of each cluster, in the order of their numbers.
std::string Groups(const TinyGraph& graph, const absl::StatusOr<ClusterPlan>& plan) {
  REQUIRE_OK(plan.status());
  std::vector<std::string> groups;
  std::map<std::string_view, std::size_t> places;
  for (NodeId node = 0; node < graph.nodes.size(); ++node) {
    if (plan->cluster(node).empty()) continue;
    const auto [place, added] = places.emplace(plan->cluster(node), groups.size());
    (added ? groups.emplace_back() : groups[place->second] += " ") += graph.nodes[node].name;
  }
  return absl::StrJoin(groups, " | ");
}

std::string Groups(const ClusteredGraph& given) {
  return Groups(given.graph, PlanClusters(given.graph, given.Rules()));
}

std::string Why(const ClusteredGraph& given, const char* a, const char* b) {
  const std::string text = PlanClusters(given.graph, given.Rules())->Explain(given.graph, given.Find(a), given.Find(b));
  return absl::StrContains(text, "apart: ") ? text.substr(text.find("apart: ") + 7) : text;
}

TEST_CASE("A path through an unsupported node parts two clusters, and is shown") {
  const ClusteredGraph given = {"x In", "a Neg x", "b Neg a", "h Host b", "k Const", "c Add h k", "d Add c a"};
  CHECK(Groups(given) == "a b | k c d");
  const auto plan = PlanClusters(given.graph, given.Rules());
  CHECK(plan->Explain(given.graph, 6, 1) ==
        "d (in cluster_1) and a (in cluster_0) are apart: a path between their clusters leads through something else: "
        "b -> h -> c");
  CHECK(plan->separation(1, 6).path == std::vector<NodeId>{2, 3, 5});
  CHECK(plan->separation(1, 2).cause == Separation::kNone);
  CHECK(Why(given, "a", "h") == "Host h is left out: not supported");
}

TEST_CASE("Clusters that are each free of cycles form none together") {
  const ClusteredGraph given = {"a Const", "b Const", "g Host a", "h Host b", "c Add a h", "d Add b g"};
  const auto rules = given.Rules();
  const auto plan = PlanClusters(given.graph, rules);
  CHECK_FALSE((plan->cluster(0) == plan->cluster(4) && plan->cluster(1) == plan->cluster(5)));
  CHECK(PlanEncapsulation(given.graph, rules, *plan).ok());
}

TEST_CASE("Unconnected parts join only if asked") {
  const ClusteredGraph given = {"x In", "a Neg x", "g Host x", "h Host g", "b Abs h"};
  CHECK(Groups(given) == "a | b");
  CHECK(Why(given, "a", "b") == "neither of their clusters waits for the other");
  auto rules = given.Rules();
  rules.join_unconnected = true;
  CHECK(Groups(given.graph, PlanClusters(given.graph, rules)) == "a b");
}

TEST_CASE("A cluster reads before it writes") {
  CHECK(Groups({"v Var", "r Read v", "a Neg r", "w Write v a", "again Write v a ^w"}) == "r a w again");
  const ClusteredGraph given = {"v Var", "u Var", "k Const", "w Write v k", "r Read u ^w", "a Neg r"};
  CHECK(Groups(given) == "k w | r a");
  CHECK(Why(given, "k", "a") == "a read of state follows a write: w -> r");
}

TEST_CASE("In a program order, no cluster reaches across a write that it would see") {
  ClusteredGraph given = {"v Var", "x In", "r Read v", "w HostBump v x", "s Read v", "sum Add r s"};
  CHECK(Groups(given) == "r s sum");
  given.order = ExecutionOrder::kProgram;
  CHECK(Groups(given) == "r | s sum");
  CHECK(absl::EndsWith(Why(given, "r", "s"), "r -> w -> s"));
}

TEST_CASE("A cluster has one device, which its variables and colocated nodes share") {
  const ClusteredGraph given = {"a Const /job:w", "b Neg a /gpu:0", "c Neg b", "d Neg c /gpu:1"};
  CHECK(Groups(given) == "a b c | d");
  CHECK(Why(given, "c", "d") == "their clusters are on /job:w/device:GPU:0 and /device:GPU:1");
  CHECK(Groups({"v Var /cpu:0", "u Var /cpu:1", "r Read v", "s Read u", "a Neg r", "b Add a s /cpu:1"}) == "r a | s b");
  CHECK(Groups({"x In /cpu:1", "a Const /cpu:0", "b Neg a @x"}) == "a | b");
  const ClusteredGraph away = {"v Var /cpu:1", "r Read v /cpu:0", "s Read v"};
  CHECK(Groups(away) == "s");
  CHECK(Why(away, "r", "s") == "Read r is left out: conflicting devices");
  CHECK(Groups({"v Var", "r Read v /cpu:0", "s Read v /cpu:1"}).empty());
}

TEST_CASE("A cluster lies in one branch and one loop") {
  const ClusteredGraph branch = {"p Const", "s Switch p p", "f Add s p", "t Add s:1 p",
                                 "u Neg t", "m Merge f u",  "y Add m p"};
  CHECK(Groups(branch) == "p | f | t u | y");
  CHECK(Why(branch, "f", "t") == "one can run when the other does not");
  CHECK(Why(branch, "s", "t") == "Switch s is left out: control flow");
  const ClusteredGraph loop = {"x Const",     "step Neg x",  "e Enter x",       "k Enter step",
                               "m Merge e n", "more Less m", "s Switch m more", "sum Add s:1 k",
                               "n Next sum",  "done Exit s", "y Add done step"};
  CHECK(Groups(loop) == "x step | more | sum | y");
  CHECK(Why(loop, "x", "more") == "they are not in the same loop");
}

TEST_CASE("A cluster lies in one region, whose owner waits for what the region uses") {
  const ClusteredGraph given = {"a Const", "inner Neg a", "also Neg inner", "owner If", "b Add a owner"};
  const GraphWithBody graph{given.graph, 1, 3};
  const auto plan = PlanClusters(graph, ClusterRules{.supported = Always{}});
  CHECK(Groups(graph, plan) == "a | inner also | b");
  CHECK(plan->exclusion(3) == Exclusion::kControlFlow);
}

TEST_CASE("A constant that depends on data is computed outside, and one that depends on a shape is not") {
  CHECK(Groups({"x In", "s Shape x", "k Const", "n Add s k", "r Reshape x n"}) == "s k n r");
  const ClusteredGraph given = {"x In", "a Neg x", "n ArgMax a", "r Reshape a n"};
  CHECK(Groups(given) == "a | r");
  CHECK(Why(given, "n", "r") == "ArgMax n is left out: computes a compile-time constant from data");
  CHECK(Groups({"x In", "v Var", "n Read v", "r Reshape x n"}) == "r");
}

TEST_CASE("Scopes never mix, and a node without one joins either") {
  const ClusteredGraph given = {"a Const %one", "b Neg a", "c Neg b %two", "d Neg c"};
  CHECK(Groups(given) == "a b | c d");
  CHECK(Why(given, "b", "d") == "their clusters have the scopes one and two");
}

TEST_CASE("A cluster has a least worth and a largest size") {
  const ClusteredGraph given = {"k Const", "a Neg k", "b Neg a", "c Neg b", "d Neg c", "e Neg d"};
  auto rules = given.Rules();
  rules.max_size = 3;
  CHECK(Groups(given.graph, PlanClusters(given.graph, rules)) == "k a b | c d e");
  CHECK(PlanClusters(given.graph, rules)->separation(0, 5).cause == Separation::kSize);
  rules.min_worth = 3;
  CHECK(Groups(given.graph, PlanClusters(given.graph, rules)) == "c d e");
  CHECK(PlanClusters(given.graph, rules)->exclusion(1) == Exclusion::kNotWorthIt);
  rules.max_size = 0;
  CHECK(PlanClusters(given.graph, rules).status().message() == "max_size: got 0, want at least 1");
}

TEST_CASE("A given cluster stays as it is, counts as one node, and keeps its name") {
  const ClusteredGraph given = {"a Const", "in Neg a [cluster_0", "out Const [cluster_0", "b Add a out",
                                "cluster_1 In"};
  const auto plan = PlanClusters(given.graph, given.Rules());
  CHECK(Groups(given.graph, plan) == "a | in out | b");
  CHECK(plan->cluster(1) == "cluster_0");
  CHECK(plan->cluster(0) == "cluster_2");
}

TEST_CASE("Clustering refuses a malformed graph, and its plan another graph") {
  const ClusteredGraph cycle = {"a Neg b", "b Neg a"}, one = {"a Const"}, empty;
  CHECK(CauseOf<GraphError>(PlanClusters(cycle.graph, cycle.Rules()).status()) == GraphError::kCycle);
  const auto plan = PlanClusters(empty.graph, empty.Rules());
  CHECK(plan->cluster_count() == 0);
  CHECK(plan->cluster(7).empty());
  CHECK(absl::StartsWith(plan->Explain(one.graph, 0), "the plan was made for another graph"));
  CHECK(CauseOf<GraphError>(PlanEncapsulation(one.graph, one.Rules(), *plan).status()) == GraphError::kOtherGraph);
}

}  // namespace
}  // namespace xjit::testing
