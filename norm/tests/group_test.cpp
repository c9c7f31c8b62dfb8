#include <gmock/gmock.h>

#include <cmath>
#include <cstdlib>
#include <cstring>
#include <random>
#include <set>

#include "emulator/emulator.h"
#include "geometry.h"
#include "trial.h"

namespace gpuwhy::norm {
namespace {

struct GroupTrial {
  int samples = 0;
  int rows = 0;
  int groups = 0;
  int width = 0;
  Type type = Type::kFloat32;
  Type parameter_type = Type::kFloat32;
  bool silu = true;
  bool affine = true;
  bool in_place = false;
  int padding = 0;
  double mean = 0;
  double gain = 1;  // Of the weights.
  Options options;
};

struct GroupTensors {
  const GroupTrial& t;
  int channels = t.groups * t.width;
  int all_groups = t.samples * t.groups;
  std::int64_t size = std::int64_t{t.samples} * t.rows * channels;
  Array x{t.type, size, t.padding}, y{t.type, size}, dy{t.type, size, t.padding}, dx{t.type, size};
  Array weight{t.parameter_type, channels}, bias{t.parameter_type, channels};
  Array dweight{t.parameter_type, channels}, dbias{t.parameter_type, channels};
  Array mean{Type::kFloat32, all_groups}, inverse_std{Type::kFloat32, all_groups};
};

// Samples, rows and channels all differ in level, so that any wrong weighting of them shows.
void fill_groups(GroupTensors& a) {
  std::mt19937 random(a.size);
  const auto unit = [&] { return (static_cast<double>(random()) * 0x1p-31 - 1) * 1.732; };
  for (std::int64_t i = 0; i < a.size; ++i) {
    const std::int64_t row = i / a.channels, sample = row / a.t.rows;
    const double drift = static_cast<double>(row % a.t.rows) / a.t.rows;
    const auto level = static_cast<double>(i % a.channels % 5 + sample % 3);
    a.x.set(i, a.t.mean + level + drift + unit() * static_cast<double>(1 + sample % 2));
    a.dy.set(i, unit() + drift);
  }
  for (int c = 0; c < a.channels; ++c) {
    a.weight.set(c, a.t.affine ? a.t.gain * unit() : 1);
    a.bias.set(c, a.t.affine ? unit() : 0);
  }
}

struct ParameterGradient {
  double weight = 0, bias = 0, slack = 0;
};

bool judge_group(const GroupTensors& a, int group, std::vector<ParameterGradient>& sums) {
  const GroupTrial& t = a.t;
  std::vector<std::int64_t> places;
  for (int row = 0; row < t.rows; ++row) {
    const std::int64_t start = (std::int64_t{group / t.groups} * t.rows + row) * a.channels;
    for (int c = 0; c < t.width; ++c) places.push_back(start + (group % t.groups * t.width + c));
  }
  const auto n = static_cast<double>(places.size());
  double mean = 0, variance = 0;
  for (const auto i : places) mean += a.x[i] / n;
  for (const auto i : places) variance += (a.x[i] - mean) * (a.x[i] - mean) / n;
  const double inverse_std = 1 / std::sqrt(variance + kEpsilon);
  const double slack = kSumError + 2 * kFloatUlp * std::abs(mean) * inverse_std;
  bool ok =
      agrees("mean", a.mean, group, Type::kFloat32, mean, slack / inverse_std) &&
      agrees("inverse_std", a.inverse_std, group, Type::kFloat32, inverse_std, slack * inverse_std);

  std::vector<double> hats, flows;
  double mean_flow = 0, mean_product = 0;
  for (const auto i : places) {
    const std::int64_t c = i % a.channels;
    const double hat = (a.x[i] - mean) * inverse_std, z = hat * a.weight[c] + a.bias[c];
    const double sigmoid = t.silu ? 1 / (1 + std::exp(-z)) : 1;
    const double g = a.dy[i] * sigmoid * (1 + z * (1 - sigmoid));
    const double error = 2 * t.gain * slack * (1 + std::abs(hat));
    ok = ok && agrees("output", a.y, i, t.type, z * sigmoid, error);
    sums[c] = {sums[c].weight + g * hat, sums[c].bias + g, sums[c].slack + error};
    hats.push_back(hat);
    flows.push_back(g * a.weight[c]);
    mean_flow += flows.back() / n;
    mean_product += flows.back() * hat / n;
  }
  for (std::size_t k = 0; ok && k < places.size(); ++k) {
    ok = agrees("grad_input", a.dx, places[k], t.type,
                inverse_std * (flows[k] - mean_flow - hats[k] * mean_product),
                4 * t.gain * t.gain * slack * (1 + std::abs(hats[k])) * (1 + inverse_std));
  }
  return ok;
}

// The bits of all results, which it has judged against float64.
std::string run_groups(const GroupTrial& t) {
  SCOPED_TRACE(testing::Message() << t.samples << " x " << t.rows << " x " << t.groups << " x "
                                  << t.width << ", type " << static_cast<int>(t.type)
                                  << ", meeting " << t.options.meeting << ", lanes "
                                  << t.options.lanes << ", parts " << t.options.parts);
  GroupTensors a{t};
  fill_groups(a);
  GroupLayer layer = {.samples = t.samples,
                      .rows = t.rows,
                      .channels = a.channels,
                      .groups = t.groups,
                      .type = t.type,
                      .parameter_type = t.parameter_type,
                      .silu = t.silu,
                      .input = a.x.data(),
                      .weight = t.affine ? a.weight.data() : nullptr,
                      .bias = t.affine ? a.bias.data() : nullptr,
                      .mean = static_cast<float*>(a.mean.data()),
                      .inverse_std = static_cast<float*>(a.inverse_std.data())};
  layer.workspace_bytes = group_workspace_bytes(layer);
  const Array workspace(Type::kFloat32, static_cast<std::int64_t>(layer.workspace_bytes / 4));
  layer.workspace = std::memset(workspace.data(), 0x3f, layer.workspace_bytes);
  if (t.in_place) layer.input = std::memcpy(a.y.data(), a.x.data(), a.size * bytes_of(t.type));
  group_forward(layer, {a.y.data()}, t.options);
  layer.input = a.x.data();
  group_backward(layer, {a.dy.data(), a.dx.data(), a.dweight.data(), a.dbias.data()}, t.options);

  std::vector<ParameterGradient> sums(a.channels);
  bool ok = true;
  for (int group = 0; ok && group < a.all_groups; ++group) ok = judge_group(a, group, sums);
  for (int c = 0; ok && c < a.channels; ++c) {
    ok = agrees("grad_bias", a.dbias, c, t.parameter_type, sums[c].bias, sums[c].slack) &&
         agrees("grad_weight", a.dweight, c, t.parameter_type, sums[c].weight, sums[c].slack);
  }
  return a.y.bytes() + a.dx.bytes() + a.dweight.bytes() + a.dbias.bytes();
}

class GroupKernels : public testing::Test {
  void TearDown() override { emulator() = {}; }
};

// GPUWHY_NORM_TRIALS=2000 makes a longer search.
TEST_F(GroupKernels, RandomLayersUnderRandomPlansAgreeWithFloat64) {
  const char* asked = std::getenv("GPUWHY_NORM_TRIALS");
  std::mt19937 random;
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  emulator().device.shared_bytes = 68 << 10;
  std::set<Meeting> meetings;
  int in_waves = 0, across_tiles = 0;
  for (int left = asked ? std::atoi(asked) : 50; left > 0 && !HasFailure(); --left) {
    GroupTrial trial = {.samples = 1 + below(4),
                        .rows = 1 + below(4 << below(8)),
                        .groups = 1 + below(8),
                        .width = (1 + below(12)) << below(3),
                        .type = static_cast<Type>(below(3)),
                        .parameter_type = static_cast<Type>(below(3)),
                        .silu = below(3) > 0,
                        .affine = below(6) > 0,
                        .in_place = below(6) == 0,
                        .padding = below(6) == 0 ? 1 + below(4) : 0};
    const Problem problem = {.rows = trial.rows,
                             .channels = trial.groups * trial.width,
                             .type = trial.type,
                             .samples = trial.samples,
                             .groups = trial.groups};
    std::vector<Plan> plans;
    while (plans.empty()) plans = candidate_plans(problem, current_device(), {.meeting = below(5)});
    const Plan& plan = plans[below(std::min(static_cast<int>(plans.size()), 12))];
    trial.options = {.meeting = static_cast<int>(plan.meeting),
                     .lanes = plan.lanes,
                     .parts = plan.parts,
                     .depth = 1 + below(kDeepest),
                     .cache_hints = below(64)};
    if (below(3) == 0) {
      trial.parameter_type = trial.type;
      trial.options.depth = trial.options.cache_hints = kAny;
    }
    run_groups(trial);
    meetings.insert(plan.meeting);
    in_waves += plan.waves > 1;
    across_tiles += !has_whole_groups(problem, plan);
  }
  EXPECT_EQ(meetings.size(), 5u);
  EXPECT_THAT(emulator().variants,
              testing::IsSupersetOf({Variant::kInPieces, Variant::kWhole, Variant::kUsual}));
  EXPECT_THAT((std::array{in_waves, across_tiles}), testing::Each(testing::Gt(0)));
}

TEST_F(GroupKernels, StableDiffusionsWidthsAreReadOnce) {
  for (const int width : {4, 10, 30, 80}) {
    emulator().variants.clear();
    run_groups({2, 9, 32, width, Type::kFloat16, Type::kFloat16});
    EXPECT_THAT(emulator().variants, testing::SizeIs(3)) << "forward, backward and the parameters";
  }
}

TEST_F(GroupKernels, TeamsJoinGroupsThatShareVectors) {
  std::mt19937 random;
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  for (int seen = 0; seen < 24 && !HasFailure();) {
    const auto type = static_cast<Type>(below(3));
    const int vector = kVectorBytes / bytes_of(type);
    GroupTrial trial = {.samples = 1 + below(3),
                        .rows = 1 + below(4 << below(7)),
                        .groups = 2 << below(4),
                        .width = below(4) == 0 ? vector / 2 : vector + below(25),
                        .type = type,
                        .parameter_type = type,
                        .mean = type == Type::kFloat32 ? 1e4 * below(2) : 0};
    const Problem problem = {
        trial.rows,  trial.groups * trial.width, type, Pass::kForward, 0, 16, trial.samples,
        trial.groups};
    const auto plans = candidate_plans(problem, current_device(), {.meeting = seen % 3});
    if (plans.empty() || plans[0].access_bytes < kVectorBytes) continue;
    const Plan& plan = plans[below(static_cast<int>(plans.size()))];
    trial.options = {.meeting = seen++ % 3, .lanes = plan.lanes, .parts = plan.parts};
    emulator().variants.clear();
    run_groups(trial);
    EXPECT_EQ(emulator().variants.front(), Variant::kUsual);
  }
}

TEST_F(GroupKernels, GroupWiderThanAnyTile) {
  run_groups({2, 5, 1, 1000, Type::kBFloat16});
  run_groups({1, 7, 3, 257});
}

TEST_F(GroupKernels, ShortBlocksWriteEachSample) {
  const Options options = {.meeting = static_cast<int>(Meeting::kTwoPass), .cache_hints = kStreams};
  run_groups({.samples = 3,
              .rows = 77,
              .groups = 4,
              .width = 90,
              .type = Type::kFloat16,
              .options = options});
  EXPECT_THAT(emulator().variants, testing::Contains(Variant::kStreaming).Times(2));
}

TEST_F(GroupKernels, SampleTooLargeForTheChip) {
  const Options options = {.meeting = static_cast<int>(Meeting::kGrid), .lanes = 16, .parts = 2};
  run_groups({.samples = 2,
              .rows = 2203,
              .groups = 32,
              .width = 4,
              .type = Type::kFloat16,
              .options = options});
  const Problem problem = {2203, 128, Type::kFloat16, Pass::kForward, 0, 16, 2, 32};
  const Plan plan = make_plan(problem, current_device(), options);
  EXPECT_EQ(plan.register_batches, kForwardRegisterBatches);
  EXPECT_GT(plan.reread_share, 0);
}

TEST_F(GroupKernels, ManySamplesOfOneRow) { run_groups({83, 1, 2, 8}); }

TEST_F(GroupKernels, LargeMeanWithUnitVariance) {
  run_groups({.samples = 2, .rows = 3000, .groups = 2, .width = 10, .mean = 1e5});
}

TEST_F(GroupKernels, SiluFarFromZeroIsFinite) {
  run_groups({.samples = 1, .rows = 50, .groups = 2, .width = 4, .gain = 300});
}

TEST_F(GroupKernels, BitsDoNotDependOnTheOrderOfThreads) {
  for (const Meeting meeting : {Meeting::kCluster, Meeting::kGrid, Meeting::kGridTwoLevel}) {
    const GroupTrial trial = {.samples = 3,
                              .rows = 90,
                              .groups = 4,
                              .width = 10,
                              .options = {.meeting = static_cast<int>(meeting)}};
    EXPECT_TRUE(run_groups(trial) == run_groups(trial));
  }
}

TEST_F(GroupKernels, GridLargerThanTheContextHoldsFallsBack) {
  emulator().cooperative_blocks = 1;
  run_groups({.samples = 1,
              .rows = 900,
              .groups = 2,
              .width = 16,
              .options = {.meeting = static_cast<int>(Meeting::kGrid)}});
}

TEST_F(GroupKernels, BadArgumentsAreNamed) {
  alignas(16) static char memory[4096];
  const auto refuses = [](const char* words, void (*spoil)(GroupLayer&)) {
    auto* floats = reinterpret_cast<float*>(memory);
    GroupLayer layer = {.samples = 2,
                        .rows = 4,
                        .channels = 4,
                        .groups = 2,
                        .input = memory,
                        .mean = floats,
                        .inverse_std = floats,
                        .workspace = memory + 1024,
                        .workspace_bytes = 1024};
    spoil(layer);
    const auto both = [&] {
      group_forward(layer, {memory}), group_backward(layer, {memory, memory});
    };
    EXPECT_THAT(both, testing::ThrowsMessage<Error>(testing::HasSubstr(words)));
  };
  refuses("input is null", [](GroupLayer& l) { l.input = nullptr; });
  refuses("one group or more", [](GroupLayer& l) { l.groups = 0; });
  refuses("4 channels into 3 groups", [](GroupLayer& l) { l.groups = 3; });
  refuses("0 samples", [](GroupLayer& l) { l.samples = 0; });
  refuses("1073741824 samples", [](GroupLayer& l) { l.samples = 1 << 30; });
  refuses("has 8 bytes, and needs", [](GroupLayer& l) { l.workspace_bytes = 8; });
  refuses("mean and inverse_std", [](GroupLayer& l) { l.mean = nullptr; });
}

}  // namespace
}  // namespace gpuwhy::norm
