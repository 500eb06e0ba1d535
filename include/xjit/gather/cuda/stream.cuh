// The Queue that is a CUDA stream: the only place that calls the CUDA runtime to enqueue work.
#pragma once

#include <absl/status/status.h>
#include <absl/strings/str_cat.h>
#include <cuda_runtime.h>
#include <xjit/gather/cuda/queue.h>
#include <cub/device/device_radix_sort.cuh>
#include <xjit/gather/cuda/halves.cuh>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <utility>

namespace xjit::detail::cuda {

inline absl::Status ToStatus(cudaError_t error, const char* step) {
  if (error == cudaSuccess) return absl::OkStatus();
  return absl::InternalError(absl::StrCat("gather: ", step, ": ", cudaGetErrorString(error)));
}

template <class Kernel>
__global__ void __launch_bounds__(Kernel::kThreads) RunGrid(const __grid_constant__ Kernel kernel) {
  extern __shared__ Bytes16 xjit_gather_shared[];
  const Thread thread{blockIdx.x, threadIdx.x, blockDim.x, reinterpret_cast<std::byte*>(xjit_gather_shared)};
  if constexpr (RunsInSteps<Kernel>) {
    kernel.RunBlock({thread.block, thread.lanes, thread.shared, nullptr});
  } else {
    if constexpr (HasBarrier<Kernel>) {
      kernel.Prepare(thread);
      __syncthreads();
    }
    kernel.Run(thread);
  }
}

class Stream {
 public:
  template <class T>
  using Native = DeviceType<T>;

  /// CUDA 12.1 raised the limit, but only with a driver that CUDA 12 does not require.
  static constexpr std::size_t kMaxKernelBytes = CUDART_VERSION >= 13000 ? 32764 : 4096;

  /// `stream` belongs to the current device.
  explicit Stream(cudaStream_t stream) : stream_(stream) {
    KeepFirstError(cudaGetDevice(&device_), "finding the device");
    limits_.multiprocessors = Attribute(cudaDevAttrMultiProcessorCount);
    limits_.shared_bytes = Attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin);
    limits_.cache_bytes = Attribute(cudaDevAttrL2CacheSize);
  }

  Limits& limits() { return limits_; }
  absl::Status status() const { return cuda::ToStatus(error_, failed_step_); }

  /// False only for host memory that is neither pinned nor managed, on a system whose GPU cannot page it in.
  bool CanReach(const void* memory) {
    cudaPointerAttributes attributes{};
    if (ok()) KeepFirstError(cudaPointerGetAttributes(&attributes, memory), "looking up a buffer");
    if (!ok() || attributes.type != cudaMemoryTypeUnregistered) return true;
    if (Attribute(cudaDevAttrPageableMemoryAccess) != 0) return true;
    // Memory that a graph allocates need not be mapped until the graph is launched.
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    if (ok()) KeepFirstError(cudaStreamIsCapturing(stream_, &capture), "asking whether the stream is being captured");
    return !ok() || capture != cudaStreamCaptureStatusNone;
  }

  void Zero(void* memory, std::size_t bytes) {
    if (ok()) KeepFirstError(cudaMemsetAsync(memory, 0, bytes, stream_), "clearing memory");
  }

  void CopyToHost(void* to, const void* from, std::size_t bytes) {
    if (ok()) KeepFirstError(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_), "copying to the host");
  }

  void Wait() {
    if (ok()) KeepFirstError(cudaStreamSynchronize(stream_), "waiting for the stream");
  }

  template <class Kernel>
  void Launch(const Kernel& kernel) {
    constexpr std::int64_t kDefaultSharedBytes = 48 << 10;
    const Geometry geometry = kernel.geometry();
    // A block covers at least 128 elements, so this takes a tensor of more than 2^38.
    if (geometry.blocks > std::numeric_limits<int>::max())
      KeepFirstError(cudaErrorInvalidConfiguration, "sizing the grid");
    if (ok() && geometry.shared_bytes > kDefaultSharedBytes) {
      // Always the most there is: a lower setting could undercut a launch on another thread.
      KeepFirstError(
          cudaFuncSetAttribute(RunGrid<Kernel>, cudaFuncAttributeMaxDynamicSharedMemorySize, limits_.shared_bytes),
          "asking for shared memory");
    }
    const cudaLaunchConfig_t config = Configure(geometry);
    if (ok()) KeepFirstError(cudaLaunchKernelEx(&config, RunGrid<Kernel>, kernel), "launching a kernel");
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

  /// After a failure it gives 1, which is safe to divide by.
  int Attribute(cudaDeviceAttr which) {
    int value = 1;
    if (ok()) KeepFirstError(cudaDeviceGetAttribute(&value, which, device_), "reading the device's limits");
    return value;
  }

  cudaLaunchConfig_t Configure(const Geometry& geometry) const {
    cudaLaunchConfig_t config{};
    config.gridDim = geometry.blocks;
    config.blockDim = geometry.threads;
    config.dynamicSmemBytes = geometry.shared_bytes;
    config.stream = stream_;
    return config;
  }

  void KeepFirstError(cudaError_t error, const char* step) {
    if (!ok()) return;
    error_ = error;
    failed_step_ = step;
  }

  template <class Offset>
  void CallSort(SortBuffers<Offset>& buffers, std::byte* space, std::size_t& bytes) {
    // CUB would return such an error as its own, and clear it before the caller has seen it.
    KeepFirstError(cudaPeekAtLastError(), "an earlier CUDA call left an error that cudaGetLastError has not yet read");
    if (!ok()) return;
    cub::DoubleBuffer<Offset> keys(buffers.keys[0], buffers.keys[1]);
    cub::DoubleBuffer<Offset> values(buffers.values[0], buffers.values[1]);
    KeepFirstError(cub::DeviceRadixSort::SortPairs(space, bytes, keys, values, static_cast<Offset>(buffers.count), 0,
                                                   buffers.key_bits, stream_),
                   "sorting the indices");
    if (keys.selector != 0) std::swap(buffers.keys[0], buffers.keys[1]);
    if (values.selector != 0) std::swap(buffers.values[0], buffers.values[1]);
  }

  cudaStream_t stream_;
  int device_ = 0;
  Limits limits_ = {};
  cudaError_t error_ = cudaSuccess;
  const char* failed_step_ = "";
};

}  // namespace xjit::detail::cuda
