// Reads a text file as lines of word ids.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/status/statusor.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

#include <cstddef>
#include <fstream>
#include <string>
#include <vector>

namespace example {

inline constexpr int kVocabulary = 32000;

struct Text {
  std::string source;                   ///< "notes.txt", or "the first MiB of notes.txt".
  std::vector<std::vector<int>> lines;  ///< Those that have a word.
};

/// Numbers words in order of first use, ignoring ASCII case. Id 0 is for words past the vocabulary.
inline std::vector<std::vector<int>> Tokenize(const std::string& text) {
  absl::flat_hash_map<std::string, int> ids;
  std::vector<std::vector<int>> lines(1);
  std::string word;
  for (const char byte : text + '\n') {
    if (absl::ascii_isalnum(byte) || !absl::ascii_isascii(byte)) {
      word += absl::ascii_tolower(byte);
    } else if (!word.empty()) {
      const int id = ids.try_emplace(std::move(word), ids.size() + 1).first->second;
      lines.back().push_back(id < kVocabulary ? id : 0);
      word.clear();
    }
    if ((byte == '\n' || byte == '\r') && !lines.back().empty()) lines.emplace_back();
  }
  lines.pop_back();
  return lines;
}

/// Reads at most a MiB. Errors: the file cannot be read, is not plain text, or has no word.
inline absl::StatusOr<Text> ReadText(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string bytes(1 << 20, '\0');
  file.read(bytes.data(), bytes.size());
  if (!file.is_open() || file.bad()) return absl::NotFoundError("cannot read " + path);
  bytes.resize(file.gcount());
  if (bytes.find('\0') != std::string::npos || bytes.starts_with("\xEF\xBB\xBF")) {
    return absl::InvalidArgumentError(path + " is not plain text; save it as UTF-8 without a byte order mark");
  }
  Text text{absl::StrCat(file.peek() == EOF ? "" : "the first MiB of ", path), Tokenize(bytes)};
  if (text.lines.empty()) return absl::InvalidArgumentError(path + " holds no words");
  return text;
}

}  // namespace example
