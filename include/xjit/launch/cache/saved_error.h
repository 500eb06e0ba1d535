// An error that many threads will be given.
#pragma once

#include <absl/status/status.h>
#include <absl/strings/cord.h>
#include <absl/strings/string_view.h>

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

namespace xjit::detail {

/// Copies of a Status share a reference count inside Abseil, which ThreadSanitizer reports as a race unless Abseil is
/// instrumented too. Each status made here shares nothing.
class SavedError {
 public:
  explicit SavedError(const absl::Status& status) : code_(status.code()), message_(status.message()) {
    status.ForEachPayload([&](absl::string_view key, const absl::Cord& value) {
      payloads_.emplace_back(std::string(key), std::string(value));
    });
  }

  absl::Status ToStatus() const {
    absl::Status status(code_, message_);
    for (const auto& [key, value] : payloads_) status.SetPayload(key, absl::Cord(value));
    return status;
  }

  const std::string& message() const { return message_; }

  /// An upper bound.
  std::size_t heap_bytes() const {
    constexpr std::size_t kPerPayload = 256;
    std::size_t bytes = message_.size();
    for (const auto& [key, value] : payloads_) bytes += key.size() + value.size() + kPerPayload;
    return bytes;
  }

 private:
  absl::StatusCode code_;
  std::string message_;
  std::vector<std::pair<std::string, std::string>> payloads_;
};

}  // namespace xjit::detail
