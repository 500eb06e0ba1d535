#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <xjit/interop/tensorflow/ops.h>

#include <algorithm>
#include <string>

#include "commands/dedup/formats.h"
#include "interop/tensorflow/graph_text.h"
#include "support/catch.h"
#include "tensorflow_saved_model.pb.h"

namespace xjit::testing {
namespace {

const std::string kX = Node("x Placeholder") + Node("y Placeholder");
const std::string kTwins = kX + Node("a Neg x") + Node("b Neg x");
const std::string kMerge = "a and b merge into a";
/// Grappler has no rule for this op, so nothing but the write holds nodes back.
const ModelDedupOptions kDeclaresWrite = {.keep = {"x"}, .ops = {{.name = "Write", .writes = {0}}}};

absl::StatusOr<tools::Rewritten> Run(const std::string& text, ModelDedupOptions options = {.keep = {"x"}},
                                     std::vector<std::string> explain = {}) {
  tools::ModelFile file{"graph", tools::FileKind::kGraphDef, true, text};
  return tools::DedupTensorFlow(file, {std::move(options), std::move(explain), "", false});
}

/// What becomes of the nodes a and b, less the words "a and b stay apart: ".
std::string Verdict(const std::string& text, ModelDedupOptions options = {.keep = {"x"}},
                    const std::string& function = "") {
  const auto result = Run(text, std::move(options), {"a" + function, "b" + function});
  REQUIRE_OK(result.status());
  const std::string& explanation = result->report.explanation;
  return explanation.substr(absl::StrContains(explanation, ": ") ? explanation.find(": ") + 2 : 0);
}

schema::tf::GraphDef Output(const std::string& text) {
  const auto result = Run(text);
  REQUIRE_OK(result.status());
  schema::tf::GraphDef graph;
  REQUIRE(graph.ParseFromString(result->bytes));
  return graph;
}

TEST_CASE("The op table is sorted") {
  CHECK(std::ranges::is_sorted(detail::tf::kOpTable, {}, [](const auto& row) { return std::string_view(row.name); }));
}

TEST_CASE("Spelling and bookkeeping do not part TensorFlow nodes") {
  const auto verdict = [](const std::string& a, const std::string& b) {
    return Verdict(kX + Node("a MatMul x x", a) + Node("b MatMul x:0 x", b));
  };
  CHECK(verdict("device: '/cpu:0'", "device: '/device:CPU:0'") == kMerge);
  CHECK(verdict(Attr("transpose_a", "b: false"), "") == kMerge);
  CHECK(verdict("", Attr("_user_specified_name", "s: 'b'")) == kMerge);
  CHECK(verdict("device: '/cpu:0'", "") == "they ask for the devices '/cpu:0' and ''");
  CHECK(verdict(Attr("transpose_a", "b: true"), "") == "their attribute transpose_a differs");
  CHECK(verdict(Attr("_XlaCluster", "s: 'one'"), Attr("_XlaCluster", "s: 'two'")) ==
        "their attribute _XlaCluster differs");
  CHECK(verdict(Attr("_xla_compile_id", "s: 'one'"), "") == "their attribute _xla_compile_id differs");
}

TEST_CASE("Constants compare by type, shape and bits, whatever the encoding") {
  const auto same = [](const std::string& a, const std::string& b, const std::string& size = "2") {
    const auto value = [&](const std::string& v) {
      return Attr("value", "tensor { tensor_shape { dim { size: " + size + " } } dtype: DT_" + v + " }");
    };
    return Verdict(kX + Node("a Const", value(a)) + Node("b Const", value(b))) == kMerge;
  };
  CHECK(same("INT16 int_val: -2", R"(INT16 tensor_content: '\376\377\376\377')"));
  CHECK(same("FLOAT", "FLOAT float_val: [0, 0]", "1000000000000"));
  CHECK(same("FLOAT float_val: nan", "FLOAT float_val: [nan, nan]"));
  CHECK(same("STRING string_val: 'a'", "STRING string_val: ['a', 'a']"));
  CHECK_FALSE(same("STRING string_val: ['ab', 'c']", "STRING string_val: ['a', 'bc']"));
  CHECK_FALSE(same("FLOAT float_val: 0", "FLOAT float_val: -0.0"));
  CHECK_FALSE(same("FLOAT float_val: 1", "INT32 int_val: 1"));
  CHECK_FALSE(same("FLOAT", "INT32"));
  CHECK_FALSE(same("INT8 int_val: 1", R"(INT8 tensor_content: '\001')"));
}

TEST_CASE("Operands are swapped only where no bit can change") {
  const auto swaps = [](const std::string& op, const std::string& type, const std::string& third = "") {
    return Verdict(kX + Node("a " + op + " x y" + third, Type(type)) + Node("b " + op + third + " y x", Type(type))) ==
           kMerge;
  };
  CHECK(swaps("AddV2", "FLOAT"));
  CHECK(swaps("Mul", "HALF"));
  CHECK(swaps("Maximum", "INT32"));
  CHECK(swaps("AddN", "FLOAT"));
  CHECK(swaps("AddN", "INT64", " y"));
  CHECK_FALSE(swaps("AddN", "FLOAT", " y"));
  CHECK_FALSE(swaps("Mul", "COMPLEX64"));
  CHECK_FALSE(swaps("Minimum", "FLOAT"));
  CHECK_FALSE(swaps("Add", "STRING"));
}

TEST_CASE("Ops with effects stay, flagged or not") {
  const std::string op = GENERATE("FractionalMaxPool", "ReadFile", "MatchingFiles", "DebugIdentity", "Print", "Assert",
                                  "RandomUniform", "Enter", "PlaceholderWithDefault", "ShuffleDataset", "MyOp");
  CHECK(Verdict(kX + Node("a " + op + " x") + Node("b " + op + " x")) == op + " b is not known to be pure");
}

TEST_CASE("Constants on opposite sides of a Switch stay apart") {
  CHECK(Verdict(kX + Node("s Switch x y") + Node("f Identity s") + Node("t Identity s:1") + Node("a Const ^f") +
                Node("b Const ^t")) == "their control inputs differ");
}

TEST_CASE("A write is seen through every op that can return its input") {
  const std::string view =
      GENERATE("Pack b", "Split y b", "SplitV b y y", "Unpack b", "SpaceToBatchND b y y", "BatchToSpaceND b y y",
               "Copy b", "Squeeze b", "Cast b", "Sum b y", "IdentityN b y");
  CHECK(absl::StartsWith(Verdict(kTwins + Node("v " + view) + Node("w InplaceAdd v y y")),
                         "b reaches InplaceAdd w through "));
}

TEST_CASE("A write is not seen through an allocation, a shape, or another position") {
  const std::string other = GENERATE("MatMul b b", "Exp b", "Reshape y b", "IdentityN y b");
  CHECK(Verdict(kTwins + Node("v " + other) + Node("w Write v a b"), kDeclaresWrite) == kMerge);
  CHECK(Verdict(kX + Node("a Const") + Node("b Const") + Node("v InplaceAdd y b b") + Node("w InplaceAdd v a b")) ==
        kMerge);
}

TEST_CASE("A write is seen through variables and queues") {
  const std::string stored =
      kTwins + Node("h1 VarHandleOp") + Node("h2 VarHandleOp") + Node("put AssignVariableOp h1 b");
  CHECK(Verdict(stored + Node("get ReadVariableOp h2")) == kMerge);
  CHECK(Verdict(stored + Node("get ReadVariableOp h2") + Node("w InplaceAdd get y y")) ==
        "b reaches InplaceAdd w through AssignVariableOp put, ReadVariableOp get");
  CHECK(Verdict(stored + Node("w MyOp h2")) != kMerge);
  CHECK(Verdict(kTwins + Node("put QueueEnqueueV2 y b") + Node("get QueueDequeueV2 y") +
                Node("w InplaceAdd get y y")) != kMerge);
}

TEST_CASE("A write is seen into and out of functions") {
  const std::string library =
      "library {" + Function("same", "", "p") + Function("writes", BodyNode("w InplaceAdd p p p"), "w:y:0") +
      Function("fresh", BodyNode("a MatMul p p") + BodyNode("b MatMul p p") + BodyNode("i Identity b:product:0"),
               "i:output:0") +
      "}";
  const std::string graph = kTwins + library, write = Node("w InplaceAdd c y y");
  CHECK(Verdict(graph + Node("c writes b")) == "b reaches InplaceAdd w@writes through parameter p@writes");
  CHECK(Verdict(graph + Node("c PartitionedCall b", Calls("same")) + write) != kMerge);
  CHECK(Verdict(graph + Node("c If y b", Calls("fresh", "then_branch") + Calls("same", "else_branch")) + write) !=
        kMerge);
  CHECK(Verdict(graph + Node("c While b", Calls("fresh", "body") + Calls("writes", "cond"))) != kMerge);
  CHECK(Verdict(graph + Node("c While b", Calls("fresh", "body") + Calls("same", "cond")) + write) != kMerge);
  CHECK(Verdict(graph + Node("c MapDefun b", Calls("writes"))) != kMerge);
  CHECK(Verdict(graph + Node("c PartitionedCall b", Calls("missing"))) != kMerge);
  CHECK(Verdict(graph + Node("c fresh b") + Node("w Write c"), kDeclaresWrite) == kMerge);
  CHECK(Verdict(graph + Node("c fresh b") + write, {}, "@fresh") ==
        "b@fresh reaches InplaceAdd w through Identity i@fresh, result r@fresh, fresh c");
  CHECK(Verdict(graph + Node("c fresh b"), {}, "@fresh") == "a@fresh and b@fresh merge into a@fresh");
}

TEST_CASE("Calls merge if their functions are pure and compute the same") {
  const std::string library = "library {" + Function("f", BodyNode("n Neg p"), "n:y:0") +
                              Function("g", BodyNode("unused Neg p") + BodyNode("m Neg p"), "m:y:0") +
                              Function("h", BodyNode("n Abs p"), "n:y:0") + Function("ff", BodyNode("c f p"), "c:r:0") +
                              Function("gg", BodyNode("c g p"), "c:r:0") +
                              Function("loop", BodyNode("c loop p"), "c:r:0") +
                              Function("draw", BodyNode("n RandomUniform p"), "n:output:0") + "}";
  const auto verdict = [&](const std::string& a, const std::string& b) {
    return Verdict(kX + library + Node("a PartitionedCall x", Calls(a)) + Node("b PartitionedCall x", Calls(b)));
  };
  CHECK(verdict("f", "g") == kMerge);
  CHECK(verdict("ff", "gg") == kMerge);
  CHECK(verdict("f", "h") == "their attribute f differs");
  CHECK(verdict("draw", "draw") == "PartitionedCall b is not known to be pure");
  CHECK(verdict("loop", "loop") == "PartitionedCall b is not known to be pure");
}

TEST_CASE("An undeclared op may write its inputs; a declared one does what it says") {
  const std::string graph = kTwins + Node("c MyOp y b");
  const auto with = [](OpDeclaration op) { return ModelDedupOptions{{"x"}, {std::move(op)}}; };
  CHECK(Verdict(graph) == "b reaches MyOp c");
  CHECK(Verdict(graph, with({.name = "MyOp", .writes = {1}})) == "b reaches MyOp c");
  CHECK(Verdict(graph, with({.name = "MyOp", .writes = {0}})) == kMerge);
  CHECK(Verdict(kX + Node("a MyOp x y") + Node("b MyOp y x"),
                with({.name = "MyOp", .pure = true, .commutative = true})) == kMerge);
}

TEST_CASE("Without names to keep, the nodes that nothing reads are kept") {
  CHECK(Verdict(kTwins, {}) == "b is kept");
  CHECK(Verdict(kTwins + Node("c NoOp ^a ^b"), {}) == kMerge);
  CHECK(Verdict(kTwins, {.keep = {"a:0"}}) == "a is kept");
  CHECK(Run(kTwins, {.keep = {"z"}}).status().message() == "graph: cannot keep 'z': no node has that name");
}

TEST_CASE("Readers keep their ports, and colocation follows the survivor") {
  const auto graph =
      Output(kX + Node("a Unpack x") + Node("b Unpack x", Near("y")) + Node("c Neg b:1 ^a ^b", Near("b")));
  REQUIRE(graph.node_size() == 4);
  CHECK(absl::StrJoin(graph.node(3).input(), " ") == "a:1 ^a");
  CHECK(graph.node(2).attr().at("_class").list().s(0) == "loc:@y");
  CHECK(graph.node(3).attr().at("_class").list().s(0) == "loc:@a");
}

TEST_CASE("Colocation groups that ask for different devices are not joined") {
  const std::string placed = kX + Node("p VarHandleOp", "device: '/cpu:0'") +
                             Node("q VarHandleOp", "device: '/cpu:1'") + Node("read ReadVariableOp q");
  const std::string apart = "their colocation groups ask for different devices";
  CHECK(Verdict(placed + Node("a Neg x", Near("p")) + Node("b Neg x", Near("q"))) == apart);
  CHECK(Verdict(placed + Node("a Neg x", Near("p")) + Node("b Neg x", Near("read"))) == apart);
  CHECK(Verdict(placed + Node("a Neg x", Near("q")) + Node("b Neg x", Near("read"))) == kMerge);
  CHECK(Verdict(kTwins + Node("c Abs x", Near("a") + "device: '/cpu:0'") +
                Node("d Abs x", Near("b") + "device: '/cpu:1'")) == apart);
}

TEST_CASE("A malformed graph is refused, and the error names the place") {
  const auto error = [](const std::string& text) { return std::string(Run(text).status().message()); };
  CHECK(error(kX + Node("x Neg y")) == "graph: duplicate name: two nodes are called 'x'");
  CHECK(error(kX + Node("a Neg ^ghost")) == "graph: 'a' has a dangling input: '^ghost' names no node or output");
  CHECK(error(kX + Node("x:1 Neg y")) ==
        "graph: the name 'x:1' starts with '^' or holds ':', so no input could name it");
  CHECK(error(kX + Node("a Neg a")) == "graph: the graph has a cycle: a -> a");
  CHECK(error(kX + "library {" + Function("f", "", "ghost:y:0") + "}") ==
        "graph: 'r@f' has a dangling input: 'ghost:y:0' names no node or output");
  CHECK(absl::StrContains(error(Node("x Placeholder", "novelty: 1")), "novelty"));
}

TEST_CASE("A SavedModel keeps every node that it names") {
  const std::string reference =
      GENERATE("signature_def { key: 's' value { inputs { key: 'i' value { name: 'b:0' } } } }",
               "signature_def { key: 's' value { inputs { key: 'i' value { composite_tensor { components { name: 'b:0' "
               "} } } } } }",
               "saver_def { restore_op_name: 'b' }", "asset_file_def { tensor_info { name: 'b:0' } }",
               "collection_def { key: 'init' value { node_list { value: 'b' } } }",
               R"(collection_def { key: 'variables' value { bytes_list { value: '\062\003b:0' } } })",
               "object_graph_def { nodes { constant { operation: 'b' } } }", "");
  tools::ModelFile file{"model", tools::FileKind::kSavedModel, true,
                        "meta_graphs { graph_def {" + kTwins + Node("c AddV2 a b") + "}" + reference + "}"};
  const auto result = tools::DedupTensorFlow(file, {{}, {"a", "b"}, "", false});
  REQUIRE_OK(result.status());
  CHECK(result->report.explanation == (reference.empty() ? kMerge : "a and b stay apart: b is kept"));
}

TEST_CASE("Unknown fields survive, and part nodes that disagree on them") {
  schema::tf::GraphDef graph = Output(kX + Node("a Neg x"));
  for (const char* name : {"b", "c"}) {
    auto& node = *graph.add_node() = graph.node(2);
    node.set_name(name);
    node.GetReflection()->MutableUnknownFields(&node)->AddVarint(99, 7);
  }
  tools::ModelFile file{"graph", tools::FileKind::kGraphDef, false, graph.SerializeAsString()};
  tools::ModelFile again = file;
  const auto result = tools::DedupTensorFlow(file, {{.keep = {"x"}}, {}, "", false});
  REQUIRE_OK(result.status());
  graph.mutable_node()->RemoveLast();
  CHECK(result->bytes == graph.SerializeAsString());
  CHECK(absl::StrContains(tools::DedupTensorFlow(again, {{}, {}, "", true}).status().message(), "write it as binary"));
}

}  // namespace
}  // namespace xjit::testing
