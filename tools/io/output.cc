#include "io/output.h"

#include <absl/strings/str_cat.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <iostream>
#include <system_error>
#include <utility>

#include "io/file_names.h"
#include "io/files.h"
#include "io/progress.h"
#include "io/saved_model_folder.h"
#include "io/staging.h"

namespace xjit::tools {
namespace {

namespace fs = std::filesystem;

absl::Status CannotWrite(const fs::path& output, const std::string& why) {
  return absl::InvalidArgumentError(absl::StrCat("cannot write ", output.string(), ": ", why));
}

bool IsOpenAs(const fs::path& path, int descriptor) {
  struct stat named = {}, opened = {};
  return stat(path.c_str(), &named) == 0 && fstat(descriptor, &opened) == 0 && named.st_dev == opened.st_dev &&
         named.st_ino == opened.st_ino;
}

bool IsPipeOrDevice(const fs::path& path) {
  std::error_code missing;
  return fs::is_other(path, missing);
}

absl::Status CheckFormat(const ModelFile& input, const fs::path& output) {
  const bool onnx = input.kind == FileKind::kOnnx;
  std::optional<std::string> meant = OtherFormat(output);
  if (!onnx && HasExtension(output, ".onnx")) meant = "an ONNX model";
  if (onnx && HasTextExtension(output)) meant = "protobuf's text format";
  if (input.kind != FileKind::kSavedModel && IsSavedModelName(output)) meant = "a SavedModel";
  if (!meant) return absl::OkStatus();
  const char* written = onnx                                ? "as binary only (.onnx)"
                        : input.kind == FileKind::kGraphDef ? "as binary (.pb) or text (.pbtxt)"
                                                            : "as a folder";
  return CannotWrite(output,
                     absl::StrCat("the name means ", *meant, ", and ", input.description, " is written ", written));
}

absl::Status CheckReplaceable(const fs::path& file) {
  std::error_code missing;
  const fs::file_status entry = fs::symlink_status(file, missing);
  if (fs::is_directory(file, missing) || !file.has_filename()) return CannotWrite(file, "it is a folder; name a file");
  if (IsOpenAs(file, STDOUT_FILENO)) return CannotWrite(file, "it is standard output, where the report goes");
  if (fs::is_symlink(entry) && !IsPipeOrDevice(file) &&
      (IsOpenAs(file, STDIN_FILENO) || IsOpenAs(file, STDERR_FILENO))) {
    return CannotWrite(file, "it is a standard stream");
  }
  constexpr fs::perms kWrite = fs::perms::owner_write | fs::perms::group_write | fs::perms::others_write;
  const bool writable = (entry.permissions() & kWrite) != fs::perms::none && access(file.c_str(), W_OK) == 0;
  return fs::is_regular_file(entry) && !writable ? CannotWrite(file, "the file is read-only") : absl::OkStatus();
}

absl::StatusOr<Destination> Interpret(const ModelFile& input, const fs::path& output) {
  const bool saved_model = input.kind == FileKind::kSavedModel;
  const fs::path travels = saved_model && IsSavedModelName(output) ? input.path : "";
  if (output.filename() == input.path.filename() && SameFile(FolderOf(output), FolderOf(input.path))) {
    return Destination{output, input.text, travels};
  }
  const Destination folder{output / (input.text ? "saved_model.pbtxt" : "saved_model.pb"), input.text, input.path};
  if (std::error_code missing; saved_model && (fs::is_directory(output, missing) || !output.has_filename()))
    return folder;

  if (absl::Status status = CheckFormat(input, output); !status.ok()) return status;
  const bool named_binary = HasExtension(output, ".pb"), named_text = HasTextExtension(output);
  if (saved_model && travels.empty()) {
    if (!named_binary && !named_text && !Exists(output)) return folder;
    if (!SavedModelFolder(input.path).empty()) {
      return CannotWrite(output, "a SavedModel loads only from a folder, with its variables and assets; name a folder");
    }
  }
  return Destination{output, named_text || (input.text && !named_binary), travels};
}

absl::Status WriteInPlace(const fs::path& path, std::string_view bytes) {
  const File file(std::fopen(path.c_str(), "wb"));
  const bool whole =
      file && std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size() && std::fflush(file.get()) == 0;
  return whole ? absl::OkStatus() : FileError("write", path);
}

absl::Status AddSideFiles(const std::vector<SideFile>& files, Staging& staging) {
  std::uint64_t total = 0;
  for (const SideFile& file : files) total += file.size();
  Progress progress("Writing", total);
  for (const SideFile& file : files) {
    if (absl::Status status = staging.Add(file, progress); !status.ok()) return status;
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Destination> ChooseDestination(const ModelFile& input, const std::optional<std::string>& output) {
  if (output == "") return absl::InvalidArgumentError("-o needs a name");
  if (output == "-") return CannotWrite(*output, "it means standard output, where the report goes; name a file");
  if (!output || Resolved(*output) == "/dev/null") return Destination{"", input.text};
  absl::StatusOr<Destination> destination = Interpret(input, *output);
  if (!destination.ok()) return destination;
  if (absl::Status status = CheckReplaceable(destination->file); !status.ok()) return status;
  return destination;
}

absl::Status WriteModel(const Destination& destination, std::string_view bytes, std::vector<SideFile> side_files,
                        absl::FunctionRef<void()> print_report) {
  const fs::path& file = destination.file;
  const bool one_file = side_files.empty() && destination.saved_model.empty();
  if (file.empty() || IsPipeOrDevice(file)) {
    if (!file.empty() && !one_file)
      return CannotWrite(file, "the model has several files, and this is a pipe or a device");
    absl::Status status = file.empty() ? absl::OkStatus() : WriteInPlace(file, bytes);
    if (status.ok()) print_report();
    return status;
  }
  if (one_file && !Exists(FolderOf(file))) {
    return FileError("write", file, std::make_error_code(std::errc::no_such_file_or_directory));
  }

  absl::StatusOr<FolderChanges> changes = FolderChanges{std::move(side_files), {}};
  if (!destination.saved_model.empty()) changes = PlanSavedModelFolder(destination.saved_model, file, bytes);
  if (!changes.ok()) return changes.status();

  Staging staging(file);
  for (const fs::path& name : changes->removed) staging.Remove(name);
  if (absl::Status status = staging.AddModel(bytes); !status.ok()) return status;
  if (absl::Status status = AddSideFiles(changes->added, staging); !status.ok()) return status;
  print_report();
  return std::cout.flush() ? staging.Commit() : absl::InvalidArgumentError("cannot write to standard output");
}

}  // namespace xjit::tools
