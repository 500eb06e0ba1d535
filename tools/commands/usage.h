// `xjit help`, and what is said of arguments that the command does not know.
#pragma once

#include <absl/strings/str_cat.h>
#include <xjit/call_module.h>

#include <iostream>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "commands/command.h"

namespace xjit::tools {

inline constexpr char kGeneralExamples[] = R"(Examples:
  xjit check saved_model/ --target tf-2.19
  xjit dedup model.onnx -o small.onnx
  xjit inspect saved_model/
  xjit encapsulate graph.pb -o launches.pb
  xjit help check)";

/// CLI11 would fill a footer as a paragraph, and so break the command lines in it. Call this before adding commands.
inline void KeepFootersAsWritten(CLI::App& app) {
  [](auto& formatter) {
    if constexpr (requires { formatter.enable_footer_formatting(false); }) formatter.enable_footer_formatting(false);
  }(*app.get_formatter());
}

/// The subcommand that the arguments chose, or else `app`.
inline const CLI::App& Chosen(const CLI::App& app) {
  return app.get_subcommands().empty() ? app : *app.get_subcommands().front();
}

inline std::string SeeHelp(const CLI::App& app) {
  const CLI::App& chosen = Chosen(app);
  return absl::StrCat(" (see xjit ", &chosen == &app ? "" : chosen.get_name() + " ", "--help)");
}

inline std::string UnknownName(const char* kind, const std::string& typed, const std::vector<std::string>& names,
                               const std::string& see_help) {
  const std::string suggestion = DidYouMean(typed, names);
  return absl::StrCat("there is no ", kind, " '", typed, "'", suggestion.empty() ? see_help : suggestion);
}

inline std::string UnknownCommand(const CLI::App& app, const std::string& typed) {
  std::vector<std::string> names;
  for (const CLI::App* command : app.get_subcommands({})) names.push_back(command->get_name());
  return UnknownName("command", typed, names, " (see xjit --help)");
}

/// The message for the first unknown command or option. It is the likely cause of any other fault in the arguments.
inline std::optional<std::string> FindMisspelling(const CLI::App& app) {
  const CLI::App& chosen = Chosen(app);
  const std::vector<std::string> before_command = app.remaining();
  if (!before_command.empty() && !before_command[0].starts_with('-')) return UnknownCommand(app, before_command[0]);
  for (const std::string& word : app.remaining(/*recurse=*/true)) {
    if (!word.starts_with('-') || word == "-" || word == "--") continue;
    const std::string typed = word.substr(0, word.find('='));
    if (chosen.get_option_no_throw(typed) != nullptr) return absl::StrCat(typed, " goes after the command's name");
    std::vector<std::string> names;
    for (const CLI::Option* option : chosen.get_options()) {
      for (const std::string& name : option->get_lnames()) names.push_back("--" + name);
    }
    return UnknownName("option", typed, names, SeeHelp(app));
  }
  return std::nullopt;
}

inline Command AddHelp(CLI::App& app) {
  const auto topic = std::make_shared<std::string>();
  CLI::App* help = app.add_subcommand("help", "Show this text, or a command's arguments and examples");
  help->add_option("COMMAND", *topic, "The command to describe");
  AddExamples(*help, {"dedup"});
  return {help, [&app, topic]() -> absl::StatusOr<ExitStatus> {
            const auto named = app.get_subcommands([&](CLI::App* command) { return command->check_name(*topic); });
            if (named.empty() && !topic->empty()) return absl::InvalidArgumentError(UnknownCommand(app, *topic));
            app.clear();  // Or it would describe `help`, as the command that was chosen.
            std::cout << (named.empty() ? app.help() : named.front()->help("xjit"));
            return ExitStatus::kDone;
          }};
}

}  // namespace xjit::tools
