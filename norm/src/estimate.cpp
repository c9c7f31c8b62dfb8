// The constants are fitted to timings of many plans on an H100 and an H200, such as
// `bench/norm_sweep.py --plans` and `bench/norm_groups.py --plans` make.
#include "estimate.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "geometry.h"
#include "runtime.h"

namespace gpuwhy::norm {
namespace {

constexpr double kWaveNs = 2500;  // For the first bytes to come, and for a block to join its sums.
constexpr double kClusterNs = 450;
constexpr double kGridNs = 960;
constexpr double kSecondLevelNs = 640;
constexpr double kTripNs = 900;      // For each further trip that the other blocks' sums take.
constexpr double kTeamTripNs = 680;  // The same for a team.
constexpr double kArrivalNs = 290;   // Lost by the last warp, unless it has no rows.
constexpr double kWideNs = 180;      // For a wide tile's second join.
constexpr double kLaunchNs = 2500;
constexpr double kHandOverNs = 4800;  // From blocks that have summed to short blocks.
constexpr double kBatchNs = 370;      // For an SM to issue one batch of one phase,
constexpr double kUsualShare = 0.8;   // and the share of that which the usual kernel takes.
constexpr double kLineNs = 0.63;      // For an SM to ask for a line, in a phase that only reads.
constexpr double kDrift = 0.8;        // Of the bytes that two tiles share, how many come twice.
constexpr double kSplitSector = 2.9;  // What a sector costs that two blocks write.
constexpr double kNarrowBytes = 14;   // Lost for each run of a tile that is read twice.
constexpr double kIdleSms = 0.17;   // What DRAM loses for each share of the SMs that has no block.
constexpr double kUsableL2 = 0.18;  // The halves of L2 mirror each other, and writes take room.
constexpr double kL2OverDram = 1.55;    // In bandwidth.
constexpr double kStreamingTime = 0.9;  // Over that of blocks that each keep to a part.

// Of groups. A SiLU takes one of an SM's 16 special functions a cycle.
constexpr double kSiluValueNs = 0.04;
constexpr double kGroupJoinNs = 600;
constexpr double kTeamsGainNs = 480;

// Bytes in the aligned units that a run touches, over its own, less one. Runs start at multiples of
// `step`.
double waste(std::int64_t bytes, std::int64_t step, int unit) {
  const auto shared = std::gcd(std::gcd(bytes, step), std::int64_t{unit});
  return static_cast<double>(unit - shared) / static_cast<double>(bytes);
}

struct Access {
  double lines_per_row = 0;
  double slowdown = 1;  // Against contiguous access.
};

Access access_of(const Problem& problem, const Plan& plan) {
  const std::int64_t row_bytes = std::int64_t{problem.channels} * bytes_of(problem.type);
  if (plan.tiles == 1) {
    const bool skewed = plan.thread_rows * row_bytes % kLineBytes != 0;
    return {static_cast<double>(row_bytes) / kLineBytes, skewed ? 1.03 : 1};
  }
  const int bytes = plan.lanes * kVectorBytes;
  const double lines = waste(bytes, row_bytes, kLineBytes);
  Access access{(1 + lines) * bytes / kLineBytes,
                1 + 0.12 * lines + kSplitSector * waste(bytes, row_bytes, 32) + 0.3 / bytes};
  if (plan.tiles_at_once % plan.tiles != 0) {
    // The rest of a line comes in another wave, long after L2 has let it go.
    const std::int64_t span = std::int64_t{bytes} * plan.tiles_at_once;
    access.slowdown *= 1 + 0.56 * waste(span, row_bytes, kLineBytes) +
                       3.0 / static_cast<double>(span) + 5.8 / bytes;
  }
  // The blocks of a part drift apart, until L2 no longer has what one fetched for both.
  access.slowdown +=
      (kDrift * waste(bytes, row_bytes, 64) + kNarrowBytes / bytes) * plan.reread_share;
  return access;
}

bool in_teams(const Problem& problem, const Plan& plan) {
  return problem.groups > 0 && problem.pass == Pass::kForward && is_usual(problem.type, plan) &&
         suits_teams(problem.type, problem.channels / problem.groups, plan);
}

double meeting_ns(const Problem& problem, const Plan& plan) {
  const ThreadGrid slicers = layout_of(problem, plan).slicers;
  const int at_once = in_teams(problem, plan) ? team_size(problem, plan) * kSetsPerTrip
                                              : slicers.rows * kSumsPerTrip;
  const auto trips = static_cast<double>(divide_up(plan.parts, at_once));
  const double trips_ns = (in_teams(problem, plan) ? kTeamTripNs : kTripNs) * (trips - 1);
  const double arrival_ns = plan.lanes * plan.thread_rows > kThreads - 32 ? kArrivalNs : 0;
  switch (plan.meeting) {
    case Meeting::kNone:
      return 0;
    case Meeting::kCluster:
      return kClusterNs;
    case Meeting::kGrid:
      return kGridNs + trips_ns + arrival_ns / plan.waves;
    case Meeting::kGridTwoLevel:
      return kGridNs + kSecondLevelNs + trips_ns + arrival_ns / plan.waves +
             (is_wide(problem.type, plan) ? kWideNs : 0);
    case Meeting::kTwoPass:
      return kLaunchNs + trips_ns;
  }
  return 0;
}

// Two limits that are close both count.
double soft_max(double a, double b) { return std::pow(std::pow(a, 8) + std::pow(b, 8), 1.0 / 8); }

}  // namespace

double estimate_ns(const Problem& problem, const Device& device, const Plan& plan) {
  const Access access = access_of(problem, plan);
  const double tensor_bytes = static_cast<double>(problem.rows) * problem.samples *
                              problem.channels * bytes_of(problem.type);
  const double wave_bytes = tensor_bytes / plan.waves;
  const double idle = 1 - static_cast<double>(plan.parts) * plan.tiles_at_once / device.sms;
  const double wave_ns =
      wave_bytes * access.slowdown * (1 + kIdleSms * idle) / device.dram_bytes_per_ns;
  const bool usual =
      problem.pass != Pass::kEvaluation && !problem.residual && is_usual(problem.type, plan);
  const double batch_ns = kBatchNs * (usual ? kUsualShare : 1);
  const bool backward = problem.pass == Pass::kBackward, streams = plan.cache_hints & kStreams;
  const int batch_values = kThreads * batch_rows(problem) * kVectorBytes / bytes_of(problem.type);
  const double silu_ns = problem.groups > 0 ? batch_values * kSiluValueNs : 0;

  // A phase reads so many tensors' worth into the SMs and writes so many. L2 holds some.
  const auto phase_ns = [&](double read, double written, double in_l2) {
    const double lines = written > 0 ? 0 : read * plan.part_rows * access.lines_per_row;
    const double issue_ns = std::max(batch_ns, backward || written > 0 ? silu_ns : 0);
    const double sm_ns = plan.batches * issue_ns + lines * kLineNs;
    const double tensors =
        std::max(written + std::max(read - in_l2, 0.0), (read + written) / kL2OverDram);
    return soft_max(sm_ns, tensors * wave_ns);
  };
  const auto streamed_ns = [&](double tensors) {
    return kStreamingTime * tensors * tensor_bytes / device.dram_bytes_per_ns;
  };

  const double residual = problem.residual ? 1 : 0;
  if (problem.pass == Pass::kEvaluation) {
    return streams ? kWaveNs + kLaunchNs + streamed_ns(2 + residual)
                   : plan.waves * (kWaveNs + phase_ns(1 + residual, 1, 0));
  }
  const double first_ns = kWaveNs + meeting_ns(problem, plan) +
                          (backward ? phase_ns(2 + residual, residual, 0) : phase_ns(1, 0, 0));
  const double read = backward ? 2 * plan.reread_share : plan.reread_share + residual;
  const double groups_ns =
      problem.groups == 0 ? 0
      : plan.meeting == Meeting::kTwoPass
          ? kLaunchNs * (streams ? 1 : 2)
          : (in_teams(problem, plan) ? -kTeamsGainNs : kGroupJoinNs) * plan.waves;
  if (streams && plan.meeting == Meeting::kTwoPass) {
    return plan.waves * first_ns + groups_ns + kHandOverNs + streamed_ns(read + 1);
  }
  const double left = static_cast<double>(plan.streamed_batches) / plan.batches, kept = 1 - left;
  const double left_read = left * (backward ? 2 : 1 + residual);
  const double in_l2 = std::min(kUsableL2 * static_cast<double>(device.l2_bytes) / wave_bytes,
                                (backward ? 2 : 1) * (plan.reread_share - left));
  const double second_ns = kept * phase_ns((read - left_read) / kept, 1, in_l2 / kept);
  return plan.waves * (first_ns + second_ns) + groups_ns +
         (streams ? kHandOverNs + streamed_ns(left_read + left) : 0);
}

}  // namespace gpuwhy::norm
