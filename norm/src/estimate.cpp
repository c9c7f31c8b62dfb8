// The constants are fitted to the plans that `bench/norm_sweep.py --plans` timed on an H200.
#include "estimate.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "geometry.h"
#include "runtime.h"

namespace gpuwhy::norm {
namespace {

constexpr double kWaveNs = 1600;  // For the first bytes to come, and for a block to join its sums.
constexpr double kClusterNs = 950;
constexpr double kGridNs = 800;
constexpr double kSecondLevelNs = 500;
constexpr double kArrivalNs = 400;  // Lost by the last warp, unless it has no rows.
constexpr double kWideNs = 2000;    // For a second channel a thread, in a kernel with no constants.
constexpr double kSumNs = 0.25;     // For a block to read another's sum.
constexpr double kLaunchNs = 2500;
constexpr double kBatchNs = 320;     // For an SM to issue one batch of one phase.
constexpr double kLineNs = 0.7;      // For an SM to ask for a line, in a phase that only reads.
constexpr double kUsableL2 = 0.18;   // The halves of L2 mirror each other, and writes take room.
constexpr double kL2OverDram = 1.5;  // In bandwidth.
constexpr double kStreamingTime = 0.93;  // Over that of blocks that each keep to a part.
constexpr double kStreamingLaunchNs = 4000;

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
                1 + 0.12 * lines + 2.3 * waste(bytes, row_bytes, 32) + 3.0 / bytes};
  if (plan.waves > 1) {
    // The rest of a line comes in another wave, long after L2 has let it go.
    const std::int64_t span = std::int64_t{bytes} * plan.tiles_at_once;
    access.slowdown *=
        1 + 0.47 * waste(span, row_bytes, kLineBytes) + 9 / static_cast<double>(span);
  }
  return access;
}

double meeting_ns(const Problem& problem, const Plan& plan) {
  const double sums_ns = kSumNs * plan.parts * layout_of(problem, plan).slicers.width;
  const double arrival_ns = plan.lanes * plan.thread_rows > kThreads - 32 ? kArrivalNs : 0;
  switch (plan.meeting) {
    case Meeting::kNone:
      return 0;
    case Meeting::kCluster:
      return kClusterNs;
    case Meeting::kGrid:
      return kGridNs + sums_ns + arrival_ns / plan.waves;
    case Meeting::kGridTwoLevel:
      return kGridNs + kSecondLevelNs + sums_ns + arrival_ns / plan.waves +
             (is_wide(problem.type, plan) ? kWideNs : 0);
    case Meeting::kTwoPass:
      return kLaunchNs + sums_ns;
  }
  return 0;
}

// Two limits that are close both count.
double soft_max(double a, double b) { return std::pow(std::pow(a, 8) + std::pow(b, 8), 1.0 / 8); }

}  // namespace

double estimate_ns(const Problem& problem, const Device& device, const Plan& plan) {
  const Access access = access_of(problem, plan);
  const double tensor_bytes =
      static_cast<double>(problem.rows) * problem.channels * bytes_of(problem.type);
  const double wave_bytes = tensor_bytes / plan.waves;

  // A phase reads so many tensors' worth into the SMs and writes so many. L2 holds some.
  const auto phase_ns = [&](double read, double written, double in_l2) {
    const double lines = written > 0 ? 0 : read * plan.part_rows * access.lines_per_row;
    const double sm_ns = plan.batches * kBatchNs + lines * kLineNs;
    const double tensors =
        std::max(written + std::max(read - in_l2, 0.0), (read + written) / kL2OverDram);
    return soft_max(sm_ns, tensors * wave_bytes * access.slowdown / device.dram_bytes_per_ns);
  };
  const auto streamed_ns = [&](double tensors) {
    return kStreamingLaunchNs + kStreamingTime * tensors * tensor_bytes / device.dram_bytes_per_ns;
  };

  const bool backward = problem.pass == Pass::kBackward, streams = plan.cache_hints & kStreams;
  const double residual = problem.residual ? 1 : 0;
  if (problem.pass == Pass::kEvaluation) {
    return streams ? kWaveNs + streamed_ns(2 + residual)
                   : plan.waves * (kWaveNs + phase_ns(1 + residual, 1, 0));
  }
  const double first_ns = kWaveNs + meeting_ns(problem, plan) +
                          (backward ? phase_ns(2 + residual, residual, 0) : phase_ns(1, 0, 0));
  const double read = backward ? 2 * plan.reread_share : plan.reread_share + residual;
  if (streams && plan.meeting == Meeting::kTwoPass) {
    return plan.waves * first_ns + streamed_ns(read + 1);
  }
  const double left = static_cast<double>(plan.streamed_batches) / plan.batches, kept = 1 - left;
  const double left_read = left * (backward ? 2 : 1 + residual);
  const double in_l2 = std::min(kUsableL2 * static_cast<double>(device.l2_bytes) / wave_bytes,
                                (backward ? 2 : 1) * (plan.reread_share - left));
  const double second_ns = kept * phase_ns((read - left_read) / kept, 1, in_l2 / kept);
  return plan.waves * (first_ns + second_ns) + (streams ? streamed_ns(left_read + left) : 0);
}

}  // namespace gpuwhy::norm
