#include "compare/runs/profile_diff.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/units.h"

namespace gpuwhy {
namespace {

using Runs = std::vector<RunSummary>;

constexpr double kKernelsRisk = 0.04;
// Two GPUs of one model, or one warm and cold, differ by this much at the same nominal clock.
constexpr double kMachineDrift = 1.05;
// How the host's time differs from step to step. One or two steps cannot show it.
constexpr double kHostNoise = 0.08;
// Without steps, a run that is this much longer keeps unchanged launches from passing.
constexpr double kRunLongerBy = 0.05;

constexpr double kMostlyLate = 0.75;

constexpr double kConversionThatMatters = 0.02;
constexpr double kOverheadThatMatters = 0.005;

std::vector<RunTimes> times_of(const Runs& runs) {
  std::vector<RunTimes> times;
  for (const RunSummary& run : runs) {
    RunTimes& own = times.emplace_back(run.times);
    for (auto* items : {&own.kernels, &own.layers}) {
      for (TimedItem& item : *items) {
        item.run = times.size() - 1;
        for (TimedItem& part : item.parts) part.run = item.run;
      }
    }
  }
  return times;
}

// What two runs do alike in the same step, such as a checkpoint or a growing cache, is no noise.
void pair_steps(const std::vector<double>& before, const std::vector<double>& after, Trial& trial) {
  if (before.size() != after.size() || before.size() < 10) return;
  Level &first = trial.before[0], &second = trial.after[0];
  std::vector<double> differences;
  for (std::size_t i = 0; i < before.size(); ++i) {
    differences.push_back(1 + after[i] / second.value - before[i] / first.value);
  }
  const double error = level_of(differences).error;
  if (2 * error < std::hypot(first.error, second.error))
    first.error = second.error = error / std::sqrt(2);
}

// Why a run is not a whole one, beside those of the other side. Empty where it is.
std::string failure_of(const RunSummary& run, const Runs& others) {
  const auto ends_alike = [&](const RunSummary& other) { return other.bad_end == run.bad_end; };
  if (!run.bad_end.empty() && !(run.end_may_be_meant && std::ranges::all_of(others, ends_alike))) {
    return fmt::format("{} {}.", run.name, run.bad_end);
  }
  if (!std::ranges::all_of(others, ends_alike)) return "";
  const auto all_go_on = [](const RunSummary& other) { return other.times.least_of_steps > 0.9; };
  if (run.times.least_of_steps < 0.6 && std::ranges::all_of(others, all_go_on))
    return run.name + " has a rank that stops early.";
  const std::size_t usual = std::ranges::min_element(others, {}, &RunSummary::ranks)->ranks;
  if (run.ranks == 0 || run.ranks >= usual || run.ranks == run.world_size) return "";
  return fmt::format("{} has ranks missing: it holds {} of {}.", run.name, run.ranks, usual);
}

// Empty where they are the same, or not known. Only newer drivers put the maker before the model.
std::string gpu_difference(const Runs& before, const Runs& after) {
  const auto models_of = [](const Runs& runs) {
    constexpr std::string_view kMaker = "NVIDIA ";
    std::set<std::string> models;
    for (const RunSummary& run : runs) {
      for (const std::string& name : run.gpus)
        models.insert(name.substr(name.starts_with(kMaker) ? kMaker.size() : 0));
    }
    return models;
  };
  const std::set<std::string> first = models_of(before), second = models_of(after);
  if (first.empty() || second.empty() || first == second) return "";
  return fmt::format("The GPUs differ, so the code cannot be judged: {} before, {} after.",
                     fmt::join(first, " and "), fmt::join(second, " and "));
}

FrameFigures mean_frames(const Runs& runs) {
  FrameFigures mean;
  for (const auto figure : {&FrameFigures::count, &FrameFigures::mean_ns, &FrameFigures::p50_ns,
                            &FrameFigures::p99_ns, &FrameFigures::stutters})
    mean.*figure = mean_over(runs, [&](const RunSummary& run) { return *run.frames.*figure; });
  for (const auto reading :
       {&Readings::gpu_clock_hz, &Readings::gpu_celsius, &Readings::cpu_clock_hz}) {
    const auto of = [&](const RunSummary& run) { return run.frames->readings.*reading; };
    if (std::ranges::all_of(runs, [&](const RunSummary& run) { return of(run).has_value(); }))
      mean.readings.*reading = mean_over(runs, [&](const RunSummary& run) { return *of(run); });
  }
  return mean;
}

class Differ {
 public:
  Differ(const Runs& before, const Runs& after, double threshold)
      : before_(before), after_(after), diff_{.threshold = threshold} {}

  ProfileDiff run() && {
    for (const RunSummary& run : before_) diff_.before.push_back(run.name);
    for (const RunSummary& run : after_) diff_.after.push_back(run.name);
    diff_.one_kernel = before_[0].one_kernel;
    const bool steps = all([](const RunSummary& run) { return !run.times.steps_ns.empty(); });
    diff_.basis = steps ? Per::kStep : Per::kRun;
    if (all([](const RunSummary& run) { return run.frames.has_value(); }))
      diff_.frames = FrameChange{mean_frames(before_), mean_frames(after_)};
    compare_items();
    const auto unprobed = [](const RunSummary& run) { return run.whole[Cause::kProbes] == 0; };
    if (steps || (all(&RunSummary::has_timeline) && all(unprobed) && diff_.sums_compare)) {
      compare_wall();
    }
    compare_ledgers();
    note_setting();
    note_overheads();
    decide();
    const std::string other_gpus = gpu_difference(before_, after_);
    if (!other_gpus.empty()) diff_.gate = {.cause = other_gpus};
    weigh_failures();
    if (!other_gpus.empty() && diff_.gate.cause != other_gpus) note(other_gpus);
    diff_.findings = finding_changes(before_, after_, diff_.kernels);
    for (FindingChange& change : diff_.findings) {
      if (change.finding.per == Per::kLaunch) continue;
      if (!diff_.sums_compare) change.remaining_ns = std::nullopt;
      if (!diff_.sums_compare || diff_.gate.verdict == Verdict::kInconclusive)
        change.obtained_ns = std::nullopt;
    }
    return std::move(diff_);
  }

 private:
  template <class Test>
  bool all(Test test) const {
    const auto holds = [&](const RunSummary& run) { return std::invoke(test, run); };
    return std::ranges::all_of(before_, holds) && std::ranges::all_of(after_, holds);
  }

  const Shares& shares_of(const RunSummary& run) const {
    return diff_.basis == Per::kStep ? run.times.step : run.whole;
  }

  void compare_items() {
    const Standard standard{diff_.threshold, kKernelsRisk, kMachineDrift};
    const std::vector<RunTimes> first = times_of(before_), second = times_of(after_);
    const bool marked = diff_.basis == Per::kStep && all(&RunSummary::marked_steps);
    diff_.kernels = compare_kernels(first, second, diff_.basis, standard, marked);
    if (diff_.kernels.total) diff_.kernel_time = judge(*diff_.kernels.total, diff_.threshold);
    // Without a timeline, the launches are those that the profiler was told to look at.
    diff_.sums_compare = diff_.kernels.amount == 1 &&
                         (all(&RunSummary::has_timeline) ||
                          std::ranges::none_of(diff_.kernels.each, &ItemChange::launches_changed));
    if (diff_.sums_compare && all([](auto& run) { return run.times.layers.size() > 1; })) {
      diff_.layers = compare_layers(first, second, diff_.basis, standard);
      sum_conversion();
    }
  }

  void compare_ledgers() {
    const auto has_one = [&](const RunSummary& run) {
      return !run.ledger.empty() && run.ledger_per == diff_.basis;
    };
    if (!diff_.sums_compare || !all(has_one)) return;
    std::vector<LedgerLines> first, second;
    std::ranges::transform(before_, std::back_inserter(first), &RunSummary::ledger);
    std::ranges::transform(after_, std::back_inserter(second), &RunSummary::ledger);
    diff_.ledger = ledger_changes(first, second);
  }

  void sum_conversion() {
    ConversionChange sum;
    double all_ns = 0;
    for (const ItemChange& layer : diff_.layers.each) {
      const ItemSide first = layer.before.value_or(ItemSide{});
      const ItemSide second = layer.after.value_or(ItemSide{});
      all_ns += std::max(first.time_ns, second.time_ns);
      if (first.conversion_ns + second.conversion_ns == 0) continue;
      sum.before_ns += first.conversion_ns;
      sum.after_ns += second.conversion_ns;
      sum.rest_before_ns += first.time_ns - first.conversion_ns;
      sum.rest_after_ns += second.time_ns - second.conversion_ns;
    }
    const double moved_ns =
        std::abs(sum.after_ns - sum.before_ns) + std::abs(sum.rest_after_ns - sum.rest_before_ns);
    if (std::min(std::max(sum.before_ns, sum.after_ns), moved_ns) >
        kConversionThatMatters * all_ns) {
      diff_.conversion = sum;
    }
  }

  void compare_wall() {
    const bool steps = diff_.basis == Per::kStep;
    const auto share_of = [&](const Runs& runs, Cause cause) {
      return mean_over(runs, [&](const auto& run) { return shares_of(run).share(cause); });
    };
    Trial trial{.run_noise = kTotalNoise};
    for (const Runs* side : {&before_, &after_}) {
      for (const RunSummary& run : *side) {
        Level level = steps ? level_of(run.times.steps_ns) : Level{run.after_warm_up_ns};
        if (level.value <= 0) return;
        const double samples = steps ? static_cast<double>(run.times.steps_ns.size()) : 1;
        const double unseen = kHostNoise * (1 - share_of(*side, Cause::kKernels)) / samples;
        level.error = std::max(level.error, unseen);
        level.run = &run - side->data();
        (side == &after_ ? trial.after : trial.before).push_back(level);
      }
    }
    if (steps && before_.size() + after_.size() == 2) {
      pair_steps(before_[0].times.steps_ns, after_[0].times.steps_ns, trial);
    }
    for (Level& level : trial.after) level.value /= diff_.kernels.amount;
    if (diff_.kernel_time) {
      trial.by_clock += (diff_.kernel_time->by_clock - 1) * share_of(before_, Cause::kKernels);
    }
    diff_.wall = judge(trial, diff_.threshold);
    for (std::size_t i = 0; i < kCauses && diff_.sums_compare; ++i) {
      const auto cause = static_cast<Cause>(i);
      const auto time = [&](const RunSummary& run) { return 1.0 * shares_of(run)[cause]; };
      const ShareChange share{cause, mean_over(before_, time), mean_over(after_, time)};
      const bool left_out = cause == Cause::kProfiler && steps;
      if (share.before_ns + share.after_ns > 0 && !left_out) diff_.shares.push_back(share);
      if (cause == Cause::kProfiler || cause == Cause::kStartUp) overheads_.push_back(share);
    }
  }

  // Start-up stays in a step: a program that loads or compiles code in its loop pays for it.
  void note_overheads() {
    if (!diff_.wall) return;
    const bool steps = diff_.basis == Per::kStep;
    for (const ShareChange& share : overheads_) {
      const double part =
          std::max(share.before_ns / diff_.wall->before, share.after_ns / diff_.wall->after);
      const bool profiler = share.cause == Cause::kProfiler;
      if (part < kOverheadThatMatters || !(steps || profiler)) continue;
      note(fmt::format("{}: {} before, {} after.",
                       !profiler ? "The step includes CUDA start-up, which may not recur"
                       : steps   ? "The step is without the GPU's waits for the profiler"
                                 : "The run, with its warm-up, has waits for the profiler",
                       format_time(share.before_ns), format_time(share.after_ns)));
    }
  }

  void note(std::string text) {
    if (std::ranges::count(diff_.notes, text) == 0) diff_.notes.push_back(std::move(text));
  }

  void note_setting() {
    if (diff_.kernel_time && std::abs(diff_.kernel_time->by_clock - 1) >= diff_.threshold / 2) {
      const auto clock_hz = [](const RunSummary& run) {
        return std::ranges::max_element(run.times.kernels, {}, &TimedItem::run_ns)->clock_hz;
      };
      note(fmt::format("The {} clock went from {} to {}, so a change must also show in cycles.",
                       diff_.frames ? "GPU" : "SM", format_si(mean_over(before_, clock_hz), "Hz"),
                       format_si(mean_over(after_, clock_hz), "Hz")));
    }
    const bool steps = diff_.basis == Per::kStep;
    if (!diff_.sums_compare && !diff_.one_kernel) {
      note(fmt::format(
          "The sides repeat their kernels a different number of times in a {}. The time "
          "after is scaled to as many repeats as before.",
          steps ? "step" : "run"));
    } else if (!steps && !all([](auto& run) { return run.times.steps_ns.empty(); })) {
      note("Not every run has steady steps, so sums are over whole runs.");
    }
    for (const Runs* side : {&before_, &after_}) {
      for (const RunSummary& run : *side) {
        if (run.joins_runs)
          note(run.name +
               " was read as one job, though its files are from different times. If each is a run, "
               "give them one by one.");
        if (run.lost_events == 0) continue;
        note(fmt::format("{}: {} event{} lost.", run.name,
                         format_count(static_cast<double>(run.lost_events)),
                         run.lost_events == 1 ? " was" : "s were"));
      }
    }
  }

  // Time that a program cannot add without adding calls. One run cannot show whether it recurs.
  bool is_disturbed() const {
    if (diff_.basis != Per::kStep || !diff_.wall || after_.size() > 1) return false;
    const auto calls = [](const RunSummary& run) { return run.times.step_calls; };
    if (std::abs(mean_over(after_, calls) / mean_over(before_, calls) - 1) > 0.001) return false;
    double late_ns = 0;
    for (const ShareChange& share : diff_.shares) {
      if (share.cause == Cause::kAfterSync || share.cause == Cause::kQueued ||
          share.cause == Cause::kHeldBack)
        late_ns += share.after_ns - share.before_ns;
    }
    return late_ns > kMostlyLate * (diff_.wall->after - diff_.wall->before);
  }

  // It may be a final evaluation, or more of a loop that has changed beyond recognition.
  void weigh_work_after_steps() {
    const auto beyond = [](const RunSummary& run) { return run.times.kernels_after_steps_ns; };
    const auto count = [](const RunSummary& run) {
      return static_cast<double>(run.times.steps_ns.size());
    };
    const double added_ns = mean_over(after_, beyond) - mean_over(before_, beyond);
    const double allowed_ns =
        diff_.wall->before * (1 + diff_.threshold + kRunLongerBy) - diff_.wall->after;
    if (added_ns > std::max(mean_over(after_, count) * allowed_ns, 2 * diff_.wall->after))
      diff_.gate = {
          .cause = fmt::format("Kernels after the last step take {} more.", format_time(added_ns))};
  }

  // A first pass runs its host code cold, so its own loss against later ones tells nothing.
  void weigh_few_steps(Verdict work) {
    const auto is_first = [](const RunSummary& run) { return run.times.first_pass; };
    const auto starts_up = [](const RunSummary& run) {
      return run.times.first_pass || run.times.step[Cause::kStartUp] > 0;
    };
    const bool stands = diff_.gate.regression &&
                        (work == Verdict::kSlower || std::ranges::none_of(after_, is_first));
    if (!all(starts_up) && !all(std::not_fn(is_first)) && !stands)
      diff_.gate = {.cause =
                        "A first step cannot be judged against later ones. Record some later steps "
                        "in each run."};
    if (diff_.gate.runs_needed > 0 &&
        !all([](auto& run) { return run.times.steps_ns.size() >= 10; }))
      note("A run has under ten steps. With more steps, fewer runs would tell.");
  }

  // A run without steps is one noisy sample, so its launches decide unless it clearly changed.
  void decide() {
    const std::optional<Judgement>& wall = diff_.wall;
    const bool steps = diff_.basis == Per::kStep;
    const Verdict work = diff_.kernel_time ? diff_.kernel_time->verdict : Verdict::kUnclear;
    diff_.wall_decides =
        wall && (steps || !diff_.kernel_time || wall->verdict == Verdict::kSlower ||
                 wall->verdict == Verdict::kFaster ||
                 (work != Verdict::kSlower &&
                  wall->ratio.value / wall->by_clock > 1 + diff_.threshold + kRunLongerBy));
    if (!wall && !diff_.kernel_time) {
      diff_.gate.cause = "Not every run has kernel times to judge.";
      return;
    }
    Judgement total = diff_.wall_decides ? *wall : *diff_.kernel_time;
    diff_.gate = gate_of(total);
    if (total.runs_needed > 0 && total.by_clock < 1 && total.ratio.value < 1 + diff_.threshold &&
        total.ratio.value / total.by_clock > 1 + diff_.threshold) {
      diff_.gate = {.cause =
                        "It takes more cycles, which a higher clock may hide. Lock the clocks."};
    }
    if (diff_.gate.regression && is_disturbed()) {
      diff_.gate = {.runs_needed = 3};
      note(
          "The step makes the same calls, and is longer because the GPU started late or syncs "
          "returned late. Another process may have had the GPU or the CPU.");
    }
    if (steps && wall && !diff_.gate.regression && total.runs_needed == 0) weigh_work_after_steps();
    if (steps) weigh_few_steps(work);
    const char* what = !diff_.wall_decides ? "the kernel time" : steps ? "the step" : "the run";
    std::ranges::move(odd_run_notes(total, what, diff_.before, diff_.after),
                      std::back_inserter(diff_.notes));
    if (!diff_.one_kernel || diff_.kernels.each.size() > 1) return;
    ItemChange& kernel = diff_.kernels.each[0];
    for (double* ns : {&total.before, &total.after}) *ns /= kernel.before->launches;
    kernel.judgement = total;
    kernel.regression = diff_.gate.regression;
    diff_.kernel_time.reset();
  }

  // The later of these outweigh the earlier.
  void weigh_failures() {
    for (const Runs* side : {&after_, &before_}) {
      for (const RunSummary& run : *side) {
        if (run.damage.empty()) continue;
        note(run.damage.starts_with(run.name) ? run.damage : run.name + ": " + run.damage);
        if (side == &after_ && diff_.gate.regression) continue;
        diff_.gate = {.cause = run.name + " is incomplete."};
      }
    }
    for (const RunSummary& run : before_) {
      const std::string failure = failure_of(run, after_);
      if (!failure.empty()) diff_.gate = {.cause = "The baseline " + failure};
    }
    for (const RunSummary& run : after_) {
      const std::string failure = failure_of(run, before_);
      if (!failure.empty()) diff_.gate = {Verdict::kFailed, true, 0, failure};
    }
  }

  const Runs& before_;
  const Runs& after_;
  ProfileDiff diff_;
  std::vector<ShareChange> overheads_;
};

}  // namespace

ProfileDiff diff_profiles(const Runs& before, const Runs& after, double threshold) {
  return Differ(before, after, threshold).run();
}

}  // namespace gpuwhy
