// Pooled embedding lookups and their gradients, on the CPU.
//
//   const xjit::Lookup lookup({.pooling = xjit::Pooling::kMean});
//   absl::StatusOr<xjit::LookupPlan> plan = lookup.Plan({.rows = r, .width = d, .bags = b, .indices = n});
//   if (!plan.ok()) return plan.status();
//   std::vector<float> out(plan->output_size());
//   return plan->Run(xjit::Cpu{}, table, xjit::Bags{indices, offsets}, out);
#pragma once

#include <xjit/core/float16.h>      // IWYU pragma: export
#include <xjit/gather.h>            // IWYU pragma: export
#include <xjit/lookup/arguments.h>  // IWYU pragma: export
#include <xjit/lookup/as_lookup.h>  // IWYU pragma: export
#include <xjit/lookup/cpu/device.h>
#include <xjit/lookup/detail/reference.h>
#include <xjit/lookup/options.h>   // IWYU pragma: export
#include <xjit/lookup/plan.h>      // IWYU pragma: export
#include <xjit/lookup/quantize.h>  // IWYU pragma: export
#include <xjit/lookup/tables.h>    // IWYU pragma: export
