// A pooled lookup and its gradients as PyTorch operators, for any device. The table is float, half or bfloat16.
#pragma once

#include <xjit/lookup.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <tuple>

#include "torch_op.h"

namespace torch_op {

using torch::headeronly::ScalarType;

template <class T>
absl::Span<T> Elements(const Tensor& tensor, ScalarType type) {
  if (tensor.scalar_type() != type || !tensor.is_contiguous()) {
    throw std::runtime_error(
        "embedding_bag: want contiguous tensors, with offsets of the indices' type and float weights");
  }
  return {static_cast<T*>(const_cast<void*>(tensor.const_data_ptr())), static_cast<std::size_t>(tensor.numel())};
}

inline xjit::Pooling PoolingNamed(const std::string& mode) {
  if (mode == "sum") return xjit::Pooling::kSum;
  if (mode == "mean") return xjit::Pooling::kMean;
  if (mode == "max") return xjit::Pooling::kMax;
  throw std::runtime_error("embedding_bag: mode is " + mode + ", want sum, mean or max");
}

/// What the three operators share. `Host::Run(tensor, work)` calls `work` with xjit's device for that tensor's.
template <class Host>
struct BagCall {
  xjit::LookupPlan Plan() const {
    if (table.dim() != 2) throw std::runtime_error("embedding_bag: want a table of two dimensions");
    const xjit::Lookup lookup({.pooling = PoolingNamed(mode), .padding_row = padding_row});
    const auto plan = lookup.Plan({table.size(0), table.size(1), offsets.numel() - 1, indices.numel()});
    Check(plan.status());
    return *plan;
  }

  /// Calls `work(device, bags, rows)`, where `rows(tensor)` views a tensor of the table's type.
  template <class Work>
  void Run(const Work& work) const {
    const auto with = [&]<class T, class Index>(T, Index, ScalarType index_type) {
      const auto rows = [&](const Tensor& tensor) { return Elements<T>(tensor, table.scalar_type()); };
      const auto ids = Elements<const Index>(indices, index_type), bounds = Elements<const Index>(offsets, index_type);
      Check(Host::Run(table, [&](const auto& device) {
        if (!weights) return work(device, xjit::Bags{ids, bounds}, rows);
        return work(device, xjit::Bags{ids, bounds, Elements<const float>(*weights, ScalarType::Float)}, rows);
      }));
    };
    const auto with_table_of = [&](auto value) {
      if (indices.scalar_type() == ScalarType::Int) return with(value, std::int32_t{}, ScalarType::Int);
      with(value, std::int64_t{}, ScalarType::Long);
    };
    if (table.scalar_type() == ScalarType::Float) return with_table_of(float{});
    if (table.scalar_type() == ScalarType::Half) return with_table_of(xjit::Float16{});
    if (table.scalar_type() == ScalarType::BFloat16) return with_table_of(xjit::BFloat16{});
    throw std::runtime_error("embedding_bag: want a table of float, half or bfloat16");
  }

  /// PyTorch's allocator reuses memory only behind what is on the stream, so this may be freed before the work is done.
  template <class Device>
  Tensor Scratch(const xjit::LookupPlan& plan, const Device& device) const {
    const absl::StatusOr<std::size_t> bytes = plan.GradientScratchBytes(device);
    Check(bytes.status());
    return torch::stable::new_empty(table, {static_cast<std::int64_t>(*bytes)}, ScalarType::Byte);
  }

  const Tensor &table, &indices, &offsets;
  const std::optional<Tensor>& weights;
  const std::string& mode;
  std::optional<std::int64_t> padding_row;
};

template <class Host>
Tensor EmbeddingBag(const Tensor& table, const Tensor& indices, const Tensor& offsets,
                    const std::optional<Tensor>& weights, const std::string& mode,
                    std::optional<std::int64_t> padding_row) {
  const BagCall<Host> call{table, indices, offsets, weights, mode, padding_row};
  const xjit::LookupPlan plan = call.Plan();
  Tensor out = torch::stable::new_empty(table, {plan.sizes().bags, plan.sizes().width});
  call.Run([&](const auto& device, const auto& bags, const auto& rows) {
    return plan.Run(device, rows(table), bags, rows(out));
  });
  return out;
}

/// Returns the distinct rows, their gradients, and how many of each there are.
template <class Host>
std::tuple<Tensor, Tensor, Tensor> TableGradient(const Tensor& upstream, const Tensor& table, const Tensor& indices,
                                                 const Tensor& offsets, const std::optional<Tensor>& weights,
                                                 const std::string& mode, std::optional<std::int64_t> padding_row) {
  const BagCall<Host> call{table, indices, offsets, weights, mode, padding_row};
  const xjit::LookupPlan plan = call.Plan();
  const Tensor ids = torch::stable::new_empty(table, {plan.max_gradient_rows()}, ScalarType::Long);
  const Tensor sums = torch::stable::new_empty(table, {plan.max_gradient_rows(), plan.sizes().width});
  const Tensor count = torch::stable::new_empty(table, {1}, ScalarType::Long);
  call.Run([&](const auto& device, const auto& bags, const auto& rows) {
    const xjit::SparseGradient gradient{Elements<std::int64_t>(ids, ScalarType::Long), rows(sums),
                                        Elements<std::int64_t>(count, ScalarType::Long).data()};
    const Tensor scratch = call.Scratch(plan, device);
    return plan.RunSparseGradient(device, rows(table), bags, rows(upstream), gradient,
                                  Elements<std::byte>(scratch, ScalarType::Byte));
  });
  return {ids, sums, count};
}

template <class Host>
Tensor WeightsGradient(const Tensor& upstream, const Tensor& table, const Tensor& indices, const Tensor& offsets,
                       const std::optional<Tensor>& weights, const std::string& mode,
                       std::optional<std::int64_t> padding_row) {
  const BagCall<Host> call{table, indices, offsets, weights, mode, padding_row};
  const xjit::LookupPlan plan = call.Plan();
  Tensor gradient = torch::stable::new_empty(table, {indices.numel()}, ScalarType::Float);
  call.Run([&](const auto& device, const auto& bags, const auto& rows) {
    const Tensor scratch = call.Scratch(plan, device);
    return plan.RunWeightsGradient(device, rows(table), bags, rows(upstream),
                                   Elements<float>(gradient, ScalarType::Float),
                                   Elements<std::byte>(scratch, ScalarType::Byte));
  });
  return gradient;
}

}  // namespace torch_op
