#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <xjit/call_module.h>

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "call_module/module_builder.h"
#include "support/catch.h"

namespace xjit::testing {
namespace {

/// Writes the body of a function of one float32[?,?], which is value 0. Each method gives its result's value.
class Body {
 public:
  explicit Body(ModuleBuilder& builder) : b_(builder) {}

  Index Add(const std::string& name, Index type, Indices operands, Items own = {}) {
    ops_.push_back({"vhlo." + name, {type}, std::move(operands), std::move(own)});
    return ++last_;
  }
  Index Size(int axis, Index of = 0) {
    return Add("get_dimension_size_v1", Scalar(), {of}, {{"dimension", b_.Integer(axis)}});
  }
  Index Number(char value) {
    return Add("constant_v1", Scalar(), {}, {{"value", b_.Data(Scalar(), {value, 0, 0, 0})}});
  }
  Index Binary(const std::string& name, Index a, Index b) { return Add(name + "_v1", Scalar(), {a, b}); }
  Index Call(const std::string& callee, Index x) {
    return Add("call_v1", Matrix(), {x}, {{"callee", b_.String(callee)}});
  }
  Index Doubled(Index x) { return Add("concatenate_v1", Matrix(), {x, x}, {{"dimension", b_.Integer(0)}}); }

  Index Pair(Index a, Index b) {
    const Index one = b_.Tensor({1}, ModuleBuilder::kI32);
    const Indices sizes = {Add("reshape_v1", one, {a}), Add("reshape_v1", one, {b})};
    return Add("concatenate_v1", b_.Tensor({2}, ModuleBuilder::kI32), sizes, {{"dimension", b_.Integer(0)}});
  }
  Index Reshaped(Index rows, Index columns) { return Add("dynamic_reshape_v1", Matrix(), {0, Pair(rows, columns)}); }

  void AssertAtLeast(Index a, Index b, const std::string& message = "{0} is below {1}") {
    const Index direction = b_.Attribute("vhlo", Varint(3) + Varint(2));
    const Index holds = Add("compare_v1", b_.Tensor({}, ModuleBuilder::kI1), {a, b},
                            {{"compare_type", b_.Array({})}, {"comparison_direction", direction}});
    ops_.push_back(b_.CustomCall("shape_assertion", {}, {holds, a, b}, true));
    ops_.back().extra = {{"error_message", b_.String(message)}};
  }

  Op Function(const std::string& name, Index result) {
    ops_.push_back(ModuleBuilder::Return({result}));
    return b_.Function(name, {Matrix()}, {Matrix()}, ops_);
  }
  std::string Module(Index result, std::vector<Op> functions = {}) {
    functions.push_back(Function("main", result));
    return b_.Build(functions, {{"jax.uses_shape_polymorphism", b_.Bool(true)}});
  }

  Index Scalar() { return b_.Tensor({}, ModuleBuilder::kI32); }
  Index Matrix() { return b_.Tensor({-1, -1}); }

 private:
  ModuleBuilder& b_;
  std::vector<Op> ops_;
  Index last_ = 0;
};

CallReport CheckWith(const std::string& module, const char* input, ModuleCall call = {}) {
  call.module = module;
  call.version = 9;
  call.platforms = {"CPU"};
  call.inputs = {*CallInput::Parse(input)};
  return CallValidator::Create(*TensorFlowTarget("latest"))->Check(call);
}

/// The output of an accepted call, the first finding of a rejected one, or "unknown".
std::string Answer(const std::string& module, const char* input, ModuleCall call = {}) {
  const CallReport report = CheckWith(module, input, std::move(call));
  if (report.verdict == CallVerdict::kUnknown) return "unknown";
  if (report.verdict == CallVerdict::kAccepted) return report.outputs.at(0).ToString();
  return std::string(NameOf(report.findings.at(0).cause)) + ": " + report.findings[0].message;
}

TEST_CASE("A failed assertion rejects the call with its own message, though the size breaks an op too") {
  ModuleBuilder b(GENERATE(0, 6));
  Body f(b);
  const Index rows = f.Size(0), two = f.Number(2);
  f.AssertAtLeast(f.Number(0), f.Binary("remainder", rows, two), "'rows' leaves {1,3}|{1,-3}|{1:x} {{0}\n");
  const std::string module = f.Module(f.Reshaped(f.Binary("divide", rows, two), f.Binary("multiply", f.Size(1), two)));
  CHECK(Answer(module, "f32[6,5]") == "float32[3,10]");
  CHECK(Answer(module, "f32[7,5]") == "shape_assertion_failed: 'rows' leaves   1|1  |0x1 {0}\\n");
  CHECK(Answer(module, "f32[7,5]", {.disabled_checks = {"shape_assertions"}}) ==
        "refinement_failed: with these sizes, the op dynamic_reshape would turn 35 elements into 30");
}

TEST_CASE("A requirement in the module's own words has the values that are known") {
  ModuleBuilder b;
  Body f(b);
  f.AssertAtLeast(f.Size(0), f.Number(4), "need {1} rows, got {0}");
  const std::string module = f.Module(f.Doubled(0));
  CHECK(CheckWith(module, "f32[?,5]").requirements == std::vector<std::string>{"need 4 rows, got ?"});
}

TEST_CASE("With a size left open the call is accepted, and the report says what is required") {
  ModuleBuilder b;
  Body f(b);
  f.AssertAtLeast(f.Size(0), f.Number(4), "Input shapes do not match the symbolic shape constraint b >= 4. Expected");
  const std::string module = f.Module(f.Doubled(0));
  CHECK(Answer(module, "f32[?,5]") == "float32[?,5]");
  CHECK(CheckWith(module, "f32[?,5]").requirements == std::vector<std::string>{"b >= 4"});
  CHECK(CheckWith(module, "f32[3,?]").findings.at(0).severity == CallFinding::Severity::kWarning);
  CHECK(Answer(module, "f32[?,5]", {.sizes_are_fixed = true}) == "unknown");
  CHECK(Answer(module, "f32[4,5]") == "float32[8,5]");
}

TEST_CASE("A zero divisor, and a size that wraps at 32 bits, reject the call") {
  ModuleBuilder b;
  Body f(b);
  const Index count = f.Binary("multiply", f.Size(0), f.Size(1));
  f.Binary("divide", count, f.Size(1));
  const std::string module = f.Module(f.Reshaped(count, f.Number(1)));
  CHECK(Answer(module, "f32[2147483647,1]") == "float32[2147483647,1]");
  CHECK(absl::StartsWith(Answer(module, "f32[65536,65537]"), "size_overflow: the size 4295032832 "));
  CHECK(absl::StartsWith(Answer(module, "f32[4294967301,1]"), "size_overflow"));
  CHECK(absl::StartsWith(Answer(module, "f32[3,0]"), "process_died"));
}

TEST_CASE("A product of sizes that wraps on its way to a float rejects the call, unless it is unsigned") {
  const bool is_unsigned = GENERATE(false, true);
  ModuleBuilder b;
  Body f(b);
  const Index type = is_unsigned ? b.Tensor({}, ModuleBuilder::kUi32) : f.Scalar();
  const Indices sizes = {f.Add("convert_v1", type, {f.Size(0)}), f.Add("convert_v1", type, {f.Size(1)})};
  f.Add("convert_v1", b.Tensor({}), {f.Add("multiply_v1", type, sizes)});
  const std::string module = f.Module(0);
  CHECK(Answer(module, "f32[65536,32767]") == "float32[65536,32767]");
  CHECK(absl::StartsWith(Answer(module, "f32[65536,65537]"), is_unsigned ? "float32" : "size_overflow"));
}

TEST_CASE("A slice that starts where the data says has the length that is added to its start") {
  const bool adds = GENERATE(false, true);
  ModuleBuilder b;
  Body f(b);
  const Index pair = b.Tensor({2}, ModuleBuilder::kI32), one = f.Number(1);
  const Index start = f.Add("einsum_v1", pair, {0, 0});
  const Index limit = f.Add(adds ? "add_v1" : "multiply_v1", pair, {start, f.Pair(one, f.Size(1))});
  const Index slice = f.Add("real_dynamic_slice_v1", f.Matrix(), {0, start, limit, f.Pair(one, one)});
  CHECK(Answer(f.Module(slice), "f32[3,5]") == (adds ? "float32[1,5]" : "float32[?,?]"));
}

TEST_CASE("A symbolic size passes through a bitcast only if the width stays the same") {
  const bool narrows = GENERATE(false, true);
  ModuleBuilder b;
  Body f(b);
  f.Add("bitcast_convert_v1",
        narrows ? b.Tensor({-1, -1, 4}, ModuleBuilder::kF8E4M3) : b.Tensor({-1, -1}, ModuleBuilder::kI32), {0});
  CHECK(absl::StartsWith(Answer(f.Module(0), "f32[3,5]"), narrows ? "dynamic_shape_left" : "float32[3,5]"));
}

TEST_CASE("An op that repeats an earlier one on other sizes gets its own shape") {
  const bool mixes = GENERATE(false, true);
  ModuleBuilder b;
  Body f(b);
  const Index list = b.Tensor({2}, ModuleBuilder::kI64);
  const Items swap = {{"permutation", b.Data(list, std::string(1, 1) + std::string(15, 0))}};
  const Index small = f.Add("transpose_v1", f.Matrix(), {0}, swap);
  const Index large = f.Add("transpose_v1", f.Matrix(), {f.Doubled(0)}, swap);
  const std::string module = f.Module(f.Add("add_v1", f.Matrix(), {large, mixes ? small : large}));
  CHECK(Answer(module, "f32[3,5]") ==
        (mixes ? "refinement_failed: with these sizes, the op add would combine the sizes 6 and 3" : "float32[5,6]"));
}

TEST_CASE("An op without a rule leaves its sizes unknown, which matters only to an assertion") {
  const bool asserts = GENERATE(false, true);
  ModuleBuilder b;
  Body f(b);
  const Index y = f.Add("einsum_v1", f.Matrix(), {0, 0});
  if (asserts) f.AssertAtLeast(f.Size(0, y), f.Number(1));
  CHECK(Answer(f.Module(y), "f32[2,3]") == (asserts ? "unknown" : "float32[?,?]"));
}

TEST_CASE("Calls are followed, and the work stays bounded however they nest") {
  const bool shapes_differ = GENERATE(false, true);
  ModuleBuilder b;
  Body leaf(b);
  leaf.AssertAtLeast(leaf.Size(1), leaf.Number(2));
  std::vector<Op> functions = {leaf.Function("f0", 0)};
  for (int level = 1; level <= 40; ++level) {
    Body f(b);
    f.Call(absl::StrCat("f", level - 1), 0);
    f.Call(absl::StrCat("f", level - 1), shapes_differ ? f.Doubled(0) : 0);
    functions.push_back(f.Function(absl::StrCat("f", level), f.Call(absl::StrCat("f", level - 1), 0)));
  }
  Body main(b);
  const std::string module = main.Module(main.Call("f40", 0), functions);
  CHECK(Answer(module, "f32[1,2]") == (shapes_differ ? "unknown" : "float32[1,2]"));
  CHECK(Answer(module, "f32[1,1]") == "shape_assertion_failed: 1 is below 2");
}

TEST_CASE("An export's expressions give the sizes that its ops do not") {
  ModuleBuilder b;
  Body inner(b);
  const Op body = inner.Function("body", inner.Add("einsum_v1", inner.Matrix(), {0, 0}));
  const Index tag = b.Dictionary({{"jax.global_constant", b.String("h")}});
  Body f(b);
  const Op wrapped =
      b.Function("wrapped", {f.Scalar(), f.Matrix()}, {f.Matrix()},
                 {{"vhlo.call_v1", {f.Matrix()}, {1}, {{"callee", b.String("body")}}}, ModuleBuilder::Return({2})},
                 {tag, b.Dictionary({})});
  const std::string module =
      f.Module(f.Add("call_v1", f.Matrix(), {f.Size(0), 0}, {{"callee", b.String("wrapped")}}), {body, wrapped});
  const auto output = [&](const char* aval) { return Answer(module, "f32[7,1]", {.symbolic_outputs = {aval}}); };
  CHECK(output("float32[- floordiv(- h, 2),2*h^2 - 1]") == "float32[4,97]");
  CHECK(output("float32[mod(h - 9, 3),max(0, min(h, 5))]") == "float32[1,5]");
  CHECK(output("float32[floordiv(h, 0),w]") == "float32[?,?]");
}

TEST_CASE("A shard_map is rejected on a CPU unless each shard is the whole and it ignores other devices") {
  const auto verdict = [](std::int64_t shard, const char* body, const char* mark = "SPMDFullToShardShape") {
    ModuleBuilder b;
    const Index whole = b.Tensor({4}), part = b.Tensor({shard});
    const std::vector<Op> ops = {b.CustomCall(mark, {part}, {0}), {body, {part}, {1}}, ModuleBuilder::Return({2})};
    return Answer(b.Build({b.Function("main", {whole}, {part}, ops)}, {{"mhlo.num_partitions", b.Integer(2)}}),
                  "f32[4]");
  };
  CHECK(verdict(4, "vhlo.sine_v1") == "float32[4]");
  CHECK(verdict(4, "vhlo.sine_v1", "Sharding") == "float32[4]");
  CHECK(absl::StartsWith(verdict(2, "vhlo.sine_v1"), "partitioning_needed"));
  CHECK(absl::StartsWith(verdict(4, "vhlo.all_reduce_v2"), "partitioning_needed"));
}

TEST_CASE("On one device, only the collectives that XLA keeps reject a call") {
  CHECK(Answer(ModuleBuilder().Unary({"vhlo.all_reduce_v2"}), "f32[3]") == "float32[3]");
  CHECK(absl::StartsWith(Answer(ModuleBuilder().Unary({"vhlo.all_gather_v2"}), "f32[3]"), "partitioning_needed"));
}

TEST_CASE("An input may be written as MLIR, JAX, TensorFlow or NumPy prints it") {
  for (const char* text : {"tensor<?x3xf32>", "float32[2*b,3]", "float32[floordiv(max(x, 1), 2),3]", "DT_FLOAT[-1, 3]",
                           "tf.float32(None, 3)", "np.single[?x3]", "<dtype: 'float32'>[x,3]"}) {
    CHECK(CallInput::Parse(text).value_or(CallInput{text}).ToString() == "float32[?,3]");
  }
  CHECK(CallInput::Parse("tensor<complex<f64>>")->ToString() == "complex128[]");
  CHECK(CallInput::Parse("tensor<*xi1>")->ToString() == "bool");
  CHECK(CallInput::Parse("key<fry>[5]")->ToString() == "uint32[5,2]");
}

}  // namespace
}  // namespace xjit::testing
