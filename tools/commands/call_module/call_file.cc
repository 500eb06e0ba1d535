#include "commands/call_module/call_file.h"

#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <xjit/call_module.h>

#include <algorithm>
#include <cstddef>
#include <iterator>
#include <utility>

#include "io/file_names.h"
#include "io/model_file.h"
#include "io/text.h"
#include "tensorflow_saved_model.pb.h"

namespace xjit::tools {
namespace {

constexpr std::size_t kMaxFunctionName = 4096;  // A report repeats it for each call.
constexpr std::size_t kMaxSignatures = 1000;    // Each is followed through the whole graph.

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

/// MLIR text has no mark of its own. Without the extension, it is known by the function that any module must have.
bool IsMlirText(const ModelFile& file) {
  const bool has_function = absl::StrContains(file.bytes, "func.func") || absl::StrContains(file.bytes, "vhlo.func");
  return (has_function || HasExtension(file.path, ".mlir")) && Utf8Length(file.bytes) == file.bytes.size();
}

absl::Status NoCallModule(const ModelFile& file, const std::string& reason) {
  return absl::InvalidArgumentError(absl::StrCat(file.path.string(), ": found no call module: ", reason));
}

absl::StatusOr<CallFile> ReadGraphs(const ModelFile& file) {
  const bool saved = file.kind == FileKind::kSavedModel;
  CallFile result{saved ? CallFile::Kind::kSavedModel : CallFile::Kind::kGraphDef, {}, std::nullopt, file.message};
  if (saved) {
    for (const auto& meta_graph : static_cast<const schema::tf::SavedModel&>(*file.message).meta_graphs()) {
      std::ranges::move(FindModuleCalls(meta_graph.graph_def()), std::back_inserter(result.calls));
      if (meta_graph.signature_def().size() > kMaxSignatures) {
        return absl::InvalidArgumentError(absl::StrCat(file.path.string(), ": ", meta_graph.signature_def().size(),
                                                       " signatures, and the limit is ", kMaxSignatures));
      }
      for (ServingSignature& signature : FindSignatures(meta_graph))
        result.signatures.push_back({&meta_graph, std::move(signature)});
    }
  } else {
    result.calls = FindModuleCalls(static_cast<const schema::tf::GraphDef&>(*file.message));
  }
  if (result.calls.empty()) return NoCallModule(file, "neither its graph nor its functions have an XlaCallModule node");
  if (absl::Status status = CheckLimits(file, result.calls); !status.ok()) return status;
  return result;
}

}  // namespace

absl::StatusOr<CallFile> ReadCallFile(const std::filesystem::path& path) {
  absl::StatusOr<ModelFile> read = ReadModelBytes(path);
  if (!read.ok()) return read.status();
  const auto file = std::make_shared<ModelFile>(*std::move(read));
  const auto bare_module = [&] {
    return CallFile{
        CallFile::Kind::kBareModule, {{std::nullopt, "module", {.module = file->bytes}}}, std::nullopt, file};
  };
  if (IsBytecode(*file)) return bare_module();
  // An export has no mark of its own, but no other file passes its verification.
  if (absl::StatusOr<JaxExport> exported = ReadJaxExport(file->bytes); exported.ok()) {
    return CallFile{
        CallFile::Kind::kJaxExport, {{std::nullopt, "module", exported->Call()}}, *std::move(exported), file};
  }
  if (absl::Status status = IdentifyModel(*file); !status.ok()) return status;
  if (file->kind == FileKind::kGraphDef || file->kind == FileKind::kSavedModel) return ReadGraphs(*file);
  if (file->kind == FileKind::kOther && IsMlirText(*file)) return bare_module();
  return NoCallModule(
      *file,
      "want a SavedModel, a GraphDef, an MLIR module or a whole serialized jax.export, but it is " + file->description);
}

std::vector<std::string> InputTexts(const ServingSignature& signature) {
  std::vector<std::string> texts;
  texts.reserve(signature.inputs.size());
  for (const SignatureInput& input : signature.inputs) texts.push_back(input.name + "=" + input.type.ToString());
  return texts;
}

}  // namespace xjit::tools
