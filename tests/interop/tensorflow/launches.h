// Short ways to write a clustered GraphDef, and to read what encapsulation makes of it.
#pragma once

#include <absl/status/statusor.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "commands/encapsulate/tensorflow.h"
#include "interop/tensorflow/graph_text.h"
#include "tensorflow_graph.pb.h"

namespace xjit::testing {

/// Each line is a name, an op and then any of: inputs, `[cluster`, `/device`, `@colocated`, `T=TYPE` and the like,
/// and `attribute:=string`. `T` and `dtype` are FLOAT unless given.
inline std::string Clustered(const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) {
    std::vector<std::string> words, colocated;
    std::map<std::string, std::string> attrs = {{"T", "type: DT_FLOAT"}, {"dtype", "type: DT_FLOAT"}};
    std::string more;
    for (const std::string& word : std::vector<std::string>(absl::StrSplit(line, ' '))) {
      const std::size_t equals = word.find('=');
      if (word[0] == '[') {
        attrs["_XlaCluster"] = "s: '" + word.substr(1) + "'";
      } else if (word[0] == '/') {
        more = "device: '" + word + "' ";
      } else if (word[0] == '@') {
        colocated.push_back("s: 'loc:" + word + "'");
        attrs["_class"] = "list { " + absl::StrJoin(colocated, " ") + " }";
      } else if (equals == std::string::npos) {
        words.push_back(word);
      } else if (word[equals - 1] == ':') {
        attrs[word.substr(0, equals - 1)] = "s: '" + word.substr(equals + 1) + "'";
      } else {
        attrs[word.substr(0, equals)] = "type: DT_" + word.substr(equals + 1);
      }
    }
    for (const auto& [name, value] : attrs) more += Attr(name, value);
    text += Node(absl::StrJoin(words, " "), more);
  }
  return text;
}

struct Launched {
  schema::tf::GraphDef graph;
  EncapsulationSummary summary;
};

inline absl::StatusOr<Launched> Encapsulate(const std::string& text,
                                            const TensorFlowEncapsulationOptions& options = {}) {
  tools::ModelFile file{"graph", tools::FileKind::kGraphDef, true, text};
  absl::StatusOr<tools::Encapsulated> result = tools::EncapsulateTensorFlow(file, options, /*text_output=*/false);
  if (!result.ok()) return result.status();
  Launched launched{{}, std::move(result->report.summary)};
  if (!launched.graph.ParseFromString(result->bytes)) return absl::InternalError("the result does not parse");
  return launched;
}

/// By name: the op, inputs, device and colocation of each node, spelled as for `Clustered`.
template <class Nodes>
std::map<std::string, std::string> Lines(const Nodes& nodes) {
  std::map<std::string, std::string> lines;
  for (const schema::tf::NodeDef& node : nodes) {
    std::vector<std::string> words = {std::string(node.op())};
    words.insert(words.end(), node.input().begin(), node.input().end());
    if (!node.device().empty()) words.emplace_back(node.device());
    if (node.attr().contains("_class")) {
      for (const std::string& entry : node.attr().at("_class").list().s()) words.push_back(entry.substr(4));
    }
    lines[std::string(node.name())] = absl::StrJoin(words, " ");
  }
  return lines;
}

}  // namespace xjit::testing
