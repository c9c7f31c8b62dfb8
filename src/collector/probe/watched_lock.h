#pragma once

#include <chrono>
#include <mutex>
#include <string>

#include "collector/core/recorder.h"
#include "collector/cuda/call_trail.h"
#include "collector/cuda/flush_gate.h"

namespace gpuwhy::collector {

// The prober's lock. The program's launches stand still while it is held, and a call that hangs
// inside CUPTI cannot be broken off, so the user is told at least where its holder is stuck.
// Never destroyed.
class WatchedLock {
 public:
  WatchedLock(Recorder& recorder, FlushGate& gate);

  void lock();
  bool try_lock_for(std::chrono::milliseconds patience);
  void unlock();

  // The holder names the kernel whose launch it is in.
  void name_kernel(const char* symbol);

 private:
  void note_holder();
  void watch();
  void report();

  Recorder& recorder_;
  FlushGate& gate_;
  std::timed_mutex mutex_;
  std::atomic<bool> held_ = false;
  CallTrail trail_;

  std::mutex naming_;
  std::string symbol_;
};

}  // namespace gpuwhy::collector
