// The Queue that is a CUDA stream: the only place that calls the CUDA runtime to enqueue work.
#pragma once

#include <absl/status/status.h>
#include <absl/strings/str_cat.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <xjit/core/float16.h>
#include <xjit/gather/cuda/gradient.h>
#include <xjit/gather/cuda/launch.h>
#include <cub/device/device_radix_sort.cuh>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>
#include <utility>

namespace xjit::detail::cuda {

inline absl::Status ToStatus(cudaError_t error, const char* step) {
  if (error == cudaSuccess) return absl::OkStatus();
  return absl::InternalError(absl::StrCat("gather: ", step, ": ", cudaGetErrorString(error)));
}

template <class Kernel>
__global__ void __launch_bounds__(Kernel::kThreads) RunGrid(const __grid_constant__ Grid<Kernel> grid) {
  extern __shared__ Bytes16 xjit_gather_shared[];
  const Thread thread{blockIdx.x, threadIdx.x, blockDim.x, reinterpret_cast<std::byte*>(xjit_gather_shared)};
  if (grid.HasBarrier(thread)) {
    grid.Prepare(thread);
    __syncthreads();
  }
  grid.Run(thread);
  // So that what follows this kernel also follows one that it overtook.
  if (thread.block == 0 && thread.lane == 0) cuda::AwaitPreviousKernel();
}

template <class Slot>
__global__ void ClearSlotKernel(Slot* slot) {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
  SlotAccess::Clear(slot);
}

class Stream {
 public:
  /// T, or the type with the same bits that the device converts in hardware.
  template <class T>
  using Native = std::conditional_t<std::is_same_v<T, Float16>, __half,
                                    std::conditional_t<std::is_same_v<T, BFloat16>, __nv_bfloat16, T>>;

  /// `stream` belongs to the current device.
  explicit Stream(cudaStream_t stream) : stream_(stream) {
    int device = 0;
    Note(cudaGetDevice(&device), "finding the device");
    const auto attribute = [&](cudaDeviceAttr which) {
      int value = 1;
      if (ok()) Note(cudaDeviceGetAttribute(&value, which, device), "reading the device's limits");
      return value;
    };
    limits_.multiprocessors = attribute(cudaDevAttrMultiProcessorCount);
    limits_.shared_bytes = attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
    limits_.cache_bytes = attribute(cudaDevAttrL2CacheSize);
  }

  Limits& limits() { return limits_; }
  absl::Status status() const { return cuda::ToStatus(error_, failed_step_); }

  void Zero(void* memory, std::size_t bytes) {
    if (ok()) Note(cudaMemsetAsync(memory, 0, bytes, stream_), "clearing memory");
  }

  /// From Hopper on, the next kernel starts without waiting for this, and waits only if it has something to report.
  void ClearSlot(GatherErrorSlot* slot) {
    const cudaLaunchConfig_t config = Configure({.blocks = 1, .threads = 1});
    if (ok()) Note(cudaLaunchKernelEx(&config, ClearSlotKernel<GatherErrorSlot>, slot), "clearing the error slot");
    may_overtake_ = CUDART_VERSION >= 12030;  // Earlier releases cannot capture that in a graph.
  }

  template <class Kernel>
  void Launch(const Grid<Kernel>& grid) {
    constexpr std::int64_t kSharedBytesUnasked = 48 << 10;
    const Geometry geometry = grid.geometry();
    // A block covers at least 128 elements, so this takes a tensor of more than 2^38.
    if (geometry.blocks > std::numeric_limits<int>::max()) Note(cudaErrorInvalidConfiguration, "sizing the grid");
    if (ok() && geometry.shared_bytes > kSharedBytesUnasked) {
      // Always the most there is: a lower setting could undercut a launch on another thread.
      Note(cudaFuncSetAttribute(RunGrid<Kernel>, cudaFuncAttributeMaxDynamicSharedMemorySize, limits_.shared_bytes),
           "asking for shared memory");
    }
    cudaFuncAttributes compiled{};
    if (ok() && std::exchange(may_overtake_, false)) {
      Note(cudaFuncGetAttributes(&compiled, RunGrid<Kernel>), "loading a kernel");
    }
    cudaLaunchAttribute overtake{};
    overtake.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    overtake.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config = Configure(geometry);
    config.attrs = &overtake;
    config.numAttrs = compiled.ptxVersion >= 90 ? 1 : 0;  // Code for older devices lacks the instruction to wait with.
    if (ok()) Note(cudaLaunchKernelEx(&config, RunGrid<Kernel>, grid), "launching a kernel");
  }

  template <class Offset>
  std::size_t SortSpace(SortBuffers<Offset> buffers) {
    std::size_t bytes = 0;
    CallSort(buffers, nullptr, bytes);
    return bytes;
  }

  /// A stable sort.
  template <class Offset>
  void Sort(SortBuffers<Offset>& buffers, std::byte* space, std::size_t bytes) {
    CallSort(buffers, space, bytes);
  }

 private:
  bool ok() const { return error_ == cudaSuccess; }

  cudaLaunchConfig_t Configure(const Geometry& geometry) const {
    cudaLaunchConfig_t config{};
    config.gridDim = geometry.blocks;
    config.blockDim = geometry.threads;
    config.dynamicSmemBytes = geometry.shared_bytes;
    config.stream = stream_;
    return config;
  }

  void Note(cudaError_t error, const char* step) {
    if (!ok()) return;
    error_ = error;
    failed_step_ = step;
  }

  template <class Offset>
  void CallSort(SortBuffers<Offset>& buffers, std::byte* space, std::size_t& bytes) {
    // CUB would return such an error as its own, and clear it before the caller has seen it.
    Note(cudaPeekAtLastError(), "an earlier CUDA call left an error that cudaGetLastError has not yet read");
    if (!ok()) return;
    cub::DoubleBuffer<Offset> keys(buffers.keys[0], buffers.keys[1]);
    cub::DoubleBuffer<Offset> values(buffers.values[0], buffers.values[1]);
    Note(cub::DeviceRadixSort::SortPairs(space, bytes, keys, values, static_cast<Offset>(buffers.count), 0,
                                         buffers.key_bits, stream_),
         "sorting the indices");
    if (keys.selector != 0) std::swap(buffers.keys[0], buffers.keys[1]);
    if (values.selector != 0) std::swap(buffers.values[0], buffers.values[1]);
  }

  cudaStream_t stream_;
  Limits limits_ = {};
  cudaError_t error_ = cudaSuccess;
  const char* failed_step_ = "";
  bool may_overtake_ = false;
};

}  // namespace xjit::detail::cuda
