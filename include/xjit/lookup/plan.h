// A lookup whose sizes are settled, and the calls that run it.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <absl/types/span.h>
#include <xjit/gather/errors.h>
#include <xjit/lookup/arguments.h>
#include <xjit/lookup/detail/bind.h>
#include <xjit/lookup/detail/task.h>
#include <xjit/lookup/options.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>

namespace xjit {

template <detail::lookup::LookupDevice Device>
class TableLookup;

/// Made by Lookup::Plan. It never changes, so any number of threads may run it at once.
///
/// A table is a range of float, Float16 or BFloat16, or is Quantized. Results and upstream gradients are ranges of any
/// of those three types, and all sums are in float. Any argument that holds rows may be Strided.
///
/// Each call first checks the lengths of its arguments, and that what it writes overlaps nothing else; if it refuses,
/// nothing has been written. After a bad index or offset the result is valid but unspecified.
class LookupPlan {
 public:
  LookupSizes sizes() const { return {task_.rule.rows, task_.width, task_.bags, task_.index_count}; }
  std::int64_t output_size() const { return task_.bags * task_.width; }
  /// The rows that a SparseGradient needs room for: as many as the indices, or as the table has if that is fewer.
  std::int64_t max_gradient_rows() const { return detail::lookup::MaxGradientRows(task_); }

  /// Writes a row of `out` for each bag.
  template <detail::lookup::LookupDevice Device, detail::lookup::TableFor<Device> Table,
            detail::lookup::BagsFor<Device> AnyBags, detail::lookup::OutputFor<Device> Out>
  absl::Status Run(const Device& device, const Table& table, const AnyBags& bags, Out&& out) const {
    using namespace detail::lookup;
    Binder<Device> binder;
    Task task = task_;
    binder.AddTable(table, task);
    binder.AddBags(bags, task);
    const Output output = binder.Write("out", out, task.bags, task.width);
    if (binder.ok()) binder.CheckApart(task, {ExtentOfRows("out", output, task.bags, task.width)});
    if (!binder.ok()) return binder.error();
    const OnlyTask only{task};
    return Kernels<Device>::template Pool<kOnly<MatrixOf<Device, const Table>::kFormat>>(device,
                                                                                         {only, 1, false, output});
  }

  /// The scratch that a gradient needs on `device`. It grows with the indices, and not with the table.
  template <detail::lookup::LookupDevice Device>
  absl::StatusOr<std::size_t> GradientScratchBytes(const Device& device) const {
    if (absl::Status status = CheckGradientSizes(); !status.ok()) return status;
    return detail::lookup::Kernels<Device>::GradientScratchBytes(device, task_);
  }

  /// The table's gradient, given `upstream`, that of the output. `scratch` is the device's memory, at any alignment.
  template <detail::lookup::LookupDevice Device, detail::lookup::TableFor<Device> Table,
            detail::lookup::BagsFor<Device> AnyBags, detail::lookup::FloatRowsFor<Device> Upstream,
            detail::lookup::WritableRangeOf<std::int64_t, Device> Rows, detail::lookup::OutputFor<Device> Sums,
            detail::lookup::WritableRangeOf<std::byte, Device> Scratch>
  absl::Status RunSparseGradient(const Device& device, const Table& table, const AnyBags& bags,
                                 const Upstream& upstream, const SparseGradient<Rows, Sums>& gradient,
                                 Scratch&& scratch) const {
    detail::lookup::Binder<Device> binder;
    detail::lookup::Task task = task_;
    binder.AddTable(table, task);
    return SumRows(device, binder, task, bags, upstream, gradient, detail::lookup::SpanOf<Device>(scratch));
  }

  /// The same without the table, on which only the gradient of kMax depends.
  template <detail::lookup::LookupDevice Device, detail::lookup::BagsFor<Device> AnyBags,
            detail::lookup::FloatRowsFor<Device> Upstream, detail::lookup::WritableRangeOf<std::int64_t, Device> Rows,
            detail::lookup::OutputFor<Device> Sums, detail::lookup::WritableRangeOf<std::byte, Device> Scratch>
  absl::Status RunSparseGradient(const Device& device, const AnyBags& bags, const Upstream& upstream,
                                 const SparseGradient<Rows, Sums>& gradient, Scratch&& scratch) const {
    detail::lookup::Binder<Device> binder;
    if (task_.pooling == Pooling::kMax) {
      binder.Refuse(GatherError::kBadOption, {"the gradient of kMax depends on the table: pass it before the bags"});
    }
    return SumRows(device, binder, task_, bags, upstream, gradient, detail::lookup::SpanOf<Device>(scratch));
  }

  /// Writes a float for each index: the gradient of its weight. Only kMax needs `scratch`.
  template <detail::lookup::LookupDevice Device, detail::lookup::TableFor<Device> Table,
            detail::lookup::BagsFor<Device> AnyBags, detail::lookup::FloatRowsFor<Device> Upstream,
            detail::lookup::WritableRangeOf<float, Device> Gradient,
            detail::lookup::WritableRangeOf<std::byte, Device> Scratch = absl::Span<std::byte>>
  absl::Status RunWeightsGradient(const Device& device, const Table& table, const AnyBags& bags,
                                  const Upstream& upstream, Gradient&& gradient, Scratch&& scratch = {}) const {
    using namespace detail::lookup;
    Binder<Device> binder;
    Task task = task_;
    binder.AddTable(table, task);
    const Backward backward =
        BindBackward(device, binder, task, bags, upstream, SpanOf<Device>(scratch), task.pooling == Pooling::kMax);
    float* const result = binder.List("gradient", gradient, task.index_count, "one for each index");
    if (binder.ok()) {
      binder.CheckApart(backward.lookup,
                        {ExtentAt("gradient", result, task.index_count * sizeof(float)),
                         detail::ExtentOf("scratch", backward.scratch)},
                        {UpstreamExtent(backward)});
    }
    if (!binder.ok()) return binder.error();
    return Kernels<Device>::template WeightsGradient<MatrixOf<Device, const Table>::kFormat>(device, backward, result);
  }

 private:
  friend class Lookup;
  template <detail::lookup::LookupDevice Device>
  friend class TableLookup;

  explicit LookupPlan(const detail::lookup::Task& task) : task_(task) {}

  /// A gradient numbers its indices and bags in 32 bits.
  absl::Status CheckGradientSizes() const {
    constexpr std::int64_t kLargest = std::numeric_limits<std::int32_t>::max();
    if (std::max(task_.index_count, task_.bags) <= kLargest) return absl::OkStatus();
    return detail::RefuseLookup(GatherError::kBadShape, {"there are ", task_.index_count, " indices in ", task_.bags,
                                                         " bags, want at most ", kLargest, " of each for a gradient"});
  }

  template <class Device, class AnyBags, class Upstream>
  detail::lookup::Backward BindBackward(const Device& device, detail::lookup::Binder<Device>& binder,
                                        detail::lookup::Task task, const AnyBags& bags, const Upstream& upstream,
                                        absl::Span<std::byte> scratch, bool uses_scratch) const {
    binder.AddBags(bags, task);
    const detail::lookup::Rows rows = binder.Read("upstream", upstream, task.bags, task.width);
    if (!uses_scratch || !binder.ok()) return {task, rows, {}};
    const absl::StatusOr<std::size_t> needed = GradientScratchBytes(device);
    binder.Check(needed.status());
    if (const std::size_t given = scratch.data() == nullptr ? 0 : scratch.size(); given < needed.value_or(0)) {
      binder.Refuse(GatherError::kBufferSize, {"scratch has ", static_cast<std::int64_t>(given), " bytes, want ",
                                               static_cast<std::int64_t>(*needed), ": see GradientScratchBytes"});
    }
    return {task, rows, scratch.subspan(0, needed.value_or(0))};
  }

  template <class Device, class AnyBags, class Upstream, class Gradient>
  absl::Status SumRows(const Device& device, detail::lookup::Binder<Device>& binder, const detail::lookup::Task& task,
                       const AnyBags& bags, const Upstream& upstream, const Gradient& gradient,
                       absl::Span<std::byte> scratch) const {
    using namespace detail::lookup;
    const Backward backward = BindBackward(device, binder, task, bags, upstream, scratch, true);
    const std::int64_t room = max_gradient_rows();
    const SparseOutput result{binder.List("rows", gradient.rows, room, "the plan's max_gradient_rows()"),
                              binder.Write("sums", gradient.sums, room, task.width), gradient.count};
    if (result.count == nullptr) binder.Refuse(GatherError::kBufferSize, {"count is null"});
    if (binder.ok()) {
      const auto [rows, sums, count] = ExtentsOf(result, task);
      binder.CheckApart(backward.lookup, {rows, sums, count, detail::ExtentOf("scratch", backward.scratch)},
                        {UpstreamExtent(backward)});
    }
    return binder.ok() ? Kernels<Device>::SparseGradient(device, backward, result) : binder.error();
  }

  detail::lookup::Task task_;  ///< Without its buffers.
};

/// Constant options, from which any number of threads may make plans at once.
class Lookup {
  enum class NoOptions : char {};

 public:
  /// The most values that a row may have.
  static constexpr std::int64_t kMaxWidth = std::int64_t{1} << 28;

  constexpr Lookup() = default;
  constexpr explicit Lookup(const LookupOptions& options) : options_(options) {}
  /// Makes `Lookup({})` mean the defaults, where it would be ambiguous with a copy.
  constexpr explicit Lookup(NoOptions) {}

  constexpr LookupOptions options() const { return options_; }

  /// Allocates nothing, and is cheap enough to call for each request.
  absl::StatusOr<LookupPlan> Plan(const LookupSizes& sizes) const {
    if (absl::Status status = Check(sizes); !status.ok()) return status;
    detail::lookup::Task task;
    task.rule = {sizes.rows, options_.out_of_range, options_.negative_from_end};
    if (const auto padding = options_.padding_row) task.padding_row = *padding + (*padding < 0 ? sizes.rows : 0);
    task.bags = sizes.bags;
    task.index_count = sizes.indices;
    task.width = static_cast<std::int32_t>(sizes.width);
    task.pooling = options_.pooling;
    return LookupPlan(task);
  }

 private:
  absl::Status Check(const LookupSizes& sizes) const {
    constexpr std::int64_t kMaxElements = std::int64_t{1} << 56;  // Their bits can be counted.
    const auto [rows, width, bags, indices] = sizes;
    const std::int64_t most = std::max({rows, bags, indices});
    std::int64_t elements = 0;
    if (std::min({rows, width, bags, indices}) < 0 || width > kMaxWidth ||
        __builtin_mul_overflow(most, std::max<std::int64_t>(width, 1), &elements) || elements > kMaxElements) {
      return detail::RefuseLookup(
          GatherError::kBadShape,
          {"rows, width, bags and indices are ", rows, ", ", width, ", ", bags, " and ", indices,
           ", want none negative, a width of at most 2^28, and at most 2^56 values in any matrix"});
    }
    if (const auto padding = options_.padding_row; padding && (*padding < -rows || *padding >= rows)) {
      return detail::RefuseLookup(GatherError::kBadOption,
                                  {"padding_row = ", *padding, " is not in [", -rows, ", ", rows, ")"});
    }
    if (options_.pooling > Pooling::kSqrtN) {
      return detail::RefuseLookup(GatherError::kBadOption, {"pooling is ", static_cast<std::int64_t>(options_.pooling),
                                                            ", which names no Pooling"});
    }
    const OutOfRange policy = options_.out_of_range;
    if (policy < OutOfRange::kError || policy > OutOfRange::kWrap) {
      return detail::RefuseLookup(GatherError::kBadOption, {"out_of_range is ", static_cast<std::int64_t>(policy),
                                                            ", which names no OutOfRange"});
    }
    if ((policy == OutOfRange::kClamp || policy == OutOfRange::kWrap) && rows == 0 && indices != 0) {
      return detail::OfLookup(
          detail::RefuseIndex(0, {"the table is empty, so there is no row to clamp or wrap an index to"}));
    }
    return absl::OkStatus();
  }

  LookupOptions options_ = {};
};

}  // namespace xjit
