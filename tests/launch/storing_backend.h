// A back end that can be stored, and a rig in which each cache stands for a new process.
#pragma once

#include <xjit/disk_store.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <functional>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

#include "launch/fake_backend.h"

namespace xjit::testing {

namespace fs = std::filesystem;

/// Like a real one, it trusts whatever bytes it is given.
struct StoringBackend {
  using Tensor = FakeTensor;
  using Executable = std::string;

  static std::string CodeFor(const Signature& signature) { return "code for " + signature.ToString(); }

  absl::StatusOr<Executable> Compile(const Signature& signature) {
    ++compiles;
    if (on_compile) on_compile();
    return CodeFor(signature);
  }
  static std::size_t SizeInBytes(const Executable& executable) { return executable.size(); }
  static absl::Status Run(const Executable&, FakeCall&) { return absl::OkStatus(); }

  std::string Target() const { return target; }
  absl::StatusOr<std::string> Serialize(const Executable& executable) const {
    if (!serializes) return absl::UnimplementedError("no serializer");
    return executable;
  }
  absl::StatusOr<Executable> Deserialize(const Signature&, absl::string_view bytes) const {
    if (!deserializes) throw std::runtime_error("tuned for another machine");
    return std::string(bytes);
  }

  std::string target = "cc 1.0, avx2";
  bool serializes = true;
  bool deserializes = true;
  std::function<void()> on_compile = {};
  std::atomic<int> compiles = 0;
};

using StoringCache = CompileCache<StoringBackend>;

inline Signature Stored(std::int64_t length) {
  return Length(length, Config({.name = "f", .inputs = 1, .fingerprint = "1"}));
}

inline bool GetsRightCode(StoringCache& cache, const Signature& signature, CompileMode mode = CompileMode::kStrict) {
  const auto result = cache.Get(signature, mode);
  return result.ok() && result->executable && *result->executable == StoringBackend::CodeFor(signature);
}

inline std::string BytesOfFile(const fs::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream(path, std::ios::binary).rdbuf();
  return bytes.str();
}

inline void SetFile(const fs::path& path, const std::string& bytes) {
  fs::remove(path);
  std::ofstream(path, std::ios::binary) << bytes;
  fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
}

struct StoreRig {
  static fs::path MakeTemporaryFolder() {
    std::string pattern = fs::temp_directory_path() / "xjit-test-XXXXXX";
    if (!mkdtemp(pattern.data())) throw std::runtime_error("cannot make " + pattern);
    return pattern;
  }
  ~StoreRig() { fs::remove_all(root); }

  /// Gets `signature` through a new cache. "compiled" or "loaded", unless the result is wrong.
  std::string Restart(const Signature& signature = Stored(1), ExecutableStore* other = nullptr) {
    errors.clear();
    StoringCache cache(
        backend,
        {.on_miss = [&](const Miss& miss) { explanation = miss.explanation; },
         .store = other ? other : &store,
         .on_store_error = [&](const absl::Status& error) { errors.push_back(*CauseOf<LaunchError>(error)); }});
    if (!GetsRightCode(cache, signature)) return "wrong";
    stats = cache.stats();
    if (stats.compiles + stats.loads != 1 || stats.store_errors != errors.size()) return stats.ToString();
    return stats.compiles == 1 ? "compiled" : "loaded";
  }

  fs::path FileOf(const Signature& signature) const {
    return folder / detail::EntryFile(detail::Xxh3(detail::StableKey(signature, backend.target)));
  }

  std::uintmax_t FolderBytes() const {
    std::uintmax_t bytes = 0;
    for (const fs::directory_entry& file : fs::directory_iterator(folder)) bytes += file.file_size();
    return bytes;
  }

  const fs::path root = MakeTemporaryFolder();
  const fs::path folder = root / "cache";
  DiskStore store = DiskStore::Open(folder).value();
  StoringBackend backend;

  // Of the last `Restart`:
  std::vector<LaunchError> errors;
  std::string explanation;
  CacheStats stats;
};

}  // namespace xjit::testing
