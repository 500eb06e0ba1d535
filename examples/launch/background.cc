// Compiles on other threads, interprets each call whose executable is not ready, and logs why calls miss.
#include <xjit/launch.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iostream>
#include <mutex>
#include <numeric>
#include <thread>
#include <utility>
#include <vector>

namespace {

struct Samples {
  std::vector<float> values;
};

}  // namespace

template <>
struct xjit::TensorTraits<Samples> {
  static DType Type(const Samples&) { return DType::kFloat32; }
  static std::array<std::size_t, 1> Dims(const Samples& samples) { return {samples.values.size()}; }
};

namespace {

struct Summer {
  using Tensor = Samples;
  using Executable = std::int64_t;  // The length.

  static absl::StatusOr<Executable> Compile(const xjit::Signature& signature) { return signature.inputs()[0].dims[0]; }
  static std::size_t SizeInBytes(Executable) { return sizeof(Executable); }
  static absl::Status Run(Executable length, xjit::Call<Samples>& call, float& sum) {
    const float* first = call.input(0)->values.data();
    sum = std::accumulate(first, first + length, 0.0F);
    return absl::OkStatus();
  }
};

absl::Status Interpret(const xjit::Call<Samples>& call, float& sum) {
  sum = std::accumulate(call.input(0)->values.begin(), call.input(0)->values.end(), 0.0F);
  return absl::OkStatus();
}

struct ThreadPerTask {
  void Schedule(std::function<void()> task) {
    const std::lock_guard lock(mutex);
    threads.emplace_back(std::move(task));
  }

  std::mutex mutex;
  std::vector<std::jthread> threads;
};

absl::Status Sum(const xjit::Launcher<Summer>& launcher, const Samples& x, float& sum) {
  const absl::StatusOr<xjit::LaunchResult> result = launcher.Launch({x}, sum);
  if (!result.ok() || result->ran()) return result.status();
  std::cout << "interpreting, because " << NameOf(*result->declined) << '\n';
  return launcher.RunUncompiled({x}, [&](xjit::Call<Samples>& call) { return Interpret(call, sum); });
}

}  // namespace

int main() {
  const auto config = xjit::LaunchConfig::Create({.type = "NPU"}, {.name = "sum", .inputs = 1},
                                                 {.device_kinds = {{.type = "NPU", .compile_for = "acme-v2"}}});
  if (!config.ok()) return 1;

  Summer backend;
  ThreadPerTask scheduler;
  const auto log = [](const xjit::Miss& miss) { std::cout << NameOf(miss.reason) << ": " << miss.explanation << '\n'; };
  xjit::CompileCache cache(backend, {.on_miss = log}, scheduler);
  const xjit::Launcher launcher(cache, *config, xjit::CompileMode::kBackground);

  for (const std::size_t length : {128U, 128U, 131U, 131U}) {
    float sum = 0;
    if (!Sum(launcher, {std::vector<float>(length, 1)}, sum).ok() || sum != static_cast<float>(length)) return 1;
    cache.WaitForCompiles();
  }
  std::cout << cache.stats().ToString() << '\n';
  return cache.stats().hits == 2 ? 0 : 1;
}
