#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <unistd.h>

#include <filesystem>
#include <iostream>
#include <sstream>
#include <string>

#include "dedup/dedup.h"
#include "files.h"
#include "graph/onnx_text.h"
#include "graph/tensorflow_text.h"
#include "model_file.h"
#include "onnx_model.pb.h"
#include "support/catch.h"
#include "tensorflow_saved_model.pb.h"
#include "text.h"

namespace xjit::testing {
namespace {

namespace fs = std::filesystem;

const std::string kGraph = Node("x Placeholder") + Node("a Neg x") + Node("b Neg x") + Node("out AddV2 a b");

template <class Message>
std::string Binary(const std::string& text) {
  Message message;
  tools::ModelFile file{"text", tools::FileKind::kOther, true, text};
  REQUIRE_OK(tools::ParseModel(file, message));
  return message.SerializeAsString();
}

class Folder {
 public:
  Folder() { fs::create_directory(root_); }
  ~Folder() { fs::remove_all(root_); }

  void Put(const std::string& name, const std::string& bytes) const {
    fs::create_directories((root_ / name).parent_path());
    REQUIRE_OK(tools::WriteFile(root_ / name, bytes));
  }
  std::string Get(const std::string& name) const { return tools::ReadFile(root_ / name).value_or("(missing)"); }
  bool Has(const std::string& name) const { return fs::exists(root_ / name); }

  /// The report, or the error.
  std::string Dedup(const std::string& input, const std::string& output, std::vector<std::string> ops = {}) const {
    const std::ostringstream report;
    std::streambuf* standard = std::cout.rdbuf(report.rdbuf());
    const auto result = tools::RunDedup({root_ / input, root_ / output, {}, std::move(ops), {}, false});
    std::cout.rdbuf(standard);
    return absl::StrReplaceAll(result.ok() ? report.str() : result.status().message(), {{root_.string() + "/", ""}});
  }

 private:
  fs::path root_ = fs::temp_directory_path() / absl::StrCat("xjit-dedup-test-", getpid());
};

const std::string kReport = "Nodes: 4 before, 3 after\nMerged:\n       1 Neg\n";

TEST_CASE("The kind of file is told from its content, and the output may be the input") {
  const Folder folder;
  const std::string name = GENERATE("g.pb", "G.PBTXT", "g");
  folder.Put(name, GENERATE(kGraph, Binary<schema::tf::GraphDef>(kGraph),
                            "\xEF\xBB\xBF# A comment\r\n" + absl::StrReplaceAll(kGraph, {{"\n", "\r\n"}})));
  CHECK(folder.Dedup(name, name) == kReport);
  CHECK(folder.Dedup(name, name) == "Nodes: 3 before, 3 after\n");
}

TEST_CASE("A bad file is named as such, and nothing is written") {
  const Folder folder;
  const auto error = [&](const std::string& bytes) {
    folder.Put("in.pb", bytes);
    const std::string message = folder.Dedup("in.pb", "out.pb");
    CHECK_FALSE(folder.Has("out.pb"));
    return message;
  };
  CHECK(error("") == "in.pb: the file is empty");
  CHECK(absl::StartsWith(error("\x89PNG\r\n\x1A\n"), "in.pb: the wrong kind of file"));
  CHECK(
      absl::StartsWith(error(Binary<schema::tf::GraphDef>(kGraph).substr(0, 25)), "in.pb: the GraphDef is truncated"));
  CHECK(absl::StartsWith(error(kGraph.substr(0, 25)), "in.pb: the text GraphDef is truncated or wrong at line 1"));
  CHECK(folder.Dedup("absent.pb", "out.pb") == "cannot read absent.pb: No such file or directory");
}

TEST_CASE("The report says what was held back, and ops can be declared") {
  const Folder folder;
  folder.Put("g.pbtxt", kGraph + Node("w MyOp b"));
  CHECK(
      folder.Dedup("g.pbtxt", "o.pb") ==
      "Nodes: 5 before, 5 after\nHeld back:\n       1 Neg, written in place (a and b stay apart: b reaches MyOp w)\n");
  CHECK(absl::StartsWith(folder.Dedup("g.pbtxt", "o.pb", {"MyOp: Pure, fresh"}), "Nodes: 5 before, 4 after"));
  CHECK(folder.Dedup("g.pbtxt", "o.pb", {"MyOp:pure,writes=0"}) ==
        "--op 'MyOp:pure,writes=0': an op that is stateful or writes is not pure");
}

TEST_CASE("A SavedModel moves with its variables, and never onto another model's") {
  const Folder folder;
  folder.Put("in/saved_model.pb", Binary<schema::tf::SavedModel>(
                                      "saved_model_schema_version: 1 meta_graphs { graph_def {" + kGraph + "} }"));
  folder.Put("in/variables/variables.index", "index");
  folder.Put("in/assets/words.txt", "words");
  const std::string input = GENERATE("in", "in/", "in/saved_model.pb");
  for (const char* output : {"new/out", "new/out/saved_model.pb", "new/out/"}) {
    CHECK(folder.Dedup(input, output) == kReport);
  }
  CHECK(folder.Get("new/out/variables/variables.index") + folder.Get("new/out/assets/words.txt") == "indexwords");

  folder.Put("other/assets/words.txt", "other words");
  CHECK(folder.Dedup(input, "other") == "other/assets/words.txt belongs to another model; write to a new folder");
  CHECK_FALSE((folder.Has("other/variables") || folder.Has("other/saved_model.pb")));
  CHECK(folder.Dedup(input, input) == kReport);
}

TEST_CASE("External data resolves from where the output is written") {
  const Folder folder;
  folder.Put("in/m.onnx", Binary<schema::onnx::ModelProto>(OnnxModel(ExternalInitializer("a", "w/data") +
                                                                     ExternalInitializer("b", "w/data", 4) +
                                                                     ExternalInitializer("c", "w/data"))));
  CHECK(folder.Dedup("in/m.onnx", "m.onnx") == "in/m.onnx: the external data 'w/data' of 'a' is missing");
  folder.Put("in/w/data", "12345678");
  CHECK(absl::StrContains(folder.Dedup("in/m.onnx", "m.onnx"), "Initializers: 3 before, 2 after"));
  CHECK(folder.Get("w/data") == "12345678");

  folder.Put("busy/w/data", "not ours");
  folder.Dedup("in/m.onnx", "busy/m.onnx");
  CHECK(folder.Get("busy/w/data") + folder.Get("busy/w/data.1") == "not ours12345678");
  CHECK(absl::StrContains(folder.Get("busy/m.onnx"), "w/data.1"));
}

TEST_CASE("Any bytes reach the terminal as text") {
  CHECK(tools::Printable("caf\xC3\xA9 \\ \xF0\x9F\x98\x80") == "caf\xC3\xA9 \\ \xF0\x9F\x98\x80");
  CHECK(tools::Printable("\x1B[2J\n\xC2\x9B\xFF\xC0\xAF\xE2\x80") == R"(\x1b[2J\x0a\xc2\x9b\xff\xc0\xaf\xe2\x80)");
}

}  // namespace
}  // namespace xjit::testing
