// The usual forward pass of group normalisation needs no channel's own sums. So each thread joins
// its channels by group at once, and a team of threads within one warp does the rest for each
// group. That takes a third of the instructions and barriers of joining by channel.
#pragma once

#include "kernel/join.h"

namespace gpuwhy::norm {

// The mean and the squared deviations of so many values.
struct alignas(16) Moments {
  std::uint64_t bits = 0;
  float values = 0;
};

struct Team {
  int group;  // In the tile.
  int member;
  int size;
  bool has_group;

  NORM_DEVICE Team(const Groups& groups, int tile_width) : size(groups.teams.width) {
    const Place place = place_in(groups.teams, gpu::thread());
    group = place.row;
    member = place.column;
    has_group = group * groups.width < tile_width;
  }

  NORM_DEVICE bool leads() const { return has_group && member == 0; }

  // The leader gets the join of `count` sets. `read` is as for join_columns, but into Moments.
  template <bool kPoll, class Read>
  NORM_DEVICE float2 join(int count, float all_values, Read read) const {
    float2 sum = {0, 0};
    float pivot = 0;
    NORM_ROLLED
    for (int start = member; has_group && start < count; start += kSetsPerTrip * size) {
      Moments sets[kSetsPerTrip], first;
      NORM_ROLLED
      for (;; gpu::before_retry()) {
        read(first, 0, true);
        NORM_UNROLL
        for (int i = 0; i < kSetsPerTrip; ++i)
          read(sets[i], start + i * size, start + i * size < count);
        bool missing = is_absent(first.bits);
        NORM_UNROLL
        for (const Moments& set : sets) missing |= is_absent(set.bits);
        if (!kPoll || !missing) break;
      }
      pivot = same_bits<float2>(first.bits).x;
      NORM_UNROLL
      for (const Moments& set : sets) {
        const auto pair = same_bits<float2>(set.bits);
        const float distance = pair.x - pivot, weighted = set.values * distance;
        sum = {sum.x + weighted, sum.y + fmaf(weighted, distance, pair.y)};
      }
    }
    NORM_ROLLED
    for (int away = size / 2; away > 0; away /= 2) {
      sum = {sum.x + gpu::swap_in_warp(sum.x, away), sum.y + gpu::swap_in_warp(sum.y, away)};
    }
    return moments_about(pivot, sum, all_values);
  }
};

// In the fixed part of shared memory, past the coefficients and what a cluster reads.
constexpr int kTeamTotalsOffset = kThreads * sizeof(float4) + kThreads / 2 * sizeof(float2);
constexpr int kSegmentsOffset = kTeamTotalsOffset + kThreads / 2 * sizeof(float2);
static_assert(kSegmentsOffset + 3 * kThreads * sizeof(Moments) <= kFixedSharedBytes);

// From each thread's pairs to its team's for the block's whole part. A vector holds a segment each
// of one group or two. Numbered by lane plus group, each group's segments follow one another.
template <class Tile>
NORM_DEVICE float2 join_threads_in_teams(const Groups& groups, const Tile& tile, const Team& team,
                                         const float2 (&pairs)[Tile::kCount]) {
  constexpr int kCount = Tile::kCount;
  auto* segments = reinterpret_cast<Moments*>(gpu::shared_memory() + kSegmentsOffset);
  const int thread_rows = least(tile.plan.thread_rows, tile.part.rows);
  if (tile.rows > 0) {
    const Place start = place_in(groups.channels, tile.lane * kCount);
    const int split = least(groups.width - start.column, kCount);
    const auto rows = static_cast<float>(tile.rows);
    const auto leave = [&](int segment, int from, int to, float pivot) {
      float distances = 0, squares = 0, within = 0;
      NORM_UNROLL
      for (int i = 0; i < kCount; ++i) {
        if (i < from || i >= to) continue;
        const float distance = pairs[i].x - pivot;
        distances += distance;
        squares = fmaf(distance, distance, squares);
        within += pairs[i].y;
      }
      const float values = rows * static_cast<float>(to - from);
      const float2 pair =
          moments_about(pivot, {rows * distances, fmaf(rows, squares, within)}, values);
      const int row = place_in(tile.layout.movers, gpu::thread()).row;
      segments[(tile.lane + start.row + segment) * thread_rows + row] = {
          same_bits<std::uint64_t>(pair), values};
    };
    leave(0, 0, split, pairs[0].x);
    if (split < kCount) leave(1, split, kCount, pairs[kCount - 1].x);
  }
  gpu::block_barrier();

  const unsigned first_channel = team.group * groups.width;
  const int first_lane = first_channel / kCount,
            last_lane = (first_channel + groups.width - 1) / kCount;
  const Moments* own = segments + (first_lane + team.group) * thread_rows;
  return team.join<false>((last_lane - first_lane + 1) * thread_rows,
                          static_cast<float>(tile.part.rows) * static_cast<float>(groups.width),
                          [own](Moments& set, int index, bool wanted) {
                            if (wanted) set = own[index];
                          });
}

// From the leader of each team to the owners of its group's channels.
NORM_DEVICE float2 tell_owners(const Groups& groups, const Team& team, float2 total) {
  auto* totals = reinterpret_cast<float2*>(gpu::shared_memory() + kTeamTotalsOffset);
  if (team.leads()) totals[team.group] = total;
  gpu::block_barrier();
  return totals[place_in(groups.channels, gpu::thread()).row];
}

}  // namespace gpuwhy::norm
