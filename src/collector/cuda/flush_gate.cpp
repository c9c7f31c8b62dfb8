#include "collector/cuda/flush_gate.h"

#include <chrono>

#include "collector/cuda/api.h"

namespace gpuwhy::collector {
namespace {

constexpr Nanos kLongestRoutineWaitNs = 100 * kMillisecond;
constexpr Nanos kLongestGateWaitNs = 2 * kSecond;

}  // namespace

void FlushGate::flush_routinely() { flush(0, true); }

void FlushGate::flush_now(std::uint32_t flags) { flush(flags, false); }

void FlushGate::flush(std::uint32_t flags, bool may_skip) {
  const Cleanup left = leaving(flushes_);
  {
    std::unique_lock lock(mutex_);
    ++flushes_;
    const Nanos limit_ns = may_skip ? kLongestRoutineWaitNs : kLongestGateWaitNs;
    if (!wait_for_none(probes_, lock, limit_ns) && may_skip) return;
  }
  ++inside_cupti_;
  cupti.cuptiActivityFlushAll.attempt(flags);
  --inside_cupti_;
}

Cleanup FlushGate::close() {
  Cleanup left = leaving(probes_);
  std::unique_lock lock(mutex_);
  flush_hangs_ = !wait_for_none(flushes_, lock, flush_hangs_ ? 0 : kLongestGateWaitNs);
  ++probes_;
  return left;
}

Cleanup FlushGate::leaving(int& side) {
  return Cleanup([this, &side] {
    const std::lock_guard lock(mutex_);
    --side;
    changed_.notify_all();
  });
}

bool FlushGate::wait_for_none(const int& side, std::unique_lock<std::mutex>& lock, Nanos limit_ns) {
  return changed_.wait_for(lock, std::chrono::nanoseconds(limit_ns), [&] { return side == 0; });
}

}  // namespace gpuwhy::collector
