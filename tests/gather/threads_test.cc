// Threads and allocation. ThreadSanitizer runs this file.
#include <xjit/gather.h>
#include <xjit/interop/eigen.h>

#include <algorithm>
#include <array>
#include <latch>
#include <memory>
#include <numeric>
#include <random>
#include <thread>
#include <vector>

#include "gather/thread_executor.h"
#include "support/allocations.h"
#include "support/catch.h"

namespace xjit::testing {
namespace {

/// A lookup large enough to be shared out.
template <class T = float>
struct Lookup {
  Lookup() {
    std::mt19937 random(1);
    std::uniform_real_distribution<float> real(-1, 1);
    for (T& value : params) value = static_cast<T>(real(random));
    for (int& index : indices) index = random() % 500;
    REQUIRE_OK(plan.Run(Cpu{}, params, indices, expected));
  }

  GatherPlan plan = *Gather().Plan({500, 64}, {30000});
  std::vector<T> params = std::vector<T>(500 * 64);
  std::vector<int> indices = std::vector<int>(30000);
  std::vector<T> expected = std::vector<T>(plan.output_size());
};

TEST_CASE("One const Gather serves eight threads whose index ranks alternate") {
  const Gather gather({.axis = 2, .batch_dims = -1});
  std::vector<int> params(2 * 3 * 4);
  std::iota(params.begin(), params.end(), 0);
  std::atomic<int> right = 0;
  const auto serve = [&](int first_call) {
    for (int call = first_call; call < first_call + 200; ++call) {
      const auto plan = gather.Plan({2, 3, 4}, call % 2 == 0 ? Shape{2, 5} : Shape{2, 3, 5});
      std::vector<int> out(30);
      right += plan.ok() && plan->output_shape() == Shape{2, 3, 5} &&
               plan->Run(Cpu{}, params, std::vector(call % 2 == 0 ? 10 : 30, 1), out).ok() && out.back() == 21;
    }
  };
  ThreadExecutor().ParallelFor(8, serve);
  CHECK(right == 8 * 200);
}

TEST_CASE("Large jobs are shared out, and small ones stay on the calling thread") {
  ThreadExecutor executor{.threads = 4};
  const Lookup lookup;
  std::vector<float> out(8 * 64);
  REQUIRE_OK(Gather().Plan({500, 64}, {8})->Run(Cpu{executor}, lookup.params, std::vector(8, 3), out));
  CHECK(executor.forks == 0);
  out.resize(lookup.expected.size());
  REQUIRE_OK(lookup.plan.Run(Cpu{executor}, lookup.params, lookup.indices, out));
  CHECK(executor.forks == 1);
  CHECK((out == lookup.expected));
}

TEST_CASE("Elements whose assignment may throw stay on the calling thread") {
  ThreadExecutor executor{.threads = 2};
  const GatherPlan plan = *Gather().Plan({1}, {50000});
  const std::vector<int> zeros(50000);
  std::vector<std::string> strings(50000);
  REQUIRE_OK(plan.Run(Cpu{executor}, std::vector<std::string>{"a"}, zeros, strings));
  CHECK(executor.forks == 0);
  const std::vector one = {std::make_shared<int>()};
  std::vector<std::shared_ptr<int>> pointers(50000);
  REQUIRE_OK(plan.Run(Cpu{executor}, one, zeros, pointers));
  CHECK(executor.forks == 1);
  CHECK(one[0].use_count() == 50001);
}

TEST_CASE("Sums that may throw stay on the calling thread") {
  struct Terms {
    std::vector<int> all;
    void operator+=(const Terms& more) { all.insert(all.end(), more.all.begin(), more.all.end()); }
  };
  ThreadExecutor executor{.threads = 2};
  const GatherPlan plan = *Gather().Plan({1, 50000}, {2});
  std::vector<Terms> gradient(50000);
  REQUIRE_OK(plan.RunGradient(Cpu{executor}, std::vector(100000, Terms{{7}}), std::vector{0, 0}, gradient));
  CHECK(executor.forks == 0);
  CHECK(gradient.back().all == std::vector{7, 7});
}

TEST_CASE("A fill value stays whole where the threads' shares cut through it") {
  using Element = std::array<char, 7>;
  ThreadExecutor executor{.threads = 3};
  const GatherPlan plan = *Gather({.out_of_range = OutOfRange::kFill}).Plan({1, 1000}, {503});
  const Element fill = {1, 2, 3, 4, 5, 6, 7};
  std::vector<Element> out(plan.output_size());
  REQUIRE_OK(plan.Run(Cpu{executor}, std::vector<Element>(1000), std::vector(503, 1), out, fill));
  CHECK(executor.forks == 1);
  CHECK(std::ranges::count(out, fill) == plan.output_size());
}

TEST_CASE("The same bad index is named on every run and thread count") {
  Lookup lookup;
  for (int i = 29999; i > 14000; i -= 100) lookup.indices[i] = 500;
  lookup.indices[14000] = -1;
  for (int run = 0; run < 12; ++run) {
    ThreadExecutor executor{.threads = 1 + run % 6};
    REQUIRE(BadIndexPosition(lookup.plan.Run(Cpu{executor}, lookup.params, lookup.indices, lookup.expected)) == 14000);
  }
}

TEMPLATE_TEST_CASE("The gradient has Reference's bits for any thread count", "", float, Eigen::half, Eigen::bfloat16) {
  const Lookup<TestType> lookup;
  std::vector<TestType> expected(lookup.params.size());
  std::vector<int> shuffled(lookup.indices.rbegin(), lookup.indices.rend());
  REQUIRE_OK(lookup.plan.RunGradient(Reference{}, lookup.expected, shuffled, expected));
  for (const int threads : {1, 2, 3}) {
    ThreadExecutor executor{.threads = threads};
    std::vector<TestType> gradient = lookup.params;
    REQUIRE_OK(lookup.plan.RunGradient(Cpu{executor}, lookup.expected, shuffled, gradient));
    CHECK(executor.forks == (threads > 1 ? 1 : 0));
    CHECK((gradient == expected));
  }
}

TEST_CASE("Every thread of an Eigen pool can gather on that pool at once") {
  const Lookup lookup;
  std::latch all_busy(2);
  std::atomic<int> right = 0;
  Eigen::Barrier done(2);
  Eigen::ThreadPool pool(2);
  const EigenExecutor executor(pool);
  for (int i = 0; i < 2; ++i) {
    pool.Schedule([&] {
      all_busy.arrive_and_wait();
      std::vector<float> out(lookup.expected.size());
      right += lookup.plan.Run(Cpu{executor}, lookup.params, lookup.indices, out).ok() && out == lookup.expected;
      done.Notify();
    });
  }
  done.Wait();
  CHECK(right == 2);
}

TEST_CASE("Planning and running allocate nothing, at rank 8 or on an Eigen pool") {
  Eigen::ThreadPool pool(2);
  const EigenExecutor executor(pool);
  Lookup<Eigen::half> lookup;
  std::vector<Eigen::half> out(lookup.expected.size());
  const Shape shape(8, 2);
  std::vector<float> params(1 << 8), large_rank_out(1 << 15);
  const std::vector<int> indices(1 << 8);
  bool ok = false;
  const std::int64_t allocations = AllocationsDuring([&] {
    const auto plan = Gather({.axis = 3}).Plan(shape, shape);
    ok = plan->output_shape().size() == 15 && plan->Run(Cpu{}, params, indices, large_rank_out).ok() &&
         plan->RunGradient(Cpu{}, large_rank_out, indices, params).ok() &&
         lookup.plan.Run(Cpu{executor}, lookup.params, lookup.indices, out).ok() &&
         lookup.plan.RunGradient(Cpu{executor}, out, lookup.indices, lookup.params).ok();
  });
  CHECK(ok);
  CHECK(allocations == 0);
  CHECK((out == lookup.expected));
}

}  // namespace
}  // namespace xjit::testing
