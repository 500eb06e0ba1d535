#pragma once

#include <xjit/interop/tensorflow_dedup.h>

#include <cstdint>
#include <string>
#include <vector>

namespace xjit::tools {

/// The sum over all graphs in a file.
struct Report {
  DedupSummary summary;
  std::string explanation;
  double pass_ms = 0;
  std::uint64_t bytes_before = 0;  // Of the graph's file and its external data.
  std::uint64_t bytes_after = 0;
  std::vector<std::string> data_files;    // The output's external data.
  std::vector<std::string> unused_files;  // What the replaced model named, and the output does not.
  bool dry_run = false;

  void Add(const DedupSummary& more);
};

void PrintPlain(const Report& report);
void PrintAsJson(const Report& report);

}  // namespace xjit::tools
