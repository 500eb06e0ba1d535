// Arithmetic that both host and CUDA code use.
#pragma once

#ifdef __CUDACC__
#define XJIT_HOST_DEVICE __host__ __device__
/// Before a host-and-device template that calls what it is given, which on the host may be a host function.
#define XJIT_CALLS_EITHER _Pragma("nv_exec_check_disable")
#else
#define XJIT_HOST_DEVICE
#define XJIT_CALLS_EITHER
#endif

namespace xjit::detail {

template <class Int>
XJIT_HOST_DEVICE constexpr Int CeilDiv(Int n, Int d) {
  return n / d + (n % d != 0);
}

}  // namespace xjit::detail
