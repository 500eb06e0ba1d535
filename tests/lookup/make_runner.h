// Runs a LookupCase on a device through the public calls, with each argument in memory of exactly its size.
#pragma once

#include <absl/types/span.h>
#include <xjit/lookup.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <vector>

#include "lookup/runner.h"

namespace xjit::testing {

template <class Device>
struct LookupBench {
  /// Memory that both the host and the device can reach.
  using Allocate = std::function<std::shared_ptr<void>(std::size_t)>;

  template <class T>
  absl::Span<T> Place(const std::vector<T>& values) {
    T* const data = static_cast<T*>(held.emplace_back(allocate(values.size() * sizeof(T))).get());
    std::copy(values.begin(), values.end(), data);
    return absl::MakeSpan(data, values.size());
  }

  template <class T>
  Strided<absl::Span<T>> PlaceRows(const std::vector<T>& dense, std::int64_t rows, int gap, T between = {}) {
    const std::int64_t width = rows == 0 ? 0 : static_cast<std::int64_t>(dense.size()) / rows;
    std::vector<T> spread(width == 0 ? 0 : rows * (width + gap) - gap, between);
    for (std::int64_t row = 0; row < rows && width != 0; ++row)
      std::copy_n(&dense[row * width], width, &spread[row * (width + gap)]);
    return {Place(spread), rows == 0 ? INT32_MAX : width + gap};
  }

  template <class T>
  auto PlaceAs(const LookupCase& c) {
    std::vector<T> values;
    for (const float value : c.table) values.push_back(static_cast<T>(value));
    return PlaceRows(values, c.rows, c.gap);
  }

  template <int kBits>
  auto PlacePacked(const LookupCase& c) {
    const auto bytes = PlaceRows(Quantize<kBits>(c.table, c.rows, c.width).value(), c.rows, c.gap);
    return Strided{Quantized<kBits>(absl::Span<std::byte>(bytes.range)), bytes.row_stride};
  }

  template <class Use>
  auto WithArguments(const LookupCase& c, const Use& use) {
    const auto with_table = [&](const auto& table) {
      if (c.weights) return use(table, Bags{Place(c.indices), Place(c.offsets), Place(*c.weights)});
      return use(table, Bags{Place(c.indices), Place(c.offsets)});
    };
    if (c.format == Format::kFloat) return with_table(PlaceAs<float>(c));
    if (c.format == Format::kHalf) return with_table(PlaceAs<Float16>(c));
    if (c.format == Format::kBFloat16) return with_table(PlaceAs<BFloat16>(c));
    return c.format == Format::kInt8 ? with_table(PlacePacked<8>(c)) : with_table(PlacePacked<4>(c));
  }

  static constexpr float kUnwritten = -77;

  Strided<absl::Span<float>> PlaceResult(std::int64_t rows, std::int64_t width, int gap) {
    return PlaceRows(std::vector(rows * width, kUnwritten), rows, gap, kUnwritten);
  }

  static std::vector<float> Dense(const Strided<absl::Span<float>>& result, std::int64_t rows, std::int64_t width) {
    std::vector<float> values;
    for (std::int64_t k = 0; k < static_cast<std::int64_t>(result.range.size()); ++k) {
      if (k / result.row_stride < rows && k % result.row_stride < width) {
        values.push_back(result.range[k]);
      } else if (result.range[k] != kUnwritten) {
        throw std::logic_error("memory outside the result was written");
      }
    }
    return values;
  }

  /// It starts at an odd address.
  absl::Span<std::byte> PlaceScratch(const LookupPlan& plan) {
    return Place(std::vector(plan.GradientScratchBytes(device).value() + 1, std::byte{0xCD})).subspan(1);
  }

  LookupResult Pool(const LookupCase& c) {
    const auto out = PlaceResult(c.Bags(), c.width, c.gap);
    const absl::Status status = await(
        WithArguments(c, [&](const auto& table, const auto& bags) { return c.Plan().Run(device, table, bags, out); }));
    return {status, Dense(out, c.Bags(), c.width)};
  }

  LookupResult PoolAll(const std::vector<LookupCase>& cases) {
    std::vector<TableLookup<Device>> lookups;
    std::int64_t width = 0;
    for (const LookupCase& c : cases) {
      WithArguments(c, [&](const auto& table, const auto& bags) { lookups.emplace_back(c.Plan(), table, bags); });
      width += c.width;
    }
    const auto out = PlaceResult(cases[0].Bags(), width, cases[0].gap);
    const absl::Status status = await(RunLookups(device, lookups, out));
    return {status, Dense(out, cases[0].Bags(), width)};
  }

  LookupResult TableGradient(const LookupCase& c) {
    const LookupPlan plan = c.Plan();
    const SparseGradient gradient{Place(std::vector<std::int64_t>(plan.max_gradient_rows())),
                                  PlaceResult(plan.max_gradient_rows(), c.width, c.gap),
                                  Place<std::int64_t>({-1}).data()};
    const absl::Status status = await(WithArguments(c, [&](const auto& table, const auto& bags) {
      return plan.RunSparseGradient(device, table, bags, PlaceRows(c.upstream, c.Bags(), c.gap), gradient,
                                    PlaceScratch(plan));
    }));
    if (!status.ok()) return {status};
    return {status,
            Dense(gradient.sums, *gradient.count, c.width),
            {gradient.rows.begin(), gradient.rows.begin() + *gradient.count}};
  }

  LookupResult WeightsGradient(const LookupCase& c) {
    const absl::Span<float> gradient = Place(std::vector(c.indices.size(), kUnwritten));
    const absl::Span<std::byte> scratch =
        c.options.pooling == Pooling::kMax ? PlaceScratch(c.Plan()) : absl::Span<std::byte>();
    const absl::Status status = await(WithArguments(c, [&](const auto& table, const auto& bags) {
      return c.Plan().RunWeightsGradient(device, table, bags, PlaceRows(c.upstream, c.Bags(), c.gap), gradient,
                                         scratch);
    }));
    return {status, {gradient.begin(), gradient.end()}};
  }

  LookupRunner AsRunner(const std::string& name) const {
    const auto bound = [this](auto call) {
      return [bench = *this, call](const auto& c) { return (LookupBench(bench).*call)(c); };
    };
    return {name, bound(&LookupBench::Pool), bound(&LookupBench::PoolAll), bound(&LookupBench::TableGradient),
            bound(&LookupBench::WeightsGradient)};
  }

  Device device;
  /// Turns the status of a call into that of its work.
  std::function<absl::Status(const absl::Status&)> await = std::identity();
  Allocate allocate = [](std::size_t bytes) -> std::shared_ptr<void> {
    return std::shared_ptr<std::byte[]>(new std::byte[bytes]);
  };
  std::vector<std::shared_ptr<void>> held = {};
};

}  // namespace xjit::testing
