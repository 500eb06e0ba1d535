// Floats in plain loops, which say what each operation means.
#pragma once

#include <xjit/core/float16.h>

#include <cmath>
#include <cstddef>
#include <cstring>
#include <limits>

namespace xjit::detail::simd {

/// `kCount` floats. Operations work in place and take references, because code that is compiled for no instruction set
/// in particular cannot pass a vector by value. Memory needs no alignment. `kFused` rounds a multiply-add once.
template <int kCount, bool kFused>
struct PlainFloats {
  static constexpr int kLanes = kCount;
  /// One lane that rounds in the same way, for rows that are narrower than a vector.
  using Scalar = PlainFloats<1, kFused>;

  static float Widen(Float16 value) { return static_cast<float>(value); }

  void Fill(float value) {
    for (float& lane : lanes) lane = value;
  }

  /// T is float, Float16 or BFloat16.
  template <class T>
  void Load(const T* from) {
    T stored[kLanes];
    std::memcpy(stored, static_cast<const void*>(from), sizeof stored);
    for (int k = 0; k < kLanes; ++k) lanes[k] = static_cast<float>(stored[k]);
  }

  /// Unsigned integers of 8 bits.
  void LoadBytes(const std::byte* from) {
    for (int k = 0; k < kLanes; ++k) lanes[k] = std::to_integer<int>(from[k]);
  }

  /// Unsigned integers of 4 bits, the low half of a byte first.
  void LoadNibbles(const std::byte* from) {
    for (int k = 0; k < kLanes; ++k) lanes[k] = std::to_integer<int>(from[k / 2]) >> (k % 2 * 4) & 15;
  }

  /// Rounds to nearest, with ties to even.
  template <class T>
  void Store(T* to) const {
    T stored[kLanes];
    for (int k = 0; k < kLanes; ++k) stored[k] = static_cast<T>(lanes[k]);
    std::memcpy(static_cast<void*>(to), stored, sizeof stored);
  }

  /// Sets this to a * b + c.
  void MultiplyAdd(const PlainFloats& a, const PlainFloats& b, const PlainFloats& c) {
    for (int k = 0; k < kLanes; ++k) {
      lanes[k] = kFused ? __builtin_fmaf(a.lanes[k], b.lanes[k], c.lanes[k]) : a.lanes[k] * b.lanes[k] + c.lanes[k];
    }
  }

  /// Adds to the lanes that are not NaN, so the first NaN stays whichever operand the instruction prefers.
  void AddUnlessNan(const PlainFloats& other) {
    for (int k = 0; k < kLanes; ++k) lanes[k] += std::isnan(lanes[k]) ? 0 : other.lanes[k];
  }

  void Multiply(const PlainFloats& other) {
    for (int k = 0; k < kLanes; ++k) lanes[k] *= other.lanes[k];
  }

  void Divide(const PlainFloats& other) {
    for (int k = 0; k < kLanes; ++k) lanes[k] /= other.lanes[k];
  }

  /// Takes the lanes of `other` that are greater, or NaN.
  void KeepMax(const PlainFloats& other) {
    for (int k = 0; k < kLanes; ++k) {
      const float challenger = other.lanes[k];
      lanes[k] = challenger > lanes[k] || std::isnan(challenger) ? challenger : lanes[k];
    }
  }

  /// Gives every NaN the same bits. Those of the sum of two NaNs depend on how a compiler orders the operands.
  void UnifyNans() {
    for (float& lane : lanes) lane = std::isnan(lane) ? std::numeric_limits<float>::quiet_NaN() : lane;
  }

  float lanes[kLanes];
};

}  // namespace xjit::detail::simd
