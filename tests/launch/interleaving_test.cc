// Each test forces one interleaving. A wrong design hangs here or gives a wrong answer, on every run.
#include <xjit/launch.h>

#include <chrono>
#include <future>
#include <latch>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "launch/fake_backend.h"
#include "support/catch.h"

namespace xjit::testing {
namespace {

/// Stops the first thread that passes it, until it is opened.
class Gate {
 public:
  void Pass() {
    if (taken_.exchange(true)) return;
    reached_.count_down();
    opened_.wait();
  }
  void AwaitArrival() { reached_.wait(); }
  void Open() { opened_.count_down(); }

  /// To stand in for `Compile` or `Run`.
  auto AsStep() {
    return [this](auto&...) {
      Pass();
      return absl::OkStatus();
    };
  }

 private:
  std::atomic<bool> taken_ = false;
  std::latch reached_{1};
  std::latch opened_{1};
};

template <class Work>
auto Start(Work work) {
  return std::async(std::launch::async, std::move(work));
}

/// After this, readers bypass the variable's lock.
void ReadOften(const FakeVariable& variable) {
  for (unsigned read = 0; read < detail::VariableLock::kReadsUntilBias; ++read) variable.Read();
}

struct Rig {
  void AwaitWaiters(std::size_t count) const {
    while (cache.stats().waiting != count) std::this_thread::yield();
  }
  auto StartGet(int length) {
    return Start([this, length] { return cache.Get(Length(length)); });
  }

  Gate gate;
  FakeBackend backend;
  FakeCache cache{backend, {.budget_bytes = BudgetFor(10)}};
};

TEST_CASE_METHOD(Rig, "Callers of one key share one compile, while other keys go on") {
  backend.on_compile = gate.AsStep();
  auto first = StartGet(1);
  gate.AwaitArrival();
  std::vector<decltype(first)> waiters(4);
  for (auto& waiter : waiters) waiter = StartGet(1);
  AwaitWaiters(4);
  CHECK(Ran(cache.Get(Length(2))));
  gate.Open();
  const auto executable = first.get().value().executable;
  for (auto& waiter : waiters) CHECK(waiter.get().value().executable == executable);
  CHECK(backend.compiles == 2);
}

TEST_CASE_METHOD(Rig, "A waiter leaves at its deadline, and the compile goes on") {
  backend.on_compile = gate.AsStep();
  auto first = StartGet(1);
  gate.AwaitArrival();
  const Launcher launcher(cache, Config());
  const Deadline now = std::chrono::steady_clock::now();
  CHECK(Declined(launcher.LaunchBy(now + std::chrono::milliseconds(1), {Filled(1)})) == Decline::kDeadline);
  auto patient = Start([&] { return launcher.LaunchBy(now + std::chrono::hours(1), {Filled(1)}); });
  AwaitWaiters(1);
  gate.Open();
  CHECK(Ran(first.get()));
  CHECK(Ran(patient.get()));
  CHECK(backend.compiles == 1);
}

TEST_CASE_METHOD(Rig, "A compile that fails or throws wakes its waiters with the error") {
  const bool throws = GENERATE(false, true);
  backend.on_compile = [&](const Signature&) {
    gate.Pass();
    if (throws) throw std::runtime_error("boom");
    return absl::InternalError("boom");
  };
  auto first = StartGet(1);
  gate.AwaitArrival();
  auto waiter = StartGet(1);
  AwaitWaiters(1);
  gate.Open();
  CHECK(Message(first.get()).ends_with("boom"));
  CHECK(Message(waiter.get()).ends_with("boom"));
  CHECK(backend.compiles == 1);
  backend.on_compile = {};
  CHECK(Ran(cache.Get(Length(1))));
}

TEST_CASE_METHOD(Rig, "A compile that was running when its function was dropped serves only its own callers") {
  backend.on_compile = gate.AsStep();
  auto old = StartGet(1);
  gate.AwaitArrival();
  cache.Drop("f");
  const auto fresh = cache.Get(Length(1)).value().executable;
  gate.Open();
  CHECK(old.get().value().executable != fresh);
  CHECK(cache.Get(Length(1)).value().executable == fresh);
  CHECK(backend.alive == 1);
}

TEST_CASE_METHOD(Rig, "A thousand functions pass through a budget for ten while one launch is held open") {
  const bool drop = GENERATE(false, true);
  auto held = Start([&] {
    return Launcher(cache, Config()).Launch({Filled(3)}, [&](const Signature& signature, FakeCall&) {
      gate.Pass();
      return signature == Length(3) ? absl::OkStatus() : absl::DataLossError("the executable changed");
    });
  });
  gate.AwaitArrival();
  if (drop) cache.Drop("f");
  std::size_t most_bytes = 0;
  for (int i = 0; i < 1000; ++i) {
    const std::string name = absl::StrCat("g", i);
    CHECK(Ran(Launcher(cache, Config({.name = name})).Launch({})));
    most_bytes = std::max(most_bytes, cache.stats().bytes);
    if (drop) cache.Drop(name);
  }
  const int cached = drop ? 0 : 10;
  CHECK(most_bytes <= BudgetFor(10));
  CHECK((cache.stats().bytes == 0) == drop);
  CHECK(backend.alive == cached + 1);
  gate.Open();
  CHECK(Ran(held.get()));
  CHECK(backend.alive == cached);
}

TEST_CASE_METHOD(Rig, "Four 1s replaced by eight 10s during the compile sum to 80, never 40") {
  backend.on_compile = gate.AsStep();
  FakeVariable variable("CPU:0", Filled(4, 1));
  const Launcher launcher(cache, Config({.name = "sum", .inputs = 1, .resources = {0}}));
  int sum = 0;
  auto launch = Start([&] { return launcher.Launch({&variable}, &sum); });
  gate.AwaitArrival();
  CHECK_OK(variable.Assign(Filled(8, 10)));
  gate.Open();
  CHECK(Ran(launch.get()));
  CHECK(sum == 80);
  CHECK(backend.compiles == 2);
}

TEST_CASE_METHOD(Rig, "Readers share a variable, and a writer waits for them") {
  FakeVariable variable("CPU:0", Filled(4, 1));
  const Launcher reader(cache, Config({.name = "read", .inputs = 1, .resources = {0}, .read_only = {0}}));
  if (GENERATE(false, true)) ReadOften(variable);
  int seen = 0;
  auto first = Start([&] {
    return reader.Launch({&variable}, [&](const Signature&, FakeCall& call) {
      gate.Pass();
      seen = call.input(0)->values[0];
      return absl::OkStatus();
    });
  });
  gate.AwaitArrival();
  CHECK(Ran(reader.Launch({&variable})));
  std::latch writing(1);
  auto writer = Start([&] {
    writing.count_down();
    return variable.Assign(Filled(4, 2));
  });
  writing.wait();
  CHECK(writer.wait_for(std::chrono::milliseconds(20)) == std::future_status::timeout);
  gate.Open();
  CHECK(Ran(first.get()));
  CHECK_OK(writer.get());
  CHECK(seen == 1);
}

TEST_CASE_METHOD(Rig, "Readers that always overlap do not starve a writer") {
  FakeVariable variable("CPU:0", Scalar(0));
  const Launcher reader(cache, Config({.name = "read", .inputs = 1, .resources = {0}, .read_only = {0}}));
  if (GENERATE(false, true)) ReadOften(variable);
  std::atomic<int> arrivals = 0;
  // Each reader stays until the other has come in again, or seems to be queued behind the writer.
  const auto read_until_written = [&] {
    bool written = false;
    const auto read = [&](const Signature&, FakeCall& call) {
      written = call.input(0)->values[0] == 1;
      const int mine = ++arrivals;
      for (int turn = 0; turn < 200 && !written && arrivals == mine; ++turn) std::this_thread::yield();
      return absl::OkStatus();
    };
    while (!written && Ran(reader.Launch({&variable}, read))) continue;
    return written;
  };
  auto first = Start(read_until_written);
  auto second = Start(read_until_written);
  while (arrivals < 4) std::this_thread::yield();
  CHECK_OK(variable.Assign(Scalar(1)));
  CHECK(first.get());
  CHECK(second.get());
}

TEST_CASE_METHOD(Rig, "No reader sees half of an update in place, however often the lock's bias comes and goes") {
  FakeVariable variable("CPU:0", Filled(2, 0));
  const Launcher reader(cache, Config({.name = "read", .inputs = 1, .resources = {0}, .read_only = {0}}));
  const Launcher writer(cache, Config({.name = "write", .inputs = 1, .resources = {0}}));
  std::atomic<bool> stop = false;
  const auto read_until_stopped = [&] {
    const auto read = [](const Signature&, FakeCall& call) {
      return call.input(0)->values[0] == call.input(0)->values[1] ? absl::OkStatus() : absl::DataLossError("torn");
    };
    bool whole = true;
    while (!stop) whole &= reader.Launch({&variable}, read).ok();
    return whole;
  };
  auto first = Start(read_until_stopped), second = Start(read_until_stopped);
  for (int round = 0; round < 30; ++round) {
    ReadOften(variable);
    CHECK(Ran(writer.Launch({&variable}, [](const Signature&, FakeCall& call) {
      for (std::int32_t& value : call.Donate(0)->values) {
        ++value;
        std::this_thread::yield();
      }
      return absl::OkStatus();
    })));
  }
  stop = true;
  CHECK(first.get());
  CHECK(second.get());
}

TEST_CASE("Destroying the cache waits for a background compile, and frees its executable") {
  Gate gate;
  FakeBackend backend;
  ManualScheduler scheduler;
  auto cache = std::make_unique<FakeCache>(backend, CacheOptions{}, scheduler);
  REQUIRE_OK(cache->WarmUp(Length(1)));
  backend.on_compile = gate.AsStep();
  CHECK(Declined(cache->Get(Length(2), CompileMode::kBackground)) == Decline::kCompiling);
  const std::jthread pool([&] { scheduler.RunAll(); });
  gate.AwaitArrival();
  std::atomic<bool> opened = false;
  auto destroyed = Start([&] {
    cache.reset();
    return opened && backend.alive == 0;
  });
  while (backend.alive != 0) std::this_thread::yield();  // The destructor has begun.
  opened = true;
  gate.Open();
  CHECK(destroyed.get());
}

}  // namespace
}  // namespace xjit::testing
