// Eigen's thread pool as an executor, and its tensors and matrices as arguments of a gather.
//
//   xjit::EigenExecutor executor(pool);
//   auto plan = gather.Plan(xjit::ShapeOf(table), xjit::ShapeOf(ids));
//   plan->Run(xjit::Cpu{executor}, table, ids, out);
//
// Arguments are dense and row-major, or are refused. Eigen's default is column-major: to pick columns of such a matrix,
// pass `matrix.transpose()`, which is a row-major view of it.
#pragma once

#include <absl/base/attributes.h>
#include <absl/functional/function_ref.h>
#include <absl/status/status.h>
#include <absl/types/span.h>
#include <xjit/core/executor.h>
#include <xjit/core/shape.h>
#include <xjit/gather/detail/buffers.h>
#include <xjit/gather/detail/layout.h>

#include <Eigen/Core>
#include <atomic>
#include <cstdint>
#include <thread>
#include <unsupported/Eigen/CXX11/ThreadPool>

namespace xjit {

/// Borrows `pool`. The calling thread works too, in place of one of the pool's.
class EigenExecutor {
 public:
  explicit EigenExecutor(Eigen::ThreadPoolInterface& pool ABSL_ATTRIBUTE_LIFETIME_BOUND) : pool_(&pool) {}

  /// 1 on the pool's own threads: if they all waited for queued tasks, nobody would be left to run them.
  int concurrency() const { return pool_->CurrentThreadId() == -1 ? pool_->NumThreads() : 1; }

  void ParallelFor(int count, absl::FunctionRef<void(int)> task) const {
    if (count <= 1 || concurrency() <= 1) {
      for (int i = 0; i < count; ++i) task(i);
      return;
    }
    struct {
      absl::FunctionRef<void(int)> task;
      std::atomic<int> unfinished;
      Eigen::Barrier done;
    } fork{task, count - 1, Eigen::Barrier(count - 1)};
    for (int i = 1; i < count; ++i) {
      pool_->Schedule([&fork, i] {  // Small enough for std::function to hold without allocating.
        fork.task(i);
        --fork.unfinished;
        fork.done.Notify();
      });
    }
    task(0);
    // The others are usually about to finish, and being woken takes longer than that.
    constexpr int kYieldsBeforeSleep = 100;
    for (int yields = 0; yields < kYieldsBeforeSleep && fork.unfinished != 0; ++yields) std::this_thread::yield();
    fork.done.Wait();
  }

 private:
  Eigen::ThreadPoolInterface* pool_;
};

namespace detail {

/// Matrix, Array, and the Map, Ref, Block and Transpose of one.
template <class T>
concept EigenMatrix = requires(const T& matrix) {
  T::IsVectorAtCompileTime;
  matrix.data();
  matrix.rowStride();
};

/// Tensor, TensorMap and TensorFixedSize.
template <class T>
concept EigenTensor = requires(const T& tensor) {
  T::Layout;
  T::NumIndices;
  tensor.data();
};

/// Map and TensorMap, which may point into any memory. The other types own host memory, or are views of one that may.
template <class T>
concept EigenMap = requires { typename T::PointerArgType; } || requires { typename T::StoragePointerType; };

}  // namespace detail

/// A vector type has rank 1, and any other matrix rank 2.
template <detail::EigenMatrix Matrix>
Shape ShapeOf(const Matrix& matrix) {
  return Matrix::IsVectorAtCompileTime ? Shape{matrix.size()} : Shape{matrix.rows(), matrix.cols()};
}

template <detail::EigenTensor Tensor>
Shape ShapeOf(const Tensor& tensor) {
  Shape shape;
  for (int k = 0; k < Tensor::NumIndices; ++k) shape.push_back(tensor.dimension(k));
  return shape;
}

namespace detail {

template <class Device, class Buffer>
  requires(EigenMatrix<Buffer> || EigenTensor<Buffer>) && (!RangeFor<Buffer, Device>) &&
          (!UsesCudaMemory<Device> || EigenMap<Buffer>)
struct BufferTraits<Device, Buffer> {
  static auto View(auto& buffer) { return absl::MakeSpan(buffer.data(), static_cast<std::size_t>(buffer.size())); }

  static absl::Status Check(const Buffer& buffer, const Shape& planned, const char* name) {
    if constexpr (EigenMatrix<Buffer>) {
      return detail::CheckDenseRowMajor(name, {buffer.rows(), buffer.cols()}, {buffer.rowStride(), buffer.colStride()},
                                        planned);
    } else {
      const Shape dims = xjit::ShapeOf(buffer);
      Shape strides;
      if constexpr (static_cast<int>(Buffer::Layout) == Eigen::ColMajor) {
        for (std::size_t k = 0; k < dims.size(); ++k) strides.push_back(k == 0 ? 1 : strides[k - 1] * dims[k - 1]);
      }
      return detail::CheckDenseRowMajor(name, dims, strides, planned);
    }
  }
};

}  // namespace detail
}  // namespace xjit
