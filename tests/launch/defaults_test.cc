// What someone gets who sets no option and has read only the first program.
#include <xjit/launch.h>

#include <array>
#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "launch/fake_backend.h"
#include "support/allocations.h"
#include "support/catch.h"

namespace xjit::testing {
namespace {

struct ConstBackend {
  using Executable = int;
  static int Compile(const Signature& signature) { return signature.config().ordinal(); }
  static int SizeInBytes(int) { return 1; }
  static void Schedule(const std::function<void()>& task) { task(); }
};
using ConstCache = CompileCache<const ConstBackend>;

static_assert(std::constructible_from<ConstCache, ConstBackend&, CacheOptions, const ConstBackend&>);
static_assert(!std::constructible_from<ConstCache, ConstBackend>);
static_assert(!std::constructible_from<ConstCache, ConstBackend, CacheOptions, ConstBackend&>);
static_assert(!std::constructible_from<ConstCache, ConstBackend&, CacheOptions, const ConstBackend>);

// A key must hold a constant's value, not its address.
static_assert(detail::PlainRange<std::vector<std::array<float, 2>>> && detail::PlainRange<std::string_view>);
static_assert(!detail::PlainRange<std::vector<std::string_view>> && !detail::PlainRange<std::vector<const char*>>);

struct DefaultsRig {
  FakeBackend backend;
  std::vector<Miss> misses;
  FakeCache cache{backend, {.on_miss = [this](const Miss& miss) { misses.push_back(miss); }}};
};

TEST_CASE("Strict mode runs any number of shapes, whatever the budget") {
  ConstBackend constant;
  CHECK(Ran(ConstCache(constant, {}, constant).Get(Length(1), CompileMode::kBackground)));

  FakeBackend backend;
  FakeCache cache(backend, {.budget_bytes = GENERATE(CacheOptions().budget_bytes, BudgetFor(2), BudgetFor(0), 0U)});
  const Launcher launcher(cache, Config());
  for (int call = 0; call < 200; ++call) {
    int sum = -1;
    REQUIRE(Ran(launcher.Launch({Filled(call % 100)}, &sum)));
    REQUIRE(sum == call % 100);
  }
}

TEST_CASE("A strict call compiles for itself if the background compile that it joined is cancelled") {
  FakeBackend backend;
  ManualScheduler scheduler;
  std::function<void()> on_miss = [] {};
  FakeCache cache(backend, {.on_miss = [&](const Miss&) { on_miss(); }}, scheduler);
  CHECK(Declined(cache.Get(Length(1), CompileMode::kBackground)) == Decline::kCompiling);
  on_miss = [&] { cache.Drop("f"); };
  CHECK(Ran(cache.Get(Length(1))));
}

TEST_CASE_METHOD(DefaultsRig, "Without a fingerprint only copies of a config share executables, and a miss says so") {
  const LaunchConfig first = NewConfig(), second = NewConfig();
  CHECK(first != second);
  const auto executable = cache.Get(Length(1, first)).value().executable;
  CHECK(cache.Get(Length(1, second)).value().executable != executable);
  CHECK(cache.Get(Length(1, LaunchConfig(first))).value().executable == executable);
  REQUIRE(misses.size() == 2);
  CHECK(misses[1].reason == MissReason::kNoFingerprint);
  CHECK(misses[1].explanation.starts_with("the config has no fingerprint"));
  CHECK(misses[1].signature == Length(1, second));
  CHECK(cache.Drop("f") == 2);
  CHECK(cache.stats().bytes == 0);
}

TEST_CASE_METHOD(DefaultsRig, "Configs with one fingerprint share executables, however they spell the device") {
  for (const char* name : {"", "/device:CPU:0", "/cpu:0"}) {
    CHECK(Ran(cache.Get(Length(1, NewConfig({.name = "f", .inputs = 1, .fingerprint = "1"}, {.name = name})))));
  }
  CHECK(backend.compiles == 1);
}

TEST_CASE("A config that is created for every call leaves nothing behind, and costs a kept one nothing") {
  ConstBackend backend;
  ConstCache cache(backend);
  const LaunchConfig kept = NewConfig();
  const auto executable = cache.Get(Length(1, kept)).value().executable;
  REQUIRE(Ran(cache.Get(Length(1, NewConfig()))));
  const std::size_t bytes = cache.stats().bytes;
  for (int call = 0; call < 300; ++call) REQUIRE(Ran(cache.Get(Length(1, NewConfig()))));
  CHECK(cache.stats().bytes == bytes);
  CHECK(cache.Get(Length(1, kept)).value().executable == executable);
}

TEST_CASE_METHOD(DefaultsRig, "A variable fits a launch on its device, however either is spelled") {
  const auto fits = [&](const char* config_name, const char* variable_name) {
    FakeVariable variable(variable_name, Scalar(1));
    const Launcher launcher(cache, NewConfig({.name = "f", .inputs = 1, .resources = {0}}, {.name = config_name}));
    if (Cause(launcher.Launch({&variable})) == LaunchError::kWrongDevice) return false;
    bool ran = false;
    CHECK(AllocationsDuring([&] { ran = Ran(launcher.Launch({&variable})); }) == 0);
    return ran;
  };
  const char* const full = "/job:worker/replica:0/task:1/device:CPU:0";
  for (const char* name : {"CPU:0", "cpu:0", "/device:CPU:0", "/cpu:0", "/CPU:0", "/job:worker/cpu:0", full}) {
    INFO(name);
    CHECK(fits("", name));
    CHECK(fits(name, "CPU:0"));
    CHECK(fits(full, name));
  }
  for (const char* name : {"/device:CPU:1", "/gpu:0", "/device:XLA_CPU:0", "/device:CPU:*", "CPU", "", "host:1/CPU:0",
                           "/job:ps/cpu:0", "/task:0/cpu:0", "/replica:1/cpu:0", "CPU:4294967296"}) {
    INFO(name);
    CHECK_FALSE(fits(full, name));
  }
  CHECK(fits("left", "left"));
  CHECK_FALSE(fits("left", "right"));
}

TEST_CASE_METHOD(DefaultsRig, "A list of inputs owns its temporaries and borrows the rest") {
  FakeTensor named = Filled(1, 1);
  std::vector<Input<FakeTensor>> inputs = {named, Filled(2, 10)};
  inputs.push_back(Filled(3, 100));  // NOLINT(modernize-use-emplace): both ways are under test.
  inputs.emplace_back(static_cast<const FakeTensor&&>(Filled(4, 1000)));
  named.values[0] = 2;
  int sum = 0;
  CHECK(Ran(Launcher(cache, Config({.name = "f", .inputs = 4})).Launch(inputs, &sum)));
  CHECK(sum == 4322);
}

TEST_CASE_METHOD(DefaultsRig, "A temporary in a launch's own braces is neither copied nor moved") {
  const Launcher launcher(cache, Config());
  REQUIRE(Ran(launcher.Launch({FakeTensor()})));
  CHECK(AllocationsDuring([&] { launcher.Launch({FakeTensor()}).IgnoreError(); }) == 0);
  CHECK(cache.stats().hits == 1);
}

TEST_CASE_METHOD(DefaultsRig, "An input that does not exist is null") {
  CHECK(Ran(Launcher(cache, Config()).Launch({Filled(1)}, [](const Signature&, FakeCall& call) {
    CHECK(call.input(-1) == nullptr);
    CHECK(call.input(1) == nullptr);
    return absl::OkStatus();
  })));
}

struct SharedTensor {
  std::shared_ptr<int> buffer;
};

}  // namespace
}  // namespace xjit::testing

template <>
struct xjit::TensorTraits<xjit::testing::SharedTensor> {
  static DType Type(const testing::SharedTensor&) { return DType::kInt32; }
  static std::array<int, 0> Dims(const testing::SharedTensor&) { return {}; }
};

namespace xjit::testing {
namespace {

TEST_CASE("Enqueued work also keeps an update that a later one replaced") {
  struct Holder : ConstBackend {
    using Tensor = SharedTensor;
  } backend;
  CompileCache cache(backend);
  Variable<SharedTensor> variable("CPU:0");
  std::weak_ptr<int> replaced;
  std::shared_ptr<const void> in_stream;
  const Launcher launcher(cache, Config({.name = "f", .inputs = 1, .resources = {0}}));
  CHECK_OK(launcher.RunUncompiled({&variable}, [&](Call<SharedTensor>& call) {
    const SharedTensor first{std::make_shared<int>()};
    replaced = first.buffer;
    call.Update(0, first);
    call.Update(0, {});
    in_stream = call.KeepAlive();
    return absl::OkStatus();
  }));
  CHECK_FALSE(replaced.expired());
  in_stream.reset();
  CHECK(replaced.expired());
}

}  // namespace
}  // namespace xjit::testing
