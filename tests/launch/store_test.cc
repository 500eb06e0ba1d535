// The cache's use of a store, and the format of what it stores.
#include <absl/strings/match.h>
#include <xjit/disk_store.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "launch/storing_backend.h"
#include "support/catch.h"

namespace xjit::testing {
namespace {

static_assert(SerializingBackend<StoringBackend> && !SerializingBackend<FakeBackend>);

TEST_CASE("The stable hash gives xxHash's test vectors") {
  std::string bytes;
  for (std::uint64_t state = 2654435761; bytes.size() < 2367; state *= 11400714785074694797U) {
    bytes += static_cast<char>(state >> 56);
  }
  const std::map<std::size_t, std::uint64_t> vectors = {
      {0, 0x2d06800538d394c2},   {1, 0xc44bdff4074eecdb},   {6, 0x27b56a84cd2d7325},    {12, 0xa713daf0dfbb77e7},
      {24, 0xa3fe70bf9d3510eb},  {48, 0x397da259ecba1f11},  {80, 0xbcdefbbb2c47c90a},   {195, 0xcd94217ee362ec3a},
      {403, 0xcdeb804d65c6dea4}, {512, 0x617e49599013cb6b}, {2048, 0xdd59e2c3a5f038e0}, {2240, 0x6e73a90539cf2948},
      {2367, 0xcb37aeb9e5d361ed}};
  for (const auto& [size, hash] : vectors) {
    CHECK(detail::Xxh3(bytes.substr(0, size)) == hash);
    if (size > 240) CHECK(detail::xxh3::Large(bytes.data(), size, detail::xxh3::Accumulate) == hash);
  }
}

TEST_CASE_METHOD(StoreRig, "An entry of format version 1 loads, and is what this release writes") {
  const FunctionLayout layout{.name = "step",
                              .inputs = 4,
                              .constants = {0},
                              .resources = {2, 3},
                              .read_only = {3},
                              .fingerprint = "v1",
                              .attributes = {{"T", "f32"}}};
  const auto config = LaunchConfig::Create({.type = "GPU", .ordinal = 1, .platform = "CUDA", .model = "sm_90"}, layout,
                                           {.compiler_flags = {{"O", "3"}}});
  const Signature signature =
      Signature::Create(config.value(), {{.dtype = DType::kUint8, .dims = {1}, .bytes = {std::byte{7}}},
                                         {.dtype = DType::kFirstCustom, .dims = {2, 3}},
                                         {.initialized = false},
                                         {.initialized = false, .same_as = 2}})
          .value();
  const fs::path kept = fs::directory_iterator(XJIT_FORMAT_1_FOLDER)->path();
  SetFile(folder / kept.filename(), BytesOfFile(kept));
  CHECK(StoringCache(backend, {.store = &store}).ListStored().value() == std::vector{signature});
  CHECK(Restart(signature) == "loaded");
  fs::remove(folder / kept.filename());
  CHECK(Restart(signature) == "compiled");
  CHECK(BytesOfFile(folder / kept.filename()) == BytesOfFile(kept));
}

TEST_CASE_METHOD(StoreRig, "A warm store runs at once in every mode, frozen or not, and counts against no limit") {
  for (int length = 1; length <= 3; ++length) REQUIRE(Restart(Stored(length)) == "compiled");
  CHECK(explanation == "nothing is cached for this function; it is not in the store");
  const CompileMode mode = GENERATE(CompileMode::kStrict, CompileMode::kLazy, CompileMode::kBackground);
  const bool frozen = GENERATE(false, true);
  ManualScheduler scheduler;
  int loaded = 0;
  StoringCache cache(
      backend, {.recompile_limit = 1, .on_miss = [&](const Miss& miss) { loaded += miss.loaded; }, .store = &store},
      scheduler);
  if (frozen) cache.Freeze();
  const Launcher launcher(cache, Stored(1).config(), mode);
  for (const int length : {1, 2, 1, 2}) CHECK(Ran(launcher.Launch({Filled(length)})));
  CHECK_OK(cache.WarmUp(Stored(3)));
  CHECK(loaded == 2);
  CHECK(cache.stats().hits == 2);
  CHECK(cache.stats().loads == 3);
  CHECK(cache.stats().compiles == 0);
  CHECK(Declined(cache.Get(Stored(4))) == (frozen ? std::optional(Decline::kFrozen) : std::nullopt));
}

TEST_CASE_METHOD(StoreRig, "A background compile that another process has done meanwhile is a load") {
  ManualScheduler scheduler;
  StoringCache cache(backend, {.recompile_limit = 1, .store = &store}, scheduler);
  CHECK(Declined(cache.Get(Stored(1), CompileMode::kBackground)) == Decline::kCompiling);
  CHECK(Restart() == "compiled");
  scheduler.RunAll();
  CHECK(cache.stats().loads == 1);
  CHECK(GetsRightCode(cache, Stored(2)));
  CHECK(backend.compiles == 2);
}

TEST_CASE_METHOD(StoreRig, "What cannot be stored is compiled each time, and the miss says why") {
  for (int run = 0; run < 2; ++run) CHECK(Restart(Length(1)) == "compiled");
  CHECK(explanation.ends_with("it is never stored, because the function has no fingerprint"));
  FakeBackend plain;
  CHECK(Ran(FakeCache(plain, {.on_miss = [&](const Miss& miss) { explanation = miss.explanation; }, .store = &store})
                .Get(Stored(1))));
  CHECK(explanation.ends_with("the back end lacks Target, Serialize or Deserialize"));
  CHECK(fs::is_empty(folder));
  backend.serializes = false;
  CHECK(Restart() == "compiled");
  CHECK(errors == std::vector{LaunchError::kNotSerialized});
}

TEST_CASE_METHOD(StoreRig, "Every fact of a key is stored, and a new process can list the keys and warm up from them") {
  const DeviceMetadata metadata{.compile_for = "J", .platform = "Host", .multiple_streams = true, .layout = "tiled"};
  const FunctionLayout layout{.name = "f", .inputs = 1, .constants = {0}, .fingerprint = "1"};
  std::vector<LaunchConfig> configs;
  for (const DeviceDescription& device : std::vector<DeviceDescription>{{},
                                                                        {.ordinal = 1},
                                                                        {.name = "/job:a/cpu:0"},
                                                                        {.name = "mine"},
                                                                        {.model = "zen5"},
                                                                        {.type = "TPU"},
                                                                        {.type = "GPU", .platform = "ROCM"},
                                                                        {.type = "X", .xla_metadata = metadata},
                                                                        {.type = "X", .pjrt_metadata = metadata}}) {
    configs.push_back(NewConfig(layout, device));
  }
  for (const ConfigOptions& options : std::vector<ConfigOptions>{{.use_pjrt = true},
                                                                 {.split_form = true},
                                                                 {.compiler_flags = {{"a", ""}}},
                                                                 {.device_kinds = {{"CPU", "J"}}}}) {
    configs.push_back(LaunchConfig::Create({}, layout, options).value());
  }
  configs.push_back(NewConfig({.name = "f", .inputs = 1, .constants = {0}, .fingerprint = "2"}));
  configs.push_back(NewConfig({.name = "f",
                               .inputs = 1,
                               .constants = {0},
                               .resources = {0},
                               .fingerprint = "1",
                               .has_ref_variables = true,
                               .must_compile = true}));
  std::vector<Signature> signatures;
  for (const LaunchConfig& config : configs) {
    for (const std::byte last : {std::byte{0}, std::byte{1}}) {
      InputSpec constant{.dtype = DType::kUint8, .dims = {5000}, .bytes = std::vector<std::byte>(5000)};
      constant.bytes.back() = last;
      signatures.push_back(Signature::Create(config, {constant}).value());
      REQUIRE(Restart(signatures.back()) == "compiled");
    }
  }
  SetFile(folder / "0123456789abcdef.xjit", "junk");
  StoringCache cache(backend, {.store = &store});
  const std::vector<Signature> listed = cache.ListStored().value();
  CHECK(std::ranges::is_permutation(listed, signatures));
  CHECK(cache.stats().store_errors == 1);
  CHECK(cache.stats().last_store_error ==
        "stored entry \"0123456789abcdef\" cannot be listed: it is cut short, at 4 bytes");
  CHECK_OK(cache.WarmUpAndFreeze(listed));
  CHECK(cache.stats().loads == signatures.size());
  CHECK(Cause(StoringCache(backend).ListStored()) == LaunchError::kStoreFailed);
}

TEST_CASE_METHOD(StoreRig, "Each changed byte and each truncation costs one compile, and leaves a good entry") {
  REQUIRE(Restart() == "compiled");
  const fs::path file = FileOf(Stored(1));
  const std::string good = BytesOfFile(file);
  for (std::size_t at = 0; at < good.size(); ++at) {
    std::string changed = good;
    changed[at] ^= static_cast<char>(1 << at % 8);
    for (const std::string& damaged : {changed, good.substr(0, at)}) {
      SetFile(file, damaged);
      REQUIRE(Restart() == "compiled");
      REQUIRE(errors == std::vector{LaunchError::kBadEntry});
      REQUIRE(BytesOfFile(file) == good);
    }
  }
  CHECK(Restart() == "loaded");
}

TEST_CASE_METHOD(StoreRig, "A whole entry under another key's name is a miss, and is replaced") {
  REQUIRE(Restart(Stored(2)) == "compiled");
  fs::rename(FileOf(Stored(2)), FileOf(Stored(1)));
  CHECK(Restart() == "compiled");
  CHECK(explanation.ends_with("is damaged: it holds another key"));
  CHECK(Restart() == "loaded");
}

TEST_CASE_METHOD(StoreRig, "An entry that the back end refuses is counted, explained and replaced (jax#38445)") {
  REQUIRE(Restart() == "compiled");
  backend.deserializes = false;
  CHECK(Restart() == "compiled");
  CHECK(errors == std::vector{LaunchError::kEntryRefused});
  CHECK(explanation.ends_with("is refused by the back end: the back end threw: tuned for another machine"));
  CHECK(absl::StrContains(stats.ToString(), "1 saves, 1 store errors (the last: function \"f\""));
}

TEST_CASE_METHOD(StoreRig, "Code for other hardware is a plain miss, and both are kept (pytorch#121516)") {
  for (const char* want : {"compiled", "loaded"}) {
    for (const char* target : {"cc 1.0, avx512", "cc 1.0, avx2"}) {
      backend.target = target;
      CHECK(Restart() == want);
      CHECK(errors.empty());
    }
  }
  CHECK(StoringCache(backend, {.store = &store}).ListStored().value().size() == 1);
}

TEST_CASE_METHOD(StoreRig, "A store that loses a write, fails or throws fails no call (triton#11512, ccache#68)") {
  struct Faulty final : ExecutableStore {
    absl::StatusOr<std::string> Read(const std::string&) override {
      reads_after_write += written;
      return fault();
    }
    absl::Status Write(const std::string&, std::string_view) override {
      written = true;
      return fault();
    }
    absl::StatusOr<std::vector<std::string>> List() override { return fault(); }

    std::function<absl::Status()> fault;
    bool written = false;
    int reads_after_write = 0;
  } faulty;
  SECTION("It finds nothing") {
    faulty.fault = [] { return absl::NotFoundError("no such file"); };
  }
  SECTION("It is busy") {
    faulty.fault = [] { return absl::UnavailableError("device or resource busy"); };
  }
  SECTION("It throws") {
    faulty.fault = []() -> absl::Status { throw std::runtime_error("stale file handle"); };
  }
  CHECK(Restart(Stored(1), &faulty) == "compiled");
  CHECK(errors.back() == LaunchError::kStoreFailed);
  CHECK(stats.entries == 1);
  CHECK(faulty.reads_after_write == 0);
}

}  // namespace
}  // namespace xjit::testing
