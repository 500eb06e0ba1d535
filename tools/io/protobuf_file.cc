#include "io/protobuf_file.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>
#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/text_format.h>

#if GOOGLE_PROTOBUF_VERSION >= 4022000
#include <absl/log/globals.h>
#endif

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>

namespace xjit::tools {
namespace {

namespace pb = google::protobuf;

constexpr std::size_t kMaxBytes = std::numeric_limits<std::int32_t>::max();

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

/// TensorFlow writes out the message in an `Any`, such as an asset's, under the name that it has there.
class TensorFlowTypes : public pb::TextFormat::Finder {
 public:
  const pb::Descriptor* FindAnyType(const pb::Message&, const std::string&, const std::string& name) const override {
    absl::string_view type = name;
    const bool ours = absl::ConsumePrefix(&type, "tensorflow.");
    return pb::DescriptorPool::generated_pool()->FindMessageTypeByName(ours ? absl::StrCat("xjit.schema.tf.", type)
                                                                            : name);
  }
};

bool HasUnknownFields(const pb::Message& message) {
  const std::unique_ptr<pb::Message> known(message.New());
  known->CopyFrom(message);
  known->DiscardUnknownFields();
  return known->ByteSizeLong() != message.ByteSizeLong();
}

}  // namespace

bool ParseBinary(const std::string& bytes, pb::Message& message) {
  // Protobuf would log a failure, which is the caller's to report.
#if GOOGLE_PROTOBUF_VERSION >= 4022000
  const absl::LogSeverityAtLeast level = absl::MinLogLevel();
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
  const bool parsed = message.ParseFromString(bytes);
  absl::SetMinLogLevel(level);
  return parsed;
#else
  const pb::LogSilencer silencer;
  return message.ParseFromString(bytes);
#endif
}

absl::Status ParseText(std::string& text, pb::Message& message) {
  // Protobuf ends a comment only at a newline, so after a lone CR it would drop the rest of the file without a word.
  absl::StrReplaceAll({{"\r\n", "\n"}, {"\r", "\n"}}, &text);
  pb::io::ArrayInputStream stream(text.data(), static_cast<int>(text.size()));
  FirstError error;
  const TensorFlowTypes types{};
  pb::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.SetFinder(&types);
  parser.SetRecursionLimit(kMaxNesting);
  return parser.Parse(&stream, &message) ? absl::OkStatus() : absl::InvalidArgumentError(error.text());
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
