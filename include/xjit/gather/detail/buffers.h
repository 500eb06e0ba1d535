// How an argument of Run becomes a span, and the checks that keep a device within it.
#pragma once

#include <absl/status/status.h>
#include <absl/types/span.h>
#include <xjit/core/shape.h>
#include <xjit/gather/device.h>
#include <xjit/gather/errors.h>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <type_traits>

namespace xjit::detail {

template <class Buffer>
concept ContiguousRange = std::ranges::contiguous_range<Buffer> && std::ranges::sized_range<Buffer>;

/// A contiguous range that is not a span, such as std::vector or an array. A span may point into any memory.
template <class Buffer>
concept HostContainer = ContiguousRange<Buffer> && !requires(const Buffer& span) { span.subspan(0, 0); };

template <class Device>
concept UsesCudaMemory = GatherDevice<Device>::kUsesCudaMemory;

/// A range whose elements `Device` may be able to reach.
template <class Buffer, class Device>
concept RangeFor = ContiguousRange<Buffer> && !(UsesCudaMemory<Device> && HostContainer<Buffer>);

/// `View(buffer)` gives a buffer's elements as a span. A buffer that knows its shape or layout also has
/// `Check(buffer, planned_shape, name)`.
template <class Device, class Buffer>
struct BufferTraits;

template <class Device, RangeFor<Device> Buffer>
struct BufferTraits<Device, Buffer> {
  static auto View(auto& range) { return absl::MakeSpan(std::ranges::data(range), std::ranges::size(range)); }
};

template <class Device, class Buffer>
using ViewOf = decltype(BufferTraits<Device, std::remove_cvref_t<Buffer>>::View(std::declval<Buffer&>()));

template <class Device, class Buffer>
using ElementOf = typename ViewOf<Device, Buffer>::value_type;

/// `Target` can be written, and holds what `Source` holds.
template <class Device, class Source, class Target>
concept WritableLike = std::same_as<ViewOf<Device, Target>, absl::Span<ElementOf<Device, Source>>>;

/// Specialized for a tensor type that says at run time what it holds, with `Run`, `RunGradient` and
/// `WithGradientType`.
template <class Tensor>
struct DynamicTensorTraits;

template <class Tensor>
concept DynamicTensor = DynamicTensorTraits<Tensor>::kIsDynamic;

/// What the checks need to know of a buffer.
struct BufferExtent {
  const char* name;
  std::uintptr_t begin;
  std::uintptr_t end;
  std::size_t size;
};

template <class T>
BufferExtent ExtentOf(const char* name, absl::Span<T> span) {
  const auto begin = reinterpret_cast<std::uintptr_t>(span.data());
  return {name, begin, begin + span.size() * sizeof(T), span.size()};
}

/// `units` buffer elements make one element of the tensor.
inline absl::Status CheckLength(const BufferExtent& buffer, const Shape& shape, std::int64_t elements,
                                std::size_t units) {
  std::int64_t wanted = 0;
  if (__builtin_mul_overflow(elements, units, &wanted)) {
    return detail::Refuse(GatherError::kBadShape, {"the size in bytes of ", buffer.name, " overflows"});
  }
  if (buffer.size != static_cast<std::size_t>(wanted)) {
    return detail::Refuse(GatherError::kBufferSize,
                          {buffer.name, " has ", static_cast<std::int64_t>(buffer.size),
                           units == 1 ? " elements" : " bytes", ", want ", wanted, " for shape ", ShapeText(shape)});
  }
  if (buffer.begin == 0 && wanted != 0) return detail::Refuse(GatherError::kBufferSize, {buffer.name, " is null"});
  return absl::OkStatus();
}

inline absl::Status CheckApart(const BufferExtent& written, const BufferExtent& other) {
  if (written.size == 0 || other.size == 0 || written.end <= other.begin || other.end <= written.begin) {
    return absl::OkStatus();
  }
  return detail::Refuse(GatherError::kBufferOverlap, {written.name, " overlaps ", other.name});
}

}  // namespace xjit::detail
