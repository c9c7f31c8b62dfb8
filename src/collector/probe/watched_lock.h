#pragma once

#include <chrono>
#include <mutex>

#include "collector/cuda/call_trail.h"
#include "collector/probe/probe_tools.h"

namespace gpuwhy::collector {

// The prober's lock. The program's launches stand still while it is held, and a call that hangs
// inside CUPTI cannot be broken off, so the user is told at least where its holder is stuck.
// Never destroyed.
class WatchedLock {
 public:
  explicit WatchedLock(ProbeTools& tools);

  void lock();
  bool try_lock_for(std::chrono::milliseconds patience);
  void unlock();

 private:
  void note_holder();
  void watch();
  void report(Nanos stuck_ns, const std::string& symbol);

  ProbeTools& tools_;
  std::timed_mutex mutex_;
  std::atomic<bool> held_ = false;
  CallTrail trail_;
};

}  // namespace gpuwhy::collector
