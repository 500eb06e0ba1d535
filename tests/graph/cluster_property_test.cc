#include <xjit/cluster.h>

#include <algorithm>
#include <map>
#include <random>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "graph/clustered_graph.h"
#include "graph/launch_interpreter.h"
#include "support/catch.h"

namespace xjit::testing {
namespace {

/// Two variables, and then arithmetic, branches, and ops that the compiler lacks. In a dataflow graph, control edges
/// order the accesses to each variable; in a program, only their numbers do.
ClusteredGraph RandomUnclustered(std::mt19937& random, ExecutionOrder order) {
  const auto rarely = [&](std::vector<std::string> choices) {
    return random() % 8 != 0 ? "" : choices[random() % choices.size()];
  };
  const auto any_device = [&] { return rarely({"/cpu:0", "/cpu:0", "/cpu:1", "/cpu:*", "/job:a"}); };
  const std::vector<std::string> ops = {"Const", "Sub",  "Sub",  "Sub",  "Sub",      "Pair",   "Reshape",
                                        "Host",  "Read", "Bump", "Read", "HostBump", "Switch", "Merge"};
  ClusteredGraph given = {"v Var", "w Var", "h View v", "x Const"};
  given.order = order;
  given.tags[0].device = any_device(), given.tags[1].device = any_device();
  std::vector<TinyNode>& nodes = given.graph.nodes;
  const auto any_value = [&] {
    const NodeId node = nodes.size() - 1 - random() % std::min<std::size_t>(nodes.size() - 3, 6);
    return Value{node, (nodes[node].op == "Pair" || nodes[node].op == "Switch") && random() % 2 == 0};
  };
  std::map<bool, std::vector<NodeId>> last_use;
  while (nodes.size() < 24) {
    const NodeId id = nodes.size();
    TinyNode node{absl::StrCat("n", id), ops[random() % ops.size()]};
    node.literal = random() % 100;
    if (node.op != "Const") node.inputs = {any_value(), any_value()};
    if (node.op == "Read" || node.op.ends_with("Bump")) {
      node.inputs[0] = {static_cast<NodeId>(random() % 3), 0};
      if (node.op == "Read") node.inputs.pop_back();
      if (order == ExecutionOrder::kDataflow) node.after = std::exchange(last_use[node.inputs[0].node == 1], {id});
    }
    if (node.op != "Merge" && random() % 8 == 0) node.after.push_back(any_value().node);
    given.tags.push_back({"", any_device(), "", rarely({"one", "two"})});
    if (random() % 20 == 0) given.colocated.emplace_back(id, random() % id);
    nodes.push_back(node);
    given.fetched.push_back({id});
  }
  return given;
}

std::map<std::string, std::string> ClustersByName(const ClusteredGraph& given, const ClusterPlan& plan) {
  std::map<std::string, std::string> clusters;
  for (NodeId node = 0; node < given.tags.size(); ++node) clusters[given.graph.nodes[node].name] = plan.cluster(node);
  return clusters;
}

/// What encapsulation does not check for itself.
void CheckMembers(const ClusteredGraph& given, absl::Span<const NodeId> members) {
  std::set<std::string> scopes = {""};
  std::set<NodeId> written;  // The writes, and the members that follow one.
  for (const NodeId member : members) {
    const TinyNode& node = given.graph.nodes[member];
    REQUIRE_FALSE(node.op.starts_with("Host"));
    scopes.insert(given.tags[member].scope);
    const bool follows = std::ranges::any_of(node.inputs, [&](Value input) { return written.contains(input.node); }) ||
                         std::ranges::any_of(node.after, [&](NodeId input) { return written.contains(input); });
    REQUIRE_FALSE((follows && (node.op == "Read" || node.op == "Bump")));
    if (follows || node.op == "Bump") written.insert(member);
  }
  REQUIRE(scopes.size() <= 2);
}

TEST_CASE("Encapsulation accepts every plan of clusters, which changes no result and ignores the nodes' numbers") {
  std::map<Separation::Cause, int> causes;
  for (unsigned seed = 0; seed < 600; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const ExecutionOrder order = seed % 2 == 0 ? ExecutionOrder::kDataflow : ExecutionOrder::kProgram;
    const ClusteredGraph given = RandomUnclustered(random, order);
    const auto rules_of = [&](const ClusteredGraph& graph) {
      auto rules = graph.Rules();
      rules.join_unconnected = seed % 3 == 0;
      if (seed % 5 == 0) rules.max_size = 4;
      if (seed % 7 == 0) rules.min_worth = 2;
      return rules;
    };
    const auto rules = rules_of(given);
    const auto clusters = PlanClusters(given.graph, rules);
    REQUIRE_OK(clusters.status());
    const auto launches = PlanEncapsulation(given.graph, rules, *clusters, given.fetched);
    REQUIRE_OK(launches.status());
    REQUIRE(LaunchInterpreter(given, &*launches).Results() == LaunchInterpreter(given, nullptr).Results());
    for (std::size_t i = 0; i < clusters->cluster_count(); ++i) {
      REQUIRE(clusters->members(i).size() <= rules.max_size);
      CheckMembers(given, clusters->members(i));
      if (i > 0) ++causes[clusters->separation(clusters->members(i - 1)[0], clusters->members(i)[0]).cause];
    }
    if (order == ExecutionOrder::kProgram) continue;
    const ClusteredGraph shuffled = Shuffled(given, random);
    REQUIRE(ClustersByName(shuffled, *PlanClusters(shuffled.graph, rules_of(shuffled))) ==
            ClustersByName(given, *clusters));
  }
  // The graphs reach every rule, and few clusters are apart for no reason.
  using enum Separation::Cause;
  for (const auto cause : {kConditions, kScopes, kDevices, kCycle, kWriteThenRead, kSize, kUnconnected}) {
    CAPTURE(cause);
    CHECK(causes[cause] >= 10);
  }
  CHECK(causes[kMissed] * 10 < causes[kCycle]);
}

}  // namespace
}  // namespace xjit::testing
