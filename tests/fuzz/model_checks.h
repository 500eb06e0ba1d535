// What the fuzz targets of the graph adapters share.
#pragma once

#include <absl/status/status.h>
#include <xjit/graph/graph.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string>

#include "io/protobuf_file.h"

namespace xjit::testing {

inline void Require(bool condition) {
  if (!condition) std::abort();
}

/// Reads binary or text with the command's parsers.
template <class Message>
bool ParseFuzzed(const std::uint8_t* data, std::size_t size, Message& message) {
  std::string bytes(reinterpret_cast<const char*>(data), size);
  return tools::ParseBinary(bytes, message) || tools::ParseText(bytes, message).ok();
}

/// A model is refused with a cause, or rewritten into a well-formed one of the size that the summary promised.
template <class Plan, class Model>
void FuzzDedup(Plan plan_again, Model& model, const std::string& a, const std::string& b) {
  auto plan = plan_again();
  if (!plan.ok()) return Require(CauseOf<GraphError>(plan.status()).has_value());
  const auto promised = plan->Summarize();
  const auto explanation = plan->Explain(a, b);
  Require(explanation.ok() || CauseOf<GraphError>(explanation.status()) == GraphError::kUnknownName);
  Require(std::move(*plan).Apply(model).ok());

  const auto next = plan_again();
  Require(next.ok());
  const auto found = next->Summarize();
  Require(found.nodes.before == promised.nodes.after && found.function_nodes.before == promised.function_nodes.after &&
          found.initializers.before == promised.initializers.after);
}

}  // namespace xjit::testing
