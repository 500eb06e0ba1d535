// A matrix whose rows are not adjacent.
#pragma once

#include <cstdint>

namespace xjit {

/// Rows that start `row_stride` elements apart, the first at the start of `range`, as some columns of a wider matrix
/// do. The range must reach the end of the last row, and may go on past it. What lies between rows is never touched.
/// A named range is borrowed, and a temporary one, such as a span, is kept.
template <class Range>
struct Strided {
  Range range;
  std::int64_t row_stride;
};

template <class Range>
Strided(Range&&, std::int64_t) -> Strided<Range>;

}  // namespace xjit
