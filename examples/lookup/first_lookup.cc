#include <xjit/lookup.h>

#include <iostream>
#include <vector>

absl::Status Pool() {
  const std::vector<float> table = {1, 2, 30, 40, 500, 600};  // Three rows of two.
  const std::vector<int> indices = {0, 2, 1};
  const std::vector<int> offsets = {0, 2, 2, 3};  // The bags are rows 0 and 2, no row, and row 1.

  const xjit::Lookup lookup({.pooling = xjit::Pooling::kMean});
  const absl::StatusOr<xjit::LookupPlan> plan = lookup.Plan({.rows = 3, .width = 2, .bags = 3, .indices = 3});
  if (!plan.ok()) return plan.status();
  std::vector<float> out(plan->output_size());
  const absl::Status status = plan->Run(xjit::Cpu{}, table, xjit::Bags{indices, offsets}, out);
  if (!status.ok()) return status;
  for (const float value : out) std::cout << value << ' ';  // 250.5 301 0 0 30 40
  return absl::OkStatus();
}

int main() {
  const absl::Status status = Pool();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
