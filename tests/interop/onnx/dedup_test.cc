#include <absl/strings/str_cat.h>

#include <string>
#include <utility>

#include "interop/onnx/run_dedup.h"

namespace xjit::testing {
namespace {

TEST_CASE("Large initializers that differ only in the middle merge with their own twins alone") {
  const auto weight = [](const std::string& name, char middle) {
    const std::string end(500, '0');
    return "initializer { name: '" + name + "' data_type: 2 dims: 1001 raw_data: '" + end + middle + end + "' }";
  };
  CHECK(OutlineAfter(weight("a", '1') + weight("b", '2') + weight("c", '3') + weight("d", '2') + weight("e", '1') +
                     weight("f", '3') + OnnxNode("s Sum a,b,c,d,e,f")) == "a; b; c; s=Sum(a,b,c,b,a,c)");
}

namespace onnx = schema::onnx;

absl::Status Shrink(onnx::ModelProto& model) {
  auto plan = xjit::PlanOnnxDedup(model);
  if (!plan.ok()) return plan.status();
  return std::move(*plan).Apply(model);
}

TEST_CASE("The manual's function removes a twin, and passes on an error") {
  auto model = ParseOnnx(OnnxModel(kOnnxTwins + OnnxNode("c Add a,b")));
  REQUIRE_OK(Shrink(model));
  CHECK(OnnxOutline(model.graph()) == "a=Neg(x) c=Add(a,a)");
  model.clear_graph();
  CHECK_FALSE(Shrink(model).ok());
}

TEST_CASE("ONNX defaults are those of the model's opset") {
  const std::string graph = OnnxNode("a Softmax x") + OnnxNode("b Softmax x", OnnxInt("axis", -1));
  CHECK(OnnxMerges(OnnxModel(graph, "", 13)));
  CHECK_FALSE(OnnxMerges(OnnxModel(graph, "", 12)));
  CHECK_FALSE(OnnxMerges(OnnxModel(graph, "", 1000)));
}

TEST_CASE("ONNX nodes that can differ stay apart") {
  const auto alpha = [](const char* value) {
    return absl::StrCat("attribute { name: 'alpha' type: 1 f: ", value, " }");
  };
  CHECK_FALSE(OnnxMerges(OnnxNode("a LeakyRelu x", alpha("0")), OnnxNode("b LeakyRelu x", alpha("-0.0"))));
  CHECK_FALSE(OnnxMerges(OnnxNode("a Bernoulli x"), OnnxNode("b Bernoulli x")));
  CHECK_FALSE(OnnxMerges(OnnxNode("a Dropout x"), OnnxNode("b Dropout x")));
  CHECK_FALSE(OnnxMerges(OnnxNode("a,a2 Split x"), OnnxNode("b,b2,b3 Split x")));
  CHECK_FALSE(OnnxMerges(OnnxNode("a Clip x,y"), OnnxNode("b Clip x,,y")));
  CHECK_FALSE(OnnxMerges(OnnxNode("a Max x,y"), OnnxNode("b Max y,x")));
  CHECK(OnnxMerges(OnnxNode("a Clip x,y"), OnnxNode("b Clip x,y,", "domain: 'ai.onnx'")));
  CHECK(OnnxMerges(OnnxNode("a Add x,y"), OnnxNode("b Add y,x")));
}

TEST_CASE("Ops of other domains merge only if declared") {
  const std::string model = OnnxModel(OnnxNode("a Neg x", "domain: 'my'") + OnnxNode("b Neg x", "domain: 'my'"));
  CHECK_FALSE(OnnxMerges(model));
  CHECK(OnnxMerges(model, {.ops = {{.name = "my.Neg", .pure = true}}}));
}

TEST_CASE("String tensors compare by content") {
  const auto encoder = [](const std::string& name, const std::string& key) {
    return OnnxNode(
        name + " LabelEncoder x",
        "domain: 'ai.onnx.ml' attribute { name: 'keys_tensor' type: 4 t { data_type: 8 dims: 1 string_data: '" + key +
            "' } }");
  };
  CHECK(OnnxMerges(encoder("a", "cat"), encoder("b", "cat")));
  CHECK_FALSE(OnnxMerges(encoder("a", "cat"), encoder("b", "dog")));
}

TEST_CASE("Equal initializers and constants merge, unless callers can override them") {
  const std::string list = "initializer { name: 'a' data_type: 7 int64_data: 1 }";
  const std::string raw = R"(initializer { name: 'b' data_type: 7 raw_data: '\1\0\0\0\0\0\0\0' })";
  CHECK(OnnxMerges(list, raw));
  CHECK(OnnxMerges(list, OnnxNode("b Constant", OnnxInt("value_int", 1))));
  CHECK_FALSE(OnnxMerges(list, raw + "input { name: 'a' }"));
  CHECK_FALSE(OnnxMerges(OnnxModel(list + raw, "training_info { update_binding { key: 'b' value: 'new' } }")));
  CHECK(OutlineAfter(list + raw + OnnxNode("p Pad x,a") + OnnxNode("q Pad x,b")) == "a; p=Pad(x,a)");
}

TEST_CASE("Nodes merge only if they ask for the same optional outputs") {
  CHECK(ExplainOnnx(OnnxModel(OnnxNode("a MaxPool x") + OnnxNode("b,where MaxPool x"))) ==
        "a and b stay apart: they ask for different outputs");
  CHECK(OutlineAfter(OnnxNode("a,i MaxPool x") + OnnxNode("b,j MaxPool x") + OnnxNode("c Gather b,j")) ==
        "a,i=MaxPool(x) c=Gather(a,i)");
}

TEST_CASE("Captured names are renamed at any depth") {
  const std::string inner = OnnxNode("p Abs a") + OnnxNode("q Abs b") + OnnxNode("r Sub q,b") + OnnxOutput("r");
  CHECK(OutlineAfter(kOnnxTwins + OnnxNode("c Loop y", OnnxBody(OnnxNode("d Loop y", OnnxBody(inner))))) ==
        "a=Neg(x) c=Loop(y){d=Loop(y){p=Abs(a) r=Sub(p,a)}}");
}

TEST_CASE("Model functions are deduplicated, and calls merge if the body is pure") {
  const auto model = [](const std::string& op) {
    return OnnxModel(OnnxNode("a F x", "domain: 'my'") + OnnxNode("b F x", "domain: 'my'"),
                     "functions { domain: 'my' name: 'F' input: 'p' output: 'r' " + OnnxNode("u " + op + " p") +
                         OnnxNode("v " + op + " p") + OnnxNode("r Add u,v") + "}");
  };
  CHECK(OnnxMerges(model("Neg")));
  CHECK(OnnxOutline(OnnxAfterDedup(model("Neg")).functions(0)) == "u=Neg(p) r=Add(u,u)");
  CHECK_FALSE(OnnxMerges(model("RandomUniformLike")));
}

TEST_CASE("A node whose subgraph is a function's attribute never merges") {
  const std::string given = "attribute { name: 'body' type: 5 ref_attr_name: 'given' }";
  CHECK_FALSE(OnnxMerges(OnnxModel(
      "", "functions { name: 'F' input: 'p' " + OnnxNode("a Loop p", given) + OnnxNode("b Loop p", given) + "}")));
}

TEST_CASE("A malformed ONNX model is refused, and the error names the place") {
  const auto error = [](const std::string& text) {
    const auto model = ParseOnnx(text);
    return std::string(PlanOnnxDedup(model).status().message());
  };
  CHECK(error(OnnxModel(OnnxNode("x Neg y"))) == "duplicate name: two values are called 'x'");
  CHECK(error(OnnxModel(OnnxNode("a Neg ghost"))) == "'a' has a dangling input: 'ghost' names no value");
  CHECK(error(OnnxModel(OnnxNode("a Loop y", OnnxBody(OnnxNode("b Neg a"))))) == "the graph has a cycle: a -> a");
  CHECK(error("ir_version: 8 graph {}") == "the model lacks its opset_import; is it truncated?");
}

}  // namespace
}  // namespace xjit::testing
