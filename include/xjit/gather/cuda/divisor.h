// Division by a number fixed at launch, as a multiplication: a GPU has no instruction for integer division.
#pragma once

#include <xjit/core/detail/host_device.h>

#include <bit>
#include <cstdint>

namespace xjit::detail::cuda {

template <class Offset>
struct QuotientAndRemainder {
  Offset quotient;
  Offset remainder;
};

/// Granlund and Montgomery's round-up method. `Offset` is uint32_t or uint64_t, and both the divisor and the dividends
/// leave its top bit clear.
template <class Offset>
class Divisor {
 public:
  Divisor() = default;

  explicit Divisor(Offset divisor) : divisor_(divisor), shift_(std::bit_width(divisor - 1)) {
    const __uint128_t excess = (__uint128_t{1} << shift_) - divisor;
    multiplier_ = static_cast<Offset>((excess << kBits) / divisor + 1);
  }

  XJIT_HOST_DEVICE Offset value() const { return divisor_; }

  XJIT_HOST_DEVICE QuotientAndRemainder<Offset> Divide(Offset dividend) const {
    const Offset quotient = (HighProduct(dividend, multiplier_) + dividend) >> shift_;
    return {quotient, dividend - quotient * divisor_};
  }

 private:
  static constexpr int kBits = 8 * sizeof(Offset);

  XJIT_HOST_DEVICE static Offset HighProduct(Offset a, Offset b) {
#ifdef __CUDA_ARCH__
    return kBits == 32 ? __umulhi(a, b) : __umul64hi(a, b);
#else
    return (__uint128_t{a} * b) >> kBits;
#endif
  }

  Offset divisor_ = 1;
  Offset multiplier_ = 1;
  std::uint32_t shift_ = 0;
};

}  // namespace xjit::detail::cuda
