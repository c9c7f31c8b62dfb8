#include "collector/probe/watched_lock.h"

#include <thread>
#include <utility>

#include "base/names.h"
#include "collector/core/guarded.h"
#include "collector/core/this_process.h"

namespace gpuwhy::collector {
namespace {

// Longer than any wait for work that is not under a probe.
constexpr Nanos kLeastStuckNs = 15 * kSecond;

}  // namespace

// The watcher has a thread of its own, since the writer's may be stuck in CUPTI too.
WatchedLock::WatchedLock(ProbeTools& tools) : tools_(tools) {
  start_own_thread("gpuwhy-watch", [this] { guarded([this] { watch(); }); });
}

void WatchedLock::lock() {
  mutex_.lock();
  note_holder();
}

bool WatchedLock::try_lock_for(std::chrono::milliseconds patience) {
  if (!mutex_.try_lock_for(patience)) return false;
  note_holder();
  return true;
}

void WatchedLock::note_holder() {
  this_threads_trail = &trail_;
  ++trail_.steps;
  held_ = true;
}

void WatchedLock::unlock() {
  held_ = false;
  this_threads_trail = nullptr;
  mutex_.unlock();
}

// Counts its own wakings, so that a program which was stopped meanwhile is not taken for stuck.
void WatchedLock::watch() {
  std::uint64_t steps = 0;
  for (Nanos still_ns = 0;;) {
    std::this_thread::sleep_for(std::chrono::seconds(1));
    const std::uint64_t before = std::exchange(steps, trail_.steps);
    still_ns = held_ && steps == before ? still_ns + kSecond : 0;
    const LastProbed::Work work = tools_.last_probed.get();
    const Nanos limit_ns = kLeastStuckNs + kCountingSlowdown * work.usual_ns;
    if (still_ns / kSecond == limit_ns / kSecond) report(still_ns, work.symbol);
  }
}

void WatchedLock::report(Nanos stuck_ns, const std::string& symbol) {
  const char* const function = trail_.inside;
  std::string text = "The probes stood still for " + std::to_string(stuck_ns / kSecond) + " s";
  if (function != nullptr) text += std::string(" in ") + function;
  if (tools_.flush_gate.is_flushing()) text += ", beside a flush";
  if (!symbol.empty()) text += ". The last kernel under them was " + bare_name(demangle(symbol));
  text +=
      ". If the program hangs, record with --probe off, or choose other kernels with --kernels.";

  write_to_stderr("gpuwhy: " + printable(text) + "\n");
  tools_.recorder.notice("probe-stuck", std::move(text));
}

}  // namespace gpuwhy::collector
