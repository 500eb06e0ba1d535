// A back end that behaves like a real one where it matters: an executable trusts the shapes it was compiled for.
#pragma once

#include <xjit/launch.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace xjit::testing {

struct FakeTensor {
  std::vector<std::int64_t> dims = {};
  std::vector<std::int32_t> values = {};
  DType dtype = DType::kInt32;
};

inline FakeTensor Filled(int count, int value = 1) { return {{count}, std::vector<std::int32_t>(count, value)}; }
inline FakeTensor Scalar(int value) { return {{}, {value}}; }

}  // namespace xjit::testing

template <>
struct xjit::TensorTraits<xjit::testing::FakeTensor> {
  static DType Type(const testing::FakeTensor& tensor) { return tensor.dtype; }
  static const auto& Dims(const testing::FakeTensor& tensor) { return tensor.dims; }
  static const auto& HostValue(const testing::FakeTensor& tensor) { return tensor.values; }
};

namespace xjit::testing {

using FakeCall = Call<FakeTensor>;
using FakeVariable = Variable<FakeTensor>;

struct FakeBackend {
  using Tensor = FakeTensor;

  struct Executable {
    Signature signature;
    std::unique_ptr<std::atomic<int>, void (*)(std::atomic<int>*)> life;
  };

  absl::StatusOr<Executable> Compile(const Signature& signature) {
    ++compiles;
    if (absl::Status status = on_compile ? on_compile(signature) : absl::OkStatus(); !status.ok()) return status;
    ++alive;
    return Executable{signature, {&alive, [](std::atomic<int>* count) { --*count; }}};
  }

  std::size_t SizeInBytes(const Executable&) const { return executable_bytes; }

  /// Sums as many elements of each input as it was compiled for.
  static absl::Status Run(const Executable& executable, FakeCall& call, int* sum = nullptr) {
    if (!sum) return absl::OkStatus();
    *sum = 0;
    for (int index = 0; const InputSpec& input : executable.signature.inputs()) {
      const std::int64_t count = input.initialized ? *detail::ElementCount(input.dims) : 0;
      for (std::int64_t i = 0; i < count; ++i) *sum += call.input(index)->values.at(i);
      ++index;
    }
    return absl::OkStatus();
  }

  using Body = std::function<absl::Status(const Signature&, FakeCall&)>;
  static absl::Status Run(const Executable& executable, FakeCall& call, const Body& body) {
    return body(executable.signature, call);
  }

  std::function<absl::Status(const Signature&)> on_compile = {};
  std::size_t executable_bytes = kExecutableBytes;
  std::atomic<int> compiles = 0;
  std::atomic<int> alive = 0;

  static constexpr std::size_t kExecutableBytes = 1 << 20;
};

using FakeCache = CompileCache<FakeBackend>;

/// Room for `count` executables and their bookkeeping, but not for one more. Requires: at most 10.
constexpr std::size_t BudgetFor(std::size_t count) { return (2 * count + 1) * FakeBackend::kExecutableBytes / 2; }

/// Runs tasks only when told to.
struct ManualScheduler {
  void Schedule(std::function<void()> task) { tasks.push_back(std::move(task)); }
  void RunAll() {
    for (const auto& task : std::exchange(tasks, {})) task();
  }

  std::vector<std::function<void()>> tasks;
};

inline LaunchConfig NewConfig(FunctionLayout layout = {.name = "f", .inputs = 1},
                              const DeviceDescription& device = {}) {
  return LaunchConfig::Create(device, std::move(layout)).value();
}

/// A copy of the first config that was asked for with these facts.
inline LaunchConfig Config(FunctionLayout layout = {.name = "f", .inputs = 1}, const DeviceDescription& device = {}) {
  static std::mutex mutex;
  static std::map<std::string, LaunchConfig> known;
  const LaunchConfig config = NewConfig(std::move(layout), device);
  const std::lock_guard lock(mutex);
  return known.try_emplace(config.device_name() + config.ToString(), config).first->second;
}

/// The signature of one vector.
inline Signature Length(std::int64_t length, const LaunchConfig& config = Config()) {
  return Signature::Create(config, {{.dtype = DType::kInt32, .dims = {length}}}).value();
}

/// Both throw on an error, which fails the test.
inline std::optional<Decline> Declined(const absl::StatusOr<LaunchResult>& result) { return result.value().declined; }
template <class Executable>
std::optional<Decline> Declined(const absl::StatusOr<CacheResult<Executable>>& result) {
  return result.value().declined;
}
bool Ran(const auto& result) { return !Declined(result); }

template <class T>
std::string Message(const absl::StatusOr<T>& result) {
  return std::string(result.status().message());
}
template <class T>
std::optional<LaunchError> Cause(const absl::StatusOr<T>& result) {
  return CauseOf<LaunchError>(result.status());
}

}  // namespace xjit::testing
