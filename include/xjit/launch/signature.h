// What a compiler is asked for: a config, and what it may know about each input.
#pragma once

#include <absl/base/attributes.h>
#include <absl/status/statusor.h>
#include <absl/strings/str_cat.h>
#include <absl/types/span.h>
#include <xjit/core/detail/text.h>
#include <xjit/core/dtype.h>
#include <xjit/core/shape.h>
#include <xjit/launch/config.h>
#include <xjit/launch/detail/key.h>
#include <xjit/launch/error.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

namespace xjit {

struct InputSpec {
  DType dtype = DType::kFloat32;
  std::vector<std::int64_t> dims = {};
  std::vector<std::byte> bytes = {};  ///< The value of a constant, and empty for any other input.
  bool initialized = true;            ///< False for a variable that has no value, and so no dtype or dims.
  std::optional<int> same_as = {};    ///< The first input that is the same variable, if that is an earlier one.

  friend bool operator==(const InputSpec&, const InputSpec&) = default;
};

namespace detail {

struct SignatureAccess;

inline absl::Status CheckInputCount(const LaunchConfig& config, std::size_t count) {
  if (count == static_cast<std::size_t>(config.function().inputs)) return absl::OkStatus();
  return detail::InvalidLaunch(LaunchError::kBadInput, "got ", count, " inputs, want ", config.function().inputs);
}

[[gnu::cold]] inline absl::Status RankTooHigh(std::size_t rank) {
  return detail::InvalidLaunch(LaunchError::kBadInput, "got rank ", rank, ", want at most ", kMaxRank);
}

inline absl::Status CheckAlias(const LaunchConfig& config, absl::Span<const InputSpec> inputs, int index) {
  if (!inputs[index].same_as) return absl::OkStatus();
  const int first = *inputs[index].same_as;
  if (first >= 0 && first < index && !inputs[first].same_as && detail::IsResource(config.kind(first)) &&
      detail::IsResource(config.kind(index)) && inputs[first].initialized == inputs[index].initialized &&
      (!inputs[first].initialized ||
       (inputs[first].dtype == inputs[index].dtype && inputs[first].dims == inputs[index].dims))) {
    return absl::OkStatus();
  }
  return detail::InvalidLaunch(LaunchError::kBadInput, "got same_as ", first,
                               ", want the first position of an earlier variable with this dtype and shape");
}

inline absl::Status CheckInput(InputKind kind, const KeyInput& input) {
  if (!input.initialized) {
    if (kind == InputKind::kResource) return absl::OkStatus();
    if (kind != InputKind::kConstantResource) {
      return detail::InvalidLaunch(LaunchError::kBadInput, "only a variable can be uninitialized");
    }
    return detail::LaunchFailure(absl::StatusCode::kFailedPrecondition, LaunchError::kUninitializedVariable,
                                 "the variable is uninitialized, but the compiler needs its value");
  }
  if (input.dims.size() > kMaxRank) return detail::RankTooHigh(input.dims.size());
  const bool negative = std::ranges::any_of(input.dims, [](std::int64_t dim) { return dim < 0; });
  const std::optional<std::int64_t> count = negative ? std::nullopt : detail::ElementCount(input.dims);
  if (!count) {
    return detail::InvalidLaunch(LaunchError::kBadInput, "got shape ", detail::ShapeText(input.dims),
                                 ", want no negative dimension and fewer than 2^63 elements");
  }
  if (!detail::IsConstant(kind)) {
    if (input.bytes.empty()) return absl::OkStatus();
    return detail::InvalidLaunch(LaunchError::kBadInput, "got a value, but only constants have one when compiling");
  }
  const std::size_t size = DTypeSize(input.dtype);
  if (size == 0 || (input.bytes.size() % size == 0 && std::cmp_equal(input.bytes.size() / size, *count))) {
    return absl::OkStatus();
  }
  return detail::InvalidLaunch(LaunchError::kBadInput, "got ", input.bytes.size(), " bytes, want ", *count,
                               " elements of ", NameOf(input.dtype));
}

/// Checks what a launch wrote down, without copying it. A launch finds aliases itself, so those are right.
inline absl::Status CheckKey(const LaunchConfig& config, KeyWords words) {
  for (int index = 0; index < config.function().inputs; ++index) {
    const absl::Status status = detail::CheckInput(config.kind(index), detail::TakeKeyInput(words, config.kind(index)));
    if (!status.ok()) return detail::InInput(config, index, status);
  }
  return absl::OkStatus();
}

}  // namespace detail

/// Immutable. It owns its data, the bytes of constants included, so a compile can outlive the call that asked for it.
class Signature {
 public:
  /// Errors: kBadInput, naming the input, or kUninitializedVariable for a constant resource without a value.
  static absl::StatusOr<Signature> Create(const LaunchConfig& config, std::vector<InputSpec> inputs) {
    if (const absl::Status status = detail::CheckInputCount(config, inputs.size()); !status.ok()) {
      return detail::InFunction(config, status);
    }
    detail::KeyWriter key;
    for (int index = 0; index < config.function().inputs; ++index) {
      InputSpec& input = inputs[index];
      const InputKind kind = config.kind(index);
      const int alias = input.same_as.value_or(detail::kNoAlias);
      absl::Status status = detail::CheckInput(kind, {input.dtype, input.dims, input.bytes, input.initialized, alias});
      status.Update(detail::CheckAlias(config, inputs, index));
      if (!status.ok()) return detail::InInput(config, index, status);

      if (input.initialized) {
        key.AddTensor(input.dtype, input.dims, alias);
        if (detail::IsConstant(kind)) key.AddValue(input.bytes.data(), input.bytes.size());
      } else {
        key.AddUninitialized(alias);
        input = {.initialized = false, .same_as = input.same_as};
      }
    }
    return Signature(std::move(inputs), detail::KeyView::Of(config, key.words()));
  }

  const LaunchConfig& config() const { return config_; }
  absl::Span<const InputSpec> inputs() const ABSL_ATTRIBUTE_LIFETIME_BOUND { return inputs_; }

  /// The config's kind for this input, except that an argument with no elements is a constant: its value is known.
  InputKind kind(int input) const {
    const bool empty = std::ranges::count(inputs_[input].dims, 0) != 0;
    return config_.kind(input) == InputKind::kArgument && empty ? InputKind::kConstant : config_.kind(input);
  }

  /// `function "f"(constant int32[], argument float32[2,3], resource uninitialized)`, without the constants' values.
  std::string ToString() const {
    std::string text = detail::FunctionLabel(config_.function().name, config_.function().fingerprint) + "(";
    for (int index = 0; const InputSpec& input : inputs_) {
      text += detail::Cat(index == 0 ? "" : ", ", NameOf(kind(index)), " ",
                          input.initialized ? NameOf(input.dtype) + detail::ShapeText(input.dims) : "uninitialized");
      if (input.same_as) absl::StrAppend(&text, " = input ", *input.same_as);
      ++index;
    }
    return text + ")";
  }

  friend bool operator==(const Signature& a, const Signature& b) { return a.key() == b.key(); }
  friend std::ostream& operator<<(std::ostream& out, const Signature& signature) { return out << signature.ToString(); }
  template <class Hasher>
  friend Hasher AbslHashValue(Hasher hasher, const Signature& signature) {
    return Hasher::combine(std::move(hasher), signature.hash_);
  }

 private:
  friend struct detail::SignatureAccess;

  Signature(std::vector<InputSpec> inputs, const detail::KeyView& view)
      : config_(*view.config),
        inputs_(std::move(inputs)),
        words_(view.words.begin(), view.words.end()),
        hash_(view.hash) {}

  detail::KeyView key() const { return {&config_, words_, hash_}; }

  LaunchConfig config_;
  std::vector<InputSpec> inputs_;
  std::vector<std::int64_t> words_;
  std::size_t hash_;
};

namespace detail {

struct SignatureAccess {
  static KeyView Key(const Signature& signature) { return signature.key(); }

  /// Requires: `CheckKey` accepts it.
  static Signature FromKey(const KeyView& key) {
    const LaunchConfig& config = *key.config;
    KeyWords words = key.words;
    std::vector<InputSpec> inputs;
    inputs.reserve(config.function().inputs);
    for (int index = 0; index < config.function().inputs; ++index) {
      const KeyInput input = detail::TakeKeyInput(words, config.kind(index));
      inputs.push_back({.dtype = input.dtype,
                        .dims = std::vector<std::int64_t>(input.dims.begin(), input.dims.end()),
                        .bytes = std::vector<std::byte>(input.bytes.begin(), input.bytes.end()),
                        .initialized = input.initialized,
                        .same_as = input.alias == kNoAlias ? std::nullopt : std::optional(input.alias)});
    }
    return {std::move(inputs), key};
  }
};

}  // namespace detail
}  // namespace xjit
