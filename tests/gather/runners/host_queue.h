// Runs CUDA grids on the host, one thread after another.
#pragma once

#include <absl/status/status.h>
#include <xjit/gather/cuda/dispatch.h>
#include <xjit/gather/cuda/gradient.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <numeric>
#include <random>
#include <vector>

namespace xjit::testing {

inline constexpr detail::cuda::Limits kH100{.multiprocessors = 132, .shared_bytes = 227 << 10, .cache_bytes = 50 << 20};

/// So small that small tests reach the kernels for large inputs.
inline constexpr detail::cuda::Limits kToyDevice{
    .multiprocessors = 2, .shared_bytes = 64 << 10, .cache_bytes = 16 << 10};

/// The order in which blocks, and the threads of a block, run. Backwards reports the first bad index last.
enum class Order { kBackwards, kForwards, kShuffled };

class HostQueue {
 public:
  template <class T>
  using Native = T;
  static constexpr std::size_t kMaxKernelBytes = 32764;

  explicit HostQueue(const detail::cuda::Limits& limits, Order order = Order::kBackwards)
      : limits_(limits), order_(order) {}

  const detail::cuda::Limits& limits() const { return limits_; }
  absl::Status status() const { return valid_ ? absl::OkStatus() : absl::InternalError("invalid launch geometry"); }
  void Zero(void* memory, std::size_t bytes) { std::memset(memory, 0, bytes); }
  void CopyToHost(void* to, const void* from, std::size_t bytes) { std::memcpy(to, from, bytes); }
  void Wait() {}
  int launches() const { return launches_; }
  bool CanReach(const void* memory) const { return memory != unreachable_; }
  void MakeUnreachable(const void* memory) { unreachable_ = memory; }

  /// Refuses what a device would.
  template <class Kernel>
  void Launch(const Kernel& kernel) {
    static_assert(sizeof kernel <= kMaxKernelBytes);
    ++launches_;
    const auto [blocks, threads, shared_bytes] = kernel.geometry();
    if (blocks < 1 || blocks >= (1LL << 31) || threads < 1 || threads > Kernel::kThreads ||
        shared_bytes > limits_.shared_bytes) {
      valid_ = false;
      return;
    }
    std::vector<std::byte> shared(shared_bytes);
    const std::vector<std::uint32_t> lanes = InOrder(threads);
    for (const std::uint32_t block : InOrder(blocks)) {
      std::fill(shared.begin(), shared.end(), std::byte{0xCD});
      const auto size = static_cast<std::uint32_t>(threads);
      if constexpr (detail::cuda::RunsInSteps<Kernel>) {
        kernel.RunBlock({block, size, shared.data(), lanes.data()});
      } else {
        if constexpr (detail::cuda::HasBarrier<Kernel>) {
          for (const std::uint32_t lane : lanes) kernel.Prepare({block, lane, size, shared.data()});
        }
        for (const std::uint32_t lane : lanes) kernel.Run({block, lane, size, shared.data()});
      }
    }
  }

  template <class Offset>
  std::size_t SortSpace(const detail::cuda::SortBuffers<Offset>&) {
    return 1;
  }

  template <class Offset>
  void Sort(detail::cuda::SortBuffers<Offset>& sort, std::byte*, std::size_t) {
    const std::uint64_t mask = (std::uint64_t{1} << sort.key_bits) - 1;
    std::vector<std::size_t> order(sort.count);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::size_t i) { return sort.keys[0][i] & mask; });
    for (std::size_t i = 0; i < order.size(); ++i) {
      sort.keys[1][i] = sort.keys[0][order[i]];
      sort.values[1][i] = sort.values[0][order[i]];
    }
    std::swap(sort.keys[0], sort.keys[1]);
    std::swap(sort.values[0], sort.values[1]);
  }

 private:
  std::vector<std::uint32_t> InOrder(std::size_t count) const {
    std::vector<std::uint32_t> numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0);
    if (order_ == Order::kBackwards) std::ranges::reverse(numbers);
    if (order_ == Order::kShuffled) std::shuffle(numbers.begin(), numbers.end(), std::minstd_rand(count));
    return numbers;
  }

  detail::cuda::Limits limits_;
  Order order_;
  const void* unreachable_ = nullptr;
  bool valid_ = true;
  int launches_ = 0;
};

}  // namespace xjit::testing
