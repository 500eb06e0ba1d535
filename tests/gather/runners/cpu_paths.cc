// Cpu as users get it or, if XJIT_TEST_ISA names an instruction set, the paths through it for that one.
#include <xjit/gather.h>

#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "gather/suite/host_runner.h"
#include "gather/thread_executor.h"

namespace {

namespace cpu = xjit::detail::cpu;

struct CpuPath {
  cpu::Machine machine;
  cpu::Threads threads;
};

}  // namespace

template <>
struct xjit::GatherDevice<CpuPath> {
  template <class T, class Index>
  static absl::Status Run(const CpuPath& path, const GatherTask<T, Index>& task) {
    return cpu::GatherByBytes(task, path.threads, path.machine);
  }

  template <class T, class Index>
  static absl::Status RunStrided(const CpuPath& path, const StridedGatherTask<T, Index>& task) {
    return cpu::GatherStridedBytes(task, path.threads, path.machine);
  }
};

const std::vector<xjit::testing::Runner>& xjit::testing::Runners() {
  static ThreadExecutor executor{.threads = 3};
  static const std::vector<Runner> runners = [] {
    const Runner single = HostRunner("Cpu", Cpu{});
    const char* const name = std::getenv("XJIT_TEST_ISA");
    if (name == nullptr) return std::vector{HostRunner("Cpu on three threads", Cpu{executor}), single};

    const cpu::Isa isa = std::map<std::string, cpu::Isa>{
        {"portable", cpu::Isa::kPortable},
        {"neon", cpu::Isa::kNeon},
        {"avx2", cpu::Isa::kAvx2},
        {"avx512", cpu::Isa::kAvx512},
        {"avx512_vbmi",
         cpu::Isa::kVbmi}}.at(name);
    if (!detail::simd::Supports(cpu::ThisMachine().isa, isa)) {
      constexpr int kSkipped = 77;  // Meson's exit status for that.
      std::cout << "Skipped: this processor cannot run the " << name << " kernels" << '\n' << std::flush;
      std::_Exit(kSkipped);
    }
    const auto forced = [&](const std::string& how, CpuPath path) {
      const auto run = [path](const GatherPlan& plan, const auto&... tensors) { return plan.Run(path, tensors...); };
      return Runner{name + how, run, single.gradient};
    };
    return std::vector{forced("", {{isa, SIZE_MAX}, cpu::Threads()}),
                       forced(", streaming on three threads", {{isa, 0}, cpu::Threads(executor)})};
  }();
  return runners;
}
