#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "graph/clustered_graph.h"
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

ClusteredGraph Shuffled(const ClusteredGraph& given, std::mt19937& random) {
  std::vector<NodeId> places(given.tags.size());
  std::iota(places.begin(), places.end(), 0);
  for (std::size_t i = 1; i < places.size(); ++i) std::swap(places[i], places[random() % (i + 1)]);
  ClusteredGraph result = given;
  for (NodeId node = 0; node < places.size(); ++node) {
    result.tags[places[node]] = given.tags[node];
    TinyNode& moved = result.graph.nodes[places[node]] = given.graph.nodes[node];
    for (Value& input : moved.inputs) input.node = places[input.node];
    for (NodeId& input : moved.after) input = places[input];
  }
  for (auto& [a, b] : result.colocated) a = places[a], b = places[b];
  for (Value& value : result.fetched) value.node = places[value.node];
  return result;
}

/// Runs nodes on demand. A value on the side that a Switch did not take is dead, and so is whatever needs it.
/// With a plan, a member runs only within its launch, which sees nothing but what the plan gives it.
class Interpreter {
 public:
  using Number = std::optional<long>;

  Interpreter(const ClusteredGraph& given, const EncapsulationPlan<>* plan) : given_(given), plan_(plan) {}

  /// The fetched values, and then the variables.
  std::vector<Number> Results() {
    for (NodeId node = 0; node < given_.tags.size(); ++node) Run(node);
    std::vector<Number> results;
    for (const Value value : given_.fetched) results.push_back(Get(value));
    results.insert(results.end(), variables_.begin(), variables_.end());
    return results;
  }

 private:
  struct Outputs {
    bool ran = false;
    std::vector<Number> values = {{}, {}};
  };

  const LaunchNode<DeviceName>* LaunchOf(NodeId node) const { return plan_ ? plan_->LaunchOf(node) : nullptr; }

  Number Get(Value value) {
    return Run(value.node).values.at(LaunchOf(value.node) ? plan_->ResultIndex(value).value() : value.port);
  }

  Outputs Compute(const TinyNode& node, const std::vector<Number>& in) {
    if (node.op == "Merge") return {in[0] || in[1], {in[0] ? in[0] : in[1]}};
    if (std::ranges::count(in, Number()) > 0) return {};
    if (node.op == "Var") return {true, {node.name == "w"}};
    if (node.op == "Const") return {true, {node.literal}};
    if (node.op == "Sub") return {true, {*in[0] - *in[1]}};
    if (node.op == "Bump") return {true, {variables_.at(*in[0]) = 3 * variables_.at(*in[0]) + *in[1]}};
    if (node.op == "Switch") return {true, {*in[1] % 2 == 0 ? in[0] : Number(), *in[1] % 2 != 0 ? in[0] : Number()}};
    return {true, in};
  }

  Outputs RunLaunch(const LaunchNode<DeviceName>& launch, const std::vector<Number>& arguments) {
    std::map<NodeId, Outputs> inside;
    for (const NodeId member : launch.body) {
      const TinyNode& node = given_.graph.nodes[member];
      std::vector<Number> in;
      for (const Value input : node.inputs) {
        const auto index = plan_->InputIndex(member, in.size());
        in.push_back(index ? arguments.at(*index) : inside.at(input.node).values.at(input.port));
      }
      inside[member] = Compute(node, in);
    }
    Outputs outputs{true, {}};
    for (const Value result : launch.results) outputs.values.push_back(inside.at(result.node).values.at(result.port));
    return outputs;
  }

  Outputs Run(NodeId id) {
    const auto* launch = LaunchOf(id);
    if (launch != nullptr) id = launch->body[0];
    if (done_.contains(id)) return done_[id];
    REQUIRE(started_.insert(id).second);  // Or else it waits for itself.
    const TinyNode& node = given_.graph.nodes[id];
    bool live = true;
    for (const NodeId input : launch ? launch->control_inputs : node.after) live &= Run(input).ran;
    std::vector<Number> in;
    for (const Value input : launch ? launch->inputs : node.inputs) in.push_back(Get(input));
    if (launch == nullptr) return done_[id] = live ? Compute(node, in) : Outputs{};
    live &= std::ranges::count(in, Number()) == 0;
    return done_[id] = live ? RunLaunch(*launch, in) : Outputs{false, std::vector<Number>(launch->results.size())};
  }

  const ClusteredGraph& given_;
  const EncapsulationPlan<>* plan_;
  std::map<NodeId, Outputs> done_;
  std::set<NodeId> started_;
  std::array<long, 2> variables_ = {1, 2};
};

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
    const auto expected = Interpreter(given, nullptr).Results();
    REQUIRE(Interpreter(given, &*plan).Results() == expected);
    REQUIRE(Interpreter(shuffled, &*other).Results() == expected);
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
