#include "collector/probe/probe_tools.h"

#include <thread>

#include "collector/core/exit_hooks.h"
#include "collector/nvtx/annotations.h"
#include "collector/probe/failures.h"

namespace gpuwhy::collector {

std::uint32_t device_of(CUcontext context) {
  std::uint32_t device = 0;
  cupti.cuptiGetDeviceId.attempt(context, &device);
  return device;
}

Cleanup make_current(CUcontext context) {
  CUcontext before = nullptr;
  driver.cuCtxGetCurrent.attempt(&before);
  if (before == context) return {};
  driver.cuCtxSetCurrent.attempt(context);
  return Cleanup([before] { driver.cuCtxSetCurrent.attempt(before); });
}

ProbeTools::ProbeTools(Recorder& owner, FlushGate& gate)
    : recorder(owner),
      flush_gate(gate),
      code(owner.folder()),
      filter(owner.settings().kernel_pattern) {
  // The notice "old-cupti" has told the user of these.
  if (cupti.version < kCuptiWithStallSamples) broken_.insert(Instrument::kStallSampling);
  if (cupti.version < kCuptiWithCounters) broken_.insert(Instrument::kCounters);
  if (cupti.version < kCuptiWithInstructionCounts) broken_.insert(Instrument::kInstructionCounts);
}

// An instrument brings libraries with exit handlers of their own, and the collector's last use of
// it must come before those.
void ProbeTools::note_use(Instrument instrument) {
  const bool first = used_.insert(instrument).second;
  if ((first || instrument == Instrument::kReplay) && !recorder.exited()) finish_at_exit();
}

void ProbeTools::fail(Instrument instrument, const CudaError& error) {
  constexpr const char* kNames[] = {"Stall sampling", "Reading the GPU's counters",
                                    "Counting instructions", "Replaying kernels"};
  broken_.insert(instrument);
  if (error.result() == CUPTI_ERROR_HARDWARE_BUSY)
    broken_.insert({Instrument::kStallSampling, Instrument::kCounters});
  if (is_denial(error)) {
    broken_.insert(
        {Instrument::kStallSampling, Instrument::kCounters, Instrument::kInstructionCounts});
  }
  report_probe_failure(recorder, kNames[static_cast<int>(instrument)], error);
}

bool ProbeTools::any_works() const {
  return works(Instrument::kStallSampling) || works(Instrument::kCounters) ||
         works(Instrument::kInstructionCounts);
}

// Synchronising a context spoils any capture of a stream that is under way.
bool ProbeTools::in_scope() {
  return stream_captures == 0 && !recorder.stopped() && recorder.windows().is_open() &&
         (recorder.settings().probe_range.empty() || in_probe_range());
}

bool ProbeTools::quiesce(CUcontext context, Nanos limit_ns) {
  if (!waiter.wait(context, limit_ns)) return false;
  if (calls_in_flight <= 0) return true;
  const Nanos deadline_ns = monotonic_ns() + 20 * kMillisecond;
  while (calls_in_flight > 0 && monotonic_ns() < deadline_ns) std::this_thread::yield();
  return calls_in_flight <= 0 && waiter.wait(context, limit_ns);
}

Cleanup ProbeTools::open_window() {
  const auto add_edge = [this](bool opens) {
    recorder.edit([&](ChunkBuilder& out) {
      out.chunk().window_edges.push_back({monotonic_ns(), format::WindowKind::kProbe, opens});
    });
  };
  if (open_windows_++ == 0) {
    add_edge(true);
    pm_sampler.pause();
  }
  return Cleanup([this, add_edge] {
    if (--open_windows_ > 0) return;
    if (!recorder.exited()) pm_sampler.resume();
    add_edge(false);
  });
}

Cleanup ProbeTools::suspend_tracing() {
  const auto closed = std::make_shared<Cleanup>(flush_gate.close());
  cupti.cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  return Cleanup([this, closed] {
    if (recorder.windows().is_over()) return;
    if (!cupti.cuptiActivityEnable.attempt(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)) {
      recorder.notice("tracing-lost",
                      "CUPTI did not resume tracing after a probe, so later kernels are missing. "
                      "Record with --probe off.");
    }
  });
}

void ProbeTools::log_graph_samples(const InstructionValues& samples, std::uint32_t device) {
  for (const auto& function : samples) {
    if (!filter.allows(function.first)) continue;
    log.add({.id = log.new_id(),
             .symbol = function.first,
             .device = device,
             .method = format::Method::kSampling,
             .stalls = {function}});
  }
}

MetricConfig& ProbeTools::metric_config(std::uint32_t device) {
  auto& config = configs_[device];
  if (config) return *config;
  const format::Settings& settings = recorder.settings();
  config = std::make_unique<MetricConfig>(CUPTI_PROFILER_TYPE_RANGE_PROFILER, device,
                                          settings.metrics, settings.user_metrics);
  for (const std::string& name : config->unknown_asked()) {
    recorder.notice("unknown-metric", "This GPU has no metric '" + name +
                                          "'. `gpuwhy metrics` lists those that it has.");
  }
  return *config;
}

void ProbeTools::fill_metrics(Measured& measured, const std::vector<double>& values) {
  const MetricConfig& config = metric_config(measured.device);
  measured.passes = static_cast<std::uint32_t>(config.passes());
  for (std::size_t i = 0; i < values.size(); ++i) {
    measured.metrics.emplace_back(config.names()[i], values[i]);
  }
}

}  // namespace gpuwhy::collector
