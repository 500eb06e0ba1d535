#pragma once

#include <memory>

#include "commands/command.h"
#include "commands/dedup/dedup.h"

namespace xjit::tools {

inline Command AddDedup(CLI::App& app) {
  const auto given = std::make_shared<DedupArguments>();
  CLI::App* dedup = app.add_subcommand("dedup", "Merge equal nodes of a TensorFlow or ONNX model");
  dedup->add_option("IN", given->input, "A GraphDef (.pb, .pbtxt), a SavedModel or an .onnx file")->required();
  AddOutput(*dedup, given->output);
  dedup->add_option("--keep", given->keep, "Nodes that are fetched or fed; by default, those that nothing reads")
      ->type_name("NAME[,NAME]")
      ->allow_extra_args(false);
  dedup->add_option("--op", given->ops, "Declare an op of your own: pure, stateful, commutative, fresh, writes=N")
      ->type_name("OP:PROPERTY,...")
      ->allow_extra_args(false);
  dedup->add_option("--explain", given->explain, "Say why two nodes merge or stay apart")
      ->type_name("NAME")
      ->expected(2)
      ->allow_extra_args(false);
  dedup->add_flag("--json", given->json, "Report in JSON");
  AddExamples(*dedup, {"model.onnx -o small.onnx", "graph.pb -o small.pb --keep images,logits",
                       "graph.pb --explain zeros1 zeros2"});
  return {dedup, [given] { return RunDedup(*given); }};
}

}  // namespace xjit::tools
