// Turning the bytes of a file into a protobuf message, and back.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <google/protobuf/message.h>

#include <string>

namespace xjit::tools {

inline constexpr int kMaxNesting = 100;  // What protobuf allows a binary file.

/// After a failure, `message` holds what came before the fault.
bool ParseBinary(const std::string& bytes, google::protobuf::Message& message);

/// Likewise. Any line end is accepted, and becomes a newline in `text`. Errors: "line L, column C: what is wrong".
absl::Status ParseText(std::string& text, google::protobuf::Message& message);

/// The same message always gives the same bytes. Refuses to write as text a message with fields that have no name here.
absl::StatusOr<std::string> SerializeModel(const google::protobuf::Message& message, bool text);

}  // namespace xjit::tools
