// Every recorded device name, pair, launch and colocation group. docs/encapsulate.md lists the same differences.
#include <absl/strings/match.h>
#include <xjit/graph/device_name.h>
#include <xjit/graph/encapsulation_rules.h>
#include <nlohmann/json.hpp>

#include <filesystem>
#include <fstream>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "interop/tensorflow/launches.h"
#include "support/catch.h"

namespace xjit::testing {
namespace {

using Json = nlohmann::json;
using ByName = std::map<std::string, std::string>;

Json Cases(const char* section, std::size_t count) {
  Json cases =
      Json::parse(std::ifstream(std::filesystem::path(XJIT_SHARED_DATA) / "graph/data/placement.json")).at(section);
  REQUIRE(cases.size() == count);
  return cases;
}

std::string Text(const Json& value) { return value.get<std::string>(); }

template <class T>
std::optional<T> Field(const Json& object, const char* key) {
  return object.contains(key) ? std::optional(object[key].get<T>()) : std::nullopt;
}

/// As `Lines` spells it.
std::string LineOf(const Json& node) {
  std::string line = Text(node["op"]);
  for (const Json& input : node["inputs"]) line += " " + Text(input);
  if (!Text(node["device"]).empty()) line += " " + Text(node["device"]);
  for (const Json& entry : node.value("class", Json::array())) line += " " + Text(entry).substr(4);
  return line;
}

TEST_CASE("Device names parse and print as TensorFlow's do, but for numbers that overflow", "[conformance]") {
  const std::set<std::string> wrapped = {"/gpu:2147483648", "/gpu:4294967297"};
  for (const Json& recorded : Cases("names", 74)) {
    const std::string text = Text(recorded["name"]);
    CAPTURE(text);
    const auto name = DeviceName::Parse(text), local = DeviceName::ParseFullOrLocal(text);
    REQUIRE(name.ok() == (recorded["valid"].get<bool>() && !wrapped.contains(text)));
    REQUIRE(local.ok() == (name.ok() || recorded.contains("as_local_name")));
    if (local.ok()) CHECK(local->ToString() == Text(recorded[name.ok() ? "canonical" : "as_local_name"]));
    if (!name.ok()) continue;
    CHECK(*name == DeviceName{Field<std::string>(recorded, "job"), Field<int>(recorded, "replica"),
                              Field<int>(recorded, "task"), Field<std::string>(recorded, "type"),
                              Field<int>(recorded, "id")});
  }
}

TEST_CASE("Pairs of device names compare and merge as TensorFlow's do", "[conformance]") {
  const auto ours = [](const std::optional<DeviceName>& name) { return name ? name->ToString() : "error"; };
  const auto theirs = [](const Json& outcome) { return outcome.is_string() ? Text(outcome) : "error"; };
  for (const Json& recorded : Cases("pairs", 32)) {
    CAPTURE(recorded.dump());
    const DeviceName a = DeviceName::Parse(Text(recorded["a"])).value();
    const DeviceName b = DeviceName::Parse(Text(recorded["b"])).value();
    CHECK(a.CompatibleWith(b) == recorded["compatible"].get<bool>());
    CHECK(b.Refines(a) == recorded["b_refines_a"].get<bool>());
    CHECK(ours(a.Merge(b)) == theirs(recorded["hard"]));
    CHECK(ours(DeviceName::SoftMerge({a, b})) == theirs(recorded["soft"]));
  }
}

TEST_CASE("Launch nodes are TensorFlow's, except where it ignores a constraint", "[conformance]") {
  const std::map<std::string, ClusterError> refused = {
      {"conflicting ids", ClusterError::kDeviceConflict},
      {"conflicting types", ClusterError::kDeviceConflict},
      {"conflicting jobs", ClusterError::kDeviceConflict},
      {"data path leaves and re-enters", ClusterError::kReentered},
      {"control path leaves and re-enters", ClusterError::kReentered},
  };
  const std::map<std::string, ByName> differences = {
      {"complementary partial names", {{"c", "XlaLaunch x /job:w/device:GPU:0"}}},
      {"member colocated with an outside node", {{"c", "XlaLaunch x /device:GPU:1 @x"}}},
      {"outside node colocated with a member", {{"y", "Identity c @c"}}},
      {"output without its marker node", {{"x", "Placeholder"}, {"c", "XlaLaunch x"}, {"y", "Identity c"}}},
  };
  for (const Json& recorded : Cases("launch", 15)) {
    const std::string about = Text(recorded["about"]);
    CAPTURE(about);
    std::set<std::string> handles;  // The recording has no types.
    for (const Json& node : recorded["before"]) {
      if (Text(node["op"]) == "ReadVariableOp") handles.insert(Text(node["inputs"][0]));
    }
    std::vector<std::string> lines;
    for (const Json& node : recorded["before"]) {
      lines.push_back(Text(node["name"]) + " " + LineOf(node));
      if (node.contains("cluster")) lines.back() += " _xla_compile_id:=" + Text(node["cluster"]);
      if (handles.contains(Text(node["name"]))) lines.back() += " dtype=RESOURCE";
    }
    const absl::StatusOr<Launched> launched = Encapsulate(Clustered(lines));
    if (refused.contains(about)) {
      CHECK(CauseOf<ClusterError>(launched.status()) == refused.at(about));
      continue;
    }
    REQUIRE_OK(launched.status());

    ByName expected = differences.contains(about) ? differences.at(about) : ByName();
    for (const Json& node : recorded.value("after", Json::array())) {
      expected.emplace(Text(node["name"]), LineOf(node));
      for (const EncapsulationSummary::Launch& launch : launched->summary.launches) {
        if (launch.name != Text(node["name"])) continue;
        CHECK(launch.constants.size() == node["constants"].get<std::size_t>());
        CHECK(launch.arguments.size() == node["args"].get<std::size_t>());
        CHECK(launch.resources.size() == node["resources"].get<std::size_t>());
        CHECK(launch.results.size() == node["results"].get<std::size_t>());
      }
    }
    CHECK(Lines(launched->graph.node()) == expected);
  }
}

/// Where TensorFlow's placer, with the devices CPU:0 to CPU:2 of the job localhost, runs a node that asks for
/// `request`.
std::string Placed(const std::string& request, bool soft) {
  const DeviceName name = DeviceName::Parse(request).value();
  for (int number = 0; number < 3; ++number) {
    if (DeviceName{"localhost", 0, 0, "CPU", number}.Refines(name)) return absl::StrCat("/device:CPU:", number);
  }
  return soft ? "/device:CPU:0" : "error";
}

TEST_CASE("A launch ends up where TensorFlow's placer puts any node of a colocation group", "[conformance]") {
  const bool soft = GENERATE(false, true);
  for (const Json& recorded : Cases("colocation", 11)) {
    const Json& outcome = recorded[soft ? "soft" : "hard"];
    for (const Json& member : recorded["nodes"]) {
      const std::string name = Text(member["name"]);
      if (name == "x") continue;
      CAPTURE(Text(recorded["about"]), name, soft);
      std::vector<std::string> lines;
      for (const Json& node : recorded["nodes"]) {
        lines.push_back(Text(node["name"]) + " " + LineOf(node) + (&node == &member ? " [launch" : ""));
      }
      const absl::StatusOr<Launched> launched = Encapsulate(Clustered(lines), {.soft_placement = soft});
      CHECK((launched.ok() ? Placed(launched->summary.launches.at(0).device, soft) : "error") ==
            outcome.value(name, "error"));
      // Only the placer knows which devices there are; every other error is ours to find.
      const bool absent = absl::StrContains(outcome.value("error", ""), "available devices") && !soft;
      CHECK(launched.ok() == (!outcome.contains("error") || absent));
    }
  }
}

}  // namespace
}  // namespace xjit::testing
