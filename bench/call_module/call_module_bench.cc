// Times reading a module, and judging it for the newest release without and with its inputs' shapes.
// Usage: call_module_bench [benchmark flags] MODULE
#include <benchmark/benchmark.h>
#include <xjit/call_module.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>

namespace {

/// Inputs that fit `main`, with 8 for each symbolic size.
std::vector<xjit::CallInput> InputsOf(const xjit::ModuleSignature& main) {
  std::vector<xjit::CallInput> inputs;
  for (const xjit::ModuleType& type : main.arguments) {
    xjit::CallInput& input = inputs.emplace_back(xjit::CallInput::Parse(type.text).value_or(xjit::CallInput()));
    if (input.shape) std::ranges::replace(*input.shape, xjit::kDynamicSize, std::int64_t{8});
  }
  return inputs;
}

void RegisterVerdict(const char* name, const xjit::CallValidator& validator, const xjit::ModuleCall& call) {
  benchmark::RegisterBenchmark(name, [&validator, call](benchmark::State& state) {
    for ([[maybe_unused]] auto iteration : state) {
      xjit::CallReport report = validator.Check(call);
      benchmark::DoNotOptimize(report);
    }
    state.SetLabel(std::string(xjit::NameOf(validator.Check(call).verdict)));
  });
}

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  std::ostringstream file;
  if (argc == 2) file << std::ifstream(argv[1], std::ios::binary).rdbuf();
  const std::string bytes = file.str();
  const absl::StatusOr<xjit::ModuleSummary> module = xjit::ReadModule(bytes);
  if (!module.ok() || !module->main) {
    std::cerr << "want one module with a main function: " << module.status().message() << '\n';
    return 1;
  }
  benchmark::RegisterBenchmark("read", [&bytes](benchmark::State& state) {
    for ([[maybe_unused]] auto iteration : state) {
      absl::StatusOr<xjit::ModuleSummary> summary = xjit::ReadModule(bytes);
      benchmark::DoNotOptimize(summary);
    }
  });
  const auto validator = xjit::CallValidator::Create(*xjit::TensorFlowTarget("latest"));
  xjit::ModuleCall call{.module = bytes, .version = 9, .platforms = {"CPU"}};
  RegisterVerdict("verdict", *validator, call);
  call.inputs = InputsOf(*module->main);
  RegisterVerdict("verdict_with_shapes", *validator, call);
  benchmark::RunSpecifiedBenchmarks();
}
