// The model: two heads that each score a line of text, and a count of the words served. Its weights are random.
#pragma once

#include <random>
#include <string>
#include <utility>

#include "interpreter.h"
#include "ir.h"
#include "support/text.h"

namespace example {

struct Model {
  Graph graph;
  Tensors variables;
};

inline Model BuildModel() {
  constexpr std::int64_t kWidth = 32, kScores = 4;
  Model model;
  std::minstd_rand random(1);
  const auto add = [&](Node node) {
    model.graph.push_back(std::move(node));
    return xjit::Value{static_cast<xjit::NodeId>(model.graph.size() - 1)};
  };
  const auto weights = [&](const std::string& name, std::int64_t rows, std::int64_t columns) {
    Tensor& tensor = model.variables[name] = {rows, columns};
    for (float& value : tensor.values) value = static_cast<float>(random()) / static_cast<float>(random.max()) - 0.5F;
    return add({.name = name, .op = Op::kVariable, .device = xjit::DeviceName{.type = "CPU", .number = 1}});
  };

  const xjit::Value words = add({"words", Op::kInput});
  const xjit::Value table = weights("table", kVocabulary, kWidth), mix = weights("mix", kWidth, kWidth);
  // Each head is written as if it were alone: it encodes the line again, and sums into zeros of its own.
  for (const std::string head : {"tone", "topic"}) {
    const auto op = [&](const char* name, Op kind, std::vector<xjit::Value> inputs, std::int64_t columns = 0) {
      return add({head + "/" + name, kind, std::move(inputs), columns});
    };
    const xjit::Value embedded = op("embed", Op::kEmbed, {table, words});
    const xjit::Value hidden = op("tanh", Op::kTanh, {op("mix", Op::kMatMul, {embedded, mix})});
    const xjit::Value centered = op("center", Op::kSubtractMedian, {hidden});
    const xjit::Value scores = op("project", Op::kMatMul, {centered, weights(head + "/weights", kWidth, kScores)});
    op("scores", Op::kInplaceAdd, {op("zeros", Op::kZeros, {}, kScores), scores});
    model.graph.back().fetched = true;
  }

  model.variables["served"] = {1, 1};
  const xjit::Value served =
      add({.name = "served", .op = Op::kVariable, .device = xjit::DeviceName{.type = "CPU", .number = 0}});
  const xjit::Value length = add({.name = "length", .op = Op::kRowCount, .inputs = {words}});
  add({.name = "add_length", .op = Op::kAssignAdd, .inputs = {served, length}});
  return model;
}

}  // namespace example
