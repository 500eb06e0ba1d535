// xjit's CUDA lookups behind a C function, so that compare_cuda.py runs them on PyTorch's tensors and stream.
#include <xjit/lookup.cuh>

#include <cstddef>
#include <cstdint>
#include <iostream>
#include <vector>

/// Mirrored by `Table` in compare_cuda.py. The pointers are to device memory.
struct Table {
  std::int64_t format, rows, width, bags, index_count, mode, padding_row, table_bytes;
  const void* table;
  const std::int64_t *indices, *offsets;
  const float* weights;
};

namespace {

template <class T>
absl::Span<const T> ElementsOf(const Table& table) {
  return {static_cast<const T*>(table.table), table.table_bytes / sizeof(T)};
}

/// Calls `use(plan, table, bags)`.
template <class Use>
absl::Status WithArguments(const Table& t, const Use& use) {
  xjit::LookupOptions options{.pooling = static_cast<xjit::Pooling>(t.mode)};
  if (t.padding_row >= 0) options.padding_row = t.padding_row;
  const auto plan = xjit::Lookup(options).Plan({t.rows, t.width, t.bags, t.index_count});
  if (!plan.ok()) return plan.status();
  const auto indices = absl::MakeSpan(t.indices, t.index_count), offsets = absl::MakeSpan(t.offsets, t.bags + 1);
  const auto with = [&](const auto& table) {
    if (t.weights == nullptr) return use(*plan, table, xjit::Bags{indices, offsets});
    return use(*plan, table, xjit::Bags{indices, offsets, absl::MakeSpan(t.weights, t.index_count)});
  };
  if (t.format == 0) return with(ElementsOf<float>(t));
  if (t.format == 1) return with(ElementsOf<xjit::Float16>(t));
  if (t.format == 2) return with(ElementsOf<xjit::BFloat16>(t));
  const auto bytes = ElementsOf<std::byte>(t);
  return t.format == 3 ? with(xjit::Quantized<8>(bytes)) : with(xjit::Quantized<4>(bytes));
}

int Report(const absl::Status& status) {
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}

}  // namespace

/// Each returns 0 for success.
extern "C" int Pool(const Table* tables, int count, float* out, std::size_t out_size, cudaStream_t stream,
                    xjit::GatherErrorSlot* slot) {
  const xjit::Cuda device{stream, slot};
  const absl::Span<float> result(out, out_size);
  if (count == 1) {
    return Report(WithArguments(*tables, [&](const xjit::LookupPlan& plan, const auto& table, const auto& bags) {
      return plan.Run(device, table, bags, result);
    }));
  }
  std::vector<xjit::TableLookup<xjit::Cuda>> lookups;
  absl::Status status;
  for (int k = 0; k < count; ++k) {
    status.Update(WithArguments(tables[k], [&](const auto&... arguments) {
      lookups.emplace_back(arguments...);
      return absl::OkStatus();
    }));
  }
  return Report(status.ok() ? xjit::RunLookups(device, lookups, result) : status);
}

extern "C" int Await(xjit::GatherErrorSlot* slot, cudaStream_t stream) {
  return Report(xjit::AwaitLookupStatus(slot, stream));
}
