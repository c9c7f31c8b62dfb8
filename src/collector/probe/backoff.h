#pragma once

#include "base/clock.h"

namespace gpuwhy::collector {

// Spaces out tries at something that holds the program up, so that the failed ones take only a
// small part of its time.
class Backoff {
 public:
  // False if it is too early, or if `step` returns false.
  template <class Step>
  bool attempt(Step&& step) {
    constexpr Nanos kPauseOverCost = 20;
    const Nanos start_ns = monotonic_ns();
    if (start_ns < next_ns_) return false;
    if (step()) return true;
    const Nanos end_ns = monotonic_ns();
    next_ns_ = end_ns + kPauseOverCost * (end_ns - start_ns);
    return false;
  }

 private:
  Nanos next_ns_ = 0;
};

}  // namespace gpuwhy::collector
