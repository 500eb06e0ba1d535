#include "model_file.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/text_format.h>
#include <google/protobuf/wire_format_lite.h>
#include <xjit/core/status.h>

#include <algorithm>
#include <cstdint>
#include <limits>
#include <memory>
#include <string_view>
#include <system_error>
#include <utility>

#include "files.h"

namespace xjit::tools {
namespace {

namespace fs = std::filesystem;
namespace pb = google::protobuf;

constexpr std::size_t kMaxBytes = std::numeric_limits<std::int32_t>::max();
constexpr int kMaxNesting = 100;  // What protobuf allows a binary file.

class FirstError : public pb::io::ErrorCollector {
 public:
#if GOOGLE_PROTOBUF_VERSION >= 4022000
  void RecordError(int line, int column, absl::string_view message) override {
#else
  void AddError(int line, int column, const std::string& message) override {
#endif
    if (text_.empty()) text_ = absl::StrCat("line ", line + 1, ", column ", column + 1, ": ", message);
  }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

std::string LowerExtension(const fs::path& path) { return absl::AsciiStrToLower(path.extension().string()); }

/// Windows saves text with a byte order mark, in UTF-8 or UTF-16. No binary model starts with one.
absl::StatusOr<std::string> WithoutByteOrderMark(std::string bytes) {
  if (bytes.starts_with("\xEF\xBB\xBF")) return std::move(bytes.erase(0, 3));
  const bool big_endian = bytes.starts_with("\xFE\xFF");
  if (!big_endian && !bytes.starts_with("\xFF\xFE")) return bytes;
  std::u16string units;
  for (std::size_t i = 2; i + 1 < bytes.size(); i += 2) {
    units += static_cast<char16_t>(std::uint8_t(bytes[i + !big_endian]) << 8 | std::uint8_t(bytes[i + big_endian]));
  }
  const absl::Status malformed =
      absl::InvalidArgumentError("the file starts as UTF-16 text but is not; save it as UTF-8");
  if (bytes.size() % 2 != 0 || units.find(u'\0') != std::u16string::npos) return malformed;
  try {
    const std::u8string text = fs::path(units).u8string();  // The standard library's one converter.
    if (text.size() <= kMaxBytes) return std::string(text.begin(), text.end());
    return absl::InvalidArgumentError("the text has 2 GiB or more as UTF-8, which is the limit");
  } catch (const std::system_error&) {
    return malformed;
  }
}

/// A binary model has field tags among its first bytes that are control characters.
bool LooksLikeText(std::string_view bytes) {
  return std::ranges::none_of(bytes.substr(0, 4096),
                              [](unsigned char c) { return c < ' ' && !absl::ascii_isspace(c); });
}

/// Protobuf ends a comment only at a newline, so after a lone CR it would drop the rest of the file without a word.
void EndLinesWithNewlines(std::string& text) {
  for (std::size_t at = text.find('\r'); at != std::string::npos; at = text.find('\r', at + 1)) {
    if (text[at + 1] != '\n') text[at] = '\n';
  }
}

FileKind KindOfText(const ModelFile& file) {
  pb::io::ArrayInputStream stream(file.bytes.data(), static_cast<int>(file.bytes.size()));
  FirstError ignored;
  pb::io::Tokenizer tokens(&stream, &ignored);
  tokens.set_comment_style(pb::io::Tokenizer::SH_COMMENT_STYLE);
  if (!tokens.Next()) return FileKind::kOther;
  const std::string& field = tokens.current().text;
  if (field == "saved_model_schema_version" || field == "meta_graphs") return FileKind::kSavedModel;
  const bool graph = field == "node" || field == "library" || field == "versions" || HasTextExtension(file.path);
  return graph ? FileKind::kGraphDef : FileKind::kOther;
}

/// Looks only at the tags of the outermost message, so a truncated file still shows its kind.
FileKind KindOfBinary(const ModelFile& file) {
  constexpr std::uint32_t kVersionNumber = 1 << 3, kNode = 1 << 3 | 2, kLibraryOrMetaGraph = 2 << 3 | 2,
                          kGraphVersions = 4 << 3 | 2, kOnnxGraph = 7 << 3 | 2;
  pb::io::CodedInputStream stream(reinterpret_cast<const std::uint8_t*>(file.bytes.data()),
                                  static_cast<int>(file.bytes.size()));
  const bool named_saved_model = file.path.stem() == "saved_model";
  std::uint32_t tag = stream.ReadTag();
  if (tag == kLibraryOrMetaGraph && named_saved_model) return FileKind::kSavedModel;
  if (tag == kNode || tag == kLibraryOrMetaGraph || tag == kGraphVersions) return FileKind::kGraphDef;
  if (tag != kVersionNumber) return FileKind::kOther;

  bool has_meta_graph = false;
  for (; tag != 0; tag = stream.ReadTag()) {
    if (tag == kOnnxGraph && !named_saved_model) return FileKind::kOnnx;
    has_meta_graph |= tag == kLibraryOrMetaGraph;
    if (!pb::internal::WireFormatLite::SkipField(&stream, tag)) break;
  }
  if (file.bytes.size() > 1 && file.bytes[1] == 1 && has_meta_graph) return FileKind::kSavedModel;
  return LowerExtension(file.path) == ".onnx" ? FileKind::kOnnx : FileKind::kOther;
}

const char* NameOf(FileKind kind) {
  return kind == FileKind::kGraphDef ? "GraphDef" : kind == FileKind::kSavedModel ? "SavedModel" : "ONNX model";
}

bool HasUnknownFields(const pb::Message& message) {
  const std::unique_ptr<pb::Message> known(message.New());
  known->CopyFrom(message);
  known->DiscardUnknownFields();
  return known->ByteSizeLong() != message.ByteSizeLong();
}

}  // namespace

bool HasTextExtension(const fs::path& path) {
  const std::string extension = LowerExtension(path);
  return extension == ".pbtxt" || extension == ".pbtext" || extension == ".txtpb" || extension == ".textproto";
}

absl::StatusOr<ModelFile> IdentifyModel(const fs::path& path, std::string bytes) {
  absl::StatusOr<std::string> content = WithoutByteOrderMark(std::move(bytes));
  if (!content.ok()) return WithContext(content.status(), path.string());
  if (content->empty()) return absl::InvalidArgumentError(absl::StrCat(path.string(), ": the file is empty"));
  const bool text = LooksLikeText(*content);
  ModelFile file{path, FileKind::kOther, text, *std::move(content)};
  if (!text) file.kind = KindOfBinary(file);
  // Text with a stray control character is still text, so that the parser can name the place.
  if (file.kind == FileKind::kOther && HasTextExtension(path)) file.text = true;
  if (file.text) {
    EndLinesWithNewlines(file.bytes);
    file.kind = KindOfText(file);
  }
  return file;
}

absl::StatusOr<ModelFile> ReadModelFile(const fs::path& path) {
  fs::path file = path;
  if (std::error_code error; fs::is_directory(path, error)) {
    file = path / "saved_model.pb";
    if (!fs::exists(file, error)) file = path / "saved_model.pbtxt";
    if (!fs::exists(file, error)) {
      return absl::InvalidArgumentError(absl::StrCat(path.string(), ": the folder holds no saved_model.pb"));
    }
  }
  absl::StatusOr<std::string> bytes = ReadFile(file);
  if (!bytes.ok()) return bytes.status();
  return IdentifyModel(file, *std::move(bytes));
}

absl::Status ParseModel(ModelFile& file, pb::Message& message) {
  const std::string bytes = std::exchange(file.bytes, {});
  if (!file.text) {
    if (message.ParseFromString(bytes)) return absl::OkStatus();
    return absl::InvalidArgumentError(absl::StrCat(file.path.string(), ": the ", NameOf(file.kind),
                                                   " is truncated, damaged, or nests messages more than ", kMaxNesting,
                                                   " deep"));
  }
  pb::io::ArrayInputStream stream(bytes.data(), static_cast<int>(bytes.size()));
  FirstError error;
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.SetRecursionLimit(kMaxNesting);
  if (parser.Parse(&stream, &message)) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(file.path.string(), ": the text ", NameOf(file.kind), " is truncated or wrong at ", error.text()));
}

absl::StatusOr<std::string> SerializeModel(const pb::Message& message, bool text) {
  std::string bytes;
  if (text) {
    if (HasUnknownFields(message)) {
      return absl::InvalidArgumentError("the model has fields that xjit has no name for: write it as binary (.pb)");
    }
    if (!pb::TextFormat::PrintToString(message, &bytes)) return absl::InternalError("cannot print the model as text");
    return bytes;
  }
  const std::size_t size = message.ByteSizeLong();
  if (size > kMaxBytes) {
    return absl::InvalidArgumentError("the result has 2 GiB or more, which is protobuf's limit");
  }
  bytes.resize(size);
  {
    pb::io::ArrayOutputStream stream(bytes.data(), static_cast<int>(size));
    pb::io::CodedOutputStream coded(&stream);
    coded.SetSerializationDeterministic(true);
    message.SerializeWithCachedSizes(&coded);
  }
  return bytes;
}

}  // namespace xjit::tools
