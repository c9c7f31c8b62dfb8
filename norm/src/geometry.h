// The sizes that the scheduler and the kernels agree on.
#pragma once

#include "gpuwhy/norm_plan.h"

namespace gpuwhy::norm {

// One block fills an SM: 256 threads is the most that may have 255 registers each.
constexpr int kThreads = 256;
constexpr int kVectorBytes = 16;
constexpr int kBatchVectors = 4;
constexpr int kBatchBytes = kThreads * kBatchVectors * kVectorBytes;
constexpr int kDeepest = 6;
constexpr int kUsualDepth = 4;  // 64 KB an SM; Hopper's bandwidth times its latency is half that.
constexpr int kPrefetchedBatches = 4;  // What DRAM delivers during a meeting.
constexpr int kHeadBytes = 32 << 10;   // And while a block starts.
constexpr int kLineBytes = 128;

// Of a pass that streams. So many blocks share an SM, each with so many batches.
constexpr int kStreamingBlocks = 3;
constexpr int kStreamingBatches = 2;

// Backward, half of a batch is the gradient.
constexpr int batch_rows(const Problem& problem) {
  return problem.pass == Pass::kBackward ? kBatchVectors / 2 : kBatchVectors;
}

// The last tile of a row may have fewer.
constexpr int tile_channels(Type type, const Plan& plan) {
  return plan.lanes * kVectorBytes / bytes_of(type);
}

// One thread looks after each channel of a tile, or after two in a wide one. That has whole rows,
// so that no two blocks fetch the same piece of DRAM.
constexpr int kWideChannels = 2 * kThreads;
constexpr bool is_wide(Type type, const Plan& plan) { return tile_channels(type, plan) > kThreads; }

// Only then can a block join a group's sums by itself.
constexpr bool has_whole_groups(const Problem& problem, const Plan& plan) {
  return problem.groups == 0 || plan.tiles == 1 ||
         tile_channels(problem.type, plan) % (problem.channels / problem.groups) == 0;
}

// Of the threads that look after one group. It is a power of two, and at most a warp.
constexpr int team_size(const Problem& problem, const Plan& plan) {
  const int width = problem.channels / problem.groups;
  int size = 32;
  while (size > 1 && size * tile_channels(problem.type, plan) > kThreads * width) size /= 2;
  return size;
}

// A batch takes 16 registers. These are the most that compile without spills.
constexpr int kForwardRegisterBatches = 10;
constexpr int kBackwardRegisterBatches = 9;

// Shared memory starts with a pair of floats for each element of a thread's vector, padded against
// bank conflicts, and one more for each thread.
constexpr int kScratchBytes = (8 * kThreads + 16) * 8;
constexpr int kFixedSharedBytes = kScratchBytes + kThreads * 8;

// A thread reads this many sums in one trip to L2: a quarter of 33 blocks' worth, rounded up.
constexpr int kSumsPerTrip = 9;
constexpr int kSetsPerTrip = 4;  // The same for a member of a group's team.
constexpr int kMostGroups = 32;  // Of threads that share the joining of one channel.
constexpr int kLeastSlice = 16;  // Channels that a block joins for all: one cache line of sums.
constexpr int kParameterColumns = 32;  // Channels whose gradients a block sums over the samples.

}  // namespace gpuwhy::norm
