// Model files: finding out what one holds, and turning it into a message.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <google/protobuf/arena.h>
#include <google/protobuf/message.h>

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>

#include "io/protobuf_file.h"

namespace xjit::tools {

enum class FileKind { kGraphDef, kSavedModel, kOnnx, kOther };

struct ModelFile {
  std::filesystem::path path;  // For a SavedModel folder, the saved_model.pb or saved_model.pbtxt in it.
  FileKind kind = FileKind::kOther;
  bool text = false;     // Protobuf's text format.
  std::string bytes;     // Freed once they are parsed.
  std::size_t size = 0;  // Of the file.
  std::shared_ptr<google::protobuf::Message> message = {};
  std::string description = {};  // For a command that refuses it: "an ONNX model".
};

/// Reads a file or a SavedModel folder, and leaves its kind open. Errors: it is unreadable or empty, or holds no model.
absl::StatusOr<ModelFile> ReadModelBytes(const std::filesystem::path& path);

/// Parses `file` as the kind of model that protobuf finds in it, since `.pb` is used for all of them. A file of no such
/// kind keeps its bytes. Errors: those of ParseModel, for a file that starts as a model.
absl::Status IdentifyModel(ModelFile& file);

/// Both of the above.
absl::StatusOr<ModelFile> ReadModelFile(const std::filesystem::path& path);

/// "the wrong kind of file: want `wanted`, but it is ...".
absl::Status WrongKind(const ModelFile& file, const char* wanted);

/// Parses the bytes of `file` into `message`, which is of its kind, and frees them.
/// Errors: a binary file is truncated or damaged; a text file is not UTF-8, or has a mistake or an unknown field.
absl::Status ParseModel(ModelFile& file, google::protobuf::Message& message);

/// An empty message on an arena of its own, which makes a large one much faster to build and to free.
template <class Message>
std::shared_ptr<Message> NewMessage() {
  const auto arena = std::make_shared<google::protobuf::Arena>();
  return {arena, Message::default_instance().New(arena.get())};
}

/// Moves the message out of `file`, which is of that kind, and parses it if that has not been done.
template <class Message>
absl::StatusOr<std::shared_ptr<Message>> TakeModel(ModelFile& file) {
  if (file.message) return std::static_pointer_cast<Message>(std::exchange(file.message, nullptr));
  std::shared_ptr<Message> message = NewMessage<Message>();
  if (absl::Status status = ParseModel(file, *message); !status.ok()) return status;
  return message;
}

}  // namespace xjit::tools
