// A libFuzzer target for the reader of serialized jax.export files.
#include <xjit/interop/jax_export.h>

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "fuzz/module_checks.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using xjit::testing::Require;
  const std::vector<char> aligned(data, data + size);
  const auto exported = xjit::ReadJaxExport({aligned.data(), size});
  if (!exported.ok()) return 0;
  const std::string_view module = exported->module;
  Require(module.data() >= aligned.data() && module.data() + module.size() <= aligned.data() + size);
  xjit::testing::RequireSoundReport(exported->Call(), size);
  return 0;
}
