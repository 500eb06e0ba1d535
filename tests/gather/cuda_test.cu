// What only a real stream can show: Thrust arguments, graph capture and concurrent streams.
#include <thrust/device_vector.h>
#include <thrust/host_vector.h>
#include <xjit/gather.cuh>

#include <vector>

#include "gather/device_memory.cuh"
#include "support/catch.h"

namespace xjit::testing {
namespace {

/// A device_vector that is ready for any stream.
template <class T>
thrust::device_vector<T> ToDevice(const std::vector<T>& values) {
  thrust::device_vector<T> on_device(values.begin(), values.end());
  Must(cudaDeviceSynchronize());
  return on_device;
}

template <class T>
std::vector<T> ToHost(const thrust::device_vector<T>& on_device) {
  std::vector<T> values(on_device.size());
  Must(cudaDeviceSynchronize());
  thrust::copy(on_device.begin(), on_device.end(), values.begin());
  return values;
}

struct Lane {
  OwnedStream stream;
  DeviceBytes slot{sizeof(GatherErrorSlot)};

  Lane() {
    REQUIRE_OK(ResetGatherErrorSlot(device().error_slot, stream.get()));
    Must(cudaStreamSynchronize(stream.get()));
  }

  Cuda device() const { return {stream.get(), reinterpret_cast<GatherErrorSlot*>(slot.data())}; }
  absl::Status Await(const GatherPlan& plan) const {
    return AwaitGatherStatus(plan, device().error_slot, stream.get());
  }
};

template <class Device, class Buffer>
concept Accepts =
    requires(const GatherPlan& plan, Device device, Buffer& buffer) { plan.Run(device, buffer, buffer, buffer); };
static_assert(Accepts<Cuda, thrust::device_vector<int>> && !Accepts<Cpu, thrust::device_vector<int>>);
static_assert(!Accepts<Cuda, std::vector<int>> && !Accepts<Cuda, thrust::host_vector<int>>);

TEST_CASE("Thrust vectors and spans are arguments, and a stream alone serves the fill policy") {
  const GatherPlan plan = *Gather({.out_of_range = OutOfRange::kFill}).Plan({3}, {3});
  const auto params = ToDevice<__half>({1.0F, 2.0F, 3.0F});
  const auto indices = ToDevice<int>({2, 9, 0});
  auto out = ToDevice<__half>({0.0F, 0.0F, 0.0F});
  const OwnedStream stream;
  REQUIRE_OK(plan.Run(Cuda{stream.get()}, params, absl::MakeSpan(indices.data().get(), 3), out, __half(-1.0F)));
  const std::vector<__half> result = ToHost(out);
  CHECK(std::vector<float>(result.begin(), result.end()) == std::vector<float>{3, -1, 1});
}

TEST_CASE("A workspace is allocated, and waited for, only where the plan needs it") {
  const auto params = ToDevice<float>({1, 2, 3});
  const auto indices = ToDevice<int>({2, 9});
  auto out = ToDevice<float>({0, 0});
  const OwnedStream stream;
  const DeviceBytes raw(sizeof(GatherErrorSlot));
  const auto run = [&](OutOfRange policy, void* memory) {
    const GatherPlan plan = *Gather({.out_of_range = policy}).Plan({3}, {2});
    return WithGatherWorkspace(
        plan, stream.get(), 0, [&](std::size_t) { return memory; },
        [&](const Cuda& device) { return plan.Run(device, params, indices, out); });
  };
  CHECK_OK(run(OutOfRange::kWrap, nullptr));
  CHECK(ToHost(out) == std::vector<float>{3, 1});
  CHECK(BadIndexPosition(run(OutOfRange::kError, raw.data())) == 1);
  CHECK(absl::IsResourceExhausted(run(OutOfRange::kError, nullptr)));
}

TEST_CASE(
    "A captured graph replays a gather and its gradient, and each read has the status of the replays since the last") {
  const int picks = GENERATE(8, 100000);
  const GatherPlan plan = *Gather().Plan({4}, {picks});
  const auto params = ToDevice<float>({1, 2, 3, 4});
  auto indices = ToDevice(std::vector(picks, 2));
  auto out = ToDevice(std::vector(picks, 0.0F));
  auto gradient = ToDevice(std::vector(4, 9.0F));
  const Lane lane;
  const DeviceBytes scratch(GatherGradientScratchBytes<float>(plan).value());
  Cuda device = lane.device();
  device.scratch = {scratch.data(), scratch.size()};

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  Must(cudaStreamBeginCapture(device.stream, cudaStreamCaptureModeGlobal));
  CHECK_OK(plan.Run(device, params, indices, out));
  CHECK_OK(plan.RunGradient(device, out, indices, gradient));
  Must(cudaStreamEndCapture(device.stream, &graph));
  Must(cudaGraphInstantiate(&replay, graph));
  for (const int last : {2, 4, 2}) {
    indices.back() = last;
    Must(cudaDeviceSynchronize());
    Must(cudaGraphLaunch(replay, device.stream));
    CHECK(BadIndexPosition(lane.Await(plan)).value_or(-1) == (last == 4 ? picks - 1 : -1));
  }
  for (const int last : {7, 65536, 2}) {
    indices.back() = last;
    Must(cudaDeviceSynchronize());
    Must(cudaGraphLaunch(replay, device.stream));
    Must(cudaStreamSynchronize(device.stream));
  }
  CHECK(std::string(lane.Await(plan).message()).find(" = 7 ") != std::string::npos);
  CHECK(ToHost(gradient) == std::vector<float>{0, 0, 3.0F * picks, 0});
  Must(cudaGraphExecDestroy(replay));
  Must(cudaGraphDestroy(graph));
}

TEST_CASE("A slot keeps the first error, with that call's value and limit, until it is read") {
  const GatherPlan first = *Gather().Plan({3}, {2});
  const GatherPlan later = *Gather().Plan({9}, {2});
  const auto small = ToDevice(std::vector(3, 1.0F)), large = ToDevice(std::vector(9, 1.0F));
  const auto bad = ToDevice<int>({2, 7}), worse = ToDevice<int>({-1, 0});
  auto out = ToDevice<float>({0, 0});
  const Lane lane;
  REQUIRE_OK(first.Run(lane.device(), small, bad, out));
  REQUIRE_OK(later.Run(lane.device(), large, worse, out));
  REQUIRE_OK(later.Run(lane.device(), large, bad, out));
  CHECK(std::string(lane.Await(later).message()) == "gather: indices[1] = 7 (position 1) is not in [0, 3)");
  CHECK_OK(lane.Await(later));
}

TEST_CASE("A span over host memory is refused, unless the GPU can page it in") {
  int pageable = 0;
  Must(cudaDeviceGetAttribute(&pageable, cudaDevAttrPageableMemoryAccess, 0));
  const GatherPlan plan = *Gather().Plan({1}, {1});
  const std::vector<float> params = {5};
  const auto indices = ToDevice<int>({0});
  auto out = ToDevice<float>({0});
  const Lane lane;
  const absl::Status status = plan.Run(lane.device(), absl::MakeSpan(params), indices, out);
  CHECK((CauseOf<GatherError>(status) == GatherError::kBufferLayout) == (pageable == 0));
  CHECK(ToHost(out).front() == (pageable == 0 ? 0 : 5));
}

TEST_CASE("The gradient names an earlier error of the caller's, and leaves it for them to read") {
  const GatherPlan plan = *Gather().Plan({4}, {8});
  REQUIRE(cudaSetDevice(-1) == cudaErrorInvalidDevice);
  CHECK(std::string(GatherGradientScratchBytes<float>(plan).status().message()).starts_with("gather: an earlier CUDA"));
  CHECK(cudaGetLastError() == cudaErrorInvalidDevice);
  CHECK(GatherGradientScratchBytes<float>(plan).ok());
}

TEST_CASE("One plan runs on two streams at once, and an error stays on its own") {
  constexpr int kPicks = 1 << 20;
  const GatherPlan plan = *Gather().Plan({4}, {kPicks});
  const auto params = ToDevice<float>({1, 2, 3, 4});
  std::vector host_indices(kPicks, 1);
  const auto good = ToDevice(host_indices);
  std::fill(host_indices.begin() + 5, host_indices.end(), -2);
  const auto bad = ToDevice(host_indices);
  auto good_out = ToDevice(std::vector(kPicks, 0.0F));
  auto bad_out = ToDevice(std::vector(kPicks, 0.0F));
  const Lane lanes[2];
  for (int round = 0; round < 50; ++round) {
    const Lane& failing = lanes[round % 2];
    const Lane& passing = lanes[1 - round % 2];
    REQUIRE_OK(plan.Run(failing.device(), params, bad, bad_out));
    REQUIRE_OK(plan.Run(passing.device(), params, good, good_out));
    REQUIRE_OK(passing.Await(plan));
    REQUIRE(std::string(failing.Await(plan).message()) == "gather: indices[5] = -2 (position 5) is not in [0, 4)");
  }
  CHECK(ToHost(good_out) == std::vector(kPicks, 2.0F));
}

}  // namespace
}  // namespace xjit::testing
