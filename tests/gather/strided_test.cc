// Strided arguments. suite/random_test.cc has the kernels' tests.
#include <xjit/gather.h>

#include <cstdint>
#include <numeric>
#include <string>
#include <vector>

#include "gather/idle_gpu.h"
#include "support/catch.h"

namespace xjit::testing {
namespace {

struct StridedTable {
  StridedTable() { std::iota(table.begin(), table.end(), 0); }

  std::vector<float> table = std::vector<float>(10);  // Three rows of two, four apart.
  const std::vector<int> ids = {2, 0};
  std::vector<float> out = std::vector<float>(6, -1);
  const GatherPlan plan = *Gather().Plan({3, 2}, {2});
};

template <class Device, class Params>
constexpr bool kRunsOn = requires(GatherPlan plan, Device device, Params params, absl::Span<float> out) {
  plan.Run(device, params, absl::Span<const int>(), out);
};

TEST_CASE_METHOD(StridedTable, "Rows are gathered from some columns of one matrix into some columns of another") {
  const auto gather_into = [&](absl::Span<float> features) {
    // Rows of two, from every fourth float of `table`, go to columns 1 and 2 of a matrix of three.
    return plan.Run(xjit::Cpu{}, xjit::Strided{table, 4}, ids, xjit::Strided{features.subspan(1), 3});
  };
  REQUIRE(gather_into(absl::MakeSpan(out)).ok());
  CHECK(out == std::vector<float>{-1, 8, 9, -1, 0, 1});
}

TEST_CASE_METHOD(StridedTable, "Where an index picks within a row, the stride is that row's") {
  const GatherPlan columns = *Gather({.axis = 1, .out_of_range = OutOfRange::kFill}).Plan({2, 2}, {2});
  REQUIRE(columns.Run(Cpu{}, Strided{table, 4}, ids, Strided{out, 3}, 7).ok());
  CHECK(out == std::vector<float>{7, 0, -1, 7, 4, -1});
}

TEST_CASE_METHOD(StridedTable, "Strings can be strided, and the other buffer dense") {
  const std::vector<std::string> words = {"a", "-", "b", "-", "c"};
  std::vector<std::string> picked(2);
  REQUIRE(Gather().Plan({3}, {2})->Run(Cpu{}, Strided{words, 2}, ids, picked).ok());
  CHECK(picked == std::vector<std::string>{"c", "a"});
}

TEST_CASE_METHOD(StridedTable, "Rows that overlap or pass the end of their range are refused, and nothing is written") {
  const auto message = [&](std::int64_t params_stride, std::vector<float>& to, std::int64_t out_stride) {
    return std::string(plan.Run(Cpu{}, Strided{table, params_stride}, ids, Strided{to, out_stride}).message());
  };
  CHECK(message(1, out, 2) == "gather: params has a row stride of 1, want 2 or more");
  CHECK(message(4, out, -3) == "gather: out has a row stride of -3, want 2 or more");
  CHECK(message(5, out, 2) == "gather: params has 10 elements, too few for 3 rows of 2 with a stride of 5");
  CHECK(message(4, out, 5) == "gather: out has 6 elements, too few for 2 rows of 2 with a stride of 5");
  CHECK(message(INT64_MAX, out, 2).starts_with("gather: params has 10 elements, too few"));
  CHECK(message(4, table, 2) == "gather: out overlaps params");
  CHECK(std::string(plan.Run(Cpu{}, Strided{table, 4}, ids, out).message()) ==
        "gather: out has 6 elements, want 4 for shape [2,2]");
  CHECK(out == std::vector<float>(6, -1));
}

TEST_CASE_METHOD(StridedTable, "The strides of a very long last axis do not overflow") {
  constexpr std::int64_t kLong = std::int64_t{1} << 40;
  const GatherPlan no_rows = *Gather({.axis = 1}).Plan({0, kLong}, {2});
  CHECK(no_rows.Run(Cpu{}, Strided{table, kLong}, std::vector<std::int64_t>{2, 0}, absl::Span<float>()).ok());
}

static_assert(kRunsOn<Cpu, Strided<absl::Span<const float>>> && kRunsOn<IdleGpu, absl::Span<const float>>);
static_assert(!kRunsOn<IdleGpu, Strided<absl::Span<const float>>>, "It would read the rows as dense ones.");

}  // namespace
}  // namespace xjit::testing
