// Whose bytes a call or a summary points into.
#include <xjit/call_module/call.h>
#include <xjit/call_module/reader.h>

#include <string>
#include <string_view>

#include "call_module/module_builder.h"
#include "support/catch.h"

namespace xjit::testing {
namespace {

std::string LoadSine() { return ModuleBuilder().Unary({"vhlo.sine_v1"}); }

TEST_CASE("A call, a summary and a header own a temporary module, and so do their copies") {
  const std::string bytes = LoadSine();
  ModuleCall copy;
  {
    const ModuleCall call{.module = LoadSine()};
    copy = call;
  }
  const auto summary = ReadModule(std::string(bytes));
  const auto header = ReadModuleHeader(std::string(bytes));
  [[maybe_unused]] const std::string reuses_freed_memory(bytes.size(), 'x');
  CHECK(std::string_view(copy.module) == bytes);
  CHECK(summary.value().functions.at(0) == "main");
  CHECK(header.value().producer == ModuleBuilder().producer);
}

TEST_CASE("A module that has a name, or is a view, is not copied") {
  std::string bytes = LoadSine();
  CHECK(ModuleCall{.module = bytes}.module.data() == bytes.data());
  CHECK(ModuleCall{.module = std::string_view(bytes)}.module.data() == bytes.data());
  CHECK(ModuleCall{.module = {bytes.data(), 4}}.module.data() == bytes.data());
  CHECK(ReadModule(bytes).value().header.bytes.data() == bytes.data());
}

}  // namespace
}  // namespace xjit::testing
