#include "rules/diff/run_summary.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "analysis/kernel/search.h"
#include "base/error.h"
#include "base/short_names.h"
#include "base/units.h"
#include "rules/diagnosis.h"
#include "rules/kernel/report.h"

namespace gpuwhy {
namespace {

std::string gpus_of(const Profile& profile) {
  std::set<std::string> names;
  for (const Stream& stream : profile.streams) {
    if (stream.device != kNone) names.insert(profile.devices[stream.device].name);
  }
  for (const KernelMeasurement& measurement : profile.measurements) {
    if (measurement.device != kNone) names.insert(profile.devices[measurement.device].name);
  }
  std::string text;
  for (const std::string& name : names) text += (text.empty() ? "" : " and ") + name;
  return text;
}

std::vector<std::string> doubts_of(const Profile& profile) {
  std::vector<std::string> doubts;
  double lost = 0;
  for (const auto& [cause, count] : profile.lost_events) lost += static_cast<double>(count);
  if (lost > 0) doubts.push_back(format_count(lost) + " events were lost.");
  if (profile.run && profile.run->signal) {
    doubts.push_back(fmt::format("The program was ended by signal {}.", *profile.run->signal));
  } else if (profile.run && profile.run->exit_code.value_or(0) != 0) {
    doubts.push_back(fmt::format("The program exited with {}.", *profile.run->exit_code));
  }
  for (const Notice& notice : profile.notices) {
    if (notice.code == "input-cut-off" || notice.code == "input-unreadable") {
      doubts.push_back(notice.text);
    }
  }
  return doubts;
}

FindingSummary summarise(const Profile& profile, const RunTimes& times, const Finding& finding,
                         double steps) {
  const auto over = [](Estimate all, double count) {
    return Estimate{all.value / count, all.low / count, all.high / count};
  };
  // A fault that those above it hide was shown with what it saves once they are mended.
  const bool hidden =
      finding.then_saves_ns && finding.then_saves_ns->value > finding.saving_ns.value;
  FindingSummary summary{
      finding.rule, finding.title, "", steps > 0 ? SavingPer::kStep : SavingPer::kRun,
      over(hidden ? *finding.then_saves_ns : finding.saving_ns, std::max(steps, 1.0))};
  if (finding.kernel == kNone) return summary;
  summary.kernel = profile.strings[profile.kernels[finding.kernel].name];
  const auto item = std::ranges::find(times.kernels, finding.kernel, &TimedItem::kernel);
  if (finding.kernel_time_ns && item != times.kernels.end()) {
    const Estimate& then = *finding.kernel_time_ns;
    const auto saved = [&](double ns) { return std::max(item->launch_ns.value - ns, 0.0); };
    summary.per = SavingPer::kLaunch;
    summary.saving_ns = {saved(then.value), saved(then.high), saved(then.low)};
  }
  return summary;
}

RunSummary timed_run(const Profile& profile, std::string name) {
  return {.name = std::move(name),
          .gpus = gpus_of(profile),
          .times = run_times(profile),
          .doubts = doubts_of(profile)};
}

void insist_on_one_name(const Profile& profile, const std::vector<Index>& found,
                        const std::string& input, const std::string& wanted) {
  if (found.empty()) {
    throw UserError(
        fmt::format("{}: no kernel matches '{}'; `gpuwhy stats` lists them", input, wanted));
  }
  std::set<std::string_view> names;
  for (const Index k : found) names.insert(profile.strings[profile.kernels[k].name]);
  if (names.size() == 1) return;
  const std::vector<std::string> shown = short_names({names.begin(), names.end()});
  throw UserError(fmt::format("{}: {} kernels match '{}', such as {} and {}; give more of the name",
                              input, names.size(), wanted, shown[0], shown[1]));
}

}  // namespace

RunSummary summarise_run(const Profile& profile, std::string name) {
  RunSummary run = timed_run(profile, std::move(name));
  const Diagnosis diagnosis = diagnose(profile);
  const Phases& phases = diagnosis.phases;
  run.has_timeline = diagnosis.has_timeline;
  run.marked_steps = !diagnosis.steps.range_name.empty();
  run.steady_steps = diagnosis.steps.steady_count;
  run.step = diagnosis.accounting.step;
  run.whole = diagnosis.accounting.whole;
  run.bare_step_ns = diagnosis.bare_step_ns;
  run.baseline_ns = diagnosis.baseline_ns;
  run.warm_up_ns = static_cast<double>(phases.warm_up_ns);
  run.after_warm_up_ns =
      static_cast<double>(phases.steady_ns + phases.other_steps_ns + phases.rest_ns);
  for (const Finding& finding : diagnosis.findings) {
    run.findings.push_back(
        summarise(profile, run.times, finding, payoff_of(diagnosis, finding).steps));
  }
  if (run.times.kernels.empty() && run.times.untimed.empty() && profile.work.empty()) {
    throw UserError(run.name + ": holds no GPU work with a time, so there is nothing to compare");
  }
  return run;
}

RunSummary summarise_kernel(const Profile& profile, std::string name,
                            const std::string& kernel_name) {
  const std::vector<KernelLaunches> launches = kernel_launches(profile);
  const std::vector<Index> found = find_kernels(profile, launches, kernel_name);
  insist_on_one_name(profile, found, name, kernel_name);
  RunSummary run = timed_run(profile, std::move(name));
  run.one_kernel = true;
  run.times.layers.clear();
  const std::set<Index> chosen(found.begin(), found.end());
  for (auto* items : {&run.times.kernels, &run.times.untimed}) {
    std::erase_if(*items, [&](auto& item) { return !chosen.contains(item.kernel); });
  }
  if (run.times.kernels.empty() && run.times.untimed.empty()) {
    throw UserError(fmt::format("{}: the time of '{}' was not measured", run.name, kernel_name));
  }
  for (const Finding& finding :
       kernel_report(kernel_view(profile, found[0], launches[found[0]]), WhatIf(profile))
           .findings) {
    run.findings.push_back(summarise(profile, run.times, finding, 0));
  }
  return run;
}

}  // namespace gpuwhy
