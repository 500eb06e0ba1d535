#pragma once

#include <absl/strings/escaping.h>

#include <string>

/// The sine of a float32[3], serialized for StableHLO 1.10.0. JAX gives such bytes as `mlir_module_serialized`.
inline std::string SineModule() {
  constexpr char kBase64[] =
      "TUzvUg1TdGFibGVITE9fdjEuMTAuMAABGQUBBQkBAwsDBw8TFwMnEQcBBQcLAw0LCwsLFwsDBxMXBwI5HwUNAwEjAx0PHREpAQEBDycBKQMNBRED"
      "AQMBCQRLBQFQAQEHBDsDAQUDUAEDBwQnAwULAwEABUYBBQMBAwEHBAEDAwYDAQUBAIcTAwsLFRERDwsRYnVpbHRpbgB2aGxvAG1vZHVsZQBmdW5j"
      "X3YxAHNpbmVfdjIAcmV0dXJuX3YxAG5hbWUAbWFpbgAACBkHBQcBCwUHBQkLAw0=";
  std::string bytes;
  return absl::Base64Unescape(kBase64, &bytes) ? bytes : "";
}
