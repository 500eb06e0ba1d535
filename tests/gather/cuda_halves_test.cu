// CUDA's 16-bit floats, under the macros that PyTorch's extension builder defines.
// NOLINTBEGIN(clang-diagnostic-reserved-macro-identifier): they are CUDA's names.
#define __CUDA_NO_HALF_OPERATORS__
#define __CUDA_NO_HALF2_OPERATORS__
#define __CUDA_NO_HALF_CONVERSIONS__
#define __CUDA_NO_BFLOAT16_CONVERSIONS__
// NOLINTEND(clang-diagnostic-reserved-macro-identifier)

#include <xjit/gather.cuh>

#include <vector>

#include "gather/device_memory.cuh"
#include "support/catch.h"

namespace xjit::testing {
namespace {

/// The gradient of a table of one row, which is picked 8192 times.
template <class T>
T SumOfMany(T term) {
  constexpr int kPicks = 8192;
  const GatherPlan plan = *Gather({.out_of_range = OutOfRange::kClamp}).Plan({1}, {kPicks});
  const DeviceBytes upstream(kPicks * sizeof(T)), indices(kPicks * sizeof(int)), gradient(sizeof(T));
  const DeviceBytes scratch(GatherGradientScratchBytes<T>(plan).value());
  Must(cudaMemcpy(upstream.data(), std::vector<T>(kPicks, term).data(), upstream.size(), cudaMemcpyHostToDevice));
  REQUIRE_OK(plan.RunGradient(Cuda{cudaStreamLegacy, nullptr, {scratch.data(), scratch.size()}},
                              absl::MakeSpan(reinterpret_cast<T*>(upstream.data()), kPicks),
                              absl::MakeSpan(reinterpret_cast<int*>(indices.data()), kPicks),
                              absl::MakeSpan(reinterpret_cast<T*>(gradient.data()), 1)));
  T sum;
  Must(cudaMemcpy(&sum, gradient.data(), sizeof sum, cudaMemcpyDeviceToHost));
  return sum;
}

TEST_CASE("Halves are summed in float even where they have no conversions") {
  // Each term has a full mantissa, so any sum in 16 bits would round.
  CHECK(__half2float(SumOfMany(__float2half(2047.0F / 1024))) == 2047 * 8);
  CHECK(__bfloat162float(SumOfMany(__float2bfloat16(255.0F / 128))) == 255 * 64);
}

}  // namespace
}  // namespace xjit::testing
