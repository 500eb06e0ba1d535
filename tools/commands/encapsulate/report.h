#pragma once

#include <absl/status/status.h>
#include <xjit/interop/tensorflow_encapsulate.h>

#include <cstddef>

namespace xjit::tools {

/// The sum over all graphs in a file.
struct LaunchReport {
  EncapsulationSummary summary;
  std::size_t nodes_before = 0;
  std::size_t nodes_after = 0;
  double pass_ms = 0;
  bool auto_cluster = false;
  bool dry_run = false;

  void Add(EncapsulationSummary more);
};

void PrintPlain(const LaunchReport& report);
void PrintAsJson(const LaunchReport& report);

/// Writes to standard error and, with `json`, to standard output too. Requires: `refusal` has a ClusterError.
void PrintRefusal(const absl::Status& refusal, bool json);

}  // namespace xjit::tools
