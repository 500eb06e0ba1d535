// Running dedup on a GraphDef that is written as text.
#pragma once

#include <google/protobuf/text_format.h>

#include <cstddef>
#include <string>
#include <utility>

#include "commands/dedup/tensorflow_pass.h"
#include "support/catch.h"
#include "tensorflow_saved_model.pb.h"

namespace xjit::testing {

template <class Message = schema::tf::GraphDef>
Message FromText(const std::string& text) {
  Message message;
  REQUIRE(google::protobuf::TextFormat::ParseFromString(text, &message));
  return message;
}

/// What becomes of the nodes a and b, less the words "a and b stay apart: ".
inline std::string VerdictOn(const std::string& text, const ModelDedupOptions& options = {.keep = {"x"}},
                             const std::string& function = "") {
  const auto graph = FromText(text);
  const auto plan = PlanTensorFlowDedup(graph, options);
  REQUIRE_OK(plan.status());
  const auto explanation = plan->Explain("a" + function, "b" + function);
  REQUIRE_OK(explanation.status());
  const std::size_t colon = explanation->find(": ");
  return explanation->substr(colon == std::string::npos ? 0 : colon + 2);
}

inline bool Merges(const std::string& text, const ModelDedupOptions& options = {.keep = {"x"}}) {
  return VerdictOn(text, options).starts_with("a and b merge");
}

inline schema::tf::GraphDef Deduplicated(schema::tf::GraphDef graph, const ModelDedupOptions& options = {}) {
  auto plan = PlanTensorFlowDedup(graph, options);
  REQUIRE_OK(plan.status());
  REQUIRE_OK(std::move(*plan).Apply(graph));
  return graph;
}

/// "x; a x; b a a": each node's name and inputs.
inline std::string Wiring(const schema::tf::GraphDef& graph) {
  std::string text;
  for (const auto& node : graph.node()) {
    text.append(text.empty() ? "" : "; ").append(node.name());
    for (const auto& input : node.input()) text.append(" ").append(input);
  }
  return text;
}

}  // namespace xjit::testing
