// DLTensors, from any framework, as arguments of a gather.
//
//   auto plan = gather.Plan(xjit::ShapeOf(params), xjit::ShapeOf(indices));
//   plan->Run(xjit::Cpu{}, params, indices, out);
//
// Each tensor is row-major and in memory that the device can reach, or is refused. Params and the output of Run may
// have gaps between their slices and between their planes; the others are dense.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <absl/strings/str_cat.h>
#include <absl/types/span.h>
#include <dlpack/dlpack.h>
#include <xjit/core/float16.h>
#include <xjit/core/shape.h>
#include <xjit/gather/detail/buffers.h>
#include <xjit/gather/detail/layout.h>
#include <xjit/gather/detail/strides.h>
#include <xjit/gather/errors.h>
#include <xjit/gather/plan.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>

namespace xjit {

/// A view of the array that `tensor.shape` points to.
inline absl::Span<const std::int64_t> ShapeOf(const DLTensor& tensor) {
  return {tensor.shape, tensor.shape != nullptr && tensor.ndim > 0 ? static_cast<std::size_t>(tensor.ndim) : 0};
}

namespace detail::dlpack {

inline std::string TypeText(DLDataType type) {
  const char* kind = nullptr;
  if (type.code == kDLInt) kind = "int";
  if (type.code == kDLUInt) kind = "uint";
  if (type.code == kDLFloat) kind = "float";
  if (type.code == kDLBfloat) kind = "bfloat";
  return absl::StrCat(
      kind ? absl::StrCat(kind, type.bits) : absl::StrCat("code ", type.code, " of ", type.bits, " bits"),
      type.lanes == 1 ? "" : absl::StrCat("x", type.lanes));
}

inline absl::Status RefuseType(const char* name, DLDataType type, const std::string& wanted) {
  return detail::Refuse(GatherError::kElementType, {name, " has type ", TypeText(type), ", want ", wanted});
}

inline absl::Status CheckSameType(const char* name, DLDataType type, DLDataType wanted) {
  if (type.code == wanted.code && type.bits == wanted.bits && type.lanes == wanted.lanes) return absl::OkStatus();
  return RefuseType(name, type, TypeText(wanted));
}

inline std::size_t ElementBytes(const DLTensor& tensor) { return tensor.dtype.bits * tensor.dtype.lanes / 8; }

/// Checks the shape and layout, that a CUDA device or else the host can reach the data, and its alignment.
inline absl::Status Check(const char* name, const DLTensor& tensor, const Shape& planned, bool cuda,
                          std::size_t alignment) {
  const DLDeviceType place = tensor.device.device_type;
  const bool own = cuda ? place == kDLCUDA : place == kDLCPU || place == kDLROCMHost;
  if (!own && place != kDLCUDAHost && place != kDLCUDAManaged) {
    return detail::Refuse(GatherError::kBufferLayout, {name, " is on DLPack device type ", std::int64_t{place},
                                                       ", want ", cuda ? "CUDA" : "host", " memory"});
  }
  const auto dims = xjit::ShapeOf(tensor);
  if (static_cast<std::int64_t>(dims.size()) != tensor.ndim) {
    return detail::Refuse(GatherError::kBadShape, {name, " has ndim ", tensor.ndim, " but no such shape"});
  }
  absl::Status status =
      detail::CheckDenseRowMajor(name, dims, {tensor.strides, tensor.strides ? dims.size() : 0}, planned);
  if (!status.ok() || detail::ElementCount(dims) == 0) return status;
  if (tensor.data == nullptr) return detail::Refuse(GatherError::kBufferSize, {name, " is null"});
  if ((reinterpret_cast<std::uintptr_t>(tensor.data) + tensor.byte_offset) % alignment != 0) {
    return detail::Refuse(GatherError::kBufferLayout,
                          {name, " is not aligned to ", static_cast<std::int64_t>(alignment), " bytes"});
  }
  return absl::OkStatus();
}

/// A kernel that is given another GPU's memory faults, and takes the CUDA context with it.
template <class Device>
absl::Status CheckGpu([[maybe_unused]] const Device& device,
                      [[maybe_unused]] std::initializer_list<std::pair<const char*, DLDevice>> tensors) {
  if constexpr (UsesCudaMemory<Device>) {
    const absl::StatusOr<int> current = GatherDevice<Device>::CudaOrdinal(device);
    if (!current.ok()) return current.status();
    for (const auto& [name, place] : tensors) {
      if (place.device_type != kDLCUDA || place.device_id == *current) continue;
      return detail::Refuse(GatherError::kBufferLayout,
                            {name, " is on CUDA device ", place.device_id, ", want the current device, ", *current});
    }
  }
  return absl::OkStatus();
}

/// Requires: Check has passed. A length that overflows is left for the plan to refuse.
template <class T>
absl::Span<T> View(const DLTensor& tensor) {
  const std::size_t size = *detail::ElementCount(xjit::ShapeOf(tensor)) * (ElementBytes(tensor) / sizeof(T));
  if (size == 0) return {};
  return {reinterpret_cast<T*>(static_cast<std::byte*>(tensor.data) + tensor.byte_offset), size};
}

inline bool IsDense(const DLTensor& tensor) {
  const auto dims = xjit::ShapeOf(tensor);
  return detail::IsDenseRowMajor(dims, {tensor.strides, tensor.strides ? dims.size() : 0});
}

/// The same tensor, as if it were dense.
inline DLTensor WithoutStrides(DLTensor tensor) {
  tensor.strides = nullptr;
  return tensor;
}

/// The bytes that a tensor's slices reach, and their strides in bytes. Requires: Check has passed without the strides,
/// and the gather's output is not empty.
template <class Byte>
absl::StatusOr<FittedSpan<Byte>> FitBytes(const char* name, const DLTensor& tensor, SliceGrid grid) {
  const auto dims = xjit::ShapeOf(tensor);
  const absl::Span<const std::int64_t> given(tensor.strides, tensor.strides ? dims.size() : 0);
  const auto strides = given.empty() || grid.slices == 0 ? grid.dense() : detail::StridesOfTensor(dims, given, grid);
  const auto size = static_cast<std::int64_t>(ElementBytes(tensor));
  const std::optional<std::int64_t> reach = strides ? grid.Reach(*strides) : std::nullopt;
  if (!reach || size == 0 || std::max({*reach, strides->plane, strides->slice}) > INT64_MAX / size) {
    return detail::Refuse(GatherError::kBufferLayout,
                          {name, " has shape ", ShapeText(dims), " and strides ", ShapeText(given),
                           ", want it row-major, with contiguous slices that are evenly spaced"});
  }
  return FittedSpan<Byte>{{View<Byte>(tensor).data(), static_cast<std::size_t>(*reach * size)},
                          {strides->plane * size, strides->slice * size}};
}

/// Calls `run` with the indices as a span of their own type.
template <class Run>
absl::Status WithIndices(const DLTensor& indices, const Shape& planned, bool cuda, Run run) {
  const DLDataType type = indices.dtype;
  const auto run_as = [&](auto zero) {
    using Signed = decltype(zero);
    if (absl::Status status = Check("indices", indices, planned, cuda, sizeof zero); !status.ok()) return status;
    return type.code == kDLInt ? run(View<const Signed>(indices))
                               : run(View<const std::make_unsigned_t<Signed>>(indices));
  };
  if ((type.code == kDLInt || type.code == kDLUInt) && type.lanes == 1) {
    if (type.bits == 8) return run_as(std::int8_t{});
    if (type.bits == 16) return run_as(std::int16_t{});
    if (type.bits == 32) return run_as(std::int32_t{});
    if (type.bits == 64) return run_as(std::int64_t{});
  }
  return RefuseType("indices", type, "an integer of 8, 16, 32 or 64 bits");
}

}  // namespace detail::dlpack

template <>
struct detail::DynamicTensorTraits<DLTensor> {
  static constexpr bool kIsDynamic = true;

  template <class Device>
  static absl::Status Run(const GatherPlan& plan, const Device& device, const DLTensor& params, const DLTensor& indices,
                          const DLTensor& out, const DLTensor* fill) {
    constexpr bool kCuda = UsesCudaMemory<Device>;
    if (params.dtype.bits * params.dtype.lanes % 8 != 0) {
      return dlpack::RefuseType("params", params.dtype, "whole bytes");
    }
    // A device that cannot follow strides has them checked here, and so refuses any but dense ones.
    constexpr bool kTakesStrides = RunsStridedGather<Device, std::byte, std::int64_t>;
    const auto to_check = [](const DLTensor& tensor) {
      return kTakesStrides ? dlpack::WithoutStrides(tensor) : tensor;
    };
    absl::Status status = detail::FirstError({
        dlpack::CheckSameType("out", out.dtype, params.dtype),
        dlpack::Check("params", to_check(params), plan.params_shape(), kCuda, 1),
        dlpack::Check("out", to_check(out), plan.output_shape(), kCuda, 1),
        dlpack::CheckGpu(device, {{"params", params.device}, {"indices", indices.device}, {"out", out.device}}),
        fill ? dlpack::CheckSameType("fill", fill->dtype, params.dtype) : absl::OkStatus(),
        fill ? dlpack::Check("fill", *fill, Shape(), /*cuda=*/false, 1) : absl::OkStatus(),
    });
    if (!status.ok()) return status;
    const std::size_t size = dlpack::ElementBytes(params);
    const auto fill_bytes = fill ? dlpack::View<const std::byte>(*fill) : absl::Span<const std::byte>();
    if constexpr (kTakesStrides) {
      if (plan.output_size() != 0 && !(dlpack::IsDense(params) && dlpack::IsDense(out))) {
        const auto from = dlpack::FitBytes<const std::byte>("params", params, SliceGrid::OfParams(plan.sizes()));
        const auto to = dlpack::FitBytes<std::byte>("out", out, SliceGrid::OfOutput(plan.sizes()));
        if (!from.ok() || !to.ok()) return from.ok() ? to.status() : from.status();
        return GatherPlan::WithFillBytes(size, to->range, fill_bytes, [&](absl::Span<const std::byte> pattern) {
          return dlpack::WithIndices(indices, plan.indices_shape(), kCuda, [&](auto typed_indices) {
            return plan.RunFitted(device, *from, typed_indices, *to, pattern, size);
          });
        });
      }
    }
    return dlpack::WithIndices(indices, plan.indices_shape(), kCuda, [&](auto typed_indices) {
      return plan.RunBytes(device, size, dlpack::View<const std::byte>(params), typed_indices,
                           dlpack::View<std::byte>(out), fill_bytes);
    });
  }

  template <class Device>
  static absl::Status RunGradient(const GatherPlan& plan, const Device& device, const DLTensor& upstream,
                                  const DLTensor& indices, const DLTensor& gradient) {
    constexpr bool kCuda = UsesCudaMemory<Device>;
    return WithGradientType(upstream, [&]<class T>(T) {
      absl::Status status = detail::FirstError({
          dlpack::CheckSameType("gradient", gradient.dtype, upstream.dtype),
          dlpack::Check("upstream", upstream, plan.output_shape(), kCuda, sizeof(T)),
          dlpack::Check("gradient", gradient, plan.params_shape(), kCuda, sizeof(T)),
          dlpack::CheckGpu(device,
                           {{"upstream", upstream.device}, {"indices", indices.device}, {"gradient", gradient.device}}),
      });
      if (!status.ok()) return status;
      return dlpack::WithIndices(indices, plan.indices_shape(), kCuda, [&](auto typed_indices) {
        return plan.RunGradient(device, dlpack::View<const T>(upstream), typed_indices, dlpack::View<T>(gradient));
      });
    });
  }

  /// Calls `use` with a zero of the element type of `upstream`.
  template <class Use>
  static std::invoke_result_t<Use, float> WithGradientType(const DLTensor& upstream, Use use) {
    const DLDataType type = upstream.dtype;
    if (type.lanes == 1) {
      if (type.code == kDLFloat && type.bits == 16) return use(Float16{});
      if (type.code == kDLBfloat && type.bits == 16) return use(BFloat16{});
      if (type.code == kDLFloat && type.bits == 32) return use(float{});
      if (type.code == kDLFloat && type.bits == 64) return use(double{});
    }
    return dlpack::RefuseType("upstream", type, "float16, bfloat16, float32 or float64");
  }
};

}  // namespace xjit
