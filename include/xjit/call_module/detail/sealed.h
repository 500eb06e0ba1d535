// Lets a public aggregate carry data that is no part of the API.
#pragma once

#include <utility>

namespace xjit::detail {

/// Copied along with the struct that holds it. Only the library looks inside, through `Unsealed`.
template <class T>
class Sealed {
 public:
  Sealed() = default;
  explicit Sealed(T value) : value_(std::move(value)) {}

 private:
  friend struct Unsealed;
  T value_ = {};
};

struct Unsealed {
  template <class Holder>
  static auto& Of(Holder& holder) {
    return holder.internal.value_;
  }
};

}  // namespace xjit::detail
