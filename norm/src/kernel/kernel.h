// The kernels behind every plan. Include the hardware's gpu namespace first.
#pragma once

#include "kernel/backward.h"
#include "kernel/exchange.h"
#include "kernel/ring.h"

namespace gpuwhy::norm {

// A block takes a microsecond over its parameters and first instructions, all cold.
NORM_DEVICE void prefetch_head(const Head& head) {
  constexpr int kSectorBytes = 32;
  const std::int64_t start = gpu::block_x() * head.part_bytes + gpu::block_y() * head.bytes;
  NORM_ROLLED
  for (int at = gpu::thread() * kSectorBytes; at < head.bytes; at += kThreads * kSectorBytes) {
    if (start + at < head.all_bytes) gpu::prefetch(head.tensor + start + at);
  }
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

// The grid is `parts` by `tiles_at_once` blocks. A persistent launch both sums and writes.
// Evaluation only writes, and the two-pass fall-back is one launch for each.
template <class Direction>
NORM_DEVICE void run_block(const Launch& given) {
  using Tile = typename Direction::Tile;
  Launch launch = Tile::kVariant == Variant::kUsual ? as_usual(given) : given;
  if (Tile::kVariant == Variant::kWide) {
    launch.sums = launch.writes = true;
    launch.plan.meeting = Meeting::kGridTwoLevel;
  }
  prefetch_head(launch.head);
  const Plan& plan = launch.plan;
  Exchange<Tile, Direction::kMoments> exchange(launch);
  exchange.arrive();
  NORM_ROLLED
  for (int index = gpu::block_y(); index < plan.tiles; index += plan.tiles_at_once) {
    const bool first_wave = index == gpu::block_y();
    if (!first_wave) gpu::block_barrier();
    // The copy would have to be in memory to be indexed.
    const Tile tile(launch, index, given.layout.parts[gpu::block_x() == plan.parts - 1],
                    std::int64_t{gpu::block_x()} * plan.part_rows);
    Direction direction(launch, tile, gpu::block_x() == 0);
    Ring<Direction> ring(plan, tile.part);

    if (launch.sums) {
      ring.start_summing(direction, launch.writes);
    } else if (launch.writes) {
      ring.start_writing(direction, false);
    }
    direction.prepare();

    float2 joined[Tile::kOwned] = {};
    if (launch.sums) {
      ring.sum(direction, launch.writes);
      float2 pairs[Direction::kCount];
      direction.thread_pairs(pairs);
      join_threads<Direction::kMoments>(tile, pairs, joined);
      exchange.publish(tile, joined);
      if (!launch.writes) continue;
      ring.start_writing(direction, true);
      // DRAM has nothing else to do during the meeting.
      if (index + plan.tiles_at_once < plan.tiles) direction.prefetch_next_wave();
    }
    exchange.total(tile, joined, first_wave);
    if (!launch.writes) {
      exchange.leave_total(tile, joined[0]);
      continue;
    }
    direction.conclude(joined);
    ring.write(direction);
    exchange.end_wave();
  }
}

// DRAM is up to a tenth faster for blocks that come and go in the order of memory, as a copy's do,
// than for blocks that each keep to a part of their own. The workspace starts with the totals.
template <class Direction>
NORM_DEVICE void stream_block(const Launch& launch) {
  const Plan& plan = launch.plan;
  const int part = static_cast<unsigned>(gpu::block_x()) / plan.tiles;
  const typename Direction::Tile tile(launch, gpu::block_x() - part * plan.tiles,
                                      launch.layout.parts[part == plan.parts - 1],
                                      gpu::block_y() * launch.runs.pitch + part * plan.part_rows);
  Direction direction(launch, tile, part == 0);
  Ring<Direction, 0> ring(plan, tile.part);
  ring.start_writing(direction, false);
  float2 total = {0, 0};
  if (tile.owns(0) && (launch.layer.training || launch.is_backward)) {
    total = static_cast<const float2*>(launch.layer.workspace)[tile.channel(0)];
  }
  direction.prepare();
  direction.conclude({total});
  ring.write(direction);
}

}  // namespace gpuwhy::norm
