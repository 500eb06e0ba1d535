#include <string>
#include <utility>

#include "interop/onnx/run_dedup.h"

namespace xjit::testing {
namespace {

std::string WithContrib(const std::string& graph) {
  return OnnxModel(graph, "opset_import { domain: 'com.microsoft' version: 1 }");
}
std::string Contrib(const std::string& words) { return OnnxNode(words, "domain: 'com.microsoft'"); }

TEST_CASE("An undeclared ONNX op may write its inputs, whatever it is called") {
  const std::string model = OnnxModel(kOnnxTwins + OnnxNode("r Reshape b,y") + OnnxNode("w Scale r", kMyDomain));
  CHECK(ExplainOnnx(model) == "a and b stay apart: b reaches my.Scale w through Reshape r");
  CHECK(OnnxMerges(model, {.ops = {{.name = "my.Scale"}}}));
  CHECK_FALSE(OnnxMerges(model, {.ops = {{.name = "my.Scale", .writes = {0}}}}));
  CHECK(OnnxMerges(kOnnxTwins, OnnxNode("w ScaleInplace y", kMyDomain)));
}

TEST_CASE("A write is seen through functions and subgraphs") {
  CHECK_FALSE(OnnxMerges(OnnxModel(kOnnxTwins + OnnxNode("c F b", kMyDomain), OnnxFunction(OnnxNode("r Unknown p")))));
  CHECK_FALSE(OnnxMerges(kOnnxTwins, OnnxNode("c Loop b", OnnxBody("input { name: 'i' }" + OnnxNode("w Unknown i")))));
  const std::string body = OnnxNode("a Neg p") + OnnxNode("b Neg p") + OnnxNode("r Identity b");
  CHECK_FALSE(OnnxMerges(OnnxModel(OnnxNode("c F x", kMyDomain) + OnnxNode("w Unknown c"), OnnxFunction(body))));
}

TEST_CASE("Reads of a buffer stay apart while it may be written, and merge afterwards") {
  const std::string after = OnnxNode("w Unknown x") + OnnxNode("a Neg w") + OnnxNode("b Neg w");
  CHECK_FALSE(OnnxMerges(kOnnxTwins, OnnxNode("w Unknown x")));
  CHECK(OnnxMerges(OnnxModel(after)));
  CHECK_FALSE(OnnxMerges(after, OnnxNode("v Unknown x")));
}

TEST_CASE("ONNX Runtime's contrib ops are known, with their effects") {
  CHECK(OnnxMerges(WithContrib(Contrib("a Gelu x") + Contrib("b Gelu x"))));
  CHECK(OnnxMerges(WithContrib(kOnnxTwins + Contrib("c MatMulNBits b,y,y"))));
  CHECK(OnnxMerges(WithContrib(kOnnxTwins + OnnxNode("c SimplifiedLayerNormalization b,y"))));
  CHECK_FALSE(OnnxMerges(WithContrib(Contrib("a BiasDropout x") + Contrib("b BiasDropout x"))));
  CHECK(OnnxMerges(WithContrib(kOnnxTwins + Contrib("c PagedAttention b,,,y"))));
  CHECK_FALSE(OnnxMerges(WithContrib(kOnnxTwins + Contrib("c PagedAttention y,,,b"))));
}

TEST_CASE("A function with the name of a known op is trusted no more than that op") {
  const auto model = [](const std::string& name) {
    return OnnxModel(OnnxNode("a " + name + " x") + OnnxNode("b " + name + " x"),
                     "functions { name: '" + name + "' input: 'p' output: 'r' " + OnnxNode("r Identity p") + "}");
  };
  CHECK_FALSE(OnnxMerges(model("RandomUniformLike")));
  CHECK(OnnxMerges(model("Copy")));
}

TEST_CASE("The values that Gradient names stay, with all that they depend on") {
  const auto gradient = [](const std::string& of) {
    return OnnxNode("loss Mul a,b") + OnnxNode("g Gradient y", "domain: 'training'" + OnnxString("y", of));
  };
  CHECK_FALSE(OnnxMerges(kOnnxTwins, gradient("loss")));
  CHECK(OnnxMerges(kOnnxTwins, gradient("y")));
}

TEST_CASE("ONNX Einsum equations that differ only in their letters are equal") {
  const auto einsum = [](const std::string& name, const std::string& equation) {
    return OnnxNode(name + " Einsum x,y", OnnxString("equation", equation));
  };
  CHECK(OnnxMerges(einsum("a", "ij,jk->ik"), einsum("b", "xa, ab -> xb")));
  CHECK_FALSE(OnnxMerges(einsum("a", "ij,jk->ik"), einsum("b", "ij,kj->ik")));
  CHECK_FALSE(OnnxMerges(einsum("a", "ij,jk"), einsum("b", "kj,ji")));
}

TEST_CASE("A stateful op may store its input, even if its outputs are fresh") {
  const std::string model = OnnxModel(kOnnxTwins + OnnxNode("size Push b", kMyDomain) + OnnxNode("top Pop", kMyDomain) +
                                      OnnxNode("sum Add top,y", kMyDomain));
  ModelDedupOptions options{
      .ops = {{.name = "my.Push", .fresh = true}, {.name = "my.Pop"}, {.name = "my.Add", .writes = {0}}}};
  CHECK_FALSE(OnnxMerges(model, options));
  options.ops[1].fresh = true;
  CHECK(OnnxMerges(model, options));
}

template <class Model>
concept PlansOnnx = requires(Model&& model) { PlanOnnxDedup(std::forward<Model>(model)); };

static_assert(PlansOnnx<schema::onnx::ModelProto&> && PlansOnnx<const schema::onnx::ModelProto&>);
static_assert(!PlansOnnx<schema::onnx::ModelProto> && !PlansOnnx<const schema::onnx::ModelProto>);

}  // namespace
}  // namespace xjit::testing
