// Seeded random gathers, against Reference.
#include <absl/strings/str_cat.h>
#include <xjit/gather/planner.h>

#include <cstring>
#include <limits>
#include <random>
#include <vector>

#include "gather/suite/runner.h"
#include "gather/suite/tensor.h"
#include "support/catch.h"

namespace xjit::testing {
namespace {

struct Sizes {
  std::int64_t batches, outer, rows, picks, slice;
};

class Dice {
 public:
  explicit Dice(int seed) : random(seed) {}

  std::int64_t Between(std::int64_t low, std::int64_t high) { return low + random() % (high - low + 1); }
  std::int64_t OneOf(std::initializer_list<std::int64_t> choices) { return choices.begin()[random() % choices.size()]; }
  int Placement(int alignment) { return OneOf({kBeforeGuardPage, kAfterGuardPage, 0, alignment * Between(1, 17)}); }

  std::mt19937_64 random;
};

struct Case {
  Case(Dice& dice, const Sizes& sizes)
      : options{2, 1, static_cast<OutOfRange>(dice.Between(0, 3)), dice.Between(0, 1) == 1},
        plan(
            *Gather(options).Plan({sizes.batches, sizes.outer, sizes.rows, sizes.slice}, {sizes.batches, sizes.picks})),
        index_type(kIndexTypes[dice.Between(0, 7)]),
        indices(index_type, plan.indices_shape(), dice.Placement(index_type.bits / 8)) {
    const std::int64_t rows = sizes.rows;
    const std::int64_t reach = std::min(dice.OneOf({rows, rows, rows, 3}), index_type.bits == 8 ? 127 : rows);
    const bool negatives = options.negative_from_end && index_type.code == kDLInt;
    for (std::int64_t i = 0; i < indices.size(); ++i) {
      indices.Set(i, dice.Between(negatives ? -reach : 0, std::max<std::int64_t>(reach - 1, 0)));
    }
    using Limits = std::numeric_limits<std::int64_t>;
    for (std::int64_t bad = dice.OneOf({0, 0, 0, 1, 3, indices.size()}); bad > 0 && indices.size() > 0; --bad) {
      indices.Set(dice.Between(0, indices.size() - 1),
                  dice.OneOf({-1, rows, -rows - 1, 3 * rows + 1, Limits::min(), Limits::max(), (1LL << 32) + 1}));
    }
  }

  std::string Describe() const {
    return absl::StrCat("params ", detail::ShapeText(plan.params_shape()), ", indices ",
                        detail::ShapeText(indices.shape()), index_type.code == kDLInt ? " int" : " uint",
                        index_type.bits, ", policy ", static_cast<int>(options.out_of_range),
                        options.negative_from_end ? ", from the end" : "");
  }

  GatherOptions options;
  GatherPlan plan;
  DLDataType index_type;
  Tensor indices;
};

void CheckGather(Dice& dice, const Sizes& sizes, std::int64_t element_size) {
  const Case gather(dice, sizes);
  INFO(gather.Describe() << ", elements of " << element_size << " bytes");
  const DLDataType type = BytesOf(element_size);
  const int alignment = dice.OneOf({1, static_cast<int>(element_size), 16});
  const Tensor params(type, gather.plan.params_shape(), dice.Placement(alignment));
  const Tensor out(type, gather.plan.output_shape(), dice.Placement(alignment));
  const Tensor expected(type, out.shape());
  const Tensor fill(type, {});
  params.Randomize(dice.random);
  fill.Randomize(dice.random);
  const DLTensor fill_tensor = fill;
  const DLTensor* const given_fill = dice.Between(0, 3) == 0 ? nullptr : &fill_tensor;

  const absl::Status status = ReferenceRunner().gather(gather.plan, params, gather.indices, expected, given_fill);
  for (const Runner& runner : Runners()) {
    INFO(runner.name);
    REQUIRE(runner.gather(gather.plan, params, gather.indices, out.Soiled(), given_fill) == status);
    if (status.ok()) REQUIRE(out.SameBytes(expected));
  }
}

/// The leading part of each of the last two dimensions of a wider tensor.
class Window {
 public:
  Window(Dice& dice, DLDataType type, const Shape& shape)
      : shape_(shape),
        wider_(type, {shape[0], shape[1], shape[2] + dice.OneOf({0, 0, 3}), shape[3] + dice.OneOf({0, 1, 4, 16})}) {
    const Shape& wider = wider_.shape();
    strides_ = {wider[1] * wider[2] * wider[3], wider[2] * wider[3], wider[3], 1};
  }

  const Tensor& wider() const { return wider_; }

  DLTensor view() {
    DLTensor tensor = wider_;
    tensor.shape = shape_.data();
    tensor.strides = strides_.data();
    return tensor;
  }

  /// Copies a dense tensor of the window's shape into it.
  void Assign(const Tensor& dense) const {
    if (dense.size() == 0) return;
    const std::int64_t element = dense.bytes().size() / dense.size();
    for (std::int64_t slice = 0; slice * shape_[3] < dense.size(); ++slice) {
      const std::int64_t at = slice / shape_[2] * strides_[1] + slice % shape_[2] * strides_[2];
      std::memcpy(&wider_.bytes()[at * element], &dense.bytes()[slice * shape_[3] * element], shape_[3] * element);
    }
  }

 private:
  Shape shape_;
  Shape strides_;
  Tensor wider_;
};

void CheckStridedGather(Dice& dice, const Sizes& sizes, std::int64_t element_size) {
  const Case gather(dice, sizes);
  INFO(gather.Describe() << ", elements of " << element_size << " bytes");
  const DLDataType type = BytesOf(element_size);
  const Tensor dense_params(type, gather.plan.params_shape());
  const Tensor dense_out(type, gather.plan.output_shape());
  const Tensor fill(type, {});
  dense_params.Randomize(dice.random);
  fill.Randomize(dice.random);
  const DLTensor fill_tensor = fill;
  const absl::Status status =
      ReferenceRunner().gather(gather.plan, dense_params, gather.indices, dense_out, &fill_tensor);

  Window params(dice, type, dense_params.shape());
  Window out(dice, type, dense_out.shape());
  params.Assign(dense_params);
  out.wider().Soiled();
  out.Assign(dense_out);
  const std::vector<std::byte> expected = out.wider().As<std::byte>();
  for (const Runner* runner : {&ReferenceRunner(), &Runners().front(), &Runners().back()}) {
    INFO(runner->name);
    out.wider().Soiled();
    REQUIRE(runner->gather(gather.plan, params.view(), gather.indices, out.view(), &fill_tensor) == status);
    if (status.ok()) REQUIRE((out.wider().As<std::byte>() == expected));
  }
}

/// Terms are small integers, so that every order of adding them gives the same sum.
void CheckGradient(Dice& dice, const Sizes& sizes) {
  const Case gather(dice, sizes);
  constexpr DLDataType kTypes[] = {kFloat16, kBFloat16, kFloat32, kFloat64};
  const DLDataType type = kTypes[dice.Between(0, 3)];
  INFO(gather.Describe() << ", type " << int{type.code} << " of " << int{type.bits} << " bits");
  const int alignment = dice.OneOf({type.bits / 8, 16});
  const Tensor upstream(type, gather.plan.output_shape(), dice.Placement(alignment));
  const Tensor gradient(type, gather.plan.params_shape(), dice.Placement(alignment));
  const Tensor expected(type, gradient.shape());
  for (std::int64_t i = 0; i < upstream.size(); ++i) upstream.Set(i, dice.Between(-9, 30));

  const absl::Status status = ReferenceRunner().gradient(gather.plan, upstream, gather.indices, expected);
  for (const Runner& runner : Runners()) {
    INFO(runner.name);
    REQUIRE(runner.gradient(gather.plan, upstream, gather.indices, gradient.Soiled()) == status);
    if (status.ok()) REQUIRE(gradient.SameBytes(expected));
  }
}

Sizes SmallSizes(Dice& dice) {
  return {dice.Between(0, 5), dice.Between(0, 6), dice.Between(0, 9), dice.Between(0, 20), dice.Between(0, 8)};
}

TEST_CASE("Small gathers, empty ones among them, agree with Reference") {
  Dice dice(1);
  for (int i = 0; i < 600; ++i) CheckGather(dice, SmallSizes(dice), dice.OneOf({1, 2, 3, 4, 8, 12, 16}));
}

TEST_CASE("Every slice width agrees with Reference at any alignment") {
  Dice dice(2);
  for (std::int64_t width = 1; width <= 530; width += width < 140 || width > 500 ? 1 : 7) {
    for (int i = 0; i < 3; ++i) {
      CheckGather(dice, {dice.Between(1, 2), dice.Between(1, 2), dice.Between(1, 50), dice.Between(1, 150), width}, 1);
    }
  }
}

TEST_CASE("A short axis under many planes agrees with Reference") {
  Dice dice(3);
  for (int i = 0; i < 150; ++i) {
    const std::int64_t rows = dice.OneOf({1, 3, 16, 64, 116, 128, 256, 257});
    const std::int64_t picks = dice.OneOf({1, rows, dice.Between(1, 300), dice.Between(1, 20)});
    CheckGather(dice, {dice.Between(1, 3), dice.Between(60, 200), rows, picks, 1},
                dice.OneOf({1, 1, 2, 2, 3, 4, 8, 12}));
  }
}

TEST_CASE("Planes that fit a vector agree with Reference") {
  Dice dice(9);
  for (int i = 0; i < 200; ++i) {
    CheckGather(dice, {dice.Between(1, 2), dice.Between(128, 400), dice.Between(1, 9), dice.Between(1, 9), 1},
                dice.OneOf({1, 1, 2, 3, 4, 8}));
  }
}

TEST_CASE("Few picks from each of many short rows agree with Reference") {
  Dice dice(10);
  for (int i = 0; i < 120; ++i) {
    const Sizes sizes{dice.OneOf({1, 7, dice.Between(100, 700)}), dice.OneOf({1, 1, 1, 9}), dice.OneOf({1, 4, 16, 33}),
                      dice.OneOf({1, 2, 3, 7, 8, 11}), 1};
    CheckGather(dice, sizes, dice.OneOf({1, 2, 3, 4, 6, 8, 12, 16}));
  }
}

TEST_CASE("Strided params and outputs give what dense ones do, and the gaps are left alone") {
  Dice dice(11);
  for (int i = 0; i < 300; ++i) CheckStridedGather(dice, SmallSizes(dice), dice.OneOf({1, 2, 3, 4, 8, 16}));
  for (const Sizes& sizes : {Sizes{2, 3, 50, 600, 20}, Sizes{1, 1, 9, 7, 5000}, Sizes{1, 2, 300, 20000, 2}}) {
    for (int i = 0; i < 2; ++i) CheckStridedGather(dice, sizes, 4);
  }
}

TEST_CASE("Many picks of narrow slices agree with Reference") {
  Dice dice(4);
  for (int i = 0; i < 60; ++i) {
    const Sizes sizes{dice.OneOf({1, 3, 20}), dice.Between(1, 2), dice.OneOf({7, 300, 5000, 30000}),
                      dice.Between(1000, 5000), 1};
    CheckGather(dice, sizes, dice.OneOf({1, 2, 4, 6, 8, 12, 16}));
  }
}

TEST_CASE("Four-byte slices agree with Reference wherever a plane's picks end within a cache line") {
  Dice dice(8);
  for (int i = 0; i < 200; ++i) {
    CheckGather(dice, {dice.Between(1, 3), dice.Between(1, 4), dice.Between(0, 200), dice.Between(14, 100), 1}, 4);
  }
}

TEST_CASE("Wide slices agree with Reference") {
  Dice dice(5);
  for (int i = 0; i < 60; ++i) {
    const Sizes sizes{dice.Between(1, 2), 1, dice.Between(1, 12), dice.Between(1, 20),
                      dice.OneOf({64, 128, 200, 1024, 2049, 4099, dice.Between(500, 9000)})};
    CheckGather(dice, sizes, dice.OneOf({1, 3, 4, 16, 16}));
  }
}

TEST_CASE("Gathers large enough to share out agree with Reference") {
  Dice dice(6);
  for (const Sizes& sizes : {Sizes{1, 1, 100000, 200000, 1}, Sizes{70000, 1, 5, 3, 1}, Sizes{2, 70000, 4, 2, 1},
                             Sizes{1, 200000, 80, 1, 1}, Sizes{1, 1, 3, 1, 600001}, Sizes{2, 3, 50, 300, 301}}) {
    for (int i = 0; i < 2; ++i) CheckGather(dice, sizes, 4);
  }
}

TEST_CASE("Gradients agree with Reference") {
  Dice dice(7);
  for (int i = 0; i < 400; ++i) CheckGradient(dice, SmallSizes(dice));
  for (int i = 0; i < 60; ++i) {
    CheckGradient(dice, {dice.Between(1, 3), dice.Between(1, 2), dice.OneOf({1, 5, 100, 3000}),
                         dice.OneOf({31, 32, 33, 64, 600, 1100}), dice.OneOf({1, 3, 8, 17})});
  }
  for (const Sizes& sizes : {Sizes{1, 1, 3000, 9000, 72}, Sizes{5, 7, 900, 20000, 1}, Sizes{1, 1, 1, 3, 300001}}) {
    for (int i = 0; i < 2; ++i) CheckGradient(dice, sizes);
  }
}

}  // namespace
}  // namespace xjit::testing
