// One launch, as the back end's `Run` sees it.
#pragma once

#include <absl/status/status.h>
#include <xjit/launch/cache/hit_table.h>
#include <xjit/launch/config.h>
#include <xjit/launch/detail/locked_variables.h>
#include <xjit/launch/error.h>
#include <xjit/launch/input.h>

#include <memory>
#include <optional>
#include <utility>
#include <vector>

namespace xjit {
namespace detail {
struct CallAccess;
}  // namespace detail

/// Valid until `Run` returns, and the variables are locked for all that time. Indices are positions among the inputs.
template <LaunchTensor T>
class Call {
 public:
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  const LaunchConfig& config() const { return config_; }
  int size() const { return static_cast<int>(inputs_.size()); }

  /// A tensor, or a variable's value before this launch: null if it has none, or if there is no such input.
  const T* input(int index) const {
    if (index < 0 || index >= size()) return nullptr;
    const T* tensor = inputs_[index].tensor;
    return tensor ? tensor : Variables::Value(*VariableAt(index));
  }

  /// Gives a variable a new value if the launch succeeds. The last update of a variable wins. The launch fails with
  /// kBadUpdate if `index` is not a writable resource, or if the dtype changes.
  void Update(int index, T value) {
    if (IsWritable(index)) {
      std::shared_ptr<T>& update = variables_.SlotOf(VariableAt(index)).update;
      if (update) Held().push_back(update);  // Enqueued work may still be writing the earlier update.
      update = std::make_shared<T>(std::move(value));
    } else if (!bad_update_) {
      bad_update_ = index;
    }
  }

  /// A variable's value, to update in place. Null unless the config allows that, the resource is writable, initialized
  /// and passed once, and no `Read` or `KeepAlive` still holds the value. There is then no old value to go back to: if
  /// the launch fails, the variable is left uninitialized.
  T* Donate(int index) {
    if (!IsWritable(index) || !config_.compile_options().reuse_variable_buffers) return nullptr;
    return Variables::Donate(variables_.SlotOf(VariableAt(index)));
  }

  /// Owns the executable and the variables' values, old and new. A `Run` that only enqueues work keeps this until the
  /// stream has finished it.
  std::shared_ptr<const void> KeepAlive() {
    Held();
    return held_;
  }

 private:
  friend struct detail::CallAccess;
  using Variables = detail::LockedVariables<T>;

  Call(const LaunchConfig& config, const InputSpan<T>& inputs, Variables& variables,
       const detail::AnyExecutable& executable)
      : config_(config), inputs_(inputs), variables_(variables), executable_(executable) {}

  // Work may have been enqueued even if `Run` failed or threw.
  ~Call() {
    if (held_) variables_.ShareValues(*held_);
  }

  std::vector<std::shared_ptr<const void>>& Held() {
    if (!held_) held_ = std::make_shared<std::vector<std::shared_ptr<const void>>>(1, executable_);
    return *held_;
  }

  Variable<T>* VariableAt(int index) const { return inputs_[index].variable; }

  bool IsWritable(int index) const {
    return index >= 0 && index < size() && detail::ConfigAccess::State(config_).roles[index].writable;
  }

  /// Writes back the updates if `Run` returned no error.
  absl::Status Finish(absl::Status status) {
    if (status.ok() && bad_update_) {
      status = detail::InvalidLaunch(LaunchError::kBadUpdate, "got an update of input ", *bad_update_,
                                     ", which is not a writable resource");
    }
    if (status.ok()) status = variables_.Commit(config_);
    if (status.ok()) return status;
    if (variables_.AnyDonated()) status = WithContext(status, "its donated variables are now uninitialized");
    return detail::InFunction(config_, status);
  }

  const LaunchConfig& config_;
  const InputSpan<T>& inputs_;
  Variables& variables_;
  const detail::AnyExecutable& executable_;
  std::shared_ptr<std::vector<std::shared_ptr<const void>>> held_;
  std::optional<int> bad_update_;
};

namespace detail {

struct CallAccess {
  template <class T, class RunFunction>
  static absl::Status Run(const LaunchConfig& config, const InputSpan<T>& inputs, LockedVariables<T>& variables,
                          const AnyExecutable& executable, RunFunction&& run) {
    Call<T> call(config, inputs, variables, executable);
    absl::Status status = run(call);
    if (status.ok() && variables.empty() && !call.bad_update_) return status;
    return call.Finish(std::move(status));
  }
};

}  // namespace detail
}  // namespace xjit
