// A libFuzzer target for the text of `--input`.
#include <xjit/call_module/call.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string_view>

/// What is read prints as text that reads the same, and what is refused gets a message that a terminal can show.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const auto input = xjit::CallInput::Parse({reinterpret_cast<const char*>(data), size});
  if (input.ok()) {
    const auto again = xjit::CallInput::Parse(input->ToString());
    if (!again.ok() || *again != *input) std::abort();
  } else if (!std::ranges::all_of(input.status().message(), [](char c) { return c >= ' ' && c <= '~'; })) {
    std::abort();
  }
  return 0;
}
