// A shared mutex whose writers do not starve.
#pragma once

#include <atomic>
#include <mutex>
#include <shared_mutex>

namespace xjit::detail {

/// glibc's shared mutex admits new readers while a writer waits, so overlapping launches could hold off an update for
/// ever. Here a waiting writer closes a gate that new readers queue at. Exclusion rests on `mutex_` alone.
class ReadWriteLock {
 public:
  void lock() {
    if (!writer_waiting_.load(std::memory_order_relaxed) && mutex_.try_lock()) return;
    const std::lock_guard gate(gate_);
    writer_waiting_.store(true, std::memory_order_relaxed);
    mutex_.lock();
    writer_waiting_.store(false, std::memory_order_relaxed);
  }
  void unlock() { mutex_.unlock(); }

  void lock_shared() {
    if (writer_waiting_.load(std::memory_order_relaxed)) [[unlikely]] {
      const std::lock_guard gate(gate_);
    }
    mutex_.lock_shared();
  }
  void unlock_shared() { mutex_.unlock_shared(); }

 private:
  std::shared_mutex mutex_;
  std::atomic<bool> writer_waiting_ = false;
  std::mutex gate_;
};

}  // namespace xjit::detail
