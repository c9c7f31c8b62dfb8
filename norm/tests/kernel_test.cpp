#include <gmock/gmock.h>

#include <cmath>
#include <cstdlib>
#include <random>
#include <set>

#include "emulator/emulator.h"
#include "geometry.h"
#include "trial.h"

namespace gpuwhy::norm {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr std::array kTypes = {Type::kFloat32, Type::kFloat16, Type::kBFloat16};

Options meeting_by(Meeting meeting) { return {.meeting = static_cast<int>(meeting)}; }

class Kernels : public testing::Test {
  void TearDown() override { emulator() = {}; }
};

// GPUWHY_NORM_TRIALS=2000 makes a longer search.
TEST_F(Kernels, RandomLayersUnderRandomPlansAgreeWithFloat64) {
  const char* asked = std::getenv("GPUWHY_NORM_TRIALS");
  std::mt19937 random;
  const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
  emulator().device.shared_bytes = 68 << 10;
  std::set<Meeting> meetings;
  std::set<int> accesses;
  int in_waves = 0, in_registers = 0;
  for (int left = asked ? std::atoi(asked) : 70; left > 0 && !HasFailure(); --left) {
    Trial trial = {.rows = 2 + below(8 << below(9)),
                   .channels = (1 + below(20)) << below(4),
                   .type = kTypes[below(3)],
                   .parameter_type = kTypes[below(3)],
                   .training = below(6) > 0,
                   .relu = below(2) > 0,
                   .residual = below(3) == 0,
                   .affine = below(6) > 0,
                   .in_place = below(6) == 0,
                   .padding = below(6) == 0 ? 1 + below(4) : 0};
    if (below(2)) trial.channels = (trial.channels + 7) / 8 * 8;
    std::vector<Plan> plans;
    while (plans.empty()) {
      plans = candidate_plans({trial.rows, trial.channels, trial.type}, current_device(),
                              {.meeting = below(5)});
    }
    const Plan& plan = plans[below(static_cast<int>(plans.size()))];
    trial.options = {.meeting = static_cast<int>(plan.meeting),
                     .lanes = plan.lanes,
                     .parts = plan.parts,
                     .depth = 1 + below(kDeepest),
                     .cache_hints = below(64)};
    if (below(3) == 0) {
      trial.parameter_type = Type::kFloat32;
      trial.options.depth = trial.options.cache_hints = kAny;
    }
    const Plan ran = run_trial(trial).backward;
    meetings.insert(ran.meeting);
    accesses.insert(ran.access_bytes);
    in_waves += ran.waves > 1;
    in_registers += ran.register_batches > 0;
  }
  EXPECT_EQ(meetings.size(), 5u);
  EXPECT_EQ(accesses, std::set({2, 4, 8, 16}));
  EXPECT_THAT(emulator().variants, testing::IsSupersetOf({Variant::kInPieces, Variant::kWhole,
                                                          Variant::kUsual, Variant::kStreaming}));
  EXPECT_GT(in_waves, 0);
  EXPECT_GT(in_registers, 0);
}

TEST_F(Kernels, TensorTooLargeForTheChipUsesEveryRegisterAndIsReadAgainInPart) {
  for (const bool fused : {false, true}) {
    const Outcome outcome = run_trial(
        {.rows = 2203,
         .channels = 128,
         .type = fused ? Type::kBFloat16 : Type::kFloat16,
         .relu = fused,
         .residual = fused,
         .options = {.meeting = static_cast<int>(Meeting::kGrid), .lanes = 16, .parts = 2}});
    EXPECT_EQ(outcome.forward.register_batches, kForwardRegisterBatches);
    EXPECT_EQ(outcome.backward.register_batches, kBackwardRegisterBatches);
    EXPECT_GT(outcome.forward.reread_share, 0);
  }
}

TEST_F(Kernels, ShortBlocksWriteAfterTheSumsOrWithout) {
  for (const int channels : {40, 368}) {
    for (const bool training : {true, false}) {
      for (const bool fused : {false, true}) {
        const int meeting = training ? static_cast<int>(Meeting::kTwoPass) : kAny;
        const Outcome outcome =
            run_trial({.rows = 60'001 / channels,
                       .channels = channels,
                       .type = fused ? Type::kFloat32 : Type::kFloat16,
                       .training = training,
                       .relu = fused,
                       .residual = fused,
                       .options = {.meeting = meeting, .cache_hints = kStreams}});
        EXPECT_EQ(outcome.forward.cache_hints, kStreams);
        EXPECT_GT(outcome.forward.parts, 1);
      }
    }
  }
}

TEST_F(Kernels, ShortBlocksWriteWhatAPersistentGridCouldNotKeep) {
  emulator().device.sms = 2;
  emulator().device.l2_bytes = 128 << 10;
  for (const int channels : {40, 368}) {
    for (const bool fused : {false, true}) {
      emulator().variants.clear();
      const Options options = {.meeting = static_cast<int>(Meeting::kGridTwoLevel),
                               .lanes = channels == 40 ? 5 : 24,
                               .cache_hints = kStreams};
      run_trial({.rows = channels == 40 ? 8111 : 1613,
                 .channels = channels,
                 .type = Type::kFloat16,
                 .relu = fused,
                 .residual = fused,
                 .in_place = fused,
                 .options = options});
      EXPECT_THAT(emulator().variants, ElementsAre(Variant::kWhole, Variant::kStreaming,
                                                   Variant::kWhole, Variant::kStreaming));
      EXPECT_EQ(emulator().last_launch.runs.count, 2);
    }
  }
}

TEST_F(Kernels, WideTilesGiveAThreadTwoChannels) {
  emulator().device.l2_bytes = 128 << 10;
  for (const Trial& shape : std::initializer_list<Trial>{
           {.rows = 90, .channels = 260, .parameter_type = Type::kBFloat16, .relu = true},
           {.rows = 45, .channels = 512, .type = Type::kBFloat16, .relu = true, .residual = true},
           {.rows = 803, .channels = 368, .type = Type::kFloat16, .in_place = true}}) {
    Trial trial = shape;
    trial.options = {.lanes = trial.channels * bytes_of(trial.type) / 16,
                     .parts = trial.rows > 100 ? 2 : 5,
                     .cache_hints = kStreams};
    emulator().variants.clear();
    run_trial(trial);
    EXPECT_THAT(emulator().variants, testing::Contains(Variant::kWide).Times(2));
  }
  EXPECT_EQ(emulator().variants.back(), Variant::kStreaming);
}

TEST_F(Kernels, TheUsualKernelGivesTheBitsOfTheGeneralOne) {
  for (const int rows : {70, 400, 2900}) {  // Shorter than the ring, in it, and beyond the chip.
    Trial trial = {.rows = rows, .channels = 136, .type = Type::kFloat16, .relu = rows == 400};
    trial.options = {.meeting = static_cast<int>(Meeting::kGridTwoLevel), .lanes = 17, .parts = 2};
    const auto bits_by = [&](int cache_hints, Variant variant) {
      emulator().variants.clear();
      trial.options.cache_hints = cache_hints;
      const std::string bits = run_trial(trial).bits;
      EXPECT_THAT(emulator().variants, Each(variant));
      return bits;
    };
    EXPECT_TRUE(bits_by(kEvictLastReads, Variant::kUsual) == bits_by(0, Variant::kWhole));
  }
}

TEST_F(Kernels, SumsOfManyBlocksTakeSeveralTrips) {
  emulator().device.sms = emulator().cooperative_blocks = 12;
  for (const Meeting meeting : {Meeting::kGrid, Meeting::kGridTwoLevel, Meeting::kTwoPass}) {
    const Options options = {.meeting = static_cast<int>(meeting), .lanes = 25, .parts = 12};
    const Trial trial = {.rows = 141, .channels = 200, .type = Type::kFloat16, .options = options};
    EXPECT_GT(run_trial(trial).forward.parts, kSumsPerTrip);
  }
}

TEST_F(Kernels, BitsDoNotDependOnTheOrderOfThreads) {
  for (const Meeting meeting : {Meeting::kCluster, Meeting::kGrid, Meeting::kGridTwoLevel}) {
    const Trial trial = {.rows = 700, .channels = 40, .options = meeting_by(meeting)};
    EXPECT_TRUE(run_trial(trial).bits == run_trial(trial).bits);
  }
}

TEST_F(Kernels, OddChannelCount) { run_trial({.rows = 10000, .channels = 65}); }

TEST_F(Kernels, EvaluationWithHalfParameters) {
  run_trial({.rows = 5000,
             .channels = 64,
             .type = Type::kFloat16,
             .parameter_type = Type::kFloat16,
             .training = false});
}

TEST_F(Kernels, LargeMeanWithUnitVariance) {
  run_trial({.rows = 30000, .channels = 8, .mean = 1e5});
  run_trial({.rows = 30000, .channels = 8, .mean = 1e5, .options = {.parts = 1}});
}

TEST_F(Kernels, OutlierInTheFirstRow) {
  run_trial({.rows = 30000, .channels = 8, .first_row = 1e4, .options = {.parts = 1}});
}

TEST_F(Kernels, OneChannel) { run_trial({.rows = 65536, .channels = 1}); }

TEST_F(Kernels, OneValueAChannelIsForEvaluationOnly) {
  run_trial({.rows = 1, .channels = 24, .training = false});
  const auto train = [] { run_trial({.rows = 1, .channels = 24}); };
  EXPECT_THAT(train, ThrowsMessage<Error>(HasSubstr("more than one value a channel")));
}

TEST_F(Kernels, GridLargerThanTheContextHoldsFallsBack) {
  emulator().cooperative_blocks = 1;
  const Trial trial = {.rows = 900, .channels = 32, .options = meeting_by(Meeting::kGrid)};
  EXPECT_NE(run_trial(trial).forward.meeting, Meeting::kGrid);
  const Trial wide = {.rows = 102, .channels = 368, .options = {.lanes = 92}};
  EXPECT_NE(run_trial(wide).forward.meeting, Meeting::kGridTwoLevel);
}

TEST_F(Kernels, NanStaysInItsChannelEvenWithTheBitsThatMeanAbsent) {
  Array x(Type::kFloat32, 400), y(Type::kFloat32, 400), workspace(Type::kFloat32, 1000);
  for (int i = 1; i < 400; ++i) x.set(i, i / 4 % 2);
  forward({.rows = 100,
           .channels = 4,
           .relu = 1,
           .input = x.data(),
           .workspace = workspace.data(),
           .workspace_bytes = 4000},
          {.output = y.data()}, meeting_by(Meeting::kGridTwoLevel));
  EXPECT_TRUE(std::isnan(y[396]));
  EXPECT_NEAR(y[397], 1, 1e-4);
}

TEST_F(Kernels, ElementsPastTwoToThe32AreAddressed) {
  emulator().device.sms = 20000;
  emulator().last_part_only = true;
  constexpr std::int64_t kRows = (1 << 24) + 5, kChannels = 256, kLast = kRows * kChannels - 1;
  Array x(Type::kBFloat16, kLast + 1), mean(Type::kFloat32, kChannels);
  for (int c = 0; c < kChannels; ++c) mean.set(c, 4);
  x.set(kLast, 10);
  forward({.rows = kRows,
           .channels = kChannels,
           .type = Type::kBFloat16,
           .training = 0,
           .input = x.data()},
          {.output = x.data(), .running_mean = mean.data(), .running_variance = mean.data()},
          {.lanes = 32, .parts = 20000});
  EXPECT_EQ(x[kLast], 3);
  EXPECT_EQ(x[kLast - 1], -2);
}

TEST_F(Kernels, BadArgumentsAreNamed) {
  alignas(16) static char memory[4096];
  const auto refuses = [](const char* words, void (*spoil)(Layer&, Forward&, Backward&)) {
    auto* floats = reinterpret_cast<float*>(memory);
    Layer layer = {.rows = 8,
                   .channels = 4,
                   .input = memory,
                   .mean = floats,
                   .inverse_std = floats,
                   .workspace = memory + 1024,
                   .workspace_bytes = 1024};
    Forward there = {.output = memory};
    Backward back = {.grad_output = memory, .grad_input = memory};
    spoil(layer, there, back);
    const auto both = [&] { forward(layer, there), backward(layer, back); };
    EXPECT_THAT(both, ThrowsMessage<Error>(HasSubstr(words)));
  };
  refuses("input is null", [](Layer& l, auto&, auto&) { l.input = nullptr; });
  refuses("0 rows", [](Layer& l, auto&, auto&) { l.rows = 0; });
  refuses("-1 channels", [](Layer& l, auto&, auto&) { l.channels = -1; });
  refuses("tensor type 7", [](Layer& l, auto&, auto&) { l.type = Type{7}; });
  refuses("tensor's address", [](Layer& l, auto&, auto&) { l.input = memory + 2; });
  refuses("parameter's address", [](Layer& l, auto&, auto&) { l.weight = memory + 2; });
  refuses("has 8 bytes, and needs", [](Layer& l, auto&, auto&) { l.workspace_bytes = 8; });
  refuses("running statistics", [](Layer& l, auto&, auto&) { l.training = 0; });
  refuses("mean and inverse_std", [](Layer& l, auto&, auto&) { l.mean = nullptr; });
  refuses("epsilon", [](auto&, Forward& f, auto&) { f.epsilon = -1; });
  refuses("given together", [](auto&, Forward& f, auto&) { f.running_mean = memory; });
  refuses("given together", [](auto&, auto&, Backward& b) { b.output = memory; });
}

}  // namespace
}  // namespace gpuwhy::norm
