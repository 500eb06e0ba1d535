// The CUDA error slot across several calls, on the host queue.
#include <absl/status/status.h>
#include <absl/types/span.h>
#include <xjit/gather/planner.h>
#include <xjit/gather/reference.h>

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <latch>
#include <string>
#include <vector>

#include "gather/runners/host_queue.h"
#include "gather/thread_executor.h"
#include "support/catch.h"

namespace xjit::testing {
namespace {

namespace kernels = detail::cuda;

/// Keeps each kernel with its arguments, as a captured graph does.
struct CapturingQueue : HostQueue {
  using HostQueue::HostQueue;

  template <class Kernel>
  void Launch(const Kernel& kernel) {
    nodes.emplace_back([this, kernel] { HostQueue::Launch(kernel); });
  }
  void Replay() const {
    for (const auto& node : nodes) node();
  }

  std::vector<std::function<void()>> nodes;
};

/// A gather from a vector, whose indices start as zeros.
struct SlotCall {
  SlotCall(std::int64_t rows, const Shape& shape, const GatherOptions& options = {})
      : plan(*Gather(options).Plan({rows}, shape)),
        rule{rows, options.out_of_range, options.negative_from_end},
        params(rows),
        indices(plan.output_size()),
        out(plan.output_size()) {}

  absl::Status Enqueue(auto& queue, GatherErrorSlot& slot) {
    const GatherTask<float, std::int64_t> task{plan, plan.sizes(), rule, params, indices, absl::MakeSpan(out), {}};
    return kernels::EnqueueGather(queue, task, &slot);
  }

  absl::Status EnqueueGradient(HostQueue& queue, GatherErrorSlot& slot) {
    const GatherGradientTask<float, std::int64_t> task{plan, plan.sizes(), rule, out, indices, absl::MakeSpan(params)};
    std::vector<std::byte> scratch(kernels::GradientScratchBytes<float>(queue, plan.sizes()));
    return kernels::EnqueueGradient(queue, task, &slot, absl::MakeSpan(scratch));
  }

  absl::Status OnCpu() { return plan.Run(Reference{}, params, indices, out); }

  GatherPlan plan;
  IndexRule rule;
  std::vector<float> params;
  std::vector<std::int64_t> indices;
  std::vector<float> out;
};

Order AnyOrder() { return GENERATE(Order::kBackwards, Order::kForwards, Order::kShuffled); }

TEST_CASE("No later call erases or replaces an unread error, and reading it empties the slot") {
  HostQueue queue(kToyDevice, AnyOrder());
  const int picks = GENERATE(4, 5000);
  const bool gradient = GENERATE(false, true);
  SlotCall first(3, {picks}, {.negative_from_end = true});
  first.indices[picks / 2] = -4;
  first.indices.back() = INT64_MAX;
  SlotCall good(9, {picks}), worse(9, {picks}), empty(9, {0}), no_rows(0, {2});
  SlotCall wrapping(9, {picks}, {.out_of_range = OutOfRange::kWrap});
  worse.indices[0] = wrapping.indices[0] = 99;

  GatherErrorSlot slot;
  REQUIRE_OK(good.Enqueue(queue, slot));
  REQUIRE_OK(gradient ? first.EnqueueGradient(queue, slot) : first.Enqueue(queue, slot));
  for (SlotCall* const later : {&good, &worse, &empty, &no_rows, &wrapping}) {
    REQUIRE_OK(later->Enqueue(queue, slot));
    REQUIRE_OK(later->EnqueueGradient(queue, slot));
  }
  const absl::Status status = kernels::TakeStatus(queue, good.plan, &slot);
  CHECK(BadIndexPosition(status) == picks / 2);
  CHECK(status == first.OnCpu());
  CHECK_OK(kernels::TakeStatus(queue, good.plan, &slot));

  REQUIRE_OK(no_rows.EnqueueGradient(queue, slot));
  CHECK(kernels::TakeStatus(queue, no_rows.plan, &slot) == no_rows.OnCpu());
}

TEST_CASE("A second run of one plan on the same buffers is another call") {
  HostQueue queue(kToyDevice, AnyOrder());
  SlotCall call(3, {8});
  GatherErrorSlot slot;
  for (const int position : {6, 1}) {
    call.indices[position] = 3;
    REQUIRE_OK(call.Enqueue(queue, slot));
  }
  CHECK(BadIndexPosition(kernels::TakeStatus(queue, call.plan, &slot)) == 6);
}

TEST_CASE("A plan of another shape gives the position without coordinates") {
  HostQueue queue(kToyDevice);
  SlotCall call(3, {2, 4});
  call.indices[6] = 7;
  GatherErrorSlot slot;
  REQUIRE_OK(call.Enqueue(queue, slot));
  CHECK(std::string(slot.ToStatus(call.plan).message()) == "gather: indices[1,2] = 7 (position 6) is not in [0, 3)");
  const Shape other = GENERATE(Shape{}, Shape{8}, Shape{4, 2}, Shape{2, 0}, Shape{2, 4, 1});
  CHECK(std::string(slot.ToStatus(*Gather().Plan({50}, other)).message()) ==
        "gather: indices.flat[6] = 7 (position 6) is not in [0, 3)");
  REQUIRE_OK(kernels::ResetSlot(queue, &slot));
  CHECK_OK(slot.ToStatus(call.plan));
}

TEST_CASE("Replays of a captured call leave their lowest bad position, with the first value that it held") {
  CapturingQueue graph(kToyDevice, AnyOrder());
  SlotCall call(3, {3000});
  GatherErrorSlot slot;
  REQUIRE_OK(call.Enqueue(graph, slot));
  const auto replay = [&](int position, std::int64_t value) {
    call.indices[position] = value;
    graph.Replay();
    call.indices[position] = 0;
  };
  const auto read = [&] { return std::string(kernels::TakeStatus(graph, call.plan, &slot).message()); };
  replay(2000, 7);
  replay(2000, 1 << 20);
  replay(2999, 8);
  replay(0, 0);
  CHECK(read() == "gather: indices[2000] = 7 (position 2000) is not in [0, 3)");
  replay(0, 0);
  CHECK(read().empty());
  replay(2000, -1);
  replay(5, 4);
  CHECK(read() == "gather: indices[5] = 4 (position 5) is not in [0, 3)");
}

TEST_CASE("Calls that fail at once on two streams leave the whole error of one of them") {
  std::array calls = {SlotCall(3, {600}), SlotCall(5, {600}, {.negative_from_end = true})};
  for (int position = 10; position < 600; ++position) {
    calls[0].indices[position] = 1000 + position;
    calls[1].indices[position - 5] = -1000 - position;
  }
  const std::array expected = {calls[0].OnCpu(), calls[1].OnCpu()};
  for (int round = 0; round < 20; ++round) {
    GatherErrorSlot slot;
    std::array<absl::Status, 2> enqueued;
    std::latch start(2);
    ThreadExecutor().ParallelFor(2, [&](int stream) {
      HostQueue queue(kToyDevice);
      start.arrive_and_wait();
      enqueued[stream] = calls[stream].Enqueue(queue, slot);
    });
    REQUIRE_OK(enqueued[0]);
    REQUIRE_OK(enqueued[1]);
    const absl::Status status = slot.ToStatus(calls[0].plan);
    REQUIRE(status == expected[BadIndexPosition(status) == 10 ? 0 : 1]);
  }
}

TEST_CASE("Reading an empty slot does not erase an error that another stream reports meanwhile") {
  struct OvertakenQueue : HostQueue {
    // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): a Queue is a concept, so nothing is virtual.
    void Wait() const { while_waiting(); }
    std::function<void()> while_waiting;
  };
  SlotCall call(0, {1});
  GatherErrorSlot slot;
  HostQueue other(kToyDevice);
  OvertakenQueue reader{other, [&] { REQUIRE_OK(call.Enqueue(other, slot)); }};
  CHECK_OK(kernels::TakeStatus(reader, call.plan, &slot));
  CHECK(BadIndexPosition(kernels::TakeStatus(other, call.plan, &slot)) == 0);
}

TEST_CASE("A slot that was never zeroed, or holds part of a report, is an error by name") {
  using Words = std::array<std::uint64_t, sizeof(GatherErrorSlot) / 8>;
  HostQueue queue(kToyDevice);
  SlotCall call(0, {1});
  GatherErrorSlot slot;
  REQUIRE_OK(call.Enqueue(queue, slot));
  auto words = std::bit_cast<Words>(slot);
  SECTION("rubbish") { words.fill(GENERATE(~0ULL, 1ULL, 0x3F8000003F800000ULL)); }
  SECTION("a word has not arrived") { words[GENERATE(0, 1, 2, 4, 7)] = 0; }
  slot = std::bit_cast<GatherErrorSlot>(words);
  CHECK(CauseOf<GatherError>(kernels::TakeStatus(queue, call.plan, &slot)) == GatherError::kBadErrorSlot);
  CHECK_OK(kernels::TakeStatus(queue, call.plan, &slot));
  CHECK(CauseOf<GatherError>(kernels::TakeStatus(queue, call.plan, nullptr)) == GatherError::kMissingErrorSlot);
}

}  // namespace
}  // namespace xjit::testing
