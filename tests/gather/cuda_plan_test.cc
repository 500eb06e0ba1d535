// What the CUDA device settles on the host: refusals, division and the choice of kernel.
#include <xjit/gather/planner.h>

#include <array>
#include <random>
#include <string>
#include <typeinfo>
#include <utility>
#include <vector>

#include "gather/runners/host_queue.h"
#include "support/catch.h"

namespace xjit::testing {
namespace {

namespace cuda = detail::cuda;

/// Notes what is launched, and runs nothing.
struct Recorder : HostQueue {
  Recorder() : HostQueue(kH100) {}

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): a Queue is a concept, so nothing is virtual.
  void Zero(void*, std::size_t) { launches.emplace_back("Zero"); }
  template <class Kernel>
  void Launch(const Kernel& kernel) {
    launches.emplace_back(typeid(Kernel).name());
    blocks = kernel.geometry().blocks;
  }

  std::vector<std::string> launches;
  std::int64_t blocks = 0;
};

Recorder Record(const GatherSizes& sizes) {
  Recorder recorder;
  const cuda::Indices indices{nullptr, {sizes.rows}, {}, sizeof(int), true};
  cuda::LaunchGather(recorder, {sizes, nullptr, nullptr, indices, {}});
  return recorder;
}

bool Chooses(const char* kernel, const GatherSizes& sizes) {
  return Record(sizes).launches.back().find(kernel) != std::string::npos;
}

TEST_CASE("The kernel follows from the slice's width and the table's size") {
  CHECK(Chooses("DirectKernel", {1, 1, 1000000, 100000, 256}));
  CHECK(Chooses("DirectKernel", {1, 1, 1000000, 100000, 4}));
  CHECK(Chooses("StripKernel", {4, 1, 8, 8, 1 << 22}));
  CHECK(Chooses("RealignKernel", {1, 1, 1000000, 100000, 33}));
  CHECK(Chooses("StagedKernel", {1000, 1, 2000, 2000, 4}));
  CHECK(Chooses("ColumnKernel", {1, 100000, 64, 64, 2}));
}

TEST_CASE("A gather is one launch however many indices it has, and an empty one is none") {
  const int picks = GENERATE(0, 1, 100000);
  const GatherPlan plan = *Gather().Plan({1}, {picks});
  const std::vector<int> params(1), indices(picks);
  std::vector<int> out(picks);
  const GatherTask<int, int> task{plan, plan.sizes(), {1}, params, indices, absl::MakeSpan(out), {}};
  GatherErrorSlot slot;
  Recorder queue;
  REQUIRE_OK(cuda::EnqueueGather(queue, task, &slot));
  CHECK(queue.launches.size() == (picks == 0 ? 0U : 1U));
}

TEST_CASE("No shape that fits in a terabyte needs too many blocks") {
  constexpr std::int64_t kHuge = std::int64_t{1} << 40;
  for (const GatherSizes& sizes :
       {GatherSizes{kHuge, 1, 1, 1, 1}, GatherSizes{1, kHuge, 1, 1, 1}, GatherSizes{1, 1, 1, kHuge, 1},
        GatherSizes{1, 1, 1, 1, kHuge}, GatherSizes{1, 1, 1, 1, kHuge + 1}, GatherSizes{kHuge / 512, 512, 1, 1, 1}}) {
    CHECK(Record(sizes).blocks > 0);
    CHECK(Record(sizes).blocks < (std::int64_t{1} << 31) + 1);
  }
}

TEMPLATE_TEST_CASE("Division by multiplication is exact", "", std::uint32_t, std::uint64_t) {
  constexpr int kBits = 8 * sizeof(TestType) - 1;
  constexpr TestType kLargest = (TestType{1} << kBits) - 1;
  std::mt19937_64 random(1);
  for (int i = 0; i < 2000; ++i) {
    const TestType near_power = (TestType{1} << (i % kBits)) + i % 3 - 1;
    const TestType divisor = std::max<TestType>(1, i < 500 ? near_power : (random() & kLargest) >> (i % kBits));
    const TestType multiple = kLargest / divisor * divisor;
    for (const TestType dividend : {TestType{0}, divisor - 1, divisor, multiple - 1, multiple, kLargest}) {
      const auto result = cuda::Divisor<TestType>(divisor).Divide(dividend);
      REQUIRE((result.quotient == dividend / divisor && result.remainder == dividend % divisor));
    }
  }
}

TEST_CASE("A call is refused, with nothing launched, for a missing or misplaced slot, scratch or a huge fill") {
  const GatherPlan plan = *Gather().Plan({8}, {1});
  std::array<double, 8> params{};
  std::array<double, 1> out{};
  const std::array<int, 1> indices{};
  GatherErrorSlot slot{};
  Recorder queue;
  const GatherTask<double, int> gather{plan, plan.sizes(), {8}, params, indices, absl::MakeSpan(out), {}};
  const absl::Status no_slot = cuda::EnqueueGather(queue, gather, nullptr);
  CHECK(CauseOf<GatherError>(no_slot) == GatherError::kMissingErrorSlot);
  CHECK(std::string(no_slot.message()) ==
        "gather: the error policy has nowhere to report a bad index: give xjit::Cuda a GatherErrorSlot in device "
        "memory, or set out_of_range to kFill, kClamp or kWrap");
  CHECK(std::string(cuda::EnqueueGather(queue, gather, reinterpret_cast<GatherErrorSlot*>(params.data())).message()) ==
        "gather: the error slot overlaps params");

  for (const auto& [name, memory] : {std::pair<std::string, const void*>{"params", params.data()},
                                     {"indices", indices.data()},
                                     {"out", out.data()},
                                     {"the error slot", &slot}}) {
    queue.MakeUnreachable(memory);
    CHECK(std::string(cuda::EnqueueGather(queue, gather, &slot).message()) ==
          "gather: " + name + " is in host memory that the GPU cannot reach, want device memory");
  }
  queue.MakeUnreachable(nullptr);

  const GatherGradientTask<double, int> gradient{plan, plan.sizes(), {8}, out, indices, absl::MakeSpan(params)};
  std::vector<std::byte> scratch(cuda::GradientScratchBytes<double>(queue, plan.sizes()) - 1);
  CHECK(CauseOf<GatherError>(cuda::EnqueueGradient(queue, gradient, &slot, absl::MakeSpan(scratch))) ==
        GatherError::kBufferSize);
  const auto refusal_of_scratch_at = [&](const void* start) {
    const absl::Span<std::byte> one_byte(static_cast<std::byte*>(const_cast<void*>(start)), 1);
    return std::string(cuda::EnqueueGradient(queue, gradient, &slot, one_byte).message());
  };
  CHECK(refusal_of_scratch_at(out.data()) == "gather: scratch overlaps upstream");
  CHECK(refusal_of_scratch_at(indices.data()) == "gather: scratch overlaps indices");
  CHECK(refusal_of_scratch_at(params.data()) == "gather: scratch overlaps gradient");
  CHECK(refusal_of_scratch_at(&slot) == "gather: the error slot overlaps scratch");

  std::vector<std::byte> fill(257);
  CHECK(cuda::FillPattern::Of(fill).has_value());
  fill.back() = std::byte{1};
  CHECK_FALSE(cuda::FillPattern::Of(fill).has_value());
  CHECK(cuda::FillPattern::Of(absl::MakeSpan(fill).subspan(1)).has_value());
  CHECK(queue.launches.empty());
}

}  // namespace
}  // namespace xjit::testing
