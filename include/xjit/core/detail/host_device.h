// Arithmetic that both host and CUDA code use.
#pragma once

#ifdef __CUDACC__
#define XJIT_HOST_DEVICE __host__ __device__
#else
#define XJIT_HOST_DEVICE
#endif

namespace xjit::detail {

template <class Int>
XJIT_HOST_DEVICE constexpr Int CeilDiv(Int n, Int d) {
  return n / d + (n % d != 0);
}

}  // namespace xjit::detail
