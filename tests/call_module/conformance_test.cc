// Compares the validator with TensorFlow's recorded answers, and feeds it damaged copies of the recorded files.
#include <absl/strings/str_split.h>
#include <xjit/call_module.h>
#include <xjit/interop/jax_export.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>
#include <string>

#include "call_module/damage.h"
#include "support/catch.h"

namespace xjit::testing {
namespace {

using nlohmann::json;
using Strings = std::vector<std::string>;

const std::filesystem::path kData = XJIT_SHARED_DATA "/module/data";

std::string Contents(const std::filesystem::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

std::string ModuleBytes(const json& module) {
  if (module.is_string()) return Contents(kData / "modules" / module.get<std::string>());
  if (module.contains("text")) return module["text"];
  std::string bytes = ModuleBytes(module["file"]);
  if (module.contains("set_byte")) {
    bytes.at(module["set_byte"][0]) = static_cast<char>(module["set_byte"][1].get<int>());
  }
  return bytes.substr(0, module.value("keep_bytes", bytes.size()));
}

PartialShape ShapeOf(const json& shape) {
  return shape.is_null() ? PartialShape() : shape.get<std::vector<std::int64_t>>();
}

ModuleCall CallOf(const json& record, std::string_view module) {
  ModuleCall call{.module = module,
                  .version = record["version"].get<std::int64_t>(),
                  .platforms = record["platforms"].get<Strings>(),
                  .disabled_checks = record["disabled_checks"].get<Strings>(),
                  .dim_args_spec = record["dim_args_spec"].get<Strings>(),
                  .function_list = record["function_list"].get<Strings>(),
                  .has_token_input_output = record["has_token_input_output"].get<bool>(),
                  .inputs = std::vector<CallInput>(),
                  .outputs = CallOutputs{record["Tout"].get<Strings>()}};
  for (std::size_t i = 0; i < record["Tin"].size(); ++i) {
    call.inputs->push_back({record["Tin"][i].get<std::string>(), ShapeOf(record["arg_shapes"][i])});
  }
  for (const json& shape : record["Sout"]) call.outputs->shapes.push_back(ShapeOf(shape));
  return call;
}

CallReport Replay(const json& record, const std::string& release, std::string_view module) {
  ModuleTarget target = *TensorFlowTarget(release, record["loading_platform"].get<std::string>());
  if (const std::string flags = record["tf_xla_flags"]; !flags.empty()) {
    target.disabled_checks = absl::StrSplit(flags.substr(flags.find('=') + 1), ',');
  }
  return CallValidator::Create(target)->Check(CallOf(record, module));
}

TEST_CASE("Every recorded verdict is matched, or needs a compiler or a text parser and is listed as not checked",
          "[conformance]") {
  constexpr int kWrongTout[] = {99, 100, 105};
  int matched = 0;
  int better = 0;
  int listed = 0;
  for (const json& record : json::parse(Contents(kData / "verdicts.json"))) {
    const std::string module = ModuleBytes(record["module"]);
    json outcomes = record["also"];
    outcomes.erase("without_jit");
    outcomes["2.19.1"] = record["accepted"].get<bool>() ? json("accepted") : record["cause"];
    for (const auto& item : outcomes.items()) {
      const std::string expected = item.value();
      const CallReport report = Replay(record, item.key(), module);
      const std::string found(report.verdict == CallVerdict::kRejected ? NameOf(report.findings.at(0).cause)
                                                                       : NameOf(report.verdict));
      INFO("case " << record["id"] << " on " << item.key() << ": " << found << ", not " << expected);
      // TensorFlow runs a call with a wrong Tout, and gives wrong values. It also hides an assertion behind a broken
      // op.
      const bool is_better = (found == "tout_mismatch" && expected == "accepted" &&
                              std::ranges::count(kWrongTout, record["id"].get<int>()) > 0) ||
                             (found == "shape_assertion_failed" && expected == "refinement_failed");
      ++(found == expected ? matched : is_better ? better : listed);
      if (found == expected || is_better) continue;

      const bool is_listed =
          std::ranges::any_of(report.not_checked, [&](const NotChecked& gap) { return NameOf(gap.cause) == expected; });
      if (record["module"].contains("text")) {
        CHECK((expected == "accepted" ? found == "unknown" : is_listed));
      } else {
        CHECK(expected == "refinement_failed");
        CHECK(is_listed);
      }
    }
  }
  std::cout << matched << " verdicts matched, " << better << " better, " << listed
            << " unknown or listed as not checked\n";
  CHECK(matched > 1500);
}

/// Compares one recorded call of a polymorphic export, and says whether xjit accepts it.
bool CompareShapes(const std::string& name, ModuleCall call, const json& record) {
  const CallValidator validator = *CallValidator::Create(*TensorFlowTarget("2.19"));
  call.disabled_checks = record["disabled_checks"].get<Strings>();
  call.inputs.emplace();
  for (const json& shape : record["inputs"]) call.inputs->push_back({"float32", ShapeOf(shape)});
  const CallReport report = validator.Check(call);
  const json& recorded = record["tensorflow"];
  INFO(name << ' ' << record["inputs"] << (report.findings.empty() ? "" : report.findings[0].message));

  if (!recorded["accepted"].get<bool>()) {
    if (!call.disabled_checks.empty()) return false;  // Only assertions promise a verdict.
    CHECK(report.verdict == (name == "assertion_on_data" ? CallVerdict::kUnknown : CallVerdict::kRejected));
    for (const json& message : recorded.value("assertions", json::array())) {
      if (name != "assertion_on_data")
        CHECK(std::ranges::count(report.findings, message.get<std::string>(), &CallFinding::message) == 1);
    }
    return false;
  }
  if (std::ranges::any_of(record["inputs"][0], [](const json& size) { return size.get<std::int64_t>() >= 65536; })) {
    CHECK(report.findings.at(0).cause == CallCause::kSizeOverflow);  // TensorFlow's result has the wrong shape.
    return false;
  }
  for (const bool with_expressions : {true, false}) {
    if (!with_expressions) call.symbolic_outputs.clear();
    json shapes = json::array();
    for (const CallInput& output : validator.Check(call).outputs) shapes.push_back(output.shape.value());
    CHECK(shapes.dump() == recorded["outputs"].dump());
  }
  return true;
}

TEST_CASE("Recorded inputs of polymorphic exports get TensorFlow's verdict, messages and shapes", "[conformance]") {
  const json recorded = json::parse(Contents(kData / "shapes/cases.json"));
  int accepted = 0;
  for (const json& module : recorded["modules"]) {
    const ModuleCall call = ReadJaxExport(Contents(kData / "shapes" / module["file"].get<std::string>()))->Call();
    for (const json& record : module["cases"]) accepted += CompareShapes(module["name"], call, record) ? 1 : 0;
  }
  CHECK(accepted > 35);
}

TEST_CASE("The table of VHLO ops is the recorded one", "[conformance]") {
  const json recorded = json::parse(Contents(kData / "tables.json"))["vhlo_op_first_version"];
  CHECK(recorded.size() == std::size(detail::kVhloOps));
  for (const auto& item : recorded.items()) {
    CHECK(detail::VhloOpSince(item.key()) == StablehloVersion::Parse(item.value().get<std::string>()));
  }
}

TEST_CASE("Every truncation of a recorded module is refused, and seeded changes get an answer", "[conformance]") {
  const CallValidator validator = *CallValidator::Create(*TensorFlowTarget("2.19"));
  for (const json& entry : json::parse(Contents(kData / "modules/index.json"))) {
    const std::string bytes = ModuleBytes(entry["file"]);
    INFO(entry["file"]);
    std::size_t refused = 0;
    ForEachTruncation(bytes, [&](std::string_view cut) { refused += ReadModule(cut).ok() ? 0 : 1; });
    CHECK(refused == bytes.size());
    ForEachMutation(bytes, 200, [&](std::string_view changed) {
      const CallReport report = validator.Check({.module = changed, .version = 9, .platforms = {"CPU"}});
      REQUIRE((report.verdict == CallVerdict::kRejected ? !report.findings.empty() : !report.not_checked.empty()));
    });
  }
}

TEST_CASE("A damaged jax.export is refused, or its module lies within it", "[conformance]") {
  const std::string bytes =
      Contents(kData / "containers" / GENERATE("single.jaxexport", "multi_poly.jaxexport", "unchecked.jaxexport"));
  REQUIRE_OK(ReadJaxExport(bytes).status());
  const ModuleCall of_temporary = ReadJaxExport(std::string(bytes))->Call();
  [[maybe_unused]] const std::string reuses_freed_memory(bytes.size(), 'x');
  CHECK(of_temporary.module == ReadJaxExport(bytes)->module);
  const auto check = [](std::string_view damaged) {
    const auto exported = ReadJaxExport(damaged);
    if (!exported.ok()) return;
    REQUIRE(exported->module.data() + exported->module.size() <= damaged.data() + damaged.size());
  };
  ForEachTruncation(bytes, check);
  ForEachMutation(bytes, 5000, check);
}

}  // namespace
}  // namespace xjit::testing
