// Which kernel suits a gather, and its geometry, by slice width and table size.
#pragma once

#include <xjit/core/detail/host_device.h>
#include <xjit/gather/cuda/problem.h>
#include <xjit/gather/cuda/queue.h>
#include <xjit/gather/cuda/staged.h>

#include <algorithm>
#include <cstdint>
#include <optional>

namespace xjit::detail::cuda {

/// Whether to pick from shared memory: the slices are too narrow for global loads to coalesce, and staging a plane
/// reads little that would not be read anyway.
inline bool SuitsStaging(const Problem& problem, const Limits& limits) {
  constexpr std::int64_t kSectorBytes = 32;
  const GatherSizes& sizes = problem.sizes;
  return sizes.slice < kSectorBytes && sizes.rows > 0 && sizes.picks * kSectorBytes >= problem.plane_bytes() &&
         problem.plane_bytes() + static_cast<std::int64_t>(sizeof(Bytes16)) <= limits.shared_bytes;
}

/// Small enough that several blocks share a multiprocessor, so one loads while another stores.
inline constexpr std::int64_t kTileBytes = 16 << 10;

inline std::int64_t PlanesPerTile(const Problem& problem) {
  const std::int64_t output_plane_bytes = problem.sizes.picks * problem.sizes.slice;
  return std::max<std::int64_t>(1, kTileBytes / std::max(problem.plane_bytes(), output_plane_bytes));
}

inline std::optional<Tiling> TileForColumns(const Problem& problem, const Limits& limits, std::int64_t unit) {
  constexpr std::int64_t kMinPlanesPerTile = 8;  // Repays a thread's set-up.
  const std::int64_t columns = problem.sizes.picks * problem.sizes.slice / unit;
  const std::int64_t planes = std::min(PlanesPerTile(problem), problem.sizes.outer);
  if (!SuitsStaging(problem, limits) || columns > 1024 || planes < kMinPlanesPerTile) return std::nullopt;
  const int threads = std::max<std::int64_t>(256, 32 * detail::CeilDiv<std::int64_t>(columns, 32));
  // A batch with too little output to occupy a block is better served by tiles that span batches.
  if (planes * columns < 2 * threads) return std::nullopt;
  return Tiling{planes, 1, threads};
}

inline std::optional<Tiling> TileForStaging(const Problem& problem, const Limits& limits) {
  if (!SuitsStaging(problem, limits)) return std::nullopt;
  const std::int64_t planes = std::min(PlanesPerTile(problem), problem.sizes.planes());
  const std::int64_t tiles = detail::CeilDiv(problem.sizes.planes(), planes);
  const std::int64_t tile_bytes = planes * problem.plane_bytes();
  // A large tile leaves room for few blocks, which must then be large to hide latency.
  const std::int64_t resident = std::clamp<std::int64_t>(limits.shared_bytes / (tile_bytes + 1024), 1, 4);
  const int threads = resident == 4 ? 256 : resident == 1 ? 1024 : 512;
  // Share a tile out until the device is full, but not so far that staging it costs more than picking from it.
  const std::int64_t output_bytes = planes * problem.sizes.picks * problem.sizes.slice;
  const std::int64_t worthwhile = std::max<std::int64_t>(1, output_bytes / std::max(tile_bytes, kTileBytes));
  const std::int64_t blocks = std::clamp<std::int64_t>(limits.multiprocessors * resident / tiles, 1, worthwhile);
  if (2 * tiles * blocks < limits.multiprocessors) return std::nullopt;
  return Tiling{planes, blocks, threads};
}

/// The width of a strip, where enough rows are picked twice and too far apart for the cache to remember.
inline std::optional<std::int64_t> ChooseStrip(const Problem& problem, const Limits& limits) {
  constexpr std::int64_t kMinStripBytes = 512;
  constexpr std::int64_t kMaxStripBytes = 64 << 10;
  const GatherSizes& sizes = problem.sizes;
  const std::int64_t distinct = std::min(sizes.rows, sizes.picks);
  if (distinct == 0 || 4 * sizes.picks < sizes.rows) return std::nullopt;
  const std::int64_t fits = limits.cache_bytes / 4 / distinct;
  const std::int64_t strip = std::clamp<std::int64_t>(fits - fits % kMinStripBytes, kMinStripBytes, kMaxStripBytes);
  if (2 * strip > sizes.slice || 2 * fits < kMinStripBytes) return std::nullopt;
  // Equal strips, so that the last is not mostly idle threads.
  const std::int64_t strips = detail::CeilDiv(sizes.slice, strip);
  return 128 * detail::CeilDiv(sizes.slice, 128 * strips);
}

}  // namespace xjit::detail::cuda
