// Hits, misses, failures, evictions, drops and variable updates at once, with every result checked.
#include <xjit/launch.h>

#include <array>
#include <atomic>
#include <chrono>
#include <deque>
#include <latch>
#include <mutex>
#include <numeric>
#include <random>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "launch/fake_backend.h"
#include "support/catch.h"

namespace xjit::testing {
namespace {

constexpr int kThreads = 8;
constexpr int kSteps = 1500;
constexpr int kAccounts = 4;
constexpr int kFunctions = 3;
constexpr int kBadLength = 5;  // Never compiles.

/// A queue that the workers serve between their own steps, and sometimes lose a task from.
class SharedQueue {
 public:
  void Schedule(std::function<void()> task) {
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::move(task));
  }
  std::function<void()> Take() {
    const std::lock_guard lock(mutex_);
    if (tasks_.empty()) return nullptr;
    std::function<void()> task = std::exchange(tasks_.front(), nullptr);
    tasks_.pop_front();
    return task;
  }

 private:
  std::mutex mutex_;
  std::deque<std::function<void()>> tasks_;
};

int Total(const FakeTensor& tensor) { return std::accumulate(tensor.values.begin(), tensor.values.end(), 0); }

/// Whether `signature` is that of exactly this call.
bool Matches(const Signature& signature, const FakeCall& call) {
  bool same = signature.config() == call.config();
  for (int i = 0; i < call.size(); ++i) same &= std::ranges::equal(signature.inputs()[i].dims, call.input(i)->dims);
  return same;
}

class Bank {
 public:
  explicit Bank(unsigned stripes)
      : cache(backend,
              {.budget_bytes = BudgetFor(8),
               .recompile_limit = 200,
               .hot_requests = 3,
               .max_retry_gap = 2,
               .stripes = stripes,
               .on_miss = [this](const Miss& miss) { Expect(!miss.explanation.empty()); }},
              queue) {
    for (int i = 0; i < kAccounts; ++i) accounts.emplace_back("CPU:0", Filled(1, 0));
    backend.on_compile = [this](const Signature& signature) {
      std::this_thread::yield();
      if (signature.inputs().back().dims[0] == kBadLength) return absl::UnimplementedError("bad length");
      if (backend.compiles % 37 == 0) throw std::runtime_error("flaky");
      return absl::OkStatus();
    };
  }

  void Step(std::mt19937& random) {
    const auto pick = [&](int count) { return static_cast<int>(random() % count); };
    const auto mode = static_cast<CompileMode>(pick(3));
    const Deadline deadline = pick(8) == 0 ? std::chrono::steady_clock::now() : kNoDeadline;
    const std::string name = absl::StrCat("f", pick(kFunctions));
    const int action = pick(100);
    if (action < 45) {
      Sum(name, mode, deadline, pick(2), pick(4) == 0 ? 1 + pick(kBadLength) : 1);
    } else if (action < 70) {
      Transfer(mode, pick(kAccounts), pick(kAccounts), 1 + pick(2), pick(10) == 0);
    } else if (action < 80) {
      Audit(mode);
    } else if (action < 82) {
      cache.Drop(pick(4) == 0 ? "transfer" : name);
    } else if (action < 84) {
      Expect(cache.stats().bytes <= BudgetFor(8));
    } else if (const std::function<void()> task = queue.Take(); task && action != 99) {
      task();
    }
  }

  FakeBackend backend;
  SharedQueue queue;
  FakeCache cache;
  std::deque<FakeVariable> accounts;
  std::array<std::atomic<int>, kAccounts> balances = {};
  std::atomic<int> wrong = 0;
  std::atomic<int> transfers = 0;

 private:
  void Expect(bool condition) { wrong += !condition; }

  /// Whether it ran. The only errors allowed are a compile's and the one that `Transfer` asks for.
  bool Checked(const absl::StatusOr<LaunchResult>& result) {
    Expect(result.ok() || Cause(result) == LaunchError::kCompileFailed || absl::IsCancelled(result.status()));
    return result.ok() && result->ran();
  }

  void Sum(const std::string& name, CompileMode mode, Deadline deadline, int constant, int length) {
    const Launcher launcher(cache, Config({.name = name, .inputs = 2, .constants = {0}}), mode);
    int sum = -1;
    const auto run = [&](const Signature& signature, FakeCall& call) {
      Expect(Matches(signature, call));
      sum = Total(*call.input(1));
      for (const std::byte byte : signature.inputs()[0].bytes) sum += std::to_integer<int>(byte);
      return absl::OkStatus();
    };
    const bool ran = Checked(launcher.LaunchBy(deadline, {Scalar(constant), Filled(length, 10)}, run));
    Expect(sum == (ran ? constant + 10 * length : -1) && (!ran || length != kBadLength));
  }

  /// Moves one unit, in either lock order, and reshapes the account that it came from.
  void Transfer(CompileMode mode, int from, int to, int length, bool fail) {
    const Launcher launcher(cache, Config({.name = "transfer", .inputs = 2, .resources = {0, 1}}), mode);
    const auto run = [&](const Signature& signature, FakeCall& call) {
      Expect(Matches(signature, call) && signature.inputs()[1].same_as.has_value() == (from == to));
      if (from == to) return absl::OkStatus();
      FakeTensor source = Filled(length, 0);
      source.values.back() = Total(*call.input(0)) - 1;
      call.Update(0, std::move(source));
      std::this_thread::yield();
      if (fail) return absl::CancelledError();
      if (FakeTensor* in_place = call.Donate(1)) {
        ++in_place->values[0];
      } else {
        call.Update(1, Filled(1, Total(*call.input(1)) + 1));
      }
      return absl::OkStatus();
    };
    const std::shared_ptr<const FakeTensor> snapshot = length == 1 ? accounts[to].Read() : nullptr;
    const int before = snapshot ? Total(*snapshot) : 0;
    const bool ran = Checked(launcher.Launch({&accounts[from], &accounts[to]}, run));
    Expect(!snapshot || Total(*snapshot) == before);
    if (!ran) return;
    --balances[from];
    ++balances[to];
    ++transfers;
  }

  /// No launch may see half a transfer.
  void Audit(CompileMode mode) {
    const std::vector all = {0, 1, 2, 3};
    const Launcher launcher(cache, Config({.name = "audit", .inputs = 4, .resources = all, .read_only = all}), mode);
    int sum = 0;
    Checked(launcher.Launch({&accounts[2], &accounts[0], &accounts[3], &accounts[1]}, &sum));
    Expect(sum == 0);
  }
};

TEST_CASE("Many threads doing everything at once get only right answers") {
  const unsigned seed = GENERATE(1U, 2U, 4U);
  Bank bank(/*stripes=*/seed);
  {
    std::latch start(kThreads);
    std::vector<std::jthread> threads(kThreads);
    for (unsigned index = 0; std::jthread& thread : threads) {
      thread = std::jthread([&, random = std::mt19937(seed * kThreads + index++)]() mutable {
        start.arrive_and_wait();
        for (int step = 0; step < kSteps; ++step) bank.Step(random);
      });
    }
  }
  while (const std::function<void()> task = bank.queue.Take()) task();

  CHECK(bank.wrong == 0);
  for (int i = 0; i < kAccounts; ++i) CHECK(Total(*bank.accounts[i].Read()) == bank.balances[i]);
  const CacheStats stats = bank.cache.stats();
  CHECK(std::min({stats.hits, stats.misses, stats.declines, stats.failures, stats.evictions}) > 20);
  CHECK(bank.transfers > 100);
  CHECK(std::cmp_equal(stats.compiles, bank.backend.compiles.load()));
  CHECK(std::cmp_equal(stats.entries, bank.backend.alive.load()));
  CHECK(stats.compiling + stats.waiting == 0);
  for (const char* name : {"f0", "f1", "f2", "transfer", "audit"}) bank.cache.Drop(name);
  CHECK(bank.cache.stats().bytes == 0);
  CHECK(bank.backend.alive == 0);
}

TEST_CASE("A writer excludes readers that bypass a variable's lock") {
  constexpr int kWrites = 100;
  detail::VariableLock lock(1);
  int before = 0, after = 0;  // Equal, except during a write.
  std::atomic<int> bypasses = 0, torn = 0;
  {
    const auto read = [&] {
      for (bool done = false; !done;) {
        detail::VariableLock::Announcement* announcement = lock.LockShared();
        if (announcement) {
          bypasses.fetch_add(1, std::memory_order_relaxed);  // Relaxed, so that only the lock orders the threads.
          if (after % 2 == 0) std::this_thread::yield();
        }
        if (before != after) ++torn;
        done = after == kWrites;
        lock.UnlockShared(announcement);
      }
    };
    const std::jthread first(read), second(read);
    for (int write = 0; write < kWrites; ++write) {
      while (bypasses.load(std::memory_order_relaxed) == 0) std::this_thread::yield();
      const std::lock_guard exclusive(lock);
      ++before;
      std::this_thread::yield();
      ++after;
      bypasses.store(0, std::memory_order_relaxed);
    }
  }
  CHECK(torn == 0);
}

}  // namespace
}  // namespace xjit::testing
