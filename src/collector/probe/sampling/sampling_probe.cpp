#include "collector/probe/sampling/sampling_probe.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "collector/core/guarded.h"
#include "collector/core/this_process.h"
#include "collector/nvtx/annotations.h"
#include "collector/probe/counter_claim.h"

namespace gpuwhy::collector {
namespace {

constexpr std::chrono::seconds kLongestWaitForTurn{3};
constexpr Nanos kShortestStallTurnNs = 400 * kMillisecond;

// After a failed attempt. Each further one in a row quadruples it.
constexpr Nanos kFirstPauseNs = 500 * kMillisecond;
constexpr int kFailuresWorthANotice = 3;

// For a thread of the program's, which waits for the outcome.
CallGate::Attempt at_once(CUcontext sampled = nullptr) {
  return {
      .called_off = [until_ns = monotonic_ns() +
                                2 * CallGate::kPatienceNs] { return monotonic_ns() > until_ns; },
      .sampled = sampled};
}

}  // namespace

SamplingProbe::SamplingProbe(ProbeTools& tools, Subscription& subscription, Contexts& contexts)
    : tools_(tools), contexts_(contexts) {
  watch_context_ends(subscription);
  watch_graphs(subscription);
  gate_.emplace(subscription, contexts);
  if (!tools.recorder.settings().probe_range.empty()) watch_probe_range(subscription);

  // A switch can load libraries, whose exit handlers would run before the collector's and pull them
  // from under it. The main thread's own objects go before any handler.
  if (this_tid() == static_cast<std::uint32_t>(getpid())) {
    thread_local const Cleanup at_exit([this] {
      if (forked_after_start()) return;
      ending_ = true;
      tick();
      const std::unique_lock turn(turn_, kLongestWaitForTurn);
    });
  }
  start_own_thread("gpuwhy-probe", [this] { guarded([this] { serve(); }); });
}

void SamplingProbe::watch_context_ends(Subscription& subscription) {
  const auto is_watched = [](std::string_view name) {
    return name == "cuCtxDestroy" || name == "cuDevicePrimaryCtxReset" ||
           name == "cuDevicePrimaryCtxRetain" || name == "cuDevicePrimaryCtxRelease";
  };
  const auto on_call = [this](std::uint32_t id, const CUpti_CallbackData& call) {
    if (call.callbackSite != CUPTI_API_ENTER || tools_.recorder.exited()) return;
    const std::string_view name = plain_call_name(driver_call_name(id));
    if (name.ends_with("Retain")) {
      ++retained_contexts_;
    } else if (!name.ends_with("Release") ||
               retained_contexts_-- <= std::ssize(contexts_.alive())) {
      leave(true);
    }
  };
  subscription.on_calls(is_watched, on_call, Subscription::Counted::kNo).enable(true);
  subscription.on_resource(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, [this](const auto&) {
    if (!tools_.recorder.exited()) leave(false);
  });
}

void SamplingProbe::watch_graphs(Subscription& subscription) {
  // The timeline's PM sampling cannot run beside a stall sampler, even one that is at rest.
  if (tools_.recorder.settings().pm_interval_ns > 0) return;
  subscription
      .on_calls([](std::string_view name) { return name.starts_with("cuGraphInstantiate"); },
                [this](auto, const CUpti_CallbackData& call) {
                  if (call.callbackSite == CUPTI_API_ENTER && call.context != nullptr)
                    prime(call.context);
                })
      .enable(true);
}

void SamplingProbe::watch_probe_range(Subscription& subscription) {
  const auto launches = [](std::string_view name) {
    const CallKind kind = classify_call(name);
    return kind == CallKind::kLaunch || kind == CallKind::kGraphLaunch;
  };
  const auto on_launch = [this](auto, const CUpti_CallbackData& call) {
    if (call.callbackSite == CUPTI_API_ENTER && in_probe_range())
      tools_.census.mark_in_range(call.correlationId);
  };
  subscription.on_calls(launches, on_launch).enable(true);
}

void SamplingProbe::tick() {
  const std::lock_guard lock(mutex_);
  ticked_ = true;
  woken_.notify_all();
}

bool SamplingProbe::sleep_until(Nanos time_ns) {
  std::unique_lock lock(mutex_);
  return !woken_.wait_for(lock, std::chrono::nanoseconds(time_ns - monotonic_ns()),
                          [&] { return called_off(); });
}

bool SamplingProbe::has_more_to_do() const {
  return !over_budget() && !tools_.recorder.windows().is_over() &&
         (tools_.works(Instrument::kStallSampling) || tools_.works(Instrument::kCounters));
}

// Until the first steady work, calls that load code can be long, and the gate must know of each.
void SamplingProbe::serve() {
  for (bool has_tried = false;;) {
    {
      std::unique_lock lock(mutex_);
      woken_.wait(lock, [&] { return std::exchange(ticked_, false); });
    }
    const std::lock_guard turn(turn_);
    if (ending_) return;
    const auto steady = tools_.census.steady_work(steady_ns_);
    if (!samplers_ && (has_tried || !has_more_to_do())) gate_->doze();
    if (called_off() || monotonic_ns() < next_attempt_ns_) continue;
    if (!has_more_to_do()) {
      if (samplers_) try_switch({.choosy_ns = kSecond}, [&] { rest(); });
    } else if (steady && tools_.recorder.windows().is_open() &&
               monotonic_ns() >= tools_.recorder.no_probes_before_ns) {
      make_round(plan_probes(*steady, tools_.recorder.settings(), tools_.filter, tried_));
      has_tried = true;
    }
  }
}

// Stops the samplers and calls `start`, if the GPUs can be brought to rest now.
bool SamplingProbe::try_switch(CallGate::Attempt attempt, const std::function<void()>& start) {
  if (!attempt.called_off) attempt.called_off = [this] { return called_off(); };
  attempt.sampled = sampled_;
  const CallGate::Outcome outcome = gate_->when_idle(attempt, [&] {
    if (!samplers_) samplers_ = std::make_unique<Samplers>();
    stop_samplers();
    start();
  });
  if (outcome.disturbed_from_ns != 0) window_ = tools_.open_window(outcome.disturbed_from_ns);
  if (!samplers_ || !(samplers_->stalls || samplers_->counters)) window_.run();
  if (!called_off()) account_for(outcome);
  return outcome.switched;
}

void SamplingProbe::account_for(const CallGate::Outcome& outcome) {
  spent_ns_ += outcome.cost_ns;
  if (outcome.switched) {
    failures_ = 0;
    return;
  }
  if (outcome.shared) {
    tools_.recorder.notice(
        "gpu-shared",
        "Another recorded process works on the same GPU, so kernels are judged by their code "
        "alone. Probes would hold both processes up, and count the work of both.");
  }
  const bool held_calls = outcome.disturbed_from_ns != 0;
  next_attempt_ns_ = monotonic_ns() + (held_calls ? kFirstPauseNs << 2 * std::min(failures_++, 4)
                                                  : kFirstPauseNs / 4);
  if (held_calls && failures_ == kFailuresWorthANotice) {
    tools_.recorder.notice(
        "never-idle",
        "Probes were put off, since they start and stop only on an idle GPU. It went on working "
        "while the program's calls were held, for this process or another.");
  }
}

// False where the round was called off. Whoever did that sees to the samplers.
bool SamplingProbe::switch_in_round(const ProbePlan& plan, const std::function<void()>& start) {
  constexpr int kPacedAttempts = 3;  // The GPU may never be idle again.
  for (int attempt = 1; !try_switch({plan.choosy_ns(), plan.has_queue}, start); ++attempt) {
    if (attempt == kPacedAttempts) gate_->pace(0, 0);
    if (!sleep_until(next_attempt_ns_)) return false;
  }
  return true;
}

void SamplingProbe::stop_samplers() {
  if (samplers_->stalls)
    tools_.with(Instrument::kStallSampling, [&] { samples_ = samplers_->stalls->stop(); });
  samplers_->stalls.reset();
  samplers_->counters.reset();
  samplers_->primers.clear();
}

// CUPTI can place the samples of a graph's kernels only if a stall sampler was there at the graph's
// first launch. One that was never started will do, so a context with graphs has one between
// rounds.
void SamplingProbe::rest() {
  samplers_->claim.run();
  samplers_->timeline_paused.run();
  if (const std::lock_guard lock(mutex_); has_more_to_do()) {
    for (const CUcontext context : with_graphs_) {
      tools_.with(Instrument::kStallSampling,
                  [&] { samplers_->primers.push_back(enable_stall_sampling(context)); });
    }
  }
  if (samplers_->primers.empty()) samplers_.reset();
}

void SamplingProbe::prime(CUcontext context) {
  if (const std::lock_guard lock(mutex_); !with_graphs_.insert(context).second) return;
  // A round that is under way ends by priming.
  const std::unique_lock turn(turn_, std::chrono::milliseconds(50));
  if (!turn || ending_ || !has_more_to_do() || !tools_.works(Instrument::kStallSampling)) return;
  const Nanos start_ns = monotonic_ns();
  if (start_ns >= next_attempt_ns_) {
    tools_.recorder.windows().start_early();  // Tracing cannot be switched on beside a sampler.
    load_counter_libraries();
    CallGate::Outcome outcome = gate_->when_idle(at_once(sampled_ = context), [&] {
      if (!samplers_) samplers_ = std::make_unique<Samplers>();
      stop_samplers();
      tools_.with(Instrument::kStallSampling, [&] { check_permission(context); });
      rest();
    });
    outcome.disturbed_from_ns = start_ns;
    outcome.cost_ns = monotonic_ns() - start_ns;
    account_for(outcome);
    tools_.recorder.add_overhead(format::OverheadKind::kProfiler, start_ns);
    if (outcome.switched) return;
  }
  const std::lock_guard lock(mutex_);
  with_graphs_.erase(context);  // Its next graph tries again.
}

void SamplingProbe::make_round(const ProbePlan& plan) {
  const CUcontext context = plan.kernels.empty() ? nullptr : contexts_.find(plan.context);
  if (context == nullptr) return;
  sampled_ = context;
  load_counter_libraries();
  if (!try_switch({plan.choosy_ns(), plan.has_queue}, [&] { begin_round(plan, context); })) return;

  const Cleanup restarted([&] { tools_.census.restart(monotonic_ns()); });
  if (plan.has_queue) gate_->pace(plan.launch_ns, 2 * plan.cycle_ns + 50 * kMillisecond);
  const Cleanup unpaced([&] { gate_->pace(0, 0); });
  steady_ns_ *= 2;
  if (!sample_counters(plan) || !switch_in_round(plan, [&] { rest(); })) return;
  log_samples();
}

void SamplingProbe::begin_round(const ProbePlan& plan, CUcontext context) {
  for (const SeenKernel& kernel : plan.kernels) {
    tried_.insert(kernel.key);
    unlogged_.push_back(
        {tools_.log.new_id(), kernel.key, kernel.symbol, kernel.shape, kernel.device});
  }
  samplers_->timeline_paused = tools_.pause_pm_sampler();
  const Cleanup current = make_current(context);
  tools_.with(Instrument::kStallSampling, [&] {
    samplers_->claim = claim_counters(context);
    const auto turn_ns = static_cast<double>(std::max(plan.cycle_ns, kShortestStallTurnNs));
    samplers_->stalls.emplace(context, static_cast<Nanos>(turn_ns * plan.busy_share / 8)).start();
  });
  if (!tools_.works(Instrument::kStallSampling)) samplers_->stalls.reset();
  expects_graph_samples_ = samplers_->stalls && plan.all_in_graphs;
  tools_.with(Instrument::kCounters, [&] { chip_ = start_profiling_chip(plan.device); });
}

// The stall sampler has its turn meanwhile, until the first pass takes over.
bool SamplingProbe::sample_counters(const ProbePlan& plan) {
  const Nanos turn_ns = std::max(plan.cycle_ns * 5 / 4, kShortestStallTurnNs);
  const Nanos turn_end_ns = monotonic_ns() + (samplers_->stalls ? turn_ns : 0);
  std::vector<std::uint32_t> ids;
  ids.reserve(unlogged_.size());
  for (const Measured& measured : unlogged_) ids.push_back(static_cast<std::uint32_t>(measured.id));
  CounterPasses* passes = nullptr;
  tools_.with(Instrument::kCounters, [&] {
    passes = &passes_.try_emplace(plan.device, chip_, tools_.recorder).first->second;
  });
  if (!sleep_until(turn_end_ns)) return false;

  const SampleRate rate = sample_rate(plan);
  bool repeated = false;
  for (std::size_t pass = 0; tools_.works(Instrument::kCounters) && pass < passes->size();) {
    if (over_budget()) {
      tools_.recorder.notice("probe-budget",
                             "The probes ran out of time, so some kernels lack counters. Raise "
                             "--probe-budget.");
      break;
    }
    const auto start = [&] {
      tools_.with(Instrument::kCounters,
                  [&] { passes->start(pass, plan.device, rate, samplers_->counters); });
    };
    if (!switch_in_round(plan, start) || !sleep_until(monotonic_ns() + rate.length_ns()))
      return false;
    tools_.with(Instrument::kCounters, [&] {
      format::CounterPass read = passes->read(pass, *samplers_->counters);
      // A long first pass after the stall sampler can come back empty.
      if (read.starts_ns.empty() && !std::exchange(repeated, true)) return;
      ++pass;
      read.device = plan.device;
      read.measurements = ids;
      tools_.recorder.edit(
          [&](ChunkBuilder& out) { out.chunk().counter_passes.push_back(std::move(read)); });
    });
    log_samples();
  }
  return true;
}

// Samples tell functions apart, but not their launch shapes.
void SamplingProbe::log_samples() {
  bool any = false;
  for (Measured& measured : std::exchange(unlogged_, {})) {
    if (const auto own = samples_.find(measured.symbol); own != samples_.end()) {
      measured.method = format::Method::kSampling;
      measured.stalls = {*own};
      any = true;
    }
    tools_.log.add(std::move(measured));
  }
  if (std::exchange(expects_graph_samples_, false) && !any && !called_off()) {
    tools_.recorder.notice("graph-not-sampled",
                           "The kernels inside CUDA graphs gave no stall samples. Record with "
                           "--probe all, which samples each graph's first launch.");
  }
  samples_.clear();
}

// Samplers that cannot be stopped safely are left as they are, and there are no more probes.
void SamplingProbe::leave(bool may_switch) {
  ++leavers_;
  const Cleanup left([&] { --leavers_; });
  tick();
  const std::unique_lock turn(turn_, kLongestWaitForTurn);
  {
    const std::lock_guard lock(mutex_);
    with_graphs_.clear();
  }
  if (!turn) {
    ending_ = true;
    return;
  }
  if (samplers_ && !(may_switch && try_switch(at_once(), [&] { rest(); }))) {
    [[maybe_unused]] const Samplers* const abandoned = samplers_.release();
    ending_ = true;
    gate_->doze();
    window_.run();
  }
  gate_->let_waiter_return();
  log_samples();
}

void SamplingProbe::finish(Occasion occasion) {
  if (occasion != Occasion::kAbrupt) ending_ = true;
  leave(true);
}

}  // namespace gpuwhy::collector
