// What the CUDA device needs from a stream. Tests meet these needs on the host.
#pragma once

#include <absl/status/status.h>
#include <xjit/core/detail/host_device.h>
#include <xjit/gather/cuda/problem.h>

#include <concepts>
#include <cstddef>
#include <cstdint>

namespace xjit::detail::cuda {

/// What kernels are chosen by.
struct Limits {
  std::int64_t multiprocessors;
  std::int64_t shared_bytes;  ///< The most that one block may have.
  std::int64_t cache_bytes;
  /// Counts up to this use 32-bit offsets. It leaves the top bit clear even for the threads past the end.
  std::int64_t max_narrow_count = (std::int64_t{1} << 31) - (1 << 16);
};

/// A kernel whose blocks call Prepare, and meet at a barrier, before they call Run.
template <class Kernel>
concept HasBarrier = requires(const Kernel& kernel, Thread thread) { kernel.Prepare(thread); };

/// All the threads of a block, for a kernel with more barriers than one. Outside a step they must all do the same, and
/// write nothing; the host then does it once.
struct Block {
  /// Calls `work(lane)` on each thread, and meets at a barrier. Returns whether it gave true on any.
  template <class Work>
  XJIT_HOST_DEVICE bool Any(const Work& work) const {
#ifdef __CUDA_ARCH__
    return __syncthreads_or(work(static_cast<int>(threadIdx.x))) != 0;
#else
    bool any = false;
    for (std::uint32_t k = 0; k < lanes; ++k) any |= work(static_cast<int>(order[k]));
    return any;
#endif
  }

  template <class Work>
  XJIT_HOST_DEVICE void Step(const Work& work) const {
    Any([&](int lane) {
      work(lane);
      return false;
    });
  }

  template <class T>
  XJIT_HOST_DEVICE T* Shared() const {
    return reinterpret_cast<T*>(shared);
  }

  std::uint32_t number;
  std::uint32_t lanes;
  std::byte* shared;
  const std::uint32_t* order;  ///< In which the host runs the threads.
};

/// A kernel with `RunBlock(block)` in place of `Run(thread)`.
template <class Kernel>
concept RunsInSteps = requires(const Kernel& kernel, Block block) { kernel.RunBlock(block); };

/// Two copies of a list to sort. A sort leaves the result in [0], exchanging the pointers if need be.
template <class Offset>
struct SortBuffers {
  Offset* keys[2];
  Offset* values[2];
  std::int64_t count;
  int key_bits;
};

/// Stands for any kernel in the concept below.
struct AnyKernel {
  static constexpr int kThreads = 1;
  Geometry geometry() const;
  XJIT_HOST_DEVICE void Run(Thread thread) const;
};

/// Runs work in order: a CUDA stream, or the host in tests. After a failure it does nothing more, and `status()` says
/// why. `Native<T>` is the type in which its kernels compute with a T, `Sort` is stable, and a kernel
/// may be `kMaxKernelBytes` large.
template <class Q>
concept Queue = requires(Q& queue, void* memory, const void* source, std::byte* space, std::size_t bytes,
                         AnyKernel kernel, SortBuffers<std::uint32_t> buffers) {
  typename Q::template Native<float>;
  { Q::kMaxKernelBytes } -> std::convertible_to<std::size_t>;
  { queue.limits() } -> std::convertible_to<Limits>;
  { queue.status() } -> std::convertible_to<absl::Status>;
  { queue.CanReach(source) } -> std::same_as<bool>;
  { queue.SortSpace(buffers) } -> std::same_as<std::size_t>;
  queue.Sort(buffers, space, bytes);
  queue.Launch(kernel);
  queue.Zero(memory, bytes);
  queue.CopyToHost(memory, source, bytes);
  queue.Wait();
};

}  // namespace xjit::detail::cuda
