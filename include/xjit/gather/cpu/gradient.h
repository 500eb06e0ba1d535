// The gradient on the CPU. Each worker owns a range of the result and adds to it in the order of the indices, so the
// bits do not depend on the number of workers.
#pragma once

#include <absl/status/status.h>
#include <xjit/core/float16.h>
#include <xjit/gather/cpu/machine.h>
#include <xjit/gather/cpu/threads.h>
#include <xjit/gather/detail/sum.h>
#include <xjit/gather/device.h>
#include <xjit/gather/plan.h>
#include <xjit/gather/simd/floats.h>
#include <xjit/gather/simd/isa.h>

#include <algorithm>
#include <cfenv>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <type_traits>

namespace xjit::detail::cpu {

/// Sums that live in the gradient's own elements.
template <class T>
struct SumsInPlace {
  T* sums;

  Sum<T> Get(std::int64_t i) const { return static_cast<Sum<T>>(sums[i]); }
  void Set(std::int64_t i, const Sum<T>& sum) const { sums[i] = static_cast<T>(sum); }
  T* At(std::int64_t i) const { return sums + i; }
};

/// Float sums in borrowed bytes of any alignment.
struct SumsInBytes {
  std::byte* bytes;

  float Get(std::int64_t i) const {
    float sum = 0;
    std::memcpy(&sum, bytes + i * sizeof sum, sizeof sum);
    return sum;
  }
  void Set(std::int64_t i, float sum) const { std::memcpy(bytes + i * sizeof sum, &sum, sizeof sum); }
  float* At(std::int64_t i) const {
    return reinterpret_cast<float*>(bytes + i * sizeof(float));
  }  ///< For vectors only.
};

/// AddTo on as many whole vectors as there are in `count`. Returns how many terms that is.
template <class T>
std::int64_t AddVectors(float* sums, const T* terms, std::int64_t count) {
  return simd::Run(cpu::ThisMachine().isa, [=]<class Tag>(Tag) __attribute__((always_inline)) {
    using Floats = simd::Floats<Tag>;
    std::int64_t i = 0;
    for (Floats sum, term; i + Floats::kLanes <= count; i += Floats::kLanes) {
      sum.Load(sums + i);
      term.Load(terms + i);
      sum.AddUnlessNan(term);
      sum.Store(sums + i);
    }
    return i;
  });
}

template <class T, class Sums>
void AddTerms(Sums sums, std::int64_t first, const T* terms, std::int64_t count) {
  constexpr int kLanes = 8;  // A fixed count, loaded before it is stored, is what compilers vectorize at -O2.
  std::int64_t i = 0;
  if constexpr (std::is_same_v<T, float> || std::is_same_v<T, Float16> || std::is_same_v<T, BFloat16>) {
    // Halves gain most, because the loops below widen them in software. A few floats do not repay the call.
    if (count >= (std::is_same_v<T, float> ? 8 * kLanes : kLanes)) i = cpu::AddVectors(sums.At(first), terms, count);
  }
  for (; i + kLanes <= count; i += kLanes) {
    Sum<T> lanes[kLanes];
    for (int k = 0; k < kLanes; ++k) lanes[k] = sums.Get(first + i + k);
    for (int k = 0; k < kLanes; ++k) detail::AddTo(lanes[k], static_cast<Sum<T>>(terms[i + k]));
    for (int k = 0; k < kLanes; ++k) sums.Set(first + i + k, lanes[k]);
  }
  for (; i < count; ++i) {
    Sum<T> sum = sums.Get(first + i);
    detail::AddTo(sum, static_cast<Sum<T>>(terms[i]));
    sums.Set(first + i, sum);
  }
}

/// Leaves the gradient's elements [begin, end) in `sums`, counting from 0.
template <class T, class Index, class Sums>
void SumRange(const GatherGradientTask<T, Index>& task, std::int64_t begin, std::int64_t end, Sums sums) {
  const auto [batches, outer, rows, picks, slice] = task.sizes;
  const IndexRule rule = task.rule;
  const std::int64_t plane_size = rows * slice;
  for (std::int64_t plane = begin / plane_size; plane * plane_size < end; ++plane) {
    const std::int64_t plane_begin = plane * plane_size;
    const std::int64_t plane_end = std::min(plane_begin + plane_size, end);
    for (std::int64_t i = std::max(plane_begin, begin); i < plane_end; ++i) sums.Set(i - begin, Sum<T>());

    const Index* const indices = task.indices.data() + plane / outer * picks;
    const T* const upstream = task.upstream.data() + plane * picks * slice;
    for (std::int64_t pick = 0; pick < picks; ++pick) {
      const std::int64_t row = rule.Row(indices[pick]);
      if (row == IndexRule::kNoRow) continue;
      const std::int64_t row_begin = plane_begin + row * slice;
      const std::int64_t first = std::max(row_begin, begin);
      const std::int64_t last = std::min(row_begin + slice, end);
      if (first < last) cpu::AddTerms(sums, first - begin, upstream + pick * slice + (first - row_begin), last - first);
    }
  }
}

/// Narrow floats need wider sums, and there is no scratch memory. But the part of the range that is still unwritten
/// has room for the sums of its own first half. So each pass finishes half of what is left, and the last uses the
/// stack.
template <NarrowFloat T, class Index>
void SumNarrowRange(const GatherGradientTask<T, Index>& task, std::int64_t begin, std::int64_t end) {
  constexpr std::int64_t kStackSums = 4096;
  std::byte stack[kStackSums * sizeof(float)];
  while (begin < end) {
    T* const result = task.gradient.data() + begin;
    const std::int64_t left = end - begin;
    const bool last = left <= kStackSums;
    const std::int64_t count = last ? left : left * sizeof(T) / sizeof(float);
    const SumsInBytes sums{last ? stack : reinterpret_cast<std::byte*>(result)};
    cpu::SumRange(task, begin, begin + count, sums);
    for (std::int64_t i = 0; i < count; ++i) result[i] = static_cast<T>(sums.Get(i));  // Lands on sums already read.
    begin += count;
  }
}

/// Gives this thread another's floating-point environment for a while.
class ScopedFloatEnvironment {
 public:
  explicit ScopedFloatEnvironment(const std::fenv_t& environment) {
    std::fegetenv(&saved_);
    std::fesetenv(&environment);
  }
  ScopedFloatEnvironment(const ScopedFloatEnvironment&) = delete;
  ScopedFloatEnvironment& operator=(const ScopedFloatEnvironment&) = delete;
  ~ScopedFloatEnvironment() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
};

template <class T, class Index>
absl::Status SumGradient(const GatherGradientTask<T, Index>& task, const Threads& threads) {
  if (absl::Status status = detail::FirstIndexError(task); !status.ok()) return status;
  if (task.upstream.empty() || task.gradient.empty()) {
    std::fill(task.gradient.begin(), task.gradient.end(), static_cast<T>(Sum<T>()));
    return absl::OkStatus();
  }
  // Sums that may throw stay on the caller's thread.
  const double cost_bytes = sizeof(T) * (1.0 * task.upstream.size() + task.gradient.size());
  std::int64_t workers = std::is_trivially_copyable_v<T> ? threads.WorkersFor(cost_bytes) : 1;
  // Workers that share a plane each read all of its indices, which pays only for slices of some width.
  if (task.sizes.slice * sizeof(T) < kLineBytes) workers = std::min(workers, task.sizes.planes());
  // A pool's threads may flush subnormals to zero, as TensorFlow's do, or round in another way than the caller.
  std::fenv_t callers{};
  if (workers > 1) std::fegetenv(&callers);
  threads.Share(task.gradient.size(), workers, 1, [&](std::int64_t begin, std::int64_t end) {
    std::optional<ScopedFloatEnvironment> environment;
    if (workers > 1) environment.emplace(callers);
    if constexpr (NarrowFloat<T>) {
      cpu::SumNarrowRange(task, begin, end);
    } else {
      cpu::SumRange(task, begin, end, SumsInPlace<T>{task.gradient.data() + begin});
    }
    return true;
  });
  return absl::OkStatus();
}

}  // namespace xjit::detail::cpu
