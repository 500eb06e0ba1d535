// Sharing a range of work out on the user's executor.
#pragma once

#include <absl/functional/function_ref.h>
#include <xjit/core/detail/host_device.h>
#include <xjit/core/executor.h>
#include <xjit/gather/cpu/task_gate.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <memory>

namespace xjit::detail::cpu {

/// A borrowed executor of any type, or none.
class Threads {
 public:
  constexpr Threads() = default;

  template <Executor E>
  constexpr explicit Threads(E& executor)
      : executor_(std::addressof(executor)),
        concurrency_([](const void* self) -> int { return Restore<E>(self).concurrency(); }),
        parallel_for_([](const void* self, int count, Task task) { Restore<E>(self).ParallelFor(count, task); }) {}

  /// How many workers a job is worth that costs as much as copying `cost_bytes`.
  int WorkersFor(double cost_bytes) const {
    constexpr double kBytesPerWorker = 1 << 20;  // Some 40 microseconds: about what it takes to wake a thread.
    if (executor_ == nullptr || cost_bytes < 2 * kBytesPerWorker) return 1;
    return static_cast<int>(std::clamp<double>(concurrency_(executor_), 1, cost_bytes / kBytesPerWorker));
  }

  /// Cuts [0, size) into about `pieces_per_worker` pieces for each worker, and calls `work(begin, end)` on each.
  /// Workers take the next piece as they come free, so a late or slow one holds nothing up. Returns false, perhaps
  /// without visiting every piece, if `work` did.
  bool Share(std::int64_t size, int workers, int pieces_per_worker,
             absl::FunctionRef<bool(std::int64_t, std::int64_t)> work) const {
    if (workers == 1) return work(0, size);
    const std::int64_t piece = detail::CeilDiv(size, std::int64_t{workers} * pieces_per_worker);
    std::atomic<std::int64_t> next = 0;
    std::atomic<bool> ok = true;
    const auto take_pieces = [&] {
      for (std::int64_t begin = 0; ok && (begin = next.fetch_add(piece)) < size;) {
        if (!work(begin, std::min(begin + piece, size))) ok = false;
      }
    };
    const TaskGate::Work shared_work = take_pieces;
    {
      const TaskGate::Opened gate = TaskGate::Open(&shared_work);
      if (gate) parallel_for_(executor_, workers, *gate);
      take_pieces();  // None are left, unless the executor returned before it had run its tasks.
    }
    return ok;
  }

 private:
  using Task = absl::FunctionRef<void(int)>;

  template <class E>
  static E& Restore(const void* executor) {
    return *static_cast<E*>(const_cast<void*>(executor));
  }

  const void* executor_ = nullptr;
  int (*concurrency_)(const void*) = nullptr;
  void (*parallel_for_)(const void*, int, Task) = nullptr;
};

}  // namespace xjit::detail::cpu
