// Runs the handlers on XLA's own threads.
#include <atomic>
#include <latch>
#include <memory>

#include "jax_op.h"

namespace jax_op {
namespace {

/// XLA may call a handler on the pool itself, where waiting for a queued task could wait forever. So the caller takes
/// whatever tasks nobody has begun, and a helper that comes late finds none.
struct XlaThreads {
  ffi::ThreadPool& pool;

  int concurrency() const { return std::max(1, static_cast<int>(pool.num_threads())); }
  void ParallelFor(int count, absl::FunctionRef<void(int)> task) const {
    struct Job {
      explicit Job(int tasks) : unfinished(tasks) {}
      std::atomic<int> next = 0;
      std::latch unfinished;
    };
    const auto job = std::make_shared<Job>(count);
    const auto work = [job, count, task] {
      for (int i = job->next++; i < count; i = job->next++) {
        task(i);
        job->unfinished.count_down();
      }
    };
    for (int helper = 1; helper < count; ++helper) pool.Schedule([work] { work(); });
    work();
    job->unfinished.wait();
  }
};

template <bool kGradient>
ffi::Error Run(ffi::ThreadPool pool, ffi::AnyBuffer source, ffi::AnyBuffer picks, ffi::Result<ffi::AnyBuffer> result,
               std::int64_t axis, std::int64_t batch_dims, std::string_view out_of_range) {
  const DLDevice host{kDLCPU, 0};
  const DLTensor from = View(source, host), indices = View(picks, host), to = View(*result, host);
  return WithPlan(kGradient ? to : from, indices, axis, batch_dims, out_of_range, [&](const xjit::GatherPlan& plan) {
    const XlaThreads threads{pool};
    const xjit::Cpu cpu(threads);
    return kGradient ? plan.RunGradient(cpu, from, indices, to) : plan.Run(cpu, from, indices, to);
  });
}

}  // namespace

XLA_FFI_DEFINE_HANDLER_SYMBOL(xjit_gather, Run<false>, BindOperands(ffi::Ffi::Bind().Ctx<ffi::ThreadPool>()));
XLA_FFI_DEFINE_HANDLER_SYMBOL(xjit_gather_gradient, Run<true>, BindOperands(ffi::Ffi::Bind().Ctx<ffi::ThreadPool>()));

}  // namespace jax_op
