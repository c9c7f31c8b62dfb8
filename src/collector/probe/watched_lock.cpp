#include "collector/probe/watched_lock.h"

#include <unistd.h>

#include <thread>
#include <utility>

#include "base/names.h"
#include "collector/core/guarded.h"
#include "collector/core/this_process.h"

namespace gpuwhy::collector {
namespace {

// A probe's own waits for the GPU give up after ten seconds at the most.
constexpr int kStuckSeconds = 15;

}  // namespace

// The watcher has a thread of its own, since the writer's may be stuck in CUPTI too.
WatchedLock::WatchedLock(Recorder& recorder, FlushGate& gate) : recorder_(recorder), gate_(gate) {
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
  name_kernel("");
  held_ = false;
  this_threads_trail = nullptr;
  mutex_.unlock();
}

void WatchedLock::name_kernel(const char* symbol) {
  const std::lock_guard lock(naming_);
  symbol_ = symbol;
}

// Counts its own wakings, so that a program which was stopped meanwhile is not taken for stuck.
void WatchedLock::watch() {
  std::uint64_t steps = 0;
  for (int seconds = 0; seconds < kStuckSeconds;) {
    std::this_thread::sleep_for(std::chrono::seconds(1));
    const std::uint64_t before = std::exchange(steps, trail_.steps);
    seconds = held_ && steps == before ? seconds + 1 : 0;
  }
  report();
}

void WatchedLock::report() {
  std::string kernel;
  if (const std::lock_guard lock(naming_); !symbol_.empty()) kernel = symbol_;
  const char* const function = trail_.inside;
  std::string text = "A probe";
  if (!kernel.empty()) text += " of " + bare_name(demangle(kernel));
  text += " stood still for " + std::to_string(kStuckSeconds) + " s";
  if (function != nullptr) text += std::string(" in ") + function;
  if (gate_.is_flushing()) text += ", beside a flush";
  text += kernel.empty() ? ". Record with --probe off."
                         : ". Leave that kernel out with --kernels, or record with --probe off.";

  const std::string line = "gpuwhy: " + printable(text) + "\n";
  [[maybe_unused]] const auto written = write(STDERR_FILENO, line.data(), line.size());
  recorder_.notice("probe-stuck", std::move(text));
}

}  // namespace gpuwhy::collector
