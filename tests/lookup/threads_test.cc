// Lookups on a pool: the same bits for any number of threads, long bags shared out, and no allocation.
#include <absl/functional/function_ref.h>
#include <xjit/lookup.h>

#include <cfenv>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <random>
#include <vector>

#include "gather/thread_executor.h"
#include "lookup/runner.h"
#include "support/allocations.h"
#include "support/catch.h"

namespace xjit::testing {
namespace {

/// Enough work for a few threads: short bags, around two that hold most of the indices.
struct Hubs {
  explicit Hubs(Pooling pooling, std::int64_t table_width, int hub)
      : width(table_width),
        offsets{0, 3, 3, 3 + hub, hub + 1500, hub + 1510, 2 * hub + 1510},
        plan(*Lookup({pooling, 7}).Plan({kRows, width, 6, offsets.back()})),
        scratch(*plan.GradientScratchBytes(Cpu{})) {
    std::minstd_rand random(1);
    const auto real = [&] { return static_cast<float>(random() % 2001) / 1000 - 0.9F; };
    for (int k = 0; k < kRows * width; ++k) table.push_back(real());
    table[0] = std::numeric_limits<float>::quiet_NaN();
    table[width] = -table[0];
    for (int k = 0; k < offsets.back(); ++k) {
      indices.push_back(static_cast<int>(random() % 2 == 0 ? 5 : random() % kRows));
      weights.push_back(real());
    }
  }

  absl::Status Pool(const Cpu& cpu) { return plan.Run(cpu, table, Bags{indices, offsets, weights}, out); }

  /// The pooled rows stand in for an upstream gradient.
  absl::Status Differentiate(const Cpu& cpu) {
    const Bags bags{indices, offsets, weights};
    return detail::FirstError({plan.RunSparseGradient(cpu, bags, out, SparseGradient{rows, sums, &count}, scratch),
                               plan.RunWeightsGradient(cpu, table, bags, out, of_weights)});
  }

  static constexpr std::int64_t kRows = 3000;
  std::int64_t width;
  std::vector<int> offsets;
  LookupPlan plan;
  std::vector<std::byte> scratch;
  std::vector<float> table = {}, weights = {};
  std::vector<int> indices = {};
  std::vector<float> out = std::vector<float>(plan.output_size());
  std::vector<std::int64_t> rows = std::vector<std::int64_t>(plan.max_gradient_rows());
  std::vector<float> sums = std::vector<float>(plan.max_gradient_rows() * width);
  std::vector<float> of_weights = std::vector<float>(offsets.back());
  std::int64_t count = 0;
};

TEST_CASE("Threads share a long bag, and give the bits that one thread does") {
  Hubs hubs(GENERATE(Pooling::kMean, Pooling::kMax), 131, 4500);
  REQUIRE_OK(hubs.Pool(Cpu{}));
  const std::vector<float> alone = hubs.out;
  ThreadExecutor executor{.threads = GENERATE(2, 5)};
  hubs.out.assign(alone.size(), 0);
  REQUIRE_OK(hubs.Pool(Cpu{executor}));
  CHECK(SameBits(hubs.out, alone));
  CHECK(executor.forks == 1 + 2 * 2);  // The short bags, and two stripes of each long one.

  hubs.indices[9000] = hubs.indices[4000] = -1;
  CHECK(BadIndexPosition(hubs.Pool(Cpu{executor})) == 4000);
}

TEST_CASE("The gradients have the same bits for any number of threads, and no call allocates") {
  Hubs hubs(Pooling::kSqrtN, 3, 17000);
  absl::Status status;
  CHECK(AllocationsDuring([&] {
          status = detail::FirstError({Lookup().Plan({}).status(), hubs.Pool(Cpu{}), hubs.Differentiate(Cpu{})});
        }) == 0);
  REQUIRE_OK(status);
  Hubs shared(Pooling::kSqrtN, 3, 17000);
  shared.out = hubs.out;
  ThreadExecutor executor{.threads = 3};
  REQUIRE_OK(shared.Differentiate(Cpu{executor}));
  CHECK(executor.forks > 4);
  CHECK(shared.rows == hubs.rows);
  CHECK(SameBits(shared.sums, hubs.sums));
  CHECK(SameBits(shared.of_weights, hubs.of_weights));
}

TEST_CASE("Threads share many tables whose result is wide, is half, and has more rows than are written at a time") {
  constexpr std::int64_t kBags = 100, kStride = 16400, kWidths[] = {72, 3, 200};
  std::minstd_rand random(1);
  std::vector<Float16> table(50 * 200);
  for (Float16& value : table) value = Float16(static_cast<float>(random() % 5) - 2);  // So that every sum is exact.
  std::vector<int> offsets = {0}, indices;
  for (int bag = 0; bag < kBags; ++bag)
    offsets.push_back(offsets.back() + (bag == 40 ? 4200 : bag == 70 ? 1100 : bag % 9));
  while (std::ssize(indices) < offsets.back()) indices.push_back(static_cast<int>(random() % 50));
  const auto pool = [&]<class Device>(const Device& device) {
    std::vector<TableLookup<Device>> lookups;
    for (const std::int64_t width : kWidths) {
      lookups.emplace_back(*Lookup().Plan({50, width, kBags, offsets.back()}), Strided{table, 200},
                           Bags{indices, offsets});
    }
    std::vector<Float16> out(kBags * kStride);
    REQUIRE_OK(RunLookups(device, lookups, Strided{out, kStride}));
    return out;
  };
  ThreadExecutor executor{.threads = 3};
  CHECK(std::memcmp(static_cast<const void*>(pool(Cpu{executor}).data()), pool(Reference{}).data(),
                    kBags * kStride * sizeof(Float16)) == 0);
  CHECK(executor.forks > 1);
}

TEST_CASE("Workers pool in the caller's rounding mode") {
  struct RoundingUp {
    int concurrency() const { return 2; }
    void ParallelFor(int /*count*/, absl::FunctionRef<void(int)> task) const {
      std::fesetround(FE_UPWARD);
      task(0);
      std::fesetround(FE_TONEAREST);
    }
  } executor;
  Hubs hubs(Pooling::kSum, 64, 3000);
  REQUIRE_OK(hubs.Pool(Cpu{}));
  const std::vector<float> alone = hubs.out;
  REQUIRE_OK(hubs.Pool(Cpu{executor}));
  CHECK(SameBits(hubs.out, alone));
}

}  // namespace
}  // namespace xjit::testing
