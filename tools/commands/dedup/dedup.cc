#include "commands/dedup/dedup.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <utility>

#include "commands/dedup/formats.h"
#include "io/output.h"

namespace xjit::tools {
namespace {

/// "MyOp:pure,fresh".
absl::StatusOr<OpDeclaration> ParseDeclaration(const std::string& text) {
  const auto refuse = [&](absl::string_view why) {
    return absl::InvalidArgumentError(absl::StrCat("--op '", text, "': ", why));
  };
  const std::size_t colon = text.rfind(':');
  if (colon == 0 || colon == std::string::npos) return refuse("want OP:PROPERTY,..., such as MyOp:pure");
  OpDeclaration op{.name = std::string(absl::StripAsciiWhitespace(text.substr(0, colon)))};
  const std::string properties = absl::AsciiStrToLower(text.substr(colon + 1));
  bool stateful = false;
  for (absl::string_view word : absl::StrSplit(properties, ',')) {
    word = absl::StripAsciiWhitespace(word);
    if (word == "pure") {
      op.pure = true;
    } else if (word == "stateful") {
      stateful = true;
    } else if (word == "commutative") {
      op.commutative = true;
    } else if (word == "fresh") {
      op.fresh = true;
    } else if (!absl::ConsumePrefix(&word, "writes=") || !absl::SimpleAtoi(word, &op.writes.emplace_back())) {
      return refuse("the properties are pure, stateful, commutative, fresh and writes=N");
    }
  }
  if (op.pure && (stateful || !op.writes.empty())) return refuse("an op that is stateful or writes is not pure");
  return op;
}

absl::StatusOr<ModelDedupOptions> ParseOptions(const DedupArguments& arguments) {
  ModelDedupOptions options{.keep = arguments.keep};
  for (const std::string& text : arguments.ops) {
    absl::StatusOr<OpDeclaration> op = ParseDeclaration(text);
    if (!op.ok()) return op.status();
    if (std::ranges::count(options.ops, op->name, &OpDeclaration::name) > 0) {
      return absl::InvalidArgumentError(absl::StrCat("--op declares ", op->name, " twice; list its properties once"));
    }
    options.ops.push_back(*std::move(op));
  }
  return options;
}

}  // namespace

absl::StatusOr<ExitStatus> RunDedup(const DedupArguments& arguments) {
  absl::StatusOr<ModelDedupOptions> options = ParseOptions(arguments);
  if (!options.ok()) return options.status();
  absl::StatusOr<ModelFile> file = ReadModelFile(arguments.input);
  if (!file.ok()) return file.status();
  if (file->kind == FileKind::kOther) return WrongKind(*file, "a GraphDef, a SavedModel or an ONNX model");
  const absl::StatusOr<Destination> destination = ChooseDestination(*file, arguments.output);
  if (!destination.ok()) return destination.status();

  const Job job{*std::move(options), arguments.explain, destination->file, destination->text};
  absl::StatusOr<Rewritten> result =
      file->kind == FileKind::kOnnx ? DedupOnnx(*file, job) : DedupTensorFlow(*file, job);
  if (!result.ok()) return result.status();
  Report& report = result->report;
  report.bytes_before += file->size;
  report.bytes_after += result->bytes.size();
  report.dry_run = !arguments.output;
  const absl::Status written = WriteModel(*destination, result->bytes, std::move(result->side_files),
                                          [&] { arguments.json ? PrintAsJson(report) : PrintPlain(report); });
  if (!written.ok()) return written;
  return ExitStatus::kDone;
}

}  // namespace xjit::tools
