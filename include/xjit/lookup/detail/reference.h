// Lookups in plain loops: the oracle that the other devices are tested against.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <xjit/gather/reference.h>
#include <xjit/lookup/detail/pooling.h>
#include <xjit/lookup/detail/task.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

namespace xjit::detail::lookup {

template <>
struct Kernels<Reference> {
  template <Formats>
  static absl::Status Pool(Reference, const Batch& batch) {
    if (absl::Status status = lookup::FirstFault(batch); !status.ok()) return status;
    std::int64_t first_column = 0;
    for (std::int64_t k = 0; k < batch.count; ++k) {
      const Task& task = batch.task(k);
      const bool max = task.pooling == Pooling::kMax;
      for (std::int64_t bag = 0; bag < task.bags; ++bag) {
        const float divisor = Divisor(task, bag);
        for (std::int64_t column = 0; column < task.width; ++column) {
          float pooled = lookup::IdentityOf(max);
          ForEachRow(task, bag, [&](std::int64_t position, std::int64_t row) {
            pooled = lookup::Fold(max, pooled, task.Weight(position), task.table.Value(row, task.width, column));
          });
          batch.out.Put(bag, first_column + column, lookup::Quotient(pooled, divisor));
        }
      }
      first_column += task.width;
    }
    return absl::OkStatus();
  }

  /// The gradients allocate what they need.
  static absl::StatusOr<std::size_t> GradientScratchBytes(Reference, const Task&) { return 0; }

  static absl::Status SparseGradient(Reference, const Backward& backward, const SparseOutput& gradient) {
    const Task& task = backward.lookup;
    if (absl::Status status = lookup::FirstFault(task); !status.ok()) return status;
    const std::vector<float> terms = Terms(backward);
    std::map<std::int64_t, std::vector<float>> sums;
    for (std::int64_t bag = 0; bag < task.bags; ++bag) {
      const float divisor = Divisor(task, bag);
      ForEachRow(task, bag, [&](std::int64_t position, std::int64_t row) {
        std::vector<float>& sum = sums.try_emplace(row, task.width).first->second;
        const float factor = lookup::Quotient(task.Weight(position), divisor);
        for (std::int64_t column = 0; column < task.width; ++column) {
          sum[column] = fmaf(factor, terms[position * task.width + column], sum[column]);
        }
      });
    }
    std::int64_t& count = *gradient.count = 0;
    for (const auto& [row, sum] : sums) {
      for (std::int64_t column = 0; column < task.width; ++column) gradient.sums.Put(count, column, sum[column]);
      gradient.rows[count++] = row;
    }
    return absl::OkStatus();
  }

  template <Format>
  static absl::Status WeightsGradient(Reference, const Backward& backward, float* gradient) {
    const Task& task = backward.lookup;
    if (absl::Status status = lookup::FirstFault(task); !status.ok()) return status;
    const std::vector<float> terms = Terms(backward);
    std::fill_n(gradient, task.index_count, 0.0F);
    for (std::int64_t bag = 0; bag < task.bags; ++bag) {
      ForEachRow(task, bag, [&](std::int64_t position, std::int64_t row) {
        for (std::int64_t column = 0; column < task.width; ++column) {
          gradient[position] += task.table.Value(row, task.width, column) * terms[position * task.width + column];
        }
      });
      if (!lookup::Divides(task.pooling)) continue;
      lookup::DivideDots(task, task.Bag(bag), 1, lookup::MomentsOf(task, task.Bag(bag), 1, gradient), gradient);
    }
    return absl::OkStatus();
  }

 private:
  template <class Visit>
  static void ForEachRow(const Task& task, std::int64_t bag, const Visit& visit) {
    for (std::int64_t position = task.Offset(bag); position < task.Offset(bag + 1); ++position) {
      if (const std::int64_t row = task.RowAt(position); row != Task::kNoRow) visit(position, row);
    }
  }

  static float Divisor(const Task& task, std::int64_t bag) {
    return lookup::DivisorOf(task.pooling, lookup::MomentsOf(task, task.Bag(bag), 1, nullptr).mass);
  }

  /// For each index, the part of its bag's upstream gradient that reaches it.
  static std::vector<float> Terms(const Backward& backward) {
    const Task& task = backward.lookup;
    std::vector<float> terms(task.index_count * task.width);
    for (std::int64_t bag = 0; bag < task.bags; ++bag) {
      for (std::int64_t column = 0; column < task.width; ++column) {
        std::int64_t winner = -1;
        float best = 0;
        ForEachRow(task, bag, [&](std::int64_t position, std::int64_t row) {
          if (task.pooling == Pooling::kMax) {
            const float value = task.Weight(position) * task.table.Value(row, task.width, column);
            if (winner >= 0 && !lookup::Beats(value, best)) return;
            if (winner >= 0) terms[winner * task.width + column] = 0;
            winner = position;
            best = value;
          }
          terms[position * task.width + column] = backward.upstream.Value(bag, task.width, column);
        });
      }
    }
    return terms;
  }
};

}  // namespace xjit::detail::lookup
