// A tensor that launches read and update.
#pragma once

#include <absl/status/statusor.h>
#include <xjit/core/dtype.h>
#include <xjit/launch/error.h>
#include <xjit/launch/read_write_lock.h>
#include <xjit/launch/tensor_traits.h>

#include <memory>
#include <mutex>
#include <shared_mutex>
#include <string>
#include <utility>

namespace xjit {
namespace detail {

template <LaunchTensor T>
class LockedVariables;
struct InputAccess;

inline absl::Status CheckSameDType(DType before, DType after) {
  if (before == after) return absl::OkStatus();
  return detail::InvalidLaunch(LaunchError::kBadUpdate, "got an update of ", NameOf(after), ", but the variable is ",
                               NameOf(before));
}

}  // namespace detail

/// Any thread may use it, except one that is inside a launch of which it is an input. Its shape may change; once it has
/// a value, its dtype may not.
template <LaunchTensor T>
class Variable {
 public:
  /// `device` is the `device_name()` of the configs that may use it.
  explicit Variable(std::string device) : device_(std::move(device)) {}
  Variable(std::string device, T value) : device_(std::move(device)), value_(std::make_shared<T>(std::move(value))) {}

  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;

  const std::string& device() const { return device_; }

  /// The current value, or null if there is none. Later updates leave it as it is.
  std::shared_ptr<const T> Read() const {
    const std::shared_lock lock(lock_);
    return value_;
  }

  /// Errors: kBadUpdate if the dtype would change.
  absl::Status Assign(T value) {
    std::shared_ptr<T> replacement = std::make_shared<T>(std::move(value));
    const std::lock_guard lock(lock_);
    if (value_) {
      absl::Status status = detail::CheckSameDType(TensorTraits<T>::Type(*value_), TensorTraits<T>::Type(*replacement));
      if (!status.ok()) return status;
    }
    value_.swap(replacement);
    return absl::OkStatus();
  }

 private:
  friend class detail::LockedVariables<T>;

  std::string device_;
  mutable detail::ReadWriteLock lock_;
  std::shared_ptr<T> value_;
};

/// A borrowed tensor or variable, so that a launch's inputs can be written `{x, y, &weights}`.
template <LaunchTensor T>
class Input {
 public:
  Input(const T& tensor) : tensor_(std::addressof(tensor)) {}
  Input(Variable<T>* variable) : variable_(variable) {}

 private:
  friend struct detail::InputAccess;

  const T* tensor_ = nullptr;
  Variable<T>* variable_ = nullptr;
};

namespace detail {

/// Each gives null for an input of the other sort.
struct InputAccess {
  template <class T>
  static const T* TensorOf(const Input<T>& input) {
    return input.tensor_;
  }
  template <class T>
  static Variable<T>* VariableOf(const Input<T>& input) {
    return input.variable_;
  }
};

}  // namespace detail
}  // namespace xjit
