// The primitives of MLIR bytecode, read with one bounds check each.
#pragma once

#include <absl/status/status.h>
#include <absl/strings/str_cat.h>
#include <xjit/call_module/summary.h>
#include <xjit/core/status.h>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace xjit::detail::bytecode {

/// The first thing that went wrong in one file, and how much more decoding the file may ask for. Reading goes on after
/// a fault, on zeros and empty lists, so that only loops and the end need to look here.
class ReadState {
 public:
  // Entries refer to each other, so a few bytes can describe a huge type. The allowance keeps the work linear. It is
  // purely proportional to the size, so that a graph of many tiny modules costs no more than one large module.
  static constexpr std::uint64_t kAllowancePerByte = 256;
  static constexpr std::uint64_t kMaxAllowance = 512 << 20;

  explicit ReadState(std::string_view file)
      : start_(file.data()), allowance_(std::min(kAllowancePerByte * file.size(), kMaxAllowance)) {}

  bool ok() const { return fault_ == nullptr; }

  [[gnu::cold, gnu::noinline]] void Fail(const char* fault, const char* where = nullptr,
                                         ModuleError cause = ModuleError::kDamaged) {
    if (!ok()) return;
    fault_ = fault;
    where_ = where;
    cause_ = cause;
  }

  /// Accounts for about `bytes` of decoded output. False once there is a fault.
  bool Spend(std::uint64_t bytes) {
    if (bytes > allowance_) {
      Fail("its names and types, written out, exceed the limit of 256 times its size, at most 512 MiB", nullptr,
           ModuleError::kOverLimit);
    } else {
      allowance_ -= bytes;
    }
    return ok();
  }

  absl::Status status() const {
    if (ok()) return absl::OkStatus();
    const std::string place = where_ == nullptr ? "" : absl::StrCat(" at byte ", where_ - start_);
    return WithCause(
        cause_ == ModuleError::kDamaged
            ? absl::InvalidArgumentError(absl::StrCat("damaged MLIR bytecode", place, ": ", fault_))
            : absl::ResourceExhaustedError(absl::StrCat("MLIR bytecode not followed", place, ": ", fault_)),
        cause_);
  }

 private:
  const char* start_;
  std::uint64_t allowance_;
  const char* fault_ = nullptr;
  const char* where_ = nullptr;
  ModuleError cause_ = ModuleError::kDamaged;
};

struct Flagged {
  std::uint64_t value;
  std::uint64_t flag;  ///< 0 or 1. Not a bool, because GCC then passes the struct through memory, which is slower.
};

/// Reads forward through a part of the file. A fault moves it to its end.
class Cursor {
 public:
  Cursor(std::string_view bytes, ReadState& state)
      : next_(bytes.data()), end_(bytes.data() + bytes.size()), state_(&state) {}

  bool done() const { return next_ == end_; }
  const char* position() const { return next_; }
  std::string_view rest() const { return {next_, remaining()}; }
  std::size_t remaining() const { return static_cast<std::size_t>(end_ - next_); }

  [[gnu::always_inline]] std::uint8_t Fail(const char* fault) {
    state_->Fail(fault, next_);
    next_ = end_;
    return 0;
  }

  [[gnu::always_inline]] std::uint8_t Byte() {
    if (done()) [[unlikely]] {
      return Fail(kCutShort);
    }
    return static_cast<std::uint8_t>(*next_++);
  }

  std::string_view Bytes(std::uint64_t size) {
    if (size > remaining()) size = Fail("a length reaches past the end of the data");
    next_ += size;
    return {next_ - size, static_cast<std::size_t>(size)};
  }

  /// The trailing zeros of the first byte count the bytes that follow it.
  [[gnu::always_inline]] std::uint64_t Varint() {
    if (done()) [[unlikely]] {
      return Fail(kCutShort);
    }
    const std::uint64_t first = static_cast<std::uint8_t>(*next_++);
    if ((first & 1) != 0) [[likely]] {
      return first >> 1;
    }
    if ((first & 2) != 0 && !done()) [[likely]] {
      return (first | std::uint64_t{static_cast<std::uint8_t>(*next_++)} << 8) >> 2;
    }
    const int following = std::countr_zero(static_cast<std::uint8_t>(first));
    if (static_cast<std::size_t>(following) > remaining()) return Fail(kCutShort);
    const std::uint64_t high = LittleEndian(next_, following);
    next_ += following;
    return first == 0 ? high : (high << 8 | first) >> (following + 1);
  }

  std::int64_t SignedVarint() {
    const std::uint64_t zigzag = Varint();
    return static_cast<std::int64_t>((zigzag >> 1) ^ (0 - (zigzag & 1)));
  }

  [[gnu::always_inline]] Flagged FlaggedVarint() {
    const std::uint64_t bits = Varint();
    return {bits >> 1, bits & 1};
  }

  /// `count`, as the length of a list that follows: every item takes a byte, so it is safe to allocate for.
  [[gnu::always_inline]] std::size_t Plausible(std::uint64_t count) {
    if (count > remaining()) [[unlikely]] {
      return Fail("a count exceeds the bytes that are left");
    }
    return static_cast<std::size_t>(count);
  }
  [[gnu::always_inline]] std::size_t Count() { return Plausible(Varint()); }

  /// `index`, if it lies in a table of `size` entries.
  [[gnu::always_inline]] std::size_t Within(std::uint64_t index, std::size_t size, const char* fault) {
    if (index >= size) [[unlikely]] {
      return Fail(fault);
    }
    return static_cast<std::size_t>(index);
  }

 private:
  static constexpr char kCutShort[] = "the data ends early";

  [[gnu::noinline]] static std::uint64_t LittleEndian(const char* bytes, int size) {
    std::uint64_t value = 0;
    while (size > 0) value = value << 8 | static_cast<std::uint8_t>(bytes[--size]);
    return value;
  }

  const char* next_;
  const char* end_;
  ReadState* state_;
};

}  // namespace xjit::detail::bytecode
