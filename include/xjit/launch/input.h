// The inputs of a launch.
#pragma once

#include <absl/base/attributes.h>
#include <absl/types/span.h>
#include <xjit/launch/tensor_traits.h>
#include <xjit/launch/variable.h>

#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <memory>
#include <utility>

namespace xjit {

template <LaunchTensor T>
class Input;

namespace detail {

/// A borrowed tensor or variable. The other is null.
template <LaunchTensor T>
struct InputRef {
  InputRef(const T& given) : tensor(std::addressof(given)) {}
  InputRef(Variable<T>* given) : variable(given) {}
  InputRef(const Input<T>& given) : InputRef(given.ref_) {}

  const T* tensor = nullptr;
  Variable<T>* variable = nullptr;
};

}  // namespace detail

/// A tensor or a variable, for a list of inputs that is built at run time. It borrows a variable or a tensor that has
/// a name, and owns a temporary, which costs an allocation.
template <LaunchTensor T>
class Input {
 public:
  Input(const T& tensor ABSL_ATTRIBUTE_LIFETIME_BOUND) : ref_(tensor) {}
  Input(Variable<T>* variable) : ref_(variable) {}
  Input(T&& tensor) : ref_(nullptr), owned_(std::make_shared<T>(std::move(tensor))) { ref_.tensor = owned_.get(); }
  Input(const T&& tensor)
    requires std::copy_constructible<T>
      : Input(T(tensor)) {}
  Input(const T&&) = delete;  // It can be neither moved nor copied, and would dangle.

 private:
  friend struct detail::InputRef<T>;
  template <LaunchTensor>
  friend class InputSpan;

  detail::InputRef<T> ref_;
  std::shared_ptr<const T> owned_;
};

/// A function's parameter that takes `{x, MakeTensor(), &weights}`, or a vector, array or span of `Input`. It borrows
/// all of them, so it is not for keeping.
template <LaunchTensor T>
class InputSpan {
  using Ref = detail::InputRef<T>;

 public:
  InputSpan() = default;
  InputSpan(std::initializer_list<Ref> list ABSL_ATTRIBUTE_LIFETIME_BOUND)
      : InputSpan(list.begin(), list.size(), sizeof(Ref)) {}
  InputSpan(const Input<T>* first, std::size_t size)
      : InputSpan(size == 0 ? nullptr : &first->ref_, size, sizeof(Input<T>)) {}
  InputSpan(absl::Span<const Input<T>> inputs) : InputSpan(inputs.data(), inputs.size()) {}
  template <class Container>
    requires(!std::same_as<Container, InputSpan> && std::convertible_to<const Container&, absl::Span<const Input<T>>>)
  InputSpan(const Container& inputs ABSL_ATTRIBUTE_LIFETIME_BOUND) : InputSpan(absl::Span<const Input<T>>(inputs)) {}

  std::size_t size() const { return size_; }
  const Ref& operator[](std::size_t index) const { return *reinterpret_cast<const Ref*>(first_ + index * stride_); }

 private:
  InputSpan(const Ref* first, std::size_t size, std::size_t stride)
      : first_(reinterpret_cast<const std::byte*>(first)), size_(size), stride_(stride) {}

  const std::byte* first_ = nullptr;
  std::size_t size_ = 0;
  std::size_t stride_ = 0;
};

}  // namespace xjit
