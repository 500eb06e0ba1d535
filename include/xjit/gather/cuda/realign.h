// The kernel for slices of 16 bytes or more whose width or addresses are odd. Each thread still writes an aligned 16
// bytes. Those come from at most two slices, and are cut out of aligned loads.
#pragma once

#include <xjit/core/detail/host_device.h>
#include <xjit/gather/cuda/divisor.h>
#include <xjit/gather/cuda/portable.h>
#include <xjit/gather/cuda/problem.h>

#include <cstddef>
#include <cstdint>

namespace xjit::detail::cuda {

/// The 16 bytes that start `skip` bytes into `low`. Registers cannot be indexed, so this shifts by 8, 4 and the rest.
XJIT_HOST_DEVICE inline Bytes16 Window(const Bytes16& low, const Bytes16& high, unsigned skip) {
  std::uint32_t words[] = {low.words[0],  low.words[1],  low.words[2],  low.words[3],
                           high.words[0], high.words[1], high.words[2], high.words[3]};
  XJIT_UNROLL
  for (int k = 0; k < 6; ++k) words[k] = (skip & 8) != 0 ? words[k + 2] : words[k];
  XJIT_UNROLL
  for (int k = 0; k < 5; ++k) words[k] = (skip & 4) != 0 ? words[k + 1] : words[k];
  Bytes16 window;
  XJIT_UNROLL
  for (int k = 0; k < 4; ++k) window.words[k] = cuda::FunnelShift(words[k], words[k + 1], 8 * (skip & 3));
  return window;
}

/// The first `count` bytes of `first`, then the rest of `second`.
XJIT_HOST_DEVICE inline Bytes16 Splice(const Bytes16& first, const Bytes16& second, int count) {
  Bytes16 spliced;
  XJIT_UNROLL
  for (int k = 0; k < 4; ++k) {
    const int bytes = count - 4 * k;
    const std::uint32_t mask = bytes >= 4 ? ~0U : bytes <= 0 ? 0 : (1U << (8 * bytes)) - 1;
    spliced.words[k] = (first.words[k] & mask) | (second.words[k] & ~mask);
  }
  return spliced;
}

template <class Offset>
class RealignKernel {
 public:
  static constexpr int kThreads = 256;

  explicit RealignKernel(const Problem& problem)
      : map_(problem.sizes),
        width_(problem.sizes.slice),
        params_(problem.params),
        out_(problem.out),
        params_bytes_(problem.params_bytes()),
        output_bytes_(problem.output_bytes()),
        params_skew_(reinterpret_cast<std::uintptr_t>(problem.params) % 16),
        out_skew_(reinterpret_cast<std::uintptr_t>(problem.out) % 16),
        indices_(problem.indices),
        fill_(problem.fill) {}

  Geometry geometry() const {
    return {detail::CeilDiv<std::int64_t>(out_skew_ + output_bytes_, 16 * kThreads), kThreads};
  }

  XJIT_HOST_DEVICE void Run(Thread thread) const {
    const Offset end = (Offset{thread.block} * kThreads + thread.lane + 1) * 16 - out_skew_;
    if (end < 16 || end > output_bytes_ || !CopyWhole(end - 16)) {
      CopyBytewise(end < 16 ? 0 : end - 16, cuda::Min(end, output_bytes_));
    }
  }

 private:
  /// Writes the 16 bytes at `target`, unless an index names no row or the aligned loads would leave params.
  XJIT_HOST_DEVICE bool CopyWhole(Offset target) const {
    const Offset width = width_.value();
    const auto [slice, column] = width_.Divide(target);
    const auto head = static_cast<int>(cuda::Min<Offset>(width - column, 16));  // Bytes from the first slice.
    const auto first = map_.OriginOf(slice);
    const auto second = map_.OriginOf(slice + (head < 16));
    const Offset positions[] = {first.position, second.position};
    Offset rows[2];
    indices_.Rows(positions, rows);
    if (rows[0] == Indices::kNoRow<Offset> || rows[1] == Indices::kNoRow<Offset>) return false;

    // Two windows of params, each placed so that its part lies where the output wants it.
    const Offset head_at = (first.first_row + rows[0]) * width + column;
    const Offset tail_at = head < 16 ? (second.first_row + rows[1]) * width - head : head_at;
    if (!WellInside(head_at) || !WellInside(tail_at)) return false;
    const Bytes16 whole = cuda::Splice(LoadWindow(head_at, 0, head), LoadWindow(tail_at, head, 16), head);
    cuda::Store(reinterpret_cast<Bytes16*>(out_ + target), whole);
    return true;
  }

  /// `at` may have wrapped around from below zero.
  XJIT_HOST_DEVICE bool WellInside(Offset at) const {
    return at >= 16 && at < params_bytes_ && at + 32 <= params_bytes_;
  }

  /// The 16 bytes at `at`, of which only [begin, end) need be right.
  XJIT_HOST_DEVICE Bytes16 LoadWindow(Offset at, unsigned begin, unsigned end) const {
    const unsigned skip = (at + params_skew_) % 16;
    const auto* const aligned = reinterpret_cast<const Bytes16*>(params_ + (at - skip));
    const Bytes16 low = skip + begin < 16 ? cuda::Load(aligned) : Bytes16{};
    const Bytes16 high = skip + end > 16 && begin < end ? cuda::Load(aligned + 1) : Bytes16{};
    return cuda::Window(low, high, skip);
  }

  XJIT_RARE void CopyBytewise(Offset begin, Offset end) const {
    auto* const out = reinterpret_cast<std::uint8_t*>(out_);
    while (begin < end) {
      const auto [slice, column] = width_.Divide(begin);
      const auto origin = map_.OriginOf(slice);
      const Offset row = indices_.Row(origin.position);
      const Offset stop = cuda::Min<Offset>(end, begin + (width_.value() - column));
      for (Offset source = (origin.first_row + row) * width_.value() + column; begin < stop; ++begin, ++source) {
        out[begin] = row == Indices::kNoRow<Offset>
                         ? fill_.At<std::uint8_t>(begin)
                         : cuda::Load(reinterpret_cast<const std::uint8_t*>(params_) + source);
      }
    }
  }

  SliceMap<Offset> map_;
  Divisor<Offset> width_;
  const std::byte* params_;
  std::byte* out_;
  Offset params_bytes_;
  Offset output_bytes_;
  Offset params_skew_;
  Offset out_skew_;
  Indices indices_;
  FillPattern fill_;
};

}  // namespace xjit::detail::cuda
