#include <xjit/interop/onnx_external_data.h>

#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "commands/dedup/formats.h"
#include "commands/dedup/onnx_pass.h"
#include "commands/names.h"
#include "io/external_files.h"
#include "io/files.h"
#include "io/progress.h"
#include "onnx_model.pb.h"

namespace xjit {

template absl::StatusOr<OnnxDedup<schema::onnx::ModelProto>> PlanOnnxDedup(const schema::onnx::ModelProto&,
                                                                           const ModelDedupOptions&);
template absl::StatusOr<std::string> OnnxDedup<schema::onnx::ModelProto>::Explain(std::string_view,
                                                                                  std::string_view) const;
template DedupSummary OnnxDedup<schema::onnx::ModelProto>::Summarize() const;
template absl::Status OnnxDedup<schema::onnx::ModelProto>::Apply(schema::onnx::ModelProto&) &&;

}  // namespace xjit

namespace xjit::tools {
namespace {

namespace fs = std::filesystem;

using schema::onnx::ModelProto;

class DiskStorage {
 public:
  explicit DiskStorage(const ExternalFiles& files) : files_(files), progress_("Comparing", TotalSize()) {}

  absl::StatusOr<std::uint64_t> Size(const std::string& location) const {
    std::error_code error;
    const std::uint64_t size = fs::file_size(files_.at(location), error);
    if (error) return FileError("read", files_.at(location), error);
    return size;
  }

  absl::Status Read(const std::string& location, std::uint64_t offset, absl::Span<char> out) {
    progress_.Advance(out.size());
    return ReadFileAt(files_.at(location), offset, out);
  }

 private:
  std::uint64_t TotalSize() const {
    std::uint64_t total = 0;
    for (const auto& entry : files_) total += Size(entry.first).value_or(0);
    return total;
  }

  const ExternalFiles& files_;
  Progress progress_;
};

absl::StatusOr<ExternalLayout> ShareOnDisk(ModelProto& model, const ExternalFiles& files) {
  DiskStorage storage(files);
  return ShareExternalData(model, storage);
}

std::set<std::string> FileNames(ModelProto& model) {
  std::set<std::string> names;
  for (const ExternalReference& reference : ExternalReferences(model)) {
    names.insert(fs::path(*reference.location).lexically_normal().generic_string());
  }
  return names;
}

/// Lists the data files of `model`, and those that only the model it replaces at `output` needs.
void ReportDataFiles(ModelProto& model, const fs::path& output, Report& report) {
  const std::set<std::string> used = FileNames(model);
  report.data_files.assign(used.begin(), used.end());
  if (std::error_code missing; used.empty() || !fs::is_regular_file(output, missing)) return;
  const absl::StatusOr<ModelFile> replaced = ReadModelFile(output);
  if (!replaced.ok() || replaced->kind != FileKind::kOnnx) return;
  for (const std::string& name : FileNames(static_cast<ModelProto&>(*replaced->message))) {
    if (!used.contains(name) && Exists(FolderOf(output) / name)) report.unused_files.push_back(name);
  }
}

/// An ONNX name may hold a comma, so the names to keep are lists only if they are not all found as they stand.
absl::StatusOr<OnnxDedup<ModelProto>> PlanWithLists(const ModelProto& model, ModelDedupOptions options) {
  absl::StatusOr<OnnxDedup<ModelProto>> plan = PlanOnnxDedup(model, options);
  if (CauseOf<GraphError>(plan.status()) != GraphError::kUnknownName) return plan;
  options.keep = SplitNames(options.keep);
  return PlanOnnxDedup(model, options);
}

absl::StatusOr<Rewritten> RewriteOnnx(ModelProto& model, const fs::path& input, const Job& job) {
  const absl::StatusOr<ExternalFiles> sources = FindExternalFiles(ExternalReferences(model), input, job.output);
  if (!sources.ok()) return sources.status();
  const absl::StatusOr<ExternalLayout> layout = ShareOnDisk(model, *sources);
  if (!layout.ok()) return layout.status();

  Rewritten result;
  Report& report = result.report;
  const absl::Status status = RunDedupPass([&] { return PlanWithLists(model, job.options); }, model, job, report);
  if (!status.ok()) return status;

  const absl::StatusOr<std::vector<PackedFile>> packed = PackExternalData(model, *layout);
  if (!packed.ok()) return packed.status();
  for (const auto& entry : layout->files) report.bytes_before += entry.second.size;
  for (const PackedFile& file : *packed) report.bytes_after += file.pieces.back().to + file.pieces.back().length;
  if (!job.output.empty()) {
    result.side_files = PlaceExternalFiles(*packed, *sources, ExternalReferences(model), job.output);
    ReportDataFiles(model, job.output, report);
  }

  absl::StatusOr<std::string> bytes = SerializeModel(model, /*text=*/false);
  if (!bytes.ok()) return bytes.status();
  result.bytes = *std::move(bytes);
  return result;
}

}  // namespace

absl::StatusOr<Rewritten> DedupOnnx(ModelFile& file, const Job& job) {
  const absl::StatusOr<std::shared_ptr<ModelProto>> model = TakeModel<ModelProto>(file);
  if (!model.ok()) return model.status();
  absl::StatusOr<Rewritten> result = RewriteOnnx(**model, file.path, job);
  if (!result.ok()) return WithContext(result.status(), file.path.string());
  return result;
}

}  // namespace xjit::tools
