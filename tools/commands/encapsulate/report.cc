#include "commands/encapsulate/report.h"

#include <xjit/encapsulate.h>

#include <algorithm>
#include <iostream>
#include <iterator>
#include <string>
#include <vector>

#include "io/json.h"
#include "io/plain_report.h"
#include "io/text.h"

namespace xjit::tools {

namespace {

constexpr std::size_t kLeftOutLines = 10;

/// Why there is no launch, and what to try.
std::string WhyNoLaunch(const LaunchReport& report) {
  const EncapsulationSummary& summary = report.summary;
  if (!summary.left_outside.empty()) return "the nodes that name a cluster cannot be in one; try --auto";
  const std::string next = report.auto_cluster ? "" : "; --auto clusters the rest";
  if (summary.launches_before > 0) return "the clusters of this model are launches already" + next;
  if (!summary.jit_compiled.empty()) return "XLA compiles the jit_compile=True functions of this model already" + next;
  if (report.auto_cluster) {
    return "no 4 connected ops that XLA compiles are needed by the same fetches; name the fetches with --keep, or ask "
           "for smaller clusters with a jit scope";
  }
  if (!summary.left_out.empty()) return "XLA cannot compile what the jit scopes hold" + next;
  return "no node is in a jit scope or names a cluster (_xla_compile_id or _XlaCluster); try --auto";
}

void PrintLeftOut(const std::vector<EncapsulationSummary::LeftOut>& left_out) {
  if (!left_out.empty()) std::cout << "Left out:\n";
  for (std::size_t i = 0; i < std::min(left_out.size(), kLeftOutLines); ++i) {
    const auto& [op, why, example, count] = left_out[i];
    std::cout << "  " << count << ' ' << Printable(op) << (count == 1 ? " (" : " (such as ") << Printable(example)
              << "): " << why << '\n';
  }
  if (left_out.size() > kLeftOutLines) std::cout << "  (" << left_out.size() - kLeftOutLines << " more in --json)\n";
}

}  // namespace

void LaunchReport::Add(EncapsulationSummary more) {
  std::ranges::move(more.launches, std::back_inserter(summary.launches));
  std::ranges::move(more.left_outside, std::back_inserter(summary.left_outside));
  std::ranges::move(more.left_out, std::back_inserter(summary.left_out));
  std::ranges::move(more.jit_compiled, std::back_inserter(summary.jit_compiled));
  summary.launches_before += more.launches_before;
  summary.clustered_in_functions += more.clustered_in_functions;
}

void PrintPlain(const LaunchReport& report) {
  const EncapsulationSummary& summary = report.summary;
  if (summary.launches.empty()) {
    std::cout << "No launches: " << WhyNoLaunch(report) << '\n';
  } else {
    std::size_t members = 0;
    for (const EncapsulationSummary::Launch& launch : summary.launches) members += launch.members;
    std::cout << (report.dry_run ? "Would put " : "Put ") << members << (members == 1 ? " node in " : " nodes in ")
              << summary.launches.size() << (summary.launches.size() == 1 ? " launch\n" : " launches\n");
  }
  std::cout << "Nodes: " << report.nodes_before << " before, " << report.nodes_after << " after\n";
  for (const EncapsulationSummary::Launch& launch : summary.launches) {
    std::cout << "Launch " << Printable(launch.name) << (launch.in_function.empty() ? "" : " in ")
              << Printable(launch.in_function) << " on " << (launch.device.empty() ? "any device" : launch.device)
              << ": " << Printable(launch.why) << "\n  members: " << launch.members << '\n';
    PrintList("  constants: ", launch.constants);
    PrintList("  arguments: ", launch.arguments);
    PrintList("  resources: ", launch.resources);
    PrintList("  results: ", launch.results);
    std::vector<std::string> overridden;
    overridden.reserve(launch.overridden.size());
    for (const auto& request : launch.overridden) overridden.push_back(request.node + " asked for " + request.device);
    PrintList("  overridden: ", overridden);
  }
  PrintList("Left outside their clusters: ", summary.left_outside);
  PrintLeftOut(summary.left_out);
  PrintList("Left alone, as they are jit_compile=True already: ", summary.jit_compiled);
  if (summary.clustered_in_functions > 0) {
    std::cout << "Clustered nodes in functions that can hold no launch: " << summary.clustered_in_functions << '\n';
  }
  if (report.dry_run) std::cout << kDryRunNote;
}

void PrintAsJson(const LaunchReport& report) {
  Json json = {{"nodes_before", report.nodes_before},
               {"nodes_after", report.nodes_after},
               {"pass_ms", report.pass_ms},
               {"left_outside", report.summary.left_outside},
               {"clustered_in_functions", report.summary.clustered_in_functions},
               {"jit_compiled", report.summary.jit_compiled},
               {"left_out", Json::array()},
               {"launches", Json::array()}};
  if (report.summary.launches.empty()) json["why_none"] = WhyNoLaunch(report);
  for (const auto& [op, why, example, count] : report.summary.left_out) {
    json["left_out"].push_back({{"op", op}, {"why", why}, {"example", example}, {"count", count}});
  }
  for (const EncapsulationSummary::Launch& launch : report.summary.launches) {
    Json overridden = Json::array();
    for (const auto& request : launch.overridden) {
      overridden.push_back({{"node", request.node}, {"device", request.device}});
    }
    json["launches"].push_back({{"name", launch.name},
                                {"device", launch.device},
                                {"why", launch.why},
                                {"overridden", std::move(overridden)},
                                {"function", launch.function},
                                {"in_function", launch.in_function},
                                {"members", launch.members},
                                {"constants", launch.constants},
                                {"arguments", launch.arguments},
                                {"resources", launch.resources},
                                {"results", launch.results}});
  }
  PrintJson(json);
}

void PrintRefusal(const absl::Status& refusal, bool json) {
  const std::string message(refusal.message());
  std::cerr << "xjit: " << Printable(message) << '\n';
  if (json) PrintJson({{"refused", NameOf(*CauseOf<ClusterError>(refusal))}, {"message", message}});
}

}  // namespace xjit::tools
