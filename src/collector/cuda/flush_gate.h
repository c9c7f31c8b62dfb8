#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>

#include "base/clock.h"
#include "collector/core/cleanup.h"

namespace gpuwhy::collector {

// Keeps flushes apart from the stretches in which a probe has kernel tracing off. A round switches
// it off some thousand times, and NVIDIA lists a deadlock in that call before CUDA 13.0 Update 1.
//
// Either side can hang inside CUPTI, so each waits for the other for a limited time only.
class FlushGate {
 public:
  // Left out where a probe takes long, since the next one follows soon.
  void flush_routinely();

  // For records that would otherwise be lost.
  void flush_now(std::uint32_t flags);

  // No flush starts while the result lives.
  [[nodiscard]] Cleanup close();

  bool is_flushing() const { return inside_cupti_ > 0; }

 private:
  Cleanup leaving(int& side);
  bool wait_for_none(const int& side, std::unique_lock<std::mutex>& lock, Nanos limit_ns);
  void flush(std::uint32_t flags, bool may_skip);

  std::mutex mutex_;
  std::condition_variable changed_;
  int flushes_ = 0;  // Those that wait count too, so that a string of probes cannot starve them.
  int probes_ = 0;
  bool flush_hangs_ = false;  // A probe has waited for it in vain, so the next need not.
  std::atomic<int> inside_cupti_ = 0;
};

}  // namespace gpuwhy::collector
