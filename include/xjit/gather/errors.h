// Why a gather was refused.
#pragma once

#include <absl/status/status.h>
#include <absl/strings/cord.h>
#include <absl/strings/str_cat.h>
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
};

namespace detail {

template <>
struct CauseTraits<GatherError> {
  static constexpr char kPayloadKey[] = "xjit/GatherError";
};

inline constexpr char kBadIndexPayloadKey[] = "xjit/GatherError.position";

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

[[gnu::cold, gnu::noinline]] inline absl::Status Refuse(GatherError cause, std::initializer_list<MessagePart> parts) {
  std::string message = "gather: ";
  for (const MessagePart& part : parts) part.AppendTo(message);
  return detail::WithCause(absl::InvalidArgumentError(message), cause);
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

}  // namespace detail

/// For a kIndexRange error, the lowest flat position in `indices` that holds a bad index.
inline std::optional<std::int64_t> BadIndexPosition(const absl::Status& status) {
  return detail::NumberInPayload(status, detail::kBadIndexPayloadKey);
}

}  // namespace xjit
