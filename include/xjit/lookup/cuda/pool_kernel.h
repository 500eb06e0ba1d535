// The kernel that pools: one grid for all the tables of a call. A thread owns one pack of columns, and how many threads
// share a bag depends on its length.
//
//   short    a team, which is one thread for each pack. A block has as many teams, and so bags, as fit.
//   medium   all the teams of that block, each on a slice of the bag.
//   long     blocks of their own. There is a set of them for each tile of the indices, and it takes the long bag, if
//   any,
//            that holds the tile's first index. Each block of the set takes a strip of the columns. Given scratch, each
//            tile pools its own part of the bag, and a second launch adds the parts up. Without, the bag's first tile
//            pools it all.
//
// Slices and tiles follow from the offsets alone and are added in order, so every run gives the same bits.
#pragma once

#include <xjit/core/detail/host_device.h>
#include <xjit/gather/cuda/problem.h>
#include <xjit/gather/cuda/queue.h>
#include <xjit/gather/error_slot.h>
#include <xjit/lookup/cuda/pack.h>
#include <xjit/lookup/detail/task.h>

#include <cstddef>
#include <cstdint>

namespace xjit::detail::lookup {

inline constexpr int kBlockThreads = 256;
inline constexpr std::int64_t kLongestShort = 128;
/// Also the longest medium bag, so that a long one holds the first index of some tile.
inline constexpr std::int64_t kTile = 4096;
inline constexpr std::int64_t kPartialBytes = sizeof(Partial<8>);

XJIT_HOST_DEVICE inline std::int64_t TilesOf(const Task& task) {
  return (task.has_offsets() ? task.index_count : task.length) > kTile ? detail::CeilDiv(task.index_count, kTile) : 0;
}

/// How one table's work is laid over blocks: first the strips of each tile, and then the bags.
struct TableGrid {
  XJIT_HOST_DEVICE TableGrid(const Task& task, Format format) : tiles(lookup::TilesOf(task)) {
    constexpr int kMaxStrips = 16, kSectorBytes = 32;
    const int sector_packs = kSectorBytes / ColumnBytes(format, PackColumns(format));
    packs = task.width == 0 ? 1 : detail::CeilDiv(task.width, PackColumns(format));  // Indices are checked even so.
    team = packs < kBlockThreads ? packs : kBlockThreads;
    strip_packs = sector_packs * detail::CeilDiv(packs, sector_packs * kMaxStrips);
    strips = detail::CeilDiv(packs, strip_packs);
  }

  XJIT_HOST_DEVICE int teams() const { return kBlockThreads / team; }
  XJIT_HOST_DEVICE std::int64_t tile_blocks() const { return tiles * strips; }
  /// One team more than there are bags checks the last offset.
  std::int64_t blocks(const Task& task) const { return tile_blocks() + task.bags / teams() + 1; }

  std::int64_t tiles;
  int packs = 0;
  int team = 0;
  int strip_packs = 0;
  int strips = 0;
};

/// One block's work on one table.
template <Format kFormat>
class BlockPooler {
 public:
  static constexpr int kColumns = PackColumns(kFormat);
  using Sums = Partial<kColumns>;

  XJIT_HOST_DEVICE BlockPooler(const cuda::Block& block, const Task& task, std::int64_t bags, const Output& out,
                               std::byte* tile_sums, FaultSink faults)
      : block_(block),
        task_(task),
        bags_(bags),
        grid_(task, kFormat),
        out_(out),
        tile_sums_(reinterpret_cast<Sums*>(tile_sums)),
        faults_(faults) {}

  XJIT_HOST_DEVICE void Pool(std::int64_t number) const {
    if (number < grid_.tile_blocks()) return PoolTile(number);
    const std::int64_t first = (number - grid_.tile_blocks()) * grid_.teams();
    if (!block_.Any([&](int lane) { return PoolIfShort(first, lane); })) return;
    for (std::int64_t bag = first; bag < cuda::Min(first + grid_.teams(), bags_); ++bag) {
      const Range range = task_.Bag(bag);
      if (range.size() > kLongestShort && range.size() <= kTile) PoolTogether(bag, range, 0, grid_.packs, nullptr);
    }
  }

  /// The second launch.
  XJIT_HOST_DEVICE void AddTiles(std::int64_t tile) const {
    const LongBag bag = LongBagAt(tile);
    if (!bag.starts_here) return;
    block_.Step([&](int lane) {
      for (int pack = lane; pack < grid_.packs; pack += kBlockThreads) {
        Sums sums = Sums::Empty(task_);
        for (std::int64_t k = tile; k * kTile < bag.range.end; ++k)
          sums.Append(task_, tile_sums_[k * grid_.packs + pack]);
        sums.Write(task_, out_, bag.number, pack * kColumns);
      }
    });
  }

 private:
  struct LongBag {
    std::int64_t number = -1;
    Range range = {0, 0};
    bool starts_here = false;  ///< Whether this is its first tile.
  };

  XJIT_HOST_DEVICE LongBag LongBagAt(std::int64_t tile) const {
    if (bags_ == 0) return {};
    const std::int64_t position = tile * kTile, bag = task_.BagOf(position, bags_);
    const Range range = task_.Bag(bag);
    if (range.size() <= kTile || position < range.begin || position >= range.end) return {};
    return {bag, range, position - range.begin < kTile};
  }

  /// Returns whether the lane's bag is a medium one.
  XJIT_HOST_DEVICE bool PoolIfShort(std::int64_t first_bag, int lane) const {
    const int team = lane / grid_.team, member = lane % grid_.team;
    const std::int64_t bag = first_bag + team;
    if (team >= grid_.teams() || bag > bags_) return false;
    if (member == 0 && task_.has_offsets()) faults_.Report(task_.OffsetFault(bag));
    if (bag == bags_) return false;
    const Range range = task_.Bag(bag);
    if (range.size() > kLongestShort) return range.size() <= kTile;
    for (int pack = member; pack < grid_.packs; pack += grid_.team) {
      lookup::Reduce<kFormat>(task_, range, pack * kColumns, faults_).Write(task_, out_, bag, pack * kColumns);
    }
    return false;
  }

  XJIT_HOST_DEVICE void PoolTile(std::int64_t number) const {
    const std::int64_t tile = number / grid_.strips;
    const LongBag bag = LongBagAt(tile);
    if (bag.number < 0 || (tile_sums_ == nullptr && !bag.starts_here)) return;
    Range range = bag.range;
    if (tile_sums_ != nullptr)
      range = {bag.starts_here ? range.begin : tile * kTile, cuda::Min(range.end, (tile + 1) * kTile)};
    const int first = static_cast<int>(number % grid_.strips) * grid_.strip_packs;
    PoolTogether(bag.number, range, first, cuda::Min(first + grid_.strip_packs, grid_.packs),
                 tile_sums_ == nullptr ? nullptr : tile_sums_ + tile * grid_.packs);
  }

  /// The whole block pools the packs [first_pack, end_pack) over `range`, into `parts` or else into the result.
  XJIT_HOST_DEVICE void PoolTogether(std::int64_t bag, Range range, int first_pack, int end_pack, Sums* parts) const {
    Sums* const shared = block_.Shared<Sums>();
    for (int first = first_pack; first < end_pack; first += kBlockThreads) {
      const int packs = cuda::Min(end_pack - first, +kBlockThreads), teams = kBlockThreads / packs;
      const auto slice = detail::CeilDiv<std::int64_t>(range.size(), teams);
      block_.Step([&](int lane) {
        const std::int64_t begin = range.begin + lane / packs * slice;
        const Range own{begin, cuda::Min(begin + slice, range.end)};
        shared[lane] = lookup::Reduce<kFormat>(task_, own, (first + lane % packs) * kColumns, faults_);
      });
      block_.Step([&](int lane) {
        if (lane >= packs) return;
        Sums sums = shared[lane];
        for (int team = 1; team < teams; ++team) sums.Append(task_, shared[team * packs + lane]);
        if (parts != nullptr) {
          parts[first + lane] = sums;
        } else {
          sums.Write(task_, out_, bag, (first + lane) * kColumns);
        }
      });
    }
  }

  const cuda::Block& block_;
  const Task& task_;
  std::int64_t bags_;
  TableGrid grid_;
  Output out_;
  Sums* tile_sums_;
  FaultSink faults_;
};

/// One table of a launch.
struct TableEntry {
  Task task;
  std::int64_t first_column;
  std::int64_t first_block;
  std::byte* tile_sums;  ///< Null without scratch.
};

/// What a launch's tables share.
struct PoolLaunch {
  Output out;
  cuda::Reporter reporter;
  std::int64_t first_label;       ///< What errors call the first table.
  const std::int64_t* live_bags;  ///< If not null, how many of the bags there are, which only the device knows.
  std::int64_t blocks;
  int count;
  bool adds_tiles;  ///< Whether this is the second launch, which has a block for each tile.
};

template <Formats kFormats, int kCapacity>
struct PoolKernel {
  static constexpr int kThreads = kBlockThreads;

  cuda::Geometry geometry() const { return {launch.blocks, kThreads, kThreads * kPartialBytes}; }

  XJIT_HOST_DEVICE void RunBlock(const cuda::Block& block) const {
    int table = 0;
    for (int end = kCapacity == 1 ? 1 : launch.count; end - table > 1;) {
      const int middle = (table + end) / 2;
      (entries[middle].first_block <= block.number ? table : end) = middle;
    }
    const TableEntry& entry = entries[table];
    lookup::WithFormat<kFormats>(entry.task.table.format, [&](auto tag) {
      const BlockPooler<decltype(tag)::value> pooler(
          block, entry.task, launch.live_bags != nullptr ? *launch.live_bags : entry.task.bags,
          launch.out.From(entry.first_column), entry.tile_sums, {&launch.reporter, launch.first_label + table});
      const std::int64_t number = block.number - entry.first_block;
      launch.adds_tiles ? pooler.AddTiles(number) : pooler.Pool(number);
    });
  }

  PoolLaunch launch;
  TableEntry entries[kCapacity];
};

}  // namespace xjit::detail::lookup
