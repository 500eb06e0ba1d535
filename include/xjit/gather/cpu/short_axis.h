// The kernel for a short axis whose indices serve many planes, as when a channel is dropped or channels are shuffled.
// The indices become a list of byte shuffles, once for each batch, and each shuffle then moves several slices at once.
#pragma once

#include <xjit/gather/cpu/direct.h>
#include <xjit/gather/cpu/locate.h>
#include <xjit/gather/cpu/machine.h>
#include <xjit/gather/cpu/pipeline.h>
#include <xjit/gather/simd/bytes.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace xjit::detail::cpu {

/// Works on groups: as many whole planes as fit in a vector, or else one. Each vector of a group's output is collected
/// in steps, and each step picks from sixteen adjacent bytes of the group.
class ShortAxis {
 public:
  static bool Suits(const Table& table, Isa isa) {
    constexpr std::int64_t kMinOuter = 128;  // Repays working out the steps.
    const GatherSizes& sizes = table.sizes;
    return isa != Isa::kPortable && sizes.outer >= kMinOuter && sizes.slice < kVector && sizes.rows > 0 &&
           sizes.picks * sizes.slice <= kMaxOutBytes && table.plane_bytes() <= kMaxInBytes;
  }

  explicit ShortAxis(const Table& table)
      : group_(
            std::max<std::int64_t>(1, kVector / std::max(table.plane_bytes(), table.sizes.picks * table.sizes.slice))),
        in_bytes_(group_ * table.plane_bytes()),
        out_bytes_(group_ * table.sizes.picks * table.sizes.slice) {}

  /// Works out the steps for the batch of `plane`, which has a whole group left. Returns false if an index there names
  /// no row, or if moving the slices one by one is faster.
  bool Prepare(const Job& job, std::int64_t plane) {
    const std::int64_t width = job.table.sizes.slice;
    Cursor cursor(job.table, plane * job.table.sizes.picks);
    const std::byte* const base = cursor.plane;
    int origins[kMaxOutBytes];
    for (std::int64_t at = 0; at < out_bytes_;) {
      const std::byte* source = nullptr;
      if (!job.locate(job.table, cursor, &source, 1) || source == job.table.missing) return false;
      for (std::int64_t byte = 0; byte < width; ++byte) origins[at++] = static_cast<int>(source - base + byte);
    }
    const std::int64_t most_steps = std::min(kMaxSteps, out_bytes_ / width * 3 / 4);
    std::int64_t steps = 0;
    // From the last vector to the first: the last may spill into the next group, whose first must come after it.
    for (std::int64_t at = LastVector(); at >= 0; at -= kVector) {
      int* const wanted = origins + at;
      const std::int64_t count = std::min(kVector, out_bytes_ - at);
      for (int first = 0; (first = *std::min_element(wanted, wanted + count)) != kTaken; ++steps) {
        if (steps == most_steps) return false;
        firsts_[steps] = first;
        for (std::int64_t i = 0; i < kVector; ++i) {
          const bool takes = i < count && wanted[i] - first < kVector;
          controls_[steps][i] = takes ? wanted[i] - first : simd::kNoByte;
          if (takes) wanted[i] = kTaken;
        }
      }
      step_ends_[at / kVector] = static_cast<int>(steps);
    }
    return true;
  }

  /// Gathers most of the planes [begin, end) of the prepared batch, and returns the first that is left. The last few
  /// always are, since vectors reach past a group.
  template <simd::Shuffles Tag>
  [[gnu::always_inline]] std::int64_t Apply(const Job& job, std::int64_t begin, std::int64_t end) const {
    const std::int64_t in = in_bytes_;
    const std::int64_t out = out_bytes_;
    const std::int64_t last_vector = LastVector();
    const std::int64_t spare = detail::CeilDiv(kVector, std::min(in, out));
    const std::int64_t rounds = std::max<std::int64_t>(0, (end - begin) / group_ - spare) / kGroupsAtOnce;
    const std::byte* from = job.table.params + begin * job.table.plane_bytes();
    std::byte* to = job.out + begin * (out / group_);
    for (std::int64_t left = rounds; left > 0; --left, from += kGroupsAtOnce * in, to += kGroupsAtOnce * out) {
      for (std::int64_t at = last_vector, step = 0; at >= 0; at -= kVector) {
        simd::Bytes<Tag> a, b, c, d;
        for (const std::int64_t step_end = step_ends_[at / kVector]; step < step_end; ++step) {
          const std::byte* const first = from + firsts_[step];
          a.Pick(first, controls_[step]);
          b.Pick(first + in, controls_[step]);
          c.Pick(first + 2 * in, controls_[step]);
          d.Pick(first + 3 * in, controls_[step]);
        }
        a.Store(to + at);
        b.Store(to + at + out);
        c.Store(to + at + 2 * out);
        d.Store(to + at + 3 * out);
      }
    }
    return begin + rounds * kGroupsAtOnce * group_;
  }

  std::int64_t group() const { return group_; }

 private:
  static constexpr std::int64_t kVector = simd::kVectorBytes;
  static constexpr std::int64_t kGroupsAtOnce = 4;  // They share the loads of a step, and the loops' own instructions.
  static constexpr std::int64_t kMaxOutBytes = 1024;
  static constexpr std::int64_t kMaxInBytes = 1024;
  static constexpr std::int64_t kMaxSteps = 512;
  static constexpr int kTaken = INT32_MAX;

  std::int64_t LastVector() const { return (out_bytes_ - 1) / kVector * kVector; }

  std::int64_t group_;  ///< In planes.
  std::int64_t in_bytes_;
  std::int64_t out_bytes_;
  alignas(kVector) std::uint8_t controls_[kMaxSteps][kVector];
  int firsts_[kMaxSteps];                  ///< Where in the group each step's sixteen bytes start.
  int step_ends_[kMaxOutBytes / kVector];  ///< For each vector of the output, the step after its last.
};

/// Gathers the planes [begin, end). Returns false at a bad index.
inline bool GatherShortAxis(const Job& job, std::int64_t begin, std::int64_t end) {
  const GatherSizes& sizes = job.table.sizes;
  ShortAxis axis(job.table);
  while (begin < end) {
    const std::int64_t batch_end = std::min(end, (begin / sizes.outer + 1) * sizes.outer);
    if (batch_end - begin >= axis.group() && axis.Prepare(job, begin)) {
      simd::Run(job.isa, [&]<class Tag>(Tag) {
        if constexpr (simd::Shuffles<Tag>) begin = axis.Apply<Tag>(job, begin, batch_end);
      });
    }
    const auto rest = job.direct != nullptr ? GatherDirect : GatherNarrow;
    if (begin < batch_end && !rest(job, begin * sizes.picks, batch_end * sizes.picks)) return false;
    begin = batch_end;
  }
  return true;
}

}  // namespace xjit::detail::cpu
