// Indices and offsets whose type is a run-time value, so that each kernel is compiled once for all of them.
#pragma once

#include <xjit/core/detail/host_device.h>
#include <xjit/gather/index_rule.h>

#include <cstdint>
#include <type_traits>

namespace xjit::detail::lookup {

struct Integers {
  template <GatherIndex T>
  static Integers Of(const T* values) {
    return {values, sizeof(T), std::is_signed_v<T>};
  }

  /// Calls `use` with a zero of the values' type.
  XJIT_CALLS_EITHER
  template <class Use>
  XJIT_HOST_DEVICE auto WithType(const Use& use) const {
    if (bytes == 8) return use(std::int64_t{0});
    if (bytes == 4) return is_signed ? use(std::int32_t{0}) : use(std::uint32_t{0});
    if (bytes == 2) return is_signed ? use(std::int16_t{0}) : use(std::uint16_t{0});
    return is_signed ? use(std::int8_t{0}) : use(std::uint8_t{0});
  }

  /// A uint64_t from 2^63 up comes out negative.
  template <class T>
  XJIT_HOST_DEVICE std::int64_t At(T /*type*/, std::int64_t position) const {
    using Aliasing [[gnu::may_alias]] = T;  // The caller's type may be long long where T is long.
    return static_cast<const Aliasing*>(data)[position];
  }

  XJIT_HOST_DEVICE std::int64_t operator[](std::int64_t position) const {
    return WithType([&](auto type) { return At(type, position); });
  }

  const void* data = nullptr;
  std::uint8_t bytes = 0;
  bool is_signed = false;
};

}  // namespace xjit::detail::lookup
