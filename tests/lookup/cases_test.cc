// What a lookup means, on every device: each mode, and each input on which another library has been reported wrong.
#include <xjit/lookup.h>

#include <cmath>
#include <cstdint>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "lookup/runner.h"
#include "support/catch.h"

#if __has_include(<catch2/generators/catch_generators_range.hpp>)
#include <catch2/generators/catch_generators_range.hpp>
#endif

namespace xjit::testing {
namespace {

using Floats = std::vector<float>;
using Ids = std::vector<std::int64_t>;
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
constexpr float kInfinity = std::numeric_limits<float>::infinity();

const LookupRunner& AnyRunner() {
  const LookupRunner& runner = LookupRunners()[GENERATE(range(std::size_t{0}, LookupRunners().size()))];
  UNSCOPED_INFO(runner.name);
  return runner;
}

/// A lookup in a table of one column, with an upstream gradient of ones.
LookupCase Column(Pooling pooling, Ids indices, std::vector<int> offsets, Floats table = {1, 5, 9, -2}) {
  const Floats upstream(offsets.size() - 1, 1);
  const auto rows = static_cast<std::int64_t>(table.size());
  return {{pooling}, Format::kFloat, rows, 1, std::move(table), std::move(indices), std::move(offsets), {}, upstream};
}

LookupCase Weighted(LookupCase c, Floats weights) {
  c.weights = std::move(weights);
  return c;
}

Floats Values(const LookupResult& result) {
  REQUIRE_OK(result.status);
  return result.values;
}

/// The message, which pooling and both gradients must agree on.
std::string Refusal(const LookupRunner& runner, const LookupCase& c) {
  const absl::Status status = runner.pool(c).status;
  CHECK(runner.table_gradient(c).status == status);
  CHECK(runner.weights_gradient(c).status == status);
  return std::string(status.message());
}

TEST_CASE("Each mode pools a bag, and gives zeros for an empty one wherever it stands") {
  const LookupRunner& runner = AnyRunner();
  const auto pool = [&](Pooling pooling) {
    return Values(runner.pool(Column(pooling, {0, 1, 1, 2, 3}, {0, 0, 4, 5, 5, 5})));
  };
  CHECK(pool(Pooling::kSum) == Floats{0, 20, -2, 0, 0});
  CHECK(pool(Pooling::kMean) == Floats{0, 5, -2, 0, 0});
  CHECK(pool(Pooling::kMeanByCount) == Floats{0, 5, -2, 0, 0});
  CHECK(pool(Pooling::kSqrtN) == Floats{0, 10, -2, 0, 0});
  CHECK(pool(Pooling::kMax) == Floats{0, 9, -2, 0, 0});
}

TEST_CASE("The weighted mean divides by the weights' sum, and the other divisors have names of their own") {
  const LookupRunner& runner = AnyRunner();
  const auto pool = [&](Pooling pooling, const Floats& weights) {
    return Values(runner.pool(Weighted(Column(pooling, {0, 1}, {0, 2}), weights)))[0];
  };
  CHECK(pool(Pooling::kSum, {1, 3}) == 16);
  CHECK(pool(Pooling::kMean, {1, 3}) == 4);
  CHECK(pool(Pooling::kMeanByCount, {1, 3}) == 8);
  CHECK(std::abs(pool(Pooling::kSqrtN, {1, 3}) - 5.0596F) < 1e-4F);
  CHECK(pool(Pooling::kMax, {7, 1}) == 7);
  CHECK(pool(Pooling::kMean, {2, -1}) == -3);
  CHECK(pool(Pooling::kMean, {2, -2}) == 0);
  CHECK(pool(Pooling::kSqrtN, {0, 0}) == 0);
  CHECK(pool(Pooling::kSqrtN, {0x1p-100F, 0}) == 1);
}

TEST_CASE("A NaN wins a maximum wherever it stands, and a weight of zero does not hide it") {
  const LookupRunner& runner = AnyRunner();
  LookupCase c = Column(Pooling::kMax, {0, 1, 2, 1, 0, 2, 0, 2, 1, 3, 3}, {0, 3, 6, 9, 11}, {});
  c.rows = 4;
  c.width = GENERATE(1, 9);
  for (const float value : {1.0F, kNan, 3.0F, -kInfinity}) c.table.insert(c.table.end(), c.width, value);
  const Floats maxima = Values(runner.pool(c));
  for (int k = 0; k < 3 * c.width; ++k) CHECK(std::isnan(maxima[k]));
  CHECK(maxima.back() == -kInfinity);
  CHECK(std::isnan(Values(runner.pool(Weighted(Column(Pooling::kSum, {0, 1}, {0, 2}, {1, kNan}), {1, 0})))[0]));
}

TEST_CASE("The padding row is not read or counted, and has no gradient") {
  const LookupRunner& runner = AnyRunner();
  LookupCase c = Column(GENERATE(Pooling::kMean, Pooling::kMax), {2, 0, 2, 2, 2}, {0, 3, 5}, {-4, 5, kNan});
  c.options.padding_row = GENERATE(2, -1);
  CHECK(Values(runner.pool(c)) == Floats{-4, 0});
  const LookupResult gradient = runner.table_gradient(c);
  CHECK(Values(gradient) == Floats{1});
  CHECK(gradient.rows == Ids{0});
  CHECK(Values(runner.weights_gradient(c)) == Floats{0, c.options.pooling == Pooling::kMax ? -4.0F : 0, 0, 0, 0});
}

TEST_CASE("Halves are summed in float, and a mean is a division") {
  const LookupRunner& runner = AnyRunner();
  LookupCase ones = Column(Pooling::kSum, Ids(5000), {0, 5000});
  ones.format = GENERATE(Format::kHalf, Format::kBFloat16);
  CHECK(Values(runner.pool(ones)) == Floats{5000});
  Ids indices(63);
  indices[0] = 1;
  CHECK(Values(runner.pool(Column(Pooling::kMean, indices, {0, 63}, {0, 13}))) == Floats{13.0F / 63});
}

TEST_CASE("Quantized rows follow the mode") {
  const LookupRunner& runner = AnyRunner();
  const auto format = GENERATE(Format::kInt8, Format::kInt4);
  const Floats means = Values(runner.pool({{Pooling::kMean}, format, 2, 4, {0, 1, 2, 3, 3, 3, 3, 3}, {0, 1}, {0, 2}}));
  for (int k = 0; k < 4; ++k) CHECK(std::abs(means[k] - (1.5F + 0.5F * k)) < 1e-3F);
}

TEST_CASE("Offsets run from 0 to the number of indices and never fall, and the error names the first that does not") {
  const LookupRunner& runner = AnyRunner();
  const Pooling pooling = GENERATE(Pooling::kSum, Pooling::kMean, Pooling::kMax);
  const auto refusal = [&](const Ids& indices, const std::vector<int>& offsets) {
    return Refusal(runner, Column(pooling, indices, offsets));
  };
  CHECK(refusal({0, 1, 2}, {0, 2}) == "lookup: offsets[1] = 2, want the last offset to be the number of indices, 3");
  CHECK(refusal({}, {0, 2, 0}) == "lookup: offsets[1] = 2 is more than the number of indices, 0");
  CHECK(refusal({0, 1, 2, 0, 1}, {0, 3, 2, 5}) == "lookup: offsets[2] = 2 is less than the offset before it, 3");
  CHECK(refusal({0, 1}, {1, 2}) == "lookup: offsets[0] = 1, want the first offset to be 0");
  CHECK(refusal({9, 1}, {0, INT32_MIN, INT32_MAX, 2}) ==
        "lookup: offsets[1] = -2147483648 is less than the offset before it, 0");
  CHECK(refusal({0}, {0}) == "lookup: offsets[0] = 0, want the last offset to be the number of indices, 1");
  const absl::Status status = runner.pool(Column(pooling, Ids(9000), {0, 9000, 0, 9000, 5})).status;
  CHECK(CauseOf<GatherError>(status) == GatherError::kBadOffset);
  CHECK(BadIndexPosition(status) == 2);
}

TEST_CASE("The error names the lowest bad index, in a bag of any length and a table of any size") {
  const LookupRunner& runner = AnyRunner();
  const int length = GENERATE(4, 300, 9000);
  LookupCase c = Column(Pooling::kSum, Ids(length + 2), {0, 1, length + 1, length + 2});
  c.indices[length - 1] = -1;
  c.indices[length] = INT64_MIN;
  c.indices[length + 1] = 4;
  CHECK(Refusal(runner, c) == "lookup: indices[" + std::to_string(length - 1) + "] = -1 is not in [0, 4)");
  CHECK(BadIndexPosition(runner.pool(c).status) == length - 1);
  CHECK(Refusal(runner, Column(Pooling::kMax, {0}, {0, 1}, {})) == "lookup: indices[0] = 0 is not in [0, 0)");
  CHECK(Refusal(runner, {.rows = 2, .indices = {1, 2}, .offsets = {0, 2}}) ==
        "lookup: indices[1] = 2 is not in [0, 2)");
}

TEST_CASE("An index means what it does in a gather, and under kFill a bad one is left out") {
  const LookupRunner& runner = AnyRunner();
  const auto mean = [&](OutOfRange policy, bool from_end) {
    LookupCase c = Column(Pooling::kMean, {0, -1, 5, 0}, {0, 4});
    c.options = {Pooling::kMean, std::nullopt, policy, from_end};
    return runner.pool(c);
  };
  CHECK(Values(mean(OutOfRange::kFill, false)) == Floats{1});
  CHECK(Values(mean(OutOfRange::kFill, true)) == Floats{0});
  CHECK(Values(mean(OutOfRange::kClamp, false)) == Floats{0.25});
  CHECK(Values(mean(OutOfRange::kWrap, false)) == Floats{1.25});
  CHECK(std::string(mean(OutOfRange::kError, true).status.message()) == "lookup: indices[2] = 5 is not in [-4, 4)");
}

TEST_CASE("Among many tables, the error is that of the first table that has one") {
  const LookupRunner& runner = AnyRunner();
  std::vector cases(GENERATE(4, 300), Column(Pooling::kSum, {0, 1, 2}, {0, 1, 3}));
  cases[1].indices[2] = 4;
  cases[2] = Column(Pooling::kSum, {7, 7}, {0, 1, 2}, {1});
  cases.back().offsets[0] = 1;
  const absl::Status status = runner.pool_all(cases).status;
  CHECK(std::string(status.message()) == "lookup: table 1: indices[2] = 4 is not in [0, 4)");
  CHECK(BadTableNumber(status) == 1);
  cases[1] = cases[2] = cases[0];
  CHECK(BadTableNumber(runner.pool_all(cases).status) == static_cast<std::int64_t>(cases.size()) - 1);
}

TEST_CASE("The sparse gradient has each distinct row once, in order") {
  const LookupRunner& runner = AnyRunner();
  LookupCase c = Column(Pooling::kMean, {3, 0, 3, 3, 0, 2}, {0, 4, 6});
  c.upstream = {4, 10};
  const LookupResult gradient = runner.table_gradient(c);
  CHECK(gradient.rows == Ids{0, 2, 3});
  CHECK(Values(gradient) == Floats{6, 5, 3});
}

TEST_CASE("The gradient of a maximum goes to the earlier of equal values, or to the first NaN") {
  const LookupRunner& runner = AnyRunner();
  const LookupCase c = Column(Pooling::kMax, {0, 2, 1, 1, 4, 3}, {0, 3, 6}, {1, 5, 5, kNan, kNan});
  CHECK(Values(runner.table_gradient(c)) == Floats{0, 0, 1, 0, 1});
}

TEST_CASE("Both gradients agree with finite differences in every mode") {
  const LookupRunner& runner = AnyRunner();
  const Pooling pooling =
      GENERATE(Pooling::kSum, Pooling::kMean, Pooling::kMax, Pooling::kMeanByCount, Pooling::kSqrtN);
  LookupCase c = Weighted(Column(pooling, {0, 1, 2, 3, 1}, {0, 3, 5}), {3, 0.5, 2, 1, 1.5});
  c.upstream = {1, -2};
  const auto slope = [&](float& input) {
    constexpr float kStep = 1.0F / 64;
    const auto loss_at = [&](float value) {
      const float kept = std::exchange(input, value);
      const Floats out = Values(runner.pool(c));
      input = kept;
      return out[0] - 2 * out[1];
    };
    return (loss_at(input + kStep) - loss_at(input - kStep)) / (2 * kStep);
  };
  const Floats of_table = Values(runner.table_gradient(c)), of_weights = Values(runner.weights_gradient(c));
  for (int k = 0; k < 4; ++k) CHECK(std::abs(of_table[k] - slope(c.table[k])) < 2e-3F);
  for (int k = 0; k < 5; ++k) CHECK(std::abs(of_weights[k] - slope((*c.weights)[k])) < 2e-3F);
}

}  // namespace
}  // namespace xjit::testing
