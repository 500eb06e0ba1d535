// What a disk store costs, with a back end that does no work of its own. The files are in the page cache.
#include <benchmark/benchmark.h>
#include <fcntl.h>
#include <unistd.h>
#include <xjit/disk_store.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <random>
#include <string>
#include <utility>
#include <vector>

namespace {

struct TemporaryFolder {
  TemporaryFolder() {
    if (!mkdtemp(path.data())) std::abort();
  }
  ~TemporaryFolder() { std::filesystem::remove_all(path); }

  std::string path = std::filesystem::temp_directory_path() / "xjit-bench-XXXXXX";
};

/// Its executables serialize to 1 MiB.
struct LargeBackend {
  using Executable = std::size_t;
  static constexpr std::size_t kBytes = 1 << 20;

  static absl::StatusOr<Executable> Compile(const xjit::Signature&) { return kBytes; }
  static std::size_t SizeInBytes(Executable size) { return size; }
  static std::string Target() { return "none"; }
  static absl::StatusOr<std::string> Serialize(Executable size) { return std::string(size, 'x'); }
  static absl::StatusOr<Executable> Deserialize(const xjit::Signature&, absl::string_view bytes) {
    return bytes.size();
  }
};

struct OneLargeEntry {
  OneLargeEntry() { cache.WarmUp(signature).IgnoreError(); }

  TemporaryFolder folder;
  xjit::DiskStore store = xjit::DiskStore::Open(folder.path).value();
  LargeBackend backend;
  xjit::CompileCache<LargeBackend> cache{backend, {.store = &store}};
  xjit::Signature signature =
      xjit::Signature::Create(xjit::LaunchConfig::Create({}, {.name = "f", .fingerprint = "1"}).value(), {}).value();
};

/// One `read` into a buffer that already exists. It starts on a page, since some offsets slow the kernel's copy.
void StorePlainRead(benchmark::State& state) {
  OneLargeEntry entry;
  const std::string file = entry.folder.path + "/" + entry.store.List().value().at(0) + ".xjit";
  alignas(4096) static char buffer[2 * LargeBackend::kBytes];
  const auto size = static_cast<ssize_t>(std::filesystem::file_size(file));
  for ([[maybe_unused]] auto _ : state) {
    const int descriptor = open(file.c_str(), O_RDONLY);
    if (read(descriptor, buffer, size) != size) state.SkipWithError("a read failed");
    close(descriptor);
  }
}
BENCHMARK(StorePlainRead);

/// A whole miss: the key, the folder's check, the read, the checksum, and caching the result.
void StoreLoad(benchmark::State& state) {
  OneLargeEntry entry;
  for ([[maybe_unused]] auto _ : state) {
    entry.cache.Drop("f");
    benchmark::DoNotOptimize(entry.cache.Get(entry.signature));
  }
  if (std::cmp_not_equal(entry.cache.stats().loads, state.iterations())) state.SkipWithError("a call did not load");
}
BENCHMARK(StoreLoad);

/// Holds `count` small entries and has no room for another, so that each write evicts one.
struct FullStore {
  static FullStore& With(std::int64_t count) {
    static std::map<std::int64_t, FullStore> stores;
    return stores.try_emplace(count, count).first->second;
  }

  explicit FullStore(std::int64_t count)
      : store(xjit::DiskStore::Open(folder.path, {.budget_bytes = count * (entry.size() + 16) + 24}).value()) {
    while (next < count) std::ofstream(folder.path + "/" + NextName() + ".xjit") << entry;
    for (const auto& file : std::filesystem::directory_iterator(folder.path))
      permissions(file, std::filesystem::perms(0600));
    store.Write(NextName(), entry).IgnoreError();  // Builds the index.
  }

  std::string NextName() { return absl::StrCat(absl::Hex(++next * 0x9e3779b97f4a7c15, absl::kZeroPad16)); }

  const std::string entry = std::string(4000, 'x');
  std::int64_t next = 0;
  TemporaryFolder folder;
  xjit::DiskStore store;
};

/// Reads in turn at most `distinct` entries, taken at random from the whole store.
void StoreReadAmong(benchmark::State& state, std::size_t distinct) {
  FullStore& full = FullStore::With(state.range(0));
  std::vector<std::string> names = full.store.List().value();
  std::ranges::shuffle(names, std::minstd_rand(1));
  names.resize(std::min(names.size(), distinct));
  for (std::size_t next = 0; [[maybe_unused]] auto _ : state) {
    if (!full.store.Read(names[next++ % names.size()]).ok()) state.SkipWithError("a read failed");
  }
}
BENCHMARK_CAPTURE(StoreReadAmong, hundred, 100)->Arg(100)->Arg(100'000)->Iterations(20'000);
BENCHMARK_CAPTURE(StoreReadAmong, all, SIZE_MAX)->Arg(100'000)->Iterations(20'000);

struct TimedWrites {
  void Run(benchmark::State& state, int writes) {
    for (; writes > 0; --writes, ++count) {
      const auto start = std::chrono::steady_clock::now();
      if (!full.store.Write(full.NextName(), full.entry).ok()) state.SkipWithError("a write failed");
      const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
      total_seconds += seconds;
      slowest_seconds = std::max(slowest_seconds, seconds);
    }
  }

  FullStore& full;
  double count = 0, total_seconds = 0, slowest_seconds = 0;
};

/// Writes to the two stores in turn. It replaces every entry of the larger, so that the time includes its scan.
void StoreWrite(benchmark::State& state) {
  TimedWrites few{FullStore::With(100)}, many{FullStore::With(100'000)};
  for ([[maybe_unused]] auto _ : state) {
    few.Run(state, 200);
    many.Run(state, 1000);
  }
  if (many.full.store.List().value().size() != 100'000) state.SkipWithError("the store is not full");
  state.counters["among_100_ns"] = 1e9 * few.total_seconds / few.count;
  state.counters["among_100000_ns"] = 1e9 * many.total_seconds / many.count;
  state.counters["slowest_seconds"] = many.slowest_seconds;
}
BENCHMARK(StoreWrite)->Iterations(100)->Unit(benchmark::kMillisecond);

}  // namespace
