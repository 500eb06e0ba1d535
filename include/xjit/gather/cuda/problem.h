// A gather as the kernels see it.
#pragma once

#include <absl/types/span.h>
#include <xjit/core/detail/host_device.h>
#include <xjit/gather/cuda/divisor.h>
#include <xjit/gather/cuda/indices.h>
#include <xjit/gather/cuda/portable.h>
#include <xjit/gather/device.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>

namespace xjit::detail::cuda {

/// The fill value, which travels among a kernel's arguments.
class FillPattern {
 public:
  static constexpr std::size_t kMaxPeriod = 256;

  /// Nothing, if `element` is not the repetition of kMaxPeriod bytes or fewer.
  static std::optional<FillPattern> Of(absl::Span<const std::byte> element) {
    FillPattern pattern;
    if (element.empty()) return pattern;
    for (std::size_t period = 1; period <= std::min(element.size(), kMaxPeriod); ++period) {
      if (element.size() % period != 0 || !std::equal(element.begin() + period, element.end(), element.begin())) {
        continue;
      }
      pattern.period_ = Divisor<std::uint64_t>(period);
      for (std::size_t i = 0; i < sizeof pattern.bytes_; ++i) pattern.bytes_[i] = element[i % period];
      return pattern;
    }
    return std::nullopt;
  }

  /// What a filled output holds at its `number`th Unit.
  template <class Unit>
  XJIT_RARE Unit At(std::uint64_t number) const {
    const std::uint64_t phase = period_.Divide(number * sizeof(Unit)).remainder;
    Unit unit;
    if (phase == 0) {
      memcpy(&unit, bytes_, sizeof unit);  // The usual case, and one aligned load.
    } else {
      memcpy(&unit, bytes_ + phase, sizeof unit);
    }
    return unit;
  }

 private:
  alignas(16) std::byte bytes_[kMaxPeriod + sizeof(Bytes16)] = {};
  Divisor<std::uint64_t> period_;
};

/// A gather of bytes.
struct Problem {
  GatherSizes sizes;  ///< `slice` is in bytes.
  const std::byte* params;
  std::byte* out;
  Indices indices;
  FillPattern fill;

  std::int64_t plane_bytes() const { return sizes.rows * sizes.slice; }
  std::int64_t params_bytes() const { return sizes.planes() * plane_bytes(); }
  std::int64_t output_bytes() const { return sizes.output_slices() * sizes.slice; }
};

/// Which index an output slice follows, and into which plane.
template <class Offset>
class SliceMap {
 public:
  struct Origin {
    Offset position;   ///< In the indices.
    Offset first_row;  ///< Of the plane, counting the rows of all planes.
  };

  explicit SliceMap(const GatherSizes& sizes) : picks_(sizes.picks), outer_(sizes.outer), rows_(sizes.rows) {}

  XJIT_HOST_DEVICE Origin OriginOf(Offset slice) const {
    const auto [plane, pick] = picks_.Divide(slice);
    return {outer_.Divide(plane).quotient * picks_.value() + pick, plane * rows_};
  }

 private:
  Divisor<Offset> picks_;
  Divisor<Offset> outer_;
  Offset rows_;
};

/// A kernel is a struct of arguments with `Run(thread)`, and `Prepare(thread)` if the block's threads must meet at a
/// barrier first.
struct Thread {
  std::uint32_t block;
  std::uint32_t lane;   ///< Within the block.
  std::uint32_t lanes;  ///< The block's size.
  std::byte* shared;
};

struct Geometry {
  std::int64_t blocks;
  int threads;
  std::int64_t shared_bytes = 0;
};

}  // namespace xjit::detail::cuda
