// The kernel for a short axis whose indices serve many planes, as in a channel shuffle: a few planes are loaded into
// registers, and one permutation, worked out once for each batch, makes their output.
#pragma once

#include <xjit/gather/cpu/locate.h>
#include <xjit/gather/cpu/machine.h>
#include <xjit/gather/cpu/pipeline.h>
#include <xjit/gather/cpu/writer.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

#ifdef XJIT_X86

namespace xjit::detail::cpu {

class Shuffle {
 public:
  static bool Suits(const Table& table, Isa isa) {
    constexpr std::int64_t kMinOuter = 64;  // Repays working out the permutation.
    const bool permutes = isa == Isa::kVbmi || (isa == Isa::kAvx512 && table.sizes.slice % 2 == 0);
    return permutes && table.sizes.outer >= kMinOuter && table.sizes.slice <= 16 && table.sizes.rows > 0 &&
           table.plane_bytes() <= kMaxInBytes && table.sizes.picks * table.sizes.slice <= kMaxOutBytes;
  }

  explicit Shuffle(const Table& table)
      : in_bytes_(table.plane_bytes()),
        out_bytes_(table.sizes.picks * table.sizes.slice),
        group_(std::min({kMaxInBytes / in_bytes_, kMaxOutBytes / out_bytes_, table.sizes.outer / 16})) {}

  /// Works out the permutation for the batch of `plane`. Returns false if an index there names no row.
  bool Prepare(const Job& job, std::int64_t plane) {
    const GatherSizes& sizes = job.table.sizes;
    Cursor cursor(job.table, plane * sizes.picks);
    const std::byte* const base = cursor.plane;
    std::int64_t at = 0;
    for (std::int64_t pick = 0; pick < sizes.picks; ++pick) {
      const std::byte* source = nullptr;
      if (!job.locate(job.table, cursor, &source, 1) || source == job.table.missing) return false;
      for (std::int64_t byte = 0; byte < sizes.slice; ++byte) control_[at++] = source - base + byte;
    }
    for (; at < group_ * out_bytes_; ++at) control_[at] = control_[at - out_bytes_] + in_bytes_;
    return true;
  }

  /// Gathers `planes` consecutive planes of the prepared batch.
  [[gnu::flatten]] XJIT_VBMI void ApplyToBytes(const std::byte* from, std::int64_t planes, Writer& writer) const {
    Apply<SelectBytes>(from, planes, writer);
  }

  /// The same without VBMI, for slices of an even width.
  [[gnu::flatten]] XJIT_AVX512 void ApplyToPairs(const std::byte* from, std::int64_t planes, Writer& writer) const {
    Apply<SelectPairs>(from, planes, writer);
  }

 private:
  static constexpr std::int64_t kMaxInBytes = 256;  // Four registers, which one byte of control can address.
  static constexpr std::int64_t kMaxOutBytes = 1024;
  static constexpr std::int64_t kCommitBytes = 1024;
  static_assert(kCommitBytes + kMaxOutBytes <= Writer::kRoomBytes);

  template <auto kSelect>
  XJIT_AVX512 void Apply(const std::byte* from, std::int64_t planes, Writer& writer) const {
    while (planes > 0) {
      std::byte* const room = writer.room();
      std::int64_t written = 0;
      while (planes > 0 && written < kCommitBytes) {
        const std::int64_t count = std::min(planes, group_);
        Permute<kSelect>(room + written, count * out_bytes_, from, count * in_bytes_);
        from += count * in_bytes_;
        written += count * out_bytes_;
        planes -= count;
      }
      writer.Commit(written);
    }
  }

  /// The `number`th register's worth of `bytes`, reading nothing past them.
  XJIT_AVX512 static __m512i Load(const std::byte* from, std::int64_t bytes, int number) {
    const std::int64_t at = std::min<std::int64_t>(64 * number, bytes);
    cpu::PrefetchStream(from + at);
    return _mm512_maskz_loadu_epi8(cpu::LowBits(bytes - at), from + at);
  }

  /// The bytes of `a` and `b` that the low seven bits of `control` name.
  XJIT_VBMI static __m512i SelectBytes(__m512i a, __m512i control, __m512i b) {
    return _mm512_permutex2var_epi8(a, control, b);
  }

  /// The same, where `control` names aligned pairs.
  XJIT_AVX512 static __m512i SelectPairs(__m512i a, __m512i control, __m512i b) {
    return _mm512_permutex2var_epi16(a, _mm512_srli_epi16(control, 1), b);
  }

  /// Always inlined, since `SelectBytes` can be inlined only where VBMI is enabled.
  template <auto kSelect>
  [[gnu::always_inline]] XJIT_AVX512 void Permute(std::byte* to, std::int64_t out_bytes, const std::byte* from,
                                                  std::int64_t in_bytes) const {
    const __m512i in[] = {Load(from, in_bytes, 0), Load(from, in_bytes, 1), Load(from, in_bytes, 2),
                          Load(from, in_bytes, 3)};
    for (std::int64_t at = 0; at < out_bytes; at += 64) {
      const __m512i control = _mm512_load_si512(control_ + at);
      const __m512i low = kSelect(in[0], control, in[1]);
      const __m512i high = kSelect(in[2], control, in[3]);
      _mm512_mask_storeu_epi8(to + at, cpu::LowBits(out_bytes - at),
                              _mm512_mask_blend_epi8(_mm512_movepi8_mask(control), low, high));
    }
  }

  alignas(64) std::uint8_t control_[kMaxOutBytes] = {};  ///< For each byte of a group's output, the byte it copies.
  std::int64_t in_bytes_;
  std::int64_t out_bytes_;
  std::int64_t group_;  ///< Planes shuffled at once.
};

/// Gathers the planes [begin, end). Returns false at a bad index.
template <auto kApply>
bool GatherShuffled(const Job& job, std::int64_t begin, std::int64_t end) {
  const GatherSizes& sizes = job.table.sizes;
  Shuffle shuffle(job.table);
  while (begin < end) {
    const std::int64_t batch_end = std::min(end, (begin / sizes.outer + 1) * sizes.outer);
    if (shuffle.Prepare(job, begin)) {
      Writer writer(job.out + begin * sizes.picks * sizes.slice, job.stream);
      (shuffle.*kApply)(job.table.params + begin * job.table.plane_bytes(), batch_end - begin, writer);
    } else if (!cpu::GatherNarrow(job, begin * sizes.picks, batch_end * sizes.picks)) {
      return false;
    }
    begin = batch_end;
  }
  return true;
}

}  // namespace xjit::detail::cpu

#endif  // XJIT_X86
