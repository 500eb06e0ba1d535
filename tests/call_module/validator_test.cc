#include <absl/strings/match.h>
#include <xjit/call_module.h>

#include <algorithm>
#include <string>
#include <thread>
#include <vector>

#include "call_module/module_builder.h"
#include "support/catch.h"

namespace xjit::testing {
namespace {

using B = ModuleBuilder;
using Sizes = std::vector<std::int64_t>;

CallReport On(const ModuleTarget& target, const ModuleCall& call) { return CallValidator::Create(target)->Check(call); }
CallReport On(const char* release, const ModuleCall& call, const char* platform = "CPU") {
  return On(*TensorFlowTarget(release, platform), call);
}

/// "rejected: version_too_new, (sout_mismatch)", with warnings in brackets.
std::string Outline(const CallReport& report) {
  std::string text(NameOf(report.verdict));
  for (const CallFinding& finding : report.findings) {
    CHECK_FALSE(finding.message.empty());
    CHECK_FALSE(finding.remedy.empty());
    const std::string cause(NameOf(finding.cause));
    text += &finding == report.findings.data() ? ": " : ", ";
    text += finding.severity == CallFinding::Severity::kError ? cause : "(" + cause + ")";
  }
  return text;
}

template <class Target>
std::string Judge(const Target& target, const ModuleCall& call) {
  return Outline(On(target, call));
}

bool Skipped(const CallReport& report, CallCause cause) {
  return std::ranges::count(report.not_checked, cause, &NotChecked::cause) > 0;
}

/// A module, and a call of it from and to float32[3] that tests then change.
struct Call : ModuleCall {
  explicit Call(std::string module_bytes = B().Unary({"vhlo.sine_v1"}), std::int64_t op_version = 9)
      : ModuleCall{.version = op_version,
                   .platforms = {"CPU"},
                   .inputs = std::vector<CallInput>{{"float32", Sizes{3}}},
                   .outputs = CallOutputs{{"float32"}, {Sizes{3}}}},
        bytes(std::move(module_bytes)) {
    module = bytes;
  }
  Call(const Call&) = delete;
  const std::string bytes;
};

TEST_CASE("A summary of other bytes does not change the verdict") {
  const CallValidator validator = CallValidator::Create({}).value();
  const std::string good = B().Unary({"vhlo.sine_v1"}), cut = good.substr(0, 40);
  CHECK(Outline(validator.Check({.module = cut}, ReadModule(good))) == "rejected: module_unreadable");
  CHECK(Outline(validator.Check({.module = good}, ReadModule(cut))) == "accepted");
  CHECK(Outline(validator.Check({.module = B().Unary({"vhlo.sine_v1"})})) == "accepted");
}

TEST_CASE("A custom target takes only calls for its own platform") {
  const absl::StatusOr<xjit::CallValidator> acme = xjit::CallValidator::Create({
      .name = "acme",
      .min_version = 9,
      .stablehlo = {1, 12, 0},
      .platform = "NPU",
      .custom_calls = {{"Sharding", "acme_*"}},
      .allow_disabled_checks = false,
  });
  Call call;
  CHECK(Outline(acme->Check(call)) == "rejected: platform_mismatch");
  call.platforms = {"NPU"};
  CHECK(Outline(acme->Check(call)) == "accepted");
}

TEST_CASE("An unsupported element type counts in any spelling, and an unknown one is refused") {
  const ModuleTarget target{.unsupported_element_types = {GENERATE("f32", "F32", "float32", "Float32")}};
  CHECK(Judge(target, Call()) == "rejected: element_type_unsupported");
  CHECK(CallValidator::Create({.unsupported_element_types = {"fp32"}}).status().message() ==
        R"(the runtime: unsupported element type: got "fp32", want a scalar such as f64 or float64)");
}

TEST_CASE("Each release takes its range of op versions") {
  const auto [release, min, max] = GENERATE(table<const char*, int, int>(
      {{"tf-2023-06", 2, 6}, {"2.13", 2, 5}, {"2.15", 4, 8}, {"2.19", 4, 9}, {"2.20", 4, 10}}));
  Call call;
  call.version = max;
  CHECK(Judge(release, call) == "accepted");
  call.version = max + 1;
  CHECK(Judge(release, call) == "rejected: version_too_new");
  call.version = min - 1;
  CHECK(On(release, call).findings.at(0).cause == CallCause::kVersionTooOld);
}

TEST_CASE("A model of version 10 is refused up to 2.19, with the setting that cures it") {
  // github.com/google-research/perch-hoplite/issues/35
  const Call call(B().Unary({"vhlo.sine_v1"}), 10);
  for (const char* release : {"2.16", "2.17", "2.18"}) CHECK(Judge(release, call) == "rejected: version_too_new");
  const CallFinding finding = On("2.19", call).findings.at(0);
  CHECK(finding.message == "the op version is 10, and tf-2.19 takes 4 to 9");
  CHECK(absl::StrContains(finding.remedy, "jax.config.update(\"jax_export_calling_convention_version\", 9)"));

  const Call unreadable(B().Unary({"vhlo.sine_v2"}), 10);
  CHECK(Judge("2.18", unreadable) == "rejected: module_unreadable, version_too_new");
  CHECK(Judge("2.19", unreadable) == "rejected: version_too_new, module_unreadable");
}

TEST_CASE("An op that is too new is named, with the version that has it") {
  // github.com/google-research/perch-hoplite/issues/133 and github.com/openxla/xla/issues/27900
  const std::string op = GENERATE("vhlo.sine_v2", "vhlo.rsqrt_v2");
  const Call call(B(6).Unary({op}));
  CHECK(Judge("2.17", call) == "rejected: module_unreadable");
  CHECK(On("2.19", call).findings.at(0).message ==
        "tf-2.19 reads StableHLO up to 1.9.1, and the module has op " + op + " (from 1.10.0)");
  CHECK(Judge("2.20", call) == "accepted");
}

TEST_CASE("A module for one platform is refused on another, unless the check is disabled") {
  // github.com/google-research/google-research/issues/1848 and github.com/cusp-ai-oss/kUPS/issues/239
  const auto [exported, running] = GENERATE(table<const char*, const char*>({{"CPU", "cuda"}, {"CUDA", "cpu"}}));
  Call call(B().Unary({"vhlo.sine_v1"}), 6);
  call.platforms = {exported};
  CHECK(Outline(On("2.19", call, running)) == "rejected: platform_mismatch");

  ModuleTarget flagged = *TensorFlowTarget("2.19", running);
  flagged.disabled_checks = {"platform"};
  CHECK(Judge(flagged, call) == "accepted: (platform_check_disabled)");
  call.disabled_checks = {"platform"};
  CHECK(Outline(On("2.19", call, running)) == "accepted: (platform_check_disabled)");
}

TEST_CASE("Platforms are required from version 6, and no disabled check excuses that") {
  const char* release = GENERATE("tf-2023-06", "2.19");
  Call call;
  call.platforms = {};
  call.disabled_checks = {"platform"};
  call.version = 5;
  CHECK(Judge(release, call) == "accepted");
  call.version = 6;
  CHECK(Judge(release, call) == "rejected: platforms_empty");
}

TEST_CASE("Misspelt platforms and checks have no effect, and are warned of") {
  Call call;
  call.platforms = {"cpu"};
  call.disabled_checks = {"Platform", "custom_call:mine"};
  const CallReport report = On("2.19", call);
  CHECK(Outline(report) == "rejected: platform_mismatch, (disabled_check_unknown), (platform_unknown)");
  CHECK(report.findings[0].remedy == "write \"CPU\" in the op's platforms, in upper case");
}

TEST_CASE("Older releases lack attributes and the flag") {
  Call call(B().Unary({"vhlo.sine_v1"}), 5);
  ModuleTarget flagged = *TensorFlowTarget("2.13");
  flagged.disabled_checks = {"platform"};
  CHECK(Judge(flagged, call) == "rejected: process_died");
  call.function_list = {"f"};
  CHECK(Judge("2.13", call) == "rejected: attribute_unknown");
  call.use_shardy_partitioner = true;
  CHECK(Judge("2.14", call) == "accepted: (attribute_ignored)");
}

TEST_CASE("Several platforms add a first argument, which is a signed scalar") {
  B b;
  const auto [element, outline] = GENERATE(table<Index, std::string>(
      {{B::kI32, "accepted"}, {B::kI64, "accepted"}, {B::kUi32, "rejected: platform_index_type"}}));
  const Index x = b.Tensor({3});
  Call call(b.Build({b.Function("main", {b.Tensor({}, element), x}, {x}, {B::Return({1})})}));
  CHECK(Judge("2.19", call) == "rejected: argument_count");
  call.platforms = {"TPU", "CPU"};
  CHECK(Judge("2.19", call) == outline);
}

TEST_CASE("Tokens are outside Tin and Tout, and below version 9 the flag must tell of a leading one") {
  B b;
  Call first(b.Identity({b.Token(), b.Tensor({3})}), 8);
  CHECK(Judge("2.19", first) == "rejected: token_flag_mismatch");
  CHECK(On("2.15", first).findings.at(0).cause == CallCause::kArgumentCount);
  first.has_token_input_output = true;
  CHECK(Judge("2.19", first) == "accepted");
  CHECK(Judge("2.15", first) == "accepted");

  B other;
  Call last(other.Identity({other.Tensor({3}), other.Token()}), 8);
  CHECK(Judge("2.19", last) == "accepted");
  last.has_token_input_output = true;
  CHECK(Judge("2.19", last) == "rejected: token_flag_mismatch");
  last.version = 9;
  CHECK(Judge("2.19", last) == "accepted");
}

TEST_CASE("dim_args_spec works at version 4 up to 2.15, and each entry must name an axis") {
  B b;
  const Index x = b.Tensor({-1});
  Call call(b.Build({b.Function("main", {b.Tensor({}, B::kI32), x}, {x}, {B::Return({1})})}), 4);
  for (const char* entry : {"0", "1.0", "0.1", "-0.0", "0.0 ", "99999999999999999999.0"}) {
    call.dim_args_spec = {entry};
    CHECK(Judge("2.15", call) == "rejected: dim_args_invalid");
  }
  call.dim_args_spec = {GENERATE("0.0", "0x0")};
  CHECK(Judge("2.15", call) == "accepted");
  CHECK(Judge("2.16", call) == "rejected: dim_args_unsupported");
  call.version = 5;
  CHECK(Judge("2.13", call) == "accepted");
  CHECK(Judge("2.15", call) == "rejected: dim_args_unsupported");
}

TEST_CASE("An input must fit main's argument, as far as it is known") {
  B b;
  Call call(b.Identity({b.Tensor({-1, 3})}, {{"jax.uses_shape_polymorphism", b.Bool(true)}}), 5);
  call.outputs.reset();
  for (const char* text : {"int32[2,3]", "float32[2,4]", "float32[3]", "float64"}) {
    call.inputs = {*CallInput::Parse(text)};
    CHECK(Judge("2.19", call) == "rejected: argument_type");
    CHECK(Judge("2.13", call) == "unknown: (argument_type)");
  }
  CHECK(On("2.19", call).findings.at(0).message == "input 0 is float64, and main wants float32[?,3]");
  for (const auto& [text, open] : {std::pair("f32[7,3]", false), {"f32[?,3]", true}, {"f32", true}}) {
    call.inputs = {*CallInput::Parse(text)};
    CHECK(Judge("2.19", call) == "accepted");
    CHECK(Skipped(On("2.19", call), CallCause::kArgumentType) == open);
  }
}

TEST_CASE("From version 8 only a module that says so is refined") {
  B b;
  const Index dynamic = b.Tensor({-1});
  const auto with = [&](Index value) { return B(b).Identity({dynamic}, {{"jax.uses_shape_polymorphism", value}}); };
  CHECK(Judge("2.19", Call(B(b).Identity({dynamic}), 7)) == "accepted");
  CHECK(Judge("2.19", Call(B(b).Identity({dynamic}), 8)) == "rejected: dynamic_shape_left");
  CHECK(Judge("2.19", Call(with(b.Bool(true)))) == "accepted");
  CHECK(Judge("2.19", Call(with(b.Bool(false)))) == "rejected: dynamic_shape_left");
  CHECK(Judge("2.19", Call(with(b.Integer(1)))) == "rejected: polymorphism_attr_type, dynamic_shape_left");
}

TEST_CASE("An assertion on data is not evaluated, and any must be well formed") {
  B b;
  const Index x = b.Tensor({3});
  const auto module = [&](const Op& assertion) {
    return b.Build({b.Function("main", {x}, {x}, {assertion, B::Return({0})})});
  };
  Call call(module(b.CustomCall("shape_assertion", {}, {0}, true)), 7);
  CHECK(Skipped(On("2.19", call), CallCause::kShapeAssertionFailed));
  call.disabled_checks = {"shape_assertions"};
  CHECK_FALSE(Skipped(On("2.19", call), CallCause::kShapeAssertionFailed));
  call.version = 8;
  CHECK(Judge("2.19", call) == "rejected: assertion_left");

  const Call pure(module(b.CustomCall("shape_assertion", {}, {0})), 7);
  CHECK(Judge("2.19", pure) == "unknown");
  CHECK(Judge("2.20", pure) == "rejected: assertion_left");
  CHECK(Judge("2.19", Call(module(b.CustomCall("shape_assertion", {x}, {0}, true)), 7)) == "rejected: process_died");
}

TEST_CASE("Outputs that are too few kill the runtime, and wrong ones are warned of") {
  Call call;
  const auto with = [&](CallOutputs outputs) {
    call.outputs = std::move(outputs);
    return Judge("2.19", call);
  };
  CHECK(with({{}, {}}) == "rejected: process_died");
  CHECK(with({{"float32", "float32"}, {std::nullopt, std::nullopt}}) == "rejected: result_count");
  CHECK(with({{"float32"}, {}}) == "rejected: sout_tout_length");
  CHECK(with({{"float32"}, {std::nullopt, std::nullopt}}) == "rejected: sout_tout_length");
  CHECK(with({{"int32"}, {Sizes{7}}}) == "rejected: tout_mismatch, (sout_mismatch)");
  CHECK(with({{"float32"}, {Sizes{-1}}}) == "accepted");
}

TEST_CASE("A call back into TensorFlow needs its entry of function_list") {
  B b;
  Op op = b.CustomCall("tf.call_tf_function", {}, {});
  op.extra = {{"tf.backend_config", b.Dictionary({{"called_index", b.Integer(1)}})}};
  Call call(b.Unary(op));
  CHECK(Judge("2.19", call) == "rejected: custom_call_unavailable");
  call.function_list = {"f"};
  CHECK(Judge("2.19", call) == "rejected: function_index");
  call.function_list = {"f", "g"};
  CHECK(Judge("2.19", call) == "accepted");
}

TEST_CASE("Custom calls are judged on a CPU, by release, and listed elsewhere") {
  const auto calling = [](const char* target) {
    B b;
    return b.Unary(b.CustomCall(target, {}, {}));
  };
  CHECK(Judge("2.22", Call(calling("lapack_spotrf_ffi"))) == "rejected: custom_call_unavailable");
  CHECK(Judge("2.20", Call(calling("mhlo.asin"))) == "rejected: custom_call_unavailable");
  CHECK_FALSE(Skipped(On("2.21", Call(calling("mhlo.asin"))), CallCause::kCustomCallUnavailable));

  Call on_gpu(calling("cusolver_potrf_ffi"));
  on_gpu.platforms = {"CUDA"};
  CHECK(Outline(On("2.22", on_gpu, "CUDA")) == "accepted");
  CHECK(Skipped(On("2.22", on_gpu, "CUDA"), CallCause::kCustomCallUnavailable));
}

TEST_CASE("A custom call that a compiler may drop is not held against the module") {
  B b(GENERATE(0, 6));
  const Index x = b.Tensor({3});
  const Op helper = b.Function("helper", {x}, {x}, {b.CustomCall("mine", {x}, {0}), B::Return({1})});
  const auto judge = [&](const Op& op, Index returned) {
    return Judge("2.19", Call(b.Build({b.Function("main", {x}, {x}, {op, B::Return({returned})}), helper})));
  };
  const Op call_helper{"vhlo.call_v1", {x}, {0}, {{"callee", b.String("helper")}}};
  CHECK(judge(b.CustomCall("mine", {x}, {0}), 0) == "accepted");
  CHECK(judge(b.CustomCall("mine", {x}, {0}, true), 0) == "rejected: custom_call_unavailable");
  CHECK(judge(call_helper, 0) == "accepted");
  CHECK(judge(call_helper, 1) == "rejected: custom_call_unavailable");
}

TEST_CASE("A narrow type that a release lacks is refused only where a value of it depends on an input") {
  B b(6);
  const Index x = b.Tensor({3});
  const Index narrow = b.Tensor({3}, B::kF8E4M3);
  const auto judge = [&](const Op& first, Index returned) {
    const Op widen{"vhlo.convert_v1", {x}, {1}};
    return On("2.18", Call(b.Build({b.Function("main", {x}, {x}, {first, widen, B::Return({returned})})})));
  };
  const Op from_input{"vhlo.convert_v1", {narrow}, {0}};
  const Op weights{"vhlo.constant_v1", {narrow}, {}, {{"value", b.Data(narrow, "abc")}}};
  CHECK(Outline(judge(from_input, 2)) == "rejected: element_type_unsupported");
  for (const CallReport& report : {judge(from_input, 0), judge(weights, 2)}) {
    CHECK(Outline(report) == "accepted");
    CHECK(Skipped(report, CallCause::kElementTypeUnsupported));
  }
}

TEST_CASE("Only the branch that the platform index chooses needs its custom calls") {
  B b(6);
  const Index x = b.Tensor({3});
  const Index scalar = b.Tensor({}, B::kI32);
  const auto arm_returning = [&](char value) {
    const Op constant{"vhlo.constant_v1", {scalar}, {}, {{"value", b.Data(scalar, std::string{value, 0, 0, 0})}}};
    return Region{{}, {constant, B::Return({4})}};
  };
  // As JAX writes it: one `case` maps the platform to a rule, and a second runs the rule.
  const Op rule{
      .name = "vhlo.case_v1", .results = {scalar}, .operands = {0}, .regions = {arm_returning(1), arm_returning(0)}};
  const Op run{.name = "vhlo.case_v1",
               .results = {x},
               .operands = {2},
               .regions = {{{}, {B::Return({1})}}, {{}, {b.CustomCall("mine", {x}, {1}), B::Return({4})}}}};
  Call call(b.Build({b.Function("main", {scalar, x}, {x}, {rule, run, B::Return({3})})}));
  call.platforms = {"CUDA", "CPU"};
  CHECK(Judge("2.19", call) == "accepted");
  call.platforms = {"CPU", "CUDA"};
  CHECK(Judge("2.19", call) == "rejected: custom_call_unavailable");
  call.platforms = {"CPU"};  // The first argument is now an input, so both branches are compiled.
  call.inputs.reset();
  CHECK(Judge("2.19", call) == "rejected: custom_call_unavailable");
}

TEST_CASE("Recursion kills the runtime, unless main does not lead to it") {
  B b(GENERATE(0, 6));
  const Index type = b.Tensor({3});
  const auto calling = [&](const char* name, const std::vector<const char*>& callees, bool uses_result = true) {
    std::vector<Op> body;
    for (const char* callee : callees) {
      body.push_back({"vhlo.call_v1", {type}, {body.size()}, {{"callee", b.String(callee)}}});
    }
    body.push_back(B::Return({uses_result ? body.size() : 0}));
    return b.Function(name, {type}, {type}, body);
  };
  const auto judge = [&](std::vector<Op> functions) { return Judge("2.22", Call(b.Build(std::move(functions)))); };
  SECTION("directly") { CHECK(judge({calling("main", {"main"})}) == "rejected: process_died"); }
  SECTION("through others") {
    CHECK(judge({calling("g", {"leaf", "f"}), calling("main", {"f"}), calling("f", {"g"}), calling("leaf", {})}) ==
          "rejected: process_died");
  }
  SECTION("in a function that nothing calls") {
    CHECK(judge({calling("main", {}), calling("f", {"f"})}) == "accepted");
  }
  SECTION("behind a call that may be dropped") {
    CHECK(judge({calling("main", {"f"}, false), calling("f", {"f"})}) == "unknown");
  }
  SECTION("two ways to one function are none") {
    CHECK(judge({calling("main", {"f", "g", "f"}), calling("f", {"g"}), calling("g", {})}) == "accepted");
  }
}

TEST_CASE("A private main is dropped") {
  B b(GENERATE(0, 6));
  const Index type = b.Tensor({3});
  Op main = b.Function("main", {type}, {type}, {B::Return({0})});
  main.own["sym_visibility"] = b.String("private");
  const Call call(b.Build({main}));
  CHECK(Judge("2.20", call) == "rejected: main_missing");
  CHECK(Judge("2.19", call) == "unknown");
}

TEST_CASE("Whatever is newer than a release makes the module unreadable there") {
  B b;
  const auto expect = [](const std::string& bytes, const char* last_refusing, const char* first_reading) {
    const Call call(bytes, 4);
    CHECK(Judge(last_refusing, call) == "rejected: module_unreadable");
    CHECK(Judge(first_reading, call) == "accepted");
  };
  const auto with = [&](Index attribute) { return b.Unary({.name = "vhlo.sine_v1", .extra = {{"a", attribute}}}); };
  SECTION("a bytecode version") { expect(B(2).Unary({"vhlo.sine_v1"}), "2.13", "2.14"); }
  SECTION("VHLO with properties") { expect(B(6).Unary({"vhlo.sine_v1"}), "2.15", "2.16"); }
  SECTION("a source range") { expect(with(b.Attribute("builtin", Varint(22))), "2.18", "2.19"); }
  SECTION("a VHLO attribute") { expect(with(b.Attribute("vhlo", Varint(25))), "2.21", "2.22"); }
  SECTION("Shardy") { expect(with(b.Attribute("sdy", Varint(0))), "2.19", "2.20"); }
  SECTION("a builtin type") { expect(with(b.Data(b.Type(Varint(22), "builtin"), "")), "2.21", "2.22"); }
  SECTION("the last builtin type") { expect(with(b.Data(b.Type(Varint(34), "builtin"), "")), "2.21", "2.22"); }
  SECTION("a builtin attribute") { expect(with(b.Attribute("builtin", Varint(GENERATE(23, 25)))), "2.21", "2.22"); }
  SECTION("a dictionary as backend_config") {
    Op op = b.CustomCall("Sharding", {}, {});
    op.own["backend_config"] = b.Dictionary({});
    expect(b.Unary(op), "2.17", "2.18");
  }
  SECTION("the typed FFI, without a dictionary") {
    Op op = b.CustomCall("Sharding", {}, {});
    const int api_version = GENERATE(3, 4);
    op.own["api_version"] = b.Attribute("vhlo", Varint(5) + Varint(api_version));
    if (api_version == 4) return expect(b.Unary(op), "2.17", "2.18");
    CHECK(Judge("2.17", Call(b.Unary(op))) == "accepted");
  }
  SECTION("a VHLO type") { expect(with(b.Data(b.Tensor({}, B::kF8E4M3), "x")), "2.17", "2.18"); }
}

TEST_CASE("The producer's version alone decides nothing") {
  B b(6);
  b.producer = "StableHLO_v9.0.0";
  CHECK(Judge("2.16", Call(b.Unary({"vhlo.negate_v1"}))) == "accepted");
}

TEST_CASE("Ops of other dialects are refused, each release in its own way") {
  const Call mhlo(B().Unary({"mhlo.negate"}));
  CHECK(Judge("2.18", mhlo) == "rejected: dialect_forbidden");
  CHECK(Judge("2.19", mhlo) == "rejected: module_unreadable");

  Call shardy(B().Unary({"sdy.sharding_constraint"}), 10);
  CHECK(Judge("2.22", shardy) == "rejected: dialect_forbidden");
  shardy.use_shardy_partitioner = true;
  CHECK(Judge("2.22", shardy) == "accepted");

  B b;
  Call manual(b.Unary({"sdy.manual_computation"}, {{"mhlo.num_partitions", b.Integer(2)}}), 10);
  manual.use_shardy_partitioner = true;
  CHECK(Judge("2.22", manual) == "rejected: custom_call_unavailable");
}

TEST_CASE("Plain bytecode loads only where its layout is the runtime's") {
  const auto plain = [](int version, bool no_inline) {
    B b(version);
    const Index x = b.Tensor({3});
    Op main = b.Function("main", {x}, {x}, {{"func.return", {}, {0}}});
    main.name = "func.func";
    main.own["arg_attrs"] = main.own["res_attrs"] = main.own["sym_visibility"] = 0;  // Absent.
    if (no_inline) main.own["no_inline"] = 0;
    return b.Build({main});
  };
  CHECK(Judge("2.19", Call(plain(6, true))) == "accepted");
  CHECK(Judge("2.18", Call(plain(6, true))) == "rejected: module_unreadable");
  CHECK(Judge("2.18", Call(plain(6, false))) == "accepted");
  CHECK(Judge("2.19", Call(plain(6, false))) == "rejected: module_unreadable");
  CHECK(Judge("2.13", Call(plain(0, false), 3)) == "accepted");
  CHECK(Judge("2.13", Call(plain(0, false), 4)) == "rejected: module_unreadable");
  CHECK(Judge("2.13", Call(B().Unary({"vhlo.sine_v1"}), 3)) == "rejected: main_missing");
}

TEST_CASE("What cannot be read is unknown, unless no runtime could read it or something else is wrong") {
  B b;
  CHECK(Judge("2.19", Call("func.func @main() { return }")) == "unknown");
  CHECK(Judge("2.19", Call("func.func @main() { return }", 10)) == "rejected: version_too_new");
  CHECK(Judge("2.19", Call(b.Identity({b.Tuple({b.NextType()})}))) == "unknown");
  CHECK(Judge("2.19", Call(Call().bytes.substr(0, 50))) == "rejected: module_unreadable");
  CHECK(Judge("2.19", Call("")) == "rejected: main_missing");
  CHECK(Judge("2.19", Call(B().Build({}))) == "rejected: main_missing");

  const ModuleTarget future{.stablehlo = {2, 0, 0}, .max_bytecode_version = 7};
  for (const std::string& bytes : {B().Unary({"vhlo.sine_v9"}), B(7).Unary({"vhlo.sine_v1"})}) {
    CHECK(Judge("2.22", Call(bytes)) == "rejected: module_unreadable");
    CHECK(Judge(future, Call(bytes)) == "unknown");
  }
}

TEST_CASE("All findings come at once, in the order of the release") {
  Call call(B().Unary({"vhlo.sine_v1"}), 11);
  call.platforms = {"TPU"};
  call.inputs->push_back({"float32"});
  call.outputs->dtypes = {"int32"};
  CHECK(Judge("2.13", call) == "rejected: platform_mismatch, version_too_new, argument_count, tout_mismatch");
  CHECK(Judge("2.14", call) == "rejected: version_too_new, platform_mismatch, argument_count, tout_mismatch");
  CHECK(Judge("2.22", call) == "rejected: version_too_new, argument_count, platform_mismatch, tout_mismatch");
}

TEST_CASE("A bare module is judged at any version that suits it, and the rest is listed") {
  B b;
  const std::string bytes = b.Identity({b.Token(), b.Tensor({-1})});
  const CallReport report = On(GENERATE("2.14", "2.22"), {.module = bytes});
  CHECK(Outline(report) == "accepted");
  for (const CallCause cause :
       {CallCause::kVersionTooNew, CallCause::kPlatformMismatch, CallCause::kArgumentType, CallCause::kRefinementFailed,
        CallCause::kModuleUnreadable, CallCause::kCompilationFailed}) {
    CHECK(Skipped(report, cause));
  }
}

TEST_CASE("A runtime of one's own is a value") {
  B b;
  Call call(b.Unary(b.CustomCall("acme_sort", {}, {})));
  call.platforms = {"NPU"};
  ModuleTarget target{
      .name = "acme", .min_version = 9, .stablehlo = {1, 4, 0}, .platform = "npu", .custom_calls = {{"acme_*"}}};
  CHECK(Judge(target, call) == "accepted");
  target.custom_calls.emplace();
  target.allow_disabled_checks = false;
  call.platforms = {"CPU"};
  call.disabled_checks = {"platform"};
  CHECK(Judge(target, call) == "rejected: disabled_check_forbidden, platform_mismatch, custom_call_unavailable");

  const Call with_properties(B(6).Unary({"vhlo.sine_v1"}));
  CHECK(Judge(ModuleTarget{.stablehlo = {0, 14, 24}}, with_properties) == "rejected: module_unreadable");
  CHECK(Judge(ModuleTarget{.stablehlo = {0, 15, 0}}, with_properties) == "accepted");

  CHECK(CallValidator::Create({.max_version = 11}).status().message() ==
        "the runtime: op versions: got 4 to 11, want a range within 2 to 10");
  CHECK_FALSE(CallValidator::Create({.min_version = 9, .max_version = 8}).ok());
  CHECK_FALSE(CallValidator::Create({.stablehlo = {0, 8, 0}}).ok());
  CHECK_FALSE(CallValidator::Create({.platform = ""}).ok());
  CHECK_FALSE(CallValidator::Create({.disabled_checks = {"platform"}, .allow_disabled_checks = false}).ok());
}

TEST_CASE("Names from a file reach messages as short ASCII") {
  B b;
  Call call(b.Unary(b.CustomCall("\x1b[2J\xff" + std::string(9999, 'k'), {}, {})));
  call.platforms = {"a\nb"};
  const CallReport report = On("2.19", call);
  CHECK(Outline(report) == "rejected: platform_mismatch, custom_call_unavailable, (platform_unknown)");
  for (const CallFinding& finding : report.findings) {
    CHECK(finding.message.size() < 1000);
    CHECK(std::ranges::all_of(finding.message + finding.remedy, absl::ascii_isprint));
  }
}

TEST_CASE("Targets and inputs are read as people write them") {
  for (const char* name : {"tf-2.19", "2.19", "2.19.1", "TF2.19", "v2.19.0rc0", " TensorFlow 2.19 ",
                           "tensorflow-cpu==2.19.1", "tf_2.19.x"}) {
    CHECK(TensorFlowTarget(name, "cpu")->name == "tf-2.19");
  }
  for (const char* name : {"", "2", "2.1", "2.190", "2.12", "2.19.foo", "torch"}) {
    CHECK(absl::StrContains(TensorFlowTarget(name).status().message(), "want one of tf-2.13, "));
  }
  CHECK(TensorFlowTarget("2.19", "gpu").status().message() ==
        "platform: got \"gpu\", want CPU, CUDA, ROCM or TPU (a GPU is CUDA or ROCM)");
  CHECK(absl::EndsWith(TensorFlowTarget("2.20", "cdua").status().message(), "did you mean 'CUDA'?"));

  for (const char* text : {"float32[2,3]", " Float32 [ 2, 3 ] ", "f32[2x3]", "float(2,3,)"}) {
    CHECK(*CallInput::Parse(text) == CallInput{"float32", Sizes{2, 3}});
  }
  CHECK(CallInput::Parse("bf16[None,-1,?]")->ToString() == "bfloat16[?,?,?]");
  CHECK(CallInput::Of(DType::kFloat32, {2, 3}) == CallInput{"float32", Sizes{2, 3}});
  CHECK(CallInput::Parse("bool[]")->shape == Sizes{});
  for (const char* text : {"", "[2]", "float33[2]", "f32[", "f32[2", "f32[2)", "f32[,]", "f32[-2]", "f32[2b]",
                           "f32[2.5]", "f32[99999999999999999999]"}) {
    CHECK_FALSE(CallInput::Parse(text).ok());
  }
}

TEST_CASE("Threads may share a validator and a summary") {
  const CallValidator validator = *CallValidator::Create(*TensorFlowTarget("2.19"));
  const Call call(GENERATE(B().Unary({"vhlo.sine_v2"}), std::string("ML\xEFR")));
  const absl::StatusOr<ModuleSummary> module = ReadModule(call.module);
  std::vector<CallReport> reports(4);
  std::vector<std::thread> threads;
  threads.reserve(reports.size());
  for (CallReport& report : reports) threads.emplace_back([&] { report = validator.Check(call, module); });
  for (std::thread& thread : threads) thread.join();
  for (const CallReport& report : reports) CHECK(Outline(report) == "rejected: module_unreadable");
}

}  // namespace
}  // namespace xjit::testing
