#pragma once

#include <absl/status/status.h>

#include <chrono>
#include <utility>

namespace xjit::tools {

/// Makes a plan, hands it to `report` and applies it. Adds the time, without that of reporting, to `pass_ms`.
template <class MakePlan, class Report, class Model>
absl::Status RunPass(MakePlan make_plan, Report report, Model& model, double& pass_ms) {
  using Clock = std::chrono::steady_clock;
  const auto started = Clock::now();
  auto plan = make_plan();
  const auto planned = Clock::now();
  if (!plan.ok()) return plan.status();
  if (absl::Status status = report(*plan); !status.ok()) return status;

  const auto reported = Clock::now();
  absl::Status status = std::move(*plan).Apply(model);
  pass_ms += std::chrono::duration<double, std::milli>(planned - started + (Clock::now() - reported)).count();
  return status;
}

}  // namespace xjit::tools
