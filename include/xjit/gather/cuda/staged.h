// The kernels for narrow slices out of planes that fit in shared memory and are read all over. A block copies its
// planes there in order, and picks from the copy.
#pragma once

#include <xjit/core/detail/host_device.h>
#include <xjit/gather/cuda/direct.h>
#include <xjit/gather/cuda/divisor.h>
#include <xjit/gather/cuda/portable.h>
#include <xjit/gather/cuda/problem.h>

#include <cstddef>
#include <cstdint>

namespace xjit::detail::cuda {

/// How planes are dealt to blocks.
struct Tiling {
  std::int64_t planes_per_tile;
  std::int64_t blocks_per_tile;  ///< Each stages the whole tile, and writes a share of its output.
  int threads;
};

/// The planes of a block, and their copy in shared memory, which starts at the same place within 16 bytes.
template <class Unit, class Offset>
class Tile {
 public:
  static std::int64_t SharedBytes(const Problem& problem, const Tiling& tiling) {
    return tiling.planes_per_tile * problem.plane_bytes() + sizeof(Bytes16);
  }

  XJIT_HOST_DEVICE Tile(const Unit* params, Offset plane_units, Offset first_plane, Offset planes, std::byte* shared)
      : from_(params + first_plane * plane_units),
        skew_(reinterpret_cast<std::uintptr_t>(from_) % sizeof(Bytes16) / sizeof(Unit)),
        copy_(reinterpret_cast<Unit*>(shared) + skew_),
        units_(planes * plane_units) {}

  XJIT_HOST_DEVICE const Unit* copy() const { return copy_; }

  XJIT_HOST_DEVICE void Stage(std::uint32_t lane, std::uint32_t threads) const {
    constexpr std::uint32_t kPerVector = sizeof(Bytes16) / sizeof(Unit);
    const std::uint32_t head = cuda::Min((kPerVector - skew_) % kPerVector, units_);
    const std::uint32_t tail = units_ - (units_ - head) % kPerVector;
    for (std::uint32_t at = head + lane * kPerVector; at < tail; at += threads * kPerVector) {
      cuda::CopyToShared(reinterpret_cast<Bytes16*>(copy_ + at), reinterpret_cast<const Bytes16*>(from_ + at));
    }
    if (lane < head) copy_[lane] = cuda::Load(from_ + lane);
    if (tail + lane < units_) copy_[tail + lane] = cuda::Load(from_ + tail + lane);
    cuda::AwaitCopies();
  }

 private:
  const Unit* from_;
  std::uint32_t skew_;
  Unit* copy_;
  std::uint32_t units_;
};

/// Reads an index for each unit, as DirectKernel does.
template <class Unit, class Offset, int kPerThread>
class StagedKernel {
 public:
  static constexpr int kThreads = 1024;

  StagedKernel(const Problem& problem, const Tiling& tiling)
      : gather_(problem),
        params_(reinterpret_cast<const Unit*>(problem.params)),
        planes_(problem.sizes.planes()),
        plane_units_(problem.plane_bytes() / sizeof(Unit)),
        output_plane_units_(problem.sizes.picks * gather_.width.value()),
        planes_per_tile_(tiling.planes_per_tile),
        blocks_per_tile_(tiling.blocks_per_tile),
        // Whole warps keep the stores aligned.
        share_(32 * detail::CeilDiv<std::int64_t>(planes_per_tile_ * output_plane_units_, 32 * tiling.blocks_per_tile)),
        geometry_{detail::CeilDiv(problem.sizes.planes(), tiling.planes_per_tile) * tiling.blocks_per_tile,
                  tiling.threads, Tile<Unit, Offset>::SharedBytes(problem, tiling)} {}

  Geometry geometry() const { return geometry_; }

  XJIT_HOST_DEVICE void Prepare(Thread thread) const { TileOf(thread).Stage(thread.lane, thread.lanes); }

  XJIT_HOST_DEVICE void Run(Thread thread) const {
    const auto [tile, part] = blocks_per_tile_.Divide(thread.block);
    const Offset first_plane = tile * planes_per_tile_;
    const Offset begin = first_plane * output_plane_units_ + part * share_;
    const Offset end =
        cuda::Min(begin + share_, cuda::Min(first_plane + planes_per_tile_, planes_) * output_plane_units_);
    const Unit* const copy = TileOf(thread).copy();
    const Offset first_unit = first_plane * plane_units_;
    const Offset threads = thread.lanes;
    for (Offset first = begin + thread.lane; first < end; first += kPerThread * threads) {
      Offset targets[kPerThread];
      XJIT_UNROLL
      for (int k = 0; k < kPerThread; ++k) targets[k] = first + k * threads;
      gather_.Copy(targets, end, [&](Offset source) { return copy[static_cast<std::uint32_t>(source - first_unit)]; });
    }
  }

 private:
  XJIT_HOST_DEVICE Tile<Unit, Offset> TileOf(Thread thread) const {
    const Offset first = blocks_per_tile_.Divide(thread.block).quotient * planes_per_tile_;
    return {params_, plane_units_, first, cuda::Min(planes_per_tile_, planes_ - first), thread.shared};
  }

  UnitGather<Unit, Offset> gather_;
  const Unit* params_;
  Offset planes_;
  Offset plane_units_;
  Offset output_plane_units_;
  Offset planes_per_tile_;
  Divisor<Offset> blocks_per_tile_;
  Offset share_;
  Geometry geometry_;
};

/// For a short list of indices that serves many planes. A thread keeps to one column of the output, so it reads one
/// index, and then only copies. Tiles stay within a batch.
template <class Unit, class Offset>
class ColumnKernel {
 public:
  static constexpr int kThreads = 1024;

  /// Requires: a plane's output has at most `tiling.threads` units, and there is one block for each tile.
  ColumnKernel(const Problem& problem, const Tiling& tiling)
      : gather_(problem),
        params_(reinterpret_cast<const Unit*>(problem.params)),
        outer_(problem.sizes.outer),
        picks_(problem.sizes.picks),
        plane_units_(problem.plane_bytes() / sizeof(Unit)),
        planes_per_tile_(tiling.planes_per_tile),
        tiles_per_batch_(detail::CeilDiv(problem.sizes.outer, tiling.planes_per_tile)),
        columns_(picks_ * gather_.width.value()),
        planes_at_once_(tiling.threads / columns_.value()),
        geometry_{static_cast<std::int64_t>(problem.sizes.batches * tiles_per_batch_.value()), tiling.threads,
                  Tile<Unit, Offset>::SharedBytes(problem, tiling)} {}

  Geometry geometry() const { return geometry_; }

  XJIT_HOST_DEVICE void Prepare(Thread thread) const {
    const Place place = PlaceOf(thread);
    TileAt(place, thread).Stage(thread.lane, thread.lanes);
  }

  XJIT_HOST_DEVICE void Run(Thread thread) const {
    const auto [first, column] = columns_.Divide(thread.lane);
    if (first >= planes_at_once_) return;
    const Place place = PlaceOf(thread);
    const auto [pick, offset] = gather_.width.Divide(column);
    const Offset row = gather_.indices.Row(place.batch * picks_ + pick);
    const Offset target = place.first_plane * columns_.value() + column;
    const auto planes = static_cast<std::uint32_t>(place.planes);
    if (row == Indices::kNoRow<Offset>) {
      for (std::uint32_t plane = first; plane < planes; plane += planes_at_once_) {
        const Offset at = target + plane * columns_.value();
        cuda::Store(gather_.out + at, gather_.fill.template At<Unit>(at));
      }
      return;
    }
    const Unit* const from = TileAt(place, thread).copy() + (row * gather_.width.value() + offset);
    Unit* const to = gather_.out + target;
    for (std::uint32_t plane = first; plane < planes; plane += planes_at_once_) {
      cuda::Store(to + plane * columns_.value(), from[plane * plane_units_]);
    }
  }

 private:
  struct Place {
    Offset batch;
    Offset first_plane;
    Offset planes;
  };

  XJIT_HOST_DEVICE Place PlaceOf(Thread thread) const {
    const auto [batch, tile] = tiles_per_batch_.Divide(thread.block);
    const Offset first = tile * planes_per_tile_;
    return {batch, batch * outer_ + first, cuda::Min(planes_per_tile_, outer_ - first)};
  }

  XJIT_HOST_DEVICE Tile<Unit, Offset> TileAt(const Place& place, Thread thread) const {
    return {params_, plane_units_, place.first_plane, place.planes, thread.shared};
  }

  UnitGather<Unit, Offset> gather_;
  const Unit* params_;
  Offset outer_;
  Offset picks_;
  std::uint32_t plane_units_;
  Offset planes_per_tile_;
  Divisor<Offset> tiles_per_batch_;
  Divisor<std::uint32_t> columns_;
  std::uint32_t planes_at_once_;
  Geometry geometry_;
};

}  // namespace xjit::detail::cuda
