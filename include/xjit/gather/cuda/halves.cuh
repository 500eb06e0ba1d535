// 16-bit floats that the device converts in hardware.
//
// CUDA's own types cannot be used as they are: macros that PyTorch's extension builder defines take their conversions
// away, and leave bfloat16 its addition.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <xjit/core/float16.h>

#include <type_traits>

namespace xjit::detail::cuda {

struct DeviceHalf {
  DeviceHalf() = default;
  __host__ __device__ explicit DeviceHalf(float wide) : value(__float2half(wide)) {}
  __host__ __device__ explicit operator float() const { return __half2float(value); }

  __half value;
};

struct DeviceBFloat16 {
  DeviceBFloat16() = default;
  __host__ __device__ explicit DeviceBFloat16(float wide) : value(__float2bfloat16(wide)) {}
  __host__ __device__ explicit operator float() const { return __bfloat162float(value); }

  __nv_bfloat16 value;
};

/// T, or the type above that has the same bits.
template <class T>
using DeviceType = std::conditional_t<
    std::is_same_v<T, Float16> || std::is_same_v<T, __half>, DeviceHalf,
    std::conditional_t<std::is_same_v<T, BFloat16> || std::is_same_v<T, __nv_bfloat16>, DeviceBFloat16, T>>;

}  // namespace xjit::detail::cuda
