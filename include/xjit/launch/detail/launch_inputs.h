// Checks a launch's inputs against its layout, and writes down their key.
#pragma once

#include <absl/status/statusor.h>
#include <xjit/launch/config.h>
#include <xjit/launch/detail/key.h>
#include <xjit/launch/detail/locked_variables.h>
#include <xjit/launch/detail/nesting.h>
#include <xjit/launch/error.h>
#include <xjit/launch/input.h>
#include <xjit/launch/signature.h>

#include <cstddef>
#include <ranges>

namespace xjit::detail {

template <LaunchTensor T>
[[gnu::cold]] absl::Status WrongInput(const LaunchConfig& config, int index, const InputRef<T>& input) {
  if (!detail::IsResource(config.kind(index))) {
    return detail::InvalidLaunch(LaunchError::kBadInput, "got a variable, want a tensor");
  }
  const Variable<T>* variable = input.variable;
  if (input.tensor) {
    return detail::InvalidLaunch(LaunchError::kBadInput, "got a tensor, want a variable");
  }
  if (!variable) return detail::InvalidLaunch(LaunchError::kEmptyHandle, "got a null variable");
  return detail::InvalidLaunch(LaunchError::kWrongDevice, "the variable is on ", detail::Quoted(variable->device()),
                               ", but the launch is on ", detail::Quoted(config.device_name()));
}

/// All that can be checked without locking a variable.
template <LaunchTensor T>
[[gnu::always_inline]] inline absl::Status CheckInputs(const LaunchConfig& config, const InputSpan<T>& inputs) {
  const ConfigState& state = ConfigAccess::State(config);
  if (inputs.size() != state.roles.size()) [[unlikely]] {
    return detail::InFunction(config, detail::CheckInputCount(config, inputs.size()));
  }
  for (int index = 0; index < std::ssize(inputs); ++index) {
    const InputRef<T>& input = inputs[index];
    const bool fits =
        detail::IsResource(state.roles[index].kind)
            ? input.variable && LockedVariables<T>::DeviceOf(*input.variable).SameDevice(state.device.name)
            : input.tensor != nullptr;
    if (!fits) [[unlikely]] {
      return detail::InInput(config, index, detail::WrongInput(config, index, input));
    }
  }
  return absl::OkStatus();
}

template <LaunchTensor T>
[[gnu::cold]] absl::Status NotLocked(const LaunchConfig& config, const LockedVariables<T>& variables) {
  return detail::InInput(config, *variables.out_of_order(), detail::LockOrderError("launch"));
}

template <PlainRange Range>
absl::Status AddHostValue(const Range& value, KeyWriter& key) {
  key.AddValue(std::ranges::data(value), std::ranges::size(value) * sizeof(std::ranges::range_value_t<Range>));
  return absl::OkStatus();
}

template <PlainRange Range>
absl::Status AddHostValue(const absl::StatusOr<Range>& value, KeyWriter& key) {
  return value.ok() ? detail::AddHostValue(*value, key) : value.status();
}

template <LaunchTensor T>
absl::Status AddConstant(const T& tensor, KeyWriter& key) {
  if constexpr (HasHostValue<T>) {
    return detail::AddHostValue(TensorTraits<T>::HostValue(tensor), key);
  } else {
    return detail::InvalidLaunch(LaunchError::kBadInput, "a constant needs TensorTraits::HostValue");
  }
}

/// A key that no signature could have, such as one with a negative dimension, is left to miss and be refused then.
template <LaunchTensor T>
[[gnu::always_inline]] inline absl::Status WriteKey(const LaunchConfig& config, const InputSpan<T>& inputs,
                                                    LockedVariables<T>& variables, KeyWriter& key) {
  const InputRole* roles = ConfigAccess::State(config).roles.data();
  for (int index = 0; index < std::ssize(inputs); ++index) {
    const T* tensor = inputs[index].tensor;
    int alias = kNoAlias;
    if (!tensor) {
      Variable<T>* variable = inputs[index].variable;
      const int first = variables.SlotOf(variable).first_input;
      if (first != index) alias = first;
      tensor = LockedVariables<T>::Value(*variable);
      if (!tensor) {
        key.AddUninitialized(alias);
        continue;
      }
    }
    const auto& dims = TensorTraits<T>::Dims(*tensor);
    if (const std::size_t rank = std::ranges::size(dims); rank > kMaxRank) [[unlikely]] {
      return detail::InInput(config, index, detail::RankTooHigh(rank));
    }
    key.AddTensor(TensorTraits<T>::Type(*tensor), dims, alias);
    if (detail::IsConstant(roles[index].kind)) {
      const absl::Status status = detail::AddConstant(*tensor, key);
      if (!status.ok()) return detail::InInput(config, index, status);
    }
  }
  return absl::OkStatus();
}

}  // namespace xjit::detail
