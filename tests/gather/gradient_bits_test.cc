// The gradient's bits where addition is not commutative, or differs between threads. This file is built optimized,
// because it is vectorized loops that order their operands differently.
#include <absl/functional/function_ref.h>
#include <xjit/core/float16.h>
#include <xjit/gather.h>

#include <algorithm>
#include <cfenv>
#include <complex>
#include <cstdint>
#include <cstring>
#include <limits>
#include <span>
#include <type_traits>
#include <vector>

#include "support/catch.h"

namespace xjit {
namespace {

/// Runs the tasks one after another, in a rounding mode of its own.
struct InTurn {
  int concurrency() const { return workers; }
  void ParallelFor(int count, absl::FunctionRef<void(int)> task) {
    tasks += count;
    std::fesetround(rounding);
    for (int i = 0; i < count; ++i) task(i);
    kept_rounding = std::fegetround() == rounding;
    std::fesetround(FE_TONEAREST);
  }

  int workers;
  int rounding = FE_TONEAREST;
  int tasks = 0;
  bool kept_rounding = false;
};

/// A number type of the user's own.
struct Metres {
  Metres() = default;
  explicit Metres(float metres) : value(metres) {}
  void operator+=(Metres other) { value += other.value; }
  float value = 0;
};

constexpr std::int64_t kWidth = 104;

/// Sums rows of `first`, `second` and then `rest` into one row. Returns whether that has Reference's bits.
template <class T>
bool MatchesReference(InTurn& executor, T first, T second, T rest) {
  constexpr std::int64_t kPicks = (5 << 20) / (kWidth * sizeof(T));
  std::vector<T> upstream(kPicks * kWidth, rest), expected(kWidth), gradient(kWidth);
  std::fill_n(upstream.begin(), kWidth, first);
  std::fill_n(upstream.begin() + kWidth, kWidth, second);
  const std::vector<int> indices(kPicks);
  const GatherPlan plan = *Gather().Plan({1, kWidth}, {kPicks});
  return plan.RunGradient(Reference{}, upstream, indices, expected).ok() &&
         plan.RunGradient(Cpu{executor}, upstream, indices, gradient).ok() &&
         std::ranges::equal(std::as_bytes(std::span(gradient)), std::as_bytes(std::span(expected)));
}

template <class T>
T Holding(float value) {
  if constexpr (std::is_same_v<T, std::complex<float>>) return {value, -value};
  return T(value);
}

TEMPLATE_TEST_CASE("Where two NaNs meet, the gradient has the same bits for any thread count", "", float, double,
                   Float16, std::complex<float>, Metres) {
  constexpr float kNan = std::numeric_limits<float>::quiet_NaN();
  InTurn executor{GENERATE(1, 2, 3, 4)};
  CHECK(MatchesReference(executor, Holding<TestType>(kNan), Holding<TestType>(-kNan), Holding<TestType>(1)));
  CHECK(executor.tasks == (executor.workers == 1 ? 0 : executor.workers));
}

TEST_CASE("Workers sum in the caller's floating-point environment, and get their own back") {
  InTurn executor{2, FE_UPWARD};
  CHECK(MatchesReference(executor, 1.0F, 1.0F, 1e-9F));
  CHECK(executor.kept_rounding);
}

}  // namespace
}  // namespace xjit
