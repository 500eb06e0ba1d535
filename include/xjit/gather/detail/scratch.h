// Cuts a caller's scratch memory into parts.
#pragma once

#include <xjit/core/detail/host_device.h>

#include <cstddef>
#include <cstdint>

namespace xjit::detail {

/// Given null, it hands out null, and adds up the bytes that memory of any alignment would need.
class ScratchCutter {
 public:
  explicit ScratchCutter(std::byte* memory)
      : memory_(memory), used_(kAlignment - reinterpret_cast<std::uintptr_t>(memory) % kAlignment) {}

  template <class T>
  T* Take(std::size_t count) {
    T* const part = memory_ == nullptr ? nullptr : reinterpret_cast<T*>(memory_ + used_);
    used_ += kAlignment * detail::CeilDiv(count * sizeof(T), kAlignment);
    return part;
  }

  std::size_t used() const { return used_; }

 private:
  static constexpr std::size_t kAlignment = 256;

  std::byte* memory_;
  std::size_t used_;
};

}  // namespace xjit::detail
