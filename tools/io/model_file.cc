#include "io/model_file.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <google/protobuf/unknown_field_set.h>

#include <algorithm>
#include <optional>
#include <string_view>
#include <system_error>
#include <vector>

#include "io/file_names.h"
#include "io/files.h"
#include "io/text.h"
#include "onnx_model.pb.h"
#include "tensorflow_saved_model.pb.h"

namespace xjit::tools {
namespace {

namespace fs = std::filesystem;
namespace pb = google::protobuf;
namespace tf = schema::tf;

constexpr char kSaveAsUtf8[] = "save it as UTF-8 without a byte order mark";

const char* NameOf(FileKind kind) {
  return kind == FileKind::kGraphDef ? "GraphDef" : kind == FileKind::kSavedModel ? "SavedModel" : "ONNX model";
}

absl::Status Refusal(const fs::path& path, const std::string& why) {
  return absl::InvalidArgumentError(absl::StrCat(path.string(), ": ", why));
}

/// Parses without freeing the bytes. Errors: what is wrong, if `file` is of `kind`.
absl::Status Parse(ModelFile& file, FileKind kind, bool text, pb::Message& message) {
  if (!text) {
    if (ParseBinary(file.bytes, message)) return absl::OkStatus();
    return Refusal(file.path, absl::StrCat("the ", NameOf(kind), " is truncated, damaged, or nests messages more than ",
                                           kMaxNesting, " deep"));
  }
  const absl::Status parsed = ParseText(file.bytes, message);
  if (const std::size_t valid = Utf8Length(file.bytes); valid < file.bytes.size()) {
    const auto line = 1 + std::ranges::count(std::string_view(file.bytes).substr(0, valid), '\n');
    return Refusal(file.path, absl::StrCat("line ", line, " is not UTF-8; ", kSaveAsUtf8));
  }
  if (parsed.ok()) return parsed;
  return Refusal(file.path, absl::StrCat("the text ", NameOf(kind), " is truncated or wrong at ", parsed.message()));
}

// Protobuf reads most messages as most others, so each kind is known by something that only it has.

bool HasNoUnknownFields(const pb::Message& message) {
  return message.GetReflection()->GetUnknownFields(message).empty();
}

bool IsModel(const tf::GraphDef& graph) {
  const auto has_op = [](const tf::NodeDef& node) { return !node.op().empty() && absl::ascii_isgraph(node.op()[0]); };
  const auto has_name = [](const tf::FunctionDef& function) { return !function.signature().name().empty(); };
  if (!graph.node().empty()) return std::ranges::any_of(graph.node(), has_op);
  return std::ranges::any_of(graph.library().function(), has_name) ||
         (graph.versions().producer() > 0 && HasNoUnknownFields(graph));
}

bool IsModel(const tf::MetaGraphDef& meta_graph) {
  return IsModel(meta_graph.graph_def()) || !meta_graph.meta_info_def().stripped_op_list().op().empty();
}

bool IsModel(const tf::SavedModel& model) {
  return (model.saved_model_schema_version() == 1 && HasNoUnknownFields(model)) ||
         std::ranges::any_of(model.meta_graphs(), [](const tf::MetaGraphDef& graph) { return IsModel(graph); });
}

bool IsModel(const schema::onnx::ModelProto& model) { return model.has_ir_version() && model.has_graph(); }

/// One way to read a file.
struct Reading {
  FileKind kind;  // kOther for one that is only recognized, so that a refusal can name it.
  bool text;
  const char* description;
  std::shared_ptr<pb::Message> message;
  bool (*is_model)(const pb::Message&);
};

template <class Message>
Reading As(FileKind kind, bool text, const char* description) {
  const auto is_model = [](const pb::Message& message) { return IsModel(static_cast<const Message&>(message)); };
  const auto has_a_field = [](const pb::Message& message) { return message.ByteSizeLong() > 0; };  // Text names them.
  return {kind, text, description, NewMessage<Message>(), text ? +has_a_field : +is_model};
}

/// The kind that the name suggests comes first, so that most files are parsed once.
std::vector<Reading> ReadingsOf(const fs::path& path) {
  std::vector<Reading> readings;
  for (const bool text : {false, true}) {
    readings.push_back(As<tf::GraphDef>(FileKind::kGraphDef, text, "a GraphDef"));
    readings.push_back(As<tf::SavedModel>(FileKind::kSavedModel, text, "a SavedModel"));
    readings.push_back(As<schema::onnx::ModelProto>(
        text ? FileKind::kOther : FileKind::kOnnx, text,
        text ? "an ONNX model as text, which onnx.load and onnx.save turn into a binary .onnx file" : "an ONNX model"));
    readings.push_back(As<tf::MetaGraphDef>(
        FileKind::kOther, text, "a checkpoint's MetaGraphDef, which TensorFlow can freeze or export as a SavedModel"));
  }
  const FileKind named = IsSavedModelName(path)        ? FileKind::kSavedModel
                         : HasExtension(path, ".onnx") ? FileKind::kOnnx
                                                       : FileKind::kGraphDef;
  const auto first = std::ranges::find(readings, named, &Reading::kind);
  std::rotate(readings.begin(), first, first + 1);
  return readings;
}

/// For a file in which protobuf finds no model.
std::string Describe(ModelFile& file) {
  if (file.bytes.starts_with("version https://git-lfs.")) return "a Git LFS pointer, whose file `git lfs pull` fetches";
  if (const std::optional<std::string> format = OtherFormat(file.path)) return "named as " + *format;
  std::string description = absl::StrCat("no model that xjit reads; if it is a text model, ", kSaveAsUtf8);
  if (tf::GraphDef graph; HasTextExtension(file.path)) {
    const absl::Status parsed = ParseText(file.bytes, graph);
    if (!parsed.ok()) absl::StrAppend(&description, " (", parsed.message(), ")");
  }
  return description;
}

}  // namespace

absl::StatusOr<ModelFile> ReadModelBytes(const fs::path& path) {
  if (path == "-") return Refusal(path, "name a file; standard input is /dev/stdin");
  fs::path file = path;
  if (std::error_code error; fs::is_directory(path, error)) {
    file = path / "saved_model.pb";
    if (!Exists(file)) file = path / "saved_model.pbtxt";
    if (!Exists(file)) {
      return Refusal(path, Exists(path / "saved_model.cpb")
                               ? "the folder holds a chunked SavedModel (saved_model.cpb), which xjit does not read"
                               : "the folder holds no saved_model.pb");
    }
  }
  absl::StatusOr<std::string> bytes = ReadFile(file);
  if (!bytes.ok()) return bytes.status();
  if (bytes->empty()) return Refusal(file, "the file is empty");
  const std::size_t size = bytes->size();
  return ModelFile{.path = file, .bytes = *std::move(bytes), .size = size};
}

absl::Status IdentifyModel(ModelFile& file) {
  absl::Status first_fault;
  for (Reading& reading : ReadingsOf(file.path)) {
    std::shared_ptr<pb::Message> message = std::move(reading.message);
    const absl::Status parsed = Parse(file, reading.kind, reading.text, *message);
    if (!reading.is_model(*message)) continue;
    if (reading.kind == FileKind::kOther) {
      if (!parsed.ok() && !first_fault.ok()) continue;
      file.description = reading.description;
      return absl::OkStatus();
    }
    if (parsed.ok()) {
      std::string().swap(file.bytes);
      file.kind = reading.kind;
      file.text = reading.text;
      file.message = std::move(message);
      file.description = reading.description;
      return absl::OkStatus();
    }
    first_fault.Update(parsed);
  }
  if (!first_fault.ok() && !OtherFormat(file.path)) return first_fault;
  file.description = Describe(file);
  return absl::OkStatus();
}

absl::StatusOr<ModelFile> ReadModelFile(const fs::path& path) {
  absl::StatusOr<ModelFile> file = ReadModelBytes(path);
  if (!file.ok()) return file;
  if (absl::Status status = IdentifyModel(*file); !status.ok()) return status;
  return file;
}

absl::Status WrongKind(const ModelFile& file, const char* wanted) {
  return Refusal(file.path, absl::StrCat("the wrong kind of file: want ", wanted, ", but it is ", file.description));
}

absl::Status ParseModel(ModelFile& file, pb::Message& message) {
  absl::Status status = Parse(file, file.kind, file.text, message);
  std::string().swap(file.bytes);
  return status;
}

}  // namespace xjit::tools
