#include <xjit/launch/cache.h>

#include <algorithm>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "launch/fake_backend.h"
#include "support/catch.h"

namespace xjit::testing {
namespace {

constexpr CompileMode kLazy = CompileMode::kLazy;
constexpr CompileMode kBackground = CompileMode::kBackground;

/// A cache that records its misses.
struct Rig {
  explicit Rig(CacheOptions options = {}) : cache(backend, Recording(std::move(options)), scheduler) {}

  CacheOptions Recording(CacheOptions options) {
    options.on_miss = [this](const Miss& miss) {
      reason = miss.reason;
      explanation = miss.explanation;
      refusal = miss.refusal;
    };
    return options;
  }

  /// The explanation of the miss, or "hit".
  std::string Launch(const LaunchConfig& config, absl::Span<const Input<FakeTensor>> inputs) {
    explanation = "hit";
    CHECK(Ran(Launcher(cache, config).Launch(inputs)));
    return explanation;
  }

  MissReason reason = {};
  std::string explanation;
  std::optional<Decline> refusal;
  FakeBackend backend;
  ManualScheduler scheduler;
  FakeCache cache;
};

TEST_CASE("A miss says how the inputs differ from the nearest cached ones") {
  Rig rig;
  const LaunchConfig config = Config({.name = "f", .inputs = 3, .constants = {0}});
  const FakeTensor axis = Scalar(0), x = Filled(2), y{{8, 128}};
  CHECK(rig.Launch(config, {axis, x, y}) == "nothing is cached for this function");
  CHECK(rig.reason == MissReason::kFirstCall);
  CHECK(rig.Launch(config, {axis, Filled(2, 9), y}) == "hit");
  CHECK(rig.Launch(config, {axis, x, FakeTensor{{8, 131}}}) == "argument 2, dimension 1 was 128, now 131");
  CHECK(rig.reason == MissReason::kNewSignature);
  CHECK(rig.Launch(config, {Scalar(-1), x, y}) == "constant 0, value was 0, now -1");
  CHECK(rig.Launch(config, {axis, FakeTensor{{2, 1}}, y}) == "argument 1, shape was [2], now [2,1]");
  CHECK(rig.Launch(config, {Scalar(-1), FakeTensor{{2}, {}, DType::kFloat32}, y}) ==
        "argument 1, dtype was int32, now float32");
  CHECK(
      rig.Launch(config, {FakeTensor{{1}, {1}, DType::kUint32}, FakeTensor{{3}, {}, DType::kBool}, FakeTensor{{1, 1}}})
          .ends_with("; (2 more); argument 2, dimension 0 was 8, now 1; argument 2, dimension 1 was 128, now 1"));
  CHECK(rig.cache.stats().hits == 1);
  CHECK(rig.cache.stats().misses == 6);
  CHECK(rig.cache.stats().compiles == 6);
}

TEST_CASE("A miss names a variable that gained a value or is passed twice") {
  Rig rig;
  const LaunchConfig config = Config({.name = "f", .inputs = 2, .resources = {0, 1}});
  FakeVariable a("CPU:0", Filled(2)), b("CPU:0");
  rig.Launch(config, {&a, &b});
  REQUIRE_OK(b.Assign(Filled(2)));
  CHECK(rig.Launch(config, {&a, &b}) == "resource 1, value was uninitialized, now int32[2]");
  CHECK(rig.Launch(config, {&b, &a}) == "hit");
  CHECK(rig.Launch(config, {&a, &a}) == "resource 1, handle was a variable of its own, now the same as input 0");
}

TEST_CASE("Every byte of a constant is in the key, however long it is") {
  Rig rig;
  const LaunchConfig config = Config({.name = "f", .inputs = 2, .constants = {0}});
  const int length = GENERATE(1, 3, 1021, 100'000);
  FakeTensor constant = Filled(length);
  rig.Launch(config, {constant, Scalar(0)});
  CHECK(rig.Launch(config, {constant, Scalar(0)}) == "hit");
  constant.values.back() = 2;
  CHECK(rig.Launch(config, {constant, Scalar(0)}) == absl::StrCat("constant 0, element ", length - 1, " was 1, now 2"));
}

TEST_CASE("Each device gets its own executable, even for a function without inputs") {
  Rig rig;
  const FakeTensor x = Filled(4);
  const std::vector<Input<FakeTensor>> inputs(GENERATE(0, 1), x);
  const FunctionLayout layout{.name = "f", .inputs = static_cast<int>(inputs.size())};
  const DeviceDescription first{.type = "GPU", .platform = "CUDA", .model = "sm_80"};
  rig.Launch(Config(layout, first), inputs);
  CHECK(rig.Launch(Config(layout, {.type = "GPU", .ordinal = 1, .platform = "CUDA", .model = "sm_90"}), inputs) ==
        R"(device was "GPU:0", now "GPU:1")");
  CHECK(rig.reason == MissReason::kNewConfig);
  CHECK(rig.Launch(Config(layout, first), inputs) == "hit");
  CHECK(rig.cache.stats().entries == 2);
}

TEST_CASE("Eviction spares what was hit, frees the rest, and says so") {
  Rig rig({.budget_bytes = BudgetFor(3)});
  for (const int length : {1, 2, 3, 1, 4, 1, 3}) CHECK(Ran(rig.cache.Get(Length(length))));
  CHECK(rig.backend.compiles == 4);
  CHECK(rig.backend.alive == 3);
  CHECK(rig.cache.stats().evictions == 1);
  CHECK(Ran(rig.cache.Get(Length(2))));
  CHECK(rig.reason == MissReason::kEvicted);
}

TEST_CASE("Keys and history count towards the budget") {
  const std::size_t budget = GENERATE(0, 3000, 200'000);
  Rig rig({.budget_bytes = budget});
  rig.backend.executable_bytes = 0;
  const LaunchConfig config = Config({.name = "f", .inputs = 1, .constants = {0}});
  for (int value = 0; value < 300; ++value) {
    rig.Launch(config, {Filled(10'000, value)});
    REQUIRE(rig.cache.stats().bytes <= budget);
    REQUIRE(rig.backend.alive <= static_cast<int>(budget / 40'000));
  }
  rig.cache.Drop("f");
  CHECK(rig.cache.stats().bytes == 0);
}

TEST_CASE("Declined signatures take bounded room, and never push out an executable") {
  Rig rig({.budget_bytes = BudgetFor(1)});
  const LaunchConfig config = Config();
  for (int length = 0; length < 5000; ++length) {
    REQUIRE(Ran(rig.cache.Get(Length(length, config), kLazy)) == (length == 0));
  }
  CHECK(rig.cache.stats().bytes <= BudgetFor(1));
  CHECK(rig.backend.alive == 1);
  CHECK(Ran(rig.cache.Get(Length(4999), kLazy)));
}

TEST_CASE("An executable larger than the budget runs, evicts nothing and is not kept") {
  Rig rig({.budget_bytes = BudgetFor(1)});
  REQUIRE_OK(rig.cache.WarmUp(Length(1)));
  rig.backend.executable_bytes = GENERATE(BudgetFor(1), SIZE_MAX);
  rig.Launch(Config(), {Filled(2)});
  CHECK(rig.Launch(Config(), {Filled(2)}) == "its executable did not fit the budget");
  CHECK(CauseOf<LaunchError>(rig.cache.WarmUp(Length(2))) == LaunchError::kNotKept);
  CHECK(rig.Launch(Config(), {Filled(1)}) == "hit");
  CHECK(rig.cache.stats().not_kept == 3);
  CHECK(rig.backend.alive == 1);
}

TEST_CASE("Dropping a function frees it on every device, and no other") {
  Rig rig;
  for (const FunctionLayout& layout : std::vector<FunctionLayout>{
           {.name = "f", .inputs = 1}, {.name = "f", .inputs = 1, .fingerprint = "2"}, {.name = "f2", .inputs = 1}}) {
    for (const int ordinal : {0, 1}) REQUIRE_OK(rig.cache.WarmUp(Length(1, Config(layout, {.ordinal = ordinal}))));
  }
  CHECK(rig.cache.Drop("") == 0);
  SECTION("All versions") { CHECK(rig.cache.Drop("f") == 4); }
  SECTION("One at a time") {
    CHECK(rig.cache.Drop("f", "") == 2);
    CHECK(rig.cache.Drop("f", "2") == 2);
  }
  CHECK(rig.backend.alive == 2);
}

TEST_CASE("An executable outlives its cache, and its destructor may use the cache") {
  struct Reentrant {
    using Executable = std::shared_ptr<void>;
    Executable Compile(const Signature&) const {
      return {nullptr, [this](void*) { on_destroy(); }};
    }
    static int SizeInBytes(const Executable&) { return 1 << 20; }
    std::function<void()> on_destroy;
  } backend;
  int destroyed = 0;
  CacheResult<Reentrant::Executable> survivor;
  {
    CompileCache cache(backend, {.budget_bytes = BudgetFor(1)});
    backend.on_destroy = [&] { destroyed += cache.stats().entries <= 1; };
    for (const int length : {1, 2}) REQUIRE_OK(cache.WarmUp(Length(length)));
    cache.Drop("f");
    CHECK(destroyed == 2);
    backend.on_destroy = [&] { ++destroyed; };
    survivor = cache.Get(Length(3)).value();
  }
  CHECK(destroyed == 2);
  survivor = {};
  CHECK(destroyed == 3);
}

TEST_CASE("Lazy mode compiles a function's first call, and other signatures on their second") {
  Rig rig;
  CHECK(Ran(rig.cache.Get(Length(1), kLazy)));
  CHECK(Declined(rig.cache.Get(Length(2), kLazy)) == Decline::kNotYetHot);
  CHECK(rig.refusal == Decline::kNotYetHot);
  CHECK(Ran(rig.cache.Get(Length(2), kLazy)));
  CHECK(rig.cache.stats().declines == 1);
}

TEST_CASE("Background mode queues one compile for a key, and only so many in all") {
  Rig rig({.max_background_compiles = 2});
  for (const int length : {1, 1, 2}) CHECK(Declined(rig.cache.Get(Length(length), kBackground)) == Decline::kCompiling);
  CHECK(Declined(rig.cache.Get(Length(3), kBackground)) == Decline::kBusy);
  CHECK(rig.scheduler.tasks.size() == 2);
  CHECK(rig.backend.compiles == 0);
  rig.scheduler.RunAll();
  CHECK(Ran(rig.cache.Get(Length(1), kBackground)));
  CHECK(Declined(rig.cache.Get(Length(3), kBackground)) == Decline::kCompiling);
}

TEST_CASE("Background mode needs a scheduler, which may run the task at once") {
  FakeBackend backend;
  CHECK(Cause(FakeCache(backend).Get(Length(1), kBackground)) == LaunchError::kNoScheduler);
  struct {
    static void Schedule(const std::function<void()>& task) { task(); }
  } at_once;
  CHECK(Ran(FakeCache(backend, {}, at_once).Get(Length(1), kBackground)));
}

TEST_CASE("A compile that is still queued") {
  std::optional<Rig> rig(std::in_place);
  FakeCache& cache = rig->cache;
  CHECK(Declined(cache.Get(Length(1), kBackground)) == Decline::kCompiling);
  SECTION("is taken over by a strict call, and then keeps nothing alive") {
    CHECK(Declined(cache.Get(Length(1), CompileMode::kStrict, Deadline())) == Decline::kDeadline);
    CHECK(Ran(cache.Get(Length(1))));
    cache.Drop("f");
    CHECK(rig->backend.alive == 0);
    rig->scheduler.RunAll();
    CHECK(rig->backend.compiles == 1);
  }
  SECTION("is cancelled by a drop") {
    cache.Drop("f");
    cache.WaitForCompiles();
    rig->scheduler.RunAll();
    CHECK(rig->backend.compiles == 0);
  }
  SECTION("fails if the scheduler discards it") {
    rig->scheduler.tasks.clear();
    CHECK(Message(cache.Get(Length(1), kBackground)).ends_with("the compile was discarded before it ran"));
    CHECK(Ran(cache.Get(Length(1))));
  }
  SECTION("can be run after the cache is gone") {
    ManualScheduler late = std::move(rig->scheduler);
    rig.reset();
    CHECK_NOTHROW(late.RunAll());
  }
}

TEST_CASE("A frozen cache serves what was warmed and compiles nothing else") {
  Rig rig({.recompile_limit = 0});
  REQUIRE_OK(rig.cache.WarmUp(Length(1)));
  rig.cache.Freeze();
  const CompileMode mode = GENERATE(CompileMode::kStrict, kLazy, kBackground);
  CHECK(Ran(rig.cache.Get(Length(1), mode)));
  for (int i = 0; i < 100; ++i) REQUIRE(Declined(rig.cache.Get(Length(2), mode)) == Decline::kFrozen);
  CHECK(rig.explanation == "argument 0, dimension 0 was 1, now 2");
  CHECK(CauseOf<LaunchError>(rig.cache.WarmUp(Length(2))) == LaunchError::kDeclined);
  rig.cache.Unfreeze();
  CHECK_OK(rig.cache.WarmUp(Length(2)));
}

TEST_CASE("Warming up a set freezes the cache only if the whole set fits") {
  Rig rig({.budget_bytes = BudgetFor(2)});
  const absl::Status crowded = rig.cache.WarmUpAndFreeze({Length(1), Length(2), Length(3)});
  CHECK(CauseOf<LaunchError>(crowded) == LaunchError::kNotKept);
  CHECK(std::string(crowded.message()).ends_with(" bytes beside the others"));
  CHECK(Ran(rig.cache.Get(Length(4))));
  REQUIRE_OK(rig.cache.WarmUpAndFreeze({Length(5), Length(6)}));
  CHECK((Ran(rig.cache.Get(Length(5))) && Ran(rig.cache.Get(Length(6)))));
  CHECK(Declined(rig.cache.Get(Length(4))) == Decline::kFrozen);
}

TEST_CASE("A warm-up of a set that fits succeeds, whatever the cache held and whatever was hit") {
  std::minstd_rand random(GENERATE(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12));
  Rig rig({.budget_bytes = BudgetFor(4)});
  std::vector<Signature> set;
  for (int length = 0; length < 7; ++length) set.push_back(Length(length));
  for (int call = 0; call < 12; ++call) REQUIRE(Ran(rig.cache.Get(set[random() % set.size()])));
  std::ranges::shuffle(set, random);
  CHECK_OK(rig.cache.WarmUpAndFreeze({set.data(), 4}));
}

TEST_CASE("Counters and the reasons for a miss can be printed") {
  const CacheStats stats{1, 2, 3, 4, 5, 6, 7, std::chrono::milliseconds(8), 9, 10};
  CHECK(stats.ToString() ==
        "1 hits, 2 misses (3 declined), 4 compiles (5 failed, 7 not kept) in 8 ms, 6 evictions; 9 entries in 10 bytes");
  CHECK(NameOf(MissReason::kNewSignature) == "new signature");
}

TEST_CASE("A compile that ends after the freeze evicts nothing") {
  Rig rig({.budget_bytes = BudgetFor(1)});
  REQUIRE_OK(rig.cache.WarmUp(Length(1)));
  CHECK(Declined(rig.cache.Get(Length(2), kBackground)) == Decline::kCompiling);
  rig.cache.Freeze();
  rig.scheduler.RunAll();
  CHECK(Ran(rig.cache.Get(Length(1))));
  CHECK(rig.cache.stats().not_kept == 1);
}

TEST_CASE("A storm of lengths is capped where a limit applies, and a length that turns hot is still compiled") {
  const CompileMode mode = GENERATE(CompileMode::kStrict, kLazy, kBackground);
  Rig rig(mode == CompileMode::kStrict ? CacheOptions{.recompile_limit = 32} : CacheOptions{});
  const auto get = [&](int length) {
    const std::optional<Decline> declined = Declined(rig.cache.Get(Length(length), mode));
    rig.scheduler.RunAll();
    return declined;
  };
  for (int request = 0; request < 1000; ++request) get(1 + request / 2);
  CHECK(rig.backend.compiles == 32);
  CHECK(rig.refusal == Decline::kRecompileLimit);
  CHECK(rig.explanation == "argument 0, dimension 0 was 32, now 500");

  for (int request = 3; request < 50; ++request) {
    REQUIRE(get(400) == Decline::kRecompileLimit);
    get(1000 + request);
  }
  get(400);
  CHECK(get(400) == std::nullopt);
  CHECK(rig.backend.compiles == 33);
  CHECK(Ran(rig.cache.Get(Length(1, Config({.name = "g", .inputs = 1})))));
}

TEST_CASE("Evicting a function does not reset its recompile limit, but dropping it does") {
  Rig rig({.budget_bytes = BudgetFor(1), .recompile_limit = 2});
  const Signature other = Length(1, Config({.name = "g", .inputs = 1}));
  for (const Signature& signature : {Length(1), other, Length(1), other}) CHECK(Ran(rig.cache.Get(signature)));
  CHECK(Declined(rig.cache.Get(Length(1))) == Decline::kRecompileLimit);
  rig.cache.Drop("f");
  CHECK(Ran(rig.cache.Get(Length(1))));
}

TEST_CASE("A function that must compile is strict, and an error where another would be declined") {
  Rig rig({.recompile_limit = 1});
  const LaunchConfig config = Config({.name = "f", .inputs = 1, .must_compile = true});
  CHECK(Ran(rig.cache.Get(Length(1, config), kBackground)));
  const auto result = rig.cache.Get(Length(2, config));
  CHECK(Cause(result) == LaunchError::kDeclined);
  CHECK(Message(result) == R"(function "f"(argument int32[2]) is not compiled: the recompile limit is reached)");
}

TEST_CASE("A failure is retried after gaps that double, and leaves other signatures alone") {
  Rig rig({.recompile_limit = 2, .max_retry_gap = 4});
  rig.backend.on_compile = [](const Signature&) { return absl::UnimplementedError("no such op"); };
  std::string compiled;
  for (int call = 0; call < 18; ++call) {
    const int before = rig.backend.compiles;
    const auto result = rig.cache.Get(Length(1));
    CHECK(result.status().code() == absl::StatusCode::kUnimplemented);
    CHECK(Cause(result) == LaunchError::kCompileFailed);
    CHECK(Message(result) == R"(compiling function "f"(argument int32[1]): no such op)");
    compiled += rig.backend.compiles > before ? 'C' : '.';
  }
  CHECK(compiled == "CC.C...C....C....C");
  CHECK(rig.reason == MissReason::kFailed);
  CHECK(rig.cache.stats().failures == 6);
  rig.backend.on_compile = {};
  CHECK(Ran(rig.cache.Get(Length(2))));
  CHECK_OK(rig.cache.WarmUp(Length(1)));
  CHECK(Ran(rig.cache.Get(Length(1))));
}

TEST_CASE("A background compile that throws is reported, and then retried") {
  Rig rig;
  rig.backend.on_compile = [](const Signature&) -> absl::Status { throw std::runtime_error("boom"); };
  CHECK(Declined(rig.cache.Get(Length(1), kBackground)) == Decline::kCompiling);
  rig.scheduler.RunAll();
  rig.backend.on_compile = {};
  CHECK(Message(rig.cache.Get(Length(1), kBackground)).ends_with("the back end threw: boom"));
  CHECK(Declined(rig.cache.Get(Length(1), kBackground)) == Decline::kCompiling);
  rig.scheduler.RunAll();
  CHECK(Ran(rig.cache.Get(Length(1), kBackground)));
}

TEST_CASE("A hook that throws leaves the key usable") {
  FakeBackend backend;
  int calls = 0;
  FakeCache cache(backend, {.on_miss = [&](const Miss&) {
                    if (++calls == 1) throw std::runtime_error("boom");
                  }});
  CHECK_THROWS_AS(cache.Get(Length(1)), std::runtime_error);
  CHECK(cache.stats().compiling == 0);
  CHECK(Ran(cache.Get(Length(1))));
}

TEST_CASE("A compile may use the cache, and gets an error rather than a deadlock for its own key") {
  Rig rig;
  rig.backend.on_compile = [&](const Signature& signature) {
    return signature == Length(1) ? absl::OkStatus()
                                  : rig.cache.Get(signature == Length(2) ? Length(1) : signature).status();
  };
  CHECK(Ran(rig.cache.Get(Length(2))));
  CHECK(Message(rig.cache.Get(Length(3))).ends_with("is needed by its own compile"));
}

}  // namespace
}  // namespace xjit::testing
