// The arithmetic of quantizing a row. Each step rounds as PyTorch's does.
#pragma once

#include <absl/status/status.h>
#include <absl/strings/str_cat.h>
#include <xjit/gather/errors.h>
#include <xjit/lookup/detail/format.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace xjit::detail::lookup {

template <Format kPacked>
struct RowScale {
  static constexpr float kTop = (1 << BitsOf(kPacked)) - 1;

  RowScale(float lowest, float highest) : bias(lowest) {
    const float range = highest - static_cast<float>(bias);
    scale = static_cast<Stored<kPacked>>(range / kTop);
    if (kPacked == Format::kInt4 && static_cast<float>(scale) == 0) scale = static_cast<Stored<kPacked>>(1.0F);
    codes_per_unit = kPacked == Format::kInt8 ? kTop / (range + 1e-8F) : 1 / static_cast<float>(scale);
  }

  bool IsFinite() const { return std::isfinite(fmaf(kTop, static_cast<float>(scale), static_cast<float>(bias))); }

  unsigned Code(float value) const {
    const float steps = std::clamp((value - static_cast<float>(bias)) * codes_per_unit, 0.0F, kTop);
    return static_cast<unsigned>(std::rint(steps));
  }

  Stored<kPacked> scale = {};
  Stored<kPacked> bias;
  float codes_per_unit = 0;
};

struct Extremes {
  float lowest = 0;
  float highest = 0;
};

template <Format kFormat>
Extremes ExtremesOf(const std::byte* row, std::int64_t width) {
  Extremes extremes;
  for (std::int64_t column = 0; column < width; ++column) {
    const float value = lookup::ValueAt<kFormat>(row, width, column);
    extremes.lowest = column == 0 ? value : std::min(extremes.lowest, value);
    extremes.highest = column == 0 ? value : std::max(extremes.highest, value);
  }
  return extremes;
}

template <Format kPacked, Format kFormat>
absl::Status CheckPackable(const Rows& table, std::int64_t row, std::int64_t width) {
  for (std::int64_t column = 0; column < width; ++column) {
    if (const float value = lookup::ValueAt<kFormat>(table.At(row), width, column); !std::isfinite(value)) {
      return detail::RefuseLookup(GatherError::kNotPackable, {"table[", row, ",", column, "] = ", absl::StrCat(value),
                                                              ", want a finite value to quantize"});
    }
  }
  const auto [lowest, highest] = lookup::ExtremesOf<kFormat>(table.At(row), width);
  if (RowScale<kPacked>(lowest, highest).IsFinite()) return absl::OkStatus();
  return detail::RefuseLookup(
      GatherError::kNotPackable,
      {"row ", row, " runs from ", absl::StrCat(lowest), " to ", absl::StrCat(highest),
       ", so its scale or bias would overflow ", kPacked == Format::kInt8 ? "a float" : "a half: use 8 bits"});
}

template <Format kPacked, Format kFormat>
absl::Status PackRows(const Rows& table, std::int64_t rows, std::int64_t width, std::byte* to) {
  for (std::int64_t row = 0; row < rows; ++row) {
    if (absl::Status status = lookup::CheckPackable<kPacked, kFormat>(table, row, width); !status.ok()) return status;
  }
  for (std::int64_t row = 0; row < rows; ++row) {
    const auto [lowest, highest] = lookup::ExtremesOf<kFormat>(table.At(row), width);
    const RowScale<kPacked> scale(lowest, highest);
    const auto code = [&](std::int64_t column) {
      return scale.Code(lookup::ValueAt<kFormat>(table.At(row), width, column));
    };
    for (std::int64_t column = 0; column < width; column += 8 / BitsOf(kPacked)) {
      *to++ = static_cast<std::byte>(kPacked == Format::kInt8 ? code(column) : code(column) | code(column + 1) << 4);
    }
    const Stored<kPacked> ending[] = {scale.scale, scale.bias};
    std::memcpy(to, ending, sizeof ending);
    to += sizeof ending;
  }
  return absl::OkStatus();
}

}  // namespace xjit::detail::lookup
