#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <iostream>
#include <optional>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "commands/dedup/dedup.h"
#include "interop/tensorflow/graph_text.h"
#include "io/text.h"
#include "support/catch.h"

namespace xjit::testing {
namespace {

/// The report of a dry run, or the error.
std::string DryRun(const std::string& graph, std::vector<std::string> ops = {}) {
  const auto path = std::filesystem::temp_directory_path() / absl::StrCat("xjit-dedup-test-", getpid(), ".pbtxt");
  std::ofstream(path) << graph;
  const std::ostringstream report;
  std::streambuf* standard = std::cout.rdbuf(report.rdbuf());
  const auto result = tools::RunDedup({path, std::nullopt, {}, std::move(ops), {}, false});
  std::cout.rdbuf(standard);
  std::filesystem::remove(path);
  return result.ok() ? report.str() : std::string(result.status().message());
}

TEST_CASE("The report says what was merged or held back, and ops can be declared") {
  const std::string graph =
      Node("x Placeholder") + Node("a Neg x") + Node("b Neg x") + Node("out AddV2 a b") + Node("w MyOp b");
  const std::string held = DryRun(graph), merged = DryRun(graph, {"MyOp: Pure, fresh"});
  CHECK(absl::StartsWith(held, "Would merge 0 of 5 nodes\nNodes: 5 before, 5 after\n"));
  CHECK(absl::StrContains(held, "Held back:\n       1 Neg, written in place (a and b stay apart: b reaches MyOp w)\n"));
  CHECK(absl::StartsWith(merged, "Would merge 1 of 5 nodes\nNodes: 5 before, 4 after\n"));
  CHECK(absl::EndsWith(merged, "Merged:\n       1 Neg\nNo model was written; -o names the output.\n"));
  CHECK(DryRun(graph, {"MyOp:pure,writes=0"}) ==
        "--op 'MyOp:pure,writes=0': an op that is stateful or writes is not pure");
}

TEST_CASE("A node that stays for the runtime's sake is not reported as kept") {
  const std::string twins = Node("x Placeholder") + Node("a Neg x") + Node("b Neg x");
  CHECK(absl::StrContains(DryRun(twins), "1 Neg, kept ("));
  CHECK(absl::StrContains(DryRun(twins + Node("s Switch a x") + Node("t Switch b x")), "1 Neg, runtime hazard ("));
}

TEST_CASE("Any bytes reach the terminal as text") {
  CHECK(tools::Printable(R"('a' "b" \x1b \')") == R"('a' "b" \x1b \')");
  CHECK(tools::Printable("caf\xC3\xA9 \xF0\x9F\x98\x80\x1B[2J\n") == "caf\xC3\xA9 \xF0\x9F\x98\x80\\x1b[2J\\n");
  CHECK(tools::Printable("\xFF\xC0\xAF") == R"(\xff\xc0\xaf)");
  CHECK(tools::Printable("\xC2\x9B") == R"(\xc2\x9b)");
  CHECK(tools::Printable("\xE2\x80\xAE") == R"(\xe2\x80\xae)");
}

}  // namespace
}  // namespace xjit::testing
