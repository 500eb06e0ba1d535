// What a plan accepts as arguments, and what it refuses before any work is done.
#include <absl/types/span.h>
#include <xjit/lookup.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "lookup/host_device.h"
#include "support/catch.h"

namespace xjit::testing {
namespace {

std::string Said(const absl::Status& status) { return std::string(status.message()); }

HostDevice AnyHostDevice() {
  return GENERATE(HostDevice(Reference{}), HostDevice(detail::lookup::Processor(Cpu{})),
                  HostDevice(LookupOnHostQueue{}));
}

struct Small {
  LookupPlan plan = *Lookup().Plan({.rows = 3, .width = 2, .bags = 2, .indices = 4});
  std::vector<float> table = {1, 2, 30, 40, 500, 600};
  std::vector<int> indices = {0, 2, 1, 1};
  std::vector<int> offsets = {0, 2, 4};
  std::vector<float> out = std::vector<float>(4);
  std::vector<float> sums = {501, 602, 60, 80};
};

TEST_CASE("A plan refuses sizes and options that mean nothing") {
  const auto cause = [](const LookupOptions& options, const LookupSizes& sizes) {
    return CauseOf<GatherError>(Lookup(options).Plan(sizes).status());
  };
  CHECK(cause({}, {}) == std::nullopt);
  CHECK(Lookup({}).options().pooling == Pooling::kSum);
  CHECK(cause({}, {.bags = -1}) == GatherError::kBadShape);
  CHECK(cause({}, {.width = Lookup::kMaxWidth}) == std::nullopt);
  CHECK(cause({}, {.width = Lookup::kMaxWidth + 1}) == GatherError::kBadShape);
  CHECK(cause({}, {.rows = INT64_MAX, .width = 2}) == GatherError::kBadShape);
  CHECK(cause({.out_of_range = OutOfRange::kWrap}, {.bags = 1, .indices = 1}) == GatherError::kIndexRange);
  CHECK(cause({.padding_row = -3}, {.rows = 3}) == std::nullopt);
  CHECK(cause({.padding_row = -4}, {.rows = 3}) == GatherError::kBadOption);
  CHECK(Said(Lookup({.padding_row = 3}).Plan({.rows = 3}).status()) == "lookup: padding_row = 3 is not in [-3, 3)");
  CHECK(Lookup().Plan({.bags = 1, .indices = std::int64_t{1} << 31})->GradientScratchBytes(Cpu{}).status().code() ==
        absl::StatusCode::kInvalidArgument);
}

TEST_CASE_METHOD(Small, "An argument of the wrong size is refused by name, and nothing is written") {
  const Bags bags{indices, offsets};
  const auto refusal = [&](const auto&... arguments) { return Said(plan.Run(Reference{}, arguments..., out)); };
  CHECK(refusal(sums, bags) == "lookup: the table has 4 elements, want 6 for 3 rows of width 2");
  CHECK(refusal(Strided{table, 3}, bags) == "lookup: the table has 6 elements, want at least 8 for 3 rows of width 2");
  CHECK(refusal(Strided{table, -2}, bags) == "lookup: the table has a row stride of -2 elements, want at least 2");
  CHECK(refusal(Strided{table, INT64_MAX}, bags) == "lookup: the size of the table overflows");
  CHECK(refusal(Quantized<8>(std::vector<std::uint8_t>(6)), bags) ==
        "lookup: the table has 6 bytes, want 30 for 3 rows of width 2");
  CHECK(refusal(table, Bags{offsets, offsets}) == "lookup: indices has 3 elements, want 4, as planned");
  CHECK(refusal(table, Bags{indices, indices}) ==
        "lookup: offsets has 4 elements, want 3, one more than there are bags");
  CHECK(refusal(table, Bags{indices, offsets, table}) == "lookup: weights has 6 elements, want 4, one for each index");
  CHECK(refusal(table, Bags{indices, FixedLength{3}}) == "lookup: 2 bags of length 3 do not make 4 indices");
  CHECK(refusal(table, Bags{indices, offsets, out}) == "lookup: out overlaps weights");
  CHECK(out == std::vector<float>(4));
  CHECK(Said(plan.Run(Reference{}, table, bags, absl::MakeSpan(table).subspan(2))) == "lookup: out overlaps the table");
}

TEST_CASE_METHOD(Small, "Indices and offsets may be any integers, and bags may have one length") {
  const HostDevice device = AnyHostDevice();
  const auto pool = [&](const auto& bags) {
    out.assign(4, 0);
    const absl::Status status = plan.Run(device, table, bags, out);
    return status.ok() && out == sums ? "right" : Said(status);
  };
  CHECK(pool(Bags{indices, FixedLength{2}}) == "right");
  CHECK(pool(Bags{std::array<std::int16_t, 4>{0, 2, 1, 1}, std::vector<std::uint8_t>{0, 2, 4}}) == "right");
  CHECK(pool(Bags{std::vector<std::int8_t>{0, -2, 1, 1}, offsets}) == "lookup: indices[1] = -2 is not in [0, 3)");
  CHECK(pool(Bags{std::vector<unsigned long long>{0, ~0ULL, 1, 1}, offsets}) ==
        "lookup: indices[1] = 18446744073709551615 is not in [0, 3)");
  CHECK(pool(Bags{indices, std::vector<std::uint64_t>{0, UINT64_MAX, 4}}) ==
        "lookup: offsets[1] = 18446744073709551615 is more than the number of indices, 4");
}

TEMPLATE_TEST_CASE("A result and an upstream gradient of 16 bits are rounded once", "", Float16, BFloat16) {
  const HostDevice device = AnyHostDevice();
  constexpr int kWidth = 19;
  std::vector<float> table(kWidth);
  for (int k = 0; k < kWidth; ++k) table[k] = k == 0 ? 1e30F : (257.0F + 2 * k) * (k % 2 == 0 ? 8 : -0.25F) / 3;
  const LookupPlan plan = *Lookup().Plan({.rows = 1, .width = kWidth, .bags = 1, .indices = 3});
  const Bags bags{std::vector<int>(3), FixedLength{3}};
  std::vector<TestType> out(kWidth), sums(kWidth);
  REQUIRE_OK(plan.Run(device, table, bags, out));
  std::int64_t rows[1], count = 0;
  std::vector<std::byte> scratch(*plan.GradientScratchBytes(device));
  REQUIRE_OK(plan.RunSparseGradient(device, bags, out, SparseGradient{rows, sums, &count}, scratch));
  for (int k = 0; k < kWidth; ++k) {
    CHECK(static_cast<float>(out[k]) == static_cast<float>(TestType(3 * table[k])));
    CHECK(static_cast<float>(sums[k]) == static_cast<float>(TestType(3 * static_cast<float>(out[k]))));
  }
}

TEST_CASE_METHOD(Small, "A gradient refuses too little room or scratch, and kMax without its table") {
  std::vector<std::int64_t> rows(3);
  std::vector<float> gradient(6);
  std::int64_t count = 0;
  std::vector<std::byte> scratch(*plan.GradientScratchBytes(Cpu{}));
  const Bags bags{indices, offsets};
  const auto cause = [&](const LookupPlan& with, std::vector<float>& to, std::int64_t* counter, std::size_t missing) {
    return CauseOf<GatherError>(with.RunSparseGradient(Cpu{}, bags, sums, SparseGradient{rows, to, counter},
                                                       absl::MakeSpan(scratch).subspan(missing)));
  };
  CHECK(cause(plan, gradient, &count, 0) == std::nullopt);
  CHECK(cause(plan, gradient, &count, 1) == GatherError::kBufferSize);
  CHECK(cause(plan, out, &count, 0) == GatherError::kBufferSize);
  CHECK(cause(plan, gradient, nullptr, 0) == GatherError::kBufferSize);
  CHECK(cause(plan, gradient, &rows[2], 0) == GatherError::kBufferOverlap);
  const LookupPlan max = *Lookup({.pooling = Pooling::kMax}).Plan(plan.sizes());
  CHECK(cause(max, gradient, &count, 0) == GatherError::kBadOption);
  CHECK(CauseOf<GatherError>(max.RunWeightsGradient(Reference{}, table, bags, sums, sums)) ==
        GatherError::kBufferOverlap);
  CHECK(CauseOf<GatherError>(max.RunWeightsGradient(Cpu{}, table, bags, sums, out)) == GatherError::kBufferSize);
}

TEST_CASE("A sparse gradient's memory grows with the indices, and not with the table") {
  const HostDevice device = AnyHostDevice();
  constexpr std::int64_t kRows = std::int64_t{1} << 50;
  const LookupPlan plan = *Lookup().Plan({.rows = kRows, .width = 1, .bags = 3, .indices = 3});
  std::vector<std::byte> scratch(*plan.GradientScratchBytes(device));
  CHECK(scratch.size() < 16384);
  std::vector<std::int64_t> rows(plan.max_gradient_rows());
  std::vector<float> sums(rows.size());
  std::int64_t count = 0;
  const Bags bags{std::vector<std::int64_t>{kRows - 1, kRows / 2, kRows - 1}, FixedLength{1}};
  REQUIRE_OK(
      plan.RunSparseGradient(device, bags, std::vector<float>{1, 2, 4}, SparseGradient{rows, sums, &count}, scratch));
  CHECK(count == 2);
  CHECK(rows == std::vector<std::int64_t>{kRows / 2, kRows - 1, 0});
  CHECK(sums == std::vector<float>{2, 5, 0});
}

TEST_CASE("A gather on axis 0 has a sparse gradient, which is the touched rows of its dense one") {
  const HostDevice device = AnyHostDevice();
  const GatherPlan gather =
      *Gather({.out_of_range = OutOfRange::kFill, .negative_from_end = true}).Plan({4, 1, 2}, {2, 2});
  const std::vector<int> indices = {-1, 9, 1, 3};
  const std::vector<float> upstream = {1, 2, 3, 4, 5, 6, 7, 8};
  std::vector<float> dense(8), sums(8);
  REQUIRE_OK(gather.RunGradient(Reference{}, upstream, indices, dense));
  const LookupPlan plan = *PlanAsLookup(gather);
  std::vector<std::int64_t> rows(plan.max_gradient_rows());
  std::vector<std::byte> scratch(*plan.GradientScratchBytes(device));
  std::int64_t count = 0;
  REQUIRE_OK(plan.RunSparseGradient(device, Bags{indices, FixedLength{1}}, upstream, SparseGradient{rows, sums, &count},
                                    scratch));
  CHECK(count == 2);
  CHECK(rows == std::vector<std::int64_t>{1, 3, 0, 0});
  CHECK(sums == std::vector<float>{dense[2], dense[3], dense[6], dense[7], 0, 0, 0, 0});

  CHECK(PlanAsLookup(*Gather().Plan({4, 3}, {0}))->sizes().width == 3);
  CHECK(Said(PlanAsLookup(*Gather({.axis = 1}).Plan({4, 4}, {4})).status()) ==
        "lookup: the gather picks along another axis than 0");
}

TEST_CASE_METHOD(Small, "Many tables are one launch, and must have the same number of bags") {
  int launches = 0;
  const HostDevice device = LookupOnHostQueue{.launches = &launches};
  std::vector lookups(200, TableLookup<HostDevice>(plan, table, Bags{indices, offsets}));
  std::vector<float> features(200 * 4);
  CHECK_OK(RunLookups(device, lookups, features));
  CHECK(launches == 1);
  CHECK(features.back() == 80);
  CHECK_OK(RunLookups(device, {}, std::vector<float>()));
  CHECK(Said(RunLookups(device, lookups, out)) == "lookup: out has 4 elements, want 800 for 2 rows of width 400");
  lookups[9] = {*Lookup().Plan({3, 2, 1, 4}), table, Bags{indices, FixedLength{4}}};
  CHECK(Said(RunLookups(device, lookups, features)) == "lookup: table 9: there are 1 bags, want 2 as in table 0");
  lookups[5] = {plan, sums, Bags{indices, offsets}};
  CHECK(BadTableNumber(RunLookups(device, lookups, features)) == 5);
}

TEST_CASE("On CUDA, offsets need an error slot, and host memory is refused") {
  using namespace detail::lookup;
  const int numbers[] = {0, 0};
  Task task{.rule = {1, OutOfRange::kFill}, .bags = 1, .index_count = 1, .indices = Integers::Of(numbers), .length = 1};
  HostQueue queue(kH100);
  CHECK_OK(CheckCudaTask(queue, task, nullptr, {}));
  task.offsets = task.indices;
  CHECK(CauseOf<GatherError>(CheckCudaTask(queue, task, nullptr, {})) == GatherError::kMissingErrorSlot);
  GatherErrorSlot slot;
  queue.MakeUnreachable(numbers);
  CHECK(CauseOf<GatherError>(CheckCudaTask(queue, task, &slot, {})) == GatherError::kBufferLayout);
}

TEST_CASE("The weights' gradient of bags that are all empty needs no memory") {
  const LookupPlan plan = *Lookup({Pooling::kMean}).Plan({.rows = 1, .width = 1, .bags = 2, .indices = 0});
  const std::vector<float> table = {1}, upstream = {1, 1};
  const Bags bags{std::vector<int>(), FixedLength{0}};
  CHECK_OK(plan.RunWeightsGradient(AnyHostDevice(), table, bags, upstream, absl::Span<float>()));
}

template <class Table, class AnyBags, class Out>
constexpr bool kPools =
    requires(const LookupPlan& plan, Table table, AnyBags bags, Out out) { plan.Run(Cpu{}, table, bags, out); };
using IntBags = Bags<std::vector<int>, FixedLength>;
static_assert(kPools<absl::Span<const Float16>, IntBags, Strided<absl::Span<float>>>);
static_assert(!kPools<std::vector<double>, IntBags, std::vector<float>>);
static_assert(!kPools<std::vector<std::byte>, IntBags, std::vector<float>>);
static_assert(!kPools<std::vector<float>, IntBags, absl::Span<const float>>);
static_assert(!kPools<std::vector<float>, Bags<std::vector<float>, FixedLength>, std::vector<float>>);

}  // namespace
}  // namespace xjit::testing
