#include <absl/strings/str_cat.h>
#include <xjit/interop/onnx_dedup.h>

#include <algorithm>
#include <map>
#include <utility>

#include "dedup/formats.h"
#include "onnx_model.pb.h"

namespace xjit::tools {
namespace {

namespace fs = std::filesystem;

/// Runtimes accept external data only in or below the model's folder, so it is copied to the output's. A copy whose
/// name is taken there by other content gets a new one.
absl::StatusOr<std::vector<SideFile>> PlaceExternalData(schema::onnx::ModelProto& model, const fs::path& input,
                                                        const fs::path& output) {
  std::error_code error;
  const fs::path from = fs::absolute(input, error).parent_path(), to = fs::absolute(output, error).parent_path();
  std::vector<SideFile> files;
  std::vector<fs::path> taken = {to / output.filename()};
  std::map<std::string, std::string> new_locations;
  for (auto* tensor : detail::onnx::ExternalTensors(model)) {
    for (auto& entry : *tensor->mutable_external_data()) {
      if (entry.key() != "location") continue;
      const auto [known, added] = new_locations.emplace(entry.value(), entry.value());
      if (added) {
        const auto refuse = [&](const char* why) {
          return absl::InvalidArgumentError(
              absl::StrCat("the external data '", entry.value(), "' of '", tensor->name(), "' ", why));
        };
        const fs::path location = fs::path(entry.value()).lexically_normal();
        if (location.empty() || location.is_absolute() || *location.begin() == "..") {
          return refuse("is outside the model's folder");
        }
        if (!fs::is_regular_file(from / location, error)) return refuse("is missing");
        if (fs::equivalent(from / location, output, error)) return refuse("would be overwritten by the output");
        const fs::path place = PlaceFor(from / location, to / location, taken);
        files.push_back({from / location, place});
        if (place != to / location) {
          known->second = (location.parent_path() / place.filename()).generic_string();
          taken.push_back(place);
        }
      }
      entry.set_value(known->second);
    }
  }
  return files;
}

}  // namespace

absl::StatusOr<Rewritten> DedupOnnx(ModelFile& file, const Job& job) {
  google::protobuf::Arena arena;
  auto& model = *NewMessage<schema::onnx::ModelProto>(arena);
  if (absl::Status status = ParseModel(file, model); !status.ok()) return status;
  Report report;
  const absl::Status status = RunDedupPass([&] { return PlanOnnxDedup(model, job.options); }, model, job, report);
  if (!status.ok()) return WithContext(status, file.path.string());
  absl::StatusOr<std::vector<SideFile>> side_files = PlaceExternalData(model, file.path, job.output);
  if (!side_files.ok()) return WithContext(side_files.status(), file.path.string());
  absl::StatusOr<std::string> bytes = SerializeModel(model, /*text=*/false);
  if (!bytes.ok()) return bytes.status();
  return Rewritten{std::move(report), *std::move(bytes), *std::move(side_files)};
}

}  // namespace xjit::tools
