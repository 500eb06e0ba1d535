// How a lookup's arguments become a task, and the checks that keep a device within them.
#pragma once

#include <absl/status/status.h>
#include <absl/types/span.h>
#include <xjit/core/status.h>
#include <xjit/core/strided.h>
#include <xjit/gather/detail/buffers.h>
#include <xjit/gather/errors.h>
#include <xjit/lookup/arguments.h>
#include <xjit/lookup/detail/format.h>
#include <xjit/lookup/detail/task.h>

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <type_traits>

namespace xjit::detail::lookup {

template <class Device, class Buffer>
auto SpanOf(Buffer& buffer) {
  return BufferTraits<Device, std::remove_cv_t<Buffer>>::View(buffer);
}

/// An argument that holds rows, whatever its C++ type.
template <Format kStored, class Element>
struct Matrix {
  static constexpr Format kFormat = kStored;
  static constexpr bool kWritable = !std::is_const_v<Element> && !IsQuantized(kStored);

  absl::Span<Element> elements;
  std::optional<std::int64_t> stride;
};

template <class Device, class Buffer>
struct MatrixTraits {
  template <class Range, class T = ElementOf<Device, Range>, Format kFormat = ElementFormat<T>::value>
  static auto View(Range& range) {
    const auto span = lookup::SpanOf<Device>(range);
    return Matrix<kFormat, std::remove_pointer_t<decltype(span.data())>>{span, std::nullopt};
  }
};

template <class Device, class Buffer>
using MatrixOf = decltype(MatrixTraits<Device, std::remove_cvref_t<Buffer>>::View(std::declval<Buffer&>()));

template <class Device, class Range>
struct MatrixTraits<Device, Strided<Range>> {
  template <class Rows>
  static auto View(Rows& rows) -> MatrixOf<Device, decltype((rows.range))> {
    auto matrix = MatrixTraits<Device, std::remove_cvref_t<Range>>::View(rows.range);
    matrix.stride = rows.row_stride;
    return matrix;
  }
};

template <class T>
concept Byte = std::same_as<T, std::byte> || std::same_as<T, std::uint8_t>;

template <class Device, int kBits, class Bytes>
struct MatrixTraits<Device, QuantizedRows<kBits, Bytes>> {
  template <class Table, Byte T = ElementOf<Device, decltype((std::declval<Table&>().bytes))>>
  static auto View(Table& table) {
    return Matrix<kQuantizedFormat<kBits>, const T>{lookup::SpanOf<Device>(table.bytes), std::nullopt};
  }
};

template <class Device, class Buffer>
MatrixOf<Device, Buffer> ViewMatrix(Buffer& buffer) {
  return MatrixTraits<Device, std::remove_cv_t<Buffer>>::View(buffer);
}

/// Rows of float, Float16 or BFloat16, or Quantized ones; perhaps Strided.
template <class Buffer, class Device>
concept TableFor = requires { typename MatrixOf<Device, const Buffer>; };

template <class Buffer, class Device>
concept FloatRowsFor = TableFor<Buffer, Device> && !IsQuantized(MatrixOf<Device, const Buffer>::kFormat);

template <class Buffer, class Device>
concept OutputFor = MatrixOf<Device, Buffer>::kWritable;

template <class Buffer, class Device>
concept IntegersFor = GatherIndex<ElementOf<Device, const std::remove_reference_t<Buffer>>>;

template <class Buffer, class T, class Device>
concept WritableRangeOf = std::same_as<ViewOf<Device, Buffer>, absl::Span<T>>;

template <class Member, class Marker>
concept Is = std::same_as<std::remove_cvref_t<Member>, Marker>;

template <class B, class Device>
concept BagsFor = IntegersFor<decltype(B::indices), Device> &&
                  (Is<decltype(B::offsets), FixedLength> || IntegersFor<decltype(B::offsets), Device>) &&
                  (Is<decltype(B::weights), NoWeights> ||
                   std::same_as<ElementOf<Device, const std::remove_reference_t<decltype(B::weights)>>, float>);

inline BufferExtent ExtentAt(const char* name, const void* data, std::int64_t bytes) {
  return detail::ExtentOf(name, absl::MakeSpan(static_cast<const std::byte*>(data), data == nullptr ? 0 : bytes));
}

/// From the start of the first row to the end of the last. `rows` is a Rows or an Output.
template <class AnyRows>
BufferExtent ExtentOfRows(const char* name, const AnyRows& rows, std::int64_t count, std::int64_t width) {
  const std::int64_t row_bytes = RowBytes(rows.format, width);
  return lookup::ExtentAt(name, rows.data, count == 0 || row_bytes == 0 ? 0 : (count - 1) * rows.stride + row_bytes);
}

inline std::array<BufferExtent, 4> InputsOf(const Task& task) {
  return {lookup::ExtentOfRows("the table", task.table, task.rule.rows, task.width),
          lookup::ExtentAt("indices", task.indices.data, task.index_count * task.indices.bytes),
          lookup::ExtentAt("offsets", task.offsets.data, (task.bags + 1) * task.offsets.bytes),
          lookup::ExtentAt("weights", task.weights, task.index_count * sizeof(float))};
}

inline BufferExtent UpstreamExtent(const Backward& backward) {
  return lookup::ExtentOfRows("upstream", backward.upstream, backward.lookup.bags, backward.lookup.width);
}

inline std::array<BufferExtent, 3> ExtentsOf(const SparseOutput& gradient, const Task& task) {
  const std::int64_t room = lookup::MaxGradientRows(task);
  return {lookup::ExtentAt("rows", gradient.rows, room * sizeof *gradient.rows),
          lookup::ExtentOfRows("sums", gradient.sums, room, task.width),
          lookup::ExtentAt("count", gradient.count, sizeof *gradient.count)};
}

inline absl::Status CheckApartFromAll(const BufferExtent& written, absl::Span<const BufferExtent> others) {
  for (const BufferExtent& other : others) {
    if (absl::Status status = detail::CheckApart(written, other); !status.ok()) return status;
  }
  return absl::OkStatus();
}

/// Checks arguments one after another, and keeps the first error. After one, what it returns means nothing.
template <class Device>
class Binder {
 public:
  bool ok() const { return status_.ok(); }
  absl::Status error(std::int64_t table = kOnlyTable) const { return detail::OfLookup(status_, table); }

  void Check(const absl::Status& status) { status_.Update(status); }

  /// The data of a range of `count` elements.
  template <class Range>
  auto* List(const char* name, Range& range, std::int64_t count, const char* reason) {
    const auto span = lookup::SpanOf<Device>(range);
    CheckOwnLayout(name, range, {static_cast<std::int64_t>(span.size())});
    CheckCount(detail::ExtentOf(name, span), count, reason);
    return span.data();
  }

  template <class Buffer>
  Rows Read(const char* name, const Buffer& buffer, std::int64_t rows, std::int64_t width) {
    const auto matrix = lookup::ViewMatrix<Device>(buffer);
    CheckOwnLayout(name, buffer, {rows, width});
    return {reinterpret_cast<const std::byte*>(matrix.elements.data()), StrideOf(name, matrix, rows, width),
            matrix.kFormat};
  }

  template <class Buffer>
  Output Write(const char* name, Buffer& buffer, std::int64_t rows, std::int64_t width) {
    const auto matrix = lookup::ViewMatrix<Device>(buffer);
    CheckOwnLayout(name, buffer, {rows, width});
    return {reinterpret_cast<std::byte*>(matrix.elements.data()), StrideOf(name, matrix, rows, width), matrix.kFormat};
  }

  template <class Table>
  void AddTable(const Table& table, Task& task) {
    task.table = Read("the table", table, task.rule.rows, task.width);
  }

  template <class Indices, class Offsets, class Weights>
  void AddBags(const Bags<Indices, Offsets, Weights>& bags, Task& task) {
    task.indices = Integers::Of(List("indices", bags.indices, task.index_count, "as planned"));
    if constexpr (Is<Offsets, FixedLength>) {
      task.length = bags.offsets.length;
      CheckFixedLength(task);
    } else {
      task.offsets = Integers::Of(List("offsets", bags.offsets, task.bags + 1, "one more than there are bags"));
    }
    if constexpr (!Is<Weights, NoWeights>)
      task.weights = List("weights", bags.weights, task.index_count, "one for each index");
  }

  /// Nothing that is written may overlap the task's inputs, or anything else.
  void CheckApart(const Task& task, absl::Span<const BufferExtent> written, absl::Span<const BufferExtent> read = {}) {
    const auto inputs = lookup::InputsOf(task);
    for (const BufferExtent* buffer = written.begin(); buffer != written.end(); ++buffer) {
      Check(lookup::CheckApartFromAll(*buffer, inputs));
      Check(lookup::CheckApartFromAll(*buffer, read));
      Check(lookup::CheckApartFromAll(*buffer, absl::MakeSpan(written.begin(), buffer)));
    }
  }

  void Refuse(GatherError cause, std::initializer_list<MessagePart> parts) {
    Check(detail::RefuseLookup(cause, parts));
  }

 private:
  /// For a buffer that knows its shape, such as an Eigen matrix.
  template <class Buffer>
  void CheckOwnLayout(const char* name, const Buffer& buffer, std::initializer_list<std::int64_t> shape) {
    if constexpr (requires { BufferTraits<Device, Buffer>::Check(buffer, Shape(), name); }) {
      Check(BufferTraits<Device, Buffer>::Check(buffer, Shape(shape), name));
    }
  }

  void CheckCount(const BufferExtent& list, std::int64_t count, const char* reason) {
    const auto size = static_cast<std::int64_t>(list.size);
    if (size != count)
      Refuse(GatherError::kBufferSize, {list.name, " has ", size, " elements, want ", count, ", ", reason});
    if (size != 0 && list.begin == 0) Refuse(GatherError::kBufferSize, {list.name, " is null"});
  }

  void CheckFixedLength(const Task& task) {
    std::int64_t total = 0;
    if (task.length >= 0 && !__builtin_mul_overflow(task.bags, task.length, &total) && total == task.index_count)
      return;
    Refuse(GatherError::kBadOffset,
           {task.bags, " bags of length ", task.length, " do not make ", task.index_count, " indices"});
  }

  template <Format kFormat, class Element>
  std::int64_t StrideOf(const char* name, const Matrix<kFormat, Element>& matrix, std::int64_t rows,
                        std::int64_t width) {
    return StrideInBytes(detail::ExtentOf(name, matrix.elements), kFormat, matrix.stride, rows, width);
  }

  std::int64_t StrideInBytes(const BufferExtent& buffer, Format format, std::optional<std::int64_t> stride,
                             std::int64_t rows, std::int64_t width) {
    const bool packed = IsQuantized(format);
    [[maybe_unused]] const char* const unit = packed ? " bytes" : " elements";  // nvcc 12 overlooks its uses.
    const std::int64_t row_size = packed ? RowBytes(format, width) : width;
    const auto size = static_cast<std::int64_t>(buffer.size);
    const std::int64_t step = stride.value_or(row_size);
    std::int64_t wanted = 0;
    if (format == Format::kInt4 && width % 2 != 0) {
      Refuse(GatherError::kBadShape, {"the width is ", width, ", want an even one for 4-bit rows"});
    } else if (step < row_size) {
      Refuse(GatherError::kBufferLayout,
             {buffer.name, " has a row stride of ", step, unit, ", want at least ", row_size});
    } else if (rows != 0 && row_size != 0 &&
               (__builtin_mul_overflow(rows - 1, step, &wanted) || __builtin_add_overflow(wanted, row_size, &wanted))) {
      Refuse(GatherError::kBadShape, {"the size of ", buffer.name, " overflows"});
    } else if (stride ? size < wanted : size != wanted) {
      Refuse(GatherError::kBufferSize, {buffer.name, " has ", size, unit, ", want ", stride ? "at least " : "", wanted,
                                        " for ", rows, " rows of width ", width});
    } else if (wanted != 0 && buffer.begin == 0) {
      Refuse(GatherError::kBufferSize, {buffer.name, " is null"});
    } else if (wanted != 0) {
      const std::int64_t used = rows > 1 ? step : row_size;  // The stride of one row may be any number.
      return packed ? used : ColumnBytes(format, used);
    }
    return 0;
  }

  absl::Status status_;
};

}  // namespace xjit::detail::lookup
