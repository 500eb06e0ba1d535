// Element types: by bytes, by assignment, and of a size known only at run time.
#include <xjit/gather.h>

#include <array>
#include <bit>
#include <complex>
#include <limits>
#include <string>
#include <vector>

#include "support/catch.h"

namespace xjit {
namespace {

using Ints = std::vector<int>;

GatherPlan FillPlan() { return *Gather({.out_of_range = OutOfRange::kFill}).Plan({2}, {3}); }

/// Gathers {second, a bad index, first}.
template <class Device, class T>
void CheckElements(const T& first, const T& second, const T& fill) {
  const std::array params = {first, second};
  std::array out = {first, first, second};
  REQUIRE_OK(FillPlan().Run(Device{}, params, Ints{1, 2, 0}, out));
  CHECK((out == std::array{second, T(), first}));
  REQUIRE_OK(FillPlan().Run(Device{}, params, Ints{1, 2, 0}, out, fill));
  CHECK((out == std::array{second, fill, first}));
}

struct Point {
  float x = 1, y = 2, z = 3;
  bool operator==(const Point&) const = default;
};

TEMPLATE_TEST_CASE("Any element type is gathered, and filled with its default or a given value", "", Cpu, Reference) {
  CheckElements<TestType>(true, false, true);
  CheckElements<TestType, std::array<char, 3>>({1, 2, 3}, {4, 5, 6}, {7, 8, 9});
  CheckElements<TestType, Point>({4, 5, 6}, {7, 8, 9}, {0, 0, 1});
  CheckElements<TestType, std::array<int, 1500>>({1, 2}, {3, 4}, {5, 6, 7});
  CheckElements<TestType, std::string>("short", std::string(100, 'x'), "missing");
}

TEMPLATE_TEST_CASE("Strings follow batches, outer dimensions and slices", "", Cpu, Reference) {
  std::vector<std::string> params;
  for (const char letter : std::string("abcdefghijklmnop")) params.emplace_back(1, letter);
  std::vector<std::string> out(8);
  const GatherPlan plan = *Gather({.axis = 2, .batch_dims = 1}).Plan({2, 2, 2, 2}, {2});
  REQUIRE_OK(plan.Run(TestType{}, params, Ints{1, 0}, out));
  CHECK(out == std::vector<std::string>{"c", "d", "g", "h", "i", "j", "m", "n"});
  CHECK(BadIndexPosition(plan.Run(TestType{}, params, Ints{1, 2}, out)) == 1);
}

TEMPLATE_TEST_CASE("Floats are copied bit for bit", "", Cpu, Reference) {
  using Bits = std::array<std::uint32_t, 3>;
  const auto params = std::bit_cast<std::array<float, 3>>(Bits{0x7FA00001, 0x80000000, 1});
  std::array<float, 3> out{};
  REQUIRE_OK(Gather().Plan({3}, {3})->Run(TestType{}, params, Ints{2, 1, 0}, out));
  CHECK(std::bit_cast<Bits>(out) == Bits{1, 0x80000000, 0x7FA00001});
}

TEST_CASE("A type with no default needs a fill value only under the fill policy") {
  struct Id {
    explicit Id(int number) : value(number) {}
    int value;
  };
  const std::array params = {Id(1), Id(2)};
  std::array out = {Id(0), Id(0), Id(0)};
  CHECK_OK(Gather().Plan({2}, {3})->Run(Cpu{}, params, Ints{1, 1, 0}, out));
  CHECK(CauseOf<GatherError>(FillPlan().Run(Cpu{}, params, Ints{1, 2, 0}, out)) == GatherError::kElementType);
  CHECK_OK(FillPlan().Run(Cpu{}, params, Ints{1, 2, 0}, out, Id(9)));
  CHECK(out[1].value == 9);
}

TEST_CASE("An element size known at run time takes a fill value of that size") {
  const auto bytes = [](auto&& text) { return absl::MakeSpan(reinterpret_cast<std::byte*>(text.data()), text.size()); };
  std::string params = "abcdef", fill = "???", out(9, ' ');
  const auto run = [&](std::size_t size, absl::Span<const std::byte> value) {
    return FillPlan().RunBytes(Cpu{}, size, bytes(params), Ints{1, 2, 0}, bytes(out), value);
  };
  REQUIRE_OK(run(3, bytes(fill)));
  CHECK(out == "def???abc");
  REQUIRE_OK(run(3, {}));
  CHECK(out == std::string("def\0\0\0abc", 9));
  CHECK(std::string(run(3, bytes(fill).first(2)).message()) == "gather: fill has 2 bytes, want 3");
  CHECK(std::string(run(2, {}).message()) == "gather: params has 6 bytes, want 4 for shape [2]");
  CHECK(CauseOf<GatherError>(run(3, bytes(out).first(3))) == GatherError::kBufferOverlap);
  CHECK(CauseOf<GatherError>(run(0, {})) == GatherError::kElementType);
}

// On Arm, g++ 12 has the macro but not the type.
#if defined(__FLT16_MAX__) && (defined(__x86_64__) || defined(__clang__) || __GNUC__ >= 13)
TEST_CASE("The compiler's own half type is summed in float") {
  const std::vector<_Float16> ones(4096, static_cast<_Float16>(1));
  std::vector<_Float16> gradient(1);
  REQUIRE_OK(Gather().Plan({1}, {4096})->RunGradient(Cpu{}, ones, Ints(4096), gradient));
  CHECK(static_cast<float>(gradient[0]) == 4096);
}
#endif

/// As CUDA's bfloat16 is when its conversions are switched off.
struct OpaqueHalf {
  void operator+=(OpaqueHalf other) { bits += other.bits; }
  std::uint16_t bits;
};
static_assert(!RunsGatherGradient<Cpu, OpaqueHalf, int> && RunsGatherGradient<Cpu, std::int16_t, int>);

TEMPLATE_TEST_CASE("A gradient sums complex numbers, and integers wrap around", "", Cpu, Reference) {
  using Complex = std::complex<float>;
  std::vector<Complex> complex(2);
  REQUIRE_OK(FillPlan().RunGradient(TestType{}, std::vector<Complex>{{1, 2}, {9, 9}, {3, 4}}, Ints{1, 2, 1}, complex));
  CHECK(complex == std::vector<Complex>{{0, 0}, {4, 6}});
  Ints integers(2);
  REQUIRE_OK(FillPlan().RunGradient(TestType{}, Ints{INT32_MAX, 1, -5}, Ints{0, 0, 1}, integers));
  CHECK(integers == Ints{INT32_MIN, -5});
}

}  // namespace
}  // namespace xjit
