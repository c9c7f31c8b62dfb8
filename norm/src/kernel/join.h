// Joins the sums of threads and of blocks, always in the same order, so that the bits never vary.
// Forward, a channel's pair is its mean and its sum of squared deviations. Backward, two plain
// sums.
#pragma once

#include "kernel/tile.h"

namespace gpuwhy::norm {

// A pair that has not come yet. Its first float is a NaN that no published pair is let hold.
constexpr std::uint64_t kAbsent = ~std::uint64_t{0};
NORM_DEVICE bool is_absent(std::uint64_t bits) { return static_cast<unsigned>(bits) == ~0u; }

NORM_DEVICE std::uint64_t present_bits(float2 pair) {
  const auto bits = same_bits<std::uint64_t>(pair);
  return is_absent(bits) ? bits ^ 1 : bits;
}

// How many rows each of `count` pairs stands for: the first `large` have `large_rows`.
struct Shares {
  int count;
  int large;
  float large_rows;
  float other_rows;
  float all_rows;
};

// From the sums of the distances from a pivot, and of their squares.
NORM_DEVICE float2 moments_about(float pivot, float2 sums, float values) {
  const float shift = gpu::divide(sums.x, values);
  const float squares = fmaf(-shift, sums.x, sums.y);
  return {pivot + shift, squares < 0 ? 0 : squares};
}

// Reads the pairs start, start + step, ... and, for moments, pair 0 after them. Those past the end
// are zero. All reads are in flight at once, and with `kPoll` are repeated until none is absent.
template <bool kMoments, bool kPoll, class Read>
NORM_DEVICE void read_pairs(std::uint64_t (&bits)[kSumsPerTrip + 1], int start, int step, int count,
                            Read read) {
  NORM_UNROLL
  for (std::uint64_t& pair : bits) pair = 0;
  NORM_ROLLED
  for (;; gpu::before_retry()) {
    NORM_UNROLL
    for (int i = 0; i < kSumsPerTrip; ++i) {
      read(bits[i], start + i * step, start + i * step < count);
    }
    if (kMoments) read(bits[kSumsPerTrip], 0, true);
    bool missing = false;
    NORM_UNROLL
    for (const std::uint64_t pair : bits) missing |= is_absent(pair);
    if (!kPoll || !missing) return;
  }
}

// Each thread below `width` gets the join of its column. `column_reader(column)` gives a function
// (bits, index, wanted) that reads a pair.
//
// Moments are joined by Chan's formula for many sets at once, about the first set's mean.
template <bool kMoments, bool kPoll, class ColumnReader>
NORM_DEVICE float2 join_columns(const ThreadGrid& grid, int width, const Shares& shares,
                                ColumnReader column_reader) {
  const Place place = place_in(grid, gpu::thread());
  const int groups = least(grid.rows, shares.count);
  float2 sum = {0, 0};
  float pivot = 0;
  if (place.row < groups && place.column < width) {
    const auto read = column_reader(place.column);
    NORM_ROLLED
    for (int start = place.row; start < shares.count; start += groups * kSumsPerTrip) {
      std::uint64_t bits[kSumsPerTrip + 1];
      read_pairs<kMoments, kPoll>(bits, start, groups, shares.count, read);
      if (kMoments) pivot = same_bits<float2>(bits[kSumsPerTrip]).x;
      NORM_UNROLL
      for (int i = 0; i < kSumsPerTrip; ++i) {
        const int index = start + i * groups;
        const auto pair = same_bits<float2>(bits[i]);
        const float distance = index < shares.count ? pair.x - pivot : 0;
        const float rows = index < shares.large ? shares.large_rows : shares.other_rows;
        sum.x += kMoments ? rows * distance : pair.x;
        sum.y += kMoments ? fmaf(rows * distance, distance, pair.y) : pair.y;
      }
    }
  }

  auto* sums = reinterpret_cast<float2*>(gpu::shared_memory() + kScratchBytes);
  sums[gpu::thread()] = sum;
  gpu::block_barrier();
  if (gpu::thread() >= width) return sum;
  NORM_ROLLED
  for (int start = 1; start < groups; start += 8) {
    NORM_UNROLL
    for (int i = 0; i < 8; ++i) {
      const float2 more = sums[least(start + i, groups - 1) * grid.width + gpu::thread()];
      if (start + i < groups) sum = {sum.x + more.x, sum.y + more.y};
    }
  }
  return kMoments ? moments_about(pivot, sum, shares.all_rows) : sum;
}

// From each thread's pairs to each owned channel's pair for the block's whole part.
template <bool kMoments, class Tile>
NORM_DEVICE void join_threads(const Tile& tile, const float2 (&pairs)[Tile::kCount],
                              float2 (&joined)[Tile::kOwned]) {
  constexpr int kPitch = kThreads + 16 / Tile::kCount;
  auto* scratch = reinterpret_cast<float2*>(gpu::shared_memory());
  NORM_UNROLL
  for (int i = 0; i < Tile::kCount; ++i) scratch[i * kPitch + gpu::thread()] = pairs[i];
  gpu::block_barrier();

  const Part& part = tile.part;
  const Shares shares = {least(tile.plan.thread_rows, part.rows), part.longer,
                         static_cast<float>(part.rows_each + 1), static_cast<float>(part.rows_each),
                         static_cast<float>(part.rows)};
  // In a wide tile no threads share a column, so the second join needs no barrier before it.
  NORM_UNROLL
  for (int i = 0; i < Tile::kOwned; ++i) {
    const int first = i * kThreads;
    joined[i] = join_columns<kMoments, false>(
        tile.layout.joiners, tile.width - first, shares, [&](int column) {
          const Place place = tile.locate(first + column);
          const float2* top = scratch + place.row * kPitch + place.column;
          return [top, lanes = tile.plan.lanes](std::uint64_t& bits, int row, bool wanted) {
            // A read that is not wanted costs less than a branch around it.
            const auto found = same_bits<std::uint64_t>(top[wanted ? row * lanes : 0]);
            bits = wanted ? found : 0;
          };
        });
  }
}

// Hands each owned channel's coefficients to the threads that move that channel.
template <class Tile>
NORM_DEVICE void broadcast(const Tile& tile, const float4 (&own)[Tile::kOwned],
                           float4 (&all)[Tile::kCount]) {
  auto* shared = reinterpret_cast<float4*>(gpu::shared_memory());
  NORM_UNROLL
  for (int i = 0; i < Tile::kOwned; ++i) {
    const Place place = tile.locate(Tile::column(i));
    if (tile.owns(i)) shared[place.row * tile.plan.lanes + place.column] = own[i];
  }
  gpu::block_barrier();
  NORM_UNROLL
  for (int i = 0; i < Tile::kCount; ++i) all[i] = shared[i * tile.plan.lanes + tile.lane];
}

}  // namespace gpuwhy::norm
