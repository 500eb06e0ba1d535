// A gather whose shapes are settled, and the calls that run it.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <absl/types/span.h>
#include <xjit/core/shape.h>
#include <xjit/core/status.h>
#include <xjit/core/strided.h>  // IWYU pragma: export
#include <xjit/gather/detail/buffers.h>
#include <xjit/gather/detail/strides.h>
#include <xjit/gather/device.h>
#include <xjit/gather/errors.h>
#include <xjit/gather/index_rule.h>

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <type_traits>

namespace xjit {
namespace detail {

template <class Device, class Params>
using GatheredElement = ElementOf<Device, UnstridedRange<const Params>>;

template <class Device, class Params, class Indices, class Out>
concept Gathers = WritableLike<Device, UnstridedRange<const Params>, UnstridedRange<Out>> &&
                  (HasRowStride<Params> || HasRowStride<Out>
                       ? RunsStridedGather<Device, GatheredElement<Device, Params>, ElementOf<Device, const Indices>>
                       : RunsGather<Device, GatheredElement<Device, Params>, ElementOf<Device, const Indices>>);

}  // namespace detail

/// Made by Gather::Plan. It owns its data and never changes, so any number of threads may run it at once.
///
/// Buffers are row-major, and dense unless they say otherwise. Each call first checks their lengths, and that the one
/// it writes overlaps no other; if it refuses, nothing has been written. After a kIndexRange error the output is valid
/// but unspecified.
class GatherPlan {
 public:
  Shape params_shape() const { return params_shape_; }
  Shape indices_shape() const { return indices_shape_; }
  Shape output_shape() const { return output_shape_; }
  std::int64_t output_size() const { return output_size_; }
  GatherSizes sizes() const { return sizes_; }
  OutOfRange out_of_range() const { return rule_.out_of_range; }
  bool negative_from_end() const { return rule_.negative_from_end; }

  /// Copies into `out` the slices of `params` that `indices` pick. Under the fill policy, a bad index gives `T{}`.
  ///
  /// Either of `params` and `out` may be Strided. A row is then what one index picks; but if the axis is the last of
  /// several, it is that whole axis in `params`, and all that is picked from it in `out`.
  template <class Device, class Params, class Indices, class Out, class T = detail::GatheredElement<Device, Params>>
    requires detail::Gathers<Device, Params, Indices, Out>
  absl::Status Run(const Device& device, const Params& params, const Indices& indices, Out&& out) const {
    if (rule_.out_of_range != OutOfRange::kFill) return RunViews<T>(device, params, indices, out, {}, 1);
    if constexpr (std::is_default_constructible_v<T>) {
      return Run(device, params, indices, out, T());
    } else {
      return detail::Refuse(GatherError::kElementType, {"this element type has no default: give Run a fill value"});
    }
  }

  /// The same, with the value that a bad index gives under the fill policy.
  template <class Device, class Params, class Indices, class Out>
    requires detail::Gathers<Device, Params, Indices, Out>
  absl::Status Run(const Device& device, const Params& params, const Indices& indices, Out&& out,
                   detail::GatheredElement<Device, Params> fill) const {
    return RunViews(device, params, indices, out, absl::MakeConstSpan(&fill, 1), 1);
  }

  /// Run, for elements of `element_size` bytes. `fill` is one element in host memory, or empty for zeros.
  template <class Device, class Indices>
    requires RunsGather<Device, std::byte, detail::ElementOf<Device, const Indices>>
  absl::Status RunBytes(const Device& device, std::size_t element_size, absl::Span<const std::byte> params,
                        const Indices& indices, absl::Span<std::byte> out,
                        absl::Span<const std::byte> fill = {}) const {
    return WithFillBytes(element_size, out, fill, [&](absl::Span<const std::byte> pattern) {
      return RunViews(device, params, indices, out, pattern, element_size);
    });
  }

  /// A host container would convert to a span, and reach a CUDA kernel.
  template <detail::UsesCudaMemory Device, class Params = absl::Span<const std::byte>, class Indices,
            class Out = absl::Span<std::byte>>
    requires detail::HostContainer<Params> || detail::HostContainer<std::remove_cvref_t<Out>>
  absl::Status RunBytes(const Device& device, std::size_t element_size, const Params& params, const Indices& indices,
                        Out&& out, absl::Span<const std::byte> fill = {}) const = delete;

  /// Overwrites `gradient`, of the shape of params, with the sums of the slices of `upstream` that picked each row.
  /// Floating-point types narrower than float are summed in float, and integers wrap around.
  template <class Device, class Upstream, class Indices, class Gradient,
            class T = detail::ElementOf<Device, const Upstream>, class Index = detail::ElementOf<Device, const Indices>>
    requires detail::WritableLike<Device, const Upstream, Gradient> && RunsGatherGradient<Device, T, Index>
  absl::Status RunGradient(const Device& device, const Upstream& upstream, const Indices& indices,
                           Gradient&& gradient) const {
    const GatherGradientTask<T, Index> task{
        *this, sizes_, rule_, View<Device>(upstream), View<Device>(indices), View<Device>(gradient)};
    const absl::Status status = detail::FirstError({
        CheckIndexType<Index>(),
        CheckLayout<Device>(upstream, output_shape_, "upstream"),
        CheckLayout<Device>(indices, indices_shape_, "indices"),
        CheckLayout<Device>(gradient, params_shape_, "gradient"),
        CheckBuffers(detail::ExtentOf("gradient", task.gradient), detail::ExtentOf("indices", task.indices),
                     detail::ExtentOf("upstream", task.upstream), 1, Direction::kBackward),
    });
    return status.ok() ? GatherDevice<Device>::RunGradient(device, task) : status;
  }

  /// For tensors that carry their type, such as DLTensor. `fill` is a scalar of the same type in host memory.
  template <class Device, detail::DynamicTensor Tensor>
  absl::Status Run(const Device& device, const Tensor& params, const Tensor& indices, const Tensor& out,
                   const std::type_identity_t<Tensor>* fill = nullptr) const {
    return detail::DynamicTensorTraits<Tensor>::Run(*this, device, params, indices, out, fill);
  }

  template <class Device, detail::DynamicTensor Tensor>
  absl::Status RunGradient(const Device& device, const Tensor& upstream, const Tensor& indices,
                           const Tensor& gradient) const {
    return detail::DynamicTensorTraits<Tensor>::RunGradient(*this, device, upstream, indices, gradient);
  }

  /// For devices: the error for `value`, found at flat `position` in the indices.
  template <GatherIndex Index>
  absl::Status IndexError(std::int64_t position, Index value) const {
    using Wide = std::conditional_t<std::is_signed_v<Index>, std::int64_t, std::uint64_t>;
    return DescribeBadIndex(position, absl::StrCat(static_cast<Wide>(value)));
  }

 private:
  friend class Gather;
  template <class Tensor>
  friend struct detail::DynamicTensorTraits;
  enum class Direction { kForward, kBackward };

  GatherPlan() = default;

  template <class Device, class Buffer>
  static auto View(Buffer& buffer) {
    return detail::BufferTraits<Device, std::remove_cv_t<Buffer>>::View(buffer);
  }

  template <class Device, class Buffer>
  static absl::Status CheckLayout(const Buffer& buffer, const Shape& shape, const char* name) {
    using Traits = detail::BufferTraits<Device, Buffer>;
    if constexpr (requires { Traits::Check(buffer, shape, name); }) return Traits::Check(buffer, shape, name);
    return absl::OkStatus();
  }

  /// Checks the fill value of a gather of bytes, and calls `run` with the pattern that it stands for.
  template <class Run>
  static absl::Status WithFillBytes(std::size_t element_size, absl::Span<std::byte> out,
                                    absl::Span<const std::byte> fill, Run run) {
    if (element_size == 0) return detail::Refuse(GatherError::kElementType, {"element size is 0, want 1 or more"});
    const std::byte zero{};
    if (fill.empty()) {
      fill = {&zero, 1};
    } else if (fill.size() != element_size) {
      return detail::Refuse(GatherError::kBufferSize, {"fill has ", static_cast<std::int64_t>(fill.size()),
                                                       " bytes, want ", static_cast<std::int64_t>(element_size)});
    }
    const absl::Status apart = detail::CheckApart(detail::ExtentOf("out", out), detail::ExtentOf("fill", fill));
    return apart.ok() ? run(fill) : apart;
  }

  template <class T, class Device, class Buffer>
  absl::StatusOr<detail::FittedSpan<T>> Fit(const char* name, Buffer& buffer, const Shape& shape, std::int64_t size,
                                            detail::SliceGrid grid) const {
    if constexpr (detail::HasRowStride<Buffer>) {
      return detail::FitRows<T>(name, View<Device>(buffer.range), buffer.row_stride, grid, picks_within_rows_);
    } else {
      const absl::Span<T> span = View<Device>(buffer);
      const absl::Status status =
          detail::FirstError({CheckLayout<Device, std::remove_cv_t<Buffer>>(buffer, shape, name),
                              detail::CheckLength(detail::ExtentOf(name, span), shape, size, 1)});
      if (!status.ok()) return status;
      return detail::FittedSpan<T>{span, grid.dense()};
    }
  }

  template <class T, class Device, class Indices>
  absl::Status RunFitted(const Device& device, detail::FittedSpan<const T> params, const Indices& indices,
                         detail::FittedSpan<T> out, absl::Span<const T> fill, std::size_t units) const {
    using Index = detail::ElementOf<Device, const Indices>;
    StridedGatherTask<T, Index> task{
        {*this, sizes_, rule_, params.range, View<Device>(indices), out.range, fill}, params.strides, out.strides};
    // Their lengths have been checked.
    detail::BufferExtent params_extent = detail::ExtentOf("params", task.params);
    detail::BufferExtent out_extent = detail::ExtentOf("out", task.out);
    params_extent.size = params_size_;
    out_extent.size = output_size_;
    absl::Status status = detail::FirstError({
        CheckIndexType<Index>(),
        CheckLayout<Device>(indices, indices_shape_, "indices"),
        CheckBuffers(params_extent, detail::ExtentOf("indices", task.indices), out_extent, 1, Direction::kForward),
    });
    if (!status.ok()) return status;
    task.sizes.slice *= static_cast<std::int64_t>(units);
    return GatherDevice<Device>::RunStrided(device, task);
  }

  template <class T, class Device, class Params, class Indices, class Out>
    requires detail::HasRowStride<Params> || detail::HasRowStride<Out>
  absl::Status RunViews(const Device& device, const Params& params, const Indices& indices, Out& out,
                        absl::Span<const T> fill, std::size_t units) const {
    const auto from =
        Fit<const T, Device>("params", params, params_shape_, params_size_, detail::SliceGrid::OfParams(sizes_));
    if (!from.ok()) return from.status();
    const auto to = Fit<T, Device>("out", out, output_shape_, output_size_, detail::SliceGrid::OfOutput(sizes_));
    return to.ok() ? RunFitted(device, *from, indices, *to, fill, units) : to.status();
  }

  template <class T, class Device, class Params, class Indices, class Out>
  absl::Status RunViews(const Device& device, const Params& params, const Indices& indices, Out& out,
                        absl::Span<const T> fill, std::size_t units) const {
    using Index = detail::ElementOf<Device, const Indices>;
    GatherTask<T, Index> task{*this, sizes_, rule_, View<Device>(params), View<Device>(indices), View<Device>(out),
                              fill};
    absl::Status status = detail::FirstError({
        CheckIndexType<Index>(),
        CheckLayout<Device>(params, params_shape_, "params"),
        CheckLayout<Device>(indices, indices_shape_, "indices"),
        CheckLayout<Device>(out, output_shape_, "out"),
        CheckBuffers(detail::ExtentOf("params", task.params), detail::ExtentOf("indices", task.indices),
                     detail::ExtentOf("out", task.out), units, Direction::kForward),
    });
    if (!status.ok()) return status;
    task.sizes.slice *= static_cast<std::int64_t>(units);
    return GatherDevice<Device>::Run(device, task);
  }

  /// Ids that were narrowed to a type too small for the axis have wrapped around, and would pick other rows unnoticed.
  /// TensorFlow refuses the same types.
  template <class Index>
  absl::Status CheckIndexType() const {
    if constexpr (std::is_signed_v<Index> && (sizeof(Index) == 2 || sizeof(Index) == 4)) {
      constexpr std::int64_t kLargest = std::numeric_limits<Index>::max();
      if (rule_.rows > kLargest) {
        return detail::Refuse(GatherError::kIndexTypeNarrow, {"the axis has ", rule_.rows, " rows, want at most ",
                                                              kLargest, " for int", 8 * sizeof(Index), " indices"});
      }
    }
    return absl::OkStatus();
  }

  absl::Status CheckBuffers(const detail::BufferExtent& like_params, const detail::BufferExtent& indices,
                            const detail::BufferExtent& like_output, std::size_t units, Direction direction) const {
    const bool forward = direction == Direction::kForward;
    const detail::BufferExtent& written = forward ? like_output : like_params;
    absl::Status status = detail::FirstError({
        detail::CheckLength(like_params, params_shape_, params_size_, units),
        detail::CheckLength(indices, indices_shape_, indices_size_, 1),
        detail::CheckLength(like_output, output_shape_, output_size_, units),
        detail::CheckApart(written, forward ? like_params : like_output),
        detail::CheckApart(written, indices),
    });
    const bool needs_a_row = rule_.out_of_range == OutOfRange::kClamp || rule_.out_of_range == OutOfRange::kWrap;
    if (status.ok() && needs_a_row && rule_.rows == 0 && output_size_ != 0) {
      return detail::RefuseIndex(0, {"the axis is empty, so there is no row to clamp or wrap an index to"});
    }
    return status;
  }

  [[gnu::cold]] absl::Status DescribeBadIndex(std::int64_t position, const std::string& value) const {
    if (position < 0 || position >= indices_size_) {
      return detail::Refuse(GatherError::kBufferSize, {"a bad index was reported at position ", position,
                                                       ", but this plan has ", indices_size_, " indices"});
    }
    return detail::RefuseBadIndex(detail::CoordinatesText(indices_shape_, position), position, value, rule_);
  }

  Shape params_shape_;
  Shape indices_shape_;
  Shape output_shape_;
  std::int64_t params_size_ = 0;
  std::int64_t indices_size_ = 0;
  std::int64_t output_size_ = 0;
  GatherSizes sizes_;
  IndexRule rule_;
  bool picks_within_rows_ = false;  ///< The axis is the last of several.
};

namespace detail {

/// The error for the first bad index of a task whose indices are in host memory, if its policy makes that an error.
template <class Task>
absl::Status FirstIndexError(const Task& task) {
  if (task.rule.out_of_range != OutOfRange::kError || task.sizes.output_slices() == 0) return absl::OkStatus();
  for (std::size_t position = 0; position < task.indices.size(); ++position) {
    const auto index = task.indices[position];
    if (task.rule.Row(index) == IndexRule::kNoRow) return task.plan.IndexError(position, index);
  }
  return absl::OkStatus();
}

}  // namespace detail
}  // namespace xjit
