// The names by which the rest of a SavedModel refers to the nodes of its graph.
#pragma once

#include <google/protobuf/unknown_field_set.h>

#include <cstddef>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace xjit::detail::tf {

template <class T>
concept MetaGraphMessage = requires(const T& meta_graph) {
  meta_graph.graph_def();
  meta_graph.signature_def();
};

template <class MetaGraph>
using GraphOf = std::remove_cvref_t<decltype(std::declval<MetaGraph>().graph_def())>;

/// A tensor or node, in the graph if `function` is empty. It need not exist.
struct Reference {
  std::string name;
  std::string function = {};
  bool fed = false;
  bool fetched = false;  // With neither, the model does not say what is done with it.
};

/// Collections hold serialized variables, queue runners, loop contexts and users' own messages, with no word of their
/// type. So every string in them, at any depth that protobuf would parse, is taken for a name.
inline void AddStringsIn(const std::string& message, std::vector<Reference>& references) {
  constexpr int kMaxDepth = 100;
  std::vector<std::pair<std::string, int>> waiting = {{message, 0}};
  while (!waiting.empty()) {
    auto [bytes, depth] = std::move(waiting.back());
    waiting.pop_back();
    google::protobuf::UnknownFieldSet fields;
    if (depth < kMaxDepth && fields.ParseFromString(bytes)) {
      for (int i = 0; i < fields.field_count(); ++i) {
        if (fields.field(i).type() != google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED) continue;
        waiting.emplace_back(fields.field(i).length_delimited(), depth + 1);
      }
    }
    constexpr std::size_t kLongestName = 1 << 12;  // So that nested messages are not each kept whole.
    if (bytes.size() <= kLongestName) references.push_back({std::move(bytes)});
  }
}

template <class TensorInfo>
void AddTensorsIn(const TensorInfo& tensor, bool fed, std::vector<Reference>& references) {
  std::vector<const TensorInfo*> waiting = {&tensor};
  while (!waiting.empty()) {
    const TensorInfo& info = *waiting.back();
    waiting.pop_back();
    const auto& sparse = info.coo_sparse();
    for (const std::string_view name :
         {info.name(), sparse.values_tensor_name(), sparse.indices_tensor_name(), sparse.dense_shape_tensor_name()}) {
      references.push_back({.name = std::string(name), .fed = fed, .fetched = !fed});
    }
    for (const TensorInfo& component : info.composite_tensor().components()) waiting.push_back(&component);
  }
}

template <MetaGraphMessage MetaGraph>
std::vector<Reference> ReferencesOf(const MetaGraph& meta_graph) {
  const auto& saver = meta_graph.saver_def();
  std::vector<Reference> references = {
      {.name = saver.filename_tensor_name(), .fed = true}, {saver.save_tensor_name()}, {saver.restore_op_name()}};
  for (const auto& signature : meta_graph.signature_def()) {
    for (const auto& input : signature.second.inputs()) tf::AddTensorsIn(input.second, /*fed=*/true, references);
    for (const auto& output : signature.second.outputs()) tf::AddTensorsIn(output.second, /*fed=*/false, references);
  }
  for (const auto& asset : meta_graph.asset_file_def()) tf::AddTensorsIn(asset.tensor_info(), /*fed=*/true, references);
  for (const auto& collection : meta_graph.collection_def()) {
    for (const std::string& name : collection.second.node_list().value()) references.push_back({name});
    for (const std::string& bytes : collection.second.bytes_list().value()) AddStringsIn(bytes, references);
    for (const auto& any : collection.second.any_list().value()) AddStringsIn(std::string(any.value()), references);
  }
  for (const auto& object : meta_graph.object_graph_def().nodes()) {
    if (object.has_constant()) references.push_back({object.constant().operation()});
    if (object.has_captured_tensor()) {
      references.push_back({object.captured_tensor().name(), object.captured_tensor().concrete_function()});
    }
  }
  return references;
}

}  // namespace xjit::detail::tf
