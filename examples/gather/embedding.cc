#include <xjit/gather.h>

#include <iostream>
#include <vector>

absl::Status LookUp() {
  const std::vector<float> table = {1, 2, 30, 40, 500, 600};  // Three rows of two.
  const std::vector<int> ids = {2, 0, 2};

  const absl::StatusOr<xjit::GatherPlan> plan = xjit::Gather().Plan({3, 2}, {3});
  if (!plan.ok()) return plan.status();
  std::vector<float> rows(plan->output_size());
  if (absl::Status status = plan->Run(xjit::Cpu{}, table, ids, rows); !status.ok()) return status;
  for (const float value : rows) std::cout << value << ' ';  // 500 600 1 2 500 600

  const std::vector<float> upstream(rows.size(), 1);
  std::vector<float> gradient(table.size());
  if (absl::Status status = plan->RunGradient(xjit::Cpu{}, upstream, ids, gradient); !status.ok()) return status;
  for (const float value : gradient) std::cout << value << ' ';  // 1 1 0 0 2 2
  return absl::OkStatus();
}

int main() {
  const absl::Status status = LookUp();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
