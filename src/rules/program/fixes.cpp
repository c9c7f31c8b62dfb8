#include "rules/program/fixes.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "analysis/kernel/origin.h"
#include "analysis/user_frames.h"
#include "base/units.h"

namespace gpuwhy {
namespace {

constexpr double kLeastShare = 0.03;
constexpr double kLeastSavingNs = 500 * kMicrosecond;

// How far off a replay may be, as a share of the saving or, if that is less, of the time left.
constexpr double kModelError = 0.2;

// For each process, from the launch of its first kernel to the end of its last work.
std::vector<std::optional<Span>> active_spans(const Profile& profile) {
  std::vector<std::optional<Span>> spans(profile.processes.size());
  for (const GpuWork& work : profile.work) {
    auto& span = spans[profile.streams[work.stream].process];
    if (span) span->end_ns = std::max(span->end_ns, work.end_ns);
    if (span || work.kind == WorkKind::kCopy || work.kind == WorkKind::kMemset) continue;
    span = {work.call != kNone ? profile.calls[work.call].start_ns : work.start_ns, work.end_ns};
  }
  return spans;
}

}  // namespace

Loop::Loop(const ProgramView& program) : profile_(program.profile) {
  const Intervals undisturbed = program.what_if.undisturbed();
  const auto active = active_spans(profile_);
  for (Index process = 0; process < profile_.processes.size(); ++process) {
    const Steps& steps = program.steps_by_process[process];
    Span span = active[process].value_or(Span{});
    if (steps.steady_count > 0) {
      const auto first = std::ranges::find_if(
          steps.all, [](const Step& step) { return step.kind != StepKind::kWarmUp; });
      span = {first->host.start_ns, std::max(steps.all.back().host.end_ns, span.end_ns)};
    }
    by_process_.push_back(intersect(undisturbed, union_of({span})));
  }
}

bool Loop::holds(Index thread, Nanos time_ns) const {
  return contains(by_process_[profile_.threads[thread].process], time_ns);
}

double working_ns(const ProgramView& program) {
  const auto& work = program.profile.work;
  const Steps& steps = program.steps;
  const double active_ns = steps.steady_count > 0 && 2 * steps.steady_count > steps.all.size()
                               ? steps.mean_ns * static_cast<double>(steps.all.size())
                               : static_cast<double>(work.back().end_ns - work.front().start_ns);
  return std::min(std::max(active_ns, static_cast<double>(program.accounting.gpu_busy_ns)),
                  program.what_if.baseline_ns());
}

std::string how_often(const ProgramView& program, std::size_t count) {
  std::size_t steps = 0;
  for (const Steps& each : program.steps_by_process) {
    if (2 * each.steady_count > each.all.size())
      steps += each.steady_count + each.count(StepKind::kOther);
  }
  const double each =
      static_cast<double>(count) / static_cast<double>(std::max<std::size_t>(steps, 1));
  if (steps == 0 || each < 0.75) return format_count(count) + " times";
  if (each < 2.5) return each < 1.5 ? "once a step" : "twice a step";
  return format_count(std::round(each)) + " times a step";
}

std::optional<Location> Blame::location(const Profile& profile) const {
  std::map<SourceLine, double> by_line;
  for (const auto& [stack, ns] : by_stack_) {
    if (const auto line = user_line(profile, stack)) by_line[*line] += ns;
  }
  if (by_line.empty()) return std::nullopt;
  const SourceLine at =
      std::ranges::max_element(by_line, {}, [](auto& e) { return e.second; })->first;
  return Location{profile.strings[at.file], at.line, std::string(stored_line_text(profile, at))};
}

bool is_worth_a_finding(const ProgramView& program, Estimate saving_ns) {
  // Counters alone hold a sample of launches, so there a saving of any length counts by its share.
  if (program.profile.work.empty())
    return saving_ns.value > kLeastShare * program.what_if.baseline_ns();
  return saving_ns.value >= std::max(kLeastShare * working_ns(program), kLeastSavingNs);
}

bool predict(const ProgramView& program, Finding& finding) {
  Estimate& saving = finding.saving_ns;
  finding.change.margin = 0;
  saving = program.what_if.saving_ns(finding.change);
  if (program.profile.work.empty()) return is_worth_a_finding(program, saving);
  const double before_ns = working_ns(program);
  const double left = saving.value > 0 ? (before_ns - saving.value) / saving.value : 1;
  finding.change.margin = kModelError * std::clamp(left, 0.1, 1.0);
  saving = program.what_if.widened(saving, finding.change.margin);
  return is_worth_a_finding(program, saving);
}

}  // namespace gpuwhy
