#include "commands/encapsulate/encapsulate.h"

#include <xjit/encapsulate.h>

#include <filesystem>
#include <optional>
#include <string>
#include <system_error>

#include "commands/encapsulate/tensorflow.h"
#include "commands/names.h"
#include "io/file_names.h"
#include "io/files.h"
#include "io/output.h"
#include "io/saved_model_folder.h"
#include "io/staging.h"

namespace xjit::tools {
namespace {

/// Whether `path` is `outer` or lies in it.
bool IsWithin(const std::filesystem::path& path, const std::filesystem::path& outer) {
  const std::filesystem::path rest = Resolved(path).lexically_relative(Resolved(outer));
  return !rest.empty() && *rest.begin() != "..";
}

/// Whether a file of that name would be among the variables or assets of the SavedModel in `folder`, if there is one.
bool IsPartOf(const std::filesystem::path& folder, const std::filesystem::path& name) {
  if (folder.empty()) return false;
  for (const char* part : {"variables", "assets", "assets.extra"}) {
    if (IsWithin(name, folder / part) || IsWithin(FolderOf(name), folder / part)) return true;
  }
  return false;
}

/// Empty if nothing is to be drawn.
absl::StatusOr<std::filesystem::path> ChooseDrawing(const std::optional<std::string>& name, const ModelFile& input,
                                                    const Destination& output) {
  if (!name) return std::filesystem::path();
  if (name->empty()) return absl::InvalidArgumentError("--dot needs a name");
  const std::filesystem::path path = Resolved(*name);
  const bool is_output = (!output.file.empty() && IsWithin(output.file, path)) ||
                         (!output.saved_model.empty() && IsPartOf(FolderOf(output.file), *name));
  const bool is_input = SameFile(path, input.path) || IsPartOf(SavedModelFolder(input.path), *name);
  if (is_output || is_input || HasExtension(path, ".pb .onnx") || HasTextExtension(path)) {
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
