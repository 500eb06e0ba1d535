// The arithmetic of each kind of pooling, and of its gradients: the one definition that every device follows.
#pragma once

#include <xjit/core/detail/host_device.h>
#include <xjit/gather/detail/scratch.h>
#include <xjit/lookup/detail/task.h>
#include <xjit/lookup/options.h>

#include <cmath>
#include <cstdint>

namespace xjit::detail::lookup {

/// What a row adds to its bag's mass, from which the bag's divisor follows.
XJIT_HOST_DEVICE inline double MassOf(Pooling pooling, double weight) {
  return pooling == Pooling::kMean ? weight : pooling == Pooling::kSqrtN ? weight * weight : 1;
}

/// Whether a bag's mass is anything but the number of its rows.
XJIT_HOST_DEVICE inline bool MassIsWeighed(const Task& task) {
  return task.weights != nullptr && (task.pooling == Pooling::kMean || task.pooling == Pooling::kSqrtN);
}

/// A bag whose divisor is zero gives zeros.
XJIT_HOST_DEVICE inline float DivisorOf(Pooling pooling, double mass) {
  if (pooling == Pooling::kSum) return 1;
  if (pooling == Pooling::kMax) return mass == 0 ? 0.0F : 1.0F;
  return static_cast<float>(pooling == Pooling::kSqrtN ? sqrt(mass) : mass);
}

XJIT_HOST_DEVICE inline float Quotient(float sum, float divisor) { return divisor == 0 ? 0 : sum / divisor; }

XJIT_HOST_DEVICE inline float IdentityOf(bool max) { return max ? -INFINITY : 0.0F; }

/// Whether `challenger` takes the maximum from `held`. The earlier of two equal values or of two NaNs keeps it.
XJIT_HOST_DEVICE inline bool Beats(float challenger, float held) {
  return !std::isnan(held) && (challenger > held || std::isnan(challenger));
}

XJIT_HOST_DEVICE inline float Fold(bool max, float held, float weight, float value) {
  if (!max) return fmaf(weight, value, held);
  return lookup::Beats(weight * value, held) ? weight * value : held;
}

/// Sums over a bag, or over some of it, that the gradients need.
struct Moments {
  XJIT_HOST_DEVICE void Add(const Moments& other) {
    mass += other.mass;
    weighted_dots += other.weighted_dots;
  }

  double mass = 0;
  double weighted_dots = 0;
};

/// Of every `step`th position in `range`. `dots`, if not null, has each row's product with the bag's upstream gradient.
XJIT_HOST_DEVICE inline Moments MomentsOf(const Task& task, Range range, std::int64_t step, const float* dots) {
  Moments moments;
  for (std::int64_t position = range.begin; position < range.end; position += step) {
    if (task.RowAt(position) == Task::kNoRow) continue;
    const double weight = task.Weight(position);
    moments.Add({lookup::MassOf(task.pooling, weight), dots != nullptr ? weight * dots[position] : 0});
  }
  return moments;
}

XJIT_HOST_DEVICE inline bool Divides(Pooling pooling) { return pooling != Pooling::kSum && pooling != Pooling::kMax; }

/// Turns `dots` into the weights' gradient, at every `step`th position in `range`. `bag` is of the whole bag.
XJIT_HOST_DEVICE inline void DivideDots(const Task& task, Range range, std::int64_t step, Moments bag, float* dots) {
  const float divisor = lookup::DivisorOf(task.pooling, bag.mass);
  for (std::int64_t position = range.begin; position < range.end; position += step) {
    if (task.RowAt(position) == Task::kNoRow) continue;
    // A weight moves the divisor as well as the sum.
    double dot = dots[position];
    if (divisor != 0 && task.pooling == Pooling::kMean) dot -= bag.weighted_dots / bag.mass;
    if (divisor != 0 && task.pooling == Pooling::kSqrtN) dot -= task.Weight(position) * bag.weighted_dots / bag.mass;
    dots[position] = lookup::Quotient(static_cast<float>(dot), divisor);
  }
}

/// The gradient of a maximum, for up to `kColumns` columns of one bag. `terms` has a row for each index. It gets the
/// upstream gradient where that index won, and zero elsewhere.
template <int kColumns>
XJIT_HOST_DEVICE void RouteToWinners(const Task& task, const Rows& upstream, std::int64_t bag,
                                     std::int64_t first_column, float* terms) {
  const Range range = task.Bag(bag);
  const std::int64_t columns = task.width - first_column < kColumns ? task.width - first_column : kColumns;
  float best[kColumns] = {};
  std::int64_t winners[kColumns] = {};
  bool found = false;
  for (std::int64_t position = range.begin; position < range.end; ++position) {
    for (int k = 0; k < columns; ++k) terms[position * task.width + first_column + k] = 0;
    const std::int64_t row = task.RowAt(position);
    if (row == Task::kNoRow) continue;
    for (int k = 0; k < columns; ++k) {
      const float value = task.Weight(position) * task.table.Value(row, task.width, first_column + k);
      const bool wins = !found || lookup::Beats(value, best[k]);
      best[k] = wins ? value : best[k];
      winners[k] = wins ? position : winners[k];
    }
    found = true;
  }
  for (int k = 0; found && k < columns; ++k) {
    terms[winners[k] * task.width + first_column + k] = upstream.Value(bag, task.width, first_column + k);
  }
}

/// How many floats RouteToWinners needs for a task.
inline std::int64_t TermCount(const Task& task) {
  return task.pooling == Pooling::kMax ? task.index_count * task.width : 0;
}

/// The rows that a gradient's terms come from: one for each bag or, for a maximum, the `terms` of each index.
inline Rows SourceRows(const Backward& backward, const float* terms) {
  if (backward.lookup.pooling != Pooling::kMax) return backward.upstream;
  return {reinterpret_cast<const std::byte*>(terms), ColumnBytes(Format::kFloat, backward.lookup.width),
          Format::kFloat};
}

/// A table's gradient is itself a lookup, in the source rows. Its bags are the table's distinct rows.
struct Transposed {
  static Transposed From(ScratchCutter& cutter, const Task& task) {
    return {cutter.Take<std::uint32_t>(task.index_count), cutter.Take<float>(task.index_count),
            cutter.Take<std::uint32_t>(lookup::MaxGradientRows(task) + 1)};
  }

  Task AsTask(const Backward& backward, const float* terms, std::int64_t bags, std::int64_t index_count) const {
    const Task& forward = backward.lookup;
    Task task;
    task.table = lookup::SourceRows(backward, terms);
    task.rule = {forward.pooling == Pooling::kMax ? forward.index_count : forward.bags, OutOfRange::kFill};
    task.bags = bags;
    task.index_count = index_count;
    task.indices = Integers::Of(sources);
    task.offsets = Integers::Of(offsets);
    task.weights = factors;
    task.width = forward.width;
    return task;
  }

  std::uint32_t* sources = nullptr;
  float* factors = nullptr;
  std::uint32_t* offsets = nullptr;
};

}  // namespace xjit::detail::lookup
