#pragma once

#include <atomic>
#include <functional>
#include <mutex>

#include "collector/cuda/contexts.h"
#include "collector/cuda/idle_waiter.h"
#include "collector/cuda/stream_captures.h"
#include "collector/cuda/subscription.h"

namespace gpuwhy::collector {

// Shuts CUPTI down between the windows of a job in standby: even with every record and callback
// off, it makes a launch a tenth dearer, and a graph's launch several times so.
//
// NVIDIA allows that at the end of one of the program's calls. It may wait for the GPU, which would
// hang a kernel that waits for the program, and spoil a capture. So it is done where the program
// has just waited itself, and only if all contexts are idle.
class Departure {
 public:
  // `set_up` gives a fresh CUPTI the collector's settings.
  Departure(Subscription& subscription, Contexts& contexts, std::function<void()> set_up);

  void await_chance();

  // Both start CUPTI again where it has gone. They throw if another profiler has taken it since.
  void come_back();
  void come_back_to_stay();

  bool has_gone() const { return gone_; }

 private:
  void on_wait(const CUpti_CallbackData& call);

  Subscription& subscription_;
  Contexts& contexts_;
  const std::function<void()> set_up_;
  const Subscription::CallGroup& waits_;
  StreamCaptures captures_;
  IdleWaiter waiter_;
  std::atomic<bool> gone_ = false, stays_ = false;

  std::mutex mutex_;  // Over going and coming.
  Nanos next_try_ns_ = 0;
};

}  // namespace gpuwhy::collector
