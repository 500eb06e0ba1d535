// Cpu with and without vectors, and the CUDA kernels on the host.
#include <vector>

#include "gather/thread_executor.h"
#include "lookup/host_device.h"
#include "lookup/make_runner.h"

const std::vector<xjit::testing::LookupRunner>& xjit::testing::LookupRunners() {
  using detail::lookup::Processor;
  static ThreadExecutor executor{.threads = 3};
  static const std::vector<LookupRunner> runners = [] {
    detail::cuda::Limits wide_keys = kH100;
    wide_keys.max_narrow_count = 0;
    const auto runner = [](const char* name, const HostDevice& device) {
      return LookupBench<HostDevice>{device}.AsRunner(name);
    };
    return std::vector{
        runner("Reference", Reference{}), runner("Cpu on three threads", Processor(Cpu{executor})),
        runner("Cpu, portable", Processor(Cpu{}, detail::simd::Isa::kPortable)),
        runner("CUDA's kernels", LookupOnHostQueue{}),
        runner("CUDA's kernels, with scratch and 64-bit keys", LookupOnHostQueue{wide_keys, Order::kShuffled, true})};
  }();
  return runners;
}
