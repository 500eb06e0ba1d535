// Keeps an executor's tasks from outliving the call that they work for.
//
// ParallelFor should block, but one that only enqueues looks the same to the compiler. Its tasks may start long after
// the call has returned, or never. So a task refers to a gate in static storage, not to the caller's stack, and reaches
// the work only while the gate is open. A task that finds the gate open for a later call helps with that one.
#pragma once

#include <absl/functional/function_ref.h>

#include <atomic>
#include <memory>
#include <thread>

namespace xjit::detail::cpu {

class alignas(64) TaskGate {
  struct Closer {
    void operator()(TaskGate* gate) const { gate->Close(); }
  };

 public:
  using Work = absl::FunctionRef<void()>;
  /// Its destructor closes the gate, and waits for the tasks that are inside.
  using Opened = std::unique_ptr<TaskGate, Closer>;

  /// Opens a gate to `*work`, which any number of threads may call at once. Null if every gate is in use: then so many
  /// calls are running that more threads would not help.
  static Opened Open(const Work* work) {
    static constinit TaskGate gates[256];
    for (TaskGate& gate : gates) {
      if (gate.in_use_.load(std::memory_order_relaxed) || gate.in_use_.exchange(true)) continue;
      gate.work_ = work;
      return Opened(&gate);
    }
    return nullptr;
  }

  /// The task to give an executor.
  void operator()(int /*task*/) const {
    // Sequentially consistent, as in Close: either this sees the gate closed, or Close sees this inside.
    ++inside_;
    if (const Work* const work = work_) (*work)();
    --inside_;
  }

 private:
  void Close() {
    work_ = nullptr;
    while (inside_ != 0) std::this_thread::yield();
    in_use_ = false;
  }

  std::atomic<const Work*> work_ = nullptr;
  mutable std::atomic<int> inside_ = 0;
  std::atomic<bool> in_use_ = false;
};

}  // namespace xjit::detail::cpu
