// Executors that break their contract. The sanitizers would report a task that reached a finished call.
#include <absl/functional/function_ref.h>
#include <xjit/gather.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <thread>
#include <type_traits>
#include <vector>

#include "gather/thread_executor.h"
#include "support/catch.h"

namespace xjit::testing {
namespace {

static_assert(std::is_constructible_v<Cpu, ThreadExecutor&> && !std::is_constructible_v<Cpu, ThreadExecutor>);

/// Starts a thread for each task, and returns without waiting.
struct StartsOnly {
  int concurrency() const { return 3; }
  void ParallelFor(int count, absl::FunctionRef<void(int)> task) {
    for (int i = 0; i < count; ++i) threads.emplace_back(task, i);
    if (throws) throw std::runtime_error("no more threads");
  }

  bool throws = false;
  std::vector<std::jthread> threads;
};

/// Queues the tasks, and leaves it to the test to run them.
struct QueuesOnly {
  int concurrency() const { return 3; }
  void ParallelFor(int count, absl::FunctionRef<void(int)> task) const {
    for (int i = 0; i < count; ++i) queued->emplace_back([task, i] { task(i); });
  }

  std::vector<std::function<void()>>* queued;
};
static_assert(std::is_constructible_v<Cpu, const QueuesOnly&> && !std::is_constructible_v<Cpu, const QueuesOnly>);

/// Large enough to be shared out.
struct WideLookup {
  static constexpr std::int64_t kWidth = 4096, kPicks = 256;

  void CheckOn(const Cpu& cpu) {
    std::ranges::fill(out, 0);
    REQUIRE_OK(plan.Run(cpu, table, ids, out));
    CHECK(std::ranges::count(out, 1) == kPicks * kWidth);
    std::vector<int> gradient(kWidth);
    REQUIRE_OK(plan.RunGradient(cpu, out, ids, gradient));
    CHECK(std::ranges::count(gradient, kPicks) == kWidth);
  }

  GatherPlan plan = *Gather().Plan({1, kWidth}, {kPicks});
  std::vector<int> table = std::vector<int>(kWidth, 1);
  std::vector<int> ids = std::vector<int>(kPicks);
  std::vector<int> out = std::vector<int>(kPicks * kWidth);
};

TEST_CASE_METHOD(WideLookup, "The work is done on return even if ParallelFor does not wait for its threads") {
  StartsOnly executor;
  for (int round = 0; round < 4; ++round) CheckOn(Cpu{executor});
  CHECK(executor.threads.size() == 4 * 2 * 3);
  ids.back() = 1;
  CHECK(BadIndexPosition(plan.Run(Cpu{executor}, table, ids, out)) == kPicks - 1);
}

TEST_CASE_METHOD(WideLookup, "A call does not wait for tasks that have not begun, and those do nothing later") {
  std::vector<std::function<void()>> queued;
  const QueuesOnly executor{&queued};
  CheckOn(Cpu{executor});
  REQUIRE(queued.size() == 2 * 3);
  std::ranges::fill(out, 7);
  for (const auto& task : queued) task();
  CHECK(std::ranges::count(out, 7) == kPicks * kWidth);
}

TEST_CASE_METHOD(WideLookup, "No task is still writing once an exception from ParallelFor reaches the caller") {
  StartsOnly executor;
  executor.throws = true;
  CHECK_THROWS_AS(plan.Run(Cpu{executor}, table, ids, out), std::runtime_error);
  std::ranges::fill(out, 7);
  executor.threads.clear();
  CHECK(std::ranges::count(out, 7) == kPicks * kWidth);
}

TEST_CASE_METHOD(WideLookup, "When every gate is in use, a call runs on its own thread") {
  using detail::cpu::TaskGate;
  const auto nothing = [] {};
  const TaskGate::Work work = nothing;
  std::vector<TaskGate::Opened> gates;
  while (TaskGate::Opened gate = TaskGate::Open(&work)) gates.push_back(std::move(gate));
  ThreadExecutor executor{.threads = 2};
  CheckOn(Cpu{executor});
  CHECK(executor.forks == 0);
  gates.pop_back();
  CheckOn(Cpu{executor});
  CHECK(executor.forks == 2);
}

}  // namespace
}  // namespace xjit::testing
