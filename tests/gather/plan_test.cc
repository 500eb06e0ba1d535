// Shapes, the order of the checks, buffers, and a device from outside.
#include <xjit/gather.h>

#include <array>
#include <limits>
#include <list>
#include <span>
#include <vector>

#include "gather/idle_gpu.h"
#include "support/catch.h"

namespace {

/// A device of the user's own, which writes the output backwards.
struct Backwards {
  int* runs;
};

}  // namespace

template <>
struct xjit::GatherDevice<Backwards> {
  template <class Index>
  static absl::Status Run(const Backwards& device, const GatherTask<float, Index>& task) {
    ++*device.runs;
    const GatherSizes& sizes = task.sizes;
    absl::Status status;
    for (auto i = static_cast<std::int64_t>(task.out.size()); i-- > 0;) {
      const std::int64_t plane = i / sizes.slice / sizes.picks;
      const std::int64_t position = plane / sizes.outer * sizes.picks + i / sizes.slice % sizes.picks;
      const std::int64_t row = task.rule.Row(task.indices[position]);
      if (row == IndexRule::kNoRow) {
        status = task.plan.IndexError(position, task.indices[position]);
      } else {
        task.out[i] = task.params[(plane * sizes.rows + row) * sizes.slice + i % sizes.slice];
      }
    }
    return status;
  }
};

namespace xjit {
namespace {

using Floats = std::vector<float>;
using Ints = std::vector<int>;
constexpr std::int64_t kMin = std::numeric_limits<std::int64_t>::min();
constexpr std::int64_t kMax = std::numeric_limits<std::int64_t>::max();

template <class Device, class Params, class Indices, class Out>
concept Runs = requires(const GatherPlan& plan, Device device, Params params, Indices indices, Out out) {
  plan.Run(device, params, indices, out);
};
static_assert(Runs<Cpu, Floats, Ints, std::span<float>> && Runs<Backwards, Floats, Ints, Floats>);
static_assert(!Runs<int, Floats, Ints, Floats>, "not a device");
static_assert(!Runs<Backwards, Ints, Ints, Ints>, "a type that the device does not take");
static_assert(!Runs<Cpu, Floats, Floats, Floats>, "indices are integers");
static_assert(!Runs<Cpu, Floats, Ints, Ints>, "the output has the type of params");
static_assert(!Runs<Cpu, Floats, Ints, const Floats>, "the output is written");
static_assert(!Runs<Cpu, std::list<float>, Ints, Floats>, "buffers are contiguous");
static_assert(std::is_trivially_copyable_v<Cpu> && Gather({}).options().batch_dims == 0);
static_assert(Gather({.axis = 0, .batch_dims = 0}).options().axis == 0,
              "g++ 12 can take two zeros for a pointer and a size");
static_assert(!std::is_reference_v<decltype(Gather().options())>, "the options outlive a temporary Gather");

using testing::IdleGpu;
using FloatSpan = absl::Span<float>;
using IntSpan = std::span<const int>;
static_assert(Runs<IdleGpu, FloatSpan, IntSpan, FloatSpan>);
static_assert(!Runs<IdleGpu, Floats, IntSpan, FloatSpan> && !Runs<IdleGpu, std::array<float, 2>, IntSpan, FloatSpan>);
static_assert(!Runs<IdleGpu, FloatSpan, Ints, FloatSpan> && !Runs<IdleGpu, FloatSpan, IntSpan, Floats>);

template <class Upstream, class Indices, class Gradient>
concept GpuSums = requires(const GatherPlan& plan, Upstream upstream, Indices indices, Gradient gradient) {
  plan.RunGradient(IdleGpu{}, upstream, indices, gradient);
};
static_assert(GpuSums<FloatSpan, IntSpan, FloatSpan> && !GpuSums<Floats, IntSpan, FloatSpan>);
static_assert(!GpuSums<FloatSpan, Ints, FloatSpan> && !GpuSums<FloatSpan, IntSpan, Floats>);

template <class Device, class Params, class Indices, class Out>
concept RunsBytes = requires(const GatherPlan& plan, Device device, Params params, Indices indices, Out out) {
  plan.RunBytes(device, 4, params, indices, out);
};
using Bytes = std::vector<std::byte>;
using ByteSpan = absl::Span<std::byte>;
static_assert(RunsBytes<Cpu, Bytes, Ints, ByteSpan> && RunsBytes<IdleGpu, ByteSpan, IntSpan, ByteSpan>);
static_assert(!RunsBytes<IdleGpu, Bytes, IntSpan, ByteSpan> && !RunsBytes<IdleGpu, ByteSpan, Ints, ByteSpan>);
static_assert(!RunsBytes<IdleGpu, ByteSpan, IntSpan, Bytes>);

Shape OutputShape(const GatherOptions& options, const Shape& params, const Shape& indices) {
  return Gather(options).Plan(params, indices).value().output_shape();
}

void CheckRefusal(const absl::Status& status, GatherError cause, const std::string& message) {
  CHECK(status.code() == absl::StatusCode::kInvalidArgument);
  CHECK(CauseOf<GatherError>(WithContext(status, "layer 3")) == cause);
  CHECK(std::string(status.message()) == "gather: " + message);
}

absl::Status PlanStatus(const GatherOptions& options, const Shape& params, const Shape& indices) {
  return Gather(options).Plan(params, indices).status();
}

TEST_CASE("The axis gives way to the dimensions of the indices that follow the batch") {
  CHECK(OutputShape({.axis = 2, .batch_dims = 1}, {2, 3, 4, 5}, {2, 6, 7}) == Shape{2, 3, 6, 7, 5});
  CHECK(OutputShape({.axis = -2, .batch_dims = -2}, {2, 3, 4, 5}, {2, 6, 7}) == Shape{2, 3, 6, 7, 5});
  CHECK(OutputShape({}, {5}, {}).empty());
  CHECK(OutputShape({}, Shape(6, 2), Shape(6, 3)).size() == 11);
  CHECK(OutputShape({}, Shape(40, 1), Shape(40, 1)).size() == 79);
}

TEST_CASE("An unset axis is the first dimension after the resolved batch") {
  CHECK(OutputShape({.batch_dims = -1}, {2, 3, 4}, {2, 2}) == Shape{2, 2, 4});
}

TEST_CASE("One Gather serves index ranks that differ") {
  const Gather gather({.axis = 2, .batch_dims = -1});
  for (int round = 0; round < 2; ++round) {
    CHECK(gather.Plan({2, 3, 4}, {2, 5})->output_shape() == Shape{2, 3, 5});
    CHECK(gather.Plan({2, 3, 4}, {2, 3, 5})->output_shape() == Shape{2, 3, 5});
  }
}

TEST_CASE("The first check that fails is reported, though every later one would fail too") {
  CheckRefusal(PlanStatus({.axis = 9, .batch_dims = 9}, {}, {7}), GatherError::kParamsRank,
               "params is a scalar, want rank 1 or more");
  CheckRefusal(PlanStatus({.axis = 2, .batch_dims = 9}, {2, 3}, {7}), GatherError::kAxisRange,
               "axis is 2, want -2 to 1 for params of rank 2");
  CheckRefusal(PlanStatus({.axis = 0, .batch_dims = 3}, {2, 3}, {7, 7}), GatherError::kBatchDimsRange,
               "batch_dims is 3, want -2 to 2 for indices of rank 2");
  CheckRefusal(PlanStatus({.axis = 0, .batch_dims = 2}, {2, 3}, {7, 7}), GatherError::kBatchDimsRank,
               "there are 2 batch dimensions, want fewer than the rank of params, 2");
  CheckRefusal(PlanStatus({.axis = -2, .batch_dims = -1}, {2, 3}, {7, 7}), GatherError::kAxisBeforeBatch,
               "the axis is dimension 0, want one after the 1 batch dimensions");
  CheckRefusal(PlanStatus({.batch_dims = 1}, {1, 3}, {7, 7}), GatherError::kBatchMismatch,
               "batch dimension 0 is 1 in params and 7 in indices, want them equal");
  CheckRefusal(PlanStatus({.batch_dims = 2}, {7, 3, 3}, {7, 4}), GatherError::kBatchMismatch,
               "batch dimension 1 is 3 in params and 4 in indices, want them equal");

  const GatherPlan plan = *Gather().Plan({32768}, {1});
  Floats out(1);
  CheckRefusal(plan.Run(Cpu{}, Floats(32768), std::array<std::int16_t, 1>{-1}, out), GatherError::kIndexTypeNarrow,
               "the axis has 32768 rows, want at most 32767 for int16 indices");
  CHECK_OK(plan.Run(Cpu{}, Floats(32768), std::array<std::uint8_t, 1>{255}, out));
  CHECK_OK(Gather().Plan({32767}, {1})->Run(Cpu{}, Floats(32767), std::array<std::int16_t, 1>{32766}, out));
  CheckRefusal(Gather().Plan({1LL << 31, 0}, {0})->Run(Cpu{}, Floats(), Ints(), Floats()),
               GatherError::kIndexTypeNarrow,
               "the axis has 2147483648 rows, want at most 2147483647 for int32 indices");
}

TEST_CASE("Extreme arguments are compared before anything is done to them") {
  const std::int64_t extreme = GENERATE(kMin, kMax, std::int64_t{1} << 32, std::int64_t{INT32_MIN});
  CHECK(CauseOf<GatherError>(PlanStatus({.axis = extreme}, {1, 1}, {1})) == GatherError::kAxisRange);
  CHECK(CauseOf<GatherError>(PlanStatus({.batch_dims = extreme}, {1, 1}, {1})) == GatherError::kBatchDimsRange);
}

TEST_CASE("A negative dimension or a size that overflows is refused") {
  CheckRefusal(PlanStatus({}, {0, -1}, {1}), GatherError::kBadShape,
               "params has shape [0,-1], want no negative dimension");
  CheckRefusal(PlanStatus({}, {2, 1LL << 32}, {1LL << 31}), GatherError::kBadShape,
               "the output has shape [2147483648,4294967296], want fewer than 2^63 elements");
  CHECK_OK(PlanStatus({}, {2, 1LL << 32}, {(1LL << 31) - 1}));
  CheckRefusal(Gather().Plan({1LL << 62}, {0})->RunBytes(Cpu{}, 4, {}, std::vector<std::int64_t>(), {}),
               GatherError::kBadShape, "the size in bytes of params overflows");
}

TEST_CASE("A buffer of the wrong length is refused before anything is written") {
  const GatherPlan plan = *Gather().Plan({3, 2}, {2});
  Floats out(4, 9);
  CheckRefusal(plan.Run(Cpu{}, Floats(5), Ints(2), out), GatherError::kBufferSize,
               "params has 5 elements, want 6 for shape [3,2]");
  CheckRefusal(plan.Run(Cpu{}, Floats(6), Ints(3), out), GatherError::kBufferSize,
               "indices has 3 elements, want 2 for shape [2]");
  CheckRefusal(plan.Run(Cpu{}, Floats(6), Ints(2), std::span(out).first(3)), GatherError::kBufferSize,
               "out has 3 elements, want 4 for shape [2,2]");
  CheckRefusal(plan.RunGradient(Cpu{}, Floats(4), Ints(2), out), GatherError::kBufferSize,
               "gradient has 4 elements, want 6 for shape [3,2]");
  CheckRefusal(plan.Run(Cpu{}, absl::Span<float>(nullptr, 6), Ints(2), out), GatherError::kBufferSize,
               "params is null");
  CHECK(out == Floats(4, 9));
}

TEST_CASE("A written buffer may touch the others but not overlap them") {
  const GatherPlan plan = *Gather().Plan({2}, {2});
  Ints memory = {0, 0, 1, 0, 7, 8};
  const auto at = [&](int first) { return std::span(memory).subspan(first, 2); };
  CheckRefusal(plan.Run(Cpu{}, at(4), Ints(2), at(3)), GatherError::kBufferOverlap, "out overlaps params");
  CheckRefusal(plan.Run(Cpu{}, at(4), at(0), at(1)), GatherError::kBufferOverlap, "out overlaps indices");
  CheckRefusal(plan.RunGradient(Cpu{}, at(4), at(0), at(4)), GatherError::kBufferOverlap, "gradient overlaps upstream");
  CHECK(memory == Ints{0, 0, 1, 0, 7, 8});
  CHECK_OK(plan.Run(Cpu{}, at(4), at(0), at(2)));
  CHECK(memory == Ints{0, 0, 7, 7, 7, 8});
}

TEST_CASE("A policy is read from its name, in any letter case, and a plan says which it has") {
  for (const auto& [name, policy] : {std::pair{"error", OutOfRange::kError},
                                     {"raise", OutOfRange::kError},
                                     {"FILL", OutOfRange::kFill},
                                     {"Clamp", OutOfRange::kClamp},
                                     {"clip", OutOfRange::kClamp},
                                     {"wrap", OutOfRange::kWrap}}) {
    CHECK(Gather({.out_of_range = ParseOutOfRange(name).value()}).Plan({2}, {1})->out_of_range() == policy);
  }
  CHECK(std::string(ParseOutOfRange("drop\n").status().message()) ==
        R"(gather: out_of_range is "drop\n", want error, fill, clamp or wrap)");
}

TEST_CASE("A number that names no policy is refused") {
  const int number = GENERATE(-1, 4);
  CHECK(std::string(PlanStatus({.out_of_range = static_cast<OutOfRange>(number)}, {2}, {1}).message()) ==
        "gather: out_of_range is " + std::to_string(number) + ", want kError, kFill, kClamp or kWrap");
}

TEST_CASE("A device from outside gets checked tasks, and reports as the others do") {
  const GatherPlan plan = *Gather({.batch_dims = 1}).Plan({2, 2}, {2, 1});
  const float params[] = {1, 2, 3, 4};
  Floats out(2);
  int runs = 0;
  CHECK_OK(plan.Run(Backwards{&runs}, params, Ints{1, 0}, out));
  CHECK(out == Floats{2, 3});
  CHECK(plan.Run(Backwards{&runs}, params, Ints{5, 6}, out) == plan.Run(Cpu{}, params, Ints{5, 6}, out));
  CHECK_FALSE(plan.Run(Backwards{&runs}, params, Ints{1}, out).ok());
  CHECK(runs == 2);
}

}  // namespace
}  // namespace xjit
