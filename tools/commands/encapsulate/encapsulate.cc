#include "commands/encapsulate/encapsulate.h"

#include <xjit/encapsulate.h>

#include <filesystem>
#include <optional>
#include <string>
#include <system_error>

#include "commands/encapsulate/tensorflow.h"
#include "commands/names.h"
#include "io/files.h"
#include "io/output.h"
#include "io/staging.h"

namespace xjit::tools {
namespace {

/// Empty if nothing is to be drawn.
absl::StatusOr<std::filesystem::path> ChooseDrawing(const std::optional<std::string>& name, const ModelFile& input,
                                                    const Destination& output) {
  if (!name) return std::filesystem::path();
  if (name->empty()) return absl::InvalidArgumentError("--dot needs a name");
  const std::filesystem::path path = Resolved(*name);
  const bool is_output = !output.file.empty() && path == Resolved(output.file);
  if (is_output || SameFile(path, input.path) || path.extension() == ".pb" || path.extension() == ".pbtxt") {
    return absl::InvalidArgumentError("cannot draw into " + *name +
                                      ": that names a model; want a name such as graph.dot");
  }
  if (!Exists(FolderOf(path)))
    return FileError("write", *name, std::make_error_code(std::errc::no_such_file_or_directory));
  // As for a model that is rewritten in place: what is there must be replaceable, and the name need mean no format.
  ModelFile itself;
  itself.path = *name;
  const absl::StatusOr<Destination> checked = ChooseDestination(itself, name);
  if (!checked.ok()) return checked.status();
  return checked->file;
}

/// The drawing appears only if `write_model` succeeds.
absl::Status WriteWithDrawing(const std::filesystem::path& file, const std::string& drawing,
                              absl::FunctionRef<absl::Status()> write_model) {
  if (file.empty()) return write_model();
  if (std::error_code missing; std::filesystem::is_other(file, missing)) {
    const absl::Status sent = WriteModel({file}, drawing, {}, [] {});
    return sent.ok() ? write_model() : sent;
  }
  Staging staging(file);
  absl::Status status = staging.AddModel(drawing);
  if (status.ok()) status = write_model();
  return status.ok() ? staging.Commit() : status;
}

}  // namespace

absl::StatusOr<ExitStatus> RunEncapsulate(const EncapsulateArguments& arguments) {
  absl::StatusOr<ModelFile> file = ReadModelFile(arguments.input);
  if (!file.ok()) return file.status();
  if (file->kind != FileKind::kGraphDef && file->kind != FileKind::kSavedModel) {
    return WrongKind(*file, "a GraphDef or a SavedModel");
  }
  const absl::StatusOr<Destination> destination = ChooseDestination(*file, arguments.output);
  if (!destination.ok()) return destination.status();
  const absl::StatusOr<std::filesystem::path> drawing = ChooseDrawing(arguments.dot, *file, *destination);
  if (!drawing.ok()) return drawing.status();

  absl::StatusOr<Encapsulated> result =
      EncapsulateTensorFlow(*file, {SplitNames(arguments.keep), arguments.soft_placement, arguments.auto_cluster},
                            destination->text, !drawing->empty());
  if (CauseOf<ClusterError>(result.status())) {
    PrintRefusal(result.status(), arguments.json);
    return ExitStatus::kRejected;
  }
  if (!result.ok()) return result.status();
  LaunchReport& report = result->report;
  report.dry_run = !arguments.output;
  const absl::Status written = WriteWithDrawing(*drawing, result->drawing, [&] {
    return WriteModel(*destination, result->bytes, {},
                      [&] { arguments.json ? PrintAsJson(report) : PrintPlain(report); });
  });
  if (!written.ok()) return written;
  return ExitStatus::kDone;
}

}  // namespace xjit::tools
