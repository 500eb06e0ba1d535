// A plain gather on axis 0 is a lookup whose bags hold one index each, and gets its sparse gradient as one.
#pragma once

#include <absl/status/statusor.h>
#include <absl/types/span.h>
#include <xjit/core/shape.h>
#include <xjit/gather/errors.h>
#include <xjit/gather/plan.h>
#include <xjit/lookup/plan.h>

#include <cstdint>
#include <optional>

namespace xjit {

/// The plan that treats `Bags{indices, FixedLength{1}}` as `gather` treats `indices`. A row is all of params after the
/// axis. Errors: kBadOption if the axis is not 0.
inline absl::StatusOr<LookupPlan> PlanAsLookup(const GatherPlan& gather) {
  const Shape params = gather.params_shape();
  if (gather.sizes().rows != params[0] || gather.sizes().planes() > 1) {
    return detail::RefuseLookup(GatherError::kBadOption, {"the gather picks along another axis than 0"});
  }
  const std::int64_t width = detail::ElementCount(absl::MakeSpan(params).subspan(1)).value_or(INT64_MAX);
  const std::int64_t count = *detail::ElementCount(gather.indices_shape());
  const Lookup lookup({Pooling::kSum, std::nullopt, gather.out_of_range(), gather.negative_from_end()});
  return lookup.Plan({.rows = params[0], .width = width, .bags = count, .indices = count});
}

}  // namespace xjit
