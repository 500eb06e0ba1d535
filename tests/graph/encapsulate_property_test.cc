#include <algorithm>
#include <map>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "graph/clustered_graph.h"
#include "graph/launch_interpreter.h"
#include "support/catch.h"

namespace xjit::testing {
namespace {

/// Two variables, which their users take turns at, and then arithmetic and branches.
ClusteredGraph RandomClusters(std::mt19937& random) {
  const auto pick = [&](std::vector<std::string> choices) { return choices[random() % choices.size()]; };
  const auto any_device = [&] {
    return random() % 4 != 0 ? "" : pick({"/cpu:0", "/cpu:0", "/cpu:1", "/gpu:0", "/cpu:*", "/job:a", "/job:b"});
  };
  ClusteredGraph given = {"v Var", "w Var", "h View v", "x Const"};
  given.tags[0].device = any_device(), given.tags[1].device = any_device();
  std::vector<TinyNode>& nodes = given.graph.nodes;
  const auto any_value = [&] {
    const NodeId node = 3 + random() % (nodes.size() - 3);
    return Value{node, (nodes[node].op == "Pair" || nodes[node].op == "Switch") && random() % 2 == 0};
  };
  std::vector<NodeId> last_use;
  std::string cluster;
  while (nodes.size() < 14) {
    const NodeId id = nodes.size();
    TinyNode node{absl::StrCat("n", id), pick({"Const", "Sub", "Sub", "Pair", "Reshape", "Bump", "Switch", "Merge"})};
    node.literal = random() % 100;
    if (node.op != "Const") node.inputs = {any_value(), any_value()};
    if (node.op == "Bump") node.inputs[0] = {static_cast<NodeId>(random() % 3), 0};
    if (node.op == "Bump") node.after = std::exchange(last_use, {id});
    if (node.op != "Merge" && random() % 6 == 0) node.after.push_back(any_value().node);
    if (random() % 3 == 0) cluster = pick({"", "c", "d", "e", "f"});
    given.tags.push_back({node.op == "Switch" || node.op == "Merge" ? "" : cluster, any_device(), ""});
    if (random() % 10 == 0) given.colocated.emplace_back(id, random() % id);
    nodes.push_back(node);
  }
  given.fetched = {any_value(), any_value(), any_value(), {13, 0}};
  return given;
}

/// Each launch's device, signature and overridden members, by name.
std::set<std::string> Summary(const ClusteredGraph& given, const EncapsulationPlan<>& plan) {
  std::set<std::string> lines;
  for (const auto& launch : plan.launches()) {
    std::string line = launch.name + " on " + launch.device.value_or(DeviceName{}).ToString();
    for (const InputKind kind : launch.input_kinds) line += NameOf(kind);
    for (const Value result : launch.results) absl::StrAppend(&line, given.graph.nodes[result.node].name, result.port);
    lines.insert(line);
    for (const auto& request : launch.overridden) lines.insert("overridden " + given.graph.nodes[request.node].name);
  }
  return lines;
}

/// A launch meets every request of its variables, and every request of a member that it does not list as overridden.
void CheckRequests(const ClusteredGraph& given, const LaunchNode<DeviceName>& launch) {
  const auto meets = [&](NodeId node) {
    return launch.device.value_or(DeviceName{}).Refines(DeviceName::Parse(given.tags[node].device).value());
  };
  for (const NodeId member : launch.body) {
    REQUIRE(meets(member) == (std::ranges::count(launch.overridden, member, &DeviceRequest<DeviceName>::node) == 0));
    const TinyNode& node = given.graph.nodes[member];
    if (node.op == "Bump") REQUIRE(meets(given.Find(given.graph.nodes[node.inputs[0].node].name == "w" ? "w" : "v")));
  }
}

TEST_CASE("Shuffling the nodes changes neither device nor verdict, and encapsulating changes no result") {
  std::map<std::optional<ClusterError>, int> verdicts;
  int softened = 0;
  for (unsigned seed = 0; seed < 4000; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const ClusteredGraph given = RandomClusters(random), shuffled = Shuffled(given, random);
    const bool soft = seed % 2 == 0;
    const auto plan = given.Plan(soft), other = shuffled.Plan(soft);
    REQUIRE(plan.status().code() == other.status().code());
    REQUIRE(CauseOf<ClusterError>(plan.status()) == CauseOf<ClusterError>(other.status()));
    ++verdicts[CauseOf<ClusterError>(plan.status())];
    if (!plan.ok()) continue;
    REQUIRE(Summary(given, *plan) == Summary(shuffled, *other));
    const auto expected = LaunchInterpreter(given, nullptr).Results();
    REQUIRE(LaunchInterpreter(given, &*plan).Results() == expected);
    REQUIRE(LaunchInterpreter(shuffled, &*other).Results() == expected);
    for (const auto& launch : plan->launches()) {
      CheckRequests(given, launch);
      REQUIRE((soft || launch.overridden.empty()));
      softened += !launch.overridden.empty();
    }
  }
  // The graphs reach every kind of outcome.
  CHECK(verdicts[std::nullopt] > 1000);
  CHECK(verdicts[ClusterError::kAcrossConditions] > 200);
  CHECK(verdicts[ClusterError::kReentered] > 200);
  CHECK(verdicts[ClusterError::kDeviceConflict] > 100);
  CHECK(softened > 50);
}

}  // namespace
}  // namespace xjit::testing
