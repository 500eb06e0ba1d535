#include "commands/encapsulate/drawing.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "io/text.h"

namespace xjit::tools {
namespace {

/// Graphviz acts on backslashes and on HTML's entities, and refuses a string of more than 16 KiB.
std::string DotLabel(std::vector<std::string> lines) {
  constexpr std::size_t kLongestLine = 200;
  std::erase(lines, "");
  for (std::string& line : lines) {
    if (line.size() > kLongestLine) line = line.substr(0, Utf8Length(line.substr(0, kLongestLine))) + "...";
    line = absl::StrReplaceAll(Printable(line), {{"\\", "\\\\"}, {"\"", "\\\""}, {"&", "&amp;"}});
  }
  return absl::StrCat("label=\"", absl::StrJoin(lines, "\\n"), "\"");
}

std::string CountOf(std::size_t count, const char* noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

/// A model has hundreds of variables. Those that only launches use are counted in the boxes instead of being drawn.
std::vector<bool> FindFolded(const std::vector<OutlineNode>& outline) {
  std::vector<bool> folded(outline.size());
  for (std::size_t i = 0; i < outline.size(); ++i) {
    folded[i] = outline[i].resource && outline[i].inputs.empty() && outline[i].control_inputs.empty();
  }
  for (const OutlineNode& node : outline) {
    for (const std::size_t input : node.inputs) folded[input] = folded[input] && node.members > 0;
    for (const std::size_t input : node.control_inputs) folded[input] = false;
  }
  return folded;
}

std::string Appearance(const std::vector<OutlineNode>& outline, const OutlineNode& node) {
  if (node.members == 0) return DotLabel({node.op, node.name == node.op ? "" : node.name});
  const std::size_t variables = std::ranges::count_if(node.inputs, [&](std::size_t i) { return outline[i].resource; });
  const std::string size =
      CountOf(node.members, "node") + (variables == 0 ? "" : ", " + CountOf(variables, "variable"));
  return DotLabel({node.name, size, node.device.empty() ? "any device" : node.device}) +
         ", shape=box, style=filled, fillcolor=lightblue";
}

void DrawOutline(const std::vector<OutlineNode>& outline, const std::string& prefix, std::string& dot) {
  const std::vector<bool> folded = FindFolded(outline);
  std::map<std::string, std::string> by_function;
  for (std::size_t i = 0; i < outline.size(); ++i) {
    if (folded[i]) continue;
    std::string& text = by_function[outline[i].in_function];
    absl::StrAppend(&text, "  ", prefix, i, " [", Appearance(outline, outline[i]), "];\n");
    for (const std::size_t input : outline[i].inputs) {
      if (!folded[input]) absl::StrAppend(&text, "  ", prefix, input, " -> ", prefix, i, ";\n");
    }
    for (const std::size_t input : outline[i].control_inputs) {
      absl::StrAppend(&text, "  ", prefix, input, " -> ", prefix, i, " [style=dashed];\n");
    }
  }
  for (int number = 0; const auto& [function, text] : by_function) {
    if (function.empty()) {
      dot += text;
    } else {
      absl::StrAppend(&dot, "subgraph cluster_", prefix, number++, " {\n  ", DotLabel({function}), ";\n", text, "}\n");
    }
  }
}

}  // namespace

std::string Draw(const std::vector<std::vector<OutlineNode>>& outlines) {
  std::string dot = "digraph {\n  node [fontname=Helvetica, fontsize=10];\n";
  for (std::size_t i = 0; i < outlines.size(); ++i) DrawOutline(outlines[i], absl::StrCat("g", i, "n"), dot);
  return dot + "}\n";
}

}  // namespace xjit::tools
