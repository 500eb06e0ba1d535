// The answers that TensorFlow, NumPy, JAX and ONNX Runtime gave, from the shared data.
#include <xjit/gather/planner.h>
#include <nlohmann/json.hpp>

#include <fstream>
#include <map>

#include "gather/suite/runner.h"
#include "gather/suite/tensor.h"
#include "support/catch.h"

namespace xjit::testing {
namespace {

using nlohmann::json;
using Numbers = std::vector<std::int64_t>;

/// Calls `check(record, runner)` for each line of the file and each runner, Reference included.
void ForEachRecord(const std::string& name, const std::function<void(const json&, const Runner&)>& check) {
  std::ifstream file(XJIT_SHARED_DATA "/gather/data/" + name);
  int records = 0;
  for (std::string line; std::getline(file, line); ++records) {
    const json record = json::parse(line);
    INFO(name << ", case " << record["id"]);
    check(record, ReferenceRunner());
    for (const Runner& runner : Runners()) {
      INFO(runner.name);
      check(record, runner);
    }
  }
  REQUIRE(records > 0);
}

Shape ShapeAt(const json& record, const char* key) {
  const Numbers dims = record.at(key);
  return {dims.begin(), dims.end()};
}

Tensor IndicesOf(const json& record) {
  const std::map<std::string, DLDataType> types = {{"int16", kInt16}, {"int32", kInt32}, {"int64", kInt64}};
  return Tensor(types.at(record.at("index_type")), ShapeAt(record, "indices_shape"))
      .Holding<std::int64_t>(record["indices"]);
}

absl::StatusOr<GatherPlan> PlanOf(const json& record, GatherOptions options = {}) {
  options.axis = record.at("axis").get<std::int64_t>();
  options.batch_dims = record.at("batch_dims");
  return Gather(options).Plan(ShapeAt(record, "params_shape"), ShapeAt(record, "indices_shape"));
}

/// Runs the record, and checks its output if there is one.
absl::Status RunAndCompare(const json& record, const Runner& runner, const GatherOptions& options) {
  const absl::StatusOr<GatherPlan> plan = PlanOf(record, options);
  if (!plan.ok()) return plan.status();
  const Tensor params(kFloat64, plan->params_shape());
  record.contains("params") ? params.Holding<double>(record["params"]) : params.Counting();
  const Tensor fill = Tensor(kFloat64, {}).Holding<double>({record.value("fill_value", 0.0)});
  const DLTensor fill_tensor = fill;
  const Tensor out(kFloat64, plan->output_shape());
  absl::Status status = runner.gather(*plan, params, IndicesOf(record), out.Soiled(), &fill_tensor);
  REQUIRE(status.ok() == record.contains("out"));
  if (status.ok()) {
    CHECK(out.shape() == ShapeAt(record, "out_shape"));
    CHECK(out.As<double>() == record["out"].get<std::vector<double>>());
  }
  return status;
}

void CheckRecord(const json& record, const Runner& runner, const GatherOptions& options) {
  const std::map<std::string, GatherError> causes = {
      {"params_rank", GatherError::kParamsRank},
      {"axis_range", GatherError::kAxisRange},
      {"batch_dims_range", GatherError::kBatchDimsRange},
      {"batch_dims_rank", GatherError::kBatchDimsRank},
      {"axis_before_batch", GatherError::kAxisBeforeBatch},
      {"batch_mismatch", GatherError::kBatchMismatch},
      {"index_type_narrow", GatherError::kIndexTypeNarrow},
      {"index_range", GatherError::kIndexRange},
  };
  const absl::Status status = RunAndCompare(record, runner, options);
  if (!record.contains("error")) {
    CHECK_OK(status);
    return;
  }
  CHECK(CauseOf<GatherError>(status) == causes.at(record["error"]));
  std::string words = record.contains("bad_value") ? " = " + record["bad_value"].dump() + " " : "";
  if (record.contains("bad_pos")) {
    CHECK(BadIndexPosition(status) == record["bad_pos"].get<std::int64_t>());
    words = "indices" + record["bad_coords"].dump() + words;
  }
  CHECK(std::string(status.message()).find(words) != std::string::npos);
}

TEST_CASE("Results and errors are those of TensorFlow's GatherV2", "[conformance]") {
  ForEachRecord("cases.jsonl", [](const json& record, const Runner& runner) { CheckRecord(record, runner, {}); });
}

TEST_CASE("The policies give the answers of NumPy, ONNX Runtime and JAX", "[conformance]") {
  const std::map<std::string, GatherOptions> modes = {
      {"wrap", {.out_of_range = OutOfRange::kWrap}},
      {"clip", {.out_of_range = OutOfRange::kClamp}},
      {"negative", {.negative_from_end = true}},
      {"fill", {.out_of_range = OutOfRange::kFill, .negative_from_end = true}},
      {"fill_strict", {.out_of_range = OutOfRange::kFill}},
  };
  ForEachRecord("modes.jsonl", [&](const json& record, const Runner& runner) {
    CheckRecord(record, runner, modes.at(record["mode"]));
  });
}

TEST_CASE("ONNX's node tests pass where they are batch-dims gathers", "[conformance]") {
  ForEachRecord("onnx_node_cases.jsonl", [](const json& record, const Runner& runner) {
    if (!record.at("batch_dims").is_null()) CheckRecord(record, runner, {.negative_from_end = true});
  });
}

TEST_CASE("Gradients are TensorFlow's", "[conformance]") {
  ForEachRecord("grad.jsonl", [](const json& record, const Runner& runner) {
    const GatherPlan plan = PlanOf(record).value();
    const Tensor upstream = Tensor(kFloat32, ShapeAt(record, "out_shape")).Holding<float>(record["upstream"]);
    const Tensor gradient(kFloat32, plan.params_shape());
    REQUIRE_OK(runner.gradient(plan, upstream, IndicesOf(record), gradient.Soiled()));
    CHECK(gradient.As<float>() == record["grad"].get<std::vector<float>>());
  });
}

}  // namespace
}  // namespace xjit::testing
