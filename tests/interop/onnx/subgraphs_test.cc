#include <string>

#include "interop/onnx/run_dedup.h"

namespace xjit::testing {
namespace {

std::string Returning(const std::string& words) { return OnnxNode("t " + words) + OnnxOutput("t"); }
std::string Branching(const std::string& name, const std::string& then, const std::string& otherwise) {
  return OnnxNode(name + " If y", OnnxBranches(then, otherwise));
}
std::string Adding(const std::string& weight, int value = 1) {
  return OnnxWeight(weight, value) + Returning("Add x," + weight);
}

TEST_CASE("A node merges into an earlier twin of an enclosing graph, and never into a sibling's") {
  const std::string inner = OnnxNode("b Neg x") + Returning("Abs b");
  const std::string outer = OnnxNode("a Neg x");
  CHECK(OutlineAfter(outer + OnnxNode("c Loop y", OnnxBody(inner))) == "a=Neg(x) c=Loop(y){t=Abs(a)}");
  CHECK_FALSE(OnnxMerges(OnnxNode("c Loop y", OnnxBody(inner)), outer));
  CHECK_FALSE(OnnxMerges(OnnxModel(Branching("c", outer + Returning("Exp a"), inner))));
}

TEST_CASE("A subgraph keeps the nodes that it returns, and an unknown op's subgraph captures nothing new") {
  CHECK_FALSE(OnnxMerges(OnnxNode("a Neg x"), OnnxNode("c Loop y", OnnxBody(OnnxNode("b Neg x") + OnnxOutput("b")))));
  const ModelDedupOptions pure{.ops = {{.name = "my.Map", .pure = true}}};
  CHECK_FALSE(OnnxMerges(OnnxModel(OnnxWeight("a") + OnnxNode("c Map y", kMyDomain + OnnxBody(Adding("b")))), pure));
}

TEST_CASE("Equal initializers of several subgraphs become one, in their nearest common graph") {
  const std::string both = Branching("c", Adding("v"), Adding("w"));
  CHECK(OutlineAfter(both) == "v; c=If(y){t=Add(x,v)}{t=Add(x,v)}");
  CHECK(OutlineAfter(OnnxNode("d Loop y", OnnxBody(both))) == "d=Loop(y){v; c=If(y){t=Add(x,v)}{t=Add(x,v)}}");
  CHECK(OutlineAfter(Branching("c", Adding("v"), Adding("w", 2))) == "c=If(y){v; t=Add(x,v)}{w; t=Add(x,w)}");
  CHECK(OutlineAfter(OnnxWeight("u") + both) == "u; c=If(y){t=Add(x,u)}{t=Add(x,u)}");
}

TEST_CASE("A constant that moves is renamed only if another value has its name") {
  const std::string both = Branching("c", Adding("w"), Adding("w"));
  CHECK(OutlineAfter(both) == "w; c=If(y){t=Add(x,w)}{t=Add(x,w)}");
  CHECK(OutlineAfter(both + Branching("w_1", Adding("w", 2), Adding("w", 3))) ==
        "w_2; c=If(y){t=Add(x,w_2)}{t=Add(x,w_2)} w_1=If(y){w; t=Add(x,w)}{w; t=Add(x,w)}");
}

TEST_CASE("A constant that moves comes before its readers, and in a function it is a node") {
  const std::string constant = OnnxNode("k Constant", OnnxInt("value_int", 1));
  CHECK(OutlineAfter(Branching("c", constant + Returning("Add x,k"), Adding("w"))) ==
        "k=Constant() c=If(y){t=Add(x,k)}{t=Add(x,k)}");
  CHECK(OutlineAfter(Branching("c", Adding("w"), Returning("Neg x")) + constant + OnnxOutput("k")) ==
        "k=Constant() c=If(y){t=Add(x,k)}{t=Neg(x)}");
  const std::string branch = OnnxWeight("w") + Returning("Add p,w");
  const auto model = OnnxAfterDedup(OnnxModel("", OnnxFunction(OnnxNode("r If p", OnnxBranches(branch, branch)))));
  CHECK(OnnxOutline(model.functions(0)) == "w=Constant() r=If(p){t=Add(p,w)}{t=Add(p,w)}");
  CHECK(model.functions(0).node(0).attribute(0).t().int64_data(0) == 1);
}

TEST_CASE("No initializer moves before IR version 4") {
  std::string model = OnnxModel(Branching("c", Adding("a"), Adding("b")));
  CHECK(OnnxMerges(model));
  CHECK_FALSE(OnnxMerges(model.replace(model.find('8'), 1, "3")));
}

TEST_CASE("A name that a subgraph defines again replaces no other, on either side") {
  CHECK_FALSE(OnnxMerges(kOnnxTwins, OnnxNode("c Loop y", OnnxBody("input { name: 'a' }" + OnnxNode("r Sub a,b")))));
  CHECK(OutlineAfter(Branching("c", OnnxWeight("x") + OnnxWeight("k") + Returning("Neg k"), Returning("Neg x"))) ==
        "c=If(y){x; k; t=Neg(k)}{t=Neg(x)}");
}

TEST_CASE("A value whose name a subgraph reuses gains no twin that the runtime could rename to it") {
  const std::string products = OnnxWeight("a") + OnnxWeight("b") + OnnxNode("p Mul x,a") + OnnxNode("q Mul x,b");
  CHECK_FALSE(OnnxMerges(products, Branching("c", Adding("q", 2), Returning("Neg p"))));
  CHECK(OnnxMerges(products, Branching("c", Adding("w", 2), Returning("Neg p"))));
}

TEST_CASE("Pure nodes with equal subgraphs merge, whatever the names inside and the order of the branches") {
  const std::string then = OnnxNode("u Neg x") + Returning("Abs u"), otherwise = Adding("w");
  const std::string renamed = OnnxNode("m Neg x") + OnnxNode("n Abs m") + OnnxOutput("n");
  const std::string swapped = OnnxBody(Adding("v"), "else_branch") + OnnxBody(renamed, "then_branch");
  DedupSummary summary;
  const auto model = OnnxAfterDedup(OnnxModel(Branching("a", then, otherwise) + OnnxNode("b If y", swapped)), &summary);
  CHECK(OnnxOutline(model.graph()) == "a=If(y){u=Neg(x) t=Abs(u)}{w; t=Add(x,w)}");
  CHECK(summary.nodes.before == 8);
  CHECK(summary.nodes.after == 4);
  CHECK(summary.initializers.after == 1);
  CHECK_FALSE(OnnxMerges(Branching("a", then, otherwise), Branching("b", otherwise, then)));
}

TEST_CASE("Subgraphs are equal only if they capture equal values, read the same parameters and have no effect") {
  const auto loop = [](const std::string& name, const std::string& words) {
    return OnnxNode(name + " Loop y", OnnxBody("input { name: 'i' } input { name: 'j' }" + Returning(words)));
  };
  CHECK(OnnxMerges(OnnxNode("p Neg x") + OnnxNode("q Neg x") + loop("a", "Sub i,p"), loop("b", "Sub i,q")));
  CHECK_FALSE(OnnxMerges(loop("a", "Sub i,x"), loop("b", "Sub i,y")));
  CHECK_FALSE(OnnxMerges(loop("a", "Sub i,x"), loop("b", "Sub x,i")));
  CHECK_FALSE(OnnxMerges(loop("a", "Sub i,x"), loop("b", "Sub j,x")));
  CHECK_FALSE(OnnxMerges(loop("a", "RandomNormalLike i"), loop("b", "RandomNormalLike i")));
  CHECK(ExplainOnnx(OnnxModel(loop("a", "Neg i") + loop("b", "Neg i")), {.keep = {"t"}}) ==
        "a and b stay apart: b holds Neg t, which is kept");
}

TEST_CASE("An output absorbs its twins, and takes the place of the first") {
  CHECK(OutlineAfter(OnnxNode("a Neg x") + OnnxNode("c Abs a") + OnnxNode("b Neg x") + OnnxOutput("b")) ==
        "b=Neg(x) c=Abs(b)");
  CHECK_FALSE(OnnxMerges(kOnnxTwins, OnnxOutput("a") + OnnxOutput("b")));
  CHECK_FALSE(OnnxMerges(OnnxModel(kOnnxTwins), {.keep = {"a"}}));
}

TEST_CASE("An output that moves takes along what its subgraphs have come to read") {
  const std::string then = OnnxNode("u Neg x") + Returning("Abs u");
  CHECK(OutlineAfter(Branching("a", then, Adding("v")) + OnnxNode("c Exp a") + OnnxNode("n Neg x") +
                     Branching("b", then, Adding("w")) + OnnxOutput("b")) ==
        "n=Neg(x) b=If(y){t=Abs(n)}{v; t=Add(x,v)} c=Exp(b)");
}

TEST_CASE("An initializer that moves to a function's body is counted as the node that it becomes") {
  const std::string branches = OnnxBranches(OnnxWeight("v") + OnnxNode("t Add p,v") + OnnxOutput("t"),
                                            OnnxWeight("w") + OnnxNode("e Sub p,w") + OnnxOutput("e"));
  DedupSummary summary;
  const auto model = OnnxAfterDedup(OnnxModel("", OnnxFunction(OnnxNode("r If p", branches))), &summary);
  CHECK(OnnxOutline(model.functions(0)) == "v=Constant() r=If(p){t=Add(p,v)}{e=Sub(p,v)}");
  CHECK(summary.initializers.before == 2);
  CHECK(summary.initializers.after == 0);
  CHECK(summary.function_nodes.before == 3);
  CHECK(summary.function_nodes.after == 4);
}

}  // namespace
}  // namespace xjit::testing
