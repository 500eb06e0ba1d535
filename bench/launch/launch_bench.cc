// What the launcher and the cache cost, on a back end whose executables do nothing.
#include <benchmark/benchmark.h>
#include <malloc.h>
#include <xjit/launch.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <random>
#include <string>
#include <thread>
#include <vector>

namespace {

struct Tensor {
  xjit::DType dtype;
  std::vector<std::int64_t> dims;
};

}  // namespace

template <>
struct xjit::TensorTraits<Tensor> {
  static DType Type(const Tensor& tensor) { return tensor.dtype; }
  static const std::vector<std::int64_t>& Dims(const Tensor& tensor) { return tensor.dims; }
};

namespace {

struct EmptyBackend {
  using Tensor = ::Tensor;
  using Executable = std::vector<char>;

  absl::StatusOr<Executable> Compile(const xjit::Signature&) const { return Executable(executable_bytes); }
  static std::size_t SizeInBytes(const Executable& executable) { return executable.size(); }
  static absl::Status Run(const Executable& executable, xjit::Call<Tensor>& call,
                          std::shared_ptr<const void>* held = nullptr) {
    benchmark::DoNotOptimize(&executable);
    if (held) *held = call.KeepAlive();
    return absl::OkStatus();
  }

  std::size_t executable_bytes = 0;
};

Tensor Matrix(std::int64_t rows) { return {xjit::DType::kFloat32, {rows, 4}}; }

xjit::LaunchConfig Config(xjit::FunctionLayout layout) {
  return xjit::LaunchConfig::Create({}, std::move(layout)).value();
}

/// A function of four matrices, compiled for a first one of 1 to `entries` rows.
struct WarmFunction {
  explicit WarmFunction(std::int64_t entries, const xjit::FunctionLayout& layout = {.name = "f", .inputs = 4})
      : launcher(cache, Config(layout)) {
    for (std::int64_t rows = 1; rows <= entries; ++rows) {
      const xjit::InputSpec other{.dims = {4, 4}};
      cache.WarmUp(xjit::Signature::Create(launcher.config(), {{.dims = {rows, 4}}, other, other, other}).value())
          .IgnoreError();
    }
    cache.Freeze();  // So that a miss shows, as a decline.
  }

  EmptyBackend backend;
  xjit::CompileCache<EmptyBackend> cache{backend};
  xjit::Launcher<EmptyBackend> launcher;
};

/// Times `launch`, which must run, or else be declined, every time.
template <class Launch>
void TimeLaunches(benchmark::State& state, Launch launch, bool should_run = true) {
  for ([[maybe_unused]] auto _ : state) {
    const absl::StatusOr<xjit::LaunchResult> result = launch();
    if (!result.ok() || result->ran() != should_run) {
      state.SkipWithError("a launch had the wrong result");
      break;
    }
  }
  state.SetItemsProcessed(state.iterations());
}

void TimeRows(benchmark::State& state, const WarmFunction& function, std::int64_t rows, bool should_run = true) {
  const Tensor a = Matrix(rows), b = Matrix(4), c = Matrix(4), d = Matrix(4);
  TimeLaunches(state, [&] { return function.launcher.Launch({a, b, c, d}); }, should_run);
}

/// The threads share one launcher and one key.
void Hit(benchmark::State& state) {
  static const WarmFunction function(1);
  TimeRows(state, function, 1);
}
BENCHMARK(Hit)->Threads(1)->Threads(2)->UseRealTime();

void OneKeyAmong(benchmark::State& state) { TimeRows(state, WarmFunction(state.range(0)), state.range(0) / 2); }
BENCHMARK(OneKeyAmong)->Arg(10)->Arg(100'000)->Iterations(1'000'000)->UseRealTime();

void RandomKeyAmong(benchmark::State& state) {
  const WarmFunction function(state.range(0));
  Tensor a = Matrix(1);
  const Tensor other = Matrix(4);
  std::minstd_rand random(1);
  TimeLaunches(state, [&] {
    a.dims[0] = 1 + static_cast<std::int64_t>(random()) % state.range(0);
    return function.launcher.Launch({a, other, other, other});
  });
}
BENCHMARK(RandomKeyAmong)->Arg(10)->Arg(100'000)->Iterations(1'000'000)->UseRealTime();

/// The threads also share two read-only variables, and so those variables' locks.
void SharedVariables(benchmark::State& state) {
  static const WarmFunction function(1, {.name = "f", .inputs = 4, .resources = {2, 3}, .read_only = {2, 3}});
  static xjit::Variable<Tensor> weights("CPU:0", Matrix(4));
  static xjit::Variable<Tensor> bias("CPU:0", Matrix(4));
  const Tensor a = Matrix(1), b = Matrix(4);
  TimeLaunches(state, [&] { return function.launcher.Launch({a, b, &weights, &bias}); });
}
BENCHMARK(SharedVariables)->Threads(1)->Threads(2)->UseRealTime();

void Declined(benchmark::State& state) { TimeRows(state, WarmFunction(1), 2, /*should_run=*/false); }
BENCHMARK(Declined)->UseRealTime();

double HeapBytes() {
#if __GLIBC_PREREQ(2, 33)
  const auto info = mallinfo2();
#else
  const auto info = mallinfo();
#endif
  return static_cast<double>(info.uordblks) + static_cast<double>(info.hblkhd);
}

/// What the cache charges for entries whose executables are empty, against what it takes from the heap.
void Bookkeeping(benchmark::State& state) {
  constexpr std::int64_t kEntries = 10'000;
  for ([[maybe_unused]] auto _ : state) {
    EmptyBackend backend;
    xjit::CompileCache cache(backend);
    const double before = HeapBytes();
    for (std::int64_t i = 0; i < kEntries; ++i) {
      const std::string name = "f" + std::to_string(i % state.range(0));
      const xjit::Launcher launcher(cache, Config({.name = name, .inputs = 1, .fingerprint = "1"}));
      if (!launcher.Launch({Matrix(i)}).ok()) state.SkipWithError("a launch failed");
    }
    state.counters["heap_per_entry"] = (HeapBytes() - before) / kEntries;
    state.counters["charged_per_entry"] = static_cast<double>(cache.stats().bytes) / kEntries;
  }
}
BENCHMARK(Bookkeeping)->ArgName("functions")->Arg(1)->Arg(10'000)->Iterations(1)->Unit(benchmark::kMillisecond);

/// Functions of 1 MiB go through a budget for 10, while the first one's launch is held open.
void FunctionsThroughBudget(benchmark::State& state) {
  constexpr std::size_t kExecutable = 1 << 20;
  constexpr std::size_t kBudget = 10 * kExecutable + (320 << 10);
  const Tensor x = Matrix(1);
  for ([[maybe_unused]] auto _ : state) {
    EmptyBackend backend{kExecutable};
    xjit::CompileCache cache(backend, {.budget_bytes = kBudget});
    const double before = HeapBytes();
    double peak = 0;
    std::shared_ptr<const void> held;
    for (std::int64_t i = 0; i < state.range(0); ++i) {
      const xjit::Launcher launcher(cache, Config({.name = "f" + std::to_string(i), .inputs = 1}));
      if (!launcher.Launch({x}, i == 0 ? &held : nullptr).ok()) state.SkipWithError("a launch failed");
      peak = std::max(peak, HeapBytes() - before);
    }
    const double while_held = HeapBytes();
    held.reset();
    state.counters["held_bytes"] = while_held - HeapBytes();
    state.counters["peak_heap_bytes"] = peak;
    state.counters["budget_bytes"] = kBudget;
    state.counters["entries"] = static_cast<double>(cache.stats().entries);
  }
}
BENCHMARK(FunctionsThroughBudget)->Arg(1'000)->Arg(10'000)->Iterations(1)->Unit(benchmark::kMillisecond);

}  // namespace

int main(int argc, char** argv) {
  // Until a process has had a second thread, the standard library skips atomics, which would flatter `threads:1`.
  std::thread([] {}).join();
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
}
