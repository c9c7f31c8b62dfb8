// How the blocks that share a tile learn each other's sums.
#pragma once

#include "kernel/teams.h"

namespace gpuwhy::norm {

// The workspace has a row of pairs for each part, and one for the totals.
//
// A barrier between writing and reading them would cost a fence, an atomic and a poll, all while
// DRAM idles. Instead a pair is its own signal. Each block marks its places absent as it starts and
// arrives at the grid's barrier, which completes behind the first phase. After that, readers poll
// the pairs themselves: one trip to L2. No place is used twice, so later waves need no barrier.
template <class Tile, bool kMoments>
class Exchange {
 public:
  using Pairs = float2[Tile::kOwned];  // Of the owned channels.

  NORM_DEVICE explicit Exchange(const Launch& launch) : launch_(launch), plan_(launch.plan) {
    if (!through_grid()) return;
    const int tile_width = plan_.lanes * Tile::kCount;
    NORM_ROLLED
    for (int tile = gpu::block_y(); tile < Tile::count(launch); tile += plan_.tiles_at_once) {
      const Origin origin = Tile::origin_of(plan_, tile);
      const int first = origin.sample * launch.layer.channels + origin.first_channel;
      const int width = least(tile_width, launch.layer.channels - origin.first_channel);
      NORM_UNROLL
      for (int i = 0; i < Tile::kOwned; ++i) {
        const int column = Tile::column(i);
        if (column < width) gpu::store_for_grid(row(gpu::block_x()) + first + column, kAbsent);
      }
      const Slice slice = own_slice(width);
      if (two_level() && gpu::thread() < slice.width) {
        gpu::store_for_grid(row(plan_.parts) + first + slice.start + gpu::thread(), kAbsent);
      }
    }
  }

  // Stalls a warp until all its accesses are through, so it must come before the first copies.
  NORM_DEVICE void arrive() {
    if (through_grid()) token_ = gpu::grid_arrive();
  }

  NORM_DEVICE void publish(const Tile& tile, const Pairs& pairs) const {
    if (plan_.meeting == Meeting::kNone) return;
    if (plan_.meeting == Meeting::kCluster) {
      if (tile.owns(0)) for_cluster()[gpu::thread()] = present_bits(pairs[0]);
      return gpu::cluster_arrive<true>();
    }
    NORM_UNROLL
    for (int i = 0; i < Tile::kOwned; ++i) {
      if (!tile.owns(i)) break;
      gpu::store_for_grid(row(gpu::block_x()) + tile.sum(i), present_bits(pairs[i]));
    }
  }

  // Replaces the part's pairs with those of all rows. A wide tile needs a meeting of two levels.
  NORM_DEVICE void total(const Tile& tile, Pairs& pairs, bool first_wave) const {
    if (plan_.meeting == Meeting::kNone) return;
    const Layout& layout = launch_.layout;
    const Shares shares = {plan_.parts, plan_.parts - 1, static_cast<float>(plan_.part_rows),
                           static_cast<float>(layout.parts[1].rows),
                           static_cast<float>(launch_.layer.rows)};

    // Each of these waits also keeps this join from overwriting the last one's sums too early.
    if (plan_.meeting == Meeting::kCluster) {
      gpu::cluster_wait();
      pairs[0] = join_columns<kMoments, false>(layout.joiners, tile.width, shares, [](int column) {
        return [column](std::uint64_t& bits, int part, bool wanted) {
          gpu::load_from_cluster(bits, for_cluster() + column, wanted ? part : 0, wanted);
        };
      });
      return gpu::cluster_arrive<false>();
    }
    await_grid(first_wave);

    const Slice slice = own_slice(tile.width);
    const int first = tile.first_sum + slice.start;
    if (slice.width > 0) {
      pairs[0] = join_columns<kMoments, true>(layout.slicers, slice.width, shares, [&](int column) {
        return [top = row(0) + first + column, pitch = row_sums()](std::uint64_t& bits, int part,
                                                                   bool wanted) {
          gpu::load_from_grid(bits, top + std::int64_t{part} * pitch, wanted);
        };
      });
    }
    if (!two_level() || !tile.owns(0)) return;

    std::uint64_t* totals = row(plan_.parts);
    if (gpu::thread() < slice.width) {
      gpu::store_for_grid(totals + first + gpu::thread(), present_bits(pairs[0]));
    }
    for (;; gpu::before_retry()) {
      std::uint64_t bits[Tile::kOwned] = {};
      bool missing = false;
      NORM_UNROLL
      for (int i = 0; i < Tile::kOwned; ++i) {
        gpu::load_from_grid(bits[i], totals + tile.sum(i), i == 0 || tile.owns(i));
        missing |= is_absent(bits[i]);
        pairs[i] = same_bits<float2>(bits[i]);
      }
      if (!missing) return;
    }
  }

  // The same two for teams, which use the places of the tile's first channels.
  NORM_DEVICE void publish(const Tile& tile, const Team& team, float2 pair) const {
    if (plan_.meeting == Meeting::kCluster) {
      if (team.leads()) for_cluster()[team.group] = present_bits(pair);
      gpu::cluster_arrive<true>();
    } else if (plan_.meeting == Meeting::kGrid && team.leads()) {
      gpu::store_for_grid(row(gpu::block_x()) + tile.first_sum + team.group, present_bits(pair));
    }
  }

  NORM_DEVICE float2 total(const Tile& tile, const Team& team, float2 pair, bool first_wave) const {
    if (plan_.meeting == Meeting::kNone) return pair;
    const auto width = static_cast<float>(launch_.groups.width);
    const float all = width * static_cast<float>(launch_.layer.rows);
    const float most = width * static_cast<float>(plan_.part_rows);
    const float last = width * static_cast<float>(launch_.layout.parts[1].rows);
    const auto values = [&](int part) {
      return part < plan_.parts - 1 ? most : part < plan_.parts ? last : 0;
    };
    if (plan_.meeting == Meeting::kCluster) {
      gpu::cluster_wait();
      pair = team.join<false>(plan_.parts, all, [&](Moments& set, int part, bool wanted) {
        gpu::load_from_cluster(set.bits, for_cluster() + team.group, wanted ? part : 0, wanted);
        set.values = values(part);
      });
      gpu::cluster_arrive<false>();
      return pair;
    }
    await_grid(first_wave);
    const std::uint64_t* top = row(0) + tile.first_sum + team.group;
    return team.join<true>(plan_.parts, all, [&](Moments& set, int part, bool wanted) {
      gpu::load_from_grid(set.bits, top + part * row_sums(), wanted);
      set.values = values(part);
    });
  }

  NORM_DEVICE void leave_total(const Tile& tile, float2 total) const {
    if (tile.owns(0)) row(plan_.parts)[tile.sum(0)] = same_bits<std::uint64_t>(total);
  }

  // A block's shared memory must stay as it is until the rest of its cluster has read it.
  NORM_DEVICE void end_wave() const {
    if (plan_.meeting == Meeting::kCluster) gpu::cluster_wait();
  }

 private:
  struct Slice {
    int start;
    int width;  // Zero or less for a block that has none.
  };

  NORM_DEVICE bool two_level() const { return plan_.meeting == Meeting::kGridTwoLevel; }
  NORM_DEVICE bool through_grid() const { return plan_.meeting == Meeting::kGrid || two_level(); }

  NORM_DEVICE void await_grid(bool first_wave) const {
    if (first_wave && through_grid()) {
      gpu::grid_wait(token_);
    } else {
      gpu::block_barrier();
    }
  }

  NORM_DEVICE int row_sums() const {
    return launch_.layer.channels * (Tile::kGrouped ? launch_.groups.samples : 1);
  }
  NORM_DEVICE std::uint64_t* row(int part) const {
    return static_cast<std::uint64_t*>(launch_.layer.workspace) + part * row_sums();
  }

  // In the scratch space, past the channels' coefficients.
  NORM_DEVICE static std::uint64_t* for_cluster() {
    return reinterpret_cast<std::uint64_t*>(gpu::shared_memory() + kThreads * sizeof(float4));
  }

  NORM_DEVICE Slice own_slice(int tile_width) const {
    if (!two_level()) return {0, tile_width};
    const int width = launch_.layout.slicers.width;
    const int start = gpu::block_x() * width;
    return {start, least(width, tile_width - start)};
  }

  const Launch& launch_;
  const Plan& plan_;
  unsigned token_ = 0;
};

}  // namespace gpuwhy::norm
