// Waiting for something that another process will not signal.
#pragma once

#include <algorithm>
#include <chrono>
#include <thread>

namespace xjit::detail {

/// Sleeps for longer each time, so that a wait overshoots by at most an eighth and a long one polls rarely.
class Backoff {
 public:
  using Clock = std::chrono::steady_clock;

  Clock::duration waited() const { return Clock::now() - start_; }

  void Sleep(Clock::time_point at_most_until = Clock::time_point::max()) const {
    constexpr std::chrono::microseconds kShortest(100), kLongest(50'000);
    const auto pause = std::clamp<Clock::duration>(waited() / 8, kShortest, kLongest);
    std::this_thread::sleep_until(std::min(Clock::now() + pause, at_most_until));
  }

 private:
  Clock::time_point start_ = Clock::now();
};

}  // namespace xjit::detail
