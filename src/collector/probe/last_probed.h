#pragma once

#include <mutex>
#include <string>
#include <string_view>

#include "base/clock.h"

namespace gpuwhy::collector {

// What the probes last ran, for the thread that watches them.
class LastProbed {
 public:
  struct Work {
    std::string symbol;  // Empty for a graph.
    Nanos usual_ns = 0;
  };

  void set(std::string_view symbol, Nanos usual_ns) {
    const std::lock_guard lock(mutex_);
    work_ = {std::string(symbol), usual_ns};
  }

  Work get() {
    const std::lock_guard lock(mutex_);
    return work_;
  }

 private:
  std::mutex mutex_;
  Work work_;
};

}  // namespace gpuwhy::collector
