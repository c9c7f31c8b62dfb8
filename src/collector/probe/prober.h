#pragma once

#include <memory>

#include "collector/cuda/subscription.h"
#include "collector/probe/probe_tools.h"
#include "collector/probe/watched_lock.h"

namespace gpuwhy::collector {

// Connects a way of probing to the program's calls. While it has nothing to do, those callbacks are
// off and cost nothing. Never destroyed.
//
// Its lock is taken before any other of the collector's. A probed launch holds it throughout, which
// keeps other threads from giving the GPU work in the meantime.
class Prober final : public Source {
 public:
  // Null where the user asked for neither probes nor PM sampling.
  static Prober* start(Recorder& recorder, Subscription& subscription, FlushGate& gate);

  KernelObserver& observer() { return tools_.census; }
  void collect(Occasion occasion) override;

 private:
  Prober(Recorder& recorder, Subscription& subscription, FlushGate& gate);

  void watch_resources(Subscription& subscription);
  void watch_calls(Subscription& subscription);
  void before_work(std::uint32_t id, const CUpti_CallbackData& call);
  void after_work(const CUpti_CallbackData& call);
  void on_stream_capture(const CUpti_CallbackData& call);
  void update_callbacks();
  void log_code_of_hot_kernels();

  ProbeTools tools_;
  std::unique_ptr<ProbeStrategy> strategy_;
  WatchedLock mutex_;
  const Subscription::CallGroup* work_calls_ = nullptr;
  const Subscription::CallGroup* graph_calls_ = nullptr;
  std::atomic<std::uint64_t> epoch_ = 0;  // Rises each time that the callbacks are switched.
};

}  // namespace gpuwhy::collector
