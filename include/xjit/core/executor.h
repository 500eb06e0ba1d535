// How xjit borrows the user's threads.
#pragma once

#include <absl/functional/function_ref.h>

#include <concepts>

namespace xjit {

/// A fork-join thread pool.
/// - `concurrency()` is how many tasks are worth running at once.
/// - `ParallelFor(count, task)` calls `task(i)` once for each `i` in [0, count), and blocks until all have returned.
///
/// Tasks never wait for each other and never throw, so an executor may run them on any threads in any order. One that
/// is called from its own thread can simply run them there, one after another.
///
/// If ParallelFor returns early, the calling thread does the work that no task has begun, and waits for the rest. A
/// copy of `task` that is called after that does no harm.
template <class E>
concept Executor = requires(E& executor, int count, absl::FunctionRef<void(int)> task) {
  { executor.concurrency() } -> std::convertible_to<int>;
  executor.ParallelFor(count, task);
};

}  // namespace xjit
