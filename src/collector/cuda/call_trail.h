#pragma once

#include <atomic>
#include <cstdint>

namespace gpuwhy::collector {

// Shows other threads which function of CUPTI or the driver a thread is in, and that it gets on.
struct CallTrail {
  std::atomic<const char*> inside = nullptr;
  std::atomic<std::uint64_t> steps = 0;
};

// Null for a thread that nobody watches.
inline thread_local CallTrail* this_threads_trail = nullptr;

class CallMark {
 public:
  explicit CallMark(const char* function) : trail_(this_threads_trail) {
    if (trail_ != nullptr) outer_ = move_to(function);
  }
  CallMark(const CallMark&) = delete;
  CallMark& operator=(const CallMark&) = delete;
  ~CallMark() {
    if (trail_ != nullptr) move_to(outer_);
  }

 private:
  const char* move_to(const char* function) {
    ++trail_->steps;
    return trail_->inside.exchange(function);
  }

  CallTrail* trail_;
  const char* outer_ = nullptr;
};

}  // namespace gpuwhy::collector
