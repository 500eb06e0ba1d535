// Packs a table's rows into 8 or 4 bits a value, byte for byte as PyTorch's embedding_bag_*_prepack do.
//
// A row is its codes, then a scale and a bias: two floats at 8 bits, and two halves at 4. A value is scale * code +
// bias.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <xjit/gather/errors.h>
#include <xjit/gather/reference.h>
#include <xjit/lookup/detail/bind.h>
#include <xjit/lookup/detail/format.h>
#include <xjit/lookup/detail/packing.h>
#include <xjit/lookup/plan.h>

#include <cstddef>
#include <cstdint>
#include <vector>

namespace xjit {

/// The bytes of one packed row of `width` values.
template <int kBits>
  requires(kBits == 8 || kBits == 4)
constexpr std::int64_t QuantizedRowBytes(std::int64_t width) {
  return detail::lookup::RowBytes(detail::lookup::kQuantizedFormat<kBits>, width);
}

/// Packs a table in host memory into `bytes`, which is what Quantized<kBits> takes. It refuses, and writes nothing, if
/// a value is not finite, a scale or a bias would overflow, or the width is odd at 4 bits.
template <int kBits, detail::lookup::FloatRowsFor<Reference> Table, class Bytes>
  requires(kBits == 8 || kBits == 4) && (detail::lookup::WritableRangeOf<Bytes, std::byte, Reference> ||
                                         detail::lookup::WritableRangeOf<Bytes, std::uint8_t, Reference>)
absl::Status Quantize(const Table& table, std::int64_t rows, std::int64_t width, Bytes&& bytes) {
  using namespace detail::lookup;
  if (const auto plan = Lookup().Plan({.rows = rows, .width = width}); !plan.ok()) return plan.status();
  Binder<Reference> binder;
  const Rows from = binder.Read("the table", table, rows, width);
  const Rows to = binder.Read("bytes", xjit::Quantized<kBits>(bytes), rows, width);
  if (binder.ok())
    binder.Check(
        detail::CheckApart(ExtentOfRows("bytes", to, rows, width), ExtentOfRows("the table", from, rows, width)));
  if (!binder.ok()) return binder.error();
  return PackRows<kQuantizedFormat<kBits>, MatrixOf<Reference, const Table>::kFormat>(
      from, rows, width, reinterpret_cast<std::byte*>(SpanOf<Reference>(bytes).data()));
}

/// The same, into a new vector.
template <int kBits, detail::lookup::FloatRowsFor<Reference> Table>
  requires(kBits == 8 || kBits == 4)
absl::StatusOr<std::vector<std::byte>> Quantize(const Table& table, std::int64_t rows, std::int64_t width) {
  if (const auto plan = Lookup().Plan({.rows = rows, .width = width}); !plan.ok()) return plan.status();
  detail::lookup::Binder<Reference> binder;
  binder.Read("the table", table, rows, width);  // Before memory is taken for a wrong size.
  if (!binder.ok()) return binder.error();
  std::vector<std::byte> bytes(rows * xjit::QuantizedRowBytes<kBits>(width));
  if (absl::Status status = xjit::Quantize<kBits>(table, rows, width, bytes); !status.ok()) return status;
  return bytes;
}

}  // namespace xjit
