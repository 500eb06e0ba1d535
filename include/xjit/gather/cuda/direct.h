// The general kernel. Consecutive threads write consecutive units of the output, whatever slices those are in, so a
// warp's stores always coalesce, and short slices share a warp.
#pragma once

#include <xjit/core/detail/host_device.h>
#include <xjit/gather/cuda/divisor.h>
#include <xjit/gather/cuda/portable.h>
#include <xjit/gather/cuda/problem.h>

#include <cstdint>

namespace xjit::detail::cuda {

/// A gather counted in Units: the widest type that the slice's width and both addresses are multiples of.
template <class Unit, class Offset>
struct UnitGather {
  explicit UnitGather(const Problem& problem)
      : map(problem.sizes),
        width(problem.sizes.slice / sizeof(Unit)),
        out(reinterpret_cast<Unit*>(problem.out)),
        indices(problem.indices),
        fill(problem.fill) {}

  /// Writes the output's units `targets` that are below `end`. `read(number)` gives a unit of params.
  /// All the indices are loaded, then all the units, and then they are stored, so that the loads' latencies overlap.
  template <int kCount, class Read>
  XJIT_HOST_DEVICE void Copy(const Offset (&targets)[kCount], Offset end, Read read) const {
    Offset positions[kCount];
    Offset sources[kCount];
    XJIT_UNROLL
    for (int k = 0; k < kCount; ++k) {
      const auto [slice, column] = width.Divide(cuda::Min<Offset>(targets[k], end - 1));
      const auto origin = map.OriginOf(slice);
      positions[k] = origin.position;
      sources[k] = origin.first_row * width.value() + column;
    }
    Offset rows[kCount];
    indices.Rows(positions, rows);

    Unit units[kCount];
    bool any_missing = false;
    XJIT_UNROLL
    for (int k = 0; k < kCount; ++k) any_missing |= rows[k] == Indices::kNoRow<Offset>;
    if (any_missing) {
      XJIT_UNROLL
      for (int k = 0; k < kCount; ++k) {
        const bool missing = rows[k] == Indices::kNoRow<Offset>;
        units[k] = missing ? fill.At<Unit>(targets[k]) : read(sources[k] + rows[k] * width.value());
      }
    } else {
      XJIT_UNROLL
      for (int k = 0; k < kCount; ++k) units[k] = read(sources[k] + rows[k] * width.value());
    }
    XJIT_UNROLL
    for (int k = 0; k < kCount; ++k) {
      if (targets[k] < end) cuda::Store(out + targets[k], units[k]);
    }
  }

  SliceMap<Offset> map;
  Divisor<Offset> width;
  Unit* out;
  Indices indices;
  FillPattern fill;
};

template <class Unit, class Offset, int kPerThread>
class DirectKernel {
 public:
  static constexpr int kThreads = 256;

  explicit DirectKernel(const Problem& problem)
      : gather_(problem),
        params_(reinterpret_cast<const Unit*>(problem.params)),
        units_(problem.output_bytes() / sizeof(Unit)) {}

  Geometry geometry() const { return {detail::CeilDiv<std::int64_t>(units_, kThreads * kPerThread), kThreads}; }

  XJIT_HOST_DEVICE void Run(Thread thread) const {
    Offset targets[kPerThread];
    XJIT_UNROLL
    for (int k = 0; k < kPerThread; ++k) targets[k] = (Offset{thread.block} * kPerThread + k) * kThreads + thread.lane;
    gather_.Copy(targets, units_, [&](Offset source) { return cuda::Load(params_ + source); });
  }

 private:
  UnitGather<Unit, Offset> gather_;
  const Unit* params_;
  Offset units_;
};

/// For wide slices of which many are picked twice. It copies one strip of columns of all of a plane's picks before the
/// next, so that the second read of a row finds it in the cache.
template <class Offset, int kPerThread>
class StripKernel {
 public:
  static constexpr int kThreads = 256;

  StripKernel(const Problem& problem, std::int64_t strip_bytes)
      : gather_(problem),
        params_(reinterpret_cast<const Bytes16*>(problem.params)),
        strip_width_(strip_bytes / sizeof(Bytes16)),
        picks_(problem.sizes.picks),
        strips_(detail::CeilDiv(problem.sizes.slice, strip_bytes)),
        units_(problem.output_bytes() / sizeof(Bytes16)),
        items_(problem.sizes.output_slices() * strips_.value() * strip_width_.value()) {}

  Geometry geometry() const { return {detail::CeilDiv<std::int64_t>(items_, kThreads * kPerThread), kThreads}; }

  XJIT_HOST_DEVICE void Run(Thread thread) const {
    const Offset width = gather_.width.value();
    Offset targets[kPerThread];
    XJIT_UNROLL
    for (int k = 0; k < kPerThread; ++k) {
      const Offset item = (Offset{thread.block} * kPerThread + k) * kThreads + thread.lane;
      const auto [piece, offset] = strip_width_.Divide(item);
      const auto [plane_strip, pick] = picks_.Divide(piece);
      const auto [plane, strip] = strips_.Divide(plane_strip);
      const Offset column = strip * strip_width_.value() + offset;
      targets[k] = item < items_ && column < width ? (plane * picks_.value() + pick) * width + column : units_;
    }
    gather_.Copy(targets, units_, [&](Offset source) { return cuda::Load(params_ + source); });
  }

 private:
  UnitGather<Bytes16, Offset> gather_;
  const Bytes16* params_;
  Divisor<Offset> strip_width_;
  Divisor<Offset> picks_;
  Divisor<Offset> strips_;
  Offset units_;
  Offset items_;
};

}  // namespace xjit::detail::cuda
