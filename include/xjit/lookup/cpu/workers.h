// Shares a lookup out on the user's threads.
#pragma once

#include <absl/functional/function_ref.h>
#include <xjit/gather/cpu.h>
#include <xjit/gather/cpu/gradient.h>
#include <xjit/gather/cpu/machine.h>
#include <xjit/gather/cpu/threads.h>
#include <xjit/gather/simd/isa.h>
#include <xjit/lookup/detail/task.h>

#include <algorithm>
#include <cfenv>
#include <cstdint>

namespace xjit::detail::lookup {

/// A Cpu, with the instruction set that it uses.
struct Processor {
  Processor(const Cpu& device, simd::Isa chosen = cpu::ThisMachine().isa)
      : threads(cpu::ThreadsOf(device)), isa(chosen) {}

  cpu::Threads threads;
  simd::Isa isa;
};

/// Work is counted in steps: one for each index, and one for each bag.
inline std::int64_t StepsOf(const Task& task) { return task.index_count + task.bags; }

/// What a step costs, in bytes that could be copied meanwhile.
inline std::int64_t StepCost(const Task& task) { return RowBytes(task.table.format, task.width) + cpu::kLineBytes; }

/// The first number in `range` that is `reached`, or the range's end. Every later one must be too.
template <class Predicate>
std::int64_t FirstReached(Range range, const Predicate& reached) {
  while (range.size() > 0) {
    const std::int64_t middle = range.begin + range.size() / 2;
    range = reached(middle) ? Range{range.begin, middle} : Range{middle + 1, range.end};
  }
  return range.begin;
}

/// These two require that the offsets are good.
inline std::int64_t StepsBefore(const Task& task, std::int64_t bag) { return task.Offset(bag) + bag; }

/// The first of `bags` that begins at or after `step`.
inline std::int64_t BagAtStep(const Task& task, Range bags, std::int64_t step) {
  if (step <= StepsBefore(task, bags.begin)) return bags.begin;
  if (step >= StepsBefore(task, bags.end)) return bags.end;
  return lookup::FirstReached(bags, [&](std::int64_t bag) { return StepsBefore(task, bag) >= step; });
}

/// As many threads as a job is worth. They compute in the floating-point environment of the thread that made this.
class Workers {
 public:
  Workers(const cpu::Threads& threads, double cost_bytes) : threads_(threads), count_(threads.WorkersFor(cost_bytes)) {
    if (count_ > 1) std::fegetenv(&callers_);
  }

  int count() const { return count_; }

  /// Calls `work` on pieces of [0, size). Returns false, perhaps without visiting all, if `work` did.
  bool Share(std::int64_t size, absl::FunctionRef<bool(Range)> work) const {
    if (size == 0) return true;
    if (count_ == 1) return work({0, size});
    return threads_.Share(size, count_, /*pieces_per_worker=*/16, [&](std::int64_t begin, std::int64_t end) {
      const cpu::ScopedFloatEnvironment environment(callers_);
      return work({begin, end});
    });
  }

  /// Calls `visit` with each bag's number. Requires: the offsets are good.
  void ForEachBag(const Task& task, absl::FunctionRef<void(std::int64_t)> visit) const {
    Share(StepsOf(task), [&](Range steps) {
      const std::int64_t end = lookup::BagAtStep(task, {0, task.bags}, steps.end);
      for (std::int64_t bag = lookup::BagAtStep(task, {0, task.bags}, steps.begin); bag < end; ++bag) visit(bag);
      return true;
    });
  }

 private:
  const cpu::Threads& threads_;
  int count_;
  std::fenv_t callers_;  ///< Set only if there are several workers.
};

}  // namespace xjit::detail::lookup
