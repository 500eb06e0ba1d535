#include <sys/mman.h>
#include <xjit/call_module/reader.h>

#include <bit>
#include <cstring>
#include <string>
#include <vector>

#include "call_module/damage.h"
#include "call_module/module_builder.h"
#include "support/catch.h"

namespace xjit::testing {
namespace {

using B = ModuleBuilder;

std::optional<ModuleError> ErrorOf(std::string_view bytes) { return CauseOf<ModuleError>(ReadModule(bytes).status()); }

std::string Sample(int version) {
  B b(version);
  const Index index = b.Tensor({}, B::kI32);
  const Index batch = b.Tensor({-1, 3});
  Op call_tf = b.CustomCall("tf.call_tf_function", {batch}, {1});
  call_tf.extra = {{"tf.backend_config", b.Dictionary({{"called_index", b.Integer(2)}})}};
  const Op reduce{.name = "vhlo.reduce_v1",
                  .results = {batch},
                  .operands = {2},
                  .regions = {{{index}, {b.CustomCall("inner", {index}, {0}), B::Return({1})}}},
                  .isolated = true};
  const Indices tags = {b.Dictionary({{"jax.global_constant", b.String("_platform_index")}}), b.Dictionary({})};
  return b.Build(
      {b.Function("helper", {}, {}, {B::Return({})}),
       b.Function("main", {index, batch}, {batch}, {call_tf, reduce, B::Return({3})}, tags)},
      {{"sym_name", b.String("jit_f")}, {"flag", b.Bool(true)}, {"count", b.Integer(-5)}, {"other", b.Array({})}});
}

TEST_CASE("Every bytecode version gives the same summary") {
  const int version = GENERATE(0, 1, 2, 3, 4, 5, 6);
  const std::string bytes = Sample(version);
  const auto module = ReadModule(bytes);
  REQUIRE_OK(module.status());
  CHECK(module->header.bytecode_version == static_cast<std::uint64_t>(version));
  CHECK(module->header.target_version == StablehloVersion{0, 9, 0});
  CHECK(module->name == "jit_f");
  CHECK(module->functions == std::vector<std::string_view>{"helper", "main"});
  CHECK(module->op_count == 9);
  CHECK(module->ops.size() == 5);
  CHECK(module->called_indices == std::vector<std::int64_t>{2});

  REQUIRE(module->attributes.size() == 3);
  CHECK(std::get<std::int64_t>(module->attributes[0].value) == -5);
  CHECK(std::get<bool>(module->attributes[1].value));
  CHECK(std::holds_alternative<std::monostate>(module->attributes[2].value));

  REQUIRE(module->main.has_value());
  CHECK(module->main->arguments[1].text == "tensor<?x3xf32>");
  CHECK(module->main->arguments[1].element == "f32");
  CHECK(module->main->arguments[1].shape == std::vector<std::int64_t>{kDynamicSize, 3});
  CHECK(std::get<std::string_view>(module->main->argument_attributes[0].at(0).value) == "_platform_index");

  CHECK(module->custom_calls == std::vector<std::string_view>{"inner", "tf.call_tf_function"});
}

TEST_CASE("Only a producer of the form StableHLO_vX.Y.Z gives a target version") {
  B b;
  b.producer = GENERATE("MLIR23.0.0git", "StableHLO_v1.9", "StableHLO_v1.9.0x", "StableHLO_v1.-9.0",
                        "StableHLO_v99999999999.0.0", "");
  const std::string bytes = b.Identity({});
  CHECK(ReadModule(bytes)->header.producer == b.producer);
  CHECK_FALSE(ReadModule(bytes)->header.target_version.has_value());
}

TEST_CASE("Types print as StableHLO prints them") {
  B b;
  const Index f32 = b.Type(Varint(B::kF32));
  const Index i8 = b.Type(Varint(11));
  const std::string half = Signed(std::bit_cast<std::int64_t>(0.5));
  const std::string dynamic = Signed(std::numeric_limits<std::int64_t>::min());
  const Index bounds = b.Attribute("vhlo", Varint(18) + Varint(1) + Signed(8));
  const std::vector<std::pair<Index, std::string>> cases = {
      {b.Tuple({b.Tensor({5'000'000'000}), b.Tuple({}), b.Token()}),
       "tuple<tensor<5000000000xf32>, tuple<>, !stablehlo.token>"},
      {b.Type(Varint(25) + Varint(b.Type(Varint(1) + Varint(f32)))), "tensor<*xcomplex<f32>>"},
      {b.Type(Varint(21) + Varint(bounds) + Varint(1) + dynamic + Varint(f32)), "tensor<?xf32, #stablehlo.bounds<8>>"},
      {b.Type(Varint(24) + Varint(1) + Varint(i8) + Varint(f32) + half + Signed(-3) + Signed(-127) + Signed(127)),
       "!quant.uniform<i8<-127:127>:f32, 5.000000e-01:-3>"},
      {b.Type(Varint(30) + Varint(0) + Varint(i8) + Varint(f32) + Varint(1) + Signed(0) + Signed(255) + Varint(2) +
              half + half + Varint(2) + Signed(0) + Signed(7)),
       "!quant.uniform<u8:f32:1, {5.000000e-01,5.000000e-01:7}>"},
      {b.Type(Varint(41) + Varint(1) + Signed(2) + Varint(f32)), "memref<2xf32>"},
      {b.Type(Varint(0) + Varint(16 << 2 | 2), "builtin"), "ui16"},
  };
  for (const auto& [type, text] : cases) CHECK(ReadModule(B(b).Identity({type}))->main->arguments[0].text == text);
}

TEST_CASE("Each way of being unreadable has its cause") {
  const std::string good = Sample(6);
  CHECK(ErrorOf("module {}") == ModuleError::kNotBytecode);
  CHECK(ErrorOf(Sample(7)) == ModuleError::kTooNew);
  CHECK(ReadModuleHeader(Sample(7))->bytecode_version == 7);
  CHECK(ErrorOf(good + "x") == ModuleError::kDamaged);
  CHECK(ErrorOf(good + Section(0, Varint(0))) == ModuleError::kDamaged);
  CHECK(ErrorOf(good + Section(9, "")) == ModuleError::kDamaged);
  CHECK(ErrorOf(good + Section(5, "")) == ModuleError::kDamaged);
  CHECK(ErrorOf(good + Section(5, "") + Section(6, Varint(0))) == std::nullopt);

  B b;
  CHECK(ErrorOf(b.Build({b.Function("main", {}, {}, {B::Return({0})})})) == ModuleError::kDamaged);
  CHECK(ReadModule(good.substr(0, 40)).status().message() ==
        "damaged MLIR bytecode at byte 24: a length reaches past the end of the data");
}

TEST_CASE("An aligned section is padded from the start of the file") {
  std::string bytes = Sample(6) + Section(6, Varint(0)) + '\x85' + Varint(1) + Varint(64);
  REQUIRE(bytes.size() % 64 != 0);
  const std::size_t padding = 64 - bytes.size() % 64;
  CHECK(ErrorOf(bytes + std::string(padding, '\xCB') + "x") == std::nullopt);
  CHECK(ErrorOf(bytes + std::string(padding, '\0') + "x") == ModuleError::kDamaged);
}

TEST_CASE("A count that the file cannot back is refused before it sizes anything") {
  const std::string huge = Varint(std::uint64_t{1} << GENERATE(31, 40, 63));
  const int bad = GENERATE(0, 1, 3, 4, 8);
  std::string bytes = "ML\xEFR" + Varint(6) + '\0';
  for (const int id : {0, 1, 2, 3, 4, 8}) {
    bytes += Section(id, id == bad ? huge + huge : id % 2 == 1 ? Varint(0) + Varint(0) : Varint(0));
  }
  CHECK(ErrorOf(bytes) == ModuleError::kDamaged);
}

TEST_CASE("Types nest 64 deep and regions 256") {
  const auto tuples = [](int depth) {
    B b;
    Index type = b.Token();
    while (depth-- > 0) type = b.Tuple({type});
    return b.Identity({type});
  };
  CHECK(ErrorOf(tuples(64)) == std::nullopt);
  CHECK(ErrorOf(tuples(65)) == ModuleError::kOverLimit);

  const auto regions = [](int depth) {
    Op op = B::Return({});
    while (--depth > 0) {
      Op outer{"vhlo.while_v1"};
      outer.regions.resize(1);
      outer.regions[0].ops.push_back(std::move(op));
      op = std::move(outer);
    }
    return B().Build({op});
  };
  CHECK(ErrorOf(regions(256)) == std::nullopt);
  CHECK(ErrorOf(regions(257)) == ModuleError::kOverLimit);
}

TEST_CASE("What is shared cannot make a small file cost much") {
  B b;
  SECTION("a type that contains itself") {
    CHECK(ErrorOf(b.Identity({b.Tuple({b.NextType()})})) == ModuleError::kOverLimit);
  }
  SECTION("a type that doubles 60 times") {
    Index type = b.Token();
    for (int i = 0; i < 60; ++i) type = b.Tuple({type, type});
    CHECK(ErrorOf(b.Identity({type})) == ModuleError::kOverLimit);
  }
  SECTION("a type that doubles 12 times, since a graph may hold many such modules") {
    Index type = b.Token();
    for (int i = 0; i < 12; ++i) type = b.Tuple({type, type});
    CHECK(ErrorOf(b.Identity({type})) == ModuleError::kOverLimit);
  }
  SECTION("many arguments of one huge rank") {
    CHECK(ErrorOf(b.Identity(Indices(20'000, b.Tensor(std::vector<std::int64_t>(20'000, 1))))) ==
          ModuleError::kOverLimit);
  }
  SECTION("many calls of one long name") {
    const std::vector<Op> calls(2'000, b.CustomCall(std::string(100'000, 'k'), {}, {}));
    CHECK(ErrorOf(b.Build({b.Function("main", {}, {}, calls)})) == ModuleError::kOverLimit);
  }
  SECTION("but 100,000 ordinary arguments are read") {
    CHECK(ReadModule(b.Identity(Indices(100'000, b.Tensor({1024, 1024}))))->main->arguments.size() == 100'000);
  }
}

TEST_CASE("Tensor data is not touched") {
  constexpr std::size_t kSize = 1 << 20, kPage = 1 << 16;
  B b(6);
  const Index type = b.Tensor({kSize / 4});
  const Op constant{"vhlo.constant_v1", {type}, {}, {{"value", b.Data(type, std::string(kSize, 'd'))}}};
  const std::string bytes =
      b.Build({b.Function("main", {}, {type}, {constant, b.CustomCall("k", {type}, {0}), B::Return({1})})});
  auto* mapped =
      static_cast<char*>(mmap(nullptr, bytes.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  std::memcpy(mapped, bytes.data(), bytes.size());
  REQUIRE(mprotect(mapped + kPage, kSize - kPage, PROT_NONE) == 0);
  const auto module = ReadModule({mapped, bytes.size()});
  REQUIRE_OK(module.status());
  CHECK(module->op_count == 5);
  munmap(mapped, bytes.size());
}

TEST_CASE("Every truncation is refused, and every change of bytes gets an answer") {
  const std::string bytes = Sample(GENERATE(0, 2, 4, 6));
  ForEachTruncation(bytes, [](std::string_view cut) {
    REQUIRE(ErrorOf(cut) == (cut.size() < 4 ? ModuleError::kNotBytecode : ModuleError::kDamaged));
  });
  ForEachMutation(bytes, 3000,
                  [](std::string_view changed) { REQUIRE(ReadModule(changed).ok() != ErrorOf(changed).has_value()); });
}

}  // namespace
}  // namespace xjit::testing
