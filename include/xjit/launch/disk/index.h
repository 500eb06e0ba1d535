// Keeps a disk store within its budget, without a scan of the folder on each write.
//
// The index file holds the entries' total size, and then the entries that the last scan found, the least recently used
// last. One whose modification time is still the recorded one has not been used since, so it is the oldest in the whole
// folder. Eviction takes records from the end, and scans again when they run out: once in as many writes as there are
// entries. Readers never open the index, and it is rebuilt whenever it is in doubt.
#pragma once

#include <absl/status/statusor.h>
#include <absl/strings/str_cat.h>
#include <xjit/launch/detail/backoff.h>
#include <xjit/launch/detail/bytes.h>
#include <xjit/launch/disk/file.h>
#include <xjit/launch/disk/folder.h>
#include <xjit/launch/store/xxh3.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

namespace xjit::detail {

/// Locks are bytes of the index file. Writers take the first, and each entry's compile has one of the rest.
inline constexpr std::uint64_t kWriterLockByte = 0;
constexpr std::uint64_t CompileLockByte(std::uint64_t id) { return 1 + (id >> 2); }

/// One change to the folder, from `Begin` to `Commit`. Writers take turns. If one dies, the next finds the index
/// unfinished, scans the folder, and removes the temporary file.
class IndexUpdate {
 public:
  static constexpr std::uint64_t kHeaderSize = 3 * kNumberSize;  // The total, the folder's last change, a checksum.
  static constexpr std::uint64_t kRecordSize = 2 * kNumberSize;  // An entry's id, and its last use.

  /// What an entry takes of the budget. So the index itself fits as well.
  static constexpr std::uint64_t Charge(std::uint64_t size) { return size + kRecordSize; }

  /// Borrows both. Other writers wait until `index` is closed.
  IndexUpdate(const Folder& folder, File& index) : folder_(folder), file_(index) {}

  absl::Status Begin() {
    if (absl::Status status = AwaitOtherWriters(); !status.ok()) return status;
    const std::string header = file_.ReadAt(0, kHeaderSize).value_or("");
    const auto size = static_cast<std::uint64_t>(file_.Facts().value_or(FileFacts{}).st_size);
    total_ = ByteReader(header).Number();
    // The header names the folder's last change, so it also goes stale if anything else adds or removes a file.
    const bool current = header == Header() && size >= kHeaderSize;
    if (absl::Status status = file_.WriteAt(0, std::string(kHeaderSize, '\0')); !status.ok()) return status;
    if (!current) return Rescan();
    records_ = (size - kHeaderSize) / kRecordSize;
    return absl::OkStatus();
  }

  /// Removes the entry if it exists.
  void Remove(std::uint64_t id) {
    if (const std::optional<FileFacts> facts = folder_.Examine(detail::EntryFile(id))) Remove(id, *facts);
  }

  /// Evicts until an entry of `size` bytes fits. Requires: it would fit in an empty folder.
  absl::Status MakeRoom(std::uint64_t size, std::uint64_t budget) {
    const std::uint64_t most = budget - kHeaderSize - Charge(size), records_before = records_;
    while (total_ > most) {
      if (records_ > 0) {
        EvictLastRecord();
      } else if (scanned_) {
        return absl::ResourceExhaustedError("the store is full of entries that cannot be removed");
      } else if (absl::Status status = Rescan(); !status.ok()) {
        return status;
      }
    }
    return records_ == records_before && !scanned_ ? absl::OkStatus() : file_.Truncate(End());
  }

  void Add(std::uint64_t size) { total_ += Charge(size); }

  /// If this fails, the next writer scans.
  void Commit() const { file_.WriteAt(0, Header()).IgnoreError(); }

 private:
  /// Goes on without the lock where the file system has none. The budget is then approximate.
  absl::Status AwaitOtherWriters() {
    constexpr std::chrono::seconds kLongestWait(5);
    for (const Backoff backoff; !file_.TryLockByte(kWriterLockByte).value_or(true); backoff.Sleep()) {
      if (backoff.waited() > kLongestWait) {
        return absl::DeadlineExceededError(
            absl::StrCat("other writers kept the folder for ", kLongestWait.count(), " s"));
      }
    }
    return absl::OkStatus();
  }

  std::string Header() const {
    std::string header;
    detail::AppendNumber(header, total_);
    detail::AppendNumber(header, folder_.LastChange());
    detail::AppendNumber(header, detail::Xxh3(header));
    return header;
  }

  std::uint64_t End() const { return kHeaderSize + records_ * kRecordSize; }

  absl::Status Rescan() {
    const absl::StatusOr<FolderContents> contents = folder_.Scan();
    if (!contents.ok()) return contents.status();
    for (const std::string& name : contents->temporary_files) folder_.Remove(name);
    std::string records;
    total_ = 0;
    for (const EntryOnDisk& entry : contents->entries) {
      detail::AppendNumber(records, entry.id);
      detail::AppendNumber(records, entry.last_used);
      total_ += Charge(entry.size);
    }
    records_ = contents->entries.size();
    scanned_ = true;
    const absl::Status status = file_.WriteAt(kHeaderSize, records);
    return status.ok() ? file_.Truncate(End()) : status;
  }

  /// Spares an entry that has been used since the scan, unless the scan was just now: readers must not hold off a
  /// write.
  void EvictLastRecord() {
    --records_;
    const std::string record = file_.ReadAt(End(), kRecordSize).value_or("");
    ByteReader reader(record);
    const std::uint64_t id = reader.Number(), last_used = reader.Number();
    const std::optional<FileFacts> facts = folder_.Examine(detail::EntryFile(id));
    if (facts && (scanned_ || detail::ModificationTime(*facts) == last_used)) Remove(id, *facts);
    if (!facts && !scanned_) records_ = 0;  // Something else removed it, so the total is wrong too.
  }

  void Remove(std::uint64_t id, const FileFacts& facts) {
    if (folder_.Remove(detail::EntryFile(id))) total_ -= std::min(total_, Charge(facts.st_size));
  }

  const Folder& folder_;
  File& file_;
  std::uint64_t total_ = 0;
  std::uint64_t records_ = 0;
  bool scanned_ = false;
};

}  // namespace xjit::detail
