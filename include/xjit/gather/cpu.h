// The tuned CPU device.
#pragma once

#include <absl/base/attributes.h>
#include <absl/status/status.h>
#include <xjit/gather/cpu/assign.h>
#include <xjit/gather/cpu/dispatch.h>
#include <xjit/gather/cpu/gradient.h>
#include <xjit/gather/cpu/machine.h>
#include <xjit/gather/cpu/strided.h>
#include <xjit/gather/cpu/threads.h>
#include <xjit/gather/detail/strides.h>
#include <xjit/gather/detail/sum.h>
#include <xjit/gather/device.h>

#include <type_traits>

namespace xjit {

class Cpu;

namespace detail::cpu {
constexpr const Threads& ThreadsOf(const Cpu& cpu);
}  // namespace detail::cpu

/// The CPU, with instructions chosen at run time. A call returns when the work is done, and allocates nothing.
class Cpu {
 public:
  /// Runs on the calling thread only.
  constexpr Cpu() = default;

  /// Shares out large jobs on `executor`, which must outlive this value and its copies.
  template <Executor E>
  constexpr explicit Cpu(E& executor ABSL_ATTRIBUTE_LIFETIME_BOUND) : threads_(executor) {}
  template <Executor E>
  explicit Cpu(const E&& temporary) = delete;

 private:
  friend constexpr const detail::cpu::Threads& detail::cpu::ThreadsOf(const Cpu& cpu);
  detail::cpu::Threads threads_;
};

constexpr const detail::cpu::Threads& detail::cpu::ThreadsOf(const Cpu& cpu) { return cpu.threads_; }

template <>
struct GatherDevice<Cpu> {
  template <class T, class Index>
  static absl::Status Run(const Cpu& cpu, const GatherTask<T, Index>& task) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      return detail::cpu::GatherByBytes(task, detail::cpu::ThreadsOf(cpu), detail::cpu::ThisMachine());
    } else {
      return detail::cpu::GatherByAssignment(detail::WithDenseStrides(task), detail::cpu::ThreadsOf(cpu));
    }
  }

  template <class T, class Index>
  static absl::Status RunStrided(const Cpu& cpu, const StridedGatherTask<T, Index>& task) {
    if constexpr (std::is_trivially_copyable_v<T>) {
      return detail::cpu::GatherStridedBytes(task, detail::cpu::ThreadsOf(cpu), detail::cpu::ThisMachine());
    } else {
      return detail::cpu::GatherByAssignment(task, detail::cpu::ThreadsOf(cpu));
    }
  }

  template <detail::Summable T, class Index>
  static absl::Status RunGradient(const Cpu& cpu, const GatherGradientTask<T, Index>& task) {
    return detail::cpu::SumGradient(task, detail::cpu::ThreadsOf(cpu));
  }
};

}  // namespace xjit
