// The gather operation: its options, and the shape logic that turns them into a plan.
#pragma once

#include <absl/status/statusor.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <absl/types/span.h>
#include <xjit/core/detail/text.h>
#include <xjit/core/shape.h>
#include <xjit/core/status.h>
#include <xjit/gather/errors.h>
#include <xjit/gather/index_rule.h>
#include <xjit/gather/plan.h>

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

namespace xjit {

struct GatherOptions {
  /// The dimension of params to pick from. Negative counts from the end of params; unset is the first dimension after
  /// the batch.
  std::optional<std::int64_t> axis = std::nullopt;
  /// How many leading dimensions params and indices share. Negative counts from the end of indices.
  std::int64_t batch_dims = 0;
  OutOfRange out_of_range = OutOfRange::kError;
  /// Whether an index in [-rows, -1] counts from the end, and so is in range.
  bool negative_from_end = false;
};

/// Reads a policy that came as an op's attribute: "error", "fill", "clamp" or "wrap", in any letter case. NumPy's
/// "raise" and "clip" are understood too.
inline absl::StatusOr<OutOfRange> ParseOutOfRange(std::string_view name) {
  const std::string lower = absl::AsciiStrToLower(detail::AbslView(name));
  if (lower == "error" || lower == "raise") return OutOfRange::kError;
  if (lower == "fill") return OutOfRange::kFill;
  if (lower == "clamp" || lower == "clip") return OutOfRange::kClamp;
  if (lower == "wrap") return OutOfRange::kWrap;
  return absl::InvalidArgumentError(
      absl::StrCat("gather: out_of_range is ", detail::Quoted(name), ", want error, fill, clamp or wrap"));
}

/// Picks slices of params along one axis. The output's shape is that of params, with the axis replaced by the
/// dimensions of indices that follow the batch. One object serves any ranks and threads at once.
class Gather {
  enum class NoOptions : char {};

 public:
  constexpr Gather() = default;
  constexpr explicit Gather(const GatherOptions& options) : options_(options) {}
  /// Makes `Gather({})` mean the defaults, where it would be ambiguous with a copy.
  constexpr explicit Gather(NoOptions) {}

  constexpr GatherOptions options() const { return options_; }

  /// Errors: the first that applies of kParamsRank to kBatchMismatch, then kBadShape.
  /// Allocates nothing if neither rank is above 8.
  absl::StatusOr<GatherPlan> Plan(absl::Span<const std::int64_t> params, absl::Span<const std::int64_t> indices) const {
    using detail::Refuse;
    const auto rank = static_cast<std::int64_t>(params.size());
    const auto index_rank = static_cast<std::int64_t>(indices.size());
    if (rank == 0) return Refuse(GatherError::kParamsRank, {"params is a scalar, want rank 1 or more"});
    if (options_.axis && (*options_.axis < -rank || *options_.axis >= rank)) {
      return Refuse(GatherError::kAxisRange,
                    {"axis is ", *options_.axis, ", want ", -rank, " to ", rank - 1, " for params of rank ", rank});
    }
    if (options_.batch_dims < -index_rank || options_.batch_dims > index_rank) {
      return Refuse(GatherError::kBatchDimsRange, {"batch_dims is ", options_.batch_dims, ", want ", -index_rank,
                                                   " to ", index_rank, " for indices of rank ", index_rank});
    }

    const std::int64_t batch_dims = options_.batch_dims + (options_.batch_dims < 0 ? index_rank : 0);
    if (batch_dims >= rank) {
      return Refuse(GatherError::kBatchDimsRank,
                    {"there are ", batch_dims, " batch dimensions, want fewer than the rank of params, ", rank});
    }
    std::int64_t axis = options_.axis.value_or(batch_dims);
    if (axis < 0) axis += rank;
    if (axis < batch_dims) {
      return Refuse(GatherError::kAxisBeforeBatch,
                    {"the axis is dimension ", axis, ", want one after the ", batch_dims, " batch dimensions"});
    }
    for (std::int64_t k = 0; k < batch_dims; ++k) {
      if (params[k] != indices[k]) {
        return Refuse(GatherError::kBatchMismatch, {"batch dimension ", k, " is ", params[k], " in params and ",
                                                    indices[k], " in indices, want them equal"});
      }
    }
    return PlanResolved(params, indices, axis, batch_dims);
  }

 private:
  absl::StatusOr<GatherPlan> PlanResolved(absl::Span<const std::int64_t> params, absl::Span<const std::int64_t> indices,
                                          std::size_t axis, std::size_t batch_dims) const {
    if (options_.out_of_range < OutOfRange::kError || options_.out_of_range > OutOfRange::kWrap) {
      return absl::InvalidArgumentError(absl::StrCat("gather: out_of_range is ",
                                                     static_cast<int>(options_.out_of_range),
                                                     ", want kError, kFill, kClamp or kWrap"));
    }
    GatherPlan plan;
    absl::Status status = detail::FirstError({
        Describe("params", {params}, plan.params_shape_, plan.params_size_),
        Describe("indices", {indices}, plan.indices_shape_, plan.indices_size_),
        Describe("the output", {params.first(axis), indices.subspan(batch_dims), params.subspan(axis + 1)},
                 plan.output_shape_, plan.output_size_),
    });
    if (!status.ok()) return status;

    plan.rule_ = {params[axis], options_.out_of_range, options_.negative_from_end};
    plan.sizes_.rows = params[axis];
    plan.picks_within_rows_ = axis != 0 && axis + 1 == params.size();
    if (plan.output_size_ != 0) {  // Each of these then divides the output's size, so none overflows.
      plan.sizes_.batches = *detail::ElementCount(params.first(batch_dims));
      plan.sizes_.outer = *detail::ElementCount(params.subspan(batch_dims, axis - batch_dims));
      plan.sizes_.picks = *detail::ElementCount(indices.subspan(batch_dims));
      plan.sizes_.slice = *detail::ElementCount(params.subspan(axis + 1));
    }
    return plan;
  }

  /// Joins `parts` into `shape`, and counts its elements.
  static absl::Status Describe(const char* name, std::initializer_list<absl::Span<const std::int64_t>> parts,
                               Shape& shape, std::int64_t& size) {
    bool negative = false;
    for (const absl::Span<const std::int64_t> part : parts) {
      for (const std::int64_t dim : part) {
        negative |= dim < 0;
        shape.push_back(dim);
      }
    }
    const std::optional<std::int64_t> count = negative ? std::nullopt : detail::ElementCount(shape);
    if (!count) {
      return detail::Refuse(GatherError::kBadShape,
                            {name, " has shape ", detail::ShapeText(shape),
                             negative ? ", want no negative dimension" : ", want fewer than 2^63 elements"});
    }
    size = *count;
    return absl::OkStatus();
  }

  GatherOptions options_;
};

}  // namespace xjit
