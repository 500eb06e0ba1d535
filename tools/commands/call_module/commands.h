// The arguments of `xjit inspect` and `xjit check`.
#pragma once

#include <memory>

#include "commands/call_module/check.h"
#include "commands/call_module/inspect.h"
#include "commands/command.h"

namespace xjit::tools {

inline constexpr char kCallFileHelp[] =
    "A SavedModel (folder or file), a GraphDef, a serialized jax.export or an MLIR module";

inline Command AddInspect(CLI::App& app) {
  const auto arguments = std::make_shared<InspectArguments>();
  CLI::App* command = app.add_subcommand("inspect", "Show the XlaCallModule calls in a file, and their modules");
  command->add_option("FILE", arguments->file, kCallFileHelp)->required();
  command->add_flag("--json", arguments->json, "Print JSON");
  return {command, [arguments] { return RunInspect(*arguments); }};
}

inline Command AddCheck(CLI::App& app) {
  const auto arguments = std::make_shared<CheckArguments>();
  CLI::App* command = app.add_subcommand("check", "Say whether a runtime will load the XlaCallModule calls in a file");
  command->add_option("FILE", arguments->file, kCallFileHelp)->required();
  command->add_option("--target", arguments->target,
                      "A TensorFlow release, such as tf-2.19; without it, every release");
  command->add_option("--platform", arguments->platform, "CPU (the default), CUDA, ROCM or TPU");
  command->add_option("--input", arguments->inputs, "The next input's dtype and shape, such as 'float32[2,3]'")
      ->allow_extra_args(false);
  command
      ->add_option("--disable-check", arguments->disabled_checks,
                   "A check that the runtime turns off: platform or shape_assertions")
      ->allow_extra_args(false)
      ->delimiter(',');
  command->add_flag("--json", arguments->json, "Print JSON");
  command->footer("Exit status: 0 accepted, 1 rejected, 2 bad arguments or file, 3 unknown.");
  return {command, [arguments] { return RunCheck(*arguments); }};
}

}  // namespace xjit::tools
