#include "io/saved_model_folder.h"

#include <absl/strings/str_cat.h>

#include <map>
#include <set>
#include <string>
#include <system_error>
#include <utility>

#include "io/file_names.h"
#include "io/files.h"
#include "io/staging.h"

namespace xjit::tools {
namespace {

namespace fs = std::filesystem;

constexpr char kFingerprint[] = "fingerprint.pb";

using Listing = std::map<fs::path, SideFile>;  // By name, so a folder comes before what it holds.

bool IsLeftOver(const fs::path& path) { return path.filename().string().starts_with(Staging::kPrefix); }

bool FileHolds(const fs::path& path, std::string_view bytes) {
  std::error_code error;
  return fs::file_size(path, error) == bytes.size() && ReadFile(path).value_or("") == bytes;
}

absl::Status InTheWay(const fs::path& path) {
  return absl::AlreadyExistsError(
      absl::StrCat(path.string(), " is in the way, as it is not part of this model; write to a new folder"));
}

/// All that `folder` holds but graphs and the output. What a link leads to is copied if it is in the model's folders.
/// Any other link stays a link, so that no file from elsewhere is copied.
absl::StatusOr<Listing> ListSideFiles(const fs::path& folder, const fs::path& graph_file,
                                      const fs::path& output_folder) {
  const ModelFolders own(graph_file);
  Listing listing;
  std::set<fs::path> followed;
  std::error_code error;
  fs::recursive_directory_iterator entry(folder, fs::directory_options::follow_directory_symlink, error);
  for (fs::path path = folder; error || entry != fs::end(entry); entry.increment(error)) {
    if (error) return FileError("read", path, error);
    path = entry->path();
    const bool graph =
        IsSavedModelName(path) || path.filename() == "saved_model.cpb" || (path.filename() == graph_file.filename());
    if ((graph && entry.depth() == 0) || IsLeftOver(path) || SameFile(path, output_folder)) {
      entry.disable_recursion_pending();
      continue;
    }
    SideFile file{.name = path.lexically_relative(folder), .source = fs::canonical(path, error)};
    if (error) return FileError("read", path, error);
    if (!own.Hold(file.source)) {
      file.type = SideFile::Type::kLink;
      entry.disable_recursion_pending();
    } else if (fs::is_directory(file.source, error)) {
      file.type = SideFile::Type::kFolder;
      if (entry->is_symlink(error) && !followed.insert(Resolved(path.parent_path()) / path.filename()).second) {
        return absl::InvalidArgumentError(absl::StrCat(path.string(), ": the links to folders form a loop"));
      }
    } else {
      file.pieces.push_back({0, 0, fs::file_size(file.source, error)});
    }
    if (error) return FileError("copy", path, error);
    listing.emplace(file.name, file);
  }
  return listing;
}

/// Takes out of `wanted` what the folder of `output` has already. Errors: it has something else.
absl::Status SubtractPresent(const fs::path& output, Listing& wanted) {
  const fs::path folder = FolderOf(output);
  if (!Exists(folder)) return absl::OkStatus();
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error); !error && entry != fs::end(entry);
       entry.increment(error)) {
    const fs::path name = entry->path().lexically_relative(folder);
    if (IsLeftOver(name)) {
      entry.disable_recursion_pending();
    } else if (name != output.filename() && name != kFingerprint) {
      const auto file = wanted.find(name);
      if (file == wanted.end() || !Matches(entry->path(), file->second)) return InTheWay(entry->path());
      wanted.erase(file);
    }
  }
  return error ? FileError("write", folder, error) : absl::OkStatus();
}

}  // namespace

fs::path SavedModelFolder(const fs::path& graph_file) {
  for (const fs::path& file : {graph_file, Resolved(graph_file)}) {
    if (IsSavedModelName(file) || Exists(FolderOf(file) / "variables/variables.index")) return FolderOf(file);
  }
  return {};
}

absl::StatusOr<FolderChanges> PlanSavedModelFolder(const fs::path& input, const fs::path& output,
                                                   std::string_view bytes) {
  const fs::path from = SavedModelFolder(input), to = FolderOf(output);
  const bool in_place = SameFile(from, to), fingerprint_fits = IsSavedModelName(input) && FileHolds(input, bytes);
  FolderChanges changes;
  if (!(in_place && fingerprint_fits) && Exists(to / kFingerprint)) {
    if (std::error_code error; fs::is_directory(to / kFingerprint, error)) return InTheWay(to / kFingerprint);
    changes.removed.emplace_back(kFingerprint);
  }
  if (in_place) {
    const fs::path read_first = to / "saved_model.pb";
    if (output.filename() != read_first.filename() && Exists(read_first)) return InTheWay(read_first);
    return changes;
  }

  absl::StatusOr<Listing> files = from.empty() ? Listing() : ListSideFiles(from, input, to);
  if (!files.ok()) return files.status();
  if (!fingerprint_fits) files->erase(kFingerprint);
  if (absl::Status status = SubtractPresent(output, *files); !status.ok()) return status;
  for (auto& entry : *files) changes.added.push_back(std::move(entry.second));
  return changes;
}

}  // namespace xjit::tools
