// What a subcommand gives to main(). CLI11 is slow to compile, so each subcommand declares its arguments in a
// header that only main.cc includes, and does its work in a source file that takes a plain struct.
#pragma once

#include <absl/status/statusor.h>

#include <CLI/CLI.hpp>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>

#include "commands/exit_status.h"

namespace xjit::tools {

struct Command {
  const CLI::App* arguments;
  /// Runs if the user chose `arguments`. An error is printed to standard error, and exits with kBadInput.
  std::function<absl::StatusOr<ExitStatus>()> run;
};

/// CLI11 would take an empty name, as from an unset shell variable, for no name, and so for a dry run.
inline void AddOutput(CLI::App& command, std::optional<std::string>& output) {
  command.add_option_function<std::string>(
      "-o,--output", [&output](const std::string& name) { output = name; },
      "Where to write the result, which may be IN; without it, a dry run");
}

/// Ends the command's help with whole command lines, given without the command's name, and then with `note`.
inline void AddExamples(CLI::App& command, std::initializer_list<const char*> examples, const std::string& note = "") {
  std::string text = "Examples:";
  for (const char* arguments : examples) text += "\n  xjit " + command.get_name() + " " + arguments;
  command.footer(note.empty() ? text : text + "\n\n" + note);
}

}  // namespace xjit::tools
