// A lookup whose types are run-time values, and the devices that can run one.
#pragma once

#include <absl/status/status.h>
#include <xjit/lookup.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace xjit::testing {

using detail::lookup::Format;

struct LookupCase {
  LookupPlan Plan() const {
    return *Lookup(options).Plan({rows, width, Bags(), static_cast<std::int64_t>(indices.size())});
  }
  std::int64_t Bags() const { return static_cast<std::int64_t>(offsets.size()) - 1; }

  LookupOptions options = {};
  Format format = Format::kFloat;
  std::int64_t rows = 0;
  std::int64_t width = 0;
  std::vector<float> table = {};  ///< A runner converts or packs it.
  std::vector<std::int64_t> indices = {};
  std::vector<int> offsets = {0};
  std::optional<std::vector<float>> weights = {};
  std::vector<float> upstream = {};
  int gap = 0;  ///< Elements between the rows of the table, and of the result.
};

struct LookupResult {
  absl::Status status;
  std::vector<float> values = {};
  std::vector<std::int64_t> rows = {};  ///< Of a sparse gradient.
};

struct LookupRunner {
  std::string name;
  std::function<LookupResult(const LookupCase&)> pool;
  std::function<LookupResult(const std::vector<LookupCase>&)> pool_all;
  std::function<LookupResult(const LookupCase&)> table_gradient;
  std::function<LookupResult(const LookupCase&)> weights_gradient;
};

/// The first is Reference.
const std::vector<LookupRunner>& LookupRunners();

inline bool SameBits(const std::vector<float>& a, const std::vector<float>& b) {
  return a.size() == b.size() &&
         (a.empty() || std::memcmp(static_cast<const void*>(a.data()), b.data(), a.size() * sizeof(float)) == 0);
}

}  // namespace xjit::testing
