// The suite on a GPU, in managed memory, and what only a GPU can show.
#include <cuda_fp16.h>
#include <cuda_runtime.h>
#include <thrust/device_vector.h>
#include <xjit/lookup.cuh>

#include <cstddef>
#include <memory>
#include <vector>

#include "gather/device_memory.cuh"
#include "lookup/make_runner.h"
#include "support/catch.h"

namespace xjit::testing {
namespace {

std::shared_ptr<void> Managed(std::size_t bytes) {
  void* memory = nullptr;
  if (bytes != 0) Must(cudaMallocManaged(&memory, bytes));
  return {memory, cudaFree};
}

LookupRunner OnGpu(const char* name, std::size_t scratch_bytes) {
  const OwnedStream stream;
  const DeviceBytes slot_memory(sizeof(GatherErrorSlot)), scratch(scratch_bytes);
  auto* const slot = reinterpret_cast<GatherErrorSlot*>(slot_memory.data());
  REQUIRE_OK(ResetGatherErrorSlot(slot, stream.get()));
  const auto await = [stream, slot, slot_memory, scratch](const absl::Status& enqueued) {
    return enqueued.ok() ? AwaitLookupStatus(slot, stream.get()) : enqueued;
  };
  return LookupBench<Cuda>{{stream.get(), slot, {scratch.data(), scratch.size()}}, await, Managed}.AsRunner(name);
}

TEST_CASE("A lookup in CUDA's own half type can be captured in a graph and replayed") {
  const thrust::device_vector<__half> table = std::vector{__float2half(1), __float2half(5), __float2half(9)};
  thrust::device_vector<int> indices = std::vector{0, 2, 1};
  const thrust::device_vector<int> offsets = std::vector{0, 2, 3};
  thrust::device_vector<float> out(2);
  thrust::device_vector<GatherErrorSlot> slot(1);
  Must(cudaDeviceSynchronize());
  const OwnedStream stream;
  const LookupPlan plan = *Lookup().Plan({.rows = 3, .width = 1, .bags = 2, .indices = 3});

  cudaGraph_t graph = nullptr;
  cudaGraphExec_t replay = nullptr;
  Must(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal));
  REQUIRE_OK(plan.Run(Cuda{stream.get(), slot.data().get()}, table, Bags{indices, offsets}, out));
  Must(cudaStreamEndCapture(stream.get(), &graph));
  Must(cudaGraphInstantiateWithFlags(&replay, graph, 0));
  const auto run = [&] {
    Must(cudaDeviceSynchronize());
    Must(cudaGraphLaunch(replay, stream.get()));
    return AwaitLookupStatus(slot.data().get(), stream.get());
  };
  CHECK_OK(run());
  CHECK(static_cast<float>(out[0]) == 10);
  indices[1] = 3;
  CHECK(BadIndexPosition(run()) == 1);
  Must(cudaGraphExecDestroy(replay));
  Must(cudaGraphDestroy(graph));
}

}  // namespace

const std::vector<LookupRunner>& LookupRunners() {
  static const std::vector runners = {LookupBench<Reference>{}.AsRunner("Reference"), OnGpu("Cuda", 0),
                                      OnGpu("Cuda, with scratch", 1 << 20)};
  return runners;
}

}  // namespace xjit::testing
