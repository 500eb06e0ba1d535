// Merges that ONNX allows, but that change what ONNX Runtime computes.
#include <string>

#include "interop/onnx/run_dedup.h"

namespace xjit::testing {
namespace {

bool MergesBefore(const std::string& readers, const std::string& functions = "") {
  return OnnxMerges(OnnxModel(kOnnxTwins + readers, functions));
}

TEST_CASE("Nothing merges upstream of two Bernoulli draws, but one draw holds nothing") {
  const std::string first = OnnxNode("i Identity a") + OnnxNode("p Bernoulli i");
  CHECK(ExplainOnnx(OnnxModel(kOnnxTwins + first + OnnxNode("q Bernoulli b"))) ==
        "a and b stay apart: without b, ONNX Runtime could wrongly merge Bernoulli q with another node");
  CHECK(MergesBefore(first));
  CHECK(MergesBefore(OnnxNode("p RandomUniformLike a") + OnnxNode("q RandomUniformLike b")));
  CHECK(MergesBefore(OnnxNode("p Bernoulli x") + OnnxNode("q Bernoulli x")));
}

TEST_CASE("Draws are seen through the functions and the branches that the runtime inlines") {
  const std::string calls = OnnxNode("c F a", kMyDomain) + OnnxNode("d F b", kMyDomain);
  CHECK_FALSE(MergesBefore(calls, OnnxFunction(OnnxNode("r Bernoulli p"))));
  CHECK(MergesBefore(calls, OnnxFunction(OnnxNode("r Abs p"))));
  CHECK_FALSE(MergesBefore(OnnxNode("p Bernoulli a") +
                           OnnxNode("c If y", OnnxBody(OnnxNode("q Bernoulli b") + OnnxOutput("q")))));
  const std::string draws = OnnxNode("c,d F x", kMyDomain) + OnnxNode("u Bernoulli c") + OnnxNode("v Bernoulli d");
  const std::string body = OnnxNode("a Neg p") + OnnxNode("b Neg p") + OnnxNode("r Abs a") + OnnxNode("s Abs b");
  CHECK_FALSE(OnnxMerges(OnnxModel(draws, OnnxFunction(body + "output: 's'"))));
}

TEST_CASE("Nothing merges upstream of nodes that differ only in their outputs") {
  CHECK_FALSE(MergesBefore(OnnxNode("p,p2 Split a") + OnnxNode("q,q2,q3 Split b")));
  CHECK_FALSE(MergesBefore(OnnxNode("p MaxPool a") + OnnxNode("q,where MaxPool b")));
  CHECK(MergesBefore(OnnxNode("p,p2 Split a") + OnnxNode("q,q2 Split b")));
  CHECK(MergesBefore(OnnxNode("p,p2 Split a,x") + OnnxNode("q,q2,q3 Split b,y")));
}

TEST_CASE("Nothing merges downstream of twins of which one skips an output") {
  const std::string readers = OnnxNode("a Neg p") + OnnxNode("b Neg p") + OnnxNode("p,p2,p3 LayerNormalization x,y");
  CHECK_FALSE(OnnxMerges(readers, OnnxNode("q,,q3 LayerNormalization x,y")));
  CHECK(OnnxMerges(readers, OnnxNode("q LayerNormalization x,y")));
}

TEST_CASE("Nothing merges upstream of nodes that differ in the sign of a zero") {
  const auto slopes = [](const char* second) {
    return OnnxNode("p LeakyRelu a", OnnxFloat("alpha", "0")) + OnnxNode("q LeakyRelu b", OnnxFloat("alpha", second));
  };
  CHECK_FALSE(MergesBefore(slopes("-0.0")));
  CHECK(MergesBefore(slopes("-0.5")));
  const std::string passed = "attribute { name: 'alpha' type: 1 ref_attr_name: 'slope' }";
  CHECK_FALSE(MergesBefore(OnnxNode("c F a", kMyDomain + OnnxFloat("slope", "0")) +
                               OnnxNode("d F b", kMyDomain + OnnxFloat("slope", "-0.0")),
                           OnnxFunction(OnnxNode("r LeakyRelu p", passed))));
}

TEST_CASE("Nothing merges upstream of a buffer that is written") {
  CHECK(ExplainOnnx(OnnxModel(kOnnxTwins + OnnxNode("p Exp a") + OnnxNode("q Exp b") +
                              OnnxNode("w Accumulate q", kMyDomain))) ==
        "a and b stay apart: without b, ONNX Runtime could share a buffer that my.Accumulate w may write");
}

TEST_CASE("The readers of an integer reciprocal stay as many as they are") {
  const std::string readers = OnnxNode("q Div one,x") + OnnxNode("a Mul q,y") + OnnxNode("b Mul q,y");
  CHECK_FALSE(OnnxMerges(OnnxWeight("one"), readers));
  CHECK(OnnxMerges("initializer { name: 'one' data_type: 1 float_data: 1 }", readers));
}

/// Two layers whose DequantizeLinear nodes have the given inputs, of which a and b are equal.
std::string QuantizedLayers(const std::string& first, const std::string& second, const std::string& op = "MatMul") {
  return OnnxWeight("a") + OnnxWeight("b") + OnnxWeight("k", 2) + OnnxWeight("l", 3) + OnnxWeight("m", 4) +
         OnnxWeight("n", 5) + OnnxNode("d DequantizeLinear " + first) + OnnxNode("e DequantizeLinear " + second) +
         OnnxNode("f Transpose e") + OnnxNode("p " + op + " x,d") + OnnxNode("q " + op + " y,f");
}

TEST_CASE("A product's quantized weight and scale are not shared, but its zero point is") {
  CHECK(ExplainOnnx(OnnxModel(QuantizedLayers("a,k", "b,l"))) ==
        "a and b stay apart: without b, ONNX Runtime could quantize differently at MatMul q");
  CHECK_FALSE(OnnxMerges(OnnxModel(QuantizedLayers("k,a", "l,b", "Gemm"))));
  CHECK(OnnxMerges(OnnxModel(QuantizedLayers("k,m,a", "l,n,b"))));
  CHECK(OnnxMerges(OnnxModel(QuantizedLayers("a,k", "b,l", "Conv"))));
}

TEST_CASE("What a quantized weight is multiplied with merges, unless the weight would lose a reader") {
  const std::string first = OnnxWeight("w") + OnnxNode("d DequantizeLinear w,y") + OnnxNode("p MatMul a,d");
  CHECK(MergesBefore(first));
  CHECK_FALSE(MergesBefore(first + OnnxNode("q MatMul b,d")));
}

TEST_CASE("A product with a quantized weight is not left with a single reader") {
  const std::string readers = OnnxWeight("w") + OnnxNode("d DequantizeLinear w,y") + OnnxNode("p MatMul x,d") +
                              OnnxNode("a Add p,y") + OnnxNode("b Add p,y");
  CHECK_FALSE(OnnxMerges(OnnxModel(readers)));
  CHECK(OnnxMerges(readers, OnnxNode("c Neg p")));
}

TEST_CASE("Nothing merges upstream of a quantized activation, in a function or outside") {
  CHECK_FALSE(MergesBefore(OnnxNode("q QuantizeLinear a,y")));
  CHECK_FALSE(MergesBefore(OnnxNode("d DequantizeLinear y,y") + OnnxNode("p Add d,a")));
  CHECK_FALSE(MergesBefore(OnnxNode("c F a", kMyDomain), OnnxFunction(OnnxNode("r QuantizeLinear p,p"))));
  CHECK(MergesBefore(OnnxNode("q QuantizeLinear x,y")));
}

/// `sizes` is such as "dim_value: 2 } dim { dim_param: 'n'".
std::string Declared(const std::string& field, const std::string& name, const std::string& sizes) {
  return field + " { name: '" + name + "' type { tensor_type { elem_type: 1 shape { dim { " + sizes + " } } } } }";
}

TEST_CASE("A survivor declares only the sizes that its twins declared too") {
  const std::string graph = kOnnxTwins + Declared("value_info", "a", "dim_value: 2 } dim { dim_value: 3");
  const auto both =
      OnnxAfterDedup(OnnxModel(graph + Declared("value_info", "b", "dim_param: 'n' } dim { dim_value: 3")));
  REQUIRE(both.graph().value_info_size() == 1);
  const auto& shape = both.graph().value_info(0).type().tensor_type().shape();
  CHECK(!shape.dim(0).has_dim_value());
  CHECK(shape.dim(1).dim_value() == 3);
  const auto alone = OnnxAfterDedup(OnnxModel(graph)).graph().value_info(0).type().tensor_type();
  CHECK(!alone.has_shape());
  CHECK(alone.elem_type() == 1);
}

TEST_CASE("An output absorbs no twin if it fixes an axis that an input leaves open") {
  const std::string graph = kOnnxTwins + Declared("input", "z", "dim_param: 'n' } dim { dim_value: 3");
  CHECK_FALSE(OnnxMerges(graph, Declared("output", "a", "dim_value: 1 } dim { dim_value: 3")));
  CHECK(OnnxMerges(graph, Declared("output", "a", "dim_param: 'n' } dim { dim_value: 3")));
}

TEST_CASE("The summary tells a hazard of ONNX Runtime's from what the model keeps") {
  DedupSummary summary;
  OnnxAfterDedup(OnnxModel(kOnnxTwins + OnnxNode("c Bernoulli a") + OnnxNode("d Bernoulli b") + OnnxWeight("v") +
                           OnnxWeight("w") + "input { name: 'w' }"),
                 &summary);
  CHECK(summary.held_by_op.contains({"Neg", Hold::kRuntimeHazard}));
  CHECK(summary.held_by_op.contains({"Constant", Hold::kKept}));
  CHECK(summary.held_by_op.size() == 2);
}

}  // namespace
}  // namespace xjit::testing
