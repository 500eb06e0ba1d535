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

void LaunchReport::Add(EncapsulationSummary more) {
  std::ranges::move(more.launches, std::back_inserter(summary.launches));
  std::ranges::move(more.left_outside, std::back_inserter(summary.left_outside));
  summary.clustered_in_functions += more.clustered_in_functions;
}

void PrintPlain(const LaunchReport& report) {
  const EncapsulationSummary& summary = report.summary;
  std::cout << "Nodes: " << report.nodes_before << " before, " << report.nodes_after << " after\n";
  if (summary.launches.empty()) std::cout << "No launches: no node is in a cluster (_xla_compile_id or _XlaCluster)\n";
  for (const EncapsulationSummary::Launch& launch : summary.launches) {
    std::cout << "Launch " << Printable(launch.name) << " on " << (launch.device.empty() ? "any device" : launch.device)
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
  if (summary.clustered_in_functions > 0) {
    std::cout << "Clustered nodes in function bodies, left as they are: " << summary.clustered_in_functions << '\n';
  }
  if (report.dry_run) std::cout << kDryRunNote;
}

void PrintAsJson(const LaunchReport& report) {
  Json json = {{"nodes_before", report.nodes_before},
               {"nodes_after", report.nodes_after},
               {"pass_ms", report.pass_ms},
               {"left_outside", report.summary.left_outside},
               {"clustered_in_functions", report.summary.clustered_in_functions},
               {"launches", Json::array()}};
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
