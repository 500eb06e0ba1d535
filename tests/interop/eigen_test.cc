#include <xjit/core/float16.h>
#include <xjit/gather.h>
#include <xjit/interop/eigen.h>

#include <bit>
#include <cmath>
#include <unsupported/Eigen/CXX11/Tensor>
#include <vector>

#include "gather/idle_gpu.h"
#include "support/catch.h"

namespace xjit {
namespace {

using RowMatrix = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using Floats = std::vector<float>;

template <class Params>
concept GpuReads = requires(const GatherPlan& plan, Params params, absl::Span<int> indices, absl::Span<float> out) {
  plan.Run(testing::IdleGpu{}, params, indices, out);
};
static_assert(GpuReads<Eigen::Map<RowMatrix>> && GpuReads<Eigen::Map<Eigen::VectorXf>>);
static_assert(GpuReads<Eigen::TensorMap<Eigen::Tensor<float, 2, Eigen::RowMajor>>>);
static_assert(!GpuReads<RowMatrix> && !GpuReads<Eigen::VectorXf> && !GpuReads<Eigen::Block<RowMatrix>>);
static_assert(!GpuReads<Eigen::Tensor<float, 2>> && !GpuReads<Eigen::TensorFixedSize<float, Eigen::Sizes<2>>>);

RowMatrix Table() { return (RowMatrix(3, 2) << 1, 2, 3, 4, 5, 6).finished(); }

TEST_CASE("Row-major matrices, vectors and blocks of whole rows are arguments") {
  const RowMatrix table = Table();
  const Eigen::Vector2i ids(2, 0);
  const GatherPlan plan = *Gather().Plan(ShapeOf(table), ShapeOf(ids));
  CHECK(plan.output_shape() == Shape{2, 2});
  RowMatrix out = RowMatrix::Zero(3, 2);
  REQUIRE_OK(plan.Run(Cpu{}, table, ids, out.bottomRows(2)));
  CHECK(out == (RowMatrix(3, 2) << 0, 0, 5, 6, 1, 2).finished());
}

TEST_CASE("A column-major matrix is refused, and its transpose picks its columns") {
  const Eigen::MatrixXf table = Table();
  Floats out(2);
  const absl::Status status = Gather().Plan(ShapeOf(table), {})->Run(Cpu{}, table, std::vector{1}, out);
  CHECK(CauseOf<GatherError>(status) == GatherError::kBufferLayout);
  CHECK(std::string(status.message()) ==
        "gather: params has shape [3,2] and strides [1,3], want it dense and row-major");
  out.resize(3);
  REQUIRE_OK(Gather().Plan({2, 3}, {})->Run(Cpu{}, table.transpose(), std::vector{1}, out));
  CHECK(out == Floats{2, 4, 6});
}

TEST_CASE("A strided view, or a matrix of another shape, is refused") {
  const RowMatrix table = Table();
  Floats out(1);
  CHECK(CauseOf<GatherError>(Gather().Plan({3}, {})->Run(Cpu{}, table.col(0), std::vector{1}, out)) ==
        GatherError::kBufferLayout);
  CHECK(std::string(Gather({.axis = 0}).Plan({2, 3}, {})->Run(Cpu{}, table, std::vector{1}, Floats(3)).message()) ==
        "gather: params has shape [3,2], want [2,3]");
}

TEST_CASE("Row-major tensors and maps are arguments, and column-major ones only where the order cannot matter") {
  Eigen::Tensor<float, 3, Eigen::RowMajor> params(2, 2, 2);
  params.setValues({{{1, 2}, {3, 4}}, {{5, 6}, {7, 8}}});
  Eigen::Tensor<int, 1> ids(2);
  ids.setValues({1, 0});
  const GatherPlan plan = *Gather({.batch_dims = 1}).Plan(ShapeOf(params), ShapeOf(ids));
  Floats out(4);
  REQUIRE_OK(
      plan.Run(Cpu{}, params, ids, Eigen::TensorMap<Eigen::Tensor<float, 2, Eigen::RowMajor>>(out.data(), 2, 2)));
  CHECK(out == Floats{3, 4, 5, 6});
  REQUIRE_OK(plan.RunGradient(Cpu{}, out, ids, params));
  CHECK(Floats(params.data(), params.data() + 8) == Floats{0, 0, 3, 4, 5, 6, 0, 0});
  Eigen::Tensor<float, 2> column_major(2, 2);
  CHECK(CauseOf<GatherError>(plan.Run(Cpu{}, params, ids, column_major)) == GatherError::kBufferLayout);
}

template <class Ours, class Eigens>
void CheckConversions() {
  const auto same = [](float a, float b) {
    return std::isnan(a) ? std::isnan(b) : std::bit_cast<std::uint32_t>(a) == std::bit_cast<std::uint32_t>(b);
  };
  int wrong = 0;
  for (std::uint32_t bits = 0; bits < 65536; ++bits) {
    const auto narrow = static_cast<std::uint16_t>(bits);
    wrong += !same(static_cast<float>(std::bit_cast<Ours>(narrow)),
                   static_cast<float>(Eigen::numext::bit_cast<Eigens>(narrow)));
    for (const std::uint32_t low : {0x0, 0x1, 0xFFF, 0x1000, 0x1001, 0x3000, 0x7FFF, 0x8000, 0x8001, 0xEFFF, 0xF000}) {
      const auto wide = std::bit_cast<float>(bits << 16 | low);
      wrong += !same(static_cast<float>(Ours(wide)), static_cast<float>(Eigens(wide)));
    }
  }
  CHECK(wrong == 0);
}

TEST_CASE("The 16-bit floats convert as Eigen's do, ties and subnormals included") {
  CheckConversions<Float16, Eigen::half>();
  CheckConversions<BFloat16, Eigen::bfloat16>();
}

}  // namespace
}  // namespace xjit
