// DLTensors that are refused, or easily misread. The device tests pass all their well-formed ones this way.
#include <xjit/gather/planner.h>
#include <xjit/gather/reference.h>
#include <xjit/interop/dlpack.h>

#include "gather/idle_gpu.h"
#include "gather/suite/tensor.h"
#include "support/catch.h"

namespace xjit::testing {
namespace {

struct Call {
  Tensor params_memory = Tensor(kFloat32, {3, 2}).Counting();
  Tensor indices_memory = Tensor(kInt32, {1}).Holding({1});
  Tensor out_memory = Tensor(kFloat32, {1, 2});
  DLTensor params = params_memory, indices = indices_memory, out = out_memory;
  GatherPlan plan = *Gather().Plan(ShapeOf(params), ShapeOf(indices));

  std::string Message(const DLTensor* fill = nullptr) const {
    return std::string(plan.Run(Reference{}, params, indices, out, fill).message());
  }
};

TEST_CASE_METHOD(Call, "Dense strides, any stride on a dimension of 1, and a byte offset are understood") {
  std::int64_t dense[] = {2, 1}, odd[] = {77, 1};
  params.strides = dense;
  out.strides = odd;
  params.data = static_cast<char*>(params.data) - 8;
  params.byte_offset = 8;
  CHECK(Message().empty());
  CHECK(out_memory.As<float>() == std::vector<float>{2, 3});
}

TEST_CASE_METHOD(Call, "The host reaches pinned and managed memory") {
  params.device.device_type = GENERATE(kDLCUDAHost, kDLCUDAManaged, kDLROCMHost);
  CHECK(Message().empty());
}

TEST_CASE_METHOD(Call, "The tensors of a CUDA call are on the current GPU, or in memory that every GPU reaches") {
  params.device = out.device = {kDLCUDA, 1};
  const auto [device, message] = GENERATE(table<DLDevice, std::string>({
      {{kDLCUDA, 1}, ""},
      {{kDLCUDAManaged, 0}, ""},
      {{kDLCUDA, 0}, "gather: indices is on CUDA device 0, want the current device, 1"},
      {{kDLROCMHost, 0}, "gather: indices is on DLPack device type 11, want CUDA memory"},
  }));
  indices.device = device;
  CHECK(std::string(plan.Run(IdleGpu{1}, params, indices, out).message()) == message);
  CHECK(std::string(plan.RunGradient(IdleGpu{1}, out, indices, params).message()) == message);
}

TEST_CASE_METHOD(Call, "Tensors that are all on another GPU than the current one are refused") {
  params.device = indices.device = out.device = {kDLCUDA, 1};
  const absl::Status status = plan.Run(IdleGpu{0}, params, indices, out);
  CHECK(CauseOf<GatherError>(status) == GatherError::kBufferLayout);
  CHECK(std::string(status.message()) == "gather: params is on CUDA device 1, want the current device, 0");
  CHECK(std::string(plan.RunGradient(IdleGpu{0}, out, indices, params).message()) ==
        "gather: upstream is on CUDA device 1, want the current device, 0");
}

TEST_CASE_METHOD(Call, "Strides that do not keep rows whole, apart and in order are refused") {
  auto strides = GENERATE(Shape{1, 3}, Shape{4, 2}, Shape{1, 1}, Shape{0, 1}, Shape{-2, 1}, Shape{INT64_MAX, 1});
  params.strides = strides.data();
  CHECK(Message() == "gather: params has shape [3,2] and strides " + detail::ShapeText(strides) +
                         ", want it row-major, with contiguous slices that are evenly spaced");
}

TEST_CASE("Strides are understood where a tensor merges planned dimensions, or an index picks within a row") {
  const Tensor memory = Tensor(kFloat32, {4, 5}).Counting();
  const Tensor indices = Tensor(kInt32, {1}).Holding({1});
  Shape shape = {4, 3}, strides = {5, 1};
  DLTensor params = memory;
  params.shape = shape.data();
  params.strides = strides.data();
  const auto gathered = [&](const Shape& planned) {
    const GatherPlan plan = *Gather({.axis = 1}).Plan(planned, {1});
    const Tensor out(kFloat32, plan.output_shape());
    return plan.Run(Reference{}, params, DLTensor(indices), DLTensor(out)).ok() ? out.As<float>()
                                                                                : std::vector<float>();
  };
  CHECK(gathered({4, 3}) == std::vector<float>{1, 6, 11, 16});
  CHECK(gathered({2, 2, 3}) == std::vector<float>{5, 6, 7, 15, 16, 17});
  CHECK(gathered({1, 2, 2, 3}).empty());  // A slice would have a gap in it.
}

TEST_CASE_METHOD(Call, "Strides are refused by the gradient, and by a device that has no RunStrided") {
  std::int64_t strides[] = {4, 1};
  params.strides = strides;
  const std::string wanted = " has shape [3,2] and strides [4,1], want it dense and row-major";
  CHECK(std::string(plan.RunGradient(Reference{}, out, indices, params).message()) == "gather: gradient" + wanted);
  params.device = indices.device = out.device = {kDLCUDA, 0};
  CHECK(std::string(plan.Run(IdleGpu{0}, params, indices, out).message()) == "gather: params" + wanted);
}

TEST_CASE_METHOD(Call, "A tensor that is not what the plan and the device need is refused by name") {
  std::int64_t transposed[] = {2, 3};
  SECTION("shape") {
    params.shape = transposed;
    CHECK(Message() == "gather: params has shape [2,3], want [3,2]");
  }
  SECTION("no shape") {
    params.shape = nullptr;
    CHECK(Message() == "gather: params has ndim 2 but no such shape");
  }
  SECTION("no data") {
    out.data = nullptr;
    CHECK(Message() == "gather: out is null");
  }
  SECTION("device") {
    indices.device.device_type = kDLCUDA;
    CHECK(Message() == "gather: indices is on DLPack device type 2, want host memory");
  }
  SECTION("alignment") {
    indices.byte_offset = 1;
    CHECK(Message() == "gather: indices is not aligned to 4 bytes");
  }
  SECTION("index type") {
    indices.dtype = kFloat32;
    CHECK(Message() == "gather: indices has type float32, want an integer of 8, 16, 32 or 64 bits");
  }
  SECTION("output type") {
    out.dtype = kInt32;
    CHECK(Message() == "gather: out has type int32, want float32");
  }
  SECTION("packed type") {
    params.dtype = out.dtype = {kDLInt, 4, 1};
    CHECK(Message() == "gather: params has type int4, want whole bytes");
  }
  SECTION("fill type") { CHECK(Message(&indices) == "gather: fill has type int32, want float32"); }
  SECTION("gradient type") {
    params.dtype = out.dtype = kInt32;
    CHECK(std::string(plan.RunGradient(Reference{}, out, indices, params).message()) ==
          "gather: upstream has type int32, want float16, bfloat16, float32 or float64");
  }
}

}  // namespace
}  // namespace xjit::testing
