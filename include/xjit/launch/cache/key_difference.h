// How one call's inputs differ from another's, in words.
#pragma once

#include <absl/strings/str_cat.h>
#include <xjit/core/detail/text.h>
#include <xjit/core/dtype.h>
#include <xjit/core/shape.h>
#include <xjit/launch/config.h>
#include <xjit/launch/detail/key.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string>
#include <vector>

namespace xjit::detail {

template <class Value>
std::string WasNow(const Value& was, const Value& now) {
  return absl::StrCat(" was ", was, ", now ", now);
}

template <class Element>
std::string ElementChange(const KeyInput& was, const KeyInput& now, std::size_t element) {
  Element before;
  Element after;
  std::memcpy(&before, was.bytes.data() + element * sizeof(Element), sizeof(Element));
  std::memcpy(&after, now.bytes.data() + element * sizeof(Element), sizeof(Element));
  return detail::WasNow(before, after);
}

/// Requires: the same dtype and shape, and different bytes.
inline std::string ValueChange(const KeyInput& was, const KeyInput& now) {
  const std::size_t size = DTypeSize(now.dtype);
  if (size == 0) return "value changed";
  const std::size_t element = (std::ranges::mismatch(was.bytes, now.bytes).in1 - was.bytes.begin()) / size;
  const std::string where = now.dims.empty() ? "value" : absl::StrCat("element ", element);
  // Shapes and axes are of these two types. A printed float could hide the difference.
  if (now.dtype == DType::kInt32) return where + detail::ElementChange<std::int32_t>(was, now, element);
  if (now.dtype == DType::kInt64) return where + detail::ElementChange<std::int64_t>(was, now, element);
  return where + " changed";
}

inline std::string AliasText(int alias) {
  return alias == kNoAlias ? "a variable of its own" : absl::StrCat("the same as input ", alias);
}

/// Calls `report(input, describe)` for each difference. `describe()` gives its text, so that counting them is cheap.
template <class Report>
void ForEachDifference(const LaunchConfig& config, KeyWords before, KeyWords after, Report report) {
  for (int index = 0; index < config.function().inputs; ++index) {
    const KeyInput was = detail::TakeKeyInput(before, config.kind(index));
    const KeyInput now = detail::TakeKeyInput(after, config.kind(index));
    if (was.alias != now.alias) {
      report(index,
             [&] { return "handle" + detail::WasNow(detail::AliasText(was.alias), detail::AliasText(now.alias)); });
    }
    if (was.initialized != now.initialized) {
      const auto text = [](const KeyInput& input) {
        return input.initialized ? NameOf(input.dtype) + detail::ShapeText(input.dims) : "uninitialized";
      };
      report(index, [&] { return "value" + detail::WasNow(text(was), text(now)); });
      continue;
    }
    if (was.dtype != now.dtype) {
      report(index, [&] { return "dtype" + detail::WasNow(NameOf(was.dtype), NameOf(now.dtype)); });
    }
    if (was.dims.size() != now.dims.size()) {
      report(index, [&] { return "shape" + detail::WasNow(detail::ShapeText(was.dims), detail::ShapeText(now.dims)); });
      continue;
    }
    for (std::size_t axis = 0; axis < now.dims.size(); ++axis) {
      if (was.dims[axis] == now.dims[axis]) continue;
      report(index, [&] { return absl::StrCat("dimension ", axis, detail::WasNow(was.dims[axis], now.dims[axis])); });
    }
    if (was.dtype == now.dtype && was.dims == now.dims && was.bytes != now.bytes) {
      report(index, [&] { return detail::ValueChange(was, now); });
    }
  }
}

inline std::size_t CountDifferences(const LaunchConfig& config, KeyWords before, KeyWords after) {
  std::size_t count = 0;
  detail::ForEachDifference(config, before, after, [&](int, const auto&) { ++count; });
  return count;
}

/// "argument 2, dimension 1 was 128, now 131", and so on. Of many differences it shows the first and last.
inline std::string DescribeDifferences(const LaunchConfig& config, KeyWords before, KeyWords after) {
  std::vector<std::string> texts;
  detail::ForEachDifference(config, before, after, [&](int index, const auto& describe) {
    texts.push_back(absl::StrCat(detail::InputLabel(config.kind(index), index), ", ", describe()));
  });
  return detail::Abridged(texts.size(), "; ", [&](std::size_t i) { return texts[i]; }, /*shown_at_each_end=*/2);
}

}  // namespace xjit::detail
