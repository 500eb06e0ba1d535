#include <xjit/launch.h>

#include <array>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "launch/fake_backend.h"
#include "support/allocations.h"
#include "support/catch.h"

namespace {

/// Like a PjRt buffer: it cannot be copied, and fetching its value can fail.
struct DeviceBuffer {
  std::unique_ptr<std::string> bytes;
};

}  // namespace

template <>
struct xjit::TensorTraits<DeviceBuffer> {
  static DType Type(const DeviceBuffer&) { return DType::kString; }
  static std::array<int, 0> Dims(const DeviceBuffer&) { return {}; }
  static absl::StatusOr<std::string> HostValue(const DeviceBuffer& buffer) {
    if (!buffer.bytes) return absl::DataLossError("deleted");
    return *buffer.bytes;
  }
};

namespace xjit::testing {
namespace {

static_assert(Backend<FakeBackend, int*> && !Backend<FakeBackend, std::string> && !CompileBackend<int>);

struct LauncherRig {
  Launcher<FakeBackend> For(const FunctionLayout& layout) { return {cache, Config(layout)}; }

  FakeBackend backend;
  FakeCache cache{backend};
  FakeVariable a{"CPU:0", Filled(2, 1)};
  FakeVariable b{"CPU:0", Filled(3, 10)};
  FakeVariable unset{"CPU:0"};
  Launcher<FakeBackend> two = For({.name = "two", .inputs = 2, .resources = {0, 1}});
};

/// A body for `Run` that succeeds.
FakeBackend::Body Doing(const std::function<void(FakeCall&)>& action) {
  return [action](const Signature&, FakeCall& call) {
    action(call);
    return absl::OkStatus();
  };
}

TEST_CASE_METHOD(LauncherRig, "A launch passes constants, arguments and variables in their own order") {
  const auto launcher = For({.name = "f", .inputs = 3, .constants = {2}, .resources = {0}});
  int sum = 0;
  CHECK(Ran(launcher.Launch({&b, Filled(4), Scalar(100)}, &sum)));
  CHECK(sum == 134);
  const Signature signature = launcher.Describe({&b, Filled(4), Scalar(100)}).value();
  CHECK(signature.ToString() == R"(function "f"(resource int32[3], argument int32[4], constant int32[]))");
  CHECK(signature.inputs()[2].bytes.size() == 4);
  CHECK_OK(cache.WarmUp(signature));
  CHECK(backend.compiles == 1);
}

TEST_CASE_METHOD(LauncherRig, "A hit allocates nothing") {
  const FakeTensor x = Filled(4), axis = Scalar(1);
  const auto arguments = For({.name = "f", .inputs = 4});
  const auto mixed = For({.name = "g", .inputs = 4, .constants = {0}, .resources = {2, 3}, .read_only = {2}});
  int ran = 0;
  const auto launch = [&] {
    ran += Ran(arguments.Launch({x, x, x, x}));
    ran += Ran(mixed.Launch({axis, x, &a, &b}));
  };
  CHECK(AllocationsDuring(launch) > 0);
  CHECK(AllocationsDuring(launch) == 0);
  CHECK(ran == 4);
}

TEST_CASE_METHOD(LauncherRig, "Inputs that do not fit the layout are refused before any compile") {
  const auto launcher = For({.name = "f", .inputs = 2, .resources = {1}});
  const FakeTensor x = Filled(1);
  FakeVariable elsewhere("GPU:0", Filled(1));
  FakeVariable* const null = nullptr;
  const auto error = [&](LaunchError cause, Launcher<FakeBackend>::Inputs inputs) {
    const auto result = launcher.Launch(inputs);
    CHECK(Cause(result) == cause);
    return Message(result).substr(sizeof R"(function "f":)");
  };
  CHECK(error(LaunchError::kBadInput, {x}) == "got 1 inputs, want 2");
  CHECK(error(LaunchError::kBadInput, {x, x}) == "resource 1: got a tensor, want a variable");
  CHECK(error(LaunchError::kBadInput, {&a, &a}) == "argument 0: got a variable, want a tensor");
  CHECK(error(LaunchError::kBadInput, {FakeTensor{{-1}}, &a}).starts_with("argument 0: got shape [-1]"));
  CHECK(error(LaunchError::kBadInput, {FakeTensor{std::vector<std::int64_t>(70'000)}, &a}) ==
        "argument 0: got rank 70000, want at most 1024");
  CHECK(error(LaunchError::kEmptyHandle, {x, null}) == "resource 1: got a null variable");
  CHECK(error(LaunchError::kWrongDevice, {x, &elsewhere}) ==
        R"(resource 1: the variable is on "GPU:0", but the launch is on "CPU:0")");
  CHECK(backend.compiles == 0);
}

TEST_CASE_METHOD(LauncherRig, "A function may assign an uninitialized variable") {
  CHECK(unset.Read() == nullptr);
  CHECK(Ran(two.Launch({&a, &unset}, [](const Signature& signature, FakeCall& call) {
    CHECK_FALSE(signature.inputs()[1].initialized);
    CHECK(call.input(1) == nullptr);
    call.Update(1, Scalar(7));
    return absl::OkStatus();
  })));
  CHECK(unset.Read()->values == std::vector{7});
}

TEST_CASE_METHOD(LauncherRig, "A constant resource must have a value, which is part of the key") {
  const auto launcher = For({.name = "f", .inputs = 1, .constants = {0}, .resources = {0}});
  CHECK(Cause(launcher.Launch({&unset})) == LaunchError::kUninitializedVariable);
  for (const int value : {1, 2, 1}) {
    REQUIRE_OK(unset.Assign(Scalar(value)));
    CHECK(Ran(launcher.Launch({&unset})));
  }
  CHECK(backend.compiles == 2);
}

TEST_CASE_METHOD(LauncherRig, "Updates are written back all together or not at all") {
  const auto before = a.Read();
  const auto launch = [&](const Launcher<FakeBackend>& launcher, const std::function<absl::Status(FakeCall&)>& then) {
    return launcher.Launch({&a, &b}, [&](const Signature&, FakeCall& call) {
      call.Update(0, Filled(5));
      CHECK(call.input(0) == before.get());
      return then(call);
    });
  };
  const auto update = [](int index, const FakeTensor& value) {
    return [=](FakeCall& call) {
      call.Update(index, value);
      return absl::OkStatus();
    };
  };
  const auto failed = launch(two, [](FakeCall&) { return absl::InternalError("lost"); });
  CHECK(failed.status() == absl::InternalError(R"(function "two": lost)"));
  CHECK_THROWS_AS(launch(two, [](FakeCall&) -> absl::Status { throw std::runtime_error("boom"); }), std::runtime_error);
  CHECK(Message(launch(two, update(1, {.dtype = DType::kBool}))) ==
        R"(function "two": resource 1: got an update of bool, but the variable is int32)");
  for (const int index : {-1, 2}) CHECK(Cause(launch(two, update(index, Filled(1)))) == LaunchError::kBadUpdate);
  const auto reads_b = For({.name = "f", .inputs = 2, .resources = {0, 1}, .read_only = {1}});
  CHECK(Cause(launch(reads_b, update(1, Filled(1)))) == LaunchError::kBadUpdate);
  CHECK(a.Read() == before);

  CHECK(Ran(launch(two, update(1, Filled(6)))));
  CHECK(a.Read()->values.size() == 5);
  CHECK(b.Read()->values.size() == 6);
  CHECK(before->values.size() == 2);
}

TEST_CASE_METHOD(LauncherRig, "An assignment may change a variable's shape but not its dtype") {
  CHECK(CauseOf<LaunchError>(a.Assign({.dtype = DType::kBool})) == LaunchError::kBadUpdate);
  CHECK(a.Read()->values.size() == 2);
  CHECK_OK(a.Assign(Filled(9)));
}

TEST_CASE_METHOD(LauncherRig, "One variable may be passed twice, and the compiler is told") {
  const auto launcher = For({.name = "f", .inputs = 4, .resources = {0, 1, 2, 3}, .read_only = {0, 1}});
  CHECK(Ran(launcher.Launch({&a, &b, &a, &a}, [](const Signature& signature, FakeCall& call) {
    CHECK(signature.inputs()[1].same_as == std::nullopt);
    CHECK(signature.inputs()[3].same_as == 0);
    CHECK(call.Donate(2) == nullptr);
    call.Update(2, Scalar(1));
    call.Update(3, Scalar(2));
    return absl::OkStatus();
  })));
  CHECK(a.Read()->values == std::vector{2});
}

TEST_CASE_METHOD(LauncherRig, "A value is donated only when nothing else can see it change") {
  const auto donates = [&](const Launcher<FakeBackend>& launcher, FakeVariable& variable) {
    FakeTensor* value = nullptr;
    CHECK(Ran(launcher.Launch({&variable, &b}, Doing([&](FakeCall& call) {
                                value = call.Donate(0);
                                if (value) ++value->values[0];
                              }))));
    return value != nullptr;
  };
  CHECK(donates(two, a));
  CHECK(a.Read()->values == std::vector{2, 1});
  CHECK_FALSE(donates(two, unset));
  CHECK_FALSE(donates(For({.name = "f", .inputs = 2, .resources = {0, 1}, .read_only = {0}}), a));
  CHECK_FALSE(donates(For({.name = "f", .inputs = 2, .resources = {0, 1}, .has_ref_variables = true}), a));
  const auto snapshot = a.Read();
  CHECK_FALSE(donates(two, a));
}

TEST_CASE_METHOD(LauncherRig, "A failed launch leaves a donated variable uninitialized, not half written") {
  const auto result = two.Launch({&a, &b}, Doing([](FakeCall& call) { call.Donate(0)->dtype = DType::kBool; }));
  CHECK(Cause(result) == LaunchError::kBadUpdate);
  CHECK(Message(result).find("its donated variables are now uninitialized") != std::string::npos);
  CHECK(a.Read() == nullptr);
  CHECK(b.Read() != nullptr);
}

TEST_CASE_METHOD(LauncherRig, "Enqueued work keeps its executable and its variables' old and new values") {
  std::shared_ptr<const void> in_stream;
  const std::weak_ptr<const FakeTensor> old_value = a.Read();
  CHECK(Ran(two.Launch({&a, &b}, Doing([&](FakeCall& call) {
                         in_stream = call.KeepAlive();
                         call.Update(0, Filled(1));
                       }))));
  const std::weak_ptr<const FakeTensor> new_value = a.Read();
  REQUIRE_OK(a.Assign(Filled(1)));
  cache.Drop("two");
  CHECK((backend.alive == 1 && !old_value.expired() && !new_value.expired()));
  in_stream.reset();
  CHECK((backend.alive == 0 && old_value.expired() && new_value.expired()));
}

TEST_CASE_METHOD(LauncherRig, "A declined launch runs nothing") {
  cache.Freeze();
  int sum = -1;
  CHECK(Declined(two.Launch({&a, &b}, &sum)) == Decline::kFrozen);
  CHECK(sum == -1);
}

TEST_CASE_METHOD(LauncherRig, "A fallback has a launch's checks and updates, and leaves the cache alone") {
  const absl::Status outcome = GENERATE(absl::OkStatus(), absl::DataLossError("lost"));
  const auto copy = [&, move_only = std::unique_ptr<int>()](FakeCall& call) {
    call.Update(0, *call.input(1));
    return outcome;
  };
  CHECK(two.RunUncompiled({&a, &b}, copy).code() == outcome.code());
  CHECK(a.Read()->values == (outcome.ok() ? Filled(3, 10) : Filled(2, 1)).values);
  CHECK(CauseOf<LaunchError>(two.RunUncompiled({&a, Filled(1)}, copy)) == LaunchError::kBadInput);
  CHECK(cache.stats().misses + cache.stats().hits == 0);
}

TEST_CASE_METHOD(LauncherRig, "Variables that change during every compile are an error, unless a limit is set") {
  backend.on_compile = [&](const Signature& signature) { return a.Assign(Filled(signature.inputs()[0].dims[0] + 1)); };
  const auto result = two.Launch({&a, &b});
  CHECK(Cause(result) == LaunchError::kDeclined);
  CHECK(Message(result).ends_with("its variables keep changing shape"));
  CHECK(backend.compiles == 16);

  FakeCache limited(backend, {.recompile_limit = 100});
  CHECK(Declined(Launcher(limited, two.config()).Launch({&a, &b})) == Decline::kVariablesChanging);
}

TEST_CASE("Tensors may be move-only, and reading a constant may fail") {
  struct Echo {
    using Tensor = DeviceBuffer;
    using Executable = std::string;
    static Executable Compile(const Signature& signature) {
      const std::vector<std::byte>& bytes = signature.inputs()[0].bytes;
      return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
    }
    static std::size_t SizeInBytes(const Executable& text) { return text.size(); }
    static absl::Status Run(const Executable& text, Call<Tensor>& call) {
      call.Update(1, {std::make_unique<std::string>(text)});
      return absl::OkStatus();
    }
  };
  const Echo backend;
  CompileCache cache(backend);
  const Launcher echo(cache, Config({.name = "echo", .inputs = 2, .constants = {0}, .resources = {1}}));
  Variable<DeviceBuffer> out("CPU:0");
  for (const std::string& text : {std::string(), std::string("a"), std::string("a\0", 2)}) {
    CHECK(Ran(echo.Launch({DeviceBuffer{std::make_unique<std::string>(text)}, &out})));
    CHECK(*out.Read()->bytes == text);
  }
  CHECK(echo.Launch({DeviceBuffer{}, &out}).status() == absl::DataLossError(R"(function "echo": constant 0: deleted)"));
}

}  // namespace
}  // namespace xjit::testing
