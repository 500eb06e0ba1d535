// Sorts a gradient's terms by the row that they belong to.
#pragma once

#include <xjit/core/detail/host_device.h>
#include <xjit/lookup/cpu/workers.h>

#include <algorithm>
#include <cstdint>
#include <utility>

namespace xjit::detail::lookup {

/// What one index adds to its row's gradient: `factor` times row `source` of the upstream gradient.
struct Term {
  std::uint64_t row;
  std::uint32_t source;
  float factor;
};

/// A stable radix sort, lowest digit first. Each chunk of the list has its own counts, so threads can share a pass.
struct TermSorter {
  static constexpr int kMaxDigitBits = 11;
  static constexpr std::int64_t kCountsPerChunk = 1 << kMaxDigitBits;

  static std::int64_t MaxChunks(std::int64_t count) { return std::min<std::int64_t>(64, count / 32768 + 1); }

  /// Sorts the `count` terms in `terms[0]`, whose rows have `key_bits` bits. Returns where they then are.
  const Term* Sort(std::int64_t count, int key_bits, const Workers& workers) const {
    const int most_bits =
        count < kCountsPerChunk ? 6 : kMaxDigitBits;  // Clearing the counts must not be most of the work.
    const int passes = detail::CeilDiv(key_bits, most_bits);
    const std::int64_t chunks = std::min<std::int64_t>(MaxChunks(count), workers.count());
    Term *from = terms[0], *to = terms[1];
    for (int pass = 0; pass < passes; ++pass, std::swap(from, to)) {
      const int bits = detail::CeilDiv(key_bits, passes);
      const std::uint32_t digits = 1U << bits;
      const auto for_each_term = [&](const auto& visit) {
        workers.Share(chunks, [&, from, digits, shift = pass * bits](Range some) {
          for (std::int64_t chunk = some.begin; chunk < some.end; ++chunk) {
            std::uint32_t* const own = counts + chunk * digits;
            const Term* const end = from + count * (chunk + 1) / chunks;
            for (const Term* term = from + count * chunk / chunks; term != end; ++term) {
              visit(*term, own[term->row >> shift & (digits - 1)]);
            }
          }
          return true;
        });
      };
      std::fill_n(counts, chunks * digits, 0);
      for_each_term([](const Term&, std::uint32_t& seen) { ++seen; });
      std::uint32_t before = 0;
      for (std::uint32_t digit = 0; digit < digits; ++digit) {
        for (std::int64_t chunk = 0; chunk < chunks; ++chunk)
          before += std::exchange(counts[chunk * digits + digit], before);
      }
      for_each_term([to](const Term& term, std::uint32_t& next) { to[next++] = term; });
    }
    return from;
  }

  Term* terms[2];
  std::uint32_t* counts;  ///< kCountsPerChunk for each of MaxChunks.
};

}  // namespace xjit::detail::lookup
