// Gather and its gradient as XLA FFI handlers, for any device. Nothing of XLA is linked.
#pragma once

#include <xjit/gather.h>
#include <xjit/interop/dlpack.h>
#include <xla/ffi/api/ffi.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace jax_op {

namespace ffi = xla::ffi;

/// What follows a handler's context: params or the upstream gradient, the indices, the result, and the attributes.
template <class Binding>
auto BindOperands(Binding binding) {
  return std::move(binding)
      .template Arg<ffi::AnyBuffer>()
      .template Arg<ffi::AnyBuffer>()
      .template Ret<ffi::AnyBuffer>()
      .template Attr<std::int64_t>("axis")
      .template Attr<std::int64_t>("batch_dims")
      .template Attr<std::string_view>("out_of_range");
}

inline DLDataType TypeOf(ffi::DataType type) {
  using enum ffi::DataType;
  const auto bits = static_cast<std::uint8_t>(8 * ffi::ByteWidth(type));
  if (type == S8 || type == S16 || type == S32 || type == S64) return {kDLInt, bits, 1};
  if (type == U8 || type == U16 || type == U32 || type == U64) return {kDLUInt, bits, 1};
  if (type == F16 || type == F32 || type == F64) return {kDLFloat, bits, 1};
  if (type == BF16) return {kDLBfloat, bits, 1};
  // XLA packs its narrowest types, so one that is not listed gets no size, and is refused.
  const bool whole_bytes = type == PRED || type == C64 || type == C128 || type == F8E4M3FN || type == F8E5M2;
  return {kDLOpaqueHandle, whole_bytes ? bits : std::uint8_t{0}, 1};
}

/// Borrows the buffer, which XLA has made dense and row-major.
inline DLTensor View(const ffi::AnyBuffer& buffer, DLDevice device) {
  return {.data = buffer.untyped_data(),
          .device = device,
          .ndim = static_cast<std::int32_t>(buffer.dimensions().size()),
          .dtype = TypeOf(buffer.element_type()),
          .shape = const_cast<std::int64_t*>(buffer.dimensions().begin()),
          .strides = nullptr,
          .byte_offset = 0};
}

/// Plans, which allocates nothing, and calls `run` with the plan.
inline ffi::Error WithPlan(const DLTensor& params, const DLTensor& indices, std::int64_t axis, std::int64_t batch_dims,
                           std::string_view out_of_range,
                           absl::FunctionRef<absl::Status(const xjit::GatherPlan&)> run) {
  const auto error = [](const absl::Status& status) {  // XLA numbers its codes as Abseil does.
    return ffi::Error(static_cast<ffi::ErrorCode>(status.code()), std::string(status.message()));
  };
  const absl::StatusOr<xjit::OutOfRange> policy = xjit::ParseOutOfRange(out_of_range);
  if (!policy.ok()) return error(policy.status());
  const xjit::Gather gather({.axis = axis, .batch_dims = batch_dims, .out_of_range = *policy});
  const absl::StatusOr<xjit::GatherPlan> plan = gather.Plan(xjit::ShapeOf(params), xjit::ShapeOf(indices));
  return error(plan.ok() ? run(*plan) : plan.status());
}

}  // namespace jax_op
