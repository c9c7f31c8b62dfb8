#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "analysis/timeline/producers.h"
#include "base/median.h"
#include "base/units.h"
#include "rules/program/fixes.h"
#include "rules/program_rules.h"

namespace gpuwhy {
namespace {

// Workers are uneven and slow one another down, so the least that keeps up is too few.
constexpr double kHeadroom = 1.25;
constexpr int kMostWorkersAdvised = 64;

// Starting workers takes at least this long; a first batch alone takes less.
constexpr Nanos kShortestRestart = 50 * kMillisecond;

// A wait this many times the usual holds the workers' start, which more of them do not shorten.
constexpr double kSlowStart = 2, kStall = 5;

// One thread's waits, for each batch.
struct Starvation {
  Index thread = kNone;
  bool blocked = false, named = false;
  double batches = 0, wait_ns = 0, produce_ns = 0, period_ns = 0;
  int batches_a_wait = 1;
  bool regular = true;  // Else the rounds do not show how many workers there are.
  Intervals producing;
};

// Of the thread that waits longest.
Starvation measure(const std::vector<InputWait>& waits) {
  std::map<Index, Nanos> waited_ns;
  for (const InputWait& wait : waits)
    waited_ns[wait.thread] += wait.follows ? wait.duration_ns() : 0;
  Starvation found{key_of_largest(waited_ns)};
  std::vector<int> rounds;
  std::vector<double> periods_ns;
  std::size_t blocked = 0;
  for (const InputWait& wait : waits) {
    if (wait.thread != found.thread) continue;
    if (!wait.follows) continue;
    const Span period{wait.end_ns - wait.period_ns, wait.end_ns};
    rounds.push_back(wait.batches);
    periods_ns.push_back(static_cast<double>(wait.period_ns));
    blocked += wait.blocked ? 1 : 0;
    found.named |= wait.named;
    found.batches += wait.batches;
    found.wait_ns += static_cast<double>(wait.duration_ns());
    found.produce_ns += static_cast<double>(wait.produce_ns);
    found.period_ns += static_cast<double>(period.duration_ns());
    append(found.producing, period);
  }
  found.blocked = 2 * blocked > rounds.size();
  found.batches_a_wait = static_cast<int>(median_of(rounds));
  const double usual_ns = median_of(periods_ns);
  const auto is_odd = [&](double ns) { return std::abs(ns - usual_ns) > usual_ns / 4; };
  // Workers that have drifted apart deliver one by one, but not at one pace.
  const auto odd = found.batches_a_wait == 1
                       ? std::ranges::count_if(periods_ns, is_odd)
                       : std::ssize(rounds) - std::ranges::count(rounds, found.batches_a_wait);
  found.regular = rounds.size() > 1 && 3 * odd <= std::ssize(rounds);
  for (double* ns : {&found.wait_ns, &found.produce_ns, &found.period_ns}) *ns /= found.batches;
  return found;
}

struct Workers {
  int now = 0, least = 0, advised = 0;
  std::optional<int> spare_cores;
  bool counted = true;  // Else the counts are multiples of however many there are.
};

// What the thread needs for a batch when it never waits is what the workers must keep up with.
Workers count_workers(const Study& study, const Starvation& starved,
                      const std::optional<Producers>& producers, double fed_ns) {
  const Profile& profile = study.profile;
  Workers workers;
  if (starved.blocked) {
    workers.counted = producers || starved.regular || !starved.named;
    workers.now = producers && producers->busy > 0 ? producers->busy
                  : workers.counted                ? starved.batches_a_wait
                                                   : 1;
  }
  const double needed = std::max(workers.now, 1) * starved.produce_ns / fed_ns;
  workers.least = std::max(static_cast<int>(std::ceil(std::min(needed, 1e3))), workers.now + 1);
  const auto roomy = static_cast<unsigned>(std::ceil(std::min(needed * kHeadroom, 1e3)));
  const auto rounded = static_cast<int>(roomy <= 8 ? std::bit_ceil(roomy) : (roomy + 3) / 4 * 4);
  workers.advised =
      std::max(std::min(std::max(rounded, workers.least), kMostWorkersAdvised), workers.now + 1);

  const Process& process = profile.processes[profile.threads[starved.thread].process];
  if (process.cores == 0 || (starved.blocked && producers && producers->busy == 0)) return workers;
  const auto ranks = std::ranges::count_if(study.accounting().devices, [&](auto& account) {
    return profile.processes[account.process].host == process.host;
  });
  double used = producers ? producers->cores_used : workers.now + 1;
  // Threads that help this one to make a batch are free once workers make it.
  if (producers && !starved.blocked) used -= producers->helper_cores;
  workers.spare_cores = std::max(static_cast<int>(process.cores - used), 0);
  const int share = *workers.spare_cores / std::max(static_cast<int>(ranks), 1);
  workers.advised = std::min(workers.advised, workers.now + share);
  return workers;
}

std::string plural(int count, const char* noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::vector<std::string> evidence(const Starvation& starved, const Workers& workers,
                                  const std::optional<Producers>& producers, double fed_ns) {
  const std::string wait = format_time(starved.wait_ns), period = format_time(starved.period_ns);
  std::vector<std::string> lines;
  if (!starved.blocked) {
    lines.push_back(fmt::format(
        "The thread that feeds the GPU spends {} of every {} {}.", wait, period,
        starved.named ? "loading a batch itself" : "away from CUDA, and then uploads data"));
  } else if (producers && producers->busy > 0) {
    lines.push_back(
        fmt::format("The thread that feeds the GPU sleeps {} of every {} on {}, at {} of a core{}.",
                    wait, period, plural(workers.now, "worker"),
                    format_percent(producers->mean_use), workers.now > 1 ? " each" : ""));
  } else if (!workers.counted) {
    lines.push_back(
        fmt::format("The thread that feeds the GPU waits {} of every {} for a batch. The waits are "
                    "too few or too uneven to show the number of workers.",
                    wait, period));
  } else {
    const std::string rhythm = workers.now == 1
                                   ? "Every batch is waited for"
                                   : fmt::format("Batches come {} at a time", workers.now);
    lines.push_back(fmt::format(
        "The thread that feeds the GPU waits {} of every {} for a batch. {}, which points to {}.",
        wait, period, rhythm, plural(workers.now, "worker")));
    if (producers)
      lines.emplace_back("No worker is busy computing, so they wait for storage or the network.");
  }
  if (workers.spare_cores) lines.push_back(fmt::format("Idle cores: {}.", *workers.spare_cores));
  lines.push_back(fmt::format("With input always ready, a batch would take {}{}.",
                              format_time(fed_ns),
                              fed_ns < 0.9 * (starved.period_ns - starved.wait_ns)
                                  ? ": the thread is quicker when it neither waits nor is recorded"
                                  : ""));
  return lines;
}

std::string advice(const Starvation& starved, const Workers& workers, bool in_python) {
  if (workers.advised <= workers.now) {
    return "There are no cores for more workers, so make a batch cheaper: prepare the data ahead "
           "of "
           "time, or decode and augment on the GPU. The saving is for half the work.";
  }
  if (!workers.counted)
    return fmt::format("Give the DataLoader {} times as many workers, as far as there are cores.",
                       workers.advised);
  const std::string least = workers.least < workers.advised
                                ? fmt::format(" {} is the least that keeps up.", workers.least)
                                : "";
  if (starved.named) return fmt::format("DataLoader(num_workers={}).{}", workers.advised, least);
  if (in_python && !starved.blocked) {
    return fmt::format(
        "Make that line cheaper: make the data on the GPU, or convert whole arrays at once. Else "
        "prepare it ahead of time in other processes, {} of them: threads would share the GIL.",
        workers.advised);
  }
  return fmt::format(
      "Prepare the next input ahead of time, on {}.{}{}",
      plural(workers.advised, "background thread"), least,
      starved.blocked ? "" : " This works only if it does not depend on the GPU's last result.");
}

void blame(const Profile& profile, const std::vector<InputWait>& waits, Finding& finding) {
  Blame lines;
  for (const InputWait& wait : waits)
    lines.charge(wait.stack, static_cast<double>(wait.duration_ns()));
  finding.rule = "input-starvation";
  finding.location = lines.location(profile);
  if (!finding.location) {
    for (const InputWait& wait : waits) lines.charge(wait.next_stack, 1);
    finding.location = lines.location(profile);
  }
  finding.example = waits[waits.size() / 2];
}

// Whether the first launch after a wait takes much longer than launches usually do.
bool wakes_cold(const Profile& profile, const std::vector<InputWait>& waits) {
  std::vector<Nanos> first_ns, all_ns;
  std::map<Index, bool> has_waited;
  auto wait = waits.begin();
  for (const Call& call : profile.calls) {
    if (call.kind != CallKind::kLaunch) continue;
    for (; wait != waits.end() && wait->end_ns <= call.start_ns; ++wait)
      has_waited[wait->thread] = true;
    all_ns.push_back(call.duration_ns());
    if (std::exchange(has_waited[call.thread], false)) first_ns.push_back(call.duration_ns());
  }
  return !first_ns.empty() && median_of(first_ns) > 1.5 * median_of(all_ns);
}

// A thread comes back from a long wait to cold caches and a slow core. A fed one does not.
Change stay_warm(const Profile& profile, const std::vector<InputWait>& waits) {
  constexpr Nanos kLongestChill = 6 * kMillisecond;
  if (!wakes_cold(profile, waits)) return {};
  std::vector<ThreadSpan> cold;
  std::map<Index, Nanos> next_wait_ns;
  for (auto wait = waits.rbegin(); wait != waits.rend(); ++wait) {
    Nanos end_ns = wait->end_ns + std::min(wait->duration_ns(), kLongestChill);
    const auto [next, is_last] = next_wait_ns.try_emplace(wait->thread, wait->start_ns);
    if (!is_last) end_ns = std::min(end_ns, std::exchange(next->second, wait->start_ns));
    cold.push_back({{wait->end_ns, end_ns}, wait->thread});
  }
  return scale_host(std::move(cold), fitted::kHostWhenWarm);
}

void slow_producer(const Study& study, const std::vector<InputWait>& waits, Conclusions& out) {
  const std::vector<ThreadSpan> spans(waits.begin(), waits.end());
  const Change warm = stay_warm(study.profile, waits);
  Finding finding{.change = feed_sooner(spans, {}) + warm};
  if (!predict(study, finding)) return;

  const Starvation starved = measure(waits);
  const Steps& steps = study.steps();
  const double unprobed = 1 - static_cast<double>(steps.count(StepKind::kProbed)) /
                                  static_cast<double>(std::max<std::size_t>(steps.all.size(), 1));
  const auto first_waits = std::ranges::count_if(
      waits, [&](const InputWait& wait) { return wait.thread == starved.thread && !wait.follows; });
  const double saved_ns =
      finding.saving_ns.value * unprobed /
      (starved.batches + static_cast<double>(first_waits * starved.batches_a_wait));
  const double fed_ns =
      std::max(starved.period_ns - saved_ns, (starved.period_ns - starved.wait_ns) / 2 + 1);
  const auto producers = find_producers(study.profile, starved.thread, starved.producing);
  Workers workers = count_workers(study, starved, producers, fed_ns);

  const double ratio = std::max(workers.now, 1) / static_cast<double>(std::max(workers.advised, 1));
  finding.change =
      feed_sooner(spans, {std::min(1.1 * ratio, 1.0), ratio, std::min(2 * ratio, 1.0)}) + warm;
  if (workers.advised <= std::max(workers.now, workers.least > 2 ? 1 : 0)) {
    workers.advised = workers.now;  // One worker alone would be the limit at once.
    finding.change = scale_host(spans, {0.5, 0.25, 0.9});
  }
  if (!predict(study, finding)) return;
  blame(study.profile, waits, finding);
  finding.title =
      starved.named ? "The GPU waits for the data loader" : "The GPU waits for its input";
  finding.evidence = evidence(starved, workers, producers, fed_ns);
  finding.advice =
      advice(starved, workers, std::ranges::any_of(study.profile.frames, &Frame::python));
  out.findings.push_back(std::move(finding));
}

void restarts(const Study& study, const std::vector<InputWait>& waits, Conclusions& out) {
  Finding finding{.change = scale_host({waits.begin(), waits.end()}, fitted::kRestartLeft)};
  if (waits.size() < 2 || !predict(study, finding)) return;
  std::vector<Nanos> times_ns;
  for (const InputWait& wait : waits) times_ns.push_back(wait.duration_ns());
  blame(study.profile, waits, finding);
  finding.title = "The data loader stalls now and then";
  finding.evidence = {
      fmt::format("It keeps up for many batches and then stops for {}, {} times. That is "
                  "how workers look that are started again for each epoch.",
                  format_time(median_of(times_ns)), waits.size())};
  finding.advice =
      "DataLoader(persistent_workers=True). If the stalls are not at the start of an "
      "epoch, raise prefetch_factor.";
  out.findings.push_back(std::move(finding));
}

// Nine in ten of the waits that recur are no longer.
double usual_wait_ns(const std::vector<InputWait>& waits) {
  std::vector<Nanos> times_ns;
  for (const InputWait& wait : waits) {
    if (wait.follows) times_ns.push_back(wait.duration_ns());
  }
  if (times_ns.empty()) return 0;
  std::ranges::sort(times_ns);
  return static_cast<double>(times_ns[times_ns.size() * 9 / 10]);
}

}  // namespace

// More workers help until the thread that they feed, or the GPU, is the limit.
void input_starvation(const Study& study, Conclusions& out) {
  const std::vector<InputWait>& all = study.what_if().input_waits();
  const double usual_ns = usual_wait_ns(all);
  std::vector<InputWait> paced, lone;
  std::map<Index, bool> next_follows;
  for (auto wait = all.rbegin(); wait != all.rend(); ++wait) {
    const bool chained = std::exchange(next_follows[wait->thread], wait->follows) || wait->follows;
    const double longest_ns = (wait->follows ? kStall : kSlowStart) * usual_ns;
    if (chained && static_cast<double>(wait->duration_ns()) <= longest_ns) {
      paced.push_back(*wait);
    } else if (wait->named && wait->duration_ns() >= kShortestRestart &&
               study.in_loop(wait->thread, wait->start_ns)) {
      lone.push_back(*wait);
    }
  }
  std::ranges::reverse(paced);
  const auto recurs = [&](const InputWait& wait) {
    return wait.follows && study.in_loop(wait.thread, wait.end_ns);
  };
  if (std::ranges::any_of(paced, recurs)) slow_producer(study, paced, out);
  restarts(study, lone, out);
}

}  // namespace gpuwhy
