// The container of MLIR bytecode: its header, its sections, and the tables that everything else indexes.
#pragma once

#include <absl/status/statusor.h>
#include <xjit/call_module/bytecode/cursor.h>
#include <xjit/call_module/summary.h>

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

namespace xjit::detail::bytecode {

inline constexpr std::string_view kMagic = "ML\xEFR";

constexpr bool HasMagic(std::string_view bytes) { return bytes.starts_with(kMagic); }

// The bytecode version that brought each change.
inline constexpr int kDialectVersionsSince = 1;
inline constexpr int kRegionSectionsSince = 2;
inline constexpr int kUseListsSince = 3;
inline constexpr int kOptionalLocationsSince = 4;
inline constexpr int kPropertiesSince = 5;
inline constexpr int kNewestVersion = 6;

enum SectionId : std::uint8_t {
  kStrings,
  kDialects,
  kEntryData,
  kEntrySizes,
  kIr,
  kResources,
  kResourceIndex,
  kDialectVersion,
  kProperties,
  kSectionIdCount,
};

struct Section {
  std::uint8_t id;
  std::string_view data;
};

/// `file` is the start of the file, which alignment is counted from.
inline Section ReadSection(Cursor& cursor, const char* file) {
  constexpr std::uint8_t kAligned = 0x80;
  constexpr std::uint8_t kPadding = 0xCB;
  const std::uint8_t tag = cursor.Byte();
  const std::uint64_t size = cursor.Varint();
  if ((tag & kAligned) != 0) {
    const std::uint64_t alignment = cursor.Varint();
    if (!std::has_single_bit(alignment)) cursor.Fail("a section's alignment is not a power of two");
    while (!cursor.done() && (static_cast<std::uint64_t>(cursor.position() - file) & (alignment - 1)) != 0) {
      if (cursor.Byte() != kPadding) cursor.Fail("a section's padding is wrong");
    }
  }
  return {static_cast<std::uint8_t>(tag & ~kAligned), cursor.Bytes(size)};
}

inline ModuleHeader ReadHeader(Cursor& cursor) {
  constexpr std::string_view kPortablePrefix = "StableHLO_v";
  ModuleHeader header;
  cursor.Bytes(kMagic.size());
  header.bytecode_version = cursor.Varint();
  const std::size_t length = cursor.rest().find('\0');
  if (length == std::string_view::npos) cursor.Fail("the producer's name does not end");
  header.producer = cursor.Bytes(length);
  cursor.Byte();
  if (header.producer.starts_with(kPortablePrefix)) {
    header.target_version = StablehloVersion::Parse(header.producer.substr(kPortablePrefix.size()));
  }
  return header;
}

enum class Dialect : std::uint8_t { kOther, kBuiltin, kVhlo, kStablehlo, kFunc };

constexpr Dialect DialectNamed(std::string_view name) {
  if (name == "builtin") return Dialect::kBuiltin;
  if (name == "vhlo") return Dialect::kVhlo;
  if (name == "stablehlo") return Dialect::kStablehlo;
  return name == "func" ? Dialect::kFunc : Dialect::kOther;
}

/// An attribute or a type, not yet decoded. A binary one starts with a code; any other is MLIR text.
struct Entry {
  std::string_view bytes;
  Dialect dialect = Dialect::kOther;
  bool binary = false;
};

/// Construction reads the tables. A lookup out of range is a fault, and gives an empty value.
class Tables {
 public:
  /// `cursor` stands after the header of `file`, and `visit(is_type, entry)` sees each binary entry once.
  template <class Visit>
  Tables(std::string_view file, Cursor cursor, int version, ReadState& state, Visit visit)
      : file_(file.data()), version_(version), state_(&state) {
    std::array<std::optional<std::string_view>, kSectionIdCount> sections;
    while (!cursor.done()) {
      const Section section = ReadSection(cursor, file_);
      if (section.id >= kSectionIdCount || sections[section.id]) {
        cursor.Fail("a section is unknown or repeated");
      } else {
        sections[section.id] = section.data;
      }
    }
    for (const SectionId id : {kStrings, kDialects, kEntryData, kEntrySizes, kIr, kProperties}) {
      if (!sections[id] && (id != kProperties || version >= kPropertiesSince)) cursor.Fail("a section is missing");
    }
    if (sections[kResources].has_value() != sections[kResourceIndex].has_value()) {
      cursor.Fail("resources and their index do not come together");
    }
    if (!state.ok()) return;

    ir_ = *sections[kIr];
    ReadStrings(Open(*sections[kStrings]));
    ReadDialects(Open(*sections[kDialects]));
    ReadEntries(Open(*sections[kEntrySizes]), Open(*sections[kEntryData]), visit);
    if (sections[kProperties] && !sections[kProperties]->empty()) ReadProperties(Open(*sections[kProperties]));
  }

  /// The same tables for another reading, with its own faults and allowance. With no `state` they can only be kept.
  Tables(Tables other, ReadState* state) : Tables(std::move(other)) { state_ = state; }

  const char* file() const { return file_; }
  int version() const { return version_; }
  ReadState& state() const { return *state_; }
  Cursor Open(std::string_view bytes) const { return {bytes, *state_}; }

  std::string_view ir() const { return ir_; }
  const std::vector<std::string_view>& dialects() const { return dialects_; }
  const std::vector<ModuleOp>& ops() const { return ops_; }
  std::size_t attribute_count() const { return attribute_count_; }
  std::size_t type_count() const { return entries_.size() - attribute_count_; }
  std::size_t properties_count() const { return properties_.size(); }

  /// The string's length is charged to the allowance, since whoever asks for it will compare or print it.
  std::string_view String(std::uint64_t index) const {
    if (!InRange(index, strings_.size(), "a string index is out of range")) return {};
    return state_->Spend(strings_[index].size()) ? strings_[index] : std::string_view();
  }
  Entry Attribute(std::uint64_t index) const {
    return InRange(index, attribute_count(), "an attribute index is out of range") ? entries_[index] : Entry();
  }
  Entry Type(std::uint64_t index) const {
    return InRange(index, type_count(), "a type index is out of range") ? entries_[attribute_count_ + index] : Entry();
  }
  std::string_view Properties(std::uint64_t index) const {
    return InRange(index, properties_.size(), "a properties index is out of range") ? properties_[index] : "";
  }

 private:
  bool InRange(std::uint64_t index, std::size_t size, const char* fault) const {
    if (index >= size) state_->Fail(fault);
    return index < size;
  }

  // The lengths come last string first, so the strings are cut from the section's end.
  void ReadStrings(Cursor cursor) {
    strings_.resize(cursor.Count());
    const char* end = cursor.position() + cursor.remaining();
    for (std::size_t i = strings_.size(); i-- > 0;) {
      const std::uint64_t size = cursor.Varint();
      if (size == 0 || end < cursor.position() || size > static_cast<std::uint64_t>(end - cursor.position())) {
        cursor.Fail("a string's length does not fit its section");
        return;
      }
      end -= size;
      strings_[i] = {end, static_cast<std::size_t>(size - 1)};
    }
    if (end != cursor.position()) cursor.Fail("the strings do not fill their section");
  }

  void ReadDialects(Cursor cursor) {
    dialects_.resize(cursor.Count());
    for (std::string_view& name : dialects_) {
      const Flagged entry = version_ >= kDialectVersionsSince ? cursor.FlaggedVarint() : Flagged{cursor.Varint(), 0};
      name = String(entry.value);
      if (entry.flag != 0 && ReadSection(cursor, file_).id != kDialectVersion) {
        cursor.Fail("a dialect's version is missing");
      }
    }
    if (version_ >= kOptionalLocationsSince) cursor.Varint();  // The number of ops, which MLIR takes only as a hint.
    ops_.reserve(cursor.remaining());
    while (!cursor.done()) {
      const std::string_view dialect = ReadDialect(cursor);
      for (std::size_t left = cursor.Count(); left > 0 && state_->Spend(dialect.size()); --left) {
        ops_.push_back(
            {dialect, String(version_ >= kPropertiesSince ? cursor.FlaggedVarint().value : cursor.Varint())});
      }
    }
  }

  std::string_view ReadDialect(Cursor& cursor) const {
    const std::size_t index = cursor.Within(cursor.Varint(), dialects_.size(), "a dialect index is out of range");
    return dialects_.empty() ? std::string_view() : dialects_[index];
  }

  template <class Visit>
  void ReadEntries(Cursor sizes, Cursor data, Visit visit) {
    const std::size_t attributes = sizes.Count();
    const std::size_t total = sizes.Plausible(attributes + sizes.Count());
    entries_.resize(total);
    for (std::size_t next = 0; next < total && state_->ok();) {
      const Dialect dialect = DialectNamed(ReadDialect(sizes));
      const std::size_t group_end = next + sizes.Within(sizes.Varint(), total - next + 1, "there are too many entries");
      for (; next < group_end; ++next) {
        const Flagged size = sizes.FlaggedVarint();
        const Entry entry{data.Bytes(size.value), dialect, size.flag != 0};
        entries_[next] = entry;
        if (entry.binary) visit(next >= attributes, entry);
      }
    }
    if (!sizes.done()) sizes.Fail("bytes follow the last entry's size");
    if (state_->ok()) attribute_count_ = attributes;
  }

  void ReadProperties(Cursor cursor) {
    properties_.resize(cursor.Count());
    for (std::string_view& entry : properties_) entry = cursor.Bytes(cursor.Varint());
    if (!cursor.done()) cursor.Fail("bytes follow the last properties");
  }

  const char* file_;
  int version_;
  ReadState* state_;
  std::string_view ir_;
  std::vector<std::string_view> strings_;
  std::vector<std::string_view> dialects_;
  std::vector<ModuleOp> ops_;
  std::vector<Entry> entries_;  // Attributes, then types.
  std::size_t attribute_count_ = 0;
  std::vector<std::string_view> properties_;
};

}  // namespace xjit::detail::bytecode
