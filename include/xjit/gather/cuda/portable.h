// The device operations that the kernels use, each with a host twin. A kernel's work is a host-and-device function of
// its block and thread, so the same arithmetic runs under the host's sanitizers where there is no GPU.
#pragma once

#include <xjit/core/detail/host_device.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>

#ifdef __CUDA_ARCH__
#define XJIT_UNROLL _Pragma("unroll")
#define XJIT_RARE __host__ __device__ __noinline__
#else
#define XJIT_UNROLL
#define XJIT_RARE XJIT_HOST_DEVICE
#endif

namespace xjit::detail::cuda {

/// The most that one thread moves in one instruction.
struct alignas(16) Bytes16 {
  std::uint32_t words[4];
};

template <class T>
XJIT_HOST_DEVICE constexpr T Min(T a, T b) {
  return b < a ? b : a;
}

/// A load or store of the wrong alignment faults on a device. On the host, this makes UBSan report it.
template <class T>
XJIT_HOST_DEVICE T* Aligned(T* address) {
  return static_cast<T*>(__builtin_assume_aligned(address, sizeof(T)));
}

/// Reads global memory that no thread writes meanwhile.
template <class T>
XJIT_HOST_DEVICE T Load(const T* from) {
  T value;
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 16) {
    const uint4 bits = __ldg(reinterpret_cast<const uint4*>(from));
    memcpy(&value, &bits, sizeof value);
  } else {
    value = __ldg(from);
  }
#else
  std::memcpy(&value, cuda::Aligned(from), sizeof value);
#endif
  return value;
}

/// Writes global memory, marked as the first to leave the cache, which params is worth more to.
template <class T>
XJIT_HOST_DEVICE void Store(T* to, const T& value) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(T) == 16) {
    uint4 bits;
    memcpy(&bits, &value, sizeof bits);
    __stcs(reinterpret_cast<uint4*>(to), bits);
  } else {
    __stcs(to, value);
  }
#else
  std::memcpy(cuda::Aligned(to), &value, sizeof value);
#endif
}

/// Starts a copy from global to shared memory, which has arrived after AwaitCopies.
XJIT_HOST_DEVICE inline void CopyToShared(Bytes16* to, const Bytes16* from) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  const auto shared = static_cast<unsigned>(__cvta_generic_to_shared(to));
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared), "l"(from) : "memory");
#else
  *to = cuda::Load(from);
#endif
}

XJIT_HOST_DEVICE inline void AwaitCopies() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

// These three are relaxed, and atomic among all the threads of a device.

XJIT_HOST_DEVICE inline std::uint64_t AtomicLoad(const std::uint64_t* source) {
#ifdef __CUDA_ARCH__
  return *static_cast<const volatile std::uint64_t*>(source);
#else
  return __atomic_load_n(source, __ATOMIC_RELAXED);
#endif
}

/// Stores `value` if `*target` is `expected`. Returns what `*target` held.
XJIT_HOST_DEVICE inline std::uint64_t AtomicCas(std::uint64_t* target, std::uint64_t expected, std::uint64_t value) {
#ifdef __CUDA_ARCH__
  return atomicCAS(reinterpret_cast<unsigned long long*>(target), static_cast<unsigned long long>(expected),
                   static_cast<unsigned long long>(value));
#else
  std::atomic_ref(*target).compare_exchange_strong(expected, value, std::memory_order_relaxed);
  return expected;
#endif
}

XJIT_HOST_DEVICE inline void AtomicMax(std::uint64_t* target, std::uint64_t value) {
#ifdef __CUDA_ARCH__
  atomicMax(reinterpret_cast<unsigned long long*>(target), value);
#else
  while (true) {
    const std::uint64_t held = AtomicLoad(target);
    if (held >= value || AtomicCas(target, held, value) == held) return;
  }
#endif
}

/// The 32 bits that start `shift` bits into `low`, for a shift below 32.
XJIT_HOST_DEVICE inline std::uint32_t FunnelShift(std::uint32_t low, std::uint32_t high, unsigned shift) {
#ifdef __CUDA_ARCH__
  return __funnelshift_r(low, high, shift);
#else
  return ((std::uint64_t{high} << 32) | low) >> shift;
#endif
}

}  // namespace xjit::detail::cuda
