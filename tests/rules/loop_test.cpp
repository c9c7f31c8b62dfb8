// Each slow program is built with and without its fix, and the prediction is held against the
// difference.
#include <gmock/gmock.h>

#include <functional>

#include "import/load.h"
#include "rules/diagnosis.h"
#include "support/shared_profiles.h"
#include "support/timeline.h"

namespace gpuwhy {
namespace {

using enum CopyDirection;
using test::Timeline;
using testing::HasSubstr;
using testing::Not;

constexpr int kSteps = 100;

Profile looped(const std::function<void(Timeline&)>& step) {
  Timeline t;
  for (int i = 0; i < kSteps; ++i) step(t);
  return t.sync().finish();
}

const Finding* finding_of(const Diagnosis& diagnosis, std::string_view rule) {
  const auto found = std::ranges::find(diagnosis.findings, rule, &Finding::rule);
  return found == diagnosis.findings.end() ? nullptr : &*found;
}

Finding first_finding(const Profile& profile) {
  const Diagnosis diagnosis = diagnose(profile);
  return diagnosis.findings.empty() ? Finding{} : diagnosis.findings[0];
}

Finding expect_predicted(std::string_view rule, const Profile& slow, const Profile& fixed) {
  const Finding first = first_finding(slow);
  const auto saved_ns = static_cast<double>(slow.span.duration_ns() - fixed.span.duration_ns());
  EXPECT_EQ(first.rule, rule);
  EXPECT_NEAR(first.saving_ns.value, saved_ns, 0.06 * saved_ns);
  EXPECT_LE(first.saving_ns.low, saved_ns);
  EXPECT_GE(first.saving_ns.high, saved_ns);
  EXPECT_EQ(finding_of(diagnose(fixed), rule), nullptr);
  return first;
}

// Outermost first.
Index python_stack(Timeline& t, std::initializer_list<std::pair<const char*, unsigned>> lines) {
  Index stack = kNone;
  for (const auto& [file, line] : lines) {
    stack = t.builder().frame({stack, 0, {t.builder().intern(file), line}, 0, true});
  }
  return stack;
}

void train(Timeline& t) {
  t.copy_async(kHostToDevice, 100'000, 10 * kUs).compute(3 * kMs).kernel("net", 500 * kUs);
}

constexpr Nanos kWorkerStart = 400 * kMs;

// As `gpuwhy run` records it: no ranges, a sleeping thread with a few stacks, and a busy worker.
Profile one_worker(int cores) {
  Timeline t;
  const Index stack = python_stack(t, {{"/home/me/train.py", 25},
                                       {"/v/site-packages/torch/utils/data/dataloader.py", 700},
                                       {"/usr/lib/python3.12/queue.py", 180}});
  for (int i = 0; i < kSteps; ++i) {
    t.os_call("sem_clockwait", i == 0 ? kWorkerStart : 11 * kMs);
    if (i % 7 == 0) t.profile().os_calls.back().stack = stack;
    train(t);
  }
  const Index child = t.builder().process("host", 200), worker = t.builder().thread(child, 200);
  t.profile().processes[child].parent_pid = 100;
  t.profile().processes[0].cores = cores;
  for (Nanos ns = 0; ns < t.now(); ns += 50 * kMs) {
    t.profile().thread_samples.push_back({.time_ns = ns, .cpu_ns = ns, .thread = worker});
    t.profile().thread_samples.push_back({.time_ns = ns, .cpu_ns = ns / 5, .thread = 0});
  }
  return t.sync().finish();
}

TEST(InputStarvation, NamesTheLoopsLineAndTheWorkersThatKeepUp) {
  const Profile fixed =
      looped([](Timeline& t) { train(t.now() == 0 ? t.os_call("sem_wait", kWorkerStart) : t); });
  const Finding found = expect_predicted("input-starvation", one_worker(16), fixed);
  ASSERT_TRUE(found.location);
  EXPECT_EQ(found.location->file, "/home/me/train.py");
  EXPECT_EQ(found.location->line, 25);
  EXPECT_THAT(found.evidence[0], HasSubstr("1 worker, at 100%"));
  EXPECT_EQ(found.advice, "DataLoader(num_workers=8). 5 is the least that keeps up.");
}

TEST(InputStarvation, AdvisesNoMoreWorkersThanThereAreCores) {
  EXPECT_THAT(first_finding(one_worker(4)).advice, HasSubstr("num_workers=3"));
  EXPECT_THAT(first_finding(one_worker(2)).advice, HasSubstr("no cores for more workers"));
}

TEST(InputStarvation, CountsWorkersByTheirRounds) {
  int step = 0;
  const Profile two_workers = looped([&](Timeline& t) {
    t.push("_MultiProcessingDataLoaderIter.__next__").compute(step++ % 2 == 0 ? 14 * kMs : 0).pop();
    train(t);
  });
  EXPECT_THAT(expect_predicted("input-starvation", two_workers, looped(train)).evidence[0],
              HasSubstr("2 workers"));
}

TEST(InputStarvation, FindsAThreadThatPreparesItsOwnInput) {
  const auto work = [](Timeline& t) {
    t.copy_async(kHostToDevice, 4096, kUs).kernel("k", 4 * kMs);
  };
  expect_predicted("input-starvation", looped([&](Timeline& t) { work(t.compute(9 * kMs)); }),
                   looped(work));
}

TEST(InputStarvation, AnUnnamedPauseAmongRanksMayBeAWaitForTheOthers) {
  const Profile profile = looped([](Timeline& t) {
    for (const int rank : {0, 1}) train(t.rank(rank).os_call("poll", 9 * kMs));
  });
  EXPECT_EQ(finding_of(diagnose(profile), "input-starvation"), nullptr);
}

TEST(InputStarvation, OneRankOfAnMpiJobIsAmongRanks) {
  const Profile profile =
      looped([](Timeline& t) { train(t.push("MPI_Recv").compute(9 * kMs).pop()); });
  EXPECT_EQ(finding_of(diagnose(profile), "input-starvation"), nullptr);
}

TEST(InputStarvation, ALoopThatLoadsForItselfWithOneSpareCoreNeedsCheaperBatches) {
  Profile profile = looped([](Timeline& t) {
    const Index stack = python_stack(t, {{"train.py", 9}, {"torch/utils/data/dataloader.py", 700}});
    t.profile().stack_samples.push_back({t.now() + kMs, t.thread_index(), stack});
    train(t.compute(90 * kMs));
  });
  profile.processes[0].cores = 2;
  const Finding found = first_finding(profile);
  EXPECT_THAT(found.advice, HasSubstr("make a batch cheaper"));
  EXPECT_NEAR(found.saving_ns.value, kSteps * 45 * kMs, 100 * kMs);
  EXPECT_EQ(found.location.value_or(Location{}).line, 9);
}

TEST(InputStarvation, AWorkerThatWaitsForACoreIsBusy) {
  Profile profile = one_worker(2);
  for (ThreadSample& sample : profile.thread_samples) {
    sample.run_queue_ns = sample.cpu_ns - sample.cpu_ns / 3;
    sample.cpu_ns /= 3;
  }
  EXPECT_THAT(first_finding(profile).advice, HasSubstr("no cores for more workers"));
}

// OpenMP's threads spin for some time after each parallel operator.
void add_spinning_pool(Profile& profile, int threads) {
  for (int i = 0; i < threads; ++i) {
    const auto thread = static_cast<Index>(profile.threads.size());
    profile.threads.push_back(profile.threads[0]);
    for (Nanos ns = 0; ns < profile.span.end_ns; ns += 50 * kMs) {
      profile.thread_samples.push_back({.time_ns = ns, .cpu_ns = ns, .thread = thread});
    }
  }
  std::ranges::stable_sort(profile.thread_samples, {}, &ThreadSample::time_ns);
}

TEST(InputStarvation, AMathsLibrarysPoolIsNeitherWorkersNorInTheirWay) {
  Profile with_worker = one_worker(16);
  add_spinning_pool(with_worker, 3);
  EXPECT_THAT(first_finding(with_worker).evidence.at(0), HasSubstr("on 1 worker"));

  Profile alone = looped([](Timeline& t) { train(t.push("DataLoader").compute(9 * kMs).pop()); });
  alone.processes[0].cores = 16;
  add_spinning_pool(alone, 15);
  EXPECT_THAT(first_finding(alone).advice, HasSubstr("num_workers=4"));
}

TEST(InputStarvation, AFewStacksVouchForAllPausesBeforeTheSameKernel) {
  const auto step = [](Timeline& t) { train(t.kernel("zero_grad", 5 * kUs)); };
  int number = 0;
  const Profile slow = looped([&](Timeline& t) {
    const Index stack = python_stack(t, {{"train.py", 9}, {"torch/utils/data/dataloader.py", 700}});
    if (number++ % 5 == 0)
      t.profile().stack_samples.push_back({t.now() + kMs, t.thread_index(), stack});
    step(t.compute(9 * kMs));
  });
  expect_predicted("input-starvation", slow, looped(step));
  EXPECT_NEAR(diagnose(slow).accounting.step.share(Cause::kInput), 8.5 / 12, 0.03);
}

TEST(InputStarvation, ReadingFromAWorkerIsWaitingAndReadingAFileIsLoading) {
  const auto evidence = [](const char* innermost) {
    const Profile profile = looped([=](Timeline& t) {
      t.os_call("read", 9 * kMs).profile().os_calls.back().stack =
          python_stack(t, {{"torch/utils/data/dataloader.py", 700}, {innermost, 1}});
      train(t);
    });
    return first_finding(profile).evidence.at(0);
  };
  EXPECT_THAT(evidence("/usr/lib/python3.12/multiprocessing/connection.py"), HasSubstr("1 worker"));
  EXPECT_THAT(evidence("PIL/Image.py"), HasSubstr("loading a batch itself"));
}

TEST(InputStarvation, TensorsThatAreUploadedInARowAreOneBatch) {
  const Profile slow = looped([](Timeline& t) {
    train(t.os_call("sem_wait", 9 * kMs).copy_async(kHostToDevice, 100'000, 10 * kUs));
  });
  EXPECT_THAT(first_finding(slow).evidence.at(0), HasSubstr("points to 1 worker"));
}

// With no optimizer step between them, backward and the loader lie in one pause of the main thread.
TEST(InputStarvation, BackwardOnItsOwnThreadIsNoPartOfTheWait) {
  const auto accumulating = [](Nanos loader_ns) {
    return looped([=](Timeline& t) {
      const auto launch = [&](const char* name) {
        for (int i = 0; i < 10; ++i) t.compute(300 * kUs).kernel(name, 20 * kUs);
      };
      t.copy_async(kHostToDevice, 100'000, 10 * kUs);
      launch("forward");
      const Nanos start_ns = t.now();
      t.thread(2).at(start_ns);
      launch("backward");
      const Nanos backward_ns = t.now() - start_ns;
      t.thread(1).os_call("pthread_cond_wait", backward_ns).os_call("sem_wait", loader_ns);
    });
  };
  expect_predicted("input-starvation", accumulating(9 * kMs), accumulating(100 * kUs));
}

TEST(InputStarvation, AThreadThatWakesUpSlowGainsMoreThanItsWaits) {
  const auto saving_ns = [](Nanos first_launch_ns) {
    Profile profile = looped([](Timeline& t) {
      t.push("DataLoader").compute(9 * kMs).pop();
      for (const char* name : {"a", "b", "c"}) t.kernel(name, 10 * kUs).compute(kMs);
    });
    for (const GpuWork& work : profile.work) {
      if (profile.strings[profile.kernels[work.kernel].name] != "a") continue;
      profile.calls[work.call].end_ns = profile.calls[work.call].start_ns + first_launch_ns;
    }
    return first_finding(profile).saving_ns.value;
  };
  // A fifth or so of the 3 ms that follow each wait.
  EXPECT_NEAR(saving_ns(50 * kUs) - saving_ns(kUs), kSteps * 550 * kUs, kSteps * 100 * kUs);
}

TEST(InputStarvation, WaitsBehindABusyGpuCostNothing) {
  const Profile profile = looped([](Timeline& t) {
    t.os_call("sem_wait", 5 * kMs).copy_async(kHostToDevice, 4096, kUs).kernel("k", 9 * kMs);
  });
  EXPECT_EQ(first_finding(profile).rule, "");
}

TEST(InputStarvation, TellsRestartedWorkersFromSlowOnes) {
  Timeline t;
  for (int i = 0; i < 200; ++i) {
    train(t.push("_MultiProcessingDataLoaderIter.__next__")
              .compute(i % 50 == 0 ? 300 * kMs : 0)
              .pop());
  }
  EXPECT_THAT(first_finding(t.finish()).advice, HasSubstr("persistent_workers"));
}

// Bare, an epoch takes 1.79 s with one worker and 0.40 s with eight.
TEST(InputStarvation, PredictsTheMeasuredEpochOfMnist) {
  const Diagnosis starved = diagnose(load_profile({"tests/data/mnist_1_worker.json.gz"}));
  ASSERT_GE(starved.findings.size(), 2);
  EXPECT_EQ(starved.findings[0].rule, "input-starvation");
  EXPECT_NEAR(*payoff_of(starved, starved.findings[0]).speed_up, 1.79 / 0.40, 0.15 * 1.79 / 0.40);
  EXPECT_EQ(starved.findings[1].rule, "launch-bound");
  EXPECT_LT(starved.findings[1].saving_ns.value, 10 * kMs);
  EXPECT_GT(starved.findings[1].then_saves_ns->value, 100 * kMs);

  const Diagnosis fed = diagnose(load_profile({"tests/data/mnist_8_workers.json.gz"}));
  EXPECT_EQ(finding_of(fed, "input-starvation"), nullptr);
  EXPECT_NEAR(fed.baseline_ns, 400 * kMs, 20 * kMs);
}

TEST(LaunchBound, AGraphLeavesOnlyTheKernelsTime) {
  const Profile slow = looped([](Timeline& t) {
    for (const char* name : {"a", "b", "c", "d", "e"}) t.compute(25 * kUs).kernel(name, 4 * kUs);
  });
  const Profile fixed = looped([](Timeline& t) { t.graph({5, {"a", 5 * kUs}}); });
  expect_predicted("launch-bound", slow, fixed);
}

TEST(LaunchBound, TheProgramsOwnWorkIsNotLaunching) {
  const Profile profile = looped([](Timeline& t) {
    t.compute(900 * kUs);
    for (const char* name : {"a", "b", "c", "d", "e"}) t.kernel(name, 20 * kUs);
  });
  EXPECT_EQ(first_finding(profile).rule, "");
}

TEST(NeedlessSync, ReadingALossEachStepKeepsTheHostFromRunningAhead) {
  const auto work = [](Timeline& t) -> Timeline& { return t.compute(600 * kUs).kernel("k", kMs); };
  const Profile slow = looped([&](Timeline& t) { work(t).copy(kDeviceToHost, 4, 2 * kUs); });
  EXPECT_THAT(expect_predicted("needless-sync", slow, looped(work)).evidence[1],
              HasSubstr(".item()"));
}

// PyTorch does both with an asynchronous copy and a stream sync.
TEST(NeedlessSync, NamesTheScalarThatIsWaitedFor) {
  const auto work = [](Timeline& t) -> Timeline& { return t.compute(600 * kUs).kernel("k", kMs); };
  const auto finding = [&](CopyDirection direction, MemoryKind host) {
    const Profile slow =
        looped([&](Timeline& t) { work(t).copy_async(direction, 8, 2 * kUs, host).stream_sync(); });
    return expect_predicted("needless-sync", slow, looped(work));
  };
  const Finding item = finding(kDeviceToHost, MemoryKind::kPinned);
  EXPECT_THAT(item.evidence, testing::ElementsAre(HasSubstr("once a step"), HasSubstr(".item()")));
  EXPECT_THAT(finding(kHostToDevice, MemoryKind::kPageable).advice, HasSubstr("Upload such"));
}

TEST(NeedlessSync, AWaitBeforeAnMpiCallIsNeeded) {
  const auto rule = [](const char* range) {
    return first_finding(looped([=](Timeline& t) {
             t.kernel("k", kMs).sync().push(range).compute(300 * kUs).pop();
           }))
        .rule;
  };
  EXPECT_EQ(rule("MPI_Sendrecv"), "");
  EXPECT_EQ(rule("logging"), "needless-sync");
}

TEST(NeedlessSync, AWaitForResultsOrACheapOneIsNoFinding) {
  const Profile results = looped([](Timeline& t) {
    t.compute(600 * kUs).kernel("k", kMs).copy_async(kDeviceToHost, 65536, 5 * kUs).stream_sync();
  });
  EXPECT_EQ(first_finding(results).rule, "");
  EXPECT_EQ(first_finding(looped([](Timeline& t) { t.kernel("k", 5 * kMs).sync(); })).rule, "");
}

// 48 MB at 8 GB/s, and at the 24 GB/s of PCIe 4.
TEST(PageableCopy, PinningComesBeforeOverlapping) {
  const auto with = [](MemoryKind memory, Nanos ns) {
    return looped(
        [=](Timeline& t) { t.copy(kHostToDevice, 48'000'000, ns, memory).kernel("k", 3 * kMs); });
  };
  const Profile slow = with(MemoryKind::kPageable, 6 * kMs);
  expect_predicted("pageable-copy", slow, with(MemoryKind::kPinned, 2 * kMs));
  const Diagnosis diagnosis = diagnose(slow);
  ASSERT_NE(finding_of(diagnosis, "no-copy-overlap"), nullptr);
  EXPECT_NEAR(diagnosis.findings[1].saving_ns.value, kSteps * 2 * kMs, 10 * kMs);
}

TEST(PageableCopy, ASlowFirstStepGainsAsTheOthersDo) {
  const auto with = [](MemoryKind memory, Nanos ns) {
    Timeline t;
    for (int i = 0; i < 8; ++i) {
      t.push("step").copy(kHostToDevice, 48'000'000, ns, memory);
      t.compute(i == 0 ? 20 * kMs : 0).kernel("k", 100 * kUs).pop();
    }
    return t.sync().finish();
  };
  expect_predicted("pageable-copy", with(MemoryKind::kPageable, 6 * kMs),
                   with(MemoryKind::kPinned, 2 * kMs));
}

TEST(PageableCopy, AdvisesInCuPysOwnTerms) {
  const Profile profile = looped([](Timeline& t) {
    t.copy(kHostToDevice, 48'000'000, 6 * kMs).kernel("cupy_add__float32", 100 * kUs);
  });
  EXPECT_THAT(first_finding(profile).advice, HasSubstr("cupyx.empty_pinned"));
}

TEST(PageableCopy, LoadingWeightsOnceIsNoFinding) {
  Timeline t;
  for (int i = 0; i < 20; ++i) t.copy(kHostToDevice, 48'000'000, 6 * kMs);
  for (int i = 0; i < 20; ++i) t.kernel("k", kMs);
  EXPECT_EQ(first_finding(t.sync().finish()).rule, "");
}

TEST(PageableCopy, WithoutStepsOnlyCopiesForTheSameKernelRepeat) {
  const auto rule = [](bool same_kernel) {
    Timeline t;
    for (int i = 0; i < 8; ++i) {
      const std::string name = "case" + std::to_string(i);
      t.copy(kHostToDevice, 48'000'000, 6 * kMs).kernel(same_kernel ? "unpack" : name, 10 * kUs);
      for (int k = 0; k <= i * i % 7; ++k) t.kernel(name, 100 * kUs);
    }
    return first_finding(t.sync().finish()).rule;
  };
  EXPECT_EQ(rule(false), "");
  EXPECT_EQ(rule(true), "pageable-copy");
}

std::string notes_of(const Profile& profile) {
  std::string text;
  for (const Note& note : diagnose(profile).notes) text += note.text + "\n";
  return text;
}

TEST(HostNotes, IdleTimeThatNoRuleExplainsIsNamed) {
  const auto saving_for = [](Nanos ns) {
    return notes_of(looped([=](Timeline& t) {
      t.push("step").kernel("k", 6 * kMs).copy(kDeviceToHost, 64'000, 10 * kUs);
      t.push("save").compute(ns).pop().pop();
    }));
  };
  EXPECT_THAT(saving_for(4 * kMs), HasSubstr("Most of it is in the range 'save'"));
  EXPECT_THAT(saving_for(kMs), Not(HasSubstr("nothing to do")));
}

TEST(HostNotes, ARangeMayCarryTheStepsNumber) {
  int step = 0;
  const Profile numbered = looped([&](Timeline& t) {
    t.push("step").kernel("k", 6 * kMs).copy(kDeviceToHost, 64'000, 10 * kUs);
    t.push("save " + std::to_string(step++)).compute(4 * kMs).pop().pop();
  });
  EXPECT_THAT(notes_of(numbered), HasSubstr("Most of it is in the range 'save N'"));
}

TEST(HostNotes, StacksWithoutLinesAskForDebugInformation) {
  const auto built_from = [](const char* file) {
    return notes_of(looped([=](Timeline& t) {
      ProfileBuilder& builder = t.builder();
      t.copy(kHostToDevice, 48'000'000, 6 * kMs);
      t.profile().calls.back().stack =
          builder.frame({kNone, builder.intern("main"), {builder.intern(file), 7}});
      t.kernel("k", 3 * kMs);
    }));
  };
  EXPECT_THAT(built_from(""), HasSubstr("build with -g"));
  EXPECT_THAT(built_from("main.cu"), Not(HasSubstr("-g")));
}

TEST(NoCopyOverlap, APipelineTakesAsLongAsItsSlowestStage) {
  const Profile slow = looped(
      [](Timeline& t) { t.copy_async(kHostToDevice, 48'000'000, 2 * kMs).kernel("k", 3 * kMs); });
  const Profile fixed = looped([](Timeline& t) {
    t.stream(1).copy_async(kHostToDevice, 48'000'000, 2 * kMs).record(1);
    t.stream(2).stream_wait(1).kernel("k", 3 * kMs);
  });
  expect_predicted("no-copy-overlap", slow, fixed);
}

// Pinning takes 2.5 ms to 2, and then all of that can hide behind the kernel.
TEST(NoCopyOverlap, IncludesThePinningWhereItRanksAboveIt) {
  const Diagnosis diagnosis = diagnose(looped(
      [](Timeline& t) { t.copy(kHostToDevice, 48'000'000, 2500 * kUs).kernel("k", 3 * kMs); }));
  EXPECT_EQ(diagnosis.findings.at(0).rule, "no-copy-overlap");
  EXPECT_NEAR(diagnosis.findings[0].saving_ns.value, kSteps * 2500 * kUs, 10 * kMs);
  EXPECT_NEAR(diagnosis.findings.at(1).then_saves_ns->value, 0, 5 * kMs);
}

TEST(AllocationInLoop, APoolIsAFaultOnlyWhenItGivesItsMemoryBack) {
  const auto rule = [](Nanos ns) {
    return first_finding(looped([=](Timeline& t) {
             t.call("cudaMallocAsync", ns).kernel("k", 4 * kUs).call("cudaFreeAsync", 3 * kUs);
           }))
        .rule;
  };
  EXPECT_EQ(rule(8 * kUs), "");
  EXPECT_EQ(rule(400 * kUs), "allocation-in-loop");
}

TEST(AllocationInLoop, SavesTheCallsAndTheWaitInTheFree) {
  const auto work = [](Timeline& t) -> Timeline& { return t.compute(300 * kUs).kernel("k", kMs); };
  const Profile slow =
      looped([&](Timeline& t) { work(t.allocate(1 << 28, 400 * kUs)).free(500 * kUs); });
  expect_predicted("allocation-in-loop", slow, looped(work));
}

TEST(AllocationInLoop, ACacheThatOnlyGrowsIsNoFinding) {
  const Profile profile =
      looped([](Timeline& t) { t.allocate(1 << 20, kMs).kernel("k", 100 * kUs); });
  EXPECT_EQ(first_finding(profile).rule, "");
}

Diagnosis at_clock(double hz, double reasons) {
  Profile profile = looped([](Timeline& t) { t.kernel("k", 10 * kMs); });
  profile.devices[0].sm_clock_hz = 2e9;
  profile.counters = {{counter_names::kSmClock, "Hz", 0, {0, 500 * kMs}, {2e9, hz}},
                      {counter_names::kThrottleReasons, "", 0, {0, 500 * kMs}, {0, reasons}}};
  return diagnose(profile);
}

// Half of the run is at half the clock, so kernels that follow the clock alone lose 250 ms.
TEST(Throttling, HeatIsAFaultAndTheUsualPowerCapIsNot) {
  const Diagnosis hot = at_clock(1e9, 0x20);
  ASSERT_NE(finding_of(hot, "throttling"), nullptr);
  EXPECT_THAT(hot.findings[0].evidence[0], HasSubstr("too hot"));
  EXPECT_GE(hot.findings[0].saving_ns.high, 250 * kMs);
  EXPECT_LT(hot.findings[0].saving_ns.value, 250 * kMs);
  EXPECT_EQ(finding_of(at_clock(1.5e9, 0x04), "throttling"), nullptr);
  EXPECT_EQ(finding_of(at_clock(0.3e9, 0x01), "throttling"), nullptr);
}

TEST(RealTimelines, AGpuBoundRunHasNoFinding) {
  EXPECT_EQ(first_finding(load_profile({"tests/data/resnet18_fp16_channels_last.json.gz"})).rule,
            "");
}

// A replay that pinned each event to its time would also be exact, but would not follow the
// kernels.
TEST(RealTimelines, ReplayIsExactAndFollowsTheKernels) {
  SKIP_WITHOUT_SHARED_PROFILES();
  for (const std::string name :
       {"kineto/dlrm", "kineto/mi250_rocm.json.gz", "kineto/nccl_data.json.gz",
        "kineto/resnet50_2021.pt.trace.json.gz", "kineto/sampled_rank-0.json.gz",
        "kineto/sampled_rank-1.json.gz", "nsys/cuda_graphs.sqlite", "nsys/mfu_2gpu_after.sqlite",
        "nsys/mfu_2gpu_before.sqlite", "nsys/power_iteration.sqlite", "nsys/saxpy_mpi.sqlite",
        "nvprof/ortmodule.nvvp"}) {
    const Profile profile = load_profile({test::shared_profile("public/" + name)});
    const WhatIf what_if(profile);
    const auto recorded_ns = static_cast<double>(total_ns(recorded_time(profile)));
    EXPECT_NEAR(what_if.replayed_ns(), recorded_ns, 1e-4 * recorded_ns) << name;
    if (name != "nsys/power_iteration.sqlite") continue;
    const Finding faster = answer(profile, what_if, parse_question("kernels=2x"));
    const auto kernels_ns = static_cast<double>(*diagnose(profile).kernel_time_ns);
    EXPECT_NEAR(faster.saving_ns.value, kernels_ns / 2, 0.02 * kernels_ns);
  }
}

}  // namespace
}  // namespace gpuwhy
