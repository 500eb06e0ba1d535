#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>

#include <map>
#include <string>
#include <vector>

#include "interop/tensorflow/launches.h"
#include "support/catch.h"

namespace xjit::testing {
namespace {

using NodeLines = std::map<std::string, std::string>;

Launched Auto(const std::string& text, bool everywhere = true, const std::vector<std::string>& keep = {}) {
  absl::StatusOr<Launched> launched = Encapsulate(text, {.keep = keep, .auto_cluster = everywhere});
  REQUIRE_OK(launched.status());
  return *std::move(launched);
}

/// Four ops that compute, from `input` to the node `name`.
std::string Chain(const std::string& name, const std::string& input) {
  return Clustered({name + "1 Neg " + input, name + "2 Abs " + name + "1", name + "3 Neg " + name + "2",
                    name + " Abs " + name + "3"});
}

std::string InBody(const std::vector<std::string>& lines) {
  return absl::StrReplaceAll(Clustered(lines), {{"node {", "node_def {"}});
}

std::string WhyLeftOut(const std::string& middle) {
  const Launched launched =
      Auto(Clustered({"x Placeholder", "ref VariableV2"}) + Chain("a", "x") + middle + Chain("b", "m"), true, {"b"});
  for (const auto& entry : launched.summary.left_out) {
    if (entry.example == "m") return entry.why;
  }
  return absl::StrCat(launched.summary.launches.size(), " launch");
}

TEST_CASE("An op stays out unless XLA has a kernel for its types and device, and keeps its meaning") {
  CHECK(WhyLeftOut(Clustered({"m Tanh a"})) == "1 launch");
  CHECK(WhyLeftOut(Clustered({"m Tanh a /gpu:0"})) == "1 launch");
  CHECK(WhyLeftOut(Clustered({"m Tanh a /device:TPU:0"})) == "its device is neither a CPU nor a GPU");
  CHECK(WhyLeftOut(Clustered({"m Tanh a T=INT32"})) == "XLA has no kernel for it");
  CHECK(WhyLeftOut(Clustered({"m MyOp a"})) == "XLA has no kernel for it");
  CHECK(WhyLeftOut(Clustered({"m CheckNumerics a"})) == "XLA would change its meaning");
  CHECK(WhyLeftOut(Clustered({"m RandomUniform a T=INT32"})) == "XLA would change its meaning");
  CHECK(WhyLeftOut(Clustered({"m Where a"})) == "the size of its result depends on the data");
  CHECK(WhyLeftOut(Clustered({"k Const dtype=INT32", "m Slice a k k"})) == "1 launch");
  CHECK(WhyLeftOut(Clustered({"k Placeholder dtype=INT32", "m Slice a k k"})) ==
        "its bounds depend on the data, and XLA would compile it for each");
  CHECK(WhyLeftOut(Clustered({"m AddV2 a ref"})) == "it reads a reference variable");
  CHECK(WhyLeftOut(Node("m Tanh a", Type("FLOAT") + Attr("_XlaCompile", "b: false"))) ==
        "its jit scope turns compiling off");
}

TEST_CASE("A launch holds only nodes that the same fetches need") {
  const std::string graph = Clustered({"x Placeholder", "v VarHandleOp"}) + Chain("loss", "x") + Chain("step", "loss") +
                            Clustered({"train AssignAddVariableOp v step"});
  CHECK(Auto(graph).summary.launches.size() == 1);
  const NodeLines lines = Lines(Auto(graph, true, {"loss", "train"}).graph.node());
  CHECK(lines.at("cluster_0") == "XlaLaunch x");
  CHECK(lines.at("cluster_1") == "XlaLaunch cluster_0 v");
}

TEST_CASE("An assignment stays out if it may change the shape of its variable") {
  const auto members = [](const std::string& size) {
    const std::string variable = Node("v VarHandleOp", Attr("shape", "shape { dim { size: " + size + " } }"));
    const std::string graph = variable + Chain("a", "x") + Clustered({"x Placeholder", "w AssignVariableOp v a"});
    return Auto(graph).summary.launches.at(0).members;
  };
  CHECK(members("4") == 5);
  CHECK(members("-1") == 4);
}

TEST_CASE("A jit scope is compiled whatever its size, and takes in no neighbour") {
  const std::string scoped = Node("m Tanh a", Type("FLOAT") + Attr("_XlaCompile", "b: true"));
  const std::string graph = Clustered({"x Placeholder"}) + Chain("a", "x") + scoped + Chain("b", "m");
  const Launched launched = Auto(graph, /*everywhere=*/false);
  REQUIRE(launched.summary.launches.size() == 1);
  CHECK(launched.summary.launches[0].members == 1);
  CHECK(Auto(graph).summary.launches.size() == 3);
}

TEST_CASE("New clusters go around the marked ones, and around their names") {
  const Launched launched = Auto(Clustered({"cluster_1 Placeholder", "m Neg a [cluster_0"}) + Chain("a", "cluster_1"));
  CHECK(Lines(launched.graph.node()).at("cluster_0") == "XlaLaunch cluster_2");
}

TEST_CASE("A cluster in a function body becomes a launch there, and takes over its results and effects") {
  const std::string body =
      InBody({"u MyOp p", "a AddV2 u:odd:0 p [c", "b Neg a:z:0 [c", "y Abs b:y:0 ^a", "unused Neg u:odd:0"}) +
      "control_ret { key: 'one' value: 'a' } control_ret { key: 'two' value: 'b' }";
  const std::string function = absl::StrReplaceAll(
      Function("f", body, "a:z:0"), {{"signature {", "signature { control_output: 'one' control_output: 'two'"}});
  const Launched launched = Auto("library {" + function + Function("g", InBody({"n Neg p [c"}), "n:y:0") + "}", false);
  REQUIRE(launched.summary.launches.size() == 2);
  CHECK(launched.summary.launches[0].in_function == "f");
  const auto& f = launched.graph.library().function(0);
  CHECK(
      Lines(f.node_def()) ==
      NodeLines{{"u", "MyOp p"}, {"c", "XlaLaunch p u:odd:0"}, {"y", "Abs c:results:1 ^c"}, {"unused", "Neg u:odd:0"}});
  CHECK(f.ret().at("r") == "c:results:0");
  CHECK(f.signature().control_output_size() == 1);
  CHECK(f.control_ret().size() == 1);
  CHECK(f.control_ret().at("one") == "c");
  CHECK(Lines(launched.graph.library().function(1).node_def()) == NodeLines{{"c", "XlaLaunch p"}});
}

TEST_CASE("No launch is written in a function that XLA compiles") {
  const std::string inner = Function("inner", InBody({"n Neg p [c"}), "n:y:0");
  const auto outer = [](const std::string& more) { return Function("outer", BodyNode("n inner p") + more, "n:r:0"); };
  const Launched compiled = Auto("library {" + inner + outer(Attr("_XlaMustCompile", "b: true")) + "}");
  CHECK(compiled.summary.launches.empty());
  CHECK(compiled.summary.jit_compiled == std::vector<std::string>{"outer"});
  CHECK(compiled.summary.clustered_in_functions == 1);
  const Launched called = Auto(Clustered({"x Placeholder", "y outer x [d"}) + "library {" + inner + outer("") + "}");
  REQUIRE(called.summary.launches.size() == 1);
  CHECK(called.summary.launches[0].name == "d");
}

TEST_CASE("No launch is written in a function that takes attributes") {
  const std::string more = Type("FLOAT") + Attr("alpha", "placeholder: 'slope'") + Attr("_XlaCluster", "s: 'c'");
  const std::string function =
      absl::StrReplaceAll(Function("f", BodyNode("n LeakyRelu p", more), "n:activations:0"),
                          {{"signature {", "signature { attr { name: 'slope' type: 'float' }"}});
  const Launched launched = Auto("library {" + function + "}");
  CHECK(launched.summary.launches.empty());
  CHECK(launched.summary.clustered_in_functions == 1);
}

TEST_CASE("A marked cluster that could not run is refused") {
  const auto refusal = [](const std::string& text) { return std::string(Encapsulate(text).status().message()); };
  CHECK(refusal(Clustered({"x Placeholder", "s AsString x [c"})) ==
        "graph: cluster c holds AsString s, but XLA has no kernel for it");
  CHECK(refusal(Clustered({"x Placeholder", "y f x [c"}) + "library {" +
                Function("f", InBody({"n Tanh p T=INT32"}), "n:y:0") + "}") ==
        "graph: cluster c holds f y, which calls Tanh n@f, but XLA has no kernel for it with T=int32");
  CHECK(refusal(Clustered({"s Const dtype=STRING [c"})) ==
        "graph: cluster c gives the result of Const s, but no string can enter or leave a launch");
}

TEST_CASE("A LoopCond stays outside the launch that computes its loop's condition") {
  const Launched loop = Auto(Clustered({"x Placeholder", "e Enter x frame_name:=loop", "m Merge e n", "p Less m a",
                                        "l LoopCond p", "s Switch m l", "n NextIteration s:1", "done Exit s"}) +
                             Chain("a", "m"));
  const NodeLines lines = Lines(loop.graph.node());
  REQUIRE(lines.contains("l"));
  CHECK(lines.at("l") == "LoopCond cluster_0");
}

TEST_CASE("A marked loop or branch is one launch") {
  const Launched loop = Auto(
      Clustered({"x Placeholder", "e Enter x frame_name:=loop [c", "m Merge e n [c", "p Less m m [c", "l LoopCond p [c",
                 "s Switch m l [c", "a Neg s:1 [c", "n NextIteration a [c", "done Exit s [c", "y Neg done"}),
      false);
  CHECK(Lines(loop.graph.node()) == NodeLines{{"x", "Placeholder"}, {"c", "XlaLaunch x"}, {"y", "Neg c"}});
  const Launched branch = Auto(Clustered({"x Placeholder", "p Placeholder dtype=BOOL", "s Switch x p [c",
                                          "pivot Identity s [c", "t Neg s:1 [c", "y Merge s t [c"}),
                               false);
  CHECK(Lines(branch.graph.node()).at("c") == "XlaLaunch p x");
}

}  // namespace
}  // namespace xjit::testing
