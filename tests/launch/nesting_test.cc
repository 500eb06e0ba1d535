// Calls from inside Run and Compile. A wrong design hangs here.
#include <xjit/launch.h>

#include <atomic>
#include <functional>
#include <future>
#include <latch>
#include <string>
#include <thread>
#include <vector>

#include "launch/fake_backend.h"
#include "support/catch.h"

namespace xjit::testing {
namespace {

struct NestingRig {
  /// Launches with `variable`, and calls `body` as `Run`.
  absl::Status Holding(FakeVariable& variable, const std::function<absl::Status(FakeCall&)>& body) const {
    return one.Launch({&variable}, [&](const Signature&, FakeCall& call) { return body(call); }).status();
  }

  FakeBackend backend;
  FakeCache cache{backend};
  FakeVariable older{"CPU:0", Scalar(1)};
  FakeVariable newer{"CPU:0", Scalar(2)};
  Launcher<FakeBackend> plain{cache, Config({.name = "plain", .inputs = 1})};
  Launcher<FakeBackend> one{cache, Config({.name = "one", .inputs = 1, .resources = {0}})};
  Launcher<FakeBackend> both{cache, Config({.name = "both", .inputs = 2, .resources = {0, 1}})};
};

bool IsDeadlock(const absl::Status& status) { return CauseOf<LaunchError>(status) == LaunchError::kDeadlock; }

TEST_CASE_METHOD(NestingRig, "Run cannot lock a variable that it holds, or an older one") {
  FakeVariable& inner = GENERATE(true, false) ? older : newer;
  CHECK_OK(Holding(newer, [&](FakeCall&) {
    CHECK(Message(one.Launch({&inner})).starts_with(R"(function "one": resource 0: a nested launch could deadlock)"));
    CHECK(IsDeadlock(one.Launch({&inner}).status()));
    CHECK(IsDeadlock(one.Describe({&inner}).status()));
    CHECK(IsDeadlock(one.RunUncompiled({&inner}, [](FakeCall&) { return absl::OkStatus(); })));
    CHECK(IsDeadlock(inner.Assign(Scalar(3))));
    return absl::OkStatus();
  }));
  CHECK(Ran(both.Launch({&older, &newer})));
}

TEST_CASE_METHOD(NestingRig, "Nesting that cannot deadlock runs") {
  CHECK_OK(Holding(older, [&](FakeCall&) {
    FakeVariable scratch("CPU:0", Scalar(0));
    CHECK(Ran(plain.Launch({Filled(1)})));
    CHECK(Ran(both.Launch({&scratch, &newer})));
    CHECK(IsDeadlock(older.Assign(Scalar(3))));
    return newer.Assign(Scalar(3));
  }));
  CHECK(Ran(plain.Launch({Filled(1)}, [&](const Signature&, FakeCall&) { return one.Launch({&older}).status(); })));
}

TEST_CASE_METHOD(NestingRig, "Run reads any variable without waiting for a launch that waits for it") {
  std::atomic<bool> stop = false;
  auto other = std::async(std::launch::async, [&] {
    const auto update = [](const Signature&, FakeCall& call) {
      call.Update(0, Scalar(1));
      return absl::OkStatus();
    };
    while (!stop) both.Launch({&older, &newer}, update).IgnoreError();
  });
  int right = 0;
  for (int turn = 0; turn < 200; ++turn) {
    right += Holding(newer, [&](FakeCall&) {
               std::this_thread::yield();
               const bool same = older.Read()->values[0] == 1 && newer.Read()->values[0] == 2;
               return same ? absl::OkStatus() : absl::DataLossError("a wrong value");
             }).ok();
  }
  stop = true;
  other.get();
  CHECK(right == 200);
}

TEST_CASE_METHOD(NestingRig, "Run cannot read a value that is being overwritten in place") {
  CHECK(IsDeadlock(Holding(older, [&](FakeCall& call) {
    CHECK(call.Donate(0) != nullptr);
    CHECK(older.Read() == nullptr);
    return one.Launch({&newer}).status();
  })));
  CHECK(Ran(one.Launch({&newer})));
}

TEST_CASE_METHOD(NestingRig, "Run waits for another thread's compile, unless that waits for a variable") {
  const bool reads = GENERATE(false, true);
  REQUIRE(Ran(one.Launch({&older})));
  std::latch compiling(1);
  backend.on_compile = [&](const Signature&) {
    compiling.count_down();
    if (reads) return older.Read() ? absl::OkStatus() : absl::DataLossError("no value");
    while (cache.stats().waiting == 0) std::this_thread::yield();
    return absl::OkStatus();
  };
  std::future<absl::StatusOr<LaunchResult>> other;
  const absl::Status status = Holding(older, [&](FakeCall&) {
    other = std::async(std::launch::async, [&] { return plain.Launch({Filled(1)}); });
    compiling.wait();
    return plain.Launch({Filled(1)}).status();
  });
  CHECK((reads ? IsDeadlock(status) : status.ok()));
  CHECK(Ran(other.get()));
}

TEST_CASE_METHOD(NestingRig, "Two threads whose compiles need each other both get an error") {
  std::latch compiling(2);
  backend.on_compile = [&](const Signature& signature) {
    compiling.arrive_and_wait();
    return cache.Get(Length(signature == Length(1) ? 2 : 1)).status();
  };
  auto other = std::async(std::launch::async, [&] { return cache.Get(Length(2)); });
  CHECK(Message(cache.Get(Length(1))).ends_with("is needed by its own compile"));
  CHECK(Message(other.get()).ends_with("is needed by its own compile"));
}

}  // namespace
}  // namespace xjit::testing
