// The xjit command: parses the arguments and runs one subcommand.
#include <absl/strings/str_cat.h>
#include <xjit/version.h>

#include <csignal>
#include <iostream>
#include <new>
#include <optional>
#include <string>
#include <vector>

#include "commands/call_module/commands.h"
#include "commands/command.h"
#include "commands/dedup/arguments.h"
#include "commands/encapsulate/arguments.h"
#include "commands/usage.h"
#include "io/text.h"

namespace xjit::tools {
namespace {

ExitStatus Fail(const std::string& message) {
  std::cerr << "xjit: " << Printable(message) << '\n';
  return ExitStatus::kBadInput;
}

ExitStatus Main(int argc, char** argv) {
  CLI::App app("Rewrites and checks the graphs and modules of ML models.", "xjit");
  app.set_version_flag("--version",
                       absl::StrCat("xjit ", XJIT_VERSION_MAJOR, ".", XJIT_VERSION_MINOR, ".", XJIT_VERSION_PATCH));
  KeepFootersAsWritten(app);
  app.require_subcommand(0, 1);
  const std::vector<Command> commands = {
      AddDedup(app), AddEncapsulate(app), AddInspect(app), AddCheck(app), AddHelp(app),
  };
  app.footer(kGeneralExamples);  // Only now, since a subcommand inherits the footer.

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    const std::optional<std::string> misspelt = FindMisspelling(app);
    const bool asked_for_text = error.get_exit_code() == 0;  // --help or --version.
    if (misspelt || !asked_for_text) return Fail(misspelt.value_or(error.what() + SeeHelp(app)));
    app.exit(error);
    return ExitStatus::kDone;
  }

  for (const Command& command : commands) {
    if (!command.arguments->parsed()) continue;
    const absl::StatusOr<ExitStatus> result = command.run();
    if (!result.ok()) return Fail(std::string(result.status().message()));
    return std::cout.flush() ? *result : Fail("cannot write to standard output");
  }
  std::cerr << app.help();
  return ExitStatus::kBadInput;
}

}  // namespace
}  // namespace xjit::tools

int main(int argc, char** argv) {
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on file size is then reported as a full disk is.
  try {
    return static_cast<int>(xjit::tools::Main(argc, argv));
  } catch (const std::bad_alloc&) {
    return static_cast<int>(xjit::tools::Fail("out of memory"));
  }
}
