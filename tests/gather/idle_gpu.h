#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <xjit/gather/device.h>

namespace xjit::testing {

/// Takes the arguments that Cuda takes, and does nothing with them.
struct IdleGpu {
  int ordinal = 0;
};

}  // namespace xjit::testing

template <>
struct xjit::GatherDevice<xjit::testing::IdleGpu> {
  static constexpr bool kUsesCudaMemory = true;
  static absl::StatusOr<int> CudaOrdinal(testing::IdleGpu gpu) { return gpu.ordinal; }
  static absl::Status Run(testing::IdleGpu, const auto&) { return absl::OkStatus(); }
  static absl::Status RunGradient(testing::IdleGpu, const auto&) { return absl::OkStatus(); }
};
