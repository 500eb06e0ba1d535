// Short ways to write an ONNX model as text.
#pragma once

#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include <string>
#include <vector>

namespace xjit::testing {

/// "a,b Split x,,y": outputs, op and inputs.
inline std::string OnnxNode(const std::string& words, const std::string& more = "") {
  const std::vector<std::string> parts = absl::StrSplit(words, ' ');
  std::string text = absl::StrCat("node { op_type: '", parts[1], "' ");
  for (const absl::string_view name : absl::StrSplit(parts[0], ',')) absl::StrAppend(&text, "output: '", name, "' ");
  if (parts.size() > 2) {
    for (const absl::string_view name : absl::StrSplit(parts[2], ',')) absl::StrAppend(&text, "input: '", name, "' ");
  }
  return text + more + "}\n";
}

/// A model with the inputs x and y.
inline std::string OnnxModel(const std::string& graph, const std::string& more = "", int opset = 17) {
  return absl::StrCat("ir_version: 8 opset_import { version: ", opset,
                      " } opset_import { domain: 'ai.onnx.ml' version: 4 } ",
                      "graph { input { name: 'x' } input { name: 'y' } ", graph, " } ", more);
}

inline std::string ExternalInitializer(const std::string& name, const std::string& location, int offset = 0) {
  return absl::StrCat("initializer { name: '", name,
                      "' data_type: 1 data_location: 1 external_data { key: 'location' value: '", location,
                      "' } external_data { key: 'offset' value: '", offset, "' } }");
}

}  // namespace xjit::testing
