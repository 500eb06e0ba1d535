// Asks whether TensorFlow 2.22 will run a module on one input.
#include <xjit/call_module.h>

#include <iostream>
#include <vector>

#include "sine_module.h"  // SineModule() gives the bytes of a small export.

int main() {
  const auto validator = xjit::CallValidator::Create(*xjit::TensorFlowTarget("tf-2.22"));
  const xjit::CallReport report = validator->Check({
      .module = SineModule(),
      .version = 10,
      .platforms = {"CPU"},
      .inputs = std::vector{xjit::CallInput::Of(xjit::DType::kFloat32, {3})},
  });
  std::cout << NameOf(report.verdict) << '\n';
  for (const xjit::CallInput& output : report.outputs) std::cout << output.ToString() << '\n';
  for (const xjit::CallFinding& finding : report.findings) {
    std::cout << NameOf(finding.cause) << ": " << finding.message << "\n  " << finding.remedy << '\n';
  }
  return report.verdict == xjit::CallVerdict::kAccepted ? 0 : 1;
}
