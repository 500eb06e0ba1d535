// Small algorithms that C++20 lacks.
#pragma once

#include <algorithm>
#include <iterator>

namespace xjit::detail {

template <class Container>
void SortDistinct(Container& items) {
  std::sort(items.begin(), items.end());
  items.erase(std::unique(items.begin(), items.end()), items.end());
}

template <class Range, class Item>
constexpr bool Contains(const Range& items, const Item& item) {
  return std::find(std::begin(items), std::end(items), item) != std::end(items);
}

}  // namespace xjit::detail
