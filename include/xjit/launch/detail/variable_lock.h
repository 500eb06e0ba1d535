// A variable's lock, which launches on different CPUs can share without writing to a common cache line.
//
// This is biased reader-writer locking (Dice and Kogan's BRAVO). Once a variable has been read many times in a row,
// readers bypass its `ReadWriteLock` and announce themselves in a table that has a row for each CPU. A writer takes the
// `ReadWriteLock`, turns the bias off, and waits for the announced readers to leave. A reader announces and then checks
// the bias; a writer clears the bias and then checks the table. All four are sequentially consistent, so at least one
// of the two sees the other.
#pragma once

#include <xjit/launch/detail/cpu.h>
#include <xjit/launch/detail/read_write_lock.h>

#include <array>
#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <mutex>

namespace xjit::detail {

class VariableLock {
 public:
  /// A cell of the table: the lock that a reader holds through it, or null.
  using Announcement = std::atomic<const VariableLock*>;

  /// Locks with consecutive ranks use different columns.
  explicit VariableLock(std::uint64_t rank) : column_(rank % kColumns) {}

  void lock() {
    lock_.lock();
    reads_in_a_row_.store(0, std::memory_order_relaxed);
    if (biased_.load(std::memory_order_relaxed)) RevokeBias();
  }
  void unlock() { lock_.unlock(); }

  /// Pass the result to `UnlockShared`.
  Announcement* LockShared() {
    if (biased_.load(std::memory_order_relaxed)) {
      Announcement& cell = (*table_)[detail::CurrentCpu() % kRows][column_];
      if (const VariableLock* none = nullptr; cell.compare_exchange_strong(none, this)) {
        if (biased_.load()) return &cell;
        UnlockShared(&cell);
      }
    }
    lock_.lock_shared();
    if (!biased_.load(std::memory_order_relaxed)) {
      const unsigned reads = reads_in_a_row_.load(std::memory_order_relaxed) + 1;  // Losing a count does no harm.
      reads_in_a_row_.store(reads, std::memory_order_relaxed);
      if (reads >= kReadsUntilBias) biased_.store(true);
    }
    return nullptr;
  }

  void UnlockShared(Announcement* cell) {
    if (!cell) return lock_.unlock_shared();
    cell->store(nullptr);
    if (!biased_.load()) [[unlikely]] {
      const std::lock_guard lock(departure_mutex_);
      departure_.notify_one();
    }
  }

  /// Revoking looks at every row, so it is spread over at least this many reads.
  static constexpr unsigned kReadsUntilBias = 256;

 private:
  static constexpr std::size_t kRows = 64;
  static constexpr std::size_t kColumns = 256;
  using Table = std::array<std::array<Announcement, kColumns>, kRows>;

  static Table* SharedTable() {
    alignas(2 * kCacheLine) static constinit Table table = {};
    return &table;
  }

  [[gnu::noinline]] void RevokeBias() {
    biased_.store(false);
    std::unique_lock lock(departure_mutex_);
    for (const auto& row : *table_) departure_.wait(lock, [&] { return row[column_].load() != this; });
  }

  Table* const table_ = SharedTable();  // Each shared library may have its own, and all must use the same for a lock.
  const std::uint32_t column_;
  std::atomic<bool> biased_ = false;  // Set under a shared `lock_`, and cleared under an exclusive one.
  std::atomic<unsigned> reads_in_a_row_ = 0;
  ReadWriteLock lock_;
  std::mutex departure_mutex_;
  std::condition_variable departure_;
};

}  // namespace xjit::detail
