// The kernels behind every plan. Include the hardware's gpu namespace first.
#pragma once

#include "kernel/backward.h"
#include "kernel/exchange.h"
#include "kernel/groups.h"
#include "kernel/ring.h"

namespace gpuwhy::norm {

// A block takes a microsecond over its parameters and first instructions, all cold.
template <class Tile>
NORM_DEVICE void prefetch_head(const Launch& launch) {
  constexpr int kSectorBytes = 32;
  const Head& head = launch.head;
  const int sample = Tile::origin_of(launch.plan, gpu::block_y()).sample;
  const std::int64_t start =
      sample * launch.layer.rows * launch.layer.channels * Tile::kElementBytes +
      gpu::block_x() * head.part_bytes + (gpu::block_y() - sample * launch.plan.tiles) * head.bytes;
  NORM_ROLLED
  for (int at = gpu::thread() * kSectorBytes; at < head.bytes; at += kThreads * kSectorBytes) {
    if (start + at < head.all_bytes) gpu::prefetch(head.tensor + start + at);
  }
}

// What group normalisation never has.
NORM_DEVICE Launch as_grouped(Launch launch) {
  launch.layer.training = 1;
  launch.forward.residual = launch.backward.output = nullptr;
  launch.plan.streamed_batches = 0;
  return launch;
}

// Most launches make the same choices, and get a kernel in which those are constants. An SM has
// only two warps a scheduler to hide a branch behind, so this saves a microsecond or more.
NORM_DEVICE Launch as_usual(Launch launch) {
  launch.sums = launch.writes = true;
  launch.layer.training = 1;
  launch.layer.parameter_type = Type::kFloat32;
  launch.forward.residual = launch.backward.output = nullptr;
  launch.plan.depth = kUsualDepth;  // Also for a ring with fewer batches, all fetched at once.
  launch.plan.streamed_batches = 0;
  launch.plan.cache_hints = kEvictLastReads;
  return launch;
}

// Replaces the part's pairs with the totals that its channels are normalised by. False for a launch
// that has then done its work.
template <class Direction, class Meetings>
NORM_DEVICE bool find_totals(const Launch& launch, const typename Direction::Tile& tile,
                             const Direction& direction, const Meetings& exchange,
                             typename Meetings::Pairs& pairs, bool first_wave) {
  constexpr bool kGrouped = Direction::Tile::kGrouped;
  if (kGrouped && !launch.sums && launch.writes) {
    if (tile.owns(0)) pairs[0] = same_bits<float2>(launch.groups.totals[tile.group]);
    return true;
  }
  exchange.total(tile, pairs, first_wave);
  // The parameters' gradients need them too. A meeting of two levels has left them already.
  const bool needed_later = kGrouped && !Direction::kMoments && gpu::block_x() == 0 &&
                            launch.plan.meeting != Meeting::kGridTwoLevel;
  if (!launch.writes || needed_later) exchange.leave_total(tile, pairs[0]);
  if (kGrouped && launch.writes) {
    pairs[0] = join_group<Direction::kMoments>(launch, tile, direction.for_group(pairs[0]));
  }
  return launch.writes;
}

// The grid is `parts` by `tiles_at_once` blocks. A persistent launch both sums and writes.
// Evaluation only writes, and the two-pass fall-back is one launch for each.
template <class Direction>
NORM_DEVICE void run_block(const Launch& given) {
  using Tile = typename Direction::Tile;
  Launch launch = Tile::kVariant == Variant::kUsual ? as_usual(given) : given;
  if (Tile::kGrouped) launch = as_grouped(launch);
  if (Tile::kGrouped && Tile::kVariant == Variant::kUsual)
    launch.layer.parameter_type = Tile::kType;
  if (Tile::kVariant == Variant::kWide) {
    launch.sums = launch.writes = true;
    launch.plan.meeting = Meeting::kGridTwoLevel;
  }
  constexpr bool kInTeams =
      Tile::kGrouped && Direction::kMoments && Tile::kVariant == Variant::kUsual;
  prefetch_head<Tile>(launch);
  const Plan& plan = launch.plan;
  Exchange<Tile, Direction::kMoments> exchange(launch);
  exchange.arrive();
  NORM_ROLLED
  for (int index = gpu::block_y(); index < Tile::count(launch); index += plan.tiles_at_once) {
    const bool first_wave = index == gpu::block_y();
    if (!first_wave) gpu::block_barrier();
    // The copy would have to be in memory to be indexed.
    const Tile tile(launch, Tile::origin_of(plan, index),
                    given.layout.parts[gpu::block_x() == plan.parts - 1],
                    std::int64_t{gpu::block_x()} * plan.part_rows);
    Direction direction(launch, tile, gpu::block_x() == 0);
    Ring<Direction> ring(plan, tile.part);

    if (launch.sums) {
      ring.start_summing(direction, launch.writes);
    } else if (launch.writes) {
      ring.start_writing(direction, false);
    }
    direction.prepare();

    const Team team(launch.groups, tile.width);
    float2 joined[Tile::kOwned] = {};
    if (launch.sums) {
      ring.sum(direction, launch.writes);
      float2 pairs[Direction::kCount];
      direction.thread_pairs(pairs);
      if constexpr (kInTeams) {
        joined[0] = join_threads_in_teams(launch.groups, tile, team, pairs);
        exchange.publish(tile, team, joined[0]);
      } else {
        join_threads<Direction::kMoments>(tile, pairs, joined);
        exchange.publish(tile, joined);
      }
      if (!launch.writes) continue;
      ring.start_writing(direction, true);
      // DRAM has nothing else to do during the meeting.
      if (index + plan.tiles_at_once < Tile::count(launch)) direction.prefetch_next_wave(index);
    }
    if constexpr (kInTeams) {
      joined[0] =
          tell_owners(launch.groups, team, exchange.total(tile, team, joined[0], first_wave));
    } else if (!find_totals(launch, tile, direction, exchange, joined, first_wave)) {
      continue;
    }
    direction.conclude(joined);
    ring.write(direction);
    exchange.end_wave();
  }
}

// DRAM is up to a tenth faster for blocks that come and go in the order of memory, as a copy's do,
// than for blocks that each keep to a part of their own. The workspace starts with the totals.
// With groups, each run is a sample.
template <class Direction>
NORM_DEVICE void stream_block(const Launch& given) {
  using Tile = typename Direction::Tile;
  const Launch launch = Tile::kGrouped ? as_grouped(given) : given;
  const Plan& plan = launch.plan;
  const int part = quotient(gpu::block_x(), plan.tiles);
  const Origin origin = {Tile::kGrouped ? gpu::block_y() : 0,
                         (gpu::block_x() - part * plan.tiles) * plan.lanes * Tile::kCount};
  const Tile tile(launch, origin, given.layout.parts[part == plan.parts - 1],
                  gpu::block_y() * launch.runs.pitch + part * plan.part_rows);
  Direction direction(launch, tile, part == 0);
  Ring<Direction, 0> ring(plan, tile.part);
  ring.start_writing(direction, false);
  float2 total = {0, 0};
  if (tile.owns(0) && (launch.layer.training || launch.is_backward)) {
    const void* totals = Tile::kGrouped ? launch.groups.totals : launch.layer.workspace;
    total = static_cast<const float2*>(totals)[tile.statistic(0)];
  }
  direction.prepare();
  direction.conclude({total});
  ring.write(direction);
}

}  // namespace gpuwhy::norm
