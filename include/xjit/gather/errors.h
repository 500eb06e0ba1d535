// Why a gather or a lookup was refused.
#pragma once

#include <absl/status/status.h>
#include <absl/strings/cord.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>
#include <absl/types/span.h>
#include <xjit/core/shape.h>
#include <xjit/core/status.h>
#include <xjit/gather/index_rule.h>

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>

namespace xjit {

/// Read with `CauseOf<GatherError>(status)`. The first eight are checked in this order.
enum class GatherError {
  kParamsRank,        ///< params is a scalar.
  kAxisRange,         ///< axis is outside [-rank(params), rank(params)).
  kBatchDimsRange,    ///< batch_dims is outside [-rank(indices), rank(indices)].
  kBatchDimsRank,     ///< batch_dims is not less than rank(params).
  kAxisBeforeBatch,   ///< axis is a batch dimension.
  kBatchMismatch,     ///< params and indices differ in a batch dimension.
  kIndexTypeNarrow,   ///< The axis is longer than the largest int16 or int32 index.
  kIndexRange,        ///< An index names no row.
  kBadShape,          ///< A dimension is negative, or a size overflows.
  kBufferSize,        ///< A buffer's length or shape is not the plan's.
  kBufferOverlap,     ///< The buffer to be written overlaps another.
  kBufferLayout,      ///< A tensor is not dense and row-major, is misaligned, or is in another device's memory.
  kElementType,       ///< A tensor or fill value has a type that cannot be used.
  kMissingErrorSlot,  ///< The error policy on CUDA has nowhere to report.
  kBadErrorSlot,      ///< An error slot was never zeroed, or was read while another stream was reporting to it.
  kBadOffset,         ///< A lookup's offsets fall, or do not run from 0 to the number of indices.
  kBadOption,         ///< A lookup's options do not suit its table, or the call.
  kNotPackable,       ///< A row's values cannot be quantized.
};

namespace detail {

template <>
struct CauseTraits<GatherError> {
  static constexpr char kPayloadKey[] = "xjit/GatherError";
};

inline constexpr char kBadIndexPayloadKey[] = "xjit/GatherError.position";
inline constexpr char kBadTablePayloadKey[] = "xjit/GatherError.table";

/// A piece of a message. Numbers become text out of line, so that a check costs its caller little code.
class MessagePart {
 public:
  MessagePart(const char* text) : text_(text) {}
  MessagePart(const std::string& text) : text_(text.c_str()) {}
  MessagePart(std::int64_t number) : number_(number) {}

  void AppendTo(std::string& message) const { message += text_ ? text_ : absl::StrCat(number_); }

 private:
  const char* text_ = nullptr;
  std::int64_t number_ = 0;
};

[[gnu::cold, gnu::noinline]] inline absl::Status RefuseAs(const char* prefix, GatherError cause,
                                                          std::initializer_list<MessagePart> parts) {
  std::string message = prefix;
  for (const MessagePart& part : parts) part.AppendTo(message);
  return detail::WithCause(absl::InvalidArgumentError(message), cause);
}

[[gnu::cold]] inline absl::Status Refuse(GatherError cause, std::initializer_list<MessagePart> parts) {
  return detail::RefuseAs("gather: ", cause, parts);
}

[[gnu::cold]] inline absl::Status RefuseLookup(GatherError cause, std::initializer_list<MessagePart> parts) {
  return detail::RefuseAs("lookup: ", cause, parts);
}

inline constexpr std::int64_t kOnlyTable = -1;

/// Makes `error`, from a lookup's own check or from one that it shares with gather, that of a lookup in `table`.
[[gnu::cold, gnu::noinline]] inline absl::Status OfLookup(const absl::Status& error, std::int64_t table = kOnlyTable) {
  const absl::string_view reason = absl::StripPrefix(absl::StripPrefix(error.message(), "gather: "), "lookup: ");
  absl::Status status(error.code(),
                      absl::StrCat("lookup: ", table == kOnlyTable ? "" : absl::StrCat("table ", table, ": "), reason));
  error.ForEachPayload([&](absl::string_view key, const absl::Cord& value) { status.SetPayload(key, value); });
  if (table != kOnlyTable) detail::SetNumberInPayload(status, kBadTablePayloadKey, table);
  return status;
}

[[gnu::cold]] inline absl::Status RefuseIndex(std::int64_t position, std::initializer_list<MessagePart> parts) {
  absl::Status status = detail::Refuse(GatherError::kIndexRange, parts);
  detail::SetNumberInPayload(status, kBadIndexPayloadKey, position);
  return status;
}

/// "[1,2]", for the element at flat `position` in a tensor of `shape`.
inline std::string CoordinatesText(Shape shape, std::int64_t position) {
  for (std::size_t k = shape.size(); k-- > 1;) {
    const std::int64_t dim = shape[k];
    shape[k] = position % dim;
    position /= dim;
  }
  if (!shape.empty()) shape[0] = position;
  return detail::ShapeText(shape);
}

[[gnu::cold]] inline absl::Status RefuseBadIndex(const std::string& coordinates, std::int64_t position,
                                                 const std::string& value, const IndexRule& rule) {
  return detail::RefuseIndex(position, {"indices", coordinates, " = ", value, " (position ", position, ") is not in [",
                                        rule.negative_from_end ? -rule.rows : 0, ", ", rule.rows, ")"});
}

/// A bad index or offset, as a device finds it.
struct Fault {
  enum Kind : std::uint8_t { kNone, kIndex, kFirstOffset, kFallingOffset, kOffsetPastEnd, kLastOffset };

  std::string ValueText() const {
    return is_signed ? absl::StrCat(static_cast<std::int64_t>(bits)) : absl::StrCat(bits);
  }

  Kind kind = kNone;
  std::int64_t position = 0;
  std::uint64_t bits = 0;  ///< The value.
  bool is_signed = false;
  std::int64_t limit = 0;  ///< The number of rows, the offset before a falling one, or the number of indices.
  bool negative_from_end = false;
};

[[gnu::cold]] inline absl::Status RefuseLookupFault(const Fault& fault, std::int64_t table) {
  const std::string value = fault.ValueText();
  const auto refuse = [&](GatherError cause, const char* name, const std::string& reason) {
    absl::Status status = detail::RefuseLookup(cause, {name, "[", fault.position, "] = ", value, reason});
    detail::SetNumberInPayload(status, kBadIndexPayloadKey, fault.position);
    return detail::OfLookup(status, table);
  };
  const std::int64_t limit = fault.limit;
  if (fault.kind == Fault::kIndex) {
    return refuse(GatherError::kIndexRange, "indices",
                  absl::StrCat(" is not in [", fault.negative_from_end ? -limit : 0, ", ", limit, ")"));
  }
  return refuse(GatherError::kBadOffset, "offsets",
                fault.kind == Fault::kFirstOffset     ? ", want the first offset to be 0"
                : fault.kind == Fault::kFallingOffset ? absl::StrCat(" is less than the offset before it, ", limit)
                : fault.kind == Fault::kOffsetPastEnd
                    ? absl::StrCat(" is more than the number of indices, ", limit)
                    : absl::StrCat(", want the last offset to be the number of indices, ", limit));
}

}  // namespace detail

/// For a kIndexRange error, the lowest flat position in `indices` that holds a bad index. For kBadOffset, the lowest
/// bad position in `offsets`.
inline std::optional<std::int64_t> BadIndexPosition(const absl::Status& status) {
  return detail::NumberInPayload(status, detail::kBadIndexPayloadKey);
}

/// For an error of RunLookups, the number of the table that it is about, if it is about one.
inline std::optional<std::int64_t> BadTableNumber(const absl::Status& status) {
  return detail::NumberInPayload(status, detail::kBadTablePayloadKey);
}

}  // namespace xjit
