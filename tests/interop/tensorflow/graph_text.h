// Short ways to write a GraphDef as text.
#pragma once

#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include <string>

namespace xjit::testing {

inline std::string Attr(const std::string& name, const std::string& value) {
  return absl::StrCat("attr { key: '", name, "' value { ", value, " } } ");
}

inline std::string Type(const std::string& type) { return Attr("T", "type: DT_" + type); }
inline std::string Calls(const std::string& function, const std::string& attr = "f") {
  return Attr(attr, "func { name: '" + function + "' }");
}
inline std::string Near(const std::string& node) { return Attr("_class", "list { s: 'loc:@" + node + "' }"); }

/// `words` is the name, the op and the inputs.
inline std::string Node(const std::string& words, const std::string& more = "", const char* field = "node") {
  std::string text = absl::StrCat(field, " { ");
  int position = 0;
  for (const absl::string_view word : absl::StrSplit(words, ' ')) {
    absl::StrAppend(&text, position == 0 ? "name" : position == 1 ? "op" : "input", ": '", word, "' ");
    ++position;
  }
  return text + more + "}\n";
}

inline std::string BodyNode(const std::string& words, const std::string& more = "") {
  return Node(words, more, "node_def");
}

/// A function of the parameter `p`, for `library { ... }`.
inline std::string Function(const std::string& name, const std::string& body, const std::string& result) {
  return absl::StrCat("function { signature { name: '", name, "' input_arg { name: 'p' type: DT_FLOAT } ",
                      "output_arg { name: 'r' type: DT_FLOAT } } ", body, " ret { key: 'r' value: '", result,
                      "' } }\n");
}

}  // namespace xjit::testing
