// Trains a model that JAX exported, on the real XLA, through a cache too small for all of its batch sizes. Given a
// store, it times a start-up instead.
#include <absl/strings/match.h>
#include <absl/strings/str_format.h>
#include <xjit/disk_store.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "backend.h"

namespace example {
namespace {

constexpr std::size_t kBudget = 1 << 20;
constexpr std::size_t kEpochs = 4;

struct HostTensor {
  std::vector<std::int64_t> dims;
  std::vector<float> values;
};

/// What JAX computed: the first weights, each step's batch and loss, and the last weights.
std::vector<HostTensor> ReadRecord(const std::string& path) {
  std::vector<HostTensor> record;
  std::istringstream text(ReadFile(path));
  for (std::size_t rank = 0; text >> rank;) {
    HostTensor& tensor = record.emplace_back(HostTensor{std::vector<std::int64_t>(rank), {}});
    std::int64_t count = 1;
    for (std::int64_t& dim : tensor.dims) count *= text >> dim ? dim : 0;
    tensor.values.resize(count);
    for (float& value : tensor.values) text >> value;
  }
  if (record.size() < 2 + 2 * kEpochs) throw std::invalid_argument(path + " is cut short");
  return record;
}

bool Close(const std::vector<float>& a, const std::vector<float>& b) {  // The two XLAs are of different dates.
  return std::ranges::equal(a, b, [](float x, float y) { return std::abs(x - y) <= 1e-4F; });
}

void Run(const char* plugin, const std::string& folder) {
  const std::vector<HostTensor> record = ReadRecord(folder + "/record.txt");
  const pjrt::Client client(plugin);
  XlaBackend backend(client, folder);
  xjit::CompileCache cache(backend, {.budget_bytes = kBudget});
  const auto launcher = [&](const char* name) {
    const xjit::FunctionLayout layout{.name = name, .inputs = 2, .resources = {0}};
    return xjit::Launcher(cache, Check(xjit::LaunchConfig::Create({.type = "CPU"}, layout, {.use_pjrt = true})));
  };
  const auto to_device = [&](const HostTensor& tensor) { return client.ToDevice(tensor.values, tensor.dims); };
  const xjit::Launcher step = launcher("step");
  xjit::Variable<pjrt::Buffer> weights(step.config().device_name(), to_device(record.front()));
  float loss = 0;

  const auto refuse = [&](const char* name, const HostTensor& batch, const char* words) {
    const absl::Status status = launcher(name).Launch({&weights, to_device(batch)}, loss).status();
    absl::PrintF("Refused %s\n", status.message());
    Expect(absl::StrContains(status.message(), words) && backend.modules_given_to_xla() == 0, "XLA never saw it");
  };
  refuse("step_for_cuda", record[1], "platforms=[\"cpu\"]");
  refuse("step_too_new", record[1], "get_version_from_compatibility_requirement");
  refuse("step", {{1, 16, 2}, record[1].values}, "wants float32[1,32]");

  const std::int64_t idle_code = GeneratedCodeBytes();
  const std::size_t steps = (record.size() - 2) / 2;
  std::vector<std::int64_t> heap;
  for (std::size_t i = 1; i <= steps; ++i) {
    Check(step.Launch({&weights, to_device(record[2 * i - 1])}, loss));
    Expect(Close({loss}, record[2 * i].values), "every loss is JAX's");
    if (i % (steps / kEpochs) != 0) continue;
    heap.push_back(HeapBytes());
    absl::PrintF("Step %3d: loss %.4f; %2d evictions; heap %.2f MiB, generated code %d KiB\n", i, loss,
                 cache.stats().evictions, heap.back() / kMiB, (GeneratedCodeBytes() - idle_code) >> 10);
  }
  Expect(Close(client.ToHost(*weights.Read()), record.back().values), "the last weights are JAX's");
  absl::PrintF("Every loss, and the last weights, equal JAX's.\nCache: %s.\n", cache.stats().ToString());

  Expect(cache.stats().evictions >= 4 * kEpochs && GeneratedCodeBytes() > idle_code, "executables came and went");
  Expect(heap.back() - heap.front() < std::int64_t{kBudget}, "the heap grew by less than the budget");
  cache.Drop("step");
  Expect(GeneratedCodeBytes() == idle_code, "no generated code outlives its entry");
  absl::PrintF("After dropping the function: heap %.2f MiB, and no generated code.\n", HeapBytes() / kMiB);
}

/// Gets every batch size ready, and then trains. A cold start compiles and saves; a warm one finds what to load.
void Start(const char* plugin, const std::string& folder, const char* store_folder, bool warm) {
  const std::vector<HostTensor> record = ReadRecord(folder + "/record.txt");
  const pjrt::Client client(plugin);
  XlaBackend backend(client, folder);
  const auto to_device = [&](const HostTensor& tensor) { return client.ToDevice(tensor.values, tensor.dims); };

  const auto start = std::chrono::steady_clock::now();
  xjit::DiskStore store = Check(xjit::DiskStore::Open(store_folder));
  xjit::CompileCache cache(backend, {.store = &store});
  const xjit::FunctionLayout layout{
      .name = "step", .inputs = 2, .resources = {0}, .fingerprint = ReadFile(folder + "/fingerprint.txt")};
  const xjit::Launcher step(cache, Check(xjit::LaunchConfig::Create({.type = "CPU"}, layout, {.use_pjrt = true})));
  std::vector<xjit::Signature> signatures = Check(cache.ListStored());
  for (std::size_t i = 1; !warm && i + 1 < record.size(); i += 2) {
    signatures.push_back(
        Check(xjit::Signature::Create(step.config(), {{.dims = record[0].dims}, {.dims = record[i].dims}})));
  }
  Check(cache.WarmUpAndFreeze(signatures));
  const std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;
  const xjit::CacheStats stats = cache.stats();
  absl::PrintF("%s start: ready in %.0f ms, after %d compiles and %d loads.\n", warm ? "Warm" : "Cold", elapsed.count(),
               stats.compiles, stats.loads);
  if (stats.store_errors != 0) throw std::runtime_error(stats.last_store_error);
  Expect(!warm || backend.modules_given_to_xla() == 0, "a warm start compiles nothing");

  xjit::Variable<pjrt::Buffer> weights(step.config().device_name(), to_device(record.front()));
  for (std::size_t i = 1; i + 1 < record.size(); i += 2) {
    float loss = 0;
    Expect(Check(step.Launch({&weights, to_device(record[i])}, loss)).ran(), "every batch size is ready");
    Expect(Close({loss}, record[i + 1].values), "every loss is JAX's");
  }
}

}  // namespace
}  // namespace example

int main(int argc, char** argv) {
  return example::Main([&] {
    if (argc == 3) return example::Run(argv[1], argv[2]);
    const std::string start = argc == 5 ? argv[4] : "";
    if (start != "cold" && start != "warm") {
      throw std::invalid_argument("usage: xla_example PLUGIN FOLDER_OF_EXPORTS [STORE cold|warm]");
    }
    example::Start(argv[1], argv[2], argv[3], start == "warm");
  });
}
