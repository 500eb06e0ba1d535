// A libFuzzer target for the shape evaluator. It gives each module inputs that fit, so that its ops are run.
#include <xjit/call_module.h>
#include <xjit/interop/jax_export.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <random>
#include <string_view>
#include <vector>

#include "fuzz/module_checks.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  constexpr std::int64_t kSizes[] = {0, 1, 2, 3, 4, 8, 65537, 1LL << 32, INT64_MAX, xjit::kDynamicSize};
  const std::vector<char> aligned(data, data + size);
  const std::string_view bytes(aligned.data(), size);
  const auto exported = xjit::ReadJaxExport(bytes);
  xjit::ModuleCall call = exported.ok() ? exported->Call() : xjit::ModuleCall{.module = bytes, .version = 9};
  const auto module = xjit::ReadModule(call.module);
  if (!module.ok() || !module->main) return 0;

  std::minstd_rand random(std::hash<std::string_view>()(bytes));
  call.platforms = {"CPU"};
  call.inputs.emplace();
  for (const xjit::ModuleType& type : module->main->arguments) {
    xjit::CallInput& input = call.inputs->emplace_back(xjit::CallInput::Parse(type.text).value_or(xjit::CallInput()));
    if (!input.shape) continue;
    for (std::int64_t& open : *input.shape) {
      if (open == xjit::kDynamicSize) open = kSizes[random() % std::size(kSizes)];
    }
  }
  xjit::testing::RequireSoundReport(call, random());
  return 0;
}
