// A gather on a device of your own. This one is a plain loop over floats.
#include <xjit/gather.h>

#include <algorithm>
#include <cstdint>
#include <iostream>
#include <vector>

struct MyDevice {};

template <>
struct xjit::GatherDevice<MyDevice> {
  template <class Index>
  static absl::Status Run(const MyDevice& /*device*/, const xjit::GatherTask<float, Index>& task) {
    const xjit::GatherSizes& sizes = task.sizes;
    float* to = task.out.data();
    for (std::int64_t plane = 0; plane < sizes.planes(); ++plane) {
      for (std::int64_t pick = 0; pick < sizes.picks; ++pick) {
        const std::int64_t position = plane / sizes.outer * sizes.picks + pick;
        const std::int64_t row = task.rule.Row(task.indices[position]);
        if (row != xjit::IndexRule::kNoRow) {
          to = std::copy_n(&task.params[(plane * sizes.rows + row) * sizes.slice], sizes.slice, to);
        } else if (task.rule.out_of_range == xjit::OutOfRange::kFill) {
          to = std::fill_n(to, sizes.slice, task.fill.front());
        } else {
          return task.plan.IndexError(position, task.indices[position]);
        }
      }
    }
    return absl::OkStatus();
  }
};

int main() {
  const std::vector<float> table = {1, 2, 3, 4};
  const std::vector<int> ids = {1, 9};
  std::vector<float> out(4);
  const auto plan = xjit::Gather({.out_of_range = xjit::OutOfRange::kFill}).Plan({2, 2}, {2});
  const absl::Status status = plan.ok() ? plan->Run(MyDevice{}, table, ids, out, -1) : plan.status();
  std::cout << status << '\n';
  return status.ok() && out == std::vector<float>{3, 4, -1, -1} ? 0 : 1;
}
