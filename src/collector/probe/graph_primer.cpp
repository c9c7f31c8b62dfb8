#include "collector/probe/graph_primer.h"

namespace gpuwhy::collector {
namespace {

constexpr Nanos kLongestFirstLaunchNs = kSecond / 2;

// Servers make thousands of graphs, mostly of the same kernels.
constexpr Nanos kPartOfProbeBudget = 5;

}  // namespace

bool GraphPrimer::wants_graphs() const {
  return spent_ns_ * kPartOfProbeBudget <= tools_.recorder.settings().probe_budget_ns &&
         tools_.works(Instrument::kStallSampling) && !tools_.recorder.windows().is_over();
}

bool GraphPrimer::before_launch(CUcontext context) {
  if (sampler_ || !wants_graphs() || tools_.stream_captures > 0) return false;
  const Nanos start_ns = monotonic_ns();
  context_ = context;
  if (tools_.quiesce(context, kLongestDrainNs)) {
    tools_.pm_sampler.pause();
    const bool started = tools_.with(Instrument::kStallSampling, [&] {
      sampler_.emplace(context, kLongestFirstLaunchNs).start();
    });
    if (!started) release();
  }
  charge_time_since(start_ns);
  return has_sampler();
}

void GraphPrimer::after_launch() { finish(kLongestFirstLaunchNs); }

void GraphPrimer::finish(Nanos limit_ns) {
  if (!sampler_ || tools_.stream_captures > 0) return;
  const Nanos start_ns = monotonic_ns();
  if (tools_.waiter.wait(context_, limit_ns)) release();
  charge_time_since(start_ns);
}

void GraphPrimer::leave(CUcontext context) {
  finish(100 * kMillisecond);
  if (sampler_ && context == context_) release();
}

void GraphPrimer::release() {
  const Cleanup current = make_current(context_);
  if (sampler_) tools_.with(Instrument::kStallSampling, [&] { sampler_->stop(); });
  sampler_.reset();
  if (!tools_.recorder.exited()) tools_.pm_sampler.resume();
}

void GraphPrimer::charge_time_since(Nanos start_ns) {
  spent_ns_ += monotonic_ns() - start_ns;
  tools_.recorder.add_overhead(format::OverheadKind::kProfiler, start_ns);
}

}  // namespace gpuwhy::collector
