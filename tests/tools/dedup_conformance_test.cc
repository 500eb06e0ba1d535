// Every recorded graph, against what Grappler and ONNX Runtime leave of it.
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <xjit/interop/tensorflow/op_table.h>
#include <nlohmann/json.hpp>

#include <filesystem>
#include <fstream>
#include <map>
#include <string>
#include <vector>

#include "commands/dedup/formats.h"
#include "support/catch.h"

namespace xjit::testing {
namespace {

namespace fs = std::filesystem;

/// Where the reference is unsound, the pairs that it wrongly merges.
const std::multimap<std::string, std::vector<std::string>> kApart = {
    {"addn_reorder", {"abc", "acb"}},
    {"assert_print", {"assert1", "assert2"}},
    {"assert_print", {"print1", "print2"}},
    {"assert_print", {"printv2_1", "printv2_2"}},
    {"inplace_in_function", {"zeros1", "zeros2"}},
    {"inplace_pack_alias", {"zeros1", "zeros2"}},
    {"random_not_flagged", {"pool1", "pool2"}},
    {"unknown_op", {"neg1", "neg2"}},
    {"bernoulli", {"n_b1", "n_b2"}},
    {"commutative_and_attrs", {"rp", "rm"}},
    {"optional_outputs", {"n_y1", "n_y2"}},  // With its indices, MaxPool treats NaN differently.
    {"split_output_count", {"n_h1", "n_t1"}},
};

absl::StatusOr<tools::Rewritten> Run(const fs::path& path, const tools::Job& job) {
  auto file = tools::ReadModelFile(path);
  REQUIRE_OK(file.status());
  return file->kind == tools::FileKind::kOnnx ? tools::DedupOnnx(*file, job) : tools::DedupTensorFlow(*file, job);
}

template <class Check>
int ForEachGraph(const char* folder, Check check) {
  int count = 0;
  for (const fs::path& path : fs::directory_iterator(fs::path(XJIT_SHARED_DATA) / "graph/data" / folder)) {
    if (path.extension() == ".json" || path.extension() == ".data") continue;
    CAPTURE(path);
    const auto sidecar = nlohmann::json::parse(std::ifstream(fs::path(path).replace_extension(".json")));
    tools::Job job;
    for (const char* key : {"fetch", "feed"}) {
      for (const std::string& name : sidecar.value(key, std::vector<std::string>())) job.options.keep.push_back(name);
    }
    const auto result = Run(path, job);
    REQUIRE(result.ok() == !sidecar.contains("grappler_error"));
    if (result.ok()) check(sidecar, result->report.summary, kApart.contains(path.stem()));
    for (auto [pair, end] = kApart.equal_range(path.stem()); pair != end; ++pair) {
      job.explain = pair->second;
      const auto explained = Run(path, job);
      REQUIRE_OK(explained.status());
      CHECK(absl::StrContains(explained->report.explanation, "stay apart"));
    }
    ++count;
  }
  return count;
}

TEST_CASE("No TensorFlow graph is left larger than Grappler soundly leaves it", "[conformance]") {
  CHECK(ForEachGraph("tf", [](const nlohmann::json& sidecar, const DedupSummary& summary, bool unsound) {
          CHECK(summary.nodes.before == sidecar["nodes_before"].get<std::size_t>());
          const std::size_t grappler = sidecar["nodes_after_grappler"];
          if (unsound) CHECK(sidecar["grappler_is"].get<std::string>() == "unsound");
          if (!unsound) CHECK(summary.nodes.after + (sidecar.value("grappler_is", "") == "incomplete") <= grappler);
        }) >= 43);
}

TEST_CASE("No ONNX model is left larger than ONNX Runtime soundly leaves it", "[conformance]") {
  CHECK(ForEachGraph("onnx", [](const nlohmann::json& sidecar, DedupSummary summary, bool unsound) {
          CHECK(summary.nodes.before == sidecar["nodes_in_file"].get<std::size_t>());
          const std::size_t merged_constants =
              summary.merged_by_op["Constant"] - (summary.initializers.before - summary.initializers.after);
          const std::size_t constants = sidecar["constant_nodes"].get<std::size_t>() - merged_constants;
          const std::size_t allowed =
              sidecar["nodes_after_sharing_and_cse"].get<std::size_t>() + sidecar["dropped_even_with_cse_off"].size();
          if (!unsound) CHECK(summary.nodes.after - constants <= allowed);
        }) >= 14);
}

TEST_CASE("Every registered op is in the table, and none with an effect is pure", "[conformance]") {
  std::ifstream table(fs::path(XJIT_SHARED_DATA) / "graph/data/tf_ops.tsv");
  std::string line;
  std::getline(table, line);
  int rows = 0;
  for (; std::getline(table, line); ++rows) {
    const std::vector<std::string> cells = absl::StrSplit(line, '\t');
    CAPTURE(cells[0]);
    const auto* row = detail::tf::FindOpRow(cells[0]);
    REQUIRE(row != nullptr);
    if (cells[8] == "0") CHECK((row->flags & (detail::tf::kStateful | detail::tf::kOpaque)) != 0);
    if (cells[10] == "0") CHECK((row->flags & detail::tf::kAllocates) == 0);  // Grappler's search passes it.
  }
  CHECK(rows > 1800);
}

}  // namespace
}  // namespace xjit::testing
