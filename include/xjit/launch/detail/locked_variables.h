// The variables of one launch: locked in one order, and updated all or not at all.
#pragma once

#include <absl/container/inlined_vector.h>
#include <absl/status/status.h>
#include <xjit/launch/config.h>
#include <xjit/launch/detail/nesting.h>
#include <xjit/launch/error.h>
#include <xjit/launch/input.h>
#include <xjit/launch/variable.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

namespace xjit::detail {

/// Holds the locks for as long as it lives. They are taken oldest variable first, so launches cannot deadlock.
template <LaunchTensor T>
class LockedVariables {
 public:
  /// One variable, however many inputs name it.
  struct Slot {
    Variable<T>* variable;
    int first_input;
    bool exclusive;
    bool repeated = false;
    bool donated = false;
    DType donated_dtype = {};
    VariableLock::Announcement* announcement = nullptr;
    std::shared_ptr<T> update = nullptr;  // After `Commit`, the value that it replaced.
  };

  /// Locks nothing if that could deadlock: see `out_of_order`. Requires: every resource among `inputs` is a variable.
  LockedVariables(const ConfigState& config, const InputSpan<T>& inputs) {
    if (!config.function.resources.empty()) Lock(config, inputs);
  }
  LockedVariables(const LockedVariables&) = delete;

  ~LockedVariables() {
    if (slots_.empty()) return;
    this_thread_nesting.newest_held = outer_newest_held_;
    this_thread_nesting.read_donated = outer_read_donated_;
    for (Slot& slot : slots_) {
      if (slot.donated) {  // Never committed, so perhaps half written.
        slot.update = nullptr;
        slot.variable->SwapValue(slot.update);
        slot.variable->EndDonation();
      }
      if (slot.exclusive) {
        slot.variable->lock_.unlock();
      } else {
        slot.variable->lock_.UnlockShared(slot.announcement);
      }
    }
  }

  bool empty() const { return slots_.empty(); }
  /// The input that cannot be locked, because this thread already holds its variable or a newer one.
  std::optional<int> out_of_order() const { return out_of_order_; }

  static const DeviceLabel& DeviceOf(const Variable<T>& variable) { return variable.device_; }
  static const T* Value(const Variable<T>& variable) { return variable.value_.get(); }

  Slot& SlotOf(Variable<T>* variable) {
    return *std::ranges::lower_bound(slots_, variable, LockedBefore(), &Slot::variable);
  }

  /// The value itself if nothing else can see it change, or else null. Requires: `slot.exclusive`.
  static T* Donate(Slot& slot) {
    const std::shared_ptr<T>& value = slot.variable->value_;
    if (slot.donated) return value.get();
    if (slot.repeated || !slot.variable->BeginDonation()) return nullptr;
    slot.donated = true;
    slot.donated_dtype = TensorTraits<T>::Type(*value);
    return value.get();
  }

  /// Adds every value that the launch may read or write to `held`.
  void ShareValues(std::vector<std::shared_ptr<const void>>& held) const {
    for (const Slot& slot : slots_) held.insert(held.end(), {slot.variable->value_, slot.update});
  }

  /// Checks every update, and then applies them with swaps, which cannot fail.
  absl::Status Commit(const LaunchConfig& config) {
    if (!slots_.empty() && this_thread_nesting.read_donated) [[unlikely]] {
      return detail::DeadlockError(
          "a nested Read could deadlock: it comes from inside Run, and the variable is donated");
    }
    for (const Slot& slot : slots_) {
      const T* before = Value(*slot.variable);
      if (!before || !(slot.update || slot.donated)) continue;
      const absl::Status status =
          detail::CheckSameDType(slot.donated ? slot.donated_dtype : TensorTraits<T>::Type(*before),
                                 TensorTraits<T>::Type(slot.update ? *slot.update : *before));
      if (!status.ok()) return WithContext(status, detail::InputLabel(config.kind(slot.first_input), slot.first_input));
    }
    for (Slot& slot : slots_) {
      if (slot.update) slot.variable->SwapValue(slot.update);
      if (std::exchange(slot.donated, false)) slot.variable->EndDonation();
    }
    return absl::OkStatus();
  }

  bool AnyDonated() const { return std::ranges::any_of(slots_, &Slot::donated); }

 private:
  /// Ranks repeat only between shared libraries that each have their own counter.
  struct LockedBefore {
    bool operator()(const Variable<T>* a, const Variable<T>* b) const {
      return a->rank_ != b->rank_ ? a->rank_ < b->rank_ : std::less<>()(a, b);
    }
  };

  void Lock(const ConfigState& config, const InputSpan<T>& inputs) {
    slots_.reserve(config.function.resources.size());
    for (const int index : config.function.resources) {
      slots_.push_back({inputs[index].variable, index, config.roles[index].writable});
    }
    if (!std::ranges::is_sorted(slots_, LockedBefore(), &Slot::variable)) {  // Most are passed in order of creation.
      std::ranges::sort(slots_, LockedBefore(), &Slot::variable);
    }
    auto last = slots_.begin();
    for (auto next = last + 1; next != slots_.end(); ++next) {
      if (next->variable != last->variable) {
        if (++last != next) *last = *next;
      } else {
        last->first_input = std::min(last->first_input, next->first_input);
        last->exclusive |= next->exclusive;
        last->repeated = true;
      }
    }
    slots_.erase(last + 1, slots_.end());

    Nesting& nesting = this_thread_nesting;
    if (!nesting.MayLock(slots_.front().variable->rank_)) [[unlikely]] {
      out_of_order_ = slots_.front().first_input;
      slots_.clear();
      return;
    }
    outer_newest_held_ = std::exchange(nesting.newest_held, slots_.back().variable->rank_);
    outer_read_donated_ = std::exchange(nesting.read_donated, false);
    const WaitingForVariable waiting;
    for (Slot& slot : slots_) {
      if (slot.exclusive) {
        slot.variable->lock_.lock();
      } else {
        slot.announcement = slot.variable->lock_.LockShared();
      }
    }
  }

  absl::InlinedVector<Slot, 16> slots_;
  std::optional<int> out_of_order_;
  std::uint64_t outer_newest_held_ = 0;
  bool outer_read_donated_ = false;
};

}  // namespace xjit::detail
