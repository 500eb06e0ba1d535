#include <absl/strings/match.h>
#include <xjit/graph/encapsulation_rules.h>

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "commands/dedup/formats.h"
#include "interop/tensorflow/launches.h"
#include "support/catch.h"

namespace xjit::testing {
namespace {

using Strings = std::vector<std::string>;
using ByName = std::map<std::string, std::string>;

Launched Done(const std::string& text, const TensorFlowEncapsulationOptions& options = {}) {
  absl::StatusOr<Launched> launched = Encapsulate(text, options);
  REQUIRE_OK(launched.status());
  return *std::move(launched);
}

ByName After(const Strings& lines, const TensorFlowEncapsulationOptions& options = {}) {
  return Lines(Done(Clustered(lines), options).graph.node());
}

std::string Refusal(const std::string& text, const TensorFlowEncapsulationOptions& options = {}) {
  return std::string(Encapsulate(text, options).status().message());
}

const schema::tf::NodeDef& Named(const schema::tf::GraphDef& graph, const char* name) {
  const auto found = std::ranges::find_if(graph.node(), [&](const auto& node) { return node.name() == name; });
  REQUIRE(found != graph.node().end());
  return *found;
}

std::string Types(const schema::tf::NodeDef& node, const std::string& attr) {
  Strings names;
  for (const int type : node.attr().at(attr).list().type()) names.emplace_back(schema::tf::DataType_Name(type));
  return absl::StrJoin(names, " ");
}

TEST_CASE("A launch node asks for /gpu:0 if its members do, with either attribute and with or without a marker") {
  const std::string in = GENERATE(" _xla_compile_id:=launch0", " _XlaCluster:=launch0");
  const ByName expected = {{"x", "Placeholder"}, {"launch0", "XlaLaunch x /gpu:0"}, {"y", "Identity launch0"}};
  const std::string a = "a Neg x /gpu:0" + in, b = "b Abs a /gpu:0" + in;
  CHECK(After({"x Placeholder", a, b, "y Identity b"}) == expected);
  CHECK(After({"x Placeholder", a, b, "o XlaClusterOutput b", "y Identity o"}) == expected);
}

TEST_CASE("A launch node has all that TensorFlow needs to run it") {
  const Launched launched =
      Done(Clustered({"v VarHandleOp [c", "x Placeholder [c", "size Placeholder dtype=INT32", "r Reshape x size [c",
                      "u AssignAddVariableOp v r [c", "top TopKV2 r size ^u [c", "y Neg top:1 T=INT32"}));
  CHECK(launched.summary.left_outside == Strings{"v", "x"});
  CHECK(Lines(launched.graph.node()).at("c") == "XlaLaunch size x v");
  CHECK_FALSE(Named(launched.graph, "v").attr().contains("_XlaCluster"));
  const auto& launch = Named(launched.graph, "c");
  CHECK(Types(launch, "Tconstants") == "DT_INT32");
  CHECK(Types(launch, "Targs") == "DT_FLOAT");
  CHECK(Types(launch, "Tresults") == "DT_INT32");
  CHECK(launch.attr().at("Nresources").i() == 1);

  const auto& function = launched.graph.library().function(0);
  CHECK(launch.attr().at("function").func().name() == function.signature().name());
  CHECK(Lines(function.node_def()) == ByName{{"r", "Reshape arg1 arg0"},
                                             {"u", "AssignAddVariableOp arg2 r:output:0"},
                                             {"top", "TopKV2 r:output:0 arg0 ^u"}});
  CHECK(function.signature().input_arg(2).type() == schema::tf::DT_RESOURCE);
  CHECK(function.ret().at("result0") == "top:indices:0");
  CHECK(function.signature().is_stateful());
  CHECK(function.control_ret().contains("u"));
}

TEST_CASE("Whatever a shape is computed from is a constant, unless only its own shape is read") {
  const auto constants = [](const std::string& text) {
    return Done(Clustered({"x Placeholder", "n Placeholder dtype=INT32"}) + text).summary.launches.at(0).constants;
  };
  CHECK(constants(Clustered({"m Neg n T=INT32 [c", "r Reshape x m [c"})) == Strings{"n"});
  CHECK(constants(Clustered({"m Shape x [c", "r Reshape x m [c"})).empty());
  CHECK(constants(Clustered({"r fills n [c"}) + "library {" + Function("fills", BodyNode("f Fill p p"), "f:output:0") +
                  "}") == Strings{"n"});
  CHECK(constants(Clustered({"v VarHandleOp", "m ReadVariableOp v dtype=INT32 [c", "r Reshape x m [c"})) ==
        Strings{"m"});
}

TEST_CASE("A kept member can be fetched under its name, whatever its outputs") {
  const std::string split = Node("s Unpack a", Type("FLOAT") + Attr("num", "i: 2") + Attr("_XlaCluster", "s: 'c'"));
  const std::string graph = Clustered({"x Placeholder", "a Neg x [c /cpu:1", "done NoOp ^a [c"}) + split;
  CHECK(Lines(Done(graph).graph.node()) == ByName{{"x", "Placeholder"},
                                                  {"c", "XlaLaunch x /cpu:1"},
                                                  {"s", "IdentityN c c:1 /cpu:1"},
                                                  {"done", "NoOp ^c /cpu:1"}});
  CHECK(Lines(Done(graph, {.keep = {"a:0"}}).graph.node()) ==
        ByName{{"x", "Placeholder"}, {"c", "XlaLaunch x /cpu:1"}, {"a", "Identity c /cpu:1"}});
  CHECK(After({"a Const [c", "o XlaClusterOutput a"}).at("o") == "Identity c");
  CHECK(Refusal(graph, {.keep = {"z"}}) == "graph: cannot keep 'z': no node has that name");
}

TEST_CASE("Generated names avoid those that are taken") {
  const Launched launched = Done(Clustered({"x Placeholder", "arg0 Neg x [a/b", "y Abs arg0 [a_b"}) + "library {" +
                                 Function("a_b_body", "", "p") + "}");
  CHECK(launched.summary.launches.at(0).function == "a_b_body_2");
  CHECK(launched.summary.launches.at(1).function == "a_b_body_3");
  CHECK(Lines(launched.graph.library().function(1).node_def()).at("arg0") == "Neg arg0_");
  CHECK(After({"c Const [c", "y Neg c"}).at("c") == "XlaLaunch");
  CHECK(Refusal(Clustered({"c Placeholder", "y Neg c [c"})) ==
        "graph: cluster c cannot give its name to a launch node: a node that stays in the graph has it");
  CHECK(absl::StrContains(Refusal(Clustered({"y Const [^c"})), "want a letter, digit or '.'"));
}

TEST_CASE("Colocation moves to the launch node, in both directions") {
  CHECK(After({"x Placeholder", "a Neg x @x [c /cpu:1", "b Abs a @a [c", "y Neg b @b"}) ==
        ByName{{"x", "Placeholder /cpu:1"}, {"c", "XlaLaunch x /cpu:1 @x"}, {"y", "Neg c @c"}});
  CHECK(After({"a Const [c /cpu:1", "b Abs a @a [d", "y Neg b"}).at("d") == "XlaLaunch c /device:CPU:1 @c");
}

TEST_CASE("A cluster on CPU:0 that reads a variable on CPU:1 is refused, or goes to the variable") {
  const Strings lines = {"v VarHandleOp /cpu:1", "h Identity v T=RESOURCE", "r ReadVariableOp h [c /cpu:0", "y Neg r"};
  CHECK(Refusal(Clustered(lines)) ==
        "graph: cluster c cannot be placed: variable v is on /device:CPU:1, but member r asks for /device:CPU:0");
  const Launched launched = Done(Clustered(lines), {.soft_placement = true});
  CHECK(Lines(launched.graph.node()).at("c") == "XlaLaunch h /device:CPU:1");
  const auto& overridden = launched.summary.launches.at(0).overridden.at(0);
  CHECK(overridden.node + " " + overridden.device == "r /cpu:0");
}

TEST_CASE("Handles with one shared name are one resource") {
  const auto graph = [](const std::string& second) {
    return Clustered({"v VarHandleOp shared_name:=v /cpu:0", "w VarHandleOp " + second, "a ReadVariableOp v [c",
                      "b ReadVariableOp w [c"});
  };
  const auto launch = [&](const std::string& second) { return Lines(Done(graph(second)).graph.node()).at("c"); };
  CHECK(launch("shared_name:=v /device:CPU:0 container:=localhost") == "XlaLaunch v ^w /device:CPU:0");
  CHECK(launch("shared_name:=w /cpu:0") == "XlaLaunch v w /device:CPU:0");
  CHECK(Refusal(graph("shared_name:=v")) ==
        "graph: cluster c uses v and w, which have one shared_name; give them one device too");
}

TEST_CASE("Equal constants on the two sides of a Switch neither merge nor share a launch") {
  const auto after_dedup = [](const std::string& second_cluster) {
    tools::ModelFile file{
        "graph", tools::FileKind::kGraphDef, true,
        Clustered({"x Placeholder", "p Placeholder dtype=BOOL", "s Switch x p", "f Identity s", "t Identity s:1",
                   "one Const ^f [c", "uno Const ^t [" + second_cluster, "m Merge one uno"})};
    const auto result = tools::DedupTensorFlow(file, {{}, {}, "", /*text_output=*/true});
    REQUIRE_OK(result.status());
    return result->bytes;
  };
  CHECK(CauseOf<ClusterError>(Encapsulate(after_dedup("c")).status()) == ClusterError::kAcrossConditions);
  CHECK(Refusal(after_dedup("c")) ==
        "graph: cluster c spans conditions: one runs only on side 0 of Switch s, but uno runs only on side 1 of "
        "Switch s");
  const ByName apart = Lines(Done(after_dedup("d")).graph.node());
  CHECK(apart.at("c") + ", " + apart.at("d") == "XlaLaunch ^f, XlaLaunch ^t");
}

TEST_CASE("A cluster may be a loop's body, but not reach out of the loop") {
  const auto loop = [](const std::string& before) {
    return Clustered({"x Const" + before, "e Enter x frame_name:=loop", "m Merge e n", "p Less m m", "l LoopCond p",
                      "s Switch m l", "a Neg s:1 [c", "n NextIteration a", "y Exit s"});
  };
  CHECK(Lines(Done(loop("")).graph.node()).at("n") == "NextIteration c");
  CHECK(Refusal(loop(" [c")) == "graph: cluster c spans loop frames: x is in no loop, but a is in the loop loop");
}

TEST_CASE("Members that XLA cannot take are refused") {
  CHECK(Refusal(Clustered({"v VariableV2", "a Assign v v [c"})) ==
        "graph: cluster c holds Assign a, but XLA takes only resource variables, not references");
  CHECK(Refusal(Clustered({"a MyOp [c"})) ==
        "graph: cluster c holds MyOp a, whose op is neither TensorFlow's nor a function of the library");
  CHECK(After({"x MyOp", "a Neg x [c"}).at("c") == "XlaLaunch x");
}

TEST_CASE("A malformed clustered graph is an error, not a refusal") {
  const auto error = [](const std::string& text) {
    CHECK(CauseOf<GraphError>(Encapsulate(text).status()).has_value());
    return Refusal(text);
  };
  CHECK(absl::StartsWith(error(Clustered({"a Const /gpu:4294967297"})), "graph: the device of 'a': '/gpu:4294967297'"));
  CHECK(error(Clustered({"a Const @ghost"})) == "graph: 'a' is colocated with 'ghost', but no node has that name");
  CHECK(error(Clustered({"a Const _XlaCluster=BOOL"})) == "graph: the attribute _XlaCluster of 'a' is not a string");
  CHECK(absl::StartsWith(error(Clustered({"x Const", "a Neg x:1 [c"})), "graph: cannot tell the type of output 1"));
  CHECK(error(Clustered({"x Const", "a Unpack x [c"})) ==
        "graph: Unpack a lacks the attribute that counts its outputs");
}

TEST_CASE("What a SavedModel feeds stays outside, and what it fetches keeps its name") {
  tools::ModelFile file{"model", tools::FileKind::kSavedModel, true,
                        "meta_graphs { graph_def {" + Clustered({"x Const [c", "a Neg x [c", "b Neg a [c"}) +
                            "} signature_def { key: 's' value { inputs { key: 'i' value { name: 'x:0' } }"
                            "outputs { key: 'o' value { name: 'a:0' } } } } }"};
  const auto result = tools::EncapsulateTensorFlow(file, {}, /*text_output=*/false);
  REQUIRE_OK(result.status());
  CHECK(result->report.summary.left_outside == Strings{"x"});
  CHECK(result->report.summary.launches.at(0).results == Strings{"a", "b"});
}

}  // namespace
}  // namespace xjit::testing
