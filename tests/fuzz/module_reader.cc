// A libFuzzer target for the reader and the rules behind it.
#include <xjit/call_module.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "fuzz/module_checks.h"

namespace {

/// Takes its attributes from the digits of `choices`. One call in eight is of a bare module.
xjit::ModuleCall CallOf(std::string_view bytes, std::size_t choices) {
  const auto choose = [&](std::size_t count) { return std::exchange(choices, choices / count) % count; };
  if (choose(8) == 0) return {.module = bytes};
  return {.module = bytes,
          .version = 2 + static_cast<std::int64_t>(choose(9)),
          .platforms = std::vector<std::string>(choose(3), "CPU"),
          .dim_args_spec = std::vector<std::string>(choose(3), "0.1"),
          .function_list = std::vector<std::string>(choose(2), "f"),
          .has_token_input_output = choose(2) == 0,
          .inputs = std::vector<xjit::CallInput>(choose(3), {"float32", {{3}}}),
          .outputs = xjit::CallOutputs{std::vector<std::string>(choose(3), "float32"), {{{3}}}}};
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  const std::size_t hash = std::hash<std::string_view>()(bytes);
  xjit::testing::RequireSoundReport(CallOf(bytes, hash >> 16), hash);
  return 0;
}
