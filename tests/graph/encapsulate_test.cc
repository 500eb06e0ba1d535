#include <absl/hash/hash.h>
#include <absl/strings/str_join.h>
#include <xjit/launch/function_layout.h>

#include <map>
#include <string>
#include <vector>

#include "graph/clustered_graph.h"
#include "support/catch.h"

namespace {

/// The accelerators that a node can run on, one bit each.
struct Allowed {
  unsigned bits;
  friend bool operator==(Allowed, Allowed) = default;
};

}  // namespace

template <>
struct xjit::PlacementTraits<Allowed> {
  static std::optional<Allowed> Merge(Allowed a, Allowed b) {
    return (a.bits & b.bits) != 0 ? std::optional(Allowed{a.bits & b.bits}) : std::nullopt;
  }
  static std::string ToString(Allowed allowed) { return absl::StrCat("set ", allowed.bits); }
};

namespace xjit::testing {
namespace {

using Strings = std::vector<std::string>;

DeviceName Named(const char* text) { return DeviceName::Parse(text).value(); }

/// "c=/device:GPU:0 d=", or the refusal.
std::string Outcome(const ClusteredGraph& given, bool soft = false) {
  const auto plan = given.Plan(soft);
  if (!plan.ok()) return std::string(plan.status().message());
  std::map<std::string, std::string> devices;
  for (const auto& launch : plan->launches()) devices[launch.name] = launch.device.value_or(DeviceName{}).ToString();
  return absl::StrJoin(devices, " ", absl::PairFormatter("="));
}

std::optional<ClusterError> Cause(const ClusteredGraph& given) { return CauseOf<ClusterError>(given.Plan().status()); }

Strings Names(const ClusteredGraph& given, const std::vector<NodeId>& nodes) {
  Strings names;
  for (const NodeId node : nodes) names.push_back(given.graph.nodes[node].name);
  return names;
}

Strings Names(const ClusteredGraph& given, const std::vector<Value>& values) {
  Strings names;
  for (const Value value : values) names.push_back(given.graph.nodes[value.node].name + (value.port > 0 ? ":1" : ""));
  return names;
}

TEST_CASE("A device name has one canonical form") {
  CHECK(Named("/gpu:1/task:007/job:w").ToString() == "/job:w/task:7/device:GPU:1");
  CHECK(Named("/gpu:1/device:CPU").ToString() == "/device:CPU:*");
  CHECK(Named("/job:*/device:*:3") == DeviceName{.number = 3});
  CHECK(Named("/") == DeviceName{});
  CHECK(absl::HashOf(Named("/gpu:1")) == absl::HashOf(Named("/device:GPU:1")));
  CHECK(absl::HashOf(Named("/gpu:0")) != absl::HashOf(Named("/gpu:*")));
  CHECK(Named("/device:gpu:0") != Named("/gpu:0"));
  CHECK(DeviceName::ParseFullOrLocal("CPU:0").value() == Named("/cpu:0"));
  CHECK_FALSE(DeviceName::ParseFullOrLocal("GPU:*").ok());
}

TEST_CASE("A malformed device name is refused, and so is a number that overflows") {
  CHECK(Named("/gpu:2147483647").number == 2147483647);
  const std::string text = GENERATE("/gpu:2147483648", "/gpu:4294967297", "CPU:0", "/cpu:0/", "/tpu:0", "/task:-1");
  const absl::Status status = DeviceName::Parse(text).status();
  CHECK(CauseOf<GraphError>(status) == GraphError::kMalformed);
  CHECK(absl::StartsWith(status.message(), "'" + text + "' is not a device name"));
}

TEST_CASE("Device names merge field by field, and a soft conflict sticks") {
  CHECK(Named("/job:a").Merge(Named("/gpu:0")) == Named("/job:a/gpu:0"));
  CHECK_FALSE(Named("/gpu:0").CompatibleWith(Named("/gpu:1")));
  CHECK(Named("/gpu:1").Refines(Named("/gpu:*")));
  CHECK_FALSE(Named("/gpu:*").Refines(Named("/gpu:1")));
  CHECK(DeviceName::SoftMerge({Named("/gpu:0"), Named("/gpu:1"), Named("/gpu:0")}) == Named("/gpu:*"));
  CHECK(DeviceName::SoftMerge({Named("/job:a/gpu:0"), Named("/cpu:0"), Named("/gpu:0")}) == Named("/job:a"));
  CHECK_FALSE(DeviceName::SoftMerge({Named("/task:0"), Named("/task:1")}).has_value());
}

TEST_CASE("A launch takes its members' device") {
  CHECK(Outcome({"x In", "a Neg x [c /gpu:0", "b Abs a [c /gpu:0"}) == "c=/device:GPU:0");
  CHECK(Outcome({"x In /cpu:0", "a Neg x [c", "b Abs a [c /gpu:1"}) == "c=/device:GPU:1");
  CHECK(Outcome({"a In [c /job:w", "b Abs a [c /gpu:0"}) == "c=/job:w/device:GPU:0");
  CHECK(Outcome({"a In [c /gpu:0 =/cpu:1", "b Abs a [c /cpu:*"}) == "c=/device:CPU:1");
  CHECK(Outcome({"a In [c", "b Abs a [d /gpu:1"}) == "c= d=/device:GPU:1");
}

TEST_CASE("A hard conflict names two nodes and both devices") {
  const ClusteredGraph given = {"j In [c /job:w", "a In [c /gpu:0", "m Abs a [c /gpu:*", "b Abs m [c /gpu:1"};
  CHECK(Outcome(given) ==
        "cluster c cannot be placed: member a asks for /device:GPU:0, but member b asks for /device:GPU:1");
  CHECK(Cause(given) == ClusterError::kDeviceConflict);
  CHECK(Outcome({"a In [c /device:*:3", "b In [c /gpu:1"}) ==
        "cluster c cannot be placed: member a asks for /device:*:3, but member b asks for /device:GPU:1");
}

TEST_CASE("Soft placement drops what is disputed, and lists the requests that it did not meet") {
  const ClusteredGraph given = {"a In [c /gpu:0", "b In [c /gpu:1", "e In [c /gpu:0", "f In [c /job:w/gpu:*"};
  const auto plan = given.Plan(true);
  REQUIRE_OK(plan.status());
  CHECK(plan->launches()[0].device == Named("/job:w/gpu:*"));
  std::vector<NodeId> overridden;
  for (const auto& request : plan->launches()[0].overridden) overridden.push_back(request.node);
  CHECK(Names(given, overridden) == Strings{"a", "b", "e"});
  CHECK(Outcome({"a In [c /task:1/gpu:0", "b In [c /cpu:0"}, true) == "c=/task:1");
  CHECK(Outcome({"a In [c /job:a", "b In [c /job:b"}, true) ==
        "cluster c cannot be placed: member a asks for /job:a, but member b asks for /job:b");
}

TEST_CASE("A launch is never parted from its variables") {
  const ClusteredGraph elsewhere = {"v Var /cpu:1", "h View v", "r Read h [c /cpu:0"};
  CHECK(Outcome(elsewhere) ==
        "cluster c cannot be placed: variable v is on /device:CPU:1, but member r asks for /device:CPU:0");
  CHECK(Outcome(elsewhere, true) == "c=/device:CPU:1");
  CHECK(ExplainDevice(elsewhere.graph, elsewhere.Plan(true)->launches()[0]) == "variable v is on /device:CPU:1");
  CHECK(Outcome({"v Var /cpu:1", "w Var /cpu:0", "r Read v [c", "s Read w [c"}, true) ==
        "cluster c cannot be placed: variable v is on /device:CPU:1, but variable w is on /device:CPU:0");
}

TEST_CASE("A variable without a device ties together all that use it") {
  CHECK(Outcome({"v Var", "r Read v [c", "s Read v [d /cpu:1"}) == "c=/device:CPU:1 d=/device:CPU:1");
  CHECK(Outcome({"v Var", "r Read v [c /cpu:0", "s Read v [d /cpu:1"}) ==
        "cluster d cannot be placed: it shares a variable or a colocation group with c, whose member r asks for "
        "/device:CPU:0, but member s asks for /device:CPU:1");
  CHECK(Outcome({"v Var", "init Read v /cpu:1", "r Read v [c"}) == "c=/device:CPU:1");
  CHECK(Outcome({"v Var /gpu:0", "save Read v /cpu:0", "r Read v [c"}) == "c=/device:GPU:0");
}

TEST_CASE("Colocation places the launch, and moves to it") {
  const ClusteredGraph given = {"x In /gpu:1", "m In @x", "a Neg x [c @m", "b Abs a [c @a", "y Out b @b", "z In [d @y"};
  CHECK(Outcome(given) == "c=/device:GPU:1 d=/device:GPU:1");
  CHECK(Names(given, given.Plan()->launches()[0].colocated) == Strings{"m", "y"});
  CHECK(Outcome({"a In [c /gpu:0", "y Out a @a /gpu:1"}) ==
        "cluster c cannot be placed: member a asks for /device:GPU:0, but colocated node y asks for /device:GPU:1");
}

TEST_CASE("Placement works on the user's own type of device") {
  const ClusteredGraph given = {"a In", "b In", "e In"};
  const auto plan = [&](std::vector<unsigned> bits, bool soft) {
    return PlanEncapsulation(given.graph, EncapsulationRules{
                                              .cluster = [](NodeId) { return "c"; },
                                              .device = [&](NodeId node) { return std::optional(Allowed{bits[node]}); },
                                              .soft_placement = soft,
                                          });
  };
  CHECK(plan({7, 6, 3}, false)->launches()[0].device == Allowed{2});
  CHECK(plan({3, 6, 5}, false).status().message() ==
        "cluster c cannot be placed: the others need set 2, but member e asks for set 5");
  const auto soft = plan({3, 6, 5}, true);
  CHECK_FALSE(soft->launches()[0].device.has_value());
  CHECK(soft->launches()[0].overridden.size() == 3);
}

TEST_CASE("Inputs are constants, then arguments, then resources, each once") {
  ClusteredGraph given = {"v Var",           "size Var",       "z In",           "like In",
                          "dims In",         "r Read v [c",    "n Read size [c", "s Shape like [c",
                          "t Add s dims [c", "u Add t n [c",   "w Add r z [c",   "p Reshape w u [c",
                          "q Pair p z [c",   "y Out q:1 p q:1"};
  given.fetched = {{given.Find("w"), 0}, {given.Find("z"), 0}};
  const auto plan = given.Plan();
  REQUIRE_OK(plan.status());
  const auto& launch = plan->launches()[0];
  CHECK(Names(given, launch.inputs) == Strings{"dims", "like", "z", "size", "v"});
  const FunctionLayout layout = FunctionLayout::FromKinds(launch.name, launch.input_kinds);
  CHECK(layout.constants == std::vector{0, 3});
  CHECK(layout.resources == std::vector{3, 4});
  CHECK(Names(given, launch.results) == Strings{"p", "q:1", "w"});
  CHECK(plan->InputIndex(given.Find("q"), 1) == 2U);
  CHECK_FALSE(plan->InputIndex(given.Find("q"), 0).has_value());
  CHECK(plan->ResultIndex({given.Find("q"), 1}) == 1U);
  CHECK_FALSE(plan->ResultIndex({given.Find("q"), 0}).has_value());
  CHECK(plan->IsConstant(given.Find("n")));
  CHECK_FALSE(plan->IsConstant(given.Find("r")));
}

TEST_CASE("Two handles to one variable are one input, and the launch waits for both") {
  const ClusteredGraph given = {"v Var", "h View v", "r Read v [c", "s Read h [c"};
  const auto plan = given.Plan();
  CHECK(Names(given, plan->launches()[0].inputs) == Strings{"v"});
  CHECK(Names(given, plan->launches()[0].control_inputs) == Strings{"h"});
  CHECK(plan->InputIndex(given.Find("s"), 0) == 0U);

  const ClusteredGraph branch = {"v Var", "p In", "h Switch v p", "r Pair v h:1 [c"};
  CHECK(Names(branch, branch.Plan()->launches()[0].inputs) == Strings{"h:1"});
}

TEST_CASE("Control edges that cross the boundary move to the launch, once each") {
  const ClusteredGraph given = {"p In", "e In [d", "f In [d", "b In ^p ^a ^f [c", "a In ^p ^e [c", "q In ^a ^b"};
  const auto plan = given.Plan();
  const auto& launch = *plan->LaunchOf(given.Find("a"));
  CHECK(Names(given, launch.body) == Strings{"a", "b"});
  CHECK(Names(given, launch.control_inputs) == Strings{"p", "e"});
  CHECK(Names(given, launch.control_outputs) == Strings{"q"});
  CHECK(plan->LaunchOf(given.Find("q")) == nullptr);
}

TEST_CASE("A path that leaves a cluster and returns is refused and shown") {
  const ClusteredGraph direct = {"a In [c", "mid Exp a", "b Abs mid [c"};
  CHECK(Outcome(direct) == "cluster c would wait for itself: a (in c) -> mid -> b (in c)");
  CHECK(Cause(direct) == ClusterError::kReentered);
  CHECK(Outcome({"a In [c", "mid In ^a", "b In ^mid [c"}) == Outcome(direct));
  CHECK(Outcome({"a In [c", "e Neg a [d", "f In [d", "b Neg f [c"}) ==
        "cluster c would wait for itself: a (in c) -> e (in d) -> f (in d) -> b (in c)");
}

TEST_CASE("Nodes that run under different conditions never share a launch") {
  const auto branches = [](std::initializer_list<const char*> members) {
    ClusteredGraph given = {"x In",
                            "p In",
                            "q In",
                            "s Switch x p",
                            "again Switch x p",
                            "no Const ^f",
                            "yes Const ^t",
                            "f View s",
                            "t View s:1",
                            "also Neg again:1",
                            "m Merge no yes",
                            "after Neg m",
                            "inner Switch t q",
                            "i0 Neg inner",
                            "i1 Neg inner:1",
                            "im Merge i0 i1",
                            "rejoined Neg im",
                            "odd Merge no i1",
                            "rare Neg odd",
                            "free Const"};
    for (const char* member : members) given.tags[given.Find(member)].cluster = "c";
    return Outcome(given);
  };
  CHECK(branches({"no", "yes"}) ==
        "cluster c spans conditions: no runs only on side 0 of Switch s, but yes runs only on side 1 of Switch s");
  CHECK(branches({"yes", "free"}) ==
        "cluster c spans conditions: yes runs only on side 1 of Switch s, but free does not depend on Switch s");
  CHECK(branches({"rare", "free"}) ==
        "cluster c spans conditions: rare runs only if Merge odd does, but free does not depend on Merge odd");
  CHECK(branches({"yes", "also"}) == "c=");
  CHECK(branches({"after", "free"}) == "c=");
  CHECK(branches({"rejoined", "also"}) == "c=");
  CHECK(branches({"m"}) == "cluster c holds Merge m, but control flow must stay outside");
}

TEST_CASE("A Merge ends a condition only if it has every side") {
  const auto merged = [](const std::string& op) {
    return Outcome({"x In", "s " + op + " x x", "m Merge s s:1", "a Neg m [c", "b Const [c"});
  };
  CHECK(merged("Switch") == "c=");
  CHECK(merged("Switch3") ==
        "cluster c spans conditions: a runs only if Merge m does, but b does not depend on Merge m");
}

TEST_CASE("A launch runs only on the sides from which its handles come") {
  const ClusteredGraph given = {"v Var", "p In", "q In", "h Switch v p", "k Switch v q", "r Pair h:1 k:1 [c"};
  CHECK(Names(given, given.Plan()->launches()[0].inputs) == Strings{"h:1", "k:1"});
}

TEST_CASE("A cluster lies in one loop, and no path returns to it through one") {
  const auto loop = [](std::initializer_list<const char*> members) {
    ClusteredGraph given = {"x In",        "step In",         "e Enter x",  "k Enter step", "m Merge e n",
                            "more Less m", "s Switch m more", "i View s:1", "sum Add i k",  "n Next sum",
                            "done Exit s", "after Neg done",  "free Const"};
    for (const char* member : members) given.tags[given.Find(member)].cluster = "c";
    return Outcome(given);
  };
  CHECK(loop({"i", "sum"}) == "c=");
  CHECK(loop({"after", "free"}) == "c=");
  CHECK(loop({"step", "sum"}) == "cluster c spans loop frames: step is in no loop, but sum is in the loop Enter");
  CHECK(absl::StartsWith(loop({"more", "sum"}), "cluster c spans conditions"));
  CHECK(loop({"step", "after"}) == "cluster c would wait for itself: step (in c) -> k -> done -> after (in c)");
  CHECK(loop({"n"}) == "cluster c holds Next n, but control flow must stay outside");
  CHECK(Cause({"x In", "e Enter1 x", "f Enter2 x", "a Neg e [c", "b Neg f [c"}) == ClusterError::kAcrossLoops);
}

TEST_CASE("A cluster may hold a whole loop or branch, if the compiler takes control flow") {
  const auto outcome = [](ClusteredGraph given, const std::string& outside, const std::string& fetched = "x") {
    for (NodeId node = 1; node < given.tags.size(); ++node) given.tags[node].cluster = "c";
    given.tags[given.Find(outside)].cluster = "";
    given.fetched = {{given.Find(fetched)}};
    CHECK_FALSE(given.Plan().ok());
    given.whole_control_flow = true;
    return Cause(given);
  };
  const ClusteredGraph loop = {"x In",       "e Enter x", "m Merge e n", "more Less m", "s Switch m more",
                               "i View s:1", "n Next i",  "done Exit s", "y Neg done"};
  CHECK(outcome(loop, "x", "y") == std::nullopt);
  CHECK(outcome(loop, "y") == std::nullopt);
  for (const char* part : {"e", "m", "more", "s", "i", "n", "done"}) CHECK(outcome(loop, part).has_value());
  CHECK(outcome(loop, "x", "i").has_value());

  const ClusteredGraph branch = {"x In", "s Switch x x", "f Neg s", "t Add s:1 x", "m Merge f t", "y Neg m"};
  CHECK(outcome(branch, "y") == std::nullopt);
  for (const char* part : {"s", "f", "t", "m"}) CHECK(outcome(branch, part) == ClusterError::kAcrossConditions);
  CHECK(outcome(branch, "x", "t") == ClusterError::kAcrossConditions);
}

TEST_CASE("In a program order, a launch moves no access to state past another") {
  const auto outcome = [](ClusteredGraph given) {
    CHECK(Outcome(given) == "c=");
    given.order = ExecutionOrder::kProgram;
    return Outcome(given);
  };
  CHECK(outcome({"v Var", "a Read v [c", "w Write v", "b Read v [c"}) ==
        "cluster c would wait for itself: a (in c) -> w -> b (in c), given the rules `effect` and `order`");
  CHECK(outcome({"v Var", "a Read v [c", "r Read v", "b Read v [c"}) == "c=");
  CHECK(outcome({"v Var", "u Var", "a Read v [c", "w Write u", "b Read v [c"}) == "c=");
  CHECK(outcome({"v Var", "a Read v [c", "anything Write", "b Read v [c"}) != "c=");
  CHECK(outcome({"x In", "a Neg x [c", "w Inplace x", "b Neg x [c"}) != "c=");

  ClusteredGraph late = {"v Var", "a Const [c", "w Write v", "b Read v [c"};
  late.order = ExecutionOrder::kProgram;
  CHECK(Names(late, late.Plan()->order()) == Strings{"v", "w", "a", "b"});
}

TEST_CASE("Unless the rules say otherwise, whatever takes a handle may write it, in a program order") {
  const ClusteredGraph given = {"v Var", "a Read v [c", "w Write v", "b Read v [c"};
  const auto shared = given.Rules();
  EncapsulationRules rules{.cluster = shared.cluster, .variable = shared.variable};
  CHECK(CauseOf<ClusterError>(PlanEncapsulation(given.graph, rules).status()) == ClusterError::kReentered);
  rules.order = ExecutionOrder::kDataflow;
  CHECK(PlanEncapsulation(given.graph, rules).ok());
}

TEST_CASE("A malformed graph or rule is an error of another kind than a refusal") {
  const auto cause = [](const ClusteredGraph& given) { return CauseOf<GraphError>(given.Plan().status()); };
  CHECK(cause({"a Neg b [c", "b Neg a [c"}) == GraphError::kCycle);
  CHECK(cause({"a Neg ghost [c"}) == GraphError::kDanglingInput);
  CHECK(cause({"a In [c @ghost"}) == GraphError::kDanglingInput);
  CHECK(cause({"m Merge n", "n Next m"}) == GraphError::kMalformed);
  CHECK(cause({"x In", "e Enter x", "done Exit e", "f Enter done"}) == GraphError::kCycle);
  CHECK(ClusteredGraph().Plan()->launches().empty());
}

TEST_CASE("Branches nest to any depth, but conditions that take quadratic time are refused") {
  ClusteredGraph given;
  const auto add = [&](const char* op, std::vector<Value> inputs) {
    given.tags.emplace_back();
    return given.graph.Add("", op, std::move(inputs));
  };
  const Value x = add("In", {});
  std::vector<Value> switches;
  for (Value inner = x; switches.size() < 3000; inner = add("Neg", {{switches.back().node, 1}})) {
    switches.push_back(add("Switch", {inner, add("In", {})}));
  }
  Value merged = {switches.back().node, 1};
  for (auto at = switches.rbegin(); at != switches.rend(); ++at) merged = add("Merge", {*at, merged});
  add("Neg", {merged});
  add("Const", {});
  given.tags.back().cluster = given.tags.end()[-2].cluster = "c";
  CHECK(Outcome(given) == "c=");

  for (const Value early : switches) add("Add", {early, {switches.back().node, 1}});
  CHECK(CauseOf<GraphError>(given.Plan().status()) == GraphError::kTooLarge);
}

}  // namespace
}  // namespace xjit::testing
