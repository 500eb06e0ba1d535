#include "io/external_files.h"

#include <absl/strings/str_cat.h>

#include <set>
#include <system_error>
#include <utility>

#include "io/files.h"

namespace xjit::tools {

namespace fs = std::filesystem;

absl::StatusOr<ExternalFiles> FindExternalFiles(const std::vector<ExternalReference>& references,
                                                const fs::path& model_file, const fs::path& output) {
  const ModelFolders folders(model_file);
  ExternalFiles files;
  std::map<fs::path, std::string> spellings;
  for (const ExternalReference& reference : references) {
    std::string& location = *reference.location;
    if (files.contains(location)) continue;
    const auto refuse = [&](const char* why) {
      return absl::InvalidArgumentError(
          absl::StrCat("the external data '", location, "' of '", std::string(reference.owner), "' ", why));
    };
    const fs::path file = Resolved((Exists(folders.given / location) ? folders.given : folders.resolved) / location);
    if (fs::path(location).is_absolute() || !folders.Hold(file)) return refuse("is outside the model's folder");
    std::error_code error;
    if (location.find('\0') != std::string::npos || !fs::is_regular_file(file, error)) return refuse("is missing");
    if (SameFile(file, output)) return refuse("would be overwritten by the output");
    location = spellings.emplace(file, location).first->second;
    files.emplace(location, file);
  }
  return files;
}

std::vector<SideFile> PlaceExternalFiles(const std::vector<PackedFile>& packed, const ExternalFiles& sources,
                                         const std::vector<ExternalReference>& references, const fs::path& output) {
  const fs::path folder = Resolved(FolderOf(output));
  std::vector<SideFile> added;
  std::map<std::string, std::string> names;
  std::set<fs::path> taken = {output.filename()};
  std::map<fs::path, int> tries;
  for (const PackedFile& data : packed) {
    SideFile file{.name = fs::path(data.location).lexically_normal(), .source = sources.at(data.location)};
    for (const PackedFile::Piece& piece : data.pieces) file.pieces.push_back({piece.from, piece.to, piece.length});

    bool present = data.unchanged && folder / file.name == file.source;
    for (const fs::path wanted = file.name.filename(); !present;) {
      const int number = tries[wanted]++;
      file.name = number == 0 ? wanted.string() : absl::StrCat(wanted.string(), ".", number);
      if (!taken.insert(file.name).second) continue;
      if (!Exists(folder / file.name)) break;
      std::error_code error;  // onnx refuses data that has a second name.
      present = fs::hard_link_count(folder / file.name, error) == 1 && Matches(folder / file.name, file);
    }
    names[data.location] = file.name.generic_string();
    if (!present) added.push_back(std::move(file));
  }
  for (const ExternalReference& reference : references) *reference.location = names[*reference.location];
  return added;
}

}  // namespace xjit::tools
