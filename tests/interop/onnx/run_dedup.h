// Running dedup on an ONNX model that is given as text.
#pragma once

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <google/protobuf/text_format.h>

#include <string>
#include <utility>
#include <vector>

#include "commands/dedup/onnx_pass.h"
#include "interop/onnx/model_text.h"
#include "onnx_model.pb.h"
#include "support/catch.h"

namespace xjit::testing {

inline schema::onnx::ModelProto ParseOnnx(const std::string& text) {
  schema::onnx::ModelProto model;
  REQUIRE(google::protobuf::TextFormat::ParseFromString(text, &model));
  return model;
}

/// What dedup says of the values a and b.
inline std::string ExplainOnnx(const std::string& text, const ModelDedupOptions& options = {}) {
  const auto model = ParseOnnx(text);
  const auto plan = PlanOnnxDedup(model, options);
  REQUIRE_OK(plan.status());
  const auto explanation = plan->Explain("a", "b");
  REQUIRE_OK(explanation.status());
  return *explanation;
}

inline bool OnnxMerges(const std::string& text, const ModelDedupOptions& options = {}) {
  return ExplainOnnx(text, options).starts_with("a and b merge into");
}

/// For the two halves of a main graph.
inline bool OnnxMerges(const std::string& a, const std::string& b) { return OnnxMerges(OnnxModel(a + b)); }

inline schema::onnx::ModelProto OnnxAfterDedup(const std::string& text, DedupSummary* summary = nullptr) {
  auto model = ParseOnnx(text);
  auto plan = PlanOnnxDedup(model);
  REQUIRE_OK(plan.status());
  if (summary != nullptr) *summary = plan->Summarize();
  REQUIRE_OK(std::move(*plan).Apply(model));
  return model;
}

/// "w; a=Neg(x) b=If(y){t=Add(a,w)}{...}": the initializers, if there are any, and the nodes.
template <class Body>
std::string OnnxOutline(const Body& body) {
  std::vector<std::string> items;
  if constexpr (requires { body.initializer(); }) {
    for (const auto& tensor : body.initializer()) items.push_back(tensor.name() + ";");
  }
  for (const auto& node : body.node()) {
    items.push_back(absl::StrCat(absl::StrJoin(node.output(), ","), "=", node.op_type(), "(",
                                 absl::StrJoin(node.input(), ","), ")"));
    for (const auto& attribute : node.attribute()) {
      if (attribute.has_g()) absl::StrAppend(&items.back(), "{", OnnxOutline(attribute.g()), "}");
    }
  }
  return absl::StrJoin(items, " ");
}

/// The outline of a main graph after dedup.
inline std::string OutlineAfter(const std::string& graph) {
  return OnnxOutline(OnnxAfterDedup(OnnxModel(graph)).graph());
}

inline std::string OnnxInt(const std::string& name, int value) {
  return absl::StrCat("attribute { name: '", name, "' type: 2 i: ", value, " }");
}
inline std::string OnnxFloat(const std::string& name, const std::string& value) {
  return absl::StrCat("attribute { name: '", name, "' type: 1 f: ", value, " }");
}
inline std::string OnnxString(const std::string& name, const std::string& value) {
  return absl::StrCat("attribute { name: '", name, "' type: 3 s: '", value, "' }");
}
inline std::string OnnxBody(const std::string& graph, const std::string& name = "body") {
  return absl::StrCat("attribute { name: '", name, "' type: 5 g { ", graph, " } }");
}
inline std::string OnnxBranches(const std::string& then, const std::string& otherwise) {
  return OnnxBody(then, "then_branch") + OnnxBody(otherwise, "else_branch");
}
inline std::string OnnxOutput(const std::string& name) { return "output { name: '" + name + "' }"; }
inline std::string OnnxWeight(const std::string& name, int value = 1) {
  return absl::StrCat("initializer { name: '", name, "' data_type: 7 int64_data: ", value, " }");
}

/// The function my.F, from p to r.
inline std::string OnnxFunction(const std::string& body) {
  return "functions { domain: 'my' name: 'F' input: 'p' output: 'r' " + body + "}";
}

inline const std::string kOnnxTwins = OnnxNode("a Neg x") + OnnxNode("b Neg x");
inline const std::string kMyDomain = "domain: 'my' ";

}  // namespace xjit::testing
