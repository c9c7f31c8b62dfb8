#include "collector/probe/graph_primer.h"

namespace gpuwhy::collector {
namespace {

constexpr Nanos kLongestFirstLaunchNs = kSecond / 2;

// Servers make thousands of graphs, mostly of the same kernels.
constexpr Nanos kPartOfProbeBudget = 5;

}  // namespace

bool GraphPrimer::active() const {
  return spent_ns_ * kPartOfProbeBudget <= tools_.recorder.settings().probe_budget_ns &&
         tools_.works(Instrument::kStallSampling) && !tools_.recorder.windows().is_over();
}

bool GraphPrimer::before_launch(CUcontext context, CUgraphExec graph) {
  if (sampler_ || tools_.stream_captures > 0 || !launched_.insert(graph).second) return false;
  entered_ns_ = monotonic_ns();
  context_ = context;
  window_ = tools_.open_window();
  if (tools_.quiesce(context, kLongestFirstLaunchNs) &&
      tools_.with(Instrument::kStallSampling,
                  [&] { sampler_.emplace(context, kLongestFirstLaunchNs).start(); }))
    return true;
  release();
  spent_ns_ += monotonic_ns() - entered_ns_;
  return false;
}

void GraphPrimer::after_launch() {
  finish(kLongestFirstLaunchNs);
  spent_ns_ += monotonic_ns() - entered_ns_;
}

bool GraphPrimer::finish(Nanos limit_ns) {
  if (sampler_ && tools_.stream_captures == 0 && tools_.waiter.wait(context_, limit_ns)) release();
  return !sampler_;
}

void GraphPrimer::leave(CUcontext context) {
  if (!finish(100 * kMillisecond) && context == context_) release();
}

void GraphPrimer::release() {
  const Cleanup current = make_current(context_);
  if (sampler_) tools_.with(Instrument::kStallSampling, [&] { sampler_->stop(); });
  sampler_.reset();
  window_.run();
}

}  // namespace gpuwhy::collector
