#include "collector/probe/live_probe.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/names.h"

namespace gpuwhy::collector {
namespace {

// Enough undisturbed steps for the timeline's conclusions.
constexpr Nanos kLeastSteadyNs = kSecond;

constexpr std::uint64_t kEnoughSamples = 5000;
constexpr int kMostSampledLaunches = 3;

// One kernel and shape can serve layers of different sizes, and all passes should see the same.
// The launches before it on its thread tell them apart. Zero until there are enough of those.
std::uint64_t site_after(KernelKey key, const void* round) {
  thread_local std::array<KernelKey, 3> before{};
  thread_local const void* known_round = nullptr;
  if (std::exchange(known_round, round) != round) before = {};
  const std::uint64_t site = before[2] == 0 ? 0 : (before[0] + 3 * before[1] + 7 * before[2]) | 1;
  before = {key, before[0], before[1]};
  return site;
}

}  // namespace

void LiveProbe::tick() {
  if (phase_ != Phase::kWatching) {
    // The program has turned to something else. With a range to wait for, that may take long.
    const bool waits_for_range =
        context_ == nullptr && !tools_.recorder.settings().probe_range.empty();
    const bool stalled = !waits_for_range && stalled_ns() > 8 * plan_.cycle_ns + 2 * kSecond;
    if (!stalled && !over_budget()) return;
    ending_at_tick_.attempt([&] {
      leave(nullptr);
      return phase_ == Phase::kWatching;
    });
    return;
  }
  if (primer_.has_sampler()) return;
  const auto steady = tools_.census.steady_work(kLeastSteadyNs);
  if (!steady || over_budget() || !tools_.any_works() || !tools_.recorder.windows().is_open())
    return;
  const ProbePlan plan = plan_probes(*steady, tools_.recorder.settings(), tools_.filter, tried_);
  if (!plan.kernels.empty()) begin_round(plan);
}

void LiveProbe::begin_round(const ProbePlan& plan) {
  plan_ = plan;
  for (const SeenKernel& kernel : plan.kernels) {
    tried_.insert(kernel.key);
    if (!kernel.outside_graphs) continue;
    targets_[kernel.key] = {
        .measured = {.id = tools_.log.new_id(),
                     .key = kernel.key,
                     .symbol = kernel.symbol,
                     .shape = kernel.shape,
                     .device = kernel.device,
                     .method = format::Method::kSampling},
        .usual_ns = kernel.recent_ns / static_cast<Nanos>(kernel.recent_launches)};
  }
  phase_ = Phase::kSampling;
  progress_ns_ = monotonic_ns();
}

// Makes the context idle for a probe, and binds the round to it.
bool LiveProbe::enter(CUcontext context) {
  if (context_ == nullptr ? device_of(context) != plan_.device : context != context_) return false;
  if (std::exchange(context_, context) == nullptr) window_ = tools_.open_window();
  const Nanos start_ns = monotonic_ns();
  // Where work has once failed to end, it waits for this very launch more likely than not.
  const Nanos limit_ns = work_waits_
                             ? std::min(2 * plan_.cycle_ns + 100 * kMillisecond, kLongestDrainNs)
                             : kLongestDrainNs;
  const bool idle = tools_.quiesce(context, limit_ns);
  work_waits_ = work_waits_ || !idle;
  entered_ns_ = monotonic_ns();
  progress_ns_ += entered_ns_ - start_ns;
  if (!idle) spent_ns_ += entered_ns_ - start_ns;
  return idle;
}

// The budget bounds failed waits until it is spent. The round must still end after that.
void LiveProbe::advance() {
  if (context_ == nullptr) return;
  const bool idle = over_budget() ? ending_at_launch_.attempt([&] { return enter(context_); })
                                  : phase_is_done() && enter(context_);
  if (!idle) return;
  const Cleanup current = make_current(context_);
  next_phase();
  spent_ns_ += monotonic_ns() - entered_ns_;
}

void LiveProbe::release_primer() {
  if (!primer_.has_sampler()) return;
  releasing_primer_.attempt([&] {
    primer_.finish(kLongestDrainNs);
    return !primer_.has_sampler();
  });
}

bool LiveProbe::before_launch(const Launch& launch) {
  release_primer();
  if (phase_ == Phase::kWatching) return false;
  const KernelKey key = launch.key();
  const std::uint64_t site = site_after(key, plan_.kernels.data());
  if (!tools_.in_scope()) return false;
  advance();
  const auto found = targets_.find(key);
  if (found == targets_.end() || over_budget()) return false;
  if (++matches_ <= tools_.recorder.settings().launch_skip) {
    progress_ns_ = monotonic_ns();
    return false;
  }

  launch_ = launch;
  target_ = &found->second;
  const bool probes = phase_ == Phase::kSampling   ? sample(*target_, site)
                      : phase_ == Phase::kCounting ? count(*target_, site)
                                                   : count_instructions(*target_);
  if (!probes) {
    counted_.run();
    untraced_.run();
    return false;
  }
  tools_.last_probed.set(launch.symbol, target_->usual_ns);
  return true;
}

bool LiveProbe::before_graph_launch(CUcontext context, CUgraphExec graph) {
  release_primer();
  const bool is_new = primer_.is_new(graph);
  if (phase_ == Phase::kWatching) return is_new && primer_.before_launch(context);
  if (!tools_.in_scope()) return false;
  advance();
  if (phase_ != Phase::kSampling || !(plan_.has_graph_kernels || is_new)) return false;
  if (over_budget() || graph_launches_[graph]++ >= kMostSampledLaunches) return false;
  target_ = nullptr;
  tools_.last_probed.set("", plan_.cycle_ns);
  return enter(context) && start_sampling();
}

// Without the sampler, the launch still shows whether the kernel ends by itself.
bool LiveProbe::start_sampling() {
  const bool started = tools_.with(Instrument::kStallSampling, [&] {
    if (!sampler_) sampler_.emplace(context_, plan_.longest_launch_ns);
    sampler_->start();
  });
  if (!started) sampler_.reset();
  return tools_.any_works();
}

bool LiveProbe::sample(Target& target, std::uint64_t site) {
  if (target.done || site == 0) return false;
  if (context_ != nullptr && launch_.context != context_) return false;
  target.done = ++target.tries >= kMostSampledLaunches;
  if (!enter(launch_.context)) {
    target.done = target.tries >= 2;
    return false;
  }
  if (target.site == 0) {
    target.site = site;
    order_.push_back(&target);
  }
  return start_sampling();
}

// Every pass must count the same list. Where the kernel whose turn it is no longer comes, another
// stands in for it, so that those behind it keep their places.
bool LiveProbe::count(Target& target, std::uint64_t site) {
  if (!target.ends_by_itself || next_ >= order_.size()) return false;
  Target& due = *order_[next_];
  const bool late = stalled_ns() > plan_.cycle_ns * 3 / 2 + 20 * kMillisecond;
  const bool gone = stalled_ns() > 3 * plan_.cycle_ns + 200 * kMillisecond;
  if (&due == &target && late) due.site = 0;
  if (&due != &target && gone) due.miscounted = true;
  const bool its_turn = &due == &target && (due.site == 0 || due.site == site);
  if ((!its_turn && !due.miscounted) || !enter(launch_.context)) return false;
  return tools_.with(Instrument::kCounters, [&] {
    untraced_ = tools_.suspend_tracing();
    if (!counters_) counters_.emplace(context_, tools_.metric_config(plan_.device), order_.size());
    counted_ = counters_->count_launch();
  });
}

bool LiveProbe::count_instructions(Target& target) {
  if (!target.ends_by_itself || target.done) return false;
  target.done = true;
  if (spent_ns_ + target.usual_ns * kCountingSlowdown > tools_.recorder.settings().probe_budget_ns)
    return false;
  return enter(launch_.context) && tools_.with(Instrument::kInstructionCounts, [&] {
    untraced_ = tools_.suspend_tracing();
    counted_ = tools_.instruction_counter(plan_.device).count_launch(context_);
  });
}

void LiveProbe::after_launch(bool succeeded) {
  if (phase_ == Phase::kWatching) return primer_.after_launch();
  if (phase_ == Phase::kSampling) {
    after_sampling(succeeded);
  } else {
    driver.cuCtxSynchronize.attempt();
    if (succeeded) keep_on_timeline();
    if (phase_ == Phase::kCounting) after_counting(succeeded);
    if (phase_ == Phase::kCountingInstructions) after_counting_instructions();
    untraced_.run();
  }
  progress_ns_ = monotonic_ns();
  spent_ns_ += progress_ns_ - entered_ns_;
}

void LiveProbe::after_sampling(bool succeeded) {
  const Nanos usual_ns = target_ != nullptr ? target_->usual_ns : plan_.cycle_ns;
  const bool ended = tools_.waiter.wait(context_, 10 * usual_ns + 200 * kMillisecond);
  if (target_ != nullptr) target_->ends_by_itself = ended && succeeded;
  if (!ended) {
    work_waits_ = true;
    if (target_ == nullptr) return;
    target_->done = true;
    return tools_.recorder.notice(
        "kernel-waits",
        bare_name(demangle(target_->measured.symbol)) +
            " was not probed: it does not end until the program launches other work.");
  }
  tools_.with(Instrument::kStallSampling, [&] {
    add_to(target_ != nullptr ? target_->measured.stalls : graph_samples_, sampler_->stop());
  });
  if (target_ != nullptr && (!sampler_ || total_of(target_->measured.stalls) >= kEnoughSamples))
    target_->done = true;
}

void LiveProbe::after_counting(bool succeeded) {
  counted_.run();
  if (!succeeded || ++next_ < order_.size()) return;
  tools_.with(Instrument::kCounters, [&] {
    if (!counters_->end_pass()) {
      next_ = 0;
      return;
    }
    for (std::size_t i = 0; i < order_.size(); ++i) {
      if (order_[i]->miscounted) continue;
      Measured& measured = order_[i]->measured;
      measured.method = format::Method::kPassPerLaunch;
      tools_.fill_metrics(measured, counters_->values(i));
      tools_.log.add_part(measured);
    }
  });
}

void LiveProbe::after_counting_instructions() {
  tools_.with(Instrument::kInstructionCounts, [&] {
    target_->measured.counts = tools_.instruction_counter(plan_.device).read();
    tools_.log.add_part(target_->measured);
  });
  counted_.run();
}

// An untraced launch leaves no record, yet the program made it. It gets the kernel's usual time.
void LiveProbe::keep_on_timeline() {
  format::Work work{.start_ns = std::max(entered_ns_, monotonic_ns() - target_->usual_ns),
                    .correlation = launch_.correlation,
                    .device = plan_.device};
  work.duration_ns =
      static_cast<std::uint64_t>(std::min(target_->usual_ns, monotonic_ns() - work.start_ns));
  cupti.cuptiGetStreamIdEx.attempt(context_, launch_.config.hStream,
                                   launch_.per_thread_stream ? 1 : 0, &work.stream);
  tools_.recorder.edit([&](ChunkBuilder& out) {
    format::Shape shape = target_->measured.shape;
    shape.symbol = out.text(target_->measured.symbol);
    work.shape = out.shape(shape);
    out.chunk().work.push_back(work);
  });
}

bool LiveProbe::phase_is_done() const {
  if (phase_ == Phase::kCounting)
    return next_ >= order_.size() || !tools_.works(Instrument::kCounters);
  if (!tools_.any_works() || stalled_ns() > 2 * plan_.cycle_ns + 100 * kMillisecond) return true;
  if (phase_ == Phase::kSampling && plan_.has_graph_kernels) return false;
  return std::ranges::all_of(targets_, [](const auto& entry) { return entry.second.done; });
}

// The context is idle. Each instrument goes before the next comes.
void LiveProbe::next_phase() {
  if (phase_ == Phase::kSampling) {
    if (sampler_ && !graph_launches_.empty() && graph_samples_.empty()) {
      tools_.recorder.notice("graph-not-sampled",
                             "The kernels inside CUDA graphs gave no stall samples. Record with "
                             "--probe all, which samples each graph's first launch.");
    }
    sampler_.reset();
    tools_.log_graph_samples(std::exchange(graph_samples_, {}), plan_.device);
    std::erase_if(order_, [](const Target* target) { return !target->ends_by_itself; });
    for (Target* target : order_) {
      if (!target->measured.stalls.empty()) tools_.log.add_part(target->measured);
    }
  }
  counters_.reset();
  if (phase_ == Phase::kCountingInstructions || over_budget() || order_.empty() ||
      !tools_.any_works())
    return end_round();
  phase_ = phase_ == Phase::kSampling ? Phase::kCounting : Phase::kCountingInstructions;
  for (auto& [key, target] : targets_) target.done = !target.ends_by_itself;
  progress_ns_ = monotonic_ns();
}

void LiveProbe::end_round() {
  if (over_budget()) {
    tools_.recorder.notice(
        "probe-budget",
        "The probes ran out of time, so some kernels lack counters or instruction counts. Raise "
        "--probe-budget, or choose fewer with --kernels.");
  }
  window_.run();
  tools_.census.restart(monotonic_ns());
  phase_ = Phase::kWatching;
  context_ = nullptr;
  next_ = 0;
  order_.clear();
  targets_.clear();
  graph_launches_.clear();
}

void LiveProbe::leave(CUcontext context) {
  primer_.leave(context);
  if (phase_ == Phase::kWatching || (context != nullptr && context != context_)) return;
  if (context_ == nullptr) return end_round();
  const bool idle = tools_.stream_captures == 0 && tools_.quiesce(context_, 100 * kMillisecond);
  if (!idle && context == nullptr) return;  // For a context that goes, there is no later.
  const Cleanup current = make_current(context_);
  while (phase_ != Phase::kWatching) next_phase();
}

}  // namespace gpuwhy::collector
