#include "call_module/call_file.h"

#include <absl/strings/str_cat.h>
#include <xjit/call_module/reader.h>

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <string_view>
#include <utility>

#include "model_file.h"
#include "tensorflow_saved_model.pb.h"
#include "text.h"

namespace xjit::tools {
namespace {

// A report has a part for each call on each target, and each part names the call's function.
constexpr std::size_t kMaxCalls = 10'000;
constexpr std::size_t kMaxFunctionName = 4096;

absl::Status CheckLimits(const ModelFile& file, const std::vector<FoundModuleCall>& calls) {
  const auto past = [&](std::size_t found, const char* what, std::size_t limit) {
    return absl::InvalidArgumentError(
        absl::StrCat(file.path.string(), ": ", found, what, ", and the limit is ", limit));
  };
  if (calls.size() > kMaxCalls) return past(calls.size(), " XlaCallModule nodes", kMaxCalls);
  for (const FoundModuleCall& found : calls) {
    const std::size_t size = found.function.value_or("").size();
    if (size > kMaxFunctionName) return past(size, " bytes in a function's name", kMaxFunctionName);
  }
  return absl::OkStatus();
}

bool IsBytecode(const ModelFile& file) {
  return CauseOf<ModuleError>(ReadModuleHeader(file.bytes).status()) != ModuleError::kNotBytecode;
}

absl::Status NoCallModule(const ModelFile& file, const char* reason) {
  return absl::InvalidArgumentError(absl::StrCat(file.path.string(), ": no call module in this file: ", reason));
}

bool LooksLikeMlirText(const ModelFile& file) {
  constexpr std::string_view kMarks[] = {"func.func", "builtin.module", "vhlo.func",
                                         "module {",  "module @",       "module attributes"};
  return file.text && file.kind == FileKind::kOther &&
         std::ranges::any_of(kMarks, [&](std::string_view mark) { return file.bytes.find(mark) != std::string::npos; });
}

absl::StatusOr<CallFile> ReadGraphs(ModelFile& file) {
  const auto model = std::make_shared<schema::tf::SavedModel>();
  const bool saved = file.kind == FileKind::kSavedModel;
  const absl::Status parsed =
      saved ? ParseModel(file, *model) : ParseModel(file, *model->add_meta_graphs()->mutable_graph_def());
  if (!parsed.ok()) return parsed;
  CallFile result{saved ? CallFile::Kind::kSavedModel : CallFile::Kind::kGraphDef, {}, std::nullopt, model};
  for (const auto& meta_graph : model->meta_graphs()) {
    std::ranges::move(FindModuleCalls(meta_graph.graph_def()), std::back_inserter(result.calls));
  }
  if (result.calls.empty()) return NoCallModule(file, "neither its graph nor its functions have an XlaCallModule node");
  if (absl::Status status = CheckLimits(file, result.calls); !status.ok()) return status;
  return result;
}

}  // namespace

absl::StatusOr<CallFile> ReadCallFile(const std::filesystem::path& path) {
  absl::StatusOr<ModelFile> read = ReadModelFile(path);
  if (!read.ok()) return read.status();
  const auto file = std::make_shared<ModelFile>(*std::move(read));
  if (IsBytecode(*file) || LooksLikeMlirText(*file)) {
    return CallFile{
        CallFile::Kind::kBareModule, {{std::nullopt, "module", {.module = file->bytes}}}, std::nullopt, file};
  }
  // An export has no mark of its own, but no other file passes its verification.
  if (absl::StatusOr<JaxExport> exported = ReadJaxExport(file->bytes); exported.ok()) {
    return CallFile{
        CallFile::Kind::kJaxExport, {{std::nullopt, "module", exported->Call()}}, *std::move(exported), file};
  }
  if (file->kind == FileKind::kGraphDef || file->kind == FileKind::kSavedModel) return ReadGraphs(*file);
  return NoCallModule(*file,
                      file->kind == FileKind::kOnnx
                          ? "it is an ONNX model"
                          : "it is not a SavedModel, a GraphDef, an MLIR module or a whole serialized jax.export");
}

std::string CallTitle(const FoundModuleCall& found) {
  return Printable(found.node) + (found.function ? " in function " + Printable(*found.function) : "");
}

}  // namespace xjit::tools
