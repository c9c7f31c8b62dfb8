// The one kernel behind every plan. Include the hardware's gpu namespace first.
#pragma once

#include "kernel/backward.h"
#include "kernel/exchange.h"
#include "kernel/ring.h"

namespace gpuwhy::norm {

// The grid is `parts` by `tiles_at_once` blocks. A persistent launch both sums and writes.
// Evaluation only writes, and the two-pass fall-back is one launch for each.
template <class Direction>
NORM_DEVICE void run_block(const Launch& launch) {
  const Plan& plan = launch.plan;
  using Tile = typename Direction::Tile;
  Exchange<Tile, Direction::kMoments> exchange(launch);
  exchange.arrive();
  NORM_ROLLED
  for (int index = gpu::block_y(); index < plan.tiles; index += plan.tiles_at_once) {
    const bool first_wave = index == gpu::block_y();
    if (!first_wave) gpu::block_barrier();
    const Tile tile(launch, index);
    Direction direction(launch, tile);
    Ring<Direction> ring(plan, tile.part);

    if (launch.sums) {
      ring.start_summing(direction, launch.writes);
    } else {
      ring.start_writing(direction, false);
    }
    direction.prepare();

    float2 pair = {0, 0};
    if (launch.sums) {
      ring.sum(direction, launch.writes);
      float2 pairs[Direction::kCount];
      direction.thread_pairs(pairs);
      pair = join_threads<Direction::kMoments>(tile, pairs);
      exchange.publish(tile, pair);
      if (!launch.writes) continue;
      ring.start_writing(direction, true);
      // DRAM has nothing else to do during the meeting.
      if (index + plan.tiles_at_once < plan.tiles) direction.prefetch_next_wave();
    }
    direction.conclude(exchange.total(tile, pair, first_wave));
    ring.write(direction);
    exchange.end_wave();
  }
}

}  // namespace gpuwhy::norm
