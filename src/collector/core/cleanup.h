#pragma once

#include <functional>
#include <utility>

namespace gpuwhy::collector {

// Undoes one step of CUPTI's when it goes, unless it never took place. The action must not throw.
class Cleanup {
 public:
  Cleanup() = default;
  explicit Cleanup(std::function<void()> action) : action_(std::move(action)) {}
  Cleanup(Cleanup&& other) noexcept : action_(std::exchange(other.action_, nullptr)) {}
  Cleanup& operator=(Cleanup&& other) noexcept {
    std::swap(action_, other.action_);
    return *this;
  }
  ~Cleanup() { run(); }

  void run() {
    if (action_) std::exchange(action_, nullptr)();
  }

 private:
  std::function<void()> action_;
};

}  // namespace gpuwhy::collector
