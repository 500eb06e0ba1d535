// A tensor that launches read and update.
#pragma once

#include <absl/status/statusor.h>
#include <xjit/core/dtype.h>
#include <xjit/launch/detail/device_address.h>
#include <xjit/launch/detail/nesting.h>
#include <xjit/launch/detail/variable_lock.h>
#include <xjit/launch/error.h>
#include <xjit/launch/tensor_traits.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

namespace xjit {
namespace detail {

template <LaunchTensor T>
class LockedVariables;

inline absl::Status CheckSameDType(DType before, DType after) {
  if (before == after) return absl::OkStatus();
  return detail::InvalidLaunch(LaunchError::kBadUpdate, "got an update of ", NameOf(after), ", but the variable is ",
                               NameOf(before));
}

}  // namespace detail

/// Any thread may use it. Its shape may change; once it has a value, its dtype may not.
template <LaunchTensor T>
class Variable {
 public:
  /// `device` is the `device_name()` of the configs that may use it, or another spelling of that: "CPU:0", "/cpu:0" and
  /// "/job:worker/device:CPU:0" are one device.
  explicit Variable(std::string device) : device_(std::move(device)) {}
  Variable(std::string device, T value) : value_(std::make_shared<T>(std::move(value))), device_(std::move(device)) {}

  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;

  const std::string& device() const { return device_.text; }

  /// The current value, or null if there is none. Later updates leave it as it is. Inside `Run`, where waiting could
  /// deadlock, it is the last value that was written back; if a launch is overwriting that in place, the result is null
  /// and the launch that asked fails with kDeadlock.
  std::shared_ptr<const T> Read() const {
    if (!detail::this_thread_nesting.MayLock(rank_)) return ReadWithoutWaiting();
    const detail::WaitingForVariable waiting;
    detail::VariableLock::Announcement* announcement = lock_.LockShared();
    std::shared_ptr<const T> value = value_;
    lock_.UnlockShared(announcement);
    return value;
  }

  /// Errors: kBadUpdate if the dtype would change; kDeadlock inside a `Run` that holds this variable or a newer one.
  absl::Status Assign(T value) {
    if (!detail::this_thread_nesting.MayLock(rank_)) return detail::LockOrderError("Assign");
    std::shared_ptr<T> replacement = std::make_shared<T>(std::move(value));
    const detail::WaitingForVariable waiting;
    const std::lock_guard lock(lock_);
    if (value_) {
      absl::Status status = detail::CheckSameDType(TensorTraits<T>::Type(*value_), TensorTraits<T>::Type(*replacement));
      if (!status.ok()) return status;
    }
    SwapValue(replacement);
    return absl::OkStatus();
  }

 private:
  friend class detail::LockedVariables<T>;

  std::shared_ptr<const T> ReadWithoutWaiting() const {
    const std::lock_guard lock(value_mutex_);
    if (!donated_.load(std::memory_order_acquire)) return value_;
    detail::this_thread_nesting.read_donated = true;
    return nullptr;
  }

  // The next three need `lock_` held exclusively.

  void SwapValue(std::shared_ptr<T>& other) {
    const std::lock_guard lock(value_mutex_);
    value_.swap(other);
  }

  /// False if the value is missing, or something else holds it.
  bool BeginDonation() {
    const std::lock_guard lock(value_mutex_);
    if (value_.use_count() != 1) return false;
    // `use_count` is a relaxed load. Dropping a copy is an acquire, so that earlier readers have finished before the
    // value is overwritten.
    std::shared_ptr<T>(value_).reset();
    donated_.store(true, std::memory_order_relaxed);
    return true;
  }
  void EndDonation() { donated_.store(false, std::memory_order_release); }

  std::uint64_t rank_ = detail::NextLockRank();
  mutable detail::VariableLock lock_{rank_};  // Held for the whole of a launch.
  mutable std::mutex value_mutex_;            // Held only to change `value_`, or to read it without `lock_`.
  std::shared_ptr<T> value_;
  std::atomic<bool> donated_ = false;
  detail::DeviceLabel device_;
};

}  // namespace xjit
