#include <algorithm>
#include <climits>
#include <numeric>
#include <optional>

#include "estimate.h"
#include "geometry.h"
#include "runtime.h"

namespace gpuwhy::norm {
namespace {

using std::to_string;

constexpr std::int64_t kMostSums = 1 << 19;  // Holds the workspace to 4 MB, plus one row.
constexpr std::int64_t kMostElements = std::int64_t{1} << 46;
constexpr int kL2Percent = 40;  // What L2 still has of the last reads.

bool allows(int option, int value) { return option == kAny || option == value; }

// Each count that fills the device with some number of tiles, and round ones between.
std::vector<int> part_counts(int sms, const Options& options) {
  if (options.parts != kAny) {
    if (options.parts < 1 || options.parts > sms) return {};
    return {options.parts};
  }
  std::vector<int> counts;
  for (int parts = 1; parts <= sms; ++parts) {
    if (parts == sms / (sms / parts) || parts % 16 == 0 || parts <= kLargestCluster) {
      counts.push_back(parts);
    }
  }
  return counts;
}

// Each width of a tile, in vectors.
std::vector<int> lane_counts(const Problem& problem) {
  const int vector = kVectorBytes / bytes_of(problem.type);
  std::vector<int> counts(divide_up(std::min(problem.channels, kThreads), vector));
  std::iota(counts.begin(), counts.end(), 1);
  if (problem.groups == 0 && problem.channels > kThreads && problem.channels <= kWideChannels &&
      problem.channels % vector == 0 && problem.alignment % kVectorBytes == 0) {
    counts.push_back(problem.channels / vector);
  }
  return counts;
}

// Cuts the tensor into tiles of `lanes` vectors and at most `parts` parts.
std::optional<Plan> cut(const Problem& problem, int lanes, int parts) {
  const std::int64_t row_bytes = std::int64_t{problem.channels} * bytes_of(problem.type);
  Plan plan;
  plan.access_bytes = static_cast<int>(std::gcd(row_bytes, std::gcd(problem.alignment, 16)));
  plan.lanes = lanes;
  plan.tiles = static_cast<int>(divide_up(row_bytes, lanes * kVectorBytes));
  // A thread's rows lie less than 4 GB apart.
  plan.thread_rows =
      static_cast<int>(std::min<std::int64_t>(kThreads / lanes, UINT_MAX / row_bytes));

  // Where a block reads whole rows, its warps should start on a sector, and long parts on a line.
  std::int64_t part_rows = divide_up(problem.rows, parts);
  if (plan.tiles == 1 && row_bytes % 32 != 0) plan.thread_rows -= plan.thread_rows % 2;
  if (plan.tiles == 1 && row_bytes % 128 != 0) {
    const int unit = part_rows > 256 ? 8 : 2;
    part_rows = divide_up(part_rows, unit) * unit;
  }
  if (part_rows > INT_MAX / 2) return std::nullopt;
  plan.part_rows = static_cast<int>(part_rows);
  plan.parts = static_cast<int>(divide_up(problem.rows, part_rows));

  plan.batches = static_cast<int>(divide_up(part_rows, plan.thread_rows * batch_rows(problem)));
  return plan;
}

// The same cut with each warp on whole cache lines, where that is another one.
std::optional<Plan> on_whole_lines(const Problem& problem, Plan plan) {
  const std::int64_t row_bytes = std::int64_t{problem.channels} * bytes_of(problem.type);
  const auto unit = static_cast<int>(kLineBytes / std::gcd<std::int64_t>(row_bytes, kLineBytes));
  if (plan.tiles > 1 || plan.access_bytes < kVectorBytes || plan.thread_rows < unit ||
      plan.thread_rows % unit == 0 || plan.part_rows % unit != 0) {
    return std::nullopt;
  }
  plan.thread_rows -= plan.thread_rows % unit;
  plan.batches =
      static_cast<int>(divide_up(plan.part_rows, plan.thread_rows * batch_rows(problem)));
  plan.cache_hints = kWholeLines;
  return plan;
}

// How many tiles can be worked on at once. Zero if the blocks cannot meet in that way.
int room_for_tiles(const Problem& problem, const Device& device, const Options& options,
                   const Plan& plan) {
  const int room = (device.sms - options.spare_sms) / plan.parts;
  if (is_wide(problem.type, plan) && plan.meeting != Meeting::kGridTwoLevel) return 0;
  if (problem.pass == Pass::kEvaluation) return plan.meeting == Meeting::kNone ? room : 0;
  if (!has_whole_groups(problem, plan) && plan.meeting != Meeting::kTwoPass) return 0;
  const bool sums_fit =
      plan.parts == 1 || std::int64_t{plan.parts} * problem.samples * problem.channels <= kMostSums;
  switch (plan.meeting) {
    case Meeting::kNone:
      return plan.parts == 1 ? room : 0;
    case Meeting::kCluster:
      if (plan.parts == 1 || plan.parts > kLargestCluster) return 0;
      // Groups leave their channels' totals in the workspace, after a row for each part.
      if (problem.groups > 0 && !sums_fit) return 0;
      return std::min(room, device.clusters[plan.parts]);
    case Meeting::kGrid:
    case Meeting::kGridTwoLevel:
      return plan.parts > 1 && sums_fit && device.cooperative && options.persistent ? room : 0;
    case Meeting::kTwoPass:
      return sums_fit ? room : 0;
  }
  return 0;
}

// Shares a part's batches out among shared memory, registers and a second read.
bool place_batches(const Problem& problem, const Device& device, const Options& options,
                   Plan& plan) {
  const bool backward = problem.pass == Pass::kBackward;
  const int room = device.shared_bytes - kFixedSharedBytes;
  const int side_bytes = !problem.residual ? 0 : backward ? kBatchBytes / 2 : kBatchBytes;
  const int wanted = options.depth != kAny ? options.depth : device.async_copy ? kUsualDepth : 1;
  plan.depth = std::min({wanted, kDeepest, plan.batches, room / (kBatchBytes + side_bytes)});
  if (plan.depth < 1) return false;

  plan.shared_batches = plan.depth;
  if (plan.meeting == Meeting::kTwoPass) {
    plan.reread_share = 1;
  } else if (problem.pass != Pass::kEvaluation) {
    plan.shared_batches = std::min(plan.batches, (room - plan.depth * side_bytes) / kBatchBytes);
    int registers = backward ? kBackwardRegisterBatches : kForwardRegisterBatches;
    if (plan.access_bytes < kVectorBytes) registers = 0;  // Gathering the pieces needs them.
    if (options.register_batches >= 0) registers = std::min(registers, options.register_batches);
    plan.register_batches = std::min(registers, plan.batches - plan.shared_batches);
    plan.reread_share =
        1 - static_cast<double>(plan.register_batches + plan.shared_batches) / plan.batches;
  }
  plan.shared_bytes =
      kFixedSharedBytes + plan.shared_batches * kBatchBytes + plan.depth * side_bytes;
  return true;
}

int evictions(const Problem& problem, const Device& device, const Options& options,
              const Plan& plan) {
  if (options.cache_hints != kAny) return options.cache_hints & (kEvictLastReads | kEvictWrites);
  if (!device.async_copy || plan.meeting == Meeting::kTwoPass || problem.pass == Pass::kEvaluation)
    return 0;
  if (problem.groups > 0) return kEvictLastReads;  // Their usual kernel gains more.
  // An output that fits in L2 is left there for the next kernel.
  const bool needs_room = plan.waves > 1 || (plan.reread_share > 0.2 && plan.reread_share < 0.55);
  return kEvictLastReads | (needs_room ? kEvictWrites : 0);
}

// The same plan with short blocks at its end. A grid with two levels leaves them the batches of
// each part that are neither on the chip nor likely to be in L2.
Plan with_streaming(const Problem& problem, const Device& device, const Options& options,
                    Plan plan) {
  plan.cache_hints |= kStreams;
  if (plan.meeting != Meeting::kGridTwoLevel || problem.groups > 0) return plan;
  // The short blocks would push the output out anyway.
  if (options.cache_hints == kAny) plan.cache_hints |= kEvictWrites;
  const std::int64_t in_l2 = device.l2_bytes * kL2Percent / 100 / device.sms / kBatchBytes;
  const std::int64_t last_rows = problem.rows - std::int64_t{plan.parts - 1} * plan.part_rows;
  const std::int64_t batches =
      std::min(plan.batches - plan.register_batches - plan.shared_batches - in_l2,
               (last_rows - 1) / (batch_rows(problem) * plan.thread_rows));
  plan.streamed_batches = static_cast<int>(std::max<std::int64_t>(batches, 0));
  return plan;
}

// With rows left to write, and where several such blocks fit on each of many SMs.
bool may_stream(const Problem& problem, const Device& device, const Options& options,
                const Plan& plan) {
  constexpr int kMostChannels = 1 << 16;
  constexpr int kMostRuns = 65535;  // The height of a grid.
  if (plan.meeting != Meeting::kTwoPass && problem.pass != Pass::kEvaluation &&
      plan.streamed_batches == 0) {
    return false;
  }
  if (plan.access_bytes < kVectorBytes || problem.channels > kMostChannels ||
      problem.rows > INT_MAX || problem.samples > kMostRuns || options.spare_sms > 0) {
    return false;
  }
  const Plan writing = streaming_plan(problem);
  if (options.cache_hints != kAny) {
    return (options.cache_hints & kStreams) && writing.shared_bytes <= device.shared_bytes;
  }
  return device.async_copy && 2 * writing.shared_bytes <= device.shared_bytes &&
         std::int64_t{writing.parts} * writing.tiles * problem.samples >=
             4 * kStreamingBlocks * device.sms;
}

// Adds each way in which the blocks of that cut can meet.
void add_plans(const Problem& problem, const Device& device, const Options& options,
               const Plan& shape, std::vector<Plan>& plans) {
  for (int meeting = 0; meeting <= static_cast<int>(Meeting::kTwoPass); ++meeting) {
    if (!allows(options.meeting, meeting)) continue;
    Plan plan = shape;
    plan.meeting = static_cast<Meeting>(meeting);
    const int room = room_for_tiles(problem, device, options, plan);
    if (room == 0 || !place_batches(problem, device, options, plan)) continue;
    const int tiles = plan.tiles * problem.samples;
    plan.waves = static_cast<int>(divide_up(tiles, room));
    plan.tiles_at_once = static_cast<int>(divide_up(tiles, plan.waves));
    plan.cache_hints |= evictions(problem, device, options, plan);
    const auto add = [&](Plan candidate) {
      candidate.estimate_ns = estimate_ns(problem, device, candidate);
      plans.push_back(candidate);
    };
    const Plan streaming = with_streaming(problem, device, options, plan);
    const bool streams = may_stream(problem, device, options, streaming);
    if (!streams || options.cache_hints == kAny) add(plan);
    if (streams) add(streaming);
  }
}

}  // namespace

void check_problem(const Problem& problem) {
  if (problem.type < Type::kFloat32 || problem.type > Type::kBFloat16) {
    throw Error("unknown tensor type " + to_string(static_cast<int>(problem.type)));
  }
  if (problem.channels < 1 || problem.channels > INT_MAX / 8 || problem.rows < 1 ||
      problem.rows > kMostElements / problem.channels) {
    throw Error("cannot normalise " + to_string(problem.rows) + " rows of " +
                to_string(problem.channels) + " channels");
  }
  if (problem.groups < 0 || (problem.groups > 0 && problem.channels % problem.groups != 0)) {
    throw Error("cannot cut " + to_string(problem.channels) + " channels into " +
                to_string(problem.groups) + " groups");
  }
  if (problem.groups > 0 && (problem.residual || problem.pass == Pass::kEvaluation)) {
    throw Error("group normalisation has no residual and no running statistics");
  }
  const std::int64_t most_samples = std::min<std::int64_t>(
      INT_MAX / 8 / problem.channels, kMostElements / problem.channels / problem.rows);
  if (problem.samples < 1 || problem.samples > (problem.groups > 0 ? most_samples : 1)) {
    throw Error("cannot normalise " + to_string(problem.samples) + " samples of " +
                to_string(problem.rows) + " rows of " + to_string(problem.channels) + " channels");
  }
  if (problem.alignment < 1 || problem.alignment % bytes_of(problem.type) != 0) {
    throw Error("a tensor's address is not a multiple of its element's size");
  }
}

std::vector<Plan> candidate_plans(const Problem& problem, const Device& device,
                                  const Options& options) {
  check_problem(problem);
  if (options.spare_sms < 0 || options.spare_sms >= device.sms) {
    throw Error("cannot spare " + to_string(options.spare_sms) + " of " + to_string(device.sms) +
                " SMs");
  }
  const std::vector<int> counts = part_counts(device.sms - options.spare_sms, options);

  std::vector<Plan> plans;
  for (const int lanes : lane_counts(problem)) {
    if (!allows(options.lanes, lanes)) continue;
    int last_parts = 0;
    for (const int parts : counts) {
      const std::optional<Plan> shape = cut(problem, lanes, parts);
      if (!shape || shape->parts == last_parts) continue;
      last_parts = shape->parts;
      const std::optional<Plan> lined = on_whole_lines(problem, *shape);
      const int asked = options.cache_hints == kAny ? kAny : options.cache_hints & kWholeLines;
      if (!lined || allows(asked, 0)) add_plans(problem, device, options, *shape, plans);
      if (lined && allows(asked, kWholeLines)) add_plans(problem, device, options, *lined, plans);
    }
  }
  std::stable_sort(plans.begin(), plans.end(),
                   [](const Plan& a, const Plan& b) { return a.estimate_ns < b.estimate_ns; });
  return plans;
}

Plan make_plan(const Problem& problem, const Device& device, const Options& options) {
  const std::vector<Plan> plans = candidate_plans(problem, device, options);
  if (plans.empty()) {
    throw Error("no plan for " + to_string(problem.rows) + " rows of " +
                to_string(problem.channels) + " channels suits this device and these options");
  }
  return plans.front();
}

std::size_t workspace_bytes(int channels, const Device& device) {
  const std::int64_t row = std::max(channels, 0);
  return static_cast<std::size_t>(std::min(row * device.sms, std::max(kMostSums, row)) + row) * 8;
}

}  // namespace gpuwhy::norm
