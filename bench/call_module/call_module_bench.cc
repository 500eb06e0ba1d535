// Times reading a module and judging it for the newest release. Usage: call_module_bench [benchmark flags] MODULE...
#include <benchmark/benchmark.h>
#include <xjit/call_module.h>

#include <fstream>
#include <iostream>
#include <sstream>
#include <string>

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  const auto validator = xjit::CallValidator::Create(*xjit::TensorFlowTarget(xjit::TensorFlowReleases().back()));
  for (int i = 1; i < argc; ++i) {
    std::ostringstream file;
    file << std::ifstream(argv[i], std::ios::binary).rdbuf();
    if (const absl::Status status = xjit::ReadModule(file.str()).status(); !status.ok()) {
      std::cerr << argv[i] << ": " << status.message() << '\n';
      return 1;
    }
    benchmark::RegisterBenchmark(argv[i], [&validator, bytes = file.str()](benchmark::State& state) {
      const xjit::ModuleCall call{.module = bytes, .version = 9, .platforms = {"CPU"}};
      for ([[maybe_unused]] auto iteration : state) {
        xjit::CallReport report = validator->Check(call);
        benchmark::DoNotOptimize(report);
      }
      state.SetLabel(std::string(xjit::NameOf(validator->Check(call).verdict)));
    });
  }
  benchmark::RunSpecifiedBenchmarks();
}
