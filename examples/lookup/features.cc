// A recommender's step: three tables of different kinds make one feature row for each example, and one of them learns.
#include <xjit/lookup.h>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <vector>

#include "support/check.h"

namespace {

using example::Check;
using example::Expect;

void Step() {
  std::vector<float> users = {1, 2, 3, 4, 5, 6};                                  // Three rows of two.
  const std::vector<float> item_values = {0, 1, 2, 3, 15, 0, 5, 10};              // Two rows of four.
  const std::vector<xjit::Float16> words = {xjit::Float16(0), xjit::Float16(7)};  // Two rows of one.
  const std::vector<int> user_ids = {2, 2}, item_ids = {0, 1, 1}, item_offsets = {0, 2, 3}, word_ids = {1, 0, 0, 0};
  const std::vector<float> ratings = {1, 1, 2};

  const std::vector<std::byte> items = Check(xjit::Quantize<8>(item_values, /*rows=*/2, /*width=*/4));

  const xjit::Lookup sum, mean({.pooling = xjit::Pooling::kMean, .padding_row = 0});
  const xjit::LookupPlan user_plan = Check(sum.Plan({.rows = 3, .width = 2, .bags = 2, .indices = 2}));
  const xjit::LookupPlan item_plan = Check(sum.Plan({.rows = 2, .width = 4, .bags = 2, .indices = 3}));
  const xjit::LookupPlan word_plan = Check(mean.Plan({.rows = 2, .width = 1, .bags = 2, .indices = 4}));
  const xjit::Bags user_bags{user_ids, xjit::FixedLength{1}};
  const std::vector<xjit::TableLookup<xjit::Cpu>> lookups = {
      {user_plan, users, user_bags},
      {item_plan, xjit::Quantized<8>(items), xjit::Bags{item_ids, item_offsets, ratings}},
      {word_plan, words, xjit::Bags{word_ids, xjit::FixedLength{2}}},
  };
  std::vector<float> features(2 * 7);  // Each example has 2 + 4 + 1.
  Check(xjit::RunLookups(xjit::Cpu{}, lookups, features));

  const std::vector<float> expected = {5, 6, 15, 1, 7, 13, 7, 5, 6, 30, 0, 10, 20, 0};
  for (std::size_t k = 0; k < expected.size(); ++k)
    Expect(std::abs(features[k] - expected[k]) < 1e-3F, "the features are right");

  const std::vector<float> upstream(features.size(), 1);  // The users' part is the first two columns.
  std::vector<std::int64_t> rows(user_plan.max_gradient_rows());
  std::vector<float> sums(rows.size() * 2);
  std::int64_t count = 0;
  std::vector<std::byte> scratch(Check(user_plan.GradientScratchBytes(xjit::Cpu{})));
  Check(user_plan.RunSparseGradient(xjit::Cpu{}, user_bags, xjit::Strided{upstream, 7},
                                    xjit::SparseGradient{rows, sums, &count}, scratch));
  for (std::int64_t k = 0; k < count * 2; ++k) users[rows[k / 2] * 2 + k % 2] -= 0.5F * sums[k];

  Expect(count == 1 && users == std::vector<float>{1, 2, 3, 4, 4, 5}, "only the user in the batch has learned");
  std::cout << "Pooled three tables into two feature rows, and updated " << count << " row of one.\n";
}

}  // namespace

int main() { return example::Main(Step); }
