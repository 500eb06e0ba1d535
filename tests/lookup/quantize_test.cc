// Packing rows. The bytes are those that PyTorch 2.10 writes.
#include <absl/strings/escaping.h>
#include <xjit/lookup.h>

#include <cstddef>
#include <limits>
#include <string>
#include <vector>

#include "support/catch.h"

namespace xjit {
namespace {

template <int kBits>
std::string Packed(const std::vector<float>& table, int rows = 1) {
  const auto bytes = Quantize<kBits>(table, rows, static_cast<int>(table.size()) / rows);
  if (!bytes.ok()) return std::string(bytes.status().message());
  return absl::BytesToHexString({reinterpret_cast<const char*>(bytes->data()), bytes->size()});
}

TEST_CASE("Rows are packed byte for byte as PyTorch packs them") {
  CHECK(Packed<8>({-1, 0, 0.5, 2}) == "005580ffc1c0403c000080bf");
  CHECK(Packed<8>({3, 3, 3, 3}) == "000000000000000000004040");
  CHECK(Packed<8>({0.1F, 0.1F, 0.1F, 0.1F}) == "0000000000000000cdcccc3d");
  CHECK(Packed<8>({0, 1e6, 2, 3}) == "00ff00001919754500000000");
  CHECK(Packed<4>({-1, 0, 0.5, 2, 3, 3, 3, 3}, 2) == "50f8663200bc0000003c0042");
  CHECK(Packed<4>({0.1F, 0.1F, 0.1F, 0.1F}) == "ffff1b00662e");
  STATIC_REQUIRE(QuantizedRowBytes<8>(128) == 136);
  STATIC_REQUIRE(QuantizedRowBytes<4>(128) == 68);
}

TEST_CASE("What cannot be packed is refused, and nothing is written") {
  using Limits = std::numeric_limits<float>;
  CHECK(Packed<4>({0, 1e6, 2, 3}) ==
        "lookup: row 0 runs from 0 to 1e+06, so its scale or bias would overflow a half: use 8 bits");
  CHECK(Packed<4>({-7e4, -7e4}).find("would overflow") != std::string::npos);
  CHECK(Packed<8>({Limits::lowest(), Limits::max()}).find("would overflow a float") != std::string::npos);
  CHECK(Packed<8>({1, 2, Limits::quiet_NaN(), 4}, 2) == "lookup: table[1,0] = nan, want a finite value to quantize");
  CHECK(Packed<4>({1, 2, 3}) == "lookup: the width is 3, want an even one for 4-bit rows");
  std::vector<std::byte> bytes(18);
  CHECK(CauseOf<GatherError>(Quantize<8>(std::vector<float>{1, Limits::infinity()}, 2, 1, bytes)) ==
        GatherError::kNotPackable);
  CHECK(CauseOf<GatherError>(Quantize<8>(std::vector<float>{1, 2}, 1, 2, bytes)) == GatherError::kBufferSize);
  CHECK(bytes == std::vector<std::byte>(18));
}

}  // namespace
}  // namespace xjit
