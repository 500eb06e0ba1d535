// Asks whether a module will load on TensorFlow 2.19, and on a runtime of one's own.
#include <absl/strings/escaping.h>
#include <xjit/call_module.h>

#include <iostream>
#include <string>

// The sine of a float32[3], serialized for StableHLO 1.10.0, in Base64.
constexpr char kSine[] =
    "TUzvUg1TdGFibGVITE9fdjEuMTAuMAABGQUBBQkBAwsDBw8TFwMnEQcBBQcLAw0LCwsLFwsDBxMXBwI5HwUNAwEjAx0PHREpAQEBDycBKQMNBRED"
    "AQMBCQRLBQFQAQEHBDsDAQUDUAEDBwQnAwULAwEABUYBBQMBAwEHBAEDAwYDAQUBAIcTAwsLFRERDwsRYnVpbHRpbgB2aGxvAG1vZHVsZQBmdW5j"
    "X3YxAHNpbmVfdjIAcmV0dXJuX3YxAG5hbWUAbWFpbgAACBkHBQcBCwUHBQkLAw0=";

int main() {
  std::string bytes;
  if (!absl::Base64Unescape(kSine, &bytes)) return 1;

  const auto validator = xjit::CallValidator::Create(*xjit::TensorFlowTarget("tf-2.19"));
  const xjit::CallReport report = validator->Check({.module = bytes, .version = 10, .platforms = {"CPU"}});
  std::cout << NameOf(report.verdict) << '\n';
  for (const xjit::CallFinding& finding : report.findings) {
    std::cout << NameOf(finding.cause) << ": " << finding.message << "\n  " << finding.remedy << '\n';
  }

  const absl::StatusOr<xjit::CallValidator> own = xjit::CallValidator::Create({
      .name = "acme",
      .min_version = 9,
      .stablehlo = {1, 12, 0},
      .platform = "NPU",
      .custom_calls = {{"Sharding", "acme_*"}},
      .allow_disabled_checks = false,
  });
  if (!own.ok()) return 1;
  const xjit::CallVerdict verdict = own->Check({.module = bytes, .version = 10, .platforms = {"NPU"}}).verdict;
  std::cout << "\nOn acme: " << NameOf(verdict) << '\n';
  return report.verdict == xjit::CallVerdict::kRejected && verdict == xjit::CallVerdict::kAccepted ? 0 : 1;
}
