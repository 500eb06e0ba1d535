// The rules that keep a merge from misleading TensorFlow's optimizer, importer or converters.
#include <absl/strings/str_cat.h>
#include <xjit/interop/tensorflow/dedup/effects.h>

#include <string>

#include "interop/tensorflow/dedup_verdict.h"
#include "interop/tensorflow/graph_text.h"
#include "support/catch.h"

namespace xjit::testing {
namespace {

const std::string kInputs = Node("x Placeholder") + Node("y Placeholder");
const std::string kPlain = kInputs + Node("a Exp x") + Node("b Exp x");
/// Twins that TensorFlow does not know to be equal.
const std::string kSwapped = kInputs + Node("a Maximum x y", Type("INT32")) + Node("b Maximum y x", Type("INT32"));
const std::string kWritesFill = Node("z Fill a y") + Node("w InplaceAdd z y y");

TEST_CASE("Beside a fragile node, only twins that TensorFlow merges itself are merged") {
  const std::string fragile =
      GENERATE(kWritesFill, Node("z Fill a y") + Node("w MyOp z"),
               Node("p FractionalMaxPool a") + Node("q FractionalMaxPool b"), Node("p Print a") + Node("q Print b"),
               Node("z Fill a y") + Node("h VarHandleOp") + Node("put AssignVariableOp h z") + Node("w MyOp h"),
               Node("p f a") + "library {" + Function("f", BodyNode("n ReadFile p"), "n:contents:0") + "}");
  CAPTURE(fragile);
  CHECK(Merges(kPlain + fragile));
  CHECK_FALSE(Merges(kSwapped + fragile));
}

TEST_CASE("Ops that TensorFlow never merges, or that have no twin, are not fragile") {
  CHECK(Merges(kSwapped + Node("p RandomUniform a") + Node("q RandomUniform b")));
  CHECK(Merges(kSwapped + Node("p Assert a") + Node("q Assert b")));
  CHECK(Merges(kSwapped + Node("p FractionalMaxPool a")));
}

TEST_CASE("Twins that may be simplified into what a fragile node depends on are limited too") {
  const std::string writer = Node("i Identity x") + Node("m Maximum i y") + Node("z Fill m y") + Node("w MyOp z");
  CHECK_FALSE(Merges(kSwapped + writer));
  CHECK(Merges(kSwapped + Node("z Fill x x") + Node("w MyOp z")));  // No fragile node depends on y.
}

TEST_CASE("Beside a fragile node, every spelling that TensorFlow tells apart counts") {
  const auto tensor = [](const std::string& v) {
    return Attr("value", "tensor { dtype: DT_INT8 tensor_shape { dim { size: 2 } } " + v + " }");
  };
  const std::string library =
      "library {" + Function("f", BodyNode("n Exp p"), "n:y:0") + Function("g", BodyNode("m Exp p"), "m:y:0") + "}";
  const std::string twins = GENERATE_COPY(
      Node("a Exp x", Near("y")) + Node("b Exp x"),
      Node("a Exp x", Attr("_user_specified_name", "s: 'a'")) + Node("b Exp x"),
      Node("a Const", tensor("int_val: 1")) + Node("b Const", tensor(R"(tensor_content: '\001\001')")),
      Node("a Einsum x", Attr("equation", "s: 'ii->i'")) + Node("b Einsum x", Attr("equation", "s: 'jj->j'")),
      Node("a f x") + Node("b g x") + library,
      Node("a StatelessWhile x", Calls("f", "body")) + Node("b StatelessWhile x", Calls("f", "body")) + library,
      Node("a Exp x") + Node("b Exp x") + Node("c Abs x", Near("b")));
  CAPTURE(twins);
  CHECK(Merges(kInputs + twins));
  CHECK(VerdictOn(kInputs + twins + kWritesFill).ends_with("lead its optimizer to change what InplaceAdd w does"));
}

TEST_CASE("What Grappler leaves unmerged before an in-place op stays, constants aside") {
  CHECK_FALSE(Merges(kPlain + Node("z Tanh a") + Node("w InplaceAdd z y y")));
  CHECK_FALSE(Merges(kPlain + Node("c f a") + "library {" +
                     Function("f", BodyNode("z Tanh p") + BodyNode("w InplaceAdd z:y:0 z:y:0 z:y:0"), "w:y:0") + "}"));
  CHECK(Merges(kInputs + Node("a Const") + Node("b Const") + Node("w InplaceAdd x a b")));
}

TEST_CASE("A write is seen through every op that TensorFlow may simplify away") {
  const std::string op = GENERATE("Add", "AddV2", "BiasAdd", "Sub", "Mul", "Div", "RealDiv", "FloorDiv", "Pow", "Neg",
                                  "Reciprocal", "LogicalAnd", "LogicalOr", "LogicalNot", "ConcatV2");
  CHECK(VerdictOn(kPlain + Node("v " + op + " b y") + Node("w MyOp v")) == "b reaches MyOp w through " + op + " v");
}

TEST_CASE("Twins with different recorded shapes stay apart, unless they are constants") {
  const std::string three = Attr("_output_shapes", "list { shape { dim { size: 3 } } }");
  const std::string any = Attr("_output_shapes", "list { shape { dim { size: -1 } } }");
  CHECK(VerdictOn(kInputs + Node("a Exp x", three) + Node("b Exp x", any)) == "their attribute _output_shapes differs");
  CHECK_FALSE(Merges(kInputs + Node("a Exp x", three) + Node("b Exp x")));
  CHECK(Merges(kInputs + Node("a Exp x", three) + Node("b Exp x", three)));
  CHECK(Merges(kInputs + Node("a Const", three) + Node("b Const")));
  CHECK_FALSE(Merges(kInputs + Node("a f x") + Node("b g x") + "library {" +
                     Function("f", BodyNode("n Exp p", three), "n:y:0") +
                     Function("g", BodyNode("n Exp p", any), "n:y:0") + "}"));
}

TEST_CASE("No Switch gains the predicate or the data of another") {
  const std::string why = "b feeds a Switch, and converters tell conditionals apart by their operands";
  CHECK(VerdictOn(kPlain + Node("s Switch y a") + Node("t Switch y b")) == why);
  CHECK(VerdictOn(kPlain + Node("s Switch a y") + Node("t Switch b y")) == why);
  CHECK(VerdictOn(kPlain + Node("i Identity b") + Node("j Identity i") + Node("s Switch y j")) == why);
  CHECK(Merges(kInputs + Node("i Identity y") + Node("j Identity y") + Node("a Switch x i") + Node("b Switch x j")));
}

TEST_CASE("Each loop variable keeps its own NextIteration") {
  CHECK(VerdictOn(kInputs + Node("a NextIteration x") + Node("b NextIteration x")) ==
        "b is a NextIteration, and each loop variable needs its own");
}

TEST_CASE("Einsums merge if only their letters differ") {
  const auto verdict = [](const std::string& other) {
    return VerdictOn(kInputs + Node("a Einsum x y", Attr("equation", "s: 'ij,jk->ik'")) +
                     Node("b Einsum x y", Attr("equation", "s: '" + other + "'")));
  };
  CHECK(verdict("ab,bc->ac") == "a and b merge into a");
  CHECK(verdict("ab,bc->ca") == "their attribute equation differs");
}

TEST_CASE("Following buffers through calls takes no more flows than the graph has edges") {
  constexpr int kCount = 50;
  std::string calls, results;
  for (int i = 0; i < kCount; ++i) {
    calls += Node(absl::StrCat("c", i, " f x"));
    absl::StrAppend(&results, "output_arg { name: 'r", i, "' } ");
  }
  const auto graph =
      FromText(kInputs + calls + Node("w MyOp c7:9") +
               "library { function { signature { name: 'f' input_arg { name: 'p' } " + results + "} } }");
  const auto index = detail::tf::IndexedGraph<schema::tf::GraphDef>::Create(graph);
  REQUIRE_OK(index.status());
  CHECK(detail::tf::Effects(*index, {}).Flows(*index).size() == kCount + 1);
}

TEST_CASE("A write is seen through a Case with any number of branches") {
  const int count = GENERATE(2, 20);
  std::string branches, library;
  for (int i = 0; i < count; ++i) {
    absl::StrAppend(&branches, "func { name: 'f", i, "' } ");
    library += Function(absl::StrCat("f", i), BodyNode("n Exp p"), i == count - 1 ? "p" : "n:y:0");
  }
  CHECK(VerdictOn(kPlain + Node("c Case y b", Attr("branches", "list { " + branches + "}")) + Node("w MyOp c") +
                  "library {" + library + "}")
            .starts_with("b reaches MyOp w"));
}

}  // namespace
}  // namespace xjit::testing
