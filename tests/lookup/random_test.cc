// Seeded lookups of every kind, on every device, against Reference.
#include <xjit/lookup.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <random>
#include <vector>

#include "lookup/runner.h"
#include "support/catch.h"

namespace xjit::testing {
namespace {

class CaseMaker {
 public:
  explicit CaseMaker(int seed) : random_(seed + 1) { random_.discard(3); }

  int Below(int end) { return static_cast<int>(random_() % end); }

  /// `kind` counts through the formats and the modes.
  LookupCase Make(int kind, int width, const std::vector<int>& lengths) {
    LookupCase c{.format = static_cast<Format>(kind % 5), .rows = 1 + Below(40), .width = width};
    c.options = {static_cast<Pooling>(kind / 5 % 5), std::nullopt, static_cast<OutOfRange>(Below(2) * Below(4)),
                 Below(2) == 0};
    if (Below(2) == 0) c.options.padding_row = Below(c.rows);
    if (c.format == Format::kInt4) c.width += width % 2;
    c.gap = Below(2) * Below(9);
    c.table = Reals(c.rows * c.width, -1);
    for (const int length : lengths) c.offsets.push_back(c.offsets.back() + length);
    const int stray = c.options.out_of_range == OutOfRange::kError ? 0 : 3;
    for (int k = 0; k < c.offsets.back(); ++k) c.indices.push_back(Below(c.rows + 2 * stray) - stray);
    if (Below(2) == 0) c.weights = Reals(c.offsets.back(), 0.5);
    c.upstream = Reals(c.Bags() * c.width, -1);
    return c;
  }

  std::vector<int> Lengths(int bags, int longest) {
    std::vector<int> lengths(bags);
    for (int& length : lengths) length = Below(longest + 1);
    return lengths;
  }

 private:
  std::vector<float> Reals(std::int64_t count, float lowest) {
    std::vector<float> values(count);
    for (float& value : values) value = lowest + static_cast<float>(Below(2001)) / 1000;
    return values;
  }

  std::minstd_rand random_;
};

/// Devices add in different orders.
void CheckClose(const LookupResult& result, const LookupResult& expected) {
  REQUIRE_OK(result.status);
  REQUIRE_OK(expected.status);
  REQUIRE(result.rows == expected.rows);
  REQUIRE(result.values.size() == expected.values.size());
  float largest = 1;
  for (const float value : expected.values) largest = std::max(largest, std::abs(value));
  std::size_t wrong = 0;
  for (std::size_t k = 0; k < result.values.size(); ++k)
    wrong += std::abs(result.values[k] - expected.values[k]) <= 1e-4F * largest ? 0 : 1;
  CHECK(wrong == 0);
}

void CheckEveryDevice(const LookupCase& c) {
  const std::vector<LookupRunner>& runners = LookupRunners();
  for (const auto call : {&LookupRunner::pool, &LookupRunner::table_gradient, &LookupRunner::weights_gradient}) {
    const LookupResult expected = (runners[0].*call)(c);
    for (std::size_t k = 1; k < runners.size(); ++k) {
      CAPTURE(runners[k].name, call == &LookupRunner::pool, call == &LookupRunner::table_gradient);
      CheckClose((runners[k].*call)(c), expected);
    }
  }
}

TEST_CASE("Every mode on every kind of table agrees with Reference, at widths around each vector and pass") {
  constexpr int kWidths[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 16, 23, 32, 40, 47, 56, 64, 65, 71, 72, 100, 128, 134};
  for (int seed = 0; seed < 115; ++seed) {
    CAPTURE(seed);
    CaseMaker maker(seed);
    CheckEveryDevice(maker.Make(seed, kWidths[seed % 23], maker.Lengths(maker.Below(6), 6)));
  }
}

TEST_CASE("Rows wider than a block or a stripe agree with Reference") {
  for (int seed = 0; seed < 5; ++seed) {
    CAPTURE(seed);
    CheckEveryDevice(CaseMaker(seed).Make(6 * seed, seed % 2 == 0 ? 2056 : 1027, {2, 0, 1}));
  }
}

TEST_CASE("Bags on both sides of each length at which the work is shared differently agree with Reference") {
  const std::vector<int> lengths[] = {
      {128, 129, 0, 70, 513}, {3, 1024, 1025}, {4096, 4097}, {0, 5, 8300, 1}, {4200, 4200}};
  for (int seed = 0; seed < 5; ++seed) {
    CAPTURE(seed);
    const LookupCase c = CaseMaker(seed).Make(6 * seed, seed == 3 ? 9 : 2, lengths[seed]);
    const LookupResult expected = LookupRunners()[0].pool(c);
    for (std::size_t k = 1; k < LookupRunners().size(); ++k) CheckClose(LookupRunners()[k].pool(c), expected);
  }
}

TEST_CASE("The gradients of many bags, and of a row that thousands of indices name, agree with Reference") {
  CaseMaker maker(0);
  LookupCase c = maker.Make(5, 2, maker.Lengths(300, 32));
  c.options = {Pooling::kMean};
  c.rows = 5000;
  c.table.resize(c.rows * c.width, 1);
  for (std::int64_t& index : c.indices) index = maker.Below(10) == 0 ? maker.Below(5000) : 77;
  CheckEveryDevice(c);
}

TEST_CASE("Many tables in one call give what each gives alone, side by side") {
  for (const int count : {1, 7, 30}) {
    CaseMaker maker(count);
    std::vector<LookupCase> cases;
    for (int k = 0; k < count; ++k) {
      cases.push_back(
          maker.Make(3 * k, maker.Below(20), count == 7 && k % 4 == 1 ? std::vector{1, 4100, 2} : maker.Lengths(3, 5)));
    }
    for (const LookupRunner& runner : LookupRunners()) {
      CAPTURE(runner.name, count);
      std::vector<float> rows[3];
      for (const LookupCase& c : cases) {
        const std::vector<float> alone = runner.pool(c).values;
        for (std::size_t k = 0; k < alone.size(); ++k) rows[k / c.width].push_back(alone[k]);
      }
      for (const int bag : {1, 2}) rows[0].insert(rows[0].end(), rows[bag].begin(), rows[bag].end());
      const LookupResult together = runner.pool_all(cases);
      CHECK_OK(together.status);
      CHECK(SameBits(together.values, rows[0]));
    }
  }
}

}  // namespace
}  // namespace xjit::testing
