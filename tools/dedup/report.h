#pragma once

#include <xjit/interop/model_dedup.h>

#include <string>

namespace xjit::tools {

/// The sum over all graphs in a file.
struct Report {
  DedupSummary summary;
  std::string explanation;
  double pass_ms = 0;

  void Add(const DedupSummary& more);
};

void PrintPlain(const Report& report);
void PrintAsJson(const Report& report);

}  // namespace xjit::tools
