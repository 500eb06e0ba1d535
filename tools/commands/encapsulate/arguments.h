#pragma once

#include <memory>

#include "commands/command.h"
#include "commands/encapsulate/encapsulate.h"

namespace xjit::tools {

inline Command AddEncapsulate(CLI::App& app) {
  const auto given = std::make_shared<EncapsulateArguments>();
  CLI::App* command =
      app.add_subcommand("encapsulate", "Replace the XLA clusters of a TensorFlow graph by launch nodes");
  command->add_option("IN", given->input, "A GraphDef (.pb, .pbtxt) or a SavedModel")->required();
  AddOutput(*command, given->output);
  command->add_flag("--auto", given->auto_cluster,
                    "Cluster all that XLA can compile, not only what marks and jit scopes name");
  command->add_option("--keep", given->keep, "Nodes that are fetched; by default, those that nothing reads")
      ->type_name("NAME[,NAME]")
      ->allow_extra_args(false);
  command->add_flag("--soft-placement", given->soft_placement, "Settle conflicting devices instead of refusing them");
  command
      ->add_option_function<std::string>(
          "--dot", [given](const std::string& name) { given->dot = name; }, "Draw the result for Graphviz")
      ->type_name("FILE");
  command->add_flag("--json", given->json, "Report in JSON");
  AddExamples(*command, {"saved_model/ --auto -o compiled/", "graph.pb -o launches.pb --keep logits,loss"});
  return {command, [given] { return RunEncapsulate(*given); }};
}

}  // namespace xjit::tools
