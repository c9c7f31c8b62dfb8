#include "collector/probe/prober.h"

#include <chrono>
#include <utility>

#include "base/call_kind.h"
#include "collector/probe/live_probe.h"
#include "collector/probe/replay_probe.h"

namespace gpuwhy::collector {
namespace {

// The lock that this thread holds through a probed launch, and the epoch of its unprobed call.
thread_local bool holds_lock = false;
thread_local std::uint64_t call_epoch = 0;

bool launches_graph(std::string_view name) { return classify_call(name) == CallKind::kGraphLaunch; }

bool gives_other_work(std::string_view name) {
  using enum CallKind;
  const CallKind kind = classify_call(name);
  return kind == kLaunch || kind == kCopy || kind == kMemset;
}

bool ends_context(std::string_view name) {
  return name == "cuCtxDestroy" || name == "cuDevicePrimaryCtxReset";
}

// After one of these, a saved launch might find its memory, code or textures gone.
bool takes_away(std::string_view name) {
  return classify_call(name) == CallKind::kFree || name == "cuModuleUnload" ||
         name == "cuLibraryUnload" || name == "cuArrayDestroy" || name == "cuTexObjectDestroy" ||
         name == "cuSurfObjectDestroy" || name == "cuIpcCloseMemHandle";
}

bool is_capture_edge(std::string_view name) {
  return name.starts_with("cuStreamBeginCapture") || name == "cuStreamEndCapture";
}

CUresult result_of(const CUpti_CallbackData& call) {
  return *static_cast<const CUresult*>(call.functionReturnValue);
}

}  // namespace

Prober* Prober::start(Recorder& recorder, Subscription& subscription, FlushGate& gate) {
  const format::Settings& settings = recorder.settings();
  if (settings.probe == format::ProbeMode::kOff && settings.pm_interval_ns == 0) return nullptr;
  return new Prober(recorder, subscription, gate);
}

Prober::Prober(Recorder& recorder, Subscription& subscription, FlushGate& gate)
    : tools_(recorder, gate), mutex_(tools_) {
  const format::ProbeMode mode = recorder.settings().probe;
  if (mode == format::ProbeMode::kAuto) strategy_ = std::make_unique<LiveProbe>(tools_);
  if (mode == format::ProbeMode::kAll) strategy_ = std::make_unique<ReplayProbe>(tools_);
  watch_resources(subscription);
  if (strategy_) watch_calls(subscription);
}

void Prober::watch_resources(Subscription& subscription) {
  subscription.on_resource(CUPTI_CBID_RESOURCE_CONTEXT_CREATED, [this](const auto& data) {
    tools_.pm_sampler.add_device(device_of(data.context));
  });
  if (!strategy_) return;
  subscription.on_resource(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, [this](const auto& data) {
    if (holds_lock || tools_.recorder.exited()) return;
    const std::lock_guard lock(mutex_);
    const Subscription::Muted muted;
    strategy_->leave(data.context);
  });
  const auto module_of = [](const CUpti_ResourceData& data) {
    return *static_cast<const CUpti_ModuleResourceData*>(data.resourceDescriptor);
  };
  subscription.on_resource(CUPTI_CBID_RESOURCE_MODULE_LOADED,
                           [=, this](const auto& data) { tools_.code.loaded(module_of(data)); });
  subscription.on_resource(CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING,
                           [=, this](const auto& data) { tools_.code.unloading(module_of(data)); });
}

void Prober::watch_calls(Subscription& subscription) {
  const auto on_work = [this](auto id, const CUpti_CallbackData& call) {
    if (call.callbackSite == CUPTI_API_ENTER) {
      before_work(id, call);
    } else {
      after_work(call);
    }
  };
  work_calls_ = &subscription.on_calls(gives_other_work, on_work);
  graph_calls_ = &subscription.on_calls(launches_graph, on_work);
  subscription
      .on_calls(is_capture_edge, [this](auto, const auto& call) { on_stream_capture(call); })
      .enable(true);
  // Here the context can still be waited for. In the callback of its destruction that may fail.
  const auto on_end = [this](auto, const CUpti_CallbackData& call) {
    if (call.callbackSite != CUPTI_API_ENTER || tools_.recorder.exited()) return;
    const std::lock_guard lock(mutex_);
    strategy_->leave(nullptr);
  };
  subscription.on_calls(ends_context, on_end).enable(true);
  if (tools_.recorder.settings().probe == format::ProbeMode::kAll) {
    const auto on_change = [this](auto, const CUpti_CallbackData& call) {
      if (call.callbackSite != CUPTI_API_ENTER || tools_.recorder.exited()) return;
      const std::lock_guard lock(mutex_);
      strategy_->before_change();
    };
    subscription.on_calls(takes_away, on_change).enable(true);
  }
  update_callbacks();
}

void Prober::before_work(std::uint32_t id, const CUpti_CallbackData& call) {
  if (holds_lock || tools_.recorder.exited()) return;
  std::unique_lock lock(mutex_);
  bool probed = false;
  const bool is_graph = id == CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch ||
                        id == CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch_ptsz;
  // Once its callbacks are off, nothing tells of this call's end.
  const Subscription::CallGroup& own_calls = is_graph ? *graph_calls_ : *work_calls_;
  if (!own_calls.enabled()) return;
  if (is_graph) {
    const auto& params = *static_cast<const cuGraphLaunch_params*>(call.functionParams);
    probed =
        strategy_->watches_graphs() && strategy_->before_graph_launch(call.context, params.hGraph);
  } else if (const auto launch = strategy_->active() ? launch_of(id, call) : std::nullopt) {
    probed = strategy_->before_launch(*launch);
  }
  if (probed) {
    holds_lock = true;
    lock.release();
    return;
  }
  update_callbacks();
  if (!own_calls.enabled()) return;
  // A call inside another counts with it.
  if (std::exchange(call_epoch, epoch_) != epoch_) ++tools_.calls_in_flight;
}

void Prober::after_work(const CUpti_CallbackData& call) {
  if (!holds_lock) {
    if (std::exchange(call_epoch, 0) == epoch_) --tools_.calls_in_flight;
    return;
  }
  const std::lock_guard lock(mutex_, std::adopt_lock);
  const Cleanup released([] { holds_lock = false; });
  strategy_->after_launch(result_of(call) == CUDA_SUCCESS);
  update_callbacks();
}

// A capture counts from before it begins until after it has ended, in whatever way.
void Prober::on_stream_capture(const CUpti_CallbackData& call) {
  const bool begins = std::string_view(call.functionName).starts_with("cuStreamBegin");
  const std::lock_guard lock(mutex_);
  if (call.callbackSite == CUPTI_API_ENTER) {
    if (!begins) return;
    strategy_->before_change();
    ++tools_.stream_captures;
    return;
  }
  const CUresult result = result_of(call);
  const bool no_capture_ended =
      result == CUDA_ERROR_ILLEGAL_STATE || result == CUDA_ERROR_STREAM_CAPTURE_UNMATCHED;
  if (begins ? result != CUDA_SUCCESS : !no_capture_ended) {
    tools_.stream_captures = std::max(tools_.stream_captures - 1, 0);
  }
}

// A call that is under way at a switch gets only one of its two callbacks, so counting starts anew.
void Prober::update_callbacks() {
  const bool records = !tools_.recorder.stopped();
  const bool work = records && strategy_->active();
  const bool graphs = records && strategy_->watches_graphs();
  if (work == work_calls_->enabled() && graphs == graph_calls_->enabled()) return;
  ++epoch_;
  tools_.calls_in_flight = 0;
  work_calls_->enable(work);
  graph_calls_->enable(graphs);
}

void Prober::collect(Occasion occasion) {
  const bool routine = occasion == Occasion::kRoutine && !tools_.recorder.stopped();
  if (routine) tools_.pm_sampler.drain();
  const std::chrono::milliseconds patience{routine ? 0 : 1000};
  if (const std::unique_lock lock(mutex_, patience); lock && strategy_) {
    if (routine) {
      strategy_->tick();
    } else {
      strategy_->leave(nullptr);
    }
    update_callbacks();
    if (!routine) {
      tools_.log.write(true);
      log_code_of_hot_kernels();
    }
  }
  if (occasion == Occasion::kAbrupt) tools_.pm_sampler.drain();
  if (!routine && occasion != Occasion::kAbrupt) tools_.pm_sampler.pause();
  tools_.log.write(!routine);
}

// Where no probe reached a hot kernel, its code still tells of spills, fp64 and tensor cores.
void Prober::log_code_of_hot_kernels() {
  constexpr Nanos kLeastPartOfTotal = 25;
  const std::vector<SeenKernel> kernels = tools_.census.all();
  Nanos total_ns = 0;
  for (const SeenKernel& kernel : kernels) total_ns += kernel.total_ns;
  for (const SeenKernel& kernel : kernels) {
    if (kernel.total_ns * kLeastPartOfTotal < total_ns) break;
    if (tools_.log.has(kernel.key) || !tools_.filter.allows(kernel.symbol)) continue;
    tools_.log.add({tools_.log.new_id(), kernel.key, kernel.symbol, kernel.shape, kernel.device});
  }
}

}  // namespace gpuwhy::collector
