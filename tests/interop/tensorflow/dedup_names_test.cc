// Which names survive dedup, and what feeding or fetching them means afterwards.
#include <string>
#include <utility>

#include "interop/tensorflow/dedup_verdict.h"
#include "interop/tensorflow/graph_text.h"
#include "support/catch.h"

namespace xjit::testing {
namespace {

const std::string kConstants = Node("a Const") + Node("b Const") + Node("y Sub a b:0 ^a");

std::string WiringOfMetaGraph(const std::string& nodes, const std::string& rest) {
  auto meta_graph = FromText<schema::tf::MetaGraphDef>("graph_def {" + nodes + "}" + rest);
  auto plan = PlanTensorFlowDedup(meta_graph);
  REQUIRE_OK(plan.status());
  REQUIRE_OK(std::move(*plan).Apply(*meta_graph.mutable_graph_def()));
  return Wiring(meta_graph.graph_def());
}

namespace tensorflow = schema::tf;

absl::Status Shrink(tensorflow::GraphDef& graph_def) {
  auto plan = xjit::PlanTensorFlowDedup(graph_def, {.keep = {"y"}});
  if (!plan.ok()) return plan.status();
  return std::move(*plan).Apply(graph_def);
}

template <class Message>
concept PlansDedup = requires(Message&& message) { PlanTensorFlowDedup(std::forward<Message>(message)); };

static_assert(PlansDedup<tensorflow::GraphDef&> && PlansDedup<const tensorflow::MetaGraphDef&>);
static_assert(!PlansDedup<tensorflow::GraphDef> && !PlansDedup<tensorflow::MetaGraphDef>);

std::string Signature(const std::string& role, const std::string& tensor) {
  return "signature_def { key: '" + role + "' value { " + role + " { key: 't' value { name: '" + tensor + "' } } } }";
}

TEST_CASE("Where nothing says what is fed, neither twin's name survives") {
  CHECK(Wiring(Deduplicated(FromText(kConstants))) == "a/merged; y a/merged a/merged:0 ^a/merged");
  CHECK(Wiring(Deduplicated(FromText(Node("x Placeholder") + Node("a Neg x") + Node("b Neg x") + Node("y Sub a b")))) ==
        "x; a/merged x; y a/merged a/merged");
  CHECK(WiringOfMetaGraph(kConstants, "") == "a/merged; y a/merged a/merged:0 ^a/merged");
}

TEST_CASE("Where names to keep or a signature say what is fed, the survivor keeps its name") {
  auto graph = FromText(kConstants);
  REQUIRE_OK(Shrink(graph));
  CHECK(Wiring(graph) == "a; y a a:0 ^a");
  CHECK(WiringOfMetaGraph(kConstants, Signature("outputs", "y:0")) == "a; y a a:0 ^a");
}

TEST_CASE("A survivor's new name is none that the graph had") {
  CHECK(Wiring(Deduplicated(FromText(Node("a Const") + Node("a/merged Const") + Node("y Sub a a/merged")))) ==
        "a/merged_1; y a/merged_1 a/merged_1");
}

TEST_CASE("Colocation follows a renamed survivor") {
  const auto graph = Deduplicated(FromText(kConstants + Node("z Neg y", Near("a"))));
  CHECK(graph.node(2).attr().at("_class").list().s(0) == "loc:@a/merged");
}

TEST_CASE("A second run renames nothing") {
  const auto once = Deduplicated(FromText(kConstants));
  CHECK(Wiring(Deduplicated(once)) == Wiring(once));
}

TEST_CASE("A signature's output absorbs its twins, unless a signature also feeds it") {
  const std::string fetched = Signature("outputs", "b:0");
  CHECK(WiringOfMetaGraph(kConstants, fetched) == "b; y b b:0 ^b");
  CHECK(WiringOfMetaGraph(kConstants, fetched + Signature("inputs", "b:0")) == "a; b; y a b:0 ^a");
}

TEST_CASE("What a function returns absorbs its twins") {
  CHECK(VerdictOn("library {" + Function("f", BodyNode("a Neg p") + BodyNode("b Neg p"), "b:y:0") + "}", {}, "@f") ==
        "a@f and b@f merge into b@f");
}

}  // namespace
}  // namespace xjit::testing
