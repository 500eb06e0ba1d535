#include "commands/dedup/report.h"

#include <algorithm>
#include <functional>
#include <iomanip>
#include <iostream>
#include <utility>
#include <vector>

#include "io/json.h"
#include "io/plain_report.h"
#include "io/text.h"

namespace xjit::tools {
namespace {

/// The entries of a map, the largest first and ties by name.
template <class Map, class Size>
auto LargestFirst(const Map& map, Size size) {
  std::vector<std::pair<typename Map::key_type, typename Map::mapped_type>> entries(map.begin(), map.end());
  std::ranges::sort(entries, [&](const auto& a, const auto& b) {
    const std::size_t left = std::invoke(size, a.second), right = std::invoke(size, b.second);
    return left != right ? left > right : a.first < b.first;
  });
  return entries;
}

void PrintCount(const char* what, const DedupSummary::Count& count) {
  std::cout << what << ": " << count.before << " before, " << count.after << " after\n";
}

void PrintAnswer(const Report& report) {
  const DedupSummary& summary = report.summary;
  std::size_t merged = 0;
  for (const auto& entry : summary.merged_by_op) merged += entry.second;
  std::cout << (report.dry_run ? "Would merge " : "Merged ") << merged << " of "
            << summary.nodes.before + summary.function_nodes.before + summary.initializers.before
            << (summary.initializers.before > 0 ? " nodes and initializers\n" : " nodes\n");
}

}  // namespace

void Report::Add(const DedupSummary& more) {
  for (const auto count : {&DedupSummary::nodes, &DedupSummary::function_nodes, &DedupSummary::initializers}) {
    (summary.*count).before += (more.*count).before;
    (summary.*count).after += (more.*count).after;
  }
  for (const auto& [op, count] : more.merged_by_op) summary.merged_by_op[op] += count;
  for (const auto& [key, held] : more.held_by_op) {
    const auto [entry, added] = summary.held_by_op.emplace(key, held);
    if (!added) entry->second.count += held.count;
  }
}

void PrintPlain(const Report& report) {
  const DedupSummary& summary = report.summary;
  if (!report.explanation.empty()) std::cout << Printable(report.explanation) << '\n';
  PrintAnswer(report);
  PrintCount("Nodes", summary.nodes);
  if (summary.function_nodes.before > 0) PrintCount("Nodes in functions", summary.function_nodes);
  if (summary.initializers.before > 0) PrintCount("Initializers", summary.initializers);
  std::cout << "Bytes: " << report.bytes_before << " before, " << report.bytes_after << " after\n";
  if (!summary.merged_by_op.empty()) std::cout << "Merged:\n";
  for (const auto& [op, count] : LargestFirst(summary.merged_by_op, std::identity{})) {
    std::cout << std::setw(8) << count << ' ' << Printable(op) << '\n';
  }
  if (!summary.held_by_op.empty()) std::cout << "Held back:\n";
  for (const auto& [key, held] : LargestFirst(summary.held_by_op, &DedupSummary::Held::count)) {
    std::cout << std::setw(8) << held.count << ' ' << Printable(key.first) << ", " << NameOf(key.second) << " ("
              << Printable(held.example) << ")\n";
  }
  PrintList("External data: ", report.data_files);
  PrintList("No longer used by this model, and not deleted: ", report.unused_files);
  if (report.dry_run) std::cout << kDryRunNote;
}

void PrintAsJson(const Report& report) {
  const DedupSummary& summary = report.summary;
  Json json;
  json["nodes_before"] = summary.nodes.before;
  json["nodes_after"] = summary.nodes.after;
  json["merged"] = summary.nodes.before - summary.nodes.after;
  json["pass_ms"] = report.pass_ms;
  json["function_nodes_before"] = summary.function_nodes.before;
  json["function_nodes_after"] = summary.function_nodes.after;
  json["initializers_before"] = summary.initializers.before;
  json["initializers_after"] = summary.initializers.after;
  json["bytes_before"] = report.bytes_before;
  json["bytes_after"] = report.bytes_after;
  json["data_files"] = report.data_files;
  json["unused_files"] = report.unused_files;
  json["merged_by_op"] = Json::object_t(summary.merged_by_op.begin(), summary.merged_by_op.end());
  json["held_back"] = Json::array();
  for (const auto& [key, held] : summary.held_by_op) {
    json["held_back"].push_back(
        {{"op", key.first}, {"reason", NameOf(key.second)}, {"count", held.count}, {"example", held.example}});
  }
  if (!report.explanation.empty()) json["explanation"] = report.explanation;
  PrintJson(json);
}

}  // namespace xjit::tools
