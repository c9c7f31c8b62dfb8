#include <algorithm>

#include "estimate.h"
#include "geometry.h"
#include "runtime.h"

namespace gpuwhy::norm {
namespace {

Part part_of(int rows, const Problem& problem, const Plan& plan) {
  const int batches = static_cast<int>(divide_up(rows, plan.thread_rows * batch_rows(problem)));
  return {rows, rows / plan.thread_rows, rows % plan.thread_rows, batches,
          (batches - 1) % plan.shared_batches};
}

}  // namespace

ThreadGrid thread_grid(int width, int most_rows) {
  return {width, static_cast<int>(divide_up(1 << 16, width)),
          std::min(kThreads / width, most_rows)};
}

int Launch::blocks_x() const {
  if (joining == Variant::kGroupTotals) return groups.samples * groups.count;
  if (joining == Variant::kParameterSums) {
    return static_cast<int>(divide_up(layer.channels, kParameterColumns));
  }
  return streams() ? plan.parts * plan.tiles : sums || writes ? plan.parts : 1;
}

bool is_usual(Type type, const Plan& plan) {
  return plan.access_bytes == kVectorBytes && !is_wide(type, plan) &&
         plan.meeting != Meeting::kTwoPass && plan.streamed_batches == 0 &&
         plan.depth == std::min(kUsualDepth, plan.batches) &&
         (plan.cache_hints & (kEvictLastReads | kEvictWrites)) == kEvictLastReads;
}

bool suits_teams(Type type, int group_width, const Plan& plan) {
  const int vector = kVectorBytes / bytes_of(type);
  return plan.meeting != Meeting::kGridTwoLevel &&
         (group_width >= vector || 2 * group_width == vector);
}

Variant variant_of(const Launch& launch) {
  if (launch.only_joins()) return launch.joining;
  if (launch.streams()) return Variant::kStreaming;
  if (launch.plan.access_bytes < kVectorBytes) return Variant::kInPieces;
  const Layer& layer = launch.layer;
  if (is_wide(layer.type, launch.plan)) return Variant::kWide;
  const bool usual = layer.training &&
                     layer.parameter_type == (launch.groups.count ? layer.type : Type::kFloat32) &&
                     !launch.forward.residual && !launch.backward.output &&
                     is_usual(layer.type, launch.plan) &&
                     (launch.groups.count == 0 || launch.is_backward ||
                      suits_teams(layer.type, launch.groups.width, launch.plan));
  return usual ? Variant::kUsual : Variant::kWhole;
}

Plan streaming_plan(const Problem& problem) {
  const int row_bytes = problem.channels * bytes_of(problem.type);
  const int vectors = row_bytes / kVectorBytes;
  const int most_lanes = kThreads * bytes_of(problem.type) / kVectorBytes;
  constexpr int kLineLanes = kLineBytes / kVectorBytes;
  const bool has_side = problem.residual && problem.pass != Pass::kBackward;
  Plan plan;
  plan.tiles_at_once = plan.tiles = static_cast<int>(divide_up(vectors, most_lanes));
  plan.waves = 1;
  plan.lanes = plan.tiles == 1
                   ? vectors
                   : static_cast<int>(divide_up(vectors, plan.tiles * kLineLanes)) * kLineLanes;
  plan.thread_rows = kThreads / plan.lanes;
  if (row_bytes % 32 != 0) plan.thread_rows -= plan.thread_rows % 2;
  plan.depth = plan.shared_batches = plan.batches = kStreamingBatches;
  plan.part_rows = plan.batches * batch_rows(problem) * plan.thread_rows;
  plan.parts = static_cast<int>(divide_up(problem.rows, plan.part_rows));
  plan.shared_bytes = kFixedSharedBytes + plan.batches * kBatchBytes * (1 + has_side);
  plan.cache_hints = kStreams;
  return plan;
}

Layout layout_of(const Problem& problem, const Plan& plan) {
  const int width = std::min(problem.channels, tile_channels(problem.type, plan));
  const int slice = std::max(static_cast<int>(divide_up(width, plan.parts)), kLeastSlice);
  const auto last_rows = problem.rows - std::int64_t{plan.parts - 1} * plan.part_rows;
  return {thread_grid(plan.lanes, plan.thread_rows),
          thread_grid(std::min(width, kThreads), kMostGroups),
          thread_grid(plan.meeting == Meeting::kGridTwoLevel ? slice : width, kMostGroups),
          {part_of(plan.part_rows, problem, plan),
           part_of(static_cast<int>(last_rows), problem, plan)}};
}

}  // namespace gpuwhy::norm
