// What is known of each of ONNX's ops, and of ONNX Runtime's contrib ops.
#pragma once

#include <xjit/interop/detail/table_cells.h>

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <string_view>
#include <tuple>

namespace xjit::detail::onnx {

enum OpFlags : std::uint8_t {
  kRandom = 1,
  kCommutative = 2,  // With two inputs.
  kStateful = 4,     // It keeps state between runs, or runs code that the model does not show.
  kFresh = 8,        // Its outputs are new buffers, also once a runtime has simplified it.
  kUnknown = 16,
};

/// Holds from opset `since` until the op's next row. The row with an empty name gives the domain's newest opset.
/// Defaults are spelled as in AppendAttribute.
struct OpRow {
  const char* domain;
  const char* name;
  std::int64_t since;
  int flags;
  const char* defaults;
  std::uint32_t writes = 0;  // A bit for each input that it writes in place.
};

/// Sorted by domain, name and opset.
inline constexpr OpRow kOpTable[] = {
#include <xjit/interop/onnx/op_table.inc>
};

inline std::string_view CanonicalDomain(std::string_view domain) { return domain == "ai.onnx" ? "" : domain; }

inline const OpRow* FindOpRow(std::string_view domain, std::string_view name, std::int64_t opset) {
  const OpRow* after = std::ranges::upper_bound(kOpTable, std::tuple(domain, name, opset), {}, [](const OpRow& row) {
    return std::tuple(std::string_view(row.domain), std::string_view(row.name), row.since);
  });
  return after != std::begin(kOpTable) && after[-1].domain == domain && after[-1].name == name ? after - 1 : nullptr;
}

/// None for an opset newer than the table, which may have changed them.
inline Defaults DefaultsOf(const OpRow& row, std::int64_t opset) {
  return FindOpRow(row.domain, "", opset - 1) == nullptr ? Defaults(row.defaults) : Defaults();
}

}  // namespace xjit::detail::onnx
