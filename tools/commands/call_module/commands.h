// The arguments of `xjit inspect` and `xjit check`.
#pragma once

#include <memory>
#include <string>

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
  command->footer("Example, which shows the inputs that a SavedModel takes:\n  xjit inspect exported_model");
  return {command, [arguments] { return RunInspect(*arguments); }};
}

inline Command AddCheck(CLI::App& app) {
  const auto arguments = std::make_shared<CheckArguments>();
  CLI::App* command = app.add_subcommand("check", "Say whether a runtime will run the XlaCallModule calls in a file");
  command->add_option("FILE", arguments->file, kCallFileHelp)->required();
  // Each value is taken as typed, since CLI11's own conversions read an empty one as no value, and split a list.
  command->add_option("--target")
      ->description(
          "A TensorFlow release that must accept it, such as tf-2.19 or latest; without it, every release is tried")
      ->type_name("TEXT ...")
      ->take_all()
      ->each([arguments](const std::string& name) { arguments->targets.push_back(name); });
  command->add_option("--signature")
      ->description("The SavedModel signature to judge; without it, all, and --input describes serving_default")
      ->type_name("TEXT")
      ->each([arguments](const std::string& name) { arguments->signature = name; });
  command->add_option("--platform", arguments->platform, "CPU (the default), CUDA, ROCM or TPU");
  command->add_option("--input")
      ->description(
          "The next input's dtype and shape, such as 'float32[2,3]', or a signature's input by name: 'x=float32[2,3]'")
      ->type_name("TEXT ...")
      ->take_all()
      ->each([arguments](const std::string& text) { arguments->inputs.push_back(text); });
  command
      ->add_option("--disable-check", arguments->disabled_checks,
                   "A check that the runtime turns off: platform or shape_assertions")
      ->allow_extra_args(false)
      ->delimiter(',')
      ->transform(CLI::IsMember({"platform", "shape_assertions"}, CLI::ignore_case).description(""));
  command->add_flag("--all-calls", arguments->all_calls,
                    "Also count the calls that serving never runs, such as gradients");
  command->add_flag("--json", arguments->json, "Print JSON");
  command->footer(
      "Example, which asks whether TensorFlow 2.20 will run a batch of 3:\n"
      "  xjit check exported_model --target tf-2.20 --input 'float32[3,8]'\n\n"
      "Exit status: 0 accepted, 1 rejected, 2 bad arguments or file, 3 unknown.");
  return {command, [arguments] { return RunCheck(*arguments); }};
}

}  // namespace xjit::tools
